"""The looks that no cue asks for: a new view, new ground, and every place again within `revisit`.

A tile is a quarter of a call. Values are in the objects that a full tile is expected to reveal.
"""

import cv2
import numpy as np

from foveate.attention.bids import Urgency
from foveate.attention.policy import Look
from foveate.attention.scene import Scene
from foveate.boxes import Array, centres
from foveate.grid import carried

DUE_SHARE = 0.85
"""A place is due again after this share of `revisit`; the rest is time for the budget to pay."""
WITH_THE_DUE = 0.85
"""What is this nearly due goes with what is due, or the survey would crumble into ever more calls."""
USUAL_DETECTABLE_PX = 24
USUAL_CALL = 416**2 / USUAL_DETECTABLE_PX**2
"""The area of the call that these values were set for, in squares of the least detectable size."""
VALUE, GROWTH_A_SECOND, WHOLE_VALUE = 0.35, 0.5, 1.0
LATEST_VALUE = 8.0
"""The most that a tile is worth, so that a budget too small for `revisit` still answers new motion."""
FIRST_SURVEY_S = 6.5, 10.0
"""Between these ages, ground that was never examined rises to that value, however long `revisit` is."""
COMPANY, FAR_COMPANY, WORTHWHILE = 0.45, 0.6, 0.08
"""Objects expected for each one known nearby, and for each elsewhere; and the least that pays for another pass."""
RECALL, MOST_RECALL = 0.6, 0.7
FINE_ZOOM, FINEST = 1.25, 3.0
"""Once small objects have been found they are sought at this zoom, up to this multiple of the promised scale."""
PHOTO_FINEST, PHOTO_WORTHWHILE = 2.0, 0.25
HURRY_S, LEAVING_S = 1.2, 1.5
OVERLAP = 0.7
"""Of tiles, in the lengths of the objects sought. One that both tiles cut still shows enough to earn its own look."""
THINNEST = 3.3
"""In overlaps. A thinner look shows only parts of objects."""
WHOLE_SCALE = 0.3
STRETCH = 2.0
REPLAN_S, QUIET_S = 0.3, 1.0


