"""The looks that no cue asks for: a new view, new ground, and every place again within `revisit`."""

import cv2
import numpy as np

from foveate.attention.bids import Urgency
from foveate.attention.policy import Look, Scene
from foveate.boxes import Array

DUE_SHARE = 0.85
"""A place is due again after this share of `revisit`; the rest is time for the budget to pay."""
LATEST_VALUE = 8.0
"""The most that a tile is worth, so that a budget too small for `revisit` still answers new motion."""
LEAVING_S = 1.5


class Survey:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._watched = scene.coverage.weight > 0
        self._whole_s = -np.inf
        self._quiet_until_s = -np.inf

    def granted(self, look: Look) -> None:
        if look.why == "whole":
            self._whole_s = self._scene.time_s

    def looks(self, salience: Array, fine_scale: float, drift_xy: Array | None, still: bool) -> list[Look]:
        """`drift_xy` is the ground's speed through the view, in pixels a second."""
        scene, coverage, k = self._scene, self._scene.coverage, self._scene.tuning
        due_s = DUE_SHARE * scene.camera.revisit
        finer = fine_scale > 1.3 * coverage.scale and k.finer > 0
        if scene.time_s < self._quiet_until_s and drift_xy is None and not finer:
            return []
        age_s = (scene.time_s - coverage.since_s).astype(np.float32)
        unseen = coverage.finest == 0
        stale = self._watched & (unseen | (age_s >= due_s))
        if not stale.any():
            self._quiet_until_s = min(scene.time_s - coverage.oldest_s(scene.time_s), self._whole_s) + due_s
        free = self._watched.copy()
        for xyxy, scale in scene.awaited:
            if scale >= 0.97 * coverage.scale:
                free[scene.grid.cells(xyxy, -0.25)] = False
        stale &= free

        lateness = np.clip((age_s - due_s) / (scene.camera.revisit - due_s), 0, 1)
        worth = np.where(unseen, k.survey * salience * (1 + k.survey_growth * age_s), k.survey)
        worth = np.minimum(worth + LATEST_VALUE * lateness**2, LATEST_VALUE) * k.age
        due = (age_s >= due_s) | still
        if drift_xy is not None:
            soon = scene.grid.centres() + drift_xy * LEAVING_S
            leaving = unseen & ((soon < 0) | (soon > scene.grid.size)).any(-1)
            worth[leaving] *= 2
            due |= leaving
        looks = []
        if finer:
            # Small objects have been found here, so smaller ones may hide from the promised zoom.
            urgent = stale & (due | (age_s > LEAVING_S))
            coarse = free & ~urgent & (coverage.finest < 0.75 * fine_scale)
            fine_worth = np.where(unseen, worth * k.fine_new, k.finer * salience)
            looks += self._tiles(coarse, fine_worth, np.zeros_like(due), fine_scale, 1)
            stale = urgent
        looks += self._tiles(stale, worth, due, coverage.scale, fine_scale / coverage.scale if finer else 1)
        if scene.time_s - self._whole_s >= due_s and not scene.lens.wrap and k.age and self._watched.any():
            # Tiles cut a large object into pieces that no detector knows.
            size, canvas = scene.grid.size, scene.model.size
            scale = min(canvas[0] / size[0], canvas[1] / size[1])
            if scale < coverage.scale:
                scale = min(scale, max(scale / 2, coverage.scale * k.whole_scale))
            urgency = Urgency.DUE if still else Urgency.CROSSED
            looks.append(Look((0, 0, *size), scale, "whole", k.whole, urgency))
        return looks

    def _tiles(self, cells: Array, worth: Array, due: Array, scale: float, stretch: float) -> list[Look]:
        """Looks of up to a quarter of a call each, around these cells. `worth` is that of a full one."""
        grid, model = self._scene.grid, self._scene.model
        (cell_w, cell_h), margin = grid.cell_wh, model.detectable_px / scale / 2
        columns = max(int((model.size[0] / 2 / scale - 2 * margin) / cell_w), 1)
        rows = max(int((model.size[1] / 2 / scale - 2 * margin) / cell_h), 1)

        def totals(values: Array) -> Array:
            sums = cv2.integral(values.astype(np.float32), sdepth=cv2.CV_64F)
            corners = np.ix_(*([*range(0, n, step), n] for n, step in zip(grid.shape, (rows, columns), strict=True)))
            return np.diff(np.diff(sums[corners], axis=0), axis=1)

        if not cells.any():
            return []
        values, dues = totals(cells * worth * self._scene.coverage.weight) / (rows * columns), totals(cells & due)
        looks, mask = [], cells.view(np.uint8)
        for row, column in np.argwhere(totals(cells) * (values > 0)).tolist():
            x, y, w, h = cv2.boundingRect(mask[row * rows :, column * columns :][:rows, :columns])
            x, y = (x + column * columns) * cell_w, (y + row * rows) * cell_h
            xyxy = x - margin, y - margin, x + w * cell_w + margin, y + h * cell_h + margin
            urgency = Urgency.DUE if dues[row, column] else Urgency.CROSSED
            looks.append(Look(xyxy, scale, "survey", values[row, column], urgency, stretch))
        return looks
