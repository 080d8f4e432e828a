"""A foveated picture as a view: of a flat frame, or of a rectilinear part of a 360° or fisheye one."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from foveate.boxes import Array, Rect, Size
from foveate.frame import Frame
from foveate.optics.foveation import Foveation, gather
from foveate.optics.rays import RayLens, Rectilinear
from foveate.optics.view import Lens, View

VIEW_DEG = 114
VIEW_PER_INPUT = 768 / 224
"""The thesis foveates a 768×384 view to 224² (6.2.6). Other inputs get a view in proportion."""


@dataclass(frozen=True, slots=True)
class Foveated:
    """A foveated picture of the view `inner`, or of the frame itself if that is None."""

    foveation: Foveation
    inner: View | None = None
    scale: float = 1.0
    """Model pixels per source pixel in the fovea."""

    @classmethod
    def at(cls, fovea_xy: Array, lens: Lens, frame_size: Size, size: Size) -> Self:
        """The view about a point of the frame. It is smaller than `size` only where it would have to enlarge."""
        if not isinstance(lens, RayLens):
            return cls(Foveation.at(fovea_xy, frame_size, _at_most(size, frame_size)))
        native_width = 2 * math.tan(math.radians(VIEW_DEG / 2)) * lens.focal_px
        height = math.ceil(min(size[0] * VIEW_PER_INPUT, native_width) / 2 - 1e-9)
        yaw, pitch = lens.bearings(np.asarray(fovea_xy, float))
        inner = Rectilinear.towards(lens, yaw, pitch, VIEW_DEG, (2 * height, height))
        foveation = Foveation.at((height, height / 2), inner.size, _at_most(size, inner.size))
        return cls(foveation, inner, 2 * height / native_width)

    @property
    def size(self) -> Size:
        return self.foveation.size

    @property
    def fovea_xyxy(self) -> Rect:
        """The sharp part, in the frame's pixels."""
        return tuple(self.to_source(self.foveation.fovea_bounds()[None])[0].tolist())

    def cut(self, frame: Frame) -> Array:
        if self.inner:
            return self.foveation.sample(self.inner.cut(frame))
        columns, rows = self.foveation.columns, self.foveation.rows
        chroma = [gather(plane, columns // 2, rows // 2) for plane in frame.planes[1:]]
        return frame.to_rgb([gather(frame.planes[0], columns, rows), *chroma])

    def to_source(self, view_xyxy: Array) -> Array:
        xyxy = self.foveation.to_source(view_xyxy)
        return self.inner.to_source(xyxy) if self.inner else xyxy


def _at_most(size: Size, limit: Size) -> Size:
    return min(size[0], limit[0]), min(size[1], limit[1])
