"""Whether two poses agree with their pictures, which share some ground.

The shared points are put on the ground by each pose, with each picture in each quarter turn. The turns that bring them
together are the true ones.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from foveate.boxes import Array, Size
from foveate.geo.ground import locate
from foveate.optics.view import Lens
from foveate.pose import GPS_ERROR_M, Pose, offset_m

AS_GOOD = 2.0
"""Turns are plausible if their misfit is at most this many times the best, plus the GPS's error."""
TURNS_DEG = 0, 90, 180, 270


class Shot(NamedTuple):
    """A picture's pose and optics, and where it shows the shared points."""

    pose: Pose
    size: Size
    lens: Lens
    xy: Array


@dataclass(frozen=True, slots=True)
class Fit:
    """What another picture says of one."""

    turns_deg: set[int]
    """Those that are plausible. It is empty if none makes the two agree."""
    misfit_m: float
    """How far apart their stated poses put the same ground, or 0 if those are plausible."""


def is_complete(pose: Pose) -> bool:
    return None not in (pose.yaw_deg, pose.pitch_deg, pose.height_m, pose.hfov_deg)


def fit_of(own: Shot, other: Shot, pairs: Iterable[tuple[int, int]], terrain_error_m: float) -> Fit | None:
    """`pairs` are the turns that the two may have, and include (0, 0). None if the points tell nothing."""
    ours, theirs = (
        {turn: _on_ground(shot, turn, own.pose, terrain_error_m) for turn in TURNS_DEG} for shot in (own, other)
    )
    misfits_m = {(a, b): float(np.median(np.linalg.norm((ours[a] - theirs[b])[:, :2], axis=1))) for a, b in pairs}
    if math.isnan(stated_m := misfits_m[0, 0]):  # What they share is near the horizon.
        return None
    best_m = np.nanmin([*misfits_m.values()])
    allowed_m = np.median(np.hypot(ours[0][:, 2], theirs[0][:, 2]))
    plausible = {pair for pair, own_m in misfits_m.items() if own_m <= min(AS_GOOD * best_m + GPS_ERROR_M, allowed_m)}
    if (0, 0) in plausible:
        return Fit({turn for turn, _ in plausible}, 0)
    # A turn that merely fits best, as with a compass that is 60° out, corrects nothing.
    if best_m > _spread_m(ours[0]) / 4 + GPS_ERROR_M:
        return Fit(set(), stated_m if stated_m > allowed_m else 0)
    return Fit({turn for turn, _ in plausible}, stated_m)


def turned(pose: Pose, turn_deg: int) -> Pose:
    return replace(pose, roll_deg=pose.roll_deg + turn_deg)


def unsure(pose: Pose, misfit_m: float) -> Pose:
    """A pose that its pictures contradict. The fault may be in its heading, its position or its height."""
    return replace(
        pose,
        yaw_error_deg=180.0,
        position_error_m=math.hypot(pose.position_error_m, misfit_m),
        altitude_error_m=max(pose.altitude_error_m, pose.height_m or 0),
    )


def _on_ground(shot: Shot, turn_deg: int, origin: Pose, terrain_error_m: float) -> Array:
    """For each point, the metres east and north of `origin` and its error, or NaN."""
    places = locate(turned(shot.pose, turn_deg), shot.size, shot.lens, np.tile(shot.xy, 2), terrain_error_m)
    rows = np.array([[geo[key] if geo else np.nan for key in ("lat", "lon", "error_m")] for geo in places])
    return np.column_stack([*offset_m(origin.lat, origin.lon, rows[:, 0], rows[:, 1]), rows[:, 2]])


def _spread_m(points_m: Array) -> float:
    return float(np.linalg.norm(points_m[:, :2].std(0)))
