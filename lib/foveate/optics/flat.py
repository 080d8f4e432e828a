"""The ordinary lens: a view is a crop."""

from dataclasses import dataclass

import numpy as np

from foveate.boxes import Array, Rect, Size, sides
from foveate.frame import Frame, snapped


@dataclass(frozen=True, slots=True)
class Crop:
    xyxy: Rect
    size: Size

    def cut(self, frame: Frame) -> Array:
        return frame.rgb(self.xyxy, self.size)

    def to_source(self, view_xyxy: Array) -> Array:
        x0, y0, x1, y1 = self.xyxy
        return view_xyxy * (((x1 - x0) / self.size[0], (y1 - y0) / self.size[1]) * 2) + (x0, y0, x0, y0)


MOST_STRETCH = 2
"""The largest correction of pixel aspect. With more, a tile of the survey would not fit the model's input."""


class Flat:
    wrap = 0

    def __init__(self, frame: Frame) -> None:
        self._size, self.pixel_aspect = frame.size, frame.pixel_aspect
        # A detector misses half the people of a frame that is stored at half its width.
        self._stretch = np.clip((frame.pixel_aspect, 1 / frame.pixel_aspect), 1, MOST_STRETCH)

    def extents(self, xyxy: Array) -> Array:
        return sides(xyxy) * self._stretch

    def view(self, xyxy: Rect, size: Size) -> Crop:
        return Crop(snapped(xyxy, self._size), size)

    def weights(self, xy: Array) -> Array:
        return np.ones(xy.shape[:-1], np.float32)

    def bearings(self, xy: Array) -> None:
        return None

    def is_outdated(self, frame: Frame) -> bool:
        return False
