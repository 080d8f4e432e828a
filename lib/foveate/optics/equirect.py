"""The 360° lens: x is yaw, with 0 in the middle of the frame, and y is pitch."""

import math

import numpy as np

from foveate.boxes import Array
from foveate.frame import Frame
from foveate.optics.rays import RayLens


class Equirect(RayLens):
    """A frame wider than 2:1 is a band about the horizon; a narrower one, such as 16:9, is a stretched sphere."""

    def __init__(self, frame: Frame) -> None:
        width, height = frame.size
        super().__init__(frame.size, width / math.tau)
        self.wrap = width
        self._rows_per_radian = max(height / math.pi, self.focal_px)

    def rays(self, xy: Array) -> Array:
        yaw, dip = xy[..., 0] / self.focal_px - math.pi, self._dips(xy)
        level = np.cos(dip)
        return np.stack([level * np.sin(yaw), np.sin(dip), level * np.cos(yaw)], axis=-1)

    def pixels(self, right: Array, down: Array, forward: Array) -> tuple[Array, Array]:
        yaw, dip = np.arctan2(right, forward), np.arctan2(down, np.sqrt(right * right + forward * forward))
        return yaw * self.focal_px + self.size[0] / 2, dip * self._rows_per_radian + self.size[1] / 2

    def weights(self, xy: Array) -> Array:
        inside = (xy[..., 1] >= 0) & (xy[..., 1] <= self.size[1])
        return np.maximum(np.cos(self._dips(xy)) * inside, 0).astype(np.float32)

    def _dips(self, xy: Array) -> Array:
        """Radians below the horizon."""
        return (np.clip(xy[..., 1], 0, self.size[1]) - self.size[1] / 2) / self._rows_per_radian