class Survey:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._watched = scene.coverage.weight > 0
        self._hidden = np.ones(scene.grid.shape, np.float32)
        """The share of each place's objects that the looks so far would have missed."""
        self._small_px = scene.camera.min_size
        self._ground = scene.model.size[0] * scene.model.size[1] / scene.model.detectable_px**2 / USUAL_CALL
        """What a tile covers, against the usual. With less it is worth less, and a survey may take longer."""
        self._due_s = DUE_SHARE * scene.camera.revisit - 1e-3
        self._whole_s = self._replan_s = -np.inf
        self._looks: list[Look] = []

    def move(self, origins: Array) -> None:
        self._hidden, self._replan_s = carried(self._hidden, origins, 1), -np.inf

    def granted(self, looks: list[Look]) -> None:
        taken = set(map(id, looks))
        self._looks = [look for look in self._looks if id(look) not in taken]
        for look in looks:
            if look.why == "whole":
                self._whole_s = self._scene.time_s
            if (recall := (look.scale * self._small_px / self._scene.model.detectable_px - 0.5) * RECALL) > 0:
                self._hidden[self._scene.grid.cells(look.xyxy, -0.25)] *= 1 - min(recall, MOST_RECALL)

    def looks(self, salience: Array, small_px: float, drift_xy: Array | None, still: bool) -> list[Look]:
        """`small_px` is the size of the smaller objects here, and `drift_xy` the ground's speed in pixels a second."""
        scene = self._scene
        if scene.tuning.age and (scene.time_s >= self._replan_s or still):
            self._small_px = small_px
            self._looks = self._plan(salience, drift_xy, still)
            idle_s = min(self._due_s - scene.coverage.oldest_s(scene.time_s), QUIET_S)
            self._replan_s = scene.time_s + (REPLAN_S if self._looks or scene.awaited else idle_s) - 1e-3
        return self._looks

    def _plan(self, salience: Array, drift_xy: Array | None, still: bool) -> list[Look]:
        scene, coverage = self._scene, self._scene.coverage
        free = self._watched.copy()
        for xyxy, scale in scene.awaited:
            if coverage.suffices(scale):
                free[scene.grid.cells(xyxy, -0.25)] = False
        age_s, unseen = (scene.time_s - coverage.since_s).astype(np.float32), coverage.finest == 0
        due = free & (age_s >= self._due_s)
        if due.any():
            due = free & (age_s > WITH_THE_DUE * self._due_s)
        stale = unseen | due
        worth = self._worth(salience, age_s, unseen, stale)
        if still:
            due |= unseen
        elif drift_xy is not None:
            due |= unseen & scene.grid.leaving(drift_xy * LEAVING_S)

        # Finding small objects makes the zoom finer. Ground that can't wait gets just the promised one.
        finer = max(FINE_ZOOM * scene.model.detectable_px / self._small_px / coverage.scale, 1)
        finer = min(finer, PHOTO_FINEST if still else FINEST)
        hurried = free & (due | (stale & (age_s > HURRY_S)) if finer > 1 else stale)
        again = worth > WORTHWHILE
        if still:  # A photo never changes, so it gets one more pass at most: a finer one, around its finds.
            again = (worth > PHOTO_WORTHWHILE) & (coverage.finest < 0.7 * finer * coverage.scale)
        looks = self._tiles(hurried, worth, due, coverage.scale, finer)
        looks += self._tiles(free & ~hurried & (stale | again), worth, due, coverage.scale * finer, STRETCH)
        return self._with_whole(looks, bool(due.any()), bool((stale & free).all()), still)

    def _worth(self, salience: Array, age_s: Array, unseen: Array, stale: Array) -> Array:
        """What a tile would be worth if all its cells were like each one."""
        scene = self._scene
        worth = self._company() * self._hidden
        if stale.any():
            worth += VALUE * np.where(unseen, salience * (1 + GROWTH_A_SECOND * age_s), stale)
            late = 2 * (age_s - self._due_s) / (scene.camera.revisit - self._due_s)
            start_s, end_s = (limit_s / min(self._ground, 1) for limit_s in FIRST_SURVEY_S)
            late = np.maximum(late, unseen * (age_s - start_s) / (end_s - start_s))
            worth += LATEST_VALUE * late.clip(0, 1) ** 2
        return np.minimum(worth, LATEST_VALUE) * scene.coverage.weight * np.float32(scene.tuning.age * self._ground)

    def _with_whole(self, tiles: list[Look], any_due: bool, all_stale: bool, still: bool) -> list[Look]:
        """Tiles cut a large object into pieces that no detector knows, so each survey has a look at the whole frame."""
        scene, promised = self._scene, self._scene.coverage.scale
        waited = scene.time_s - self._whole_s >= self._due_s * (WITH_THE_DUE if any_due else 1)
        if not waited or scene.lens.wrap or not self._watched.any():
            return tiles
        fitted, urgency = min(np.divide(scene.model.size, scene.grid.size)), Urgency.DUE if still else Urgency.CROSSED
        xyxy, scale = (0, 0, *scene.grid.size), min(fitted, max(fitted / 2, promised * WHOLE_SCALE))
        if fitted >= promised and all_stale:  # a small frame needs no tiles
            value = WHOLE_VALUE + sum(look.value for look in tiles)
            return [Look(xyxy, max(scale, promised), "whole", value, Urgency.DUE if any_due else urgency, STRETCH)]
        return [*tiles, Look(xyxy, scale, "whole", WHOLE_VALUE, urgency)]

    def _company(self) -> Array | float:
        """Where objects have been found, more are likely."""
        scene, tracks = self._scene, self._scene.tracker.tracks
        if not len(tracks):
            return 0.0
        half_tile_px = scene.model.size[0] / 4 / scene.coverage.scale
        bins = np.ceil(np.divide(scene.grid.size, half_tile_px)).astype(int)
        x, y = (centres(tracks["xyxy"]) / scene.grid.size * bins).astype(int).clip(0, bins - 1).T
        counts = np.bincount(y * bins[0] + x, tracks["belief"], bins.prod()).reshape(bins[::-1])
        near: Array = cv2.blur(counts.astype(np.float32), (3, 3))
        return cv2.resize(COMPANY * (near + FAR_COMPANY * near.mean()), scene.grid.shape[::-1])

    def _tiles(self, cells: Array, worth: Array, due: Array, scale: float, stretch: float) -> list[Look]:
        """Looks of up to a tile each, around these cells."""
        if not cells.any():
            return []
        grid, model = self._scene.grid, self._scene.model
        (cell_w, cell_h), overlap_px = grid.cell_wh, min(self._scene.camera.min_size, self._small_px) * OVERLAP
        columns = max(int((model.size[0] / 2 / scale - overlap_px) / cell_w), 1)
        rows = max(int((model.size[1] / 2 / scale - overlap_px) / cell_h), 1)
        corners = np.ix_(*([*range(0, n, step), n] for n, step in zip(grid.shape, (rows, columns), strict=True)))

        def totals(values: Array) -> Array:
            return np.diff(np.diff(cv2.integral(values, sdepth=cv2.CV_64F)[corners], axis=0), axis=1)

        values = totals((cells * worth).astype(np.float32, copy=False)) / (rows * columns)
        dues, mask, looks = totals((cells & due).view(np.uint8)), cells.view(np.uint8), []
        for row, column in np.argwhere(totals(mask)).tolist():
            x, y, w, h = cv2.boundingRect(mask[row * rows :, column * columns :][:rows, :columns])
            x0, x1 = _span(
                (x + column * columns) * cell_w, w * cell_w, overlap_px, None if grid.wraps else grid.size[0]
            )
            y0, y1 = _span((y + row * rows) * cell_h, h * cell_h, overlap_px, grid.size[1])
            urgency = Urgency.DUE if dues[row, column] else Urgency.CROSSED
            looks.append(Look((x0, y0, x1, y1), scale, "survey", max(values[row, column], 1e-3), urgency, stretch))
        return looks


def _span(start: float, length: float, overlap_px: float, limit: float | None) -> tuple[float, float]:
    """A side of a look. A sliver is widened, into the frame if it lies at its edge."""
    least = THINNEST * overlap_px
    grow = max(overlap_px, least - length) / 2
    low, high = start - grow, start + length + grow
    return (low, high) if limit is None else (max(min(low, limit - least), 0), min(max(high, least), limit))
