"""Lenses that know the direction of every pixel, and the upright rectilinear views that are cut through them.

A ray is (right, down, forward). Yaw grows to the right and pitch upwards.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from foveate.boxes import Array, Rect, Size, centres, sides
from foveate.frame import Frame, snapped
from foveate.optics.flat import Crop
from foveate.optics.view import View
from foveate.optics.warp import warp

WIDEST_DEG = 65
"""From a view's axis to the edge of its box. Past this, a rectilinear view distorts more than the lens does."""

_ALONG = np.linspace(-0.5, 0.5, 6, endpoint=False)
_SIDE = np.full(6, 0.5)
SQUARE = np.column_stack([np.r_[_ALONG, _SIDE, -_ALONG, -_SIDE], np.r_[-_SIDE, _ALONG, _SIDE, -_ALONG]])
"""Points round a box of side 1 about the origin, clockwise from the top left corner."""
ROUNDED = SQUARE / np.linalg.norm(2 * SQUARE, 3, axis=1, keepdims=True)
"""The same with rounded corners. Objects don't fill their boxes' corners, so a rotated square would be too large."""


def outlines(xyxy: Array, shape: Array = SQUARE) -> Array:
    """Points on the outline of each box, as a (box, point, xy) array."""
    return centres(xyxy)[..., None, :] + sides(xyxy)[..., None, :] * shape


def rotation(yaw_deg: float, pitch_deg: float, roll_deg: float = 0) -> Array:
    """The 3×3 matrix of a camera with these angles: `rays @ rotation(...)` converts its rays to the level frame."""
    (cy, sy), (cp, sp), (cr, sr) = (
        (math.cos(angle), math.sin(angle)) for angle in map(math.radians, (yaw_deg, pitch_deg, roll_deg))
    )
    upright = np.array([[cy, 0, -sy], [sp * sy, cp, sp * cy], [cp * sy, -sp, cp * cy]])
    return np.array([[cr, sr, 0], [-sr, cr, 0], [0, 0, 1]]) @ upright


class RayLens(ABC):
    """The base of lenses that are defined by a projection. A subclass gives `rays`, `pixels` and `weights`."""

    wrap = 0

    def __init__(self, size: Size, focal_px: float, pitch_deg: float = 0) -> None:
        self.size = size
        self.focal_px = focal_px
        """Pixels per radian. A view at scale 1 has this resolution."""
        self.mount = rotation(0, pitch_deg)

    @abstractmethod
    def rays(self, xy: Array) -> Array:
        """The unit ray of each point, in the camera's own frame."""

    @abstractmethod
    def pixels(self, right: Array, down: Array, forward: Array) -> tuple[Array, Array]:
        """The frame's x and y for these rays, which need not have unit length."""

    @abstractmethod
    def weights(self, xy: Array) -> Array: ...

    def is_outdated(self, frame: Frame) -> bool:
        return False

    def bearings(self, xy: Array) -> Array:
        level = self.rays(xy) @ self.mount
        yaw, pitch = np.arctan2(level[..., 0], level[..., 2]), np.arcsin(np.clip(-level[..., 1], -1, 1))
        return np.degrees(np.stack([yaw, pitch], axis=-1))

    def extents(self, xyxy: Array) -> Array:
        _, windows, shown = self.framing(xyxy)
        return np.where(shown[..., None], np.maximum(sides(windows) * self.focal_px, 1), sides(xyxy))

    def view(self, xyxy: Rect, size: Size) -> View:
        return BoxView(self, xyxy, size)

    def framing(self, xyxy: Array) -> tuple[Array, Array, Array]:
        """For each box: its view's axes, its bounds on the plane at distance 1, and whether it is narrow enough."""
        rays = self.rays(outlines(xyxy)) @ self.mount
        x, y, z = np.moveaxis(rays.sum(-2), -1, 0)
        yaw, pitch = np.arctan2(x, z), np.arctan2(-y, np.hypot(x, z))
        cy, sy, cp, sp = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch)
        axes = np.stack([cy, 0 * cy, -sy, sp * sy, cp, sp * cy, cp * sy, -sp, cp * cy], -1).reshape(*yaw.shape, 3, 3)
        seen = axes @ rays.mT
        nearest = math.cos(math.radians(WIDEST_DEG))
        plane = seen[..., :2, :] / np.maximum(seen[..., 2:, :], nearest)
        return axes, np.concatenate([plane.min(-1), plane.max(-1)], -1), seen[..., 2, :].min(-1) > nearest

    def bounds(self, x: Array, y: Array) -> Array:
        """The frame's box round each row of outline points."""
        width, height = self.size
        if not self.wrap:
            return np.clip(np.stack([x.min(-1), y.min(-1), x.max(-1), y.max(-1)], -1), 0, (width, height) * 2)
        x = _nearest(x, x[..., :1], self.wrap)
        xyxy = np.stack([x.min(-1), y.min(-1), x.max(-1), y.max(-1)], -1)
        # Only an outline that goes round a pole spans over half a turn.
        polar = sides(xyxy)[..., 0] > self.wrap / 2
        north = centres(xyxy)[..., 1] < height / 2
        xyxy[polar, 0], xyxy[polar, 2], xyxy[polar & north, 1], xyxy[polar & ~north, 3] = 0, width, 0, height
        return _wrapped(xyxy, self.size)


