"""Evidence that a place holds something new: motion that no track explains, gathered over time."""

import math

import cv2
import numpy as np
from numba import njit

from foveate.attention.policy import Scene
from foveate.boxes import Array, Rect, around, centres, sides
from foveate.grid import carried

FULL_MOTION = 24
"""Grey levels of change that count as certain motion."""
REGAIN_S = 60.0
FAINT = 0.15


@njit(cache=True, fastmath=True)
def _gather(motion: Array, weight: Array, habit: Array, level: Array, k: Array) -> None:
    """One frame's step of the leaky sum in `level`, and of `habit`, the motion that is usual in each cell."""
    kept, gain, habituation, discount = np.float32(k[0]), np.float32(k[1]), np.float32(k[2]), np.float32(k[3])
    for j in range(len(level)):
        for i in range(level.shape[1]):
            moving = np.float32(min(motion[j, i], FULL_MOTION)) * np.float32(1 / FULL_MOTION)
            total = level[j, i] * kept + gain * weight[j, i] * max(moving - discount * habit[j, i], np.float32(0))
            usual = habit[j, i] + habituation * (moving - habit[j, i])
            level[j, i] = total if total > 1e-3 else 0  # denormal numbers are slow
            habit[j, i] = usual if usual > 1e-4 else 0


class Evidence:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.level = np.zeros(scene.grid.shape, np.float32)
        self._weight = np.sqrt(scene.coverage.weight)
        self._habit = np.zeros(scene.grid.shape, np.float32)
        self._trust = np.ones(scene.grid.shape, np.float32)
        """Falls where looks at motion yield nothing, as in trees or rain, and slowly comes back."""
        self._parallax = 1.0
        self._moving = False
        self._time_s = self._regained_s = scene.time_s

    def move(self, origins: Array) -> None:
        self.level, self._habit = carried(self.level, origins, 0), carried(self._habit, origins, 0)
        self._trust = carried(self._trust, origins, 1)

    def add(self, motion: Array, moving: bool) -> None:
        """Frames are not independent samples, so each counts by the time that it covers."""
        scene, k = self._scene, self._scene.tuning
        elapsed_s, self._time_s, self._moving = scene.time_s - self._time_s, scene.time_s, moving
        if scene.time_s - self._regained_s > 1:
            self._trust += (1 - self._trust) * (1 - math.exp((self._regained_s - scene.time_s) / REGAIN_S))
            self._regained_s = scene.time_s
        motion, tracks = motion.copy(), scene.tracker.tracks
        if len(tracks):
            tracks = tracks[tracks["belief"] > k.explains]
            step = tracks["velocity"] * elapsed_s
            swept = around(centres(tracks["xyxy"]) - step / 2, sides(tracks["xyxy"]) * k.explain_size + abs(step))
            for xyxy in swept.tolist():
                cells = scene.grid.cells(xyxy, k.explain_reach)
                motion[cells] = self.level[cells] = 0
        kept = math.exp(-elapsed_s / k.memory_s) if k.msprt else 0.0
        habituation = 1 - math.exp(-elapsed_s / k.habit_s)
        constants = np.array([kept, k.motion * k.rate * k.memory_s * (1 - kept), habituation, k.habit])
        _gather(motion, self._weight, self._habit, self.level, constants)

    def regions(self, longest_px: float) -> tuple[Array, Array]:
        """The candidate regions, and each one's log likelihood ratio against "nothing new"."""
        marked, k = (self.level > FAINT).view(np.uint8), self._scene.tuning
        x, y, w, h = cv2.boundingRect(marked)
        if not w:
            return np.zeros((0, 4)), np.zeros(0)
        part = np.s_[y : y + h, x : x + w]
        # A crowd is one blob, too large for a look at the zoom that its people need: it is cut along a lattice.
        step = max(round(longest_px / self._scene.grid.cell_wh[0]), 4)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(marked[part])
        for left, top, width, height in stats[1:, :4][stats[1:, 2:4].max(1) > 1.3 * step].tolist():
            blob = marked[part][top : top + height, left : left + width]
            blob[math.ceil(height / math.ceil(height / step)) :: math.ceil(height / math.ceil(height / step))] = 0
            blob[:, math.ceil(width / math.ceil(width / step)) :: math.ceil(width / math.ceil(width / step))] = 0
        _, labels, stats, _ = cv2.connectedComponentsWithStats(marked[part])
        inside, area = marked[part].view(bool), stats[1:, cv2.CC_STAT_AREA]
        total, trust = (np.bincount(labels[inside], values[part][inside])[1:] for values in (self.level, self._trust))
        corner = stats[1:, :2] + (x, y)
        xyxy = np.column_stack([corner, corner + stats[1:, 2:4]]) * np.tile(self._scene.grid.cell_wh, 2)
        # Neighbouring cells tell much the same, so a region gains by the root of its size, and only up to a point.
        evidence = np.minimum(total / np.sqrt(area), k.most) - k.prior
        return xyxy, evidence + np.log(trust / area * (self._parallax if self._moving else 1))

    def inhibit(self, xyxy: Rect) -> None:
        self.level[self._scene.grid.cells(xyxy, -0.5)] = 0

    def learn(self, looked_xyxy: list[Rect], fruitful: list[bool], found_xyxy: list[Rect]) -> None:
        """What became of the looks at motion, and where anything was found."""
        grid, k = self._scene.grid, self._scene.tuning
        for xyxy, yielded in zip(looked_xyxy, fruitful, strict=True):
            if not yielded:
                cells = grid.cells(xyxy, k.empty_reach)
                self._trust[cells] = np.maximum(self._trust[cells] * k.empty, 1e-4)
            if self._moving:
                self._parallax += k.parallax_rate * (max(yielded, k.parallax_floor) - self._parallax)
        for xyxy in found_xyxy:
            self._trust[grid.cells(xyxy, 3)] = 1
