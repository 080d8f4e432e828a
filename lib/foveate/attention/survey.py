"""The looks that no cue asks for: a new view, new ground, every place again within `revisit`, and likely places.

A tile is a quarter of a call. Tiles overlap by the smallest object that they show, so that each is whole in one.
Values are in the objects that a look is expected to reveal.
"""

import math

import cv2
import numpy as np

from foveate.attention.bids import Urgency
from foveate.attention.policy import Look
from foveate.attention.scene import Scene
from foveate.attention.undetected import Undetected
from foveate.attention.yields import Yields
from foveate.boxes import Array

DUE_SHARE = 0.85
"""A place is due again after this share of `revisit`, which leaves time for the budget to pay. Places that are this
share of the way to being due are batched with it."""
LATEST_VALUE = 8.0
"""The most that a tile is worth, so that a budget too small for `revisit` still answers new motion."""
FIRST_SURVEY_S = 10.0
"""Ground that was never examined rises to that value by this age, however long `revisit` is."""
LEAVING_S = 1.5
"""Unexamined ground is due once it will leave the view within this time."""
LEAST_VALUE = 0.03
"""A look that is worth less is not offered."""
MOST_SCALE = 2.0
"""No look enlarges the frame by more than this."""
CLOSER = 0.5
"""From a moving camera that has found nothing, spare calls look closer than the promised scale by this share."""
TILE_RANGE = 3.0
"""Tiles show objects of up to about this many times `min_size` whole. Larger ones are left to the whole frame."""
VEHICLE_RANGE = 2.5
"""Looks for a photo's vehicles overlap by this many times the smallest one's length, so that a van is whole in one."""
BUSY_HABIT = 0.2
"""Where motion shows for this share of the time, it no longer tells of an arrival."""
REPLAN_S, QUIET_S = 0.3, 1.0
"""A plan holds for the first while it has looks, and else for up to the second."""


