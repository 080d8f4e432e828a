"""A camera's position and orientation, and local geodesy that is accurate over a few kilometres."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

GPS_ERROR_M = 5.0
COMPASS_ERROR_DEG = 6.0
"""The assumed 95% errors of a drone's uncorrected GPS and magnetic compass."""
HEIGHT_ERROR_M = 2.0
"""The drift of a barometer."""

_EQUATOR_M, _ECCENTRICITY_2 = 6378137.0, 6.69437999014e-3  # WGS 84


@dataclass(frozen=True, slots=True)
class Pose:
    """The camera's pose for one frame. A field that the telemetry does not give is None."""

    lat: float
    lon: float
    height_m: float | None = None
    """Above the ground below the camera, unless `from_takeoff` is set and `terrain` is not."""
    yaw_deg: float | None = None
    """Clockwise from north."""
    pitch_deg: float | None = None
    """0 at the horizon, -90 straight down."""
    roll_deg: float = 0.0
    """Clockwise, seen from behind the camera."""
    hfov_deg: float | None = None
    position_error_m: float = GPS_ERROR_M
    yaw_error_deg: float = COMPASS_ERROR_DEG
    from_takeoff: bool = False
    """The telemetry measures its height from the take-off point."""
    altitude_m: float | None = None
    """Above sea level. With `terrain`, it uses the same datum as that model's elevations."""
    ellipsoid_altitude_m: float | None = None
    """Above the WGS 84 ellipsoid, which lies up to 106 m from sea level."""
    altitude_error_m: float = HEIGHT_ERROR_M
    terrain: Path | None = None
    """The elevation model that rays meet. Without one, they meet level ground at `height_m` below the camera."""


def is_fix(lat: float, lon: float) -> bool:
    """Whether this is a valid GPS position. Receivers report (0, 0) until they have a fix."""
    return abs(lat) <= 90 and abs(lon) <= 180 and (lat, lon) != (0, 0)


def signed_deg(degrees: Any) -> Any:
    """The same angles or longitudes, from -180 to 180."""
    return (degrees + 180) % 360 - 180


def metres_per_degree(lat: Any) -> tuple[Any, Any]:
    """The metres in a degree of longitude, and in a degree of latitude, at these latitudes."""
    radians = np.radians(lat)
    squash = 1 - _ECCENTRICITY_2 * np.sin(radians) ** 2
    across = np.radians(_EQUATOR_M) / np.sqrt(squash)
    return across * np.cos(radians), across * (1 - _ECCENTRICITY_2) / squash


def moved(lat: float, lon: float, east_m: Any, north_m: Any) -> tuple[Any, Any]:
    """The latitudes and longitudes that lie these many metres east and north of a position."""
    east, north = metres_per_degree(lat)
    return np.clip(lat + north_m / north, -90, 90), signed_deg(lon + east_m / east)


def offset_m(lat: Any, lon: Any, to_lat: Any, to_lon: Any) -> tuple[Any, Any]:
    """The metres east and north from the first positions to the second."""
    east, north = metres_per_degree(lat)
    return signed_deg(to_lon - lon) * east, (to_lat - lat) * north
