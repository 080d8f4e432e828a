"""The pose and time of a photo, from its EXIF and DJI's XMP."""

import math
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from foveate.pose import Pose, is_fix
from foveate.sources.telemetry.readings import (
    FILM_WIDTH_MM,
    Reading,
    Warn,
    completed,
    fixed_pose,
    has_no_gimbal,
    lens_mm,
    once,
)

if TYPE_CHECKING:
    from foveate.settings import Camera

FILM_DIAGONAL_MM = math.hypot(36, 24)
_DJI = re.compile(r"""(?<!/)drone-dji:(\w+)\s*(?:=\s*["']|>)([^"'<]+)""")  # As an attribute or an element.


def photo_pose(path: Path, camera: "Camera", warn: Warn) -> tuple[Pose | None, float | None]:
    """The pose and Unix time, where they are known. Only the file's header is read."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            exif, (width, height) = image.getexif(), image.size
            gps, shot = _tags(exif, IFD.GPSInfo), _tags(exif, IFD.Exif)
            dji = dict(_DJI.findall(image.info.get("xmp", b"").decode(errors="replace")))
            if image.format != "TIFF" and exif.get(Base.Orientation) in (5, 6, 7, 8):
                width, height = height, width
    except (OSError, ValueError, SyntaxError, LookupError, Image.DecompressionBombError):
        return None, None  # The photo's reader reports it.

    tell = once(warn, camera, path)
    pose = fixed_pose(camera) or _pose(gps, dji)
    if pose is None and (dji or GPS.GPSLatitude in gps):
        tell("it has no GPS fix, so its finds get no position")
    focal_mm, zoom = (_number(shot.get(tag)) or 0 for tag in (Base.FocalLengthIn35mmFilm, Base.DigitalZoomRatio))
    # The equivalent is by the sensor's diagonal; a picture wider than 3:2 is a crop of its full width.
    film_mm = min(FILM_DIAGONAL_MM / math.hypot(width, height), FILM_WIDTH_MM / max(width, height)) * width
    zoom = max(zoom, 1)
    reading = Reading(0, pose, focal_mm=lens_mm(max(focal_mm, 0), zoom), zoom=zoom)
    return completed(reading, camera, tell, film_mm), _utc_s(gps, shot, dji)


def _tags(exif: Image.Exif, directory: IFD) -> Mapping[int, Any]:
    try:
        return exif.get_ifd(directory)
    except LookupError:  # It is damaged, but the other directories may be sound.
        return {}


def _pose(gps: Mapping[int, Any], dji: Mapping[str, str]) -> Pose | None:
    lat = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef))
    lon = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef))
    if lat is None or lon is None:
        lat, lon = _number(dji.get("GpsLatitude")), _number(dji.get("GpsLongitude") or dji.get("GpsLongtitude"))
    if lat is None or lon is None or not is_fix(lat, lon) or gps.get(GPS.GPSStatus) == "V":
        return None
    names = ("RelativeAltitude", "GimbalYawDegree", "GimbalPitchDegree", "GimbalRollDegree")
    height_m, yaw_deg, pitch_deg, roll_deg = (_number(dji.get(name)) for name in names)
    if has_no_gimbal(yaw_deg, pitch_deg, roll_deg):
        yaw_deg = pitch_deg = None
    if yaw_deg is None:  # A gimbal that tells no heading points where the drone does.
        yaw_deg = _number(dji.get("FlightYawDegree"))
    if yaw_deg is None and gps.get(GPS.GPSImgDirectionRef) == "T":
        yaw_deg = _number(gps.get(GPS.GPSImgDirection))
    altitude_m = _number(dji.get("AbsoluteAltitude"))
    return Pose(lat, lon, height_m, yaw_deg, pitch_deg, roll_deg or 0, altitude_m=altitude_m, from_takeoff=True)


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, ZeroDivisionError):
        if math.isfinite(number := float(value)):
            return number
    return None


def _sexagesimal(parts: Any) -> float | None:
    numbers = [_number(part) for part in (parts if isinstance(parts, tuple) else (parts,))]
    return None if None in numbers else sum((number or 0) / 60**place for place, number in enumerate(numbers[:3]))


def _degrees(parts: Any, side: Any) -> float | None:
    """Signed degrees, or None if the hemisphere is missing."""
    sign = {"N": 1, "E": 1, "S": -1, "W": -1}.get(str(side)[:1].upper())
    degrees = _sexagesimal(parts)
    return None if sign is None or degrees is None else sign * abs(degrees)


def _utc_s(gps: Mapping[int, Any], shot: Mapping[int, Any], dji: Mapping[str, str]) -> float | None:
    """`DateTimeOriginal` alone is local time in no known zone, and is not used."""
    with suppress(KeyError, ValueError):
        return datetime.fromisoformat(dji["UTCAtExposure"]).replace(tzinfo=UTC).timestamp()
    with suppress(KeyError, ValueError):
        stamp = f"{shot[Base.DateTimeOriginal]}{shot[Base.OffsetTimeOriginal]}"
        return datetime.strptime(stamp, "%Y:%m:%d %H:%M:%S%z").timestamp()
    with suppress(KeyError, ValueError):
        if (hours := _sexagesimal(gps[GPS.GPSTimeStamp])) is not None and 0 <= hours <= 24:
            return datetime.strptime(f"{gps[GPS.GPSDateStamp]}Z", "%Y:%m:%d%z").timestamp() + hours * 3600
    return None
