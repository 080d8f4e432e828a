"""Evidence that a place holds something new: motion that no track explains, gathered over time."""

import math

import cv2
import numpy as np

from foveate.attention.policy import Scene
from foveate.boxes import Array, Rect, around, centres, sides
from foveate.grid import carried

FULL_MOTION = 24
"""Grey levels of change that count as certain motion."""
REGAIN_S = 60.0
FAINT = 0.15


class Evidence:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.level = np.zeros(scene.grid.shape, np.float32)
        self._watched = (scene.coverage.weight > 0).astype(np.float32) * np.sqrt(scene.coverage.weight)
        self._trust = np.ones(scene.grid.shape, np.float32)
        """Falls where motion yields nothing, as in trees or rain, and slowly comes back."""
        self._time_s = self._regained_s = scene.time_s

    def move(self, origins: Array) -> None:
        self.level, self._trust = carried(self.level, origins, 0), carried(self._trust, origins, 1)

    def add(self, motion: Array) -> None:
        """Frames are not independent samples, so each counts by the time that it covers."""
        scene, k = self._scene, self._scene.tuning
        elapsed_s, self._time_s = scene.time_s - self._time_s, scene.time_s
        if scene.time_s - self._regained_s > 1:
            self._trust += (1 - self._trust) * (1 - math.exp((self._regained_s - scene.time_s) / REGAIN_S))
            self._regained_s = scene.time_s
        kept = math.exp(-elapsed_s / k.memory_s) if k.msprt else 0.0
        fresh = np.minimum(motion, FULL_MOTION) * self._trust
        fresh *= self._watched
        gain = k.motion * k.rate * k.memory_s * (1 - kept) / FULL_MOTION
        cv2.addWeighted(self.level, kept, fresh, gain, 0, self.level)
        self.level[self.level < 1e-3] = 0
        tracks = scene.tracker.tracks
        if len(tracks):
            tracks = tracks[tracks["belief"] > k.explains]
            step = tracks["velocity"] * elapsed_s
            swept = around(centres(tracks["xyxy"]) - step / 2, sides(tracks["xyxy"]) * k.explain_size + abs(step))
            for xyxy in swept.tolist():
                self.level[scene.grid.cells(xyxy, 0.5)] = 0

    def regions(self) -> tuple[Array, Array]:
        """The candidate regions, and each one's log likelihood ratio against "nothing new"."""
        marked = (self.level > FAINT).view(np.uint8)
        x, y, w, h = cv2.boundingRect(marked)
        if not w:
            return np.zeros((0, 4)), np.zeros(0)
        marked, level = marked[y : y + h, x : x + w], self.level[y : y + h, x : x + w]
        _, labels, stats, _ = cv2.connectedComponentsWithStats(marked)
        inside = marked.view(bool)
        total = np.bincount(labels[inside], level[inside])[1:]
        corner = stats[1:, :2] + (x, y)
        xyxy = np.column_stack([corner, corner + stats[1:, 2:4]]) * np.tile(self._scene.grid.cell_wh, 2)
        # Neighbouring cells tell much the same, so a region gains by the root of its size.
        return xyxy, total / np.sqrt(stats[1:, cv2.CC_STAT_AREA]) - self._scene.tuning.prior

    def inhibit(self, xyxy: Rect) -> None:
        """A look was taken here. Until it yields, its moving places count for less."""
        cells = self._scene.grid.cells(xyxy, -0.5)
        self._trust[cells] *= np.where(self.level[cells] > FAINT, self._scene.tuning.empty, 1)
        self.level[cells] = 0

    def reward(self, xyxy: Rect) -> None:
        self._trust[self._scene.grid.cells(xyxy, 3)] = 1
