"""The thesis's saliency of a video (6.2.1 to 6.2.4), on the camera's grid."""

from collections import deque

import cv2
import numpy as np

from foveate.boxes import Array, Boxes, Size
from foveate.frame import Frame
from foveate.grid import Grid
from foveate.saliency.cues import Cues, Watcher
from foveate.saliency.fusion import MEMORY_FRAMES, WEIGHTS, Priority, Weights, equator_biased, fuse, top_down
from foveate.saliency.maps import fitted, normalised
from foveate.saliency.vocus2 import vocus2

FAINT_MOTION = 0.25
"""Motion is divided by its peak (6.2), but by no less than this, or a still scene's flicker would count in full."""


def working_size(size: Size) -> Size:
    """A quarter of the frame's sides, between the thesis's 212×120 (4.2) and its 768×384 for 360° (6.2.1)."""
    return fitted(size, min(max(max(size) // 4, 212), 768))


class ThesisWatcher(Watcher):
    """Adds the map "vocus2" to every frame's cues."""

    def watch(self, frame: Frame) -> Cues:
        cues = super().watch(frame)
        cues.maps["vocus2"] = on_cells(vocus2(frame.rgb(size=working_size(frame.size))), self._grid.shape)
        return cues


def on_cells(saliency: Array, shape: tuple[int, ...]) -> Array:
    """A map as the mean of each cell, in 0..1."""
    return normalised(cv2.resize(saliency, shape[::-1], interpolation=cv2.INTER_AREA))


class Fusion:
    """Keeps the latest motion and the recent detections of one view, and fuses them with a bottom-up map."""

    def __init__(self, grid: Grid, weights: Weights = WEIGHTS, priority: Priority | None = None) -> None:
        self._grid, self._weights, self._priority = grid, weights, priority
        self._history = deque([Boxes.empty()], MEMORY_FRAMES + 1)
        self._found: list[Boxes] = []
        self.motion: Array = np.zeros(grid.shape, np.float32)
        """The latest motion map, as a share of the range of grey."""

    def observe(self, cues: Cues) -> None:
        """Call this for every frame."""
        self._history.append(Boxes.join(self._found))
        self._found = []
        if "motion" in cues.maps:
            self.motion = cues.maps["motion"] / np.float32(255)

    def saw(self, found: Boxes) -> None:
        """Add detections, in the frame's pixels. They count from the next frame on."""
        self._found.append(found)

    def fused(self, bottom_up: Array) -> Array:
        grid = self._grid
        return fuse(
            equator_biased(bottom_up) if grid.wraps else bottom_up,
            self.motion / max(self.motion.max(), FAINT_MOTION),
            top_down(self._history, grid.size, grid.shape[::-1], self._priority),
            self._weights,
        )
