"""How many objects each place is expected to hold that no track has yet, for each size of object.

Sizes go by octaves. Level 0 is the size that the promised scale shows well, level 1 is half of that, and level -1
twice. A look lowers the number at the levels that it could show, and it grows back where things move.
"""

import math

import cv2
import numpy as np

from foveate.attention.scene import Scene
from foveate.boxes import Array, Rect, centres
from foveate.grid import carried
from foveate.tracking.tracks import detection_probability, lengths

LEVELS = np.arange(-3, 3)
CELLS_PER_BIN = 6
"""Where objects have been is kept on a grid this much coarser, which stays with the frame and not with the ground."""
MEMORY_S = 8.0
SMALLER = 0.5
"""The objects of half the size that are expected for each one found."""
RECALL = 0.8
"""The share of its objects that even a close look finds."""


class Undetected:
    def __init__(self, scene: Scene, shown_px: float) -> None:
        self._scene, self._shown_px = scene, shown_px
        self._unseen = np.ones((len(LEVELS), *scene.grid.shape), np.float32)
        """The share of each place's objects that the looks so far would have missed."""
        self._bins = np.ceil(np.divide(scene.grid.shape[::-1], CELLS_PER_BIN)).astype(int)
        self._usual = np.zeros((len(LEVELS), *self._bins[::-1]), np.float32)
        """The number of objects that each bin has lately held."""
        self._time_s = scene.time_s

    @property
    def scales(self) -> Array:
        """The scale at which to look for each level's objects."""
        return self._scene.coverage.scale * 2.0**LEVELS

    @property
    def sizes_px(self) -> Array:
        """The length of each level's objects."""
        return self._shown_px / self.scales

    def move(self, origins: Array) -> None:
        for unseen in self._unseen:
            unseen[:] = carried(unseen, origins, 1)

    def looked(self, xyxy: Rect, scale: float) -> None:
        fits = self.sizes_px < 0.7 * min(xyxy[2] - xyxy[0], xyxy[3] - xyxy[1])
        found = RECALL * detection_probability(self.sizes_px * scale, self._scene.model.detectable_px) * fits
        self._unseen[:, *self._scene.grid.cells(xyxy, -0.25)] *= (1 - found[:, None, None]).astype(np.float32)

    def update(self, activity: Array | float) -> None:
        """Bring the maps up to the present. `activity` is the share of the time in which each place has changed."""
        scene, tracks = self._scene, self._scene.tracker.tracks
        elapsed_s, self._time_s = scene.time_s - self._time_s, scene.time_s
        self._unseen += (1 - self._unseen) * (activity * np.float32(1 - math.exp(-scene.tuning.turnover * elapsed_s)))
        self._usual *= math.exp(-elapsed_s / MEMORY_S)
        if len(tracks := tracks[tracks["shown"]]):
            level = np.log2(self.sizes_px[0] / lengths(tracks["xyxy"])).round().astype(int).clip(0, len(LEVELS) - 1)
            x, y = (centres(tracks["xyxy"]) / scene.grid.size * self._bins).astype(int).clip(0, self._bins - 1).T
            now = np.zeros_like(self._usual)
            np.add.at(now, (level, y, x), np.minimum(2 * tracks["confidence"], 1) ** 2)
            np.maximum(self._usual, now, out=self._usual)

    def known(self) -> float:
        """About how many objects have lately been here."""
        return float(self._usual.sum())

    def usual_px(self) -> float | None:
        """The median size of the objects that have lately been here, if there were any."""
        counts = self._usual.sum((1, 2))
        return float(np.exp(counts @ np.log(self.sizes_px) / counts.sum())) if counts.sum() > 0.3 else None

    def unseen(self, level: int) -> Array:
        return self._unseen[level - LEVELS[0]]

    def expected(self) -> dict[int, Array]:
        """By level, the undetected objects in each cell, judged by those found nearby. No level is empty."""
        scene, expected = self._scene, {}
        usual = self._usual.copy()
        usual[1:] += SMALLER * self._usual[:-1]
        for row in np.flatnonzero(usual.sum((1, 2)) > 0.05).tolist():
            spread = max(self.sizes_px[row] * self._bins[0] / scene.grid.size[0], 0.8)
            near = cv2.GaussianBlur(usual[row], (0, 0), spread)
            near = (near + 0.3 * near.mean()) * np.float32(scene.tuning.company / CELLS_PER_BIN**2)
            expected[int(LEVELS[row])] = cv2.resize(near, scene.grid.shape[::-1]) * self._unseen[row]
        return expected