class Survey:
    def __init__(self, scene: Scene, undetected: Undetected, yields: Yields) -> None:
        self._scene, self._undetected, self._yields = scene, undetected, yields
        self._watched = scene.coverage.weight > 0
        self._whole_s = self._replan_s = -np.inf
        self._looks: list[Look] = []
        self._moved_xy = np.zeros(2)
        self._vehicle_looks: list[Look] | None = None
        """Those of a photo that have not been granted yet."""

    @property
    def _due_s(self) -> float:
        """The age at which a place is due."""
        due_s = DUE_SHARE * self._scene.camera.revisit - 1e-3
        return max(due_s - self._scene.key_gap_s, due_s / 2)

    def outdate(self) -> None:
        """Have the next turn plan again."""
        self._replan_s = -np.inf

    def move(self, move_xy: Array) -> None:
        """Take in a move of the ground. Once the moves add up to half a cell, the planned looks no longer hold."""
        self._moved_xy += move_xy
        if abs(self._moved_xy).max() > self._scene.grid.cell_wh[0] / 2:
            self.outdate()

    def granted(self, looks: list[Look]) -> None:
        taken, planned = ({look.xyxy for look in each} for each in (looks, self._looks))
        self._looks = [look for look in self._looks if look.xyxy not in taken]
        self._vehicle_looks = self._vehicle_looks and [look for look in self._vehicle_looks if look.xyxy not in taken]
        if any(look.why == "whole" and look.xyxy in planned for look in looks):
            self._whole_s = self._scene.time_s

    def looks(self, habit: Array, drift_xy: Array | None, photo: bool) -> list[Look]:
        """Those that are promised have an urgency of their own. The others are riders, for the MSPRT to test.

        `habit` is the share of the time in which each place moves, and `drift_xy` the ground's speed in pixels
        a second.
        """
        scene = self._scene
        if scene.time_s >= self._replan_s or photo:
            activity = np.minimum(habit / BUSY_HABIT, 1) if drift_xy is None else 1.0
            self._undetected.update(activity)
            self._moved_xy[:] = 0
            self._looks = self._plan(activity, drift_xy, photo) if scene.tuning.age else []
            idle_s = min(self._due_s - scene.coverage.oldest_s(scene.time_s), QUIET_S)
            self._replan_s = scene.time_s + (REPLAN_S if self._looks or scene.awaited else idle_s) - 1e-3
        return self._looks

    def _plan(self, activity: Array | float, drift_xy: Array | None, photo: bool) -> list[Look]:
        scene, coverage = self._scene, self._scene.coverage
        free = self._watched.copy()
        if self._vehicle_looks is None:
            self._vehicle_looks = self._whole_vehicles() if photo else []
        for xyxy, scale in [*scene.awaited, *((look.xyxy, look.scale) for look in self._vehicle_looks)]:
            if coverage.suffices(scale):
                free[scene.grid.cells(xyxy, -0.25)] = False
        age_s, new = (scene.time_s - coverage.since_s).astype(np.float32), free & (coverage.finest == 0)
        due = free & (age_s >= self._due_s)
        if due.any():
            due = free & (age_s > DUE_SHARE * self._due_s)
        if photo:
            due |= new
        elif drift_xy is not None:
            due |= new & scene.grid.leaving(drift_xy * (LEAVING_S + scene.key_gap_s))
        owed, looks, values = new | due, [], self._values(activity)
        if owed.any():
            late = 2 * (age_s - self._due_s) / (scene.camera.revisit - self._due_s)
            late = np.maximum(late, new * age_s / FIRST_SURVEY_S).clip(0, 1)
            value = scene.tuning.new_ground + LATEST_VALUE * late**2
            looks = self._tiles(owed, value / self._tile_cells(coverage.scale) + values.get(0, 0), coverage.scale, due)
        for level, value in values.items():
            scale = coverage.scale * 2.0**level
            if level == 0 and scene.tuning.zoom and drift_xy is not None:
                scale *= 1 + CLOSER * (scale < MOST_SCALE / 2) / (1 + self._undetected.known()) ** 2
            if level <= 0 or (scale <= MOST_SCALE and scene.tuning.zoom):
                likely = free & scene.visible & (value > LEAST_VALUE / self._tile_cells(scale))
                looks += self._tiles(likely & ~owed if level == 0 else likely, value, scale, level=level)
        looks = self._with_whole(looks, bool(due.any()), bool((owed == self._watched).all()), photo)
        return self._vehicle_looks + looks

    def _whole_vehicles(self) -> list[Look]:
        """Looks of a call each, at the vehicles' own scale. Tiles cut them, and a photo has no next frame."""
        scene = self._scene
        if scene.vehicle_px is None or scene.lens.wrap or not self._watched.any():
            return []
        scale, (x0, y0, x1, y1) = scene.model.detectable_px / scene.vehicle_px, scene.watched_xyxy()
        stretch = scene.lens.extents(np.array([[0.0, 0, 1, 1]]))[0]
        width, height = np.divide(scene.model.size, scale * stretch).tolist()
        columns, rows = (
            _overlapping(*each, VEHICLE_RANGE * scene.vehicle_px) for each in ((x0, x1, width), (y0, y1, height))
        )
        rects = [(left, top, right, bottom) for top, bottom in rows for left, right in columns]
        return [Look(xyxy, scale, "survey") for xyxy in rects if self._watched[scene.grid.cells(xyxy, 0)].any()]

    def _values(self, activity: Array | float) -> dict[int, Array]:
        """By level, what the undetected objects that each cell is expected to hold are worth."""
        scene, expected = self._scene, self._undetected.expected()
        if np.any(activity):  # Where everything moves, motion can't tell of an arrival. Known objects tell better.
            each = scene.tuning.arrivals / (1 + self._undetected.known()) / self._tile_cells(scene.coverage.scale)
            expected[0] = expected.get(0, 0) + self._undetected.unseen(0) * activity * each
        return {level: own * (scene.tuning.discovery * self._yields.factor(level)) for level, own in expected.items()}

    def _with_whole(self, tiles: list[Look], any_due: bool, all_owed: bool, photo: bool) -> list[Look]:
        """Tiles cut a large object into pieces that no detector knows, so each survey has a look at the whole frame."""
        scene, promised = self._scene, self._scene.coverage.scale
        waited = scene.time_s - self._whole_s >= self._due_s * (DUE_SHARE if any_due else 1)
        if not waited or scene.lens.wrap or not self._watched.any():
            return tiles
        xyxy = x0, y0, x1, y1 = scene.watched_xyxy()
        fitted = min(scene.model.size[0] / (x1 - x0), scene.model.size[1] / (y1 - y0))
        urgency = Urgency.DUE if photo else Urgency.CROSSED
        scale = min(fitted, max(fitted / 2, promised / TILE_RANGE))
        if fitted >= promised and all_owed:  # a small frame needs no tiles
            value = 1 + sum(look.value for look in tiles)
            return [Look(xyxy, min(fitted, 2 * promised), "whole", value, Urgency.DUE if any_due else urgency)]
        return [*tiles, Look(xyxy, scale, "whole", 1, urgency)]

    def _tile_shape(self, scale: float) -> tuple[int, int]:
        """The rows and columns of cells that a tile of this scale examines."""
        model, (cell_w, cell_h) = self._scene.model, self._scene.grid.cell_wh
        width, height = ((side / 2 - model.detectable_px) / scale for side in model.size)
        return max(int(height / cell_h), 1), max(int(width / cell_w), 1)

    def _tile_cells(self, scale: float) -> int:
        return math.prod(self._tile_shape(scale))

    def _tiles(
        self, cells: Array, expected: Array, scale: float, due: Array | None = None, level: int | None = None
    ) -> list[Look]:
        """Looks of up to a tile each, around these cells. With a map of what is `due`, they are promised ones."""
        if not cells.any():
            return []
        scene, grid = self._scene, self._scene.grid
        (cell_w, cell_h), overlap_px = grid.cell_wh, scene.model.detectable_px / scale
        rows, columns = self._tile_shape(scale)
        corners = np.ix_(*([*range(0, n, step), n] for n, step in zip(grid.shape, (rows, columns), strict=True)))

        def totals(values: Array) -> Array:
            return np.diff(np.diff(cv2.integral(values, sdepth=cv2.CV_64F)[corners], axis=0), axis=1)

        values = scene.tuning.age * totals((cells * expected * scene.coverage.weight).astype(np.float32, copy=False))
        mask, looks = cells.view(np.uint8), []
        if due is None:
            wanted, urgency = values > LEAST_VALUE, np.full(values.shape, Urgency.RIDER)
        else:
            wanted, urgency = totals(mask), np.where(totals(due.view(np.uint8)), Urgency.DUE, Urgency.CROSSED)
        for row, column in np.argwhere(wanted).tolist():
            x, y, w, h = cv2.boundingRect(mask[row * rows :, column * columns :][:rows, :columns])
            x0, x1 = _span(
                (x + column * columns) * cell_w, w * cell_w, overlap_px, None if grid.wraps else grid.size[0]
            )
            y0, y1 = _span((y + row * rows) * cell_h, h * cell_h, overlap_px, grid.size[1])
            value = max(values[row, column], 1e-3)
            looks.append(Look((x0, y0, x1, y1), scale, "survey", value, Urgency(urgency[row, column]), level=level))
        return looks


def _overlapping(low: float, high: float, length: float, overlap: float) -> list[tuple[float, float]]:
    """The fewest spans of this length that cover a range evenly. They overlap by that much, or half their length."""
    length = min(length, high - low)
    count = 1 + math.ceil((high - low - length) / max(length - overlap, length / 2))
    return [(start, start + length) for start in np.linspace(low, high - length, count).tolist()]


def _span(start: float, length: float, overlap_px: float, limit: float | None) -> tuple[float, float]:
    """A side of a look. A sliver would show only parts of objects, so it is widened, into the frame at its edge."""
    least = 3 * overlap_px
    grow = max(overlap_px, least - length) / 2
    low, high = start - grow, start + length + grow
    return (low, high) if limit is None else (max(min(low, limit - least), 0), min(max(high, least), limit))
