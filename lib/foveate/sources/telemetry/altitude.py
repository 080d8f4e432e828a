"""Puts a pose on an elevation model. Drones measure their height from the take-off point, whose level must be found."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from foveate.errors import SourceError, UsageError
from foveate.geo.elevation import Patch, patch_around
from foveate.pose import HEIGHT_ERROR_M, Pose

if TYPE_CHECKING:
    from foveate.settings import Camera

LANDED_M = 1.5
"""A drone whose recording begins this near the level of its take-off point is taken to be there."""
DATUM_ERROR_M = 60.0
"""How far sea level may be from the ellipsoid: twice the RMS of that distance over the Earth, which is about 30 m.

A DJI drone's own altitude has this error too, as it may be above either, or come from a barometer.
"""


def on_terrain(pose: Pose, first: Pose | None, camera: "Camera", warn: Callable[[str], None]) -> Pose:
    """The pose with its `terrain`, its altitude on that model, and its height above the ground below it.

    `first` is the first pose of its file, if it has one. A pose that the model does not cover is returned as it is.
    """
    stated = pose.altitude_m is not None or pose.ellipsoid_altitude_m is not None
    if camera.terrain is None or (pose.height_m is None and (not stated or pose.from_takeoff)):
        return pose
    try:
        patch = patch_around(camera.terrain, pose.lat, pose.lon)
        if (ground_m := patch.elevation_m(pose.lat, pose.lon)) is None:
            warn(
                "`terrain` does not cover all the places that the camera was at, so there the ground is taken as level"
            )
            return pose
        if pose.height_m is not None and (pose.from_takeoff or (camera.takeoff and not stated and not camera.pose)):
            level_m, error_m = _takeoff_level_m(first or pose, ground_m, patch, camera, warn)
            altitude_m = level_m + pose.height_m
        else:
            altitude_m, error_m = _altitude_m(pose, ground_m, patch, camera, warn)
    except UsageError as error:
        raise SourceError(str(error)) from None
    error_m = math.hypot(error_m, HEIGHT_ERROR_M)
    return replace(
        pose, height_m=altitude_m - ground_m, altitude_m=altitude_m, altitude_error_m=error_m, terrain=camera.terrain
    )


def _altitude_m(
    pose: Pose, ground_m: float, patch: Patch, camera: "Camera", warn: Callable[[str], None]
) -> tuple[float, float]:
    """The altitude on the model, and its error. One above the sea never passes for one above the ellipsoid."""
    altitudes_m = pose.altitude_m, pose.ellipsoid_altitude_m
    same_m, other_m = altitudes_m[::-1] if patch.above_ellipsoid else altitudes_m
    if same_m is not None:
        return same_m, 0
    if other_m is None:
        return ground_m + (pose.height_m or 0), 0
    own, models = ("sea", "ellipsoid") if patch.above_ellipsoid else ("ellipsoid", "sea")
    warn(
        f"its altitude is above the {own}, but the elevations of `terrain` are above the {models}, so positions are "
        f"rough: give a model of elevations above the {own}"
    )
    return (other_m, DATUM_ERROR_M) if pose.height_m is None else (ground_m + pose.height_m, camera.terrain_error_m)


def _takeoff_level_m(
    first: Pose, ground_m: float, patch: Patch, camera: "Camera", warn: Callable[[str], None]
) -> tuple[float, float]:
    """The elevation of the take-off point on the model, from the best source that there is, and its error."""

    def elevation_m(lat: float, lon: float) -> float | None:
        assert camera.terrain is not None
        return patch_around(camera.terrain, lat, lon).elevation_m(lat, lon)

    if camera.takeoff:
        if (level_m := elevation_m(camera.takeoff.lat, camera.takeoff.lon)) is not None:
            return level_m, 0
        warn("`terrain` does not cover `takeoff`, so that is not used: check its `lat` and `lon`")
    under_first_m = elevation_m(first.lat, first.lon)
    if under_first_m is not None and first.height_m is not None and abs(first.height_m) <= LANDED_M:
        return under_first_m, 0
    advice = "set `takeoff` for exact positions"
    if first.altitude_m is not None and first.height_m is not None:
        warn(f"its take-off point is unknown, so its own altitude is used, which is rough: {advice}")
        # The drone took off from ground nearby, so in flat country a wrong altitude does little harm.
        lowest_m, highest_m = patch.range_m
        return float(np.clip(first.altitude_m - first.height_m, lowest_m, highest_m)), min(
            DATUM_ERROR_M, highest_m - lowest_m
        )
    warn(f"its take-off point is unknown, so it is taken to be level with the ground where the file begins: {advice}")
    return ground_m if under_first_m is None else under_first_m, camera.terrain_error_m
