"""The contracts of optics: a lens turns a part of the frame into a view, which is what the detector sees."""

from typing import Protocol

from foveate.boxes import Array, Rect, Size
from foveate.frame import Frame


class View(Protocol):
    """One model-ready picture of a part of the frame."""

    @property
    def size(self) -> Size:
        """In model pixels."""

    def cut(self, frame: Frame) -> Array:
        """The picture, as RGB."""

    def to_source(self, view_xyxy: Array) -> Array:
        """Boxes of the picture, in the frame's pixels."""


class Lens(Protocol):
    """Maps one camera's pixels to directions in the world. Made from the camera's first frame of each size."""

    wrap: int
    """The period of x in pixels, or 0. Across the seam, 0 <= x0 < wrap < x1."""

    def extents(self, xyxy: Array) -> Array:
        """For each box, the width and height at scale 1 of the upright, undistorted view that shows all of it."""

    def view(self, xyxy: Rect, size: Size) -> View:
        """That view of one box, at this size. It must be cheap to make: most views are never cut."""

    def weights(self, xy: Array) -> Array:
        """The solid angle of the pixels at these points, at most 1, and 0 where there is no picture."""

    def bearings(self, xy: Array) -> Array | None:
        """Yaw and pitch in degrees of these points, or None where the lens does not know them."""

    def is_outdated(self, frame: Frame) -> bool:
        """Whether the lens should be made again from this frame. It is called for every stepped frame."""
