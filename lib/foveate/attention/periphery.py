"""A coarse look at the whole frame while anything moves. It finds the objects that are too large for other looks."""

import math

import numpy as np

from foveate.attention.framing import NONE, regions
from foveate.attention.policy import Look
from foveate.attention.scene import Scene
from foveate.attention.survey import BUSY_HABIT
from foveate.boxes import Array

CALL_SHARE = 0.19
"""The share of the model's input that it takes."""
STIRRING_CELLS = 9
"""The cells that must show motion: about those of one object of `min_size`."""
FIXED_WORTH = 0.3
"""The share of its value that it keeps for a fixed camera, in which motion points at most arrivals."""
LONGEST_S = 2.0
"""Its value grows with the time since the last one, up to this."""


class Periphery:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._xyxy = scene, scene.watched_xyxy()
        self._looked_s, self._stirred = scene.time_s, False

    def observe(self, motion: Array, habit: Array, camera_moves: bool) -> None:
        """`habit` is the share of the time in which each place moves. What always does, as a tree, stirs nothing."""
        if not self._stirred:
            unusual = motion * (habit < BUSY_HABIT) * ~self._scene.masked
            self._stirred = camera_moves or bool(np.count_nonzero(unusual) >= STIRRING_CELLS)

    def granted(self, looks: list[Look]) -> None:
        if any(math.dist(look.xyxy, self._xyxy) < 1 for look in looks):
            self._looked_s, self._stirred = self._scene.time_s, False

    def region(self, camera_moves: bool) -> Array:
        """None for a 360° frame, which has no whole view without distortion."""
        scene, (x0, y0, x1, y1) = self._scene, self._xyxy
        if not self._stirred or scene.lens.wrap or x0 == x1:
            return NONE
        scale = min(math.sqrt(CALL_SHARE * math.prod(scene.model.size) / ((x1 - x0) * (y1 - y0))), scene.coverage.scale)
        value = scene.tuning.periphery * min(scene.time_s - self._looked_s, LONGEST_S)
        return regions(np.array([self._xyxy]), scale, value * (1 if camera_moves else FIXED_WORTH), "whole")
