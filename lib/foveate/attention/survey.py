"""The looks that no cue asks for: a new view, new ground, and every place again within `revisit`."""

import cv2
import numpy as np

from foveate.attention.bids import Urgency
from foveate.attention.policy import Look, Scene
from foveate.boxes import Array, centres
from foveate.grid import carried

DUE_SHARE = 0.85
"""A place is due again after this share of `revisit`; the rest is time for the budget to pay."""
LATEST_VALUE = 8.0
"""The most that a tile is worth, so that a budget too small for `revisit` still answers new motion."""
LEAVING_S = 1.5
RECHECK_S = 1.0


class Survey:
    """Values are in objects that a full tile is expected to reveal. A tile is a quarter of a call."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._watched = scene.coverage.weight > 0
        self._hidden = np.ones(scene.grid.shape, np.float32)
        """The share of each place's objects that the looks so far would have missed."""
        self._small_px = scene.camera.min_size
        self._whole_s = self._quiet_until_s = -np.inf

    def move(self, origins: Array) -> None:
        self._hidden, self._quiet_until_s = carried(self._hidden, origins, 1), -np.inf

    def granted(self, look: Look) -> None:
        if look.why == "whole":
            self._whole_s = self._scene.time_s
        else:
            k = self._scene.tuning
            recall = (look.scale * self._small_px / self._scene.model.detectable_px - 0.5) * k.recall
            self._hidden[self._scene.grid.cells(look.xyxy, -0.25)] *= 1 - min(max(recall, 0), k.recall_most)

    def looks(self, salience: Array, small_px: float, drift_xy: Array | None, still: bool) -> list[Look]:
        """`small_px` is the size of the smaller objects here, and `drift_xy` the ground's speed in pixels a second."""
        scene, coverage, k = self._scene, self._scene.coverage, self._scene.tuning
        if scene.time_s < self._quiet_until_s or not k.age:
            return []
        self._small_px, due_s = small_px, DUE_SHARE * scene.camera.revisit
        free = self._watched.copy()
        for xyxy, scale in scene.awaited:
            if coverage.suffices(scale):
                free[scene.grid.cells(xyxy, -0.25)] = False
        age_s, unseen = (scene.time_s - coverage.since_s).astype(np.float32), coverage.finest == 0
        due = age_s >= due_s
        stale = unseen | due
        company = self._company()
        worth = company * self._hidden + k.survey * np.where(unseen, salience * (1 + k.survey_growth * age_s), due)
        worth += LATEST_VALUE * np.clip((age_s - due_s) / (scene.camera.revisit - due_s), 0, 1) ** 2
        if drift_xy is not None:
            soon = scene.grid.centres() + drift_xy * LEAVING_S
            due |= unseen & ((soon < 0) | (soon > scene.grid.size)).any(-1)
        due |= unseen & still
        worth = np.minimum(worth, LATEST_VALUE) * coverage.weight * np.float32(k.age)

        # Finding small objects makes the zoom finer. Ground that can't wait gets just the promised one.
        fine_scale = np.clip(k.fine_target * scene.model.detectable_px / small_px, coverage.scale, 3 * coverage.scale)
        hurried = free & (due | (unseen & (age_s > k.hurry_s)) if fine_scale > coverage.scale else stale)
        looks = self._tiles(hurried, worth, due, coverage.scale, fine_scale / coverage.scale)
        looks += self._tiles(free & ~hurried & (stale | (worth > k.worthwhile)), worth, due, fine_scale, k.stretch)
        if scene.time_s - self._whole_s >= due_s and not scene.lens.wrap and self._watched.any():
            # Tiles cut a large object into pieces that no detector knows.
            fitted = min(np.divide(scene.model.size, scene.grid.size))
            scale = min(fitted, max(fitted / 2, coverage.scale * k.whole_scale))
            looks.append(
                Look((0, 0, *scene.grid.size), scale, "whole", k.whole, Urgency.DUE if still else Urgency.CROSSED)
            )
        if not (looks or still or (stale & self._watched).any()):
            self._quiet_until_s = scene.time_s + min(RECHECK_S, due_s - coverage.oldest_s(scene.time_s))
        return looks

    def _company(self) -> Array | float:
        """Where objects have been found, more are likely."""
        scene, k = self._scene, self._scene.tuning
        tracks = scene.tracker.tracks
        if not len(tracks):
            return 0.0
        tile_px = scene.model.size[0] / 2 / scene.coverage.scale
        shape = np.ceil(np.divide(scene.grid.size, tile_px / 2)).astype(int)
        x, y = centres(tracks["xyxy"]).T
        counts = np.histogram2d(
            y, x, shape[::-1], [(0, side) for side in scene.grid.size[::-1]], weights=tracks["belief"]
        )[0]
        near = cv2.blur(counts.astype(np.float32), (3, 3))
        return cv2.resize(4 * k.company * (near + k.company_all * near.mean()), scene.grid.shape[::-1])

    def _tiles(self, cells: Array, worth: Array, due: Array, scale: float, stretch: float) -> list[Look]:
        """Looks of up to a tile each, around these cells."""
        if not cells.any():
            return []
        grid, model, k = self._scene.grid, self._scene.model, self._scene.tuning
        (cell_w, cell_h), margin = grid.cell_wh, k.overlap * model.detectable_px / scale
        columns = max(int((model.size[0] / 2 / scale - 2 * margin) / cell_w), 1)
        rows = max(int((model.size[1] / 2 / scale - 2 * margin) / cell_h), 1)
        corners = np.ix_(*([*range(0, n, step), n] for n, step in zip(grid.shape, (rows, columns), strict=True)))

        def totals(values: Array) -> Array:
            return np.diff(np.diff(cv2.integral(values, sdepth=cv2.CV_64F)[corners], axis=0), axis=1)

        values = totals((cells * worth).astype(np.float32)) / (rows * columns)
        dues, mask, looks = totals((cells & due).view(np.uint8)), cells.view(np.uint8), []
        for row, column in np.argwhere((totals(mask) > 0)).tolist():
            x, y, w, h = cv2.boundingRect(mask[row * rows :, column * columns :][:rows, :columns])
            x0, x1 = _span(
                (x + column * columns) * cell_w, w * cell_w, margin, k.thinnest * margin, grid.size[0], grid.wraps
            )
            y0, y1 = _span((y + row * rows) * cell_h, h * cell_h, margin, k.thinnest * margin, grid.size[1], False)
            urgency = Urgency.DUE if dues[row, column] else Urgency.CROSSED
            looks.append(Look((x0, y0, x1, y1), scale, "survey", max(values[row, column], 1e-3), urgency, stretch))
        return looks


def _span(start: float, length: float, margin: float, least: float, limit: float, wraps: bool) -> tuple[float, float]:
    """A side of a look. A sliver shows only parts of objects, so it is widened, into the frame if at its edge."""
    grow = max(margin, (least - length) / 2)
    low, high = start - grow, start + length + grow
    return (low, high) if wraps else (max(min(low, limit - least), 0), min(max(high, least), limit))
