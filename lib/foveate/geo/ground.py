"""Ground positions of pixels: where their rays meet the ground, and the error of that."""

import math
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from foveate.boxes import Array, Rect, Size, centres, sides
from foveate.geo import terrain
from foveate.optics.flat import Flat
from foveate.optics.rays import RayLens, outlines, rotation
from foveate.optics.view import Lens
from foveate.pose import HEIGHT_ERROR_M, Pose, moved

TILT_ERROR_DEG = 3.0
"""The error of the gimbal's pitch and roll, including lens distortion and an inexact focal length."""
SLOPE, SLOPE_FROM_M = math.tan(math.radians(15)), 10.0
"""The error allows for ground that falls away at this slope, or less if `terrain_error_m` is under this value."""
LOWEST_M = 0.5
"""A lower height counts as unknown: a drone at or below its take-off level is not that far above the ground."""
HORIZON_DEG = 1.0
"""A ray that points less far below the horizon gives no ground position."""
FARTHEST_HEIGHTS = 10
"""Ground further away than this many camera heights is at too shallow an angle to count as seen."""
REACH_HEIGHTS, USUAL_HEIGHT_M = 3, 120.0
"""The nominal radius about a camera whose tilt or height is unknown."""

Ring = list[list[float]]
"""A closed, anticlockwise ring of [lon, lat]."""

_GRID = np.stack(np.meshgrid(np.linspace(0, 1, 17), np.linspace(0, 1, 17)), -1)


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
    on_terrain = pose.terrain is not None and height_m is not None and pose.yaw_deg is not None
    if on_terrain:
        slant_m, modelled = terrain.slants_m(pose, rays[0])
        on_ground = np.isfinite(slant_m)
        slant_m = np.where(on_ground, slant_m, 1)
    else:
        on_ground = down > math.sin(math.radians(HORIZON_DEG))
        slant_m = (height_m or USUAL_HEIGHT_M) / np.where(on_ground, down, 1)
    range_m = slant_m * np.hypot(east, north)
    # Seen from above, a box's foot may be any part of the object.
    body_m = np.linalg.norm(rays[0] - rays[1], axis=-1) * slant_m * down
    errors_m = _errors_m(pose, height_m or USUAL_HEIGHT_M, range_m, body_m, terrain_error_m)
    if on_terrain:
        spread_m = np.hypot(terrain.spread_m(pose, rays[0], slant_m, TILT_ERROR_DEG), body_m)
        errors_m = np.where(modelled, spread_m, np.maximum(spread_m, errors_m))
    if height_m is None or pose.yaw_deg is None:
        east, north, errors_m, basis = 0 * east, 0 * north, errors_m + range_m, "camera"
    else:
        basis = "ground"
    lats, lons = moved(pose.lat, pose.lon, east * slant_m, north * slant_m)
    rows = zip(lats.tolist(), lons.tolist(), errors_m.tolist(), on_ground.tolist(), strict=True)
    return [_geo(lat, lon, error_m, basis) if known else None for lat, lon, error_m, known in rows]


def footprint(pose: Pose | None, frame_size: Size, lens: Lens, xyxy: Rect) -> Ring | None:
    """The outline of the ground in a part of the frame, including ground behind ridges. None if it shows none."""
    if pose is None or (lattice := _ground_lattice(pose, frame_size, lens, xyxy)) is None:
        return None
    points_m, in_range = lattice
    if pose.terrain is not None and in_range.all() and isinstance(lens, Flat):
        return _ring(pose, terrain.border(points_m))
    return _ring(pose, cv2.convexHull(points_m[..., ::2].reshape(-1, 2).astype(np.float32)))


def shown_ground(pose: Pose, frame_size: Size, lens: Lens, xyxy: Rect) -> list[Ring]:
    """The outlines of the ground that a part of the frame really shows."""
    if pose.terrain is None:
        return [ring] if (ring := footprint(pose, frame_size, lens, xyxy)) else []
    if (lattice := _ground_lattice(pose, frame_size, lens, xyxy)) is None:
        return []
    return _rings(pose, lattice[0], terrain.visible_cells(pose, *lattice))