@dataclass(frozen=True, slots=True, eq=False)
class Rectilinear:
    """What an upright pinhole camera in the lens's place would see."""

    lens: RayLens
    axes: Array
    """Its right, down and forward in the level frame, as rows."""
    window: Rect
    """The picture's bounds on the plane at distance 1."""
    size: Size

    @classmethod
    def towards(cls, lens: RayLens, yaw_deg: float, pitch_deg: float, hfov_deg: float, size: Size) -> Self:
        """The view with square pixels about one bearing."""
        x = math.tan(math.radians(hfov_deg) / 2)
        y = x * size[1] / size[0]
        return cls(lens, rotation(yaw_deg, pitch_deg), (-x, -y, x, y), size)

    def source_xy(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The frame's x and y of points of the picture. Across the seam x runs on, past either side."""
        x0, y0, x1, y1 = self.window
        x, y = x * ((x1 - x0) / self.size[0]) + x0, y * ((y1 - y0) / self.size[1]) + y0
        rows = (self.lens.mount @ self.axes.T).tolist()
        source_x, source_y = self.lens.pixels(*(x * a + (y * b + c) for a, b, c in rows))
        if wrap := self.lens.wrap:
            source_x = _nearest(source_x, wrap * (0.5 + math.atan2(-rows[2][0], rows[0][0]) / math.tau), wrap)
        return source_x, source_y

    def cut(self, frame: Frame) -> Array:
        return warp(frame, self.source_xy, self.size, self.lens.wrap)

    def to_source(self, view_xyxy: Array) -> Array:
        points = outlines(view_xyxy, ROUNDED)
        return self.lens.bounds(*self.source_xy(points[..., 0], points[..., 1]))


@dataclass(frozen=True, slots=True)
class SeamCrop:
    """A plain crop of a 360° frame. It may run past the left or right edge, and continues at the other."""

    crop: Crop
    frame_size: Size

    @property
    def size(self) -> Size:
        return self.crop.size

    def cut(self, frame: Frame) -> Array:
        x0, y0, x1, y1 = self.crop.xyxy
        across, down = (x1 - x0) / self.size[0], (y1 - y0) / self.size[1]
        return warp(frame, lambda x, y: (x * across + x0, y * down + y0), self.size, self.frame_size[0])

    def to_source(self, view_xyxy: Array) -> Array:
        return _wrapped(self.crop.to_source(view_xyxy), self.frame_size)


@dataclass(frozen=True)
class BoxView:
    """The view of a box, worked out only once it is used."""

    lens: RayLens
    xyxy: Rect
    size: Size

    @cached_property
    def _view(self) -> View:
        axes, window, shown = self.lens.framing(np.array(self.xyxy, float))
        if shown:
            return Rectilinear(self.lens, axes, tuple(window.tolist()), self.size)
        return plain_view(self.xyxy, self.size, self.lens.size, self.lens.wrap)

    def cut(self, frame: Frame) -> Array:
        return self._view.cut(frame)

    def to_source(self, view_xyxy: Array) -> Array:
        return self._view.to_source(view_xyxy)


def plain_view(xyxy: Rect, size: Size, frame_size: Size, wrap: int) -> View:
    """The box as it lies in the frame, whatever the lens."""
    if wrap and not 0 <= xyxy[0] < xyxy[2] <= wrap:
        return SeamCrop(Crop(xyxy, size), frame_size)
    return Crop(snapped(xyxy, frame_size), size)


def _nearest(x: Array, to: Array | float, wrap: int) -> Array:
    return x - np.rint((x - to) / wrap) * wrap


def _wrapped(xyxy: Array, size: Size) -> Array:
    """The boxes with 0 <= x0 < width, and y inside the frame."""
    # float32 is what boxes are kept in, and must not round x0 up to the width.
    x0 = np.minimum(xyxy[..., 0] % size[0], size[0] - 0.01)
    y = np.clip(xyxy[..., 1::2], 0, size[1])
    return np.stack([x0, y[..., 0], x0 + sides(xyxy)[..., 0], y[..., 1]], -1)
