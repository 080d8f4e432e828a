"""From pixels to places: where rays meet level ground, and how wrong that may be."""

import math
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from foveate.boxes import Array, Rect, Size, centres, sides
from foveate.optics.flat import Flat
from foveate.optics.rays import RayLens, outlines, rotation
from foveate.optics.view import Lens
from foveate.pose import Pose, moved

TILT_ERROR_DEG = 3.0
"""Of the gimbal's pitch and roll, with the lens's distortion and a nominal focal length."""
HEIGHT_ERROR_M = 2.0
"""The drift of a barometer."""
SLOPE, SLOPE_FROM_M = math.tan(math.radians(15)), 10.0
"""The ground may also fall away with distance: by this slope at this `terrain_error_m`, and less below it."""
LOWEST_M = 0.5
"""At or under the take-off point's level, the height says nothing of the ground."""
HORIZON_DEG = 1.0
"""A ray that dips less meets the ground nowhere in particular."""
FARTHEST_HEIGHTS = 10
"""Ground that is further off is seen too flatly to count as seen."""
REACH_HEIGHTS, USUAL_HEIGHT_M = 3, 120.0
"""The nominal radius about a camera whose tilt or height is unknown."""

_POINTS = 17
_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, _POINTS)] * 2), -1).reshape(-1, 2)


def locate(
    pose: Pose | None, frame_size: Size, lens: Lens, xyxy: Array, terrain_error_m: float
) -> list[dict[str, Any] | None]:
    """The `geo` of each box. With a pose, None means that the box's foot is above the horizon."""
    if pose is None or not len(xyxy):
        return [None] * len(xyxy)
    height_m = _height_m(pose)
    xyxy = np.asarray(xyxy, float)
    rays = _rays(pose, frame_size, lens, np.stack([_feet(lens, xyxy), centres(xyxy)]))
    if rays is None:
        reach_m = pose.position_error_m + REACH_HEIGHTS * (height_m or USUAL_HEIGHT_M)
        return [_geo(pose.lat, pose.lon, reach_m, "camera") for _ in xyxy]

    east, down, north = rays[0].T
    on_ground = down > math.sin(math.radians(HORIZON_DEG))
    down = np.where(on_ground, down, 1)
    slant_m = (height_m or USUAL_HEIGHT_M) / down
    range_m = slant_m * np.hypot(east, north)
    # Seen from above, a box's foot may be any part of the object.
    body_m = np.linalg.norm(rays[0] - rays[1], axis=-1) * slant_m * down
    errors_m = _errors_m(pose, height_m or USUAL_HEIGHT_M, range_m, body_m, terrain_error_m)
    if height_m is None or pose.yaw_deg is None:
        east, north, errors_m, basis = 0 * east, 0 * north, errors_m + range_m, "camera"
    else:
        basis = "ground"
    lats, lons = moved(pose.lat, pose.lon, east * slant_m, north * slant_m)
    rows = zip(lats.tolist(), lons.tolist(), errors_m.tolist(), on_ground.tolist(), strict=True)
    return [_geo(lat, lon, error_m, basis) if known else None for lat, lon, error_m, known in rows]


def footprint(pose: Pose | None, frame_size: Size, lens: Lens, xyxy: Rect) -> list[list[float]] | None:
    """The ground that a part of the frame shows, as a closed, anticlockwise, convex ring of [lon, lat]."""
    if pose is None or pose.yaw_deg is None or (height_m := _height_m(pose)) is None:
        return None
    corner = np.array(xyxy[:2], float)
    rays = _rays(pose, frame_size, lens, corner + _GRID * (xyxy[2:] - corner))
    if rays is None:
        return None
    level, down = rays[:, ::2], rays[:, 1]
    least_down = np.linalg.norm(level, axis=1) / FARTHEST_HEIGHTS
    if not (down > least_down).any():
        return None
    # Rays that go too far are cut short, so that the ring ends at the limit and not a grid cell before it.
    points_m = (level * (height_m / np.maximum(down, least_down + 1e-9))[:, None]).astype(np.float32)
    hull_m = cv2.approxPolyDP(cv2.convexHull(points_m), 0.05, closed=True).reshape(-1, 2).astype(float)
    if len(hull_m) < 3:
        return None
    lats, lons = moved(pose.lat, pose.lon, *hull_m.T)
    ring: list[list[float]] = np.column_stack([lons, lats]).round(7).tolist()
    return [*ring, ring[0]]


