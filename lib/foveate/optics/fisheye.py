"""The fisheye lens, taken as equidistant: the distance from the circle's centre is the angle from the axis."""

import math

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.frame import Frame, resized
from foveate.optics.rays import RayLens

Circle = tuple[tuple[float, float], float]
"""The centre and the radius."""

OVERHEAD_DEG = -90
THUMBNAIL_PX = 320
RIM_PX = 1.5
"""How far from the circle a point of the thumbnail's rim may lie."""
RETRY_S = 10.0


class Fisheye(RayLens):
    """`pitch_deg` is where the axis points, -90 overhead and 0 on a wall; `fov_deg` is across the circle."""

    def __init__(self, frame: Frame, pitch_deg: float = OVERHEAD_DEG, fov_deg: float = 180) -> None:
        circle = find_circle(_luma(frame))
        self.centre_xy, self.radius_px = circle or _widest_circle(*frame.size)
        self._retry_s = math.inf if circle else frame.time_s + RETRY_S
        super().__init__(frame.size, self.radius_px / math.radians(fov_deg / 2), pitch_deg)

    def is_outdated(self, frame: Frame) -> bool:
        """Whether the circle's rim was not visible when the lens was made, as at night, and is in this frame."""
        if frame.time_s < self._retry_s:
            return False
        self._retry_s = frame.time_s + RETRY_S
        return find_circle(_luma(frame)) is not None

    def rays(self, xy: Array) -> Array:
        """A point outside the circle gets the nearest ray of the rim, so that views spend nothing on the border."""
        offsets, radii = self._polar(xy)
        angles = np.minimum(radii, self.radius_px) / self.focal_px
        return np.concatenate([offsets * (np.sin(angles) / radii)[..., None], np.cos(angles)[..., None]], axis=-1)

    def pixels(self, right: Array, down: Array, forward: Array) -> tuple[Array, Array]:
        off_axis = np.sqrt(right * right + down * down) + 1e-12
        scale = np.arctan2(off_axis, forward) * self.focal_px / off_axis
        return right * scale + self.centre_xy[0], down * scale + self.centre_xy[1]

    def weights(self, xy: Array) -> Array:
        radii = self._polar(xy)[1]
        inside = (radii <= self.radius_px) & ((xy >= 0) & (xy <= self.size)).all(-1)
        return np.where(inside, np.sinc(radii / (math.pi * self.focal_px)), 0).astype(np.float32)

    def _polar(self, xy: Array) -> tuple[Array, Array]:
        offsets = xy - self.centre_xy
        return offsets, np.hypot(offsets[..., 0], offsets[..., 1]) + 1e-9


def find_circle(luma: Array) -> Circle | None:
    """The image circle in a frame's luma, or None if no rim is visible. It may be cut off, or have a caption."""
    height, width = luma.shape
    zoom = min(width, height) / THUMBNAIL_PX
    small = resized(luma, (round(width / zoom), round(height / zoom)))
    if circle := _fit_circle(_rim(small), small.shape):
        x, y, radius = circle
        return (x * width / small.shape[1], y * height / small.shape[0]), radius * zoom
    return None


def _luma(frame: Frame) -> Array:
    return cv2.resize(frame.luma, frame.size) if frame.shrunk else frame.luma


def _widest_circle(width: int, height: int) -> Circle:
    """The circle to assume when no rim is visible: inside a square frame, and around any other."""
    square = max(width, height) < 1.1 * min(width, height)
    return (width / 2, height / 2), max(width, height) / 2 if square else math.hypot(width, height) / 2


def _rim(small: Array) -> Array:
    """Points where the picture meets the border, whose shade is that of the corners."""
    ends = np.r_[2:10, -10:-2]
    lit = np.abs(small - np.median(small[np.ix_(ends, ends)])) > 8
    # Opening removes captions and frame lines.
    solid = cv2.morphologyEx(lit.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    points = np.concatenate([np.zeros((0, 2)), *(contour.reshape(-1, 2) for contour in contours)]) + 0.5
    return points[((points > 2) & (points < np.array(small.shape[::-1]) - 2)).all(1)]


def _fit_circle(points: Array, shape: tuple[int, ...]) -> tuple[float, float, float] | None:
    """Fit by RANSAC, as dark objects dent the rim. Small or off-centre circles, such as a pool of light, fail."""
    enough = THUMBNAIL_PX // 2
    if len(points) < enough:
        return None
    x, y, radius = _circles(points[np.random.default_rng(0).integers(len(points), size=(300, 3))])
    plausible = (radius > 0.4 * THUMBNAIL_PX) & (np.hypot(x - shape[1] / 2, y - shape[0] / 2) < 0.15 * THUMBNAIL_PX)
    distances = np.hypot(points[:, 0] - x[:, None], points[:, 1] - y[:, None])
    near = (np.abs(distances - radius[:, None]) < RIM_PX) & plausible[:, None]
    best = near[near.sum(1).argmax()]
    if best.sum() < enough:
        return None
    x, y, radius = _circles(points[best])
    return float(x), float(y), float(radius)


def _circles(points: Array) -> tuple[Array, Array, Array]:
    """The least-squares circle of each set of points: x² + y² = 2ax + 2by + c is linear in a, b and c."""
    terms = np.concatenate([2 * points, np.ones_like(points[..., :1])], axis=-1)
    a, b, c = np.moveaxis((np.linalg.pinv(terms) @ (points**2).sum(-1, keepdims=True))[..., 0], -1, 0)
    return a, b, np.sqrt(np.abs(c + a * a + b * b))
