"""Evidence that a place holds something new: motion that no track explains, gathered over time."""

import math

import cv2
import numpy as np
from numba import njit

from foveate.attention.scene import Scene
from foveate.boxes import Array, Rect, around, centres, sides
from foveate.grid import carried

FULL_MOTION = 24
"""Grey levels of change that count as certain motion."""
OBJECT_MOVES, RAREST = 0.6, 0.02
"""The share of frames in which a cell shows motion if a new object is in it, and at least if none is."""
SAMPLE_S, MEMORY_S, HABIT_S, REGAIN_S = 0.15, 0.3, 3.0, 60.0
"""Frames this far apart are independent samples. Evidence fades, a cell's usual motion is learnt, and a place that
yielded nothing is forgiven, over these times."""
FAINT, MOST = 0.15, 6.0
"""In nats: the least evidence that makes a cell part of a region, and the most that a region can have."""


@njit(cache=True, fastmath=True)
def _gather(motion: Array, free: Array, habit: Array, level: Array, kept: float, samples: float, rate: float) -> None:
    """Add one frame's log likelihood ratio of "a new object" against "the usual motion" to each free cell."""
    for j in range(len(level)):
        for i in range(level.shape[1]):
            if motion[j, i] or habit[j, i] or level[j, i]:
                moving, total = min(motion[j, i] / FULL_MOTION, 1.0) * free[j, i], level[j, i] * kept
                if moving:
                    total += samples * moving * max(math.log(OBJECT_MOVES / (RAREST + 2 * habit[j, i])), 0.0)
                usual = habit[j, i] + rate * (moving - habit[j, i])
                level[j, i] = total if free[j, i] and total > 1e-2 else 0
                habit[j, i] = usual if usual > 1e-3 else 0


def warm_up() -> None:
    """Compile the kernel, or load it from Numba's cache, so that no frame waits for that."""
    _gather(*np.zeros((2, 1, 1), np.uint8), *np.zeros((2, 1, 1), np.float32), 0.0, 0.0, 0.0)  # type: ignore[call-arg]


class Evidence:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.level = np.zeros(scene.grid.shape, np.float32)
        """Each cell's log likelihood ratio."""
        self.habit = np.zeros(scene.grid.shape, np.float32)
        """The share of recent frames in which each cell showed motion that no track explained."""
        self._watched = (scene.coverage.weight > 0).view(np.uint8)
        self._trust = np.ones(scene.grid.shape, np.float32)
        """Scales the prior. It falls where looks at motion yield nothing, as in trees or rain."""
        self._time_s = self._regained_s = scene.time_s

    def move(self, origins: Array) -> None:
        self.level, self.habit = carried(self.level, origins, 0), carried(self.habit, origins, 0)
        self._trust = carried(self._trust, origins, 1)

    def add(self, motion: Array) -> None:
        """Take in one map of motion. It counts by the time that it covers, whatever the frame rate."""
        scene = self._scene
        elapsed_s, self._time_s = scene.time_s - self._time_s, scene.time_s
        if scene.time_s - self._regained_s > 1:
            self._trust += (1 - self._trust) * (1 - math.exp((self._regained_s - scene.time_s) / REGAIN_S))
            self._regained_s = scene.time_s
        free, tracks = self._watched & scene.visible, scene.tracker.tracks
        if len(tracks):
            step = tracks["velocity"] * min(elapsed_s, 1)
            swept = around(centres(tracks["xyxy"]) - step / 2, sides(tracks["xyxy"]) * 1.2 + abs(step))
            for xyxy in swept[tracks["shown"] & (tracks["followed"] > 0.3) & (tracks["mean_score"] > 0.3)].tolist():
                free[scene.grid.cells(xyxy, 0.35)] = 0
        kept = math.exp(-elapsed_s / MEMORY_S) if scene.tuning.msprt else 0.0
        samples = scene.tuning.motion * MEMORY_S / SAMPLE_S * (1 - kept)
        _gather(motion, free, self.habit, self.level, kept, samples, 1 - math.exp(-min(elapsed_s, 0.2) / HABIT_S))

    def regions(self, longest_px: float) -> tuple[Array, Array, Array]:
        """The regions with motion, the log odds that each holds a new object, and how far each is still trusted."""
        marked = (self.level > FAINT).view(np.uint8)
        x, y, w, h = cv2.boundingRect(marked)
        if not w:
            return np.zeros((0, 4)), np.zeros(0), np.zeros(0)
        part, parts = np.s_[y : y + h, x : x + w], []
        for labels, stats, wanted in _blobs(marked[part], max(round(longest_px / self._scene.grid.cell_wh[0]), 4)):
            cells, area = np.nonzero(labels), stats[:, cv2.CC_STAT_AREA]
            total, trust = (np.bincount(labels[cells], each[part][cells])[1:] for each in (self.level, self._trust))
            corner = stats[:, :2] + (x, y)
            xyxy = np.column_stack([corner, corner + stats[:, 2:4]]) * (self._scene.grid.cell_wh * 2)
            # Neighbouring cells tell much the same, so a region's evidence grows as the root of its size.
            parts.append(np.column_stack([xyxy, np.minimum(total / np.sqrt(area), MOST), trust / area])[wanted])
        table = np.concatenate(parts)
        prior = self._scene.tuning.motion_prior * table[:, 5]
        return table[:, :4], np.log(prior * np.expm1(table[:, 4])), table[:, 5]

    def inhibit(self, xyxy: Rect) -> None:
        self.level[self._scene.grid.cells(xyxy, -0.5)] = 0

    def learn(self, fruitless_xyxy: list[Rect], found_xyxy: list[Rect]) -> None:
        """Take in the looks at motion that found nothing, and the places where something was found."""
        grid = self._scene.grid
        for xyxy in fruitless_xyxy:
            cells = grid.cells(xyxy, 1)
            self._trust[cells] = np.maximum(self._trust[cells] * self._scene.tuning.fruitless, 1e-4)
        for xyxy in found_xyxy:
            self._trust[grid.cells(xyxy, 3)] = 1


def _blobs(marked: Array, longest: int) -> list[tuple[Array, Array, Array]]:
    """Labellings of the marked cells, each with its statistics and the blobs of it to use.

    A large blob may be one near object or a crowd of far ones, so it is given both whole and in pieces.
    """
    _, labels, stats, _ = cv2.connectedComponentsWithStats(marked)
    large = stats[1:, 2:4].max(1) > 1.3 * longest
    if not large.any():
        return [(labels, stats[1:], ~large)]
    for left, top, width, height in stats[1:, :4][large].tolist():
        blob = marked[top : top + height, left : left + width]
        rows, columns = (math.ceil(side / math.ceil(side / longest)) for side in (height, width))
        blob[rows::rows] = blob[:, columns::columns] = 0
    count, piece_labels, piece_stats, _ = cv2.connectedComponentsWithStats(marked)
    return [(labels, stats[1:], large), (piece_labels, piece_stats[1:], np.ones(count - 1, bool))]
