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
FULL_EVIDENCE, MEMORY_S = 6.0, 0.3
"""What a cell in steady motion gathers, in nats, and how quickly it forgets."""
FAINT, PRIOR, MOST = 0.15, 2.4, 4.0
HABIT, HABIT_S = 2.0, 3.0
"""Motion counts only where it is more than this many times what has lately been usual in its cell."""
EXPLAINING_BELIEF, EXPLAINED_SIZE = 0.15, 1.25
FRUITLESS, REGAIN_S = 0.08, 60.0
"""What is left of a place's trust after a look at its motion found nothing, and how slowly that comes back."""
PARALLAX_RATE, LEAST_TRUST = 0.1, 0.1


@njit(cache=True, fastmath=True)
def _gather(motion: Array, weight: Array, habit: Array, level: Array, kept: float, gain: float, rate: float) -> None:
    """One frame's step of the leaky sums `level` and `habit`."""
    single = np.float32
    for j in range(len(level)):
        for i in range(level.shape[1]):
            moving = single(min(motion[j, i], FULL_MOTION)) * single(1 / FULL_MOTION)
            surprise = max(moving - single(HABIT) * habit[j, i], single(0))
            total = level[j, i] * single(kept) + single(gain) * weight[j, i] * surprise
            usual = habit[j, i] + single(rate) * (moving - habit[j, i])
            level[j, i] = total if total > 1e-3 else 0  # denormal numbers are slow
            habit[j, i] = usual if usual > 1e-4 else 0


def warm_up() -> None:
    """Compile the kernel, or load it from Numba's cache, so that no frame waits for that."""
    _gather(np.zeros((1, 1), np.uint8), *np.zeros((3, 1, 1), np.float32), 0.0, 0.0, 0.0)  # type: ignore[call-arg]


class Evidence:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.level = np.zeros(scene.grid.shape, np.float32)
        self._weight = np.sqrt(scene.coverage.weight)
        self._habit = np.zeros(scene.grid.shape, np.float32)
        self._trust = np.ones(scene.grid.shape, np.float32)
        """Falls where looks at motion yield nothing, as in trees or rain."""
        self._moving_trust = 1.0
        """The same for a moving camera, whose places don't stay long enough to learn: parallax looks like motion."""
        self._moving = False
        self._time_s = self._regained_s = scene.time_s

    def move(self, origins: Array) -> None:
        self.level, self._habit = carried(self.level, origins, 0), carried(self._habit, origins, 0)
        self._trust = carried(self._trust, origins, 1)

    def add(self, motion: Array, camera_moves: bool) -> None:
        """Frames are not independent samples, so each counts by the time that it covers."""
        scene = self._scene
        elapsed_s, self._time_s, self._moving = scene.time_s - self._time_s, scene.time_s, camera_moves
        if scene.time_s - self._regained_s > 1:
            regained = 1 - math.exp((self._regained_s - scene.time_s) / REGAIN_S)
            self._trust += (1 - self._trust) * regained
            self._regained_s = scene.time_s
        motion, tracks = motion.copy(), scene.tracker.tracks
        if len(tracks):
            step = tracks["velocity"] * min(elapsed_s, 1)
            swept = around(centres(tracks["xyxy"]) - step / 2, sides(tracks["xyxy"]) * EXPLAINED_SIZE + abs(step))
            for xyxy in swept[tracks["belief"] > EXPLAINING_BELIEF].tolist():
                cells = scene.grid.cells(xyxy, 0.35)
                motion[cells] = self.level[cells] = 0
        kept = math.exp(-elapsed_s / MEMORY_S) if scene.tuning.msprt else 0.0
        gain, rate = scene.tuning.motion * FULL_EVIDENCE * (1 - kept), 1 - math.exp(-min(elapsed_s, 0.2) / HABIT_S)
        _gather(motion, self._weight, self._habit, self.level, kept, gain, rate)

    def regions(self, longest_px: float) -> tuple[Array, Array]:
        """The candidate regions, and each one's log likelihood ratio against "nothing new"."""
        marked = (self.level > FAINT).view(np.uint8)
        x, y, w, h = cv2.boundingRect(marked)
        if not w:
            return np.zeros((0, 4)), np.zeros(0)
        part = np.s_[y : y + h, x : x + w]
        labels, stats = _blobs(marked[part], max(round(longest_px / self._scene.grid.cell_wh[0]), 4))
        rows, columns = np.nonzero(marked[part])
        labels, area = labels[rows, columns], stats[:, cv2.CC_STAT_AREA]
        total, trust = (np.bincount(labels, values[part][rows, columns])[1:] for values in (self.level, self._trust))
        corner = stats[:, :2] + (x, y)
        xyxy = np.column_stack([corner, corner + stats[:, 2:4]]) * (self._scene.grid.cell_wh * 2)
        # Neighbouring cells tell much the same, so a region gains by the root of its size, and only up to a point.
        odds = np.expm1(np.minimum(total / np.sqrt(area), MOST)) * trust / area
        return xyxy, np.log(odds * (self._moving_trust if self._moving else 1)) - PRIOR

    def inhibit(self, xyxy: Rect) -> None:
        self.level[self._scene.grid.cells(xyxy, -0.5)] = 0

    def learn(self, looked_xyxy: list[Rect], fruitful: list[bool], found_xyxy: list[Rect]) -> None:
        """What became of the looks at motion, and where anything was found."""
        grid = self._scene.grid
        for xyxy, yielded in zip(looked_xyxy, fruitful, strict=True):
            if not yielded:
                cells = grid.cells(xyxy, 2)
                self._trust[cells] = np.maximum(self._trust[cells] * FRUITLESS, 1e-4)
            if self._moving:
                self._moving_trust += PARALLAX_RATE * (max(yielded, LEAST_TRUST) - self._moving_trust)
        for xyxy in found_xyxy:
            self._trust[grid.cells(xyxy, 3)] = 1


def _blobs(marked: Array, longest: int) -> tuple[Array, Array]:
    """Labels and statistics. A crowd is one blob, too large for one look at its people's zoom, so it is cut up."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(marked)
    large = stats[1:, :4][stats[1:, 2:4].max(1) > 1.3 * longest]
    for left, top, width, height in large.tolist():
        blob = marked[top : top + height, left : left + width]
        rows, columns = (math.ceil(side / math.ceil(side / longest)) for side in (height, width))
        blob[rows::rows] = blob[:, columns::columns] = 0
    if len(large):
        _, labels, stats, _ = cv2.connectedComponentsWithStats(marked)
    return labels, stats[1:]