def pixels_per_metre(pose: Pose | None, frame_size: Size, lens: Lens) -> tuple[Array, float | None] | None:
    """How many pixels a metre on the ground has, across the line of sight, at a square lattice over the frame.

    Returns those values, which are negative above the horizon, and the least value on the ground that is near enough
    to count as seen, if any is. Returns None without a height or a field of view. Without a pitch, the camera is taken
    to look straight down.
    """
    if pose is None or (height_m := _height_m(pose)) is None:
        return None
    pose = replace(pose, pitch_deg=-90.0) if pose.pitch_deg is None else pose
    xy = _GRID * frame_size
    if (rays := _rays(pose, frame_size, lens, np.stack([xy, xy + np.array([1, 0]), xy + np.array([0, 1])]))) is None:
        return None
    # A lens stretches the picture most along one axis, so the other is the one to count on.
    radians_per_px = np.linalg.norm(rays[1:] - rays[0], axis=-1).max(0)
    down, least_down = rays[0, :, 1], 1 / math.hypot(1, FARTHEST_HEIGHTS)
    at_height = 1 / height_m / np.maximum(radians_per_px, 1e-9)
    least = float((at_height * np.maximum(down, least_down)).min()) if (down > least_down).any() else None
    return (at_height * down).reshape(_POINTS, _POINTS), least


def _height_m(pose: Pose) -> float | None:
    return pose.height_m if pose.height_m is not None and pose.height_m >= LOWEST_M else None


def _feet(lens: Lens, xyxy: Array) -> Array:
    if isinstance(lens, RayLens) and not lens.wrap:
        # In a fisheye, down is any direction: take the lowest point of the ellipse in the box.
        turns = np.linspace(0, math.tau, 32, endpoint=False)
        points = outlines(xyxy, np.column_stack([np.cos(turns), np.sin(turns)]) / 2)
        return points[np.arange(len(xyxy)), lens.bearings(points)[..., 1].argmin(-1)]
    return centres(xyxy) + sides(xyxy) * (0, 0.5)


def _rays(pose: Pose, frame_size: Size, lens: Lens, xy: Array) -> Array | None:
    """Unit rays as east, down and north. Without a yaw, only their dip means anything."""
    if pose.pitch_deg is None:
        return None
    if isinstance(lens, RayLens):
        rays = lens.rays(xy)
    elif isinstance(lens, Flat) and pose.hfov_deg is not None and 0 < pose.hfov_deg < 180:
        focal_px = frame_size[0] / 2 / math.tan(math.radians(pose.hfov_deg) / 2)
        offsets_px = (xy - np.divide(frame_size, 2)) / (1, lens.pixel_aspect)
        rays = np.concatenate([offsets_px, np.full_like(xy[..., :1], focal_px)], axis=-1)
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    else:
        return None
    return rays @ rotation(pose.yaw_deg or 0, pose.pitch_deg, pose.roll_deg)


def _errors_m(pose: Pose, height_m: float, range_m: Array, body_m: Array, terrain_error_m: float) -> Array:
    """The radius that should hold 95 in 100, from independent causes."""
    # Ground that lies lower than assumed errs more than ground that lies higher. A ray that is flatter than the
    # slope would never meet it, so the slope may at most quadruple the range.
    runs = range_m / height_m
    falls = np.minimum(runs * SLOPE * min(terrain_error_m / SLOPE_FROM_M, 1), 0.75)
    terrain_m = (height_m + math.hypot(terrain_error_m, HEIGHT_ERROR_M)) * runs / (1 - falls) - range_m
    tilt_m = height_m * (1 + runs**2) * math.radians(TILT_ERROR_DEG)
    yaw_m = 2 * range_m * math.sin(math.radians(pose.yaw_error_deg) / 2)
    return np.sqrt(pose.position_error_m**2 + terrain_m**2 + tilt_m**2 + yaw_m**2 + body_m**2)


def _geo(lat: float, lon: float, error_m: float, basis: str) -> dict[str, Any]:
    return {"lat": round(lat, 7), "lon": round(lon, 7), "error_m": round(error_m, 1), "basis": basis}
