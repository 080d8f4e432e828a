"""Rays on an elevation model: where they meet the ground, the error of that, and the ground that ridges hide.

Rays are unit vectors, as east, down and north. Every function takes a pose that has a `terrain`.
"""

import math
from itertools import pairwise

import numpy as np

from foveate.boxes import Array
from foveate.geo.elevation import patch_around
from foveate.geo.raycast import cast
from foveate.pose import Pose

HIDDEN_BY_M = 1.0
"""Ground is hidden if a point this high above it is. That is about the height of the subject."""
_UP = np.array([0.0, -1.0, 0.0])


def slants_m(pose: Pose, rays: Array, shift_m: Array = 0 * _UP) -> tuple[Array, Array]:
    """The distance along each ray to the ground, or inf, and whether the model has data there."""
    assert pose.terrain is not None
    assert pose.altitude_m is not None
    return cast(patch_around(pose.terrain, pose.lat, pose.lon), pose.lat, pose.lon, pose.altitude_m, rays, shift_m)


def spread_m(pose: Pose, rays: Array, slant_m: Array, tilt_error_deg: float) -> Array:
    """The error of each ray's ground position, from errors of the camera's position, altitude, tilt and heading.

    Each cause is tried both ways on the real ground, so a ray that only just clears a ridge gets a large error.
    """
    assert pose.terrain is not None
    vertical_m = math.hypot(pose.altitude_error_m, patch_around(pose.terrain, pose.lat, pose.lon).error_m)
    bearing, dip = np.arctan2(rays[:, 0], rays[:, 2]), np.arcsin(rays[:, 1].clip(-1, 1))
    tilt, turn = math.radians(tilt_error_deg), math.radians(pose.yaw_error_deg)
    ahead, still = _ray(bearing, 0 * dip), np.zeros_like(rays)
    trials = [
        trial
        for sign in (1, -1)
        for trial in (
            (rays, sign * pose.position_error_m * ahead),
            (rays, still + sign * vertical_m * _UP),
            (_ray(bearing, dip + sign * tilt), still),
            (_ray(bearing + sign * turn, dip), still),
        )
    ]
    tried, shifts_m = np.array(trials).swapaxes(0, 1)
    # A ray that then meets no ground may be anywhere further on, so it counts as going four times as far.
    lengths_m = np.nan_to_num(slants_m(pose, tried, shifts_m)[0] / slant_m, posinf=4) * slant_m
    moves_m = np.linalg.norm((shifts_m + tried * lengths_m[..., None] - rays * slant_m[:, None])[..., ::2], axis=-1)
    by_cause_m = moves_m.reshape(2, -1, len(rays)).max(0)
    by_cause_m[0] = np.maximum(by_cause_m[0], pose.position_error_m)
    return np.linalg.norm(by_cause_m, axis=0)


def visible_cells(pose: Pose, points_m: Array, in_range: Array) -> Array:
    """Which cells of a lattice of rays show their ground. One that spans ground behind a ridge does not.

    `points_m` are where the rays end, by row and column, and `in_range` says which of them count.
    """
    middles_m = _corners(points_m).mean(0)
    below_m = slants_m(pose, np.broadcast_to(-_UP, middles_m.shape), middles_m + 1000 * _UP)[0]
    targets_m = middles_m + (1000 + HIDDEN_BY_M - np.where(np.isfinite(below_m), below_m, 1000))[..., None] * _UP
    distances_m = np.linalg.norm(targets_m, axis=-1)
    return _corners(in_range).all(0) & (slants_m(pose, targets_m / distances_m[..., None])[0] >= distances_m)


def outlines(points_m: Array, cells: Array) -> list[Array]:
    """Outlines, in metres east and north, that cover these cells of a lattice. Equal rows share theirs."""
    bands = [0, *(np.flatnonzero(np.diff(cells, axis=0).any(1)) + 1).tolist(), len(cells)]
    return [
        border(points_m[first : last + 1, start : end + 1])
        for first, last in pairwise(bands)
        for start, end in np.flatnonzero(np.diff(cells[first], prepend=False, append=False)).reshape(-1, 2).tolist()
    ]


def border(points_m: Array) -> Array:
    """The east and north of the points around the edge of a lattice, in order."""
    edges = points_m[:-1, 0], points_m[-1, :-1], points_m[:0:-1, -1], points_m[0, :0:-1]
    return np.concatenate(edges)[:, ::2]


def _corners(lattice: Array) -> Array:
    return np.array([lattice[:-1, :-1], lattice[:-1, 1:], lattice[1:, :-1], lattice[1:, 1:]])


def _ray(bearing: Array, dip: Array) -> Array:
    return np.column_stack([np.sin(bearing) * np.cos(dip), np.sin(dip), np.cos(bearing) * np.cos(dip)])