def unusable_ground(pose: Pose, frame_size: Size, lens: Lens, faults: dict[str, Array]) -> dict[str, list[Ring]]:
    """By cause, rough outlines of the ground in these boolean maps over the frame, and of that "hidden" by ridges."""
    if (
        not (faults or pose.terrain)
        or (lattice := _ground_lattice(pose, frame_size, lens, (0, 0, *frame_size))) is None
    ):
        return {}
    size = len(_GRID) - 1, len(_GRID) - 1
    cells = {
        cause: cv2.resize(own.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0
        for cause, own in faults.items()
    }
    if pose.terrain is not None:
        cells["hidden"] = ~terrain.visible_cells(pose, lattice[0], np.ones_like(lattice[1]))
    return {cause: rings for cause, own in cells.items() if (rings := _rings(pose, lattice[0], own))}


def _rings(pose: Pose, points_m: Array, cells: Array) -> list[Ring]:
    return [ring for outline_m in terrain.outlines(points_m, cells) if (ring := _ring(pose, outline_m))]


def _ground_lattice(pose: Pose, frame_size: Size, lens: Lens, xyxy: Rect) -> tuple[Array, Array] | None:
    """Where a lattice of rays ends, in metres east, down and north, and which are in range. None if none is."""
    if pose.yaw_deg is None or (height_m := _height_m(pose)) is None:
        return None
    corner = np.array(xyxy[:2], float)
    if (rays := _rays(pose, frame_size, lens, corner + _GRID * (xyxy[2:] - corner))) is None:
        return None
    nearness, in_range = _nearness(pose, height_m, rays)
    if not in_range.any():
        return None
    # Rays that go too far are cut short, so that the ring ends at the limit and not a grid cell before it.
    cut_short = np.linalg.norm(rays[..., ::2], axis=-1) / (FARTHEST_HEIGHTS * height_m) + 1e-9
    if pose.terrain is not None:
        cut_short = np.maximum(cut_short, nearness[in_range].min())
    return rays / np.where(in_range, nearness, cut_short)[..., None], in_range


def _nearness(pose: Pose, height_m: float, rays: Array) -> tuple[Array, Array]:
    """One over each ray's distance to the ground (negative for the sky), and whether that ground is in range."""
    across, down = np.linalg.norm(rays[..., ::2], axis=-1), rays[..., 1]
    in_range = down > across / FARTHEST_HEIGHTS
    if pose.terrain is None or pose.yaw_deg is None:
        return down / height_m, in_range
    slant_m = terrain.slants_m(pose, rays)[0]
    on_ground = np.isfinite(slant_m)
    nearness = np.where(on_ground, 1 / np.maximum(slant_m, LOWEST_M), -1e-9)
    return nearness, on_ground & (in_range | (across < nearness * FARTHEST_HEIGHTS * height_m))


def _ring(pose: Pose, outline_m: Array) -> Ring | None:
    corners_m = cv2.approxPolyDP(outline_m.astype(np.float32), 0.05, closed=True).reshape(-1, 2).astype(float)
    if len(corners_m) < 3:
        return None
    lats, lons = moved(pose.lat, pose.lon, *corners_m.T)
    ring: Ring = np.column_stack([lons, lats]).round(7).tolist()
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
    radians_per_px = np.linalg.norm(rays[1:] - rays[0], axis=-1).max(0) + 1e-12
    nearness, in_range = _nearness(pose, height_m, rays[0])
    # Where the view goes out of range, the farthest ground that counts lies between the points, at that limit.
    at_limit = min(1 / math.hypot(1, FARTHEST_HEIGHTS) / height_m, nearness.min(initial=np.inf, where=in_range))
    least = float((np.maximum(nearness, at_limit) / radians_per_px).min()) if in_range.any() else None
    return nearness / radians_per_px, least


def lengths_m(pose: Pose | None, frame_size: Size, lens: Lens, xyxy: Array) -> tuple[Array, Array] | None:
    """The longer side of each box across the line of sight, if it stands on the ground, and the dip of that line.

    Dips are in radians. Returns None without a height, a pitch or a field of view.
    """
    if pose is None or (height_m := _height_m(pose)) is None:
        return None
    edges = centres(xyxy) + sides(xyxy) * np.array([(-0.5, 0), (0, -0.5), (0.5, 0), (0, 0.5)])[:, None]
    if (rays := _rays(pose, frame_size, lens, np.stack([*edges, _feet(lens, xyxy)]))) is None:
        return None
    chords, nearness = np.linalg.norm(rays[:2] - rays[2:4], axis=-1), _nearness(pose, height_m, rays[4])[0]
    return chords.max(0) / np.maximum(nearness, 1e-9), np.arcsin(rays[4, :, 1].clip(-1, 1))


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
    """The 95% error radius of each position, treating its causes as independent."""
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
