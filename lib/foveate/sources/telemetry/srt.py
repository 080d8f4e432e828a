"""DJI's subtitles. Each model writes its own dialect, so fields are found by name wherever they stand."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, pairwise

from foveate.pose import GPS_ERROR_M, Pose, is_fix, metres_per_degree
from foveate.sources.telemetry.readings import Reading, lens_mm

Cue = tuple[float, float, str]
"""Start, end and text."""

_HALF_DIAGONAL_M = math.hypot(*metres_per_degree(0)) / 2
"""Of a square degree."""
_NUMBER = r"[-+]?\d{1,9}(?:[.,]\d{1,20})?"
_STAMP = r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{1,3})"
_TIMING = re.compile(rf"{_STAMP}[^\S\n]*-->[^\S\n]*{_STAMP}")
# Each pattern needs what follows its last number, so that a file cut off inside one gives nothing.
_FIELD = re.compile(
    rf"\b(latitude|longt?itude|rel_alt|abs_alt|gb_yaw|gb_pitch|gb_roll|focal_len|dzoom_ratio|dzoom|barometer|hb|h)"
    rf" ?[: ] ?({_NUMBER})(?=[\s\]m]|,\D)"
)
_GPS = re.compile(rf"\b(?:gps|rtk) ?\( ?([ew]: ?)?({_NUMBER}), ?([ns]: ?)?({_NUMBER}), ?{_NUMBER}(m?) ?\)")
_GIMBAL = re.compile(rf"g\.pry ?\( ?({_NUMBER})[^,\d]{{0,3}}, ?({_NUMBER})[^,\d]{{0,3}}, ?({_NUMBER})[^,\d]{{0,3}}\)")
_CLOCK = re.compile(r"(\d{4})[-./](\d\d?)[-./](\d\d?) (\d\d?):(\d\d):(\d\d)(?:[.,](\d{3}))?")
_TELEMETRY = re.compile(r"(?:gps|rtk) ?\(|\[ ?latitude", re.IGNORECASE)


def cues(text: str) -> Iterator[Cue]:
    for timing, after in pairwise(chain(_TIMING.finditer(text), [None])):
        assert timing is not None
        stamps = timing.groups()
        yield _seconds(*stamps[:4]), _seconds(*stamps[4:]), text[timing.end() : after.start() if after else None]


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")


def is_telemetry(text: str) -> bool:
    return bool(_TELEMETRY.search(text))


def read_cue(time_s: float, text: str) -> Reading:
    """The pose, clock and focal length in the text of one subtitle."""
    text = " ".join(text.lower().split()) + " " * text[-1:].isspace()
    fields = {name: _pointed(number) for name, number in _FIELD.findall(text)}
    # Models that write no decimal point count in tenths of a millimetre and ten-thousandths of the zoom.
    focal_mm = float(fields.get("focal_len", 0))
    zoom = float(fields.get("dzoom_ratio") or fields.get("dzoom") or 1)
    zoom = max(zoom / 10_000 if zoom >= 1000 else zoom, 1)
    if "." in fields.get("focal_len", ""):
        focal_mm = lens_mm(focal_mm, zoom)
    elif focal_mm >= 100:
        focal_mm /= 10
    return Reading(time_s, _pose(text, fields), _clock_s(text), focal_mm if focal_mm > 0 else None, zoom)


def _pointed(number: str) -> str:
    return number.replace(",", ".")


def _pose(text: str, fields: dict[str, str]) -> Pose | None:
    lat, lon = fields.get("latitude"), fields.get("longitude") or fields.get("longtitude")
    if lat is None and (gps := _GPS.search(text)):
        east, lon, north, lat, metres = map(_pointed, gps.groups(""))
        if east and north:
            lon, lat = (f"-{v.lstrip('+-')}" if side[0] in "ws" else v for side, v in ((east, lon), (north, lat)))
        elif metres or abs(float(lat)) > 90:
            # Longitude comes first where the third number counts satellites; the Matrice 300 gives a height there.
            lat, lon = lon, lat
    if lat is None or lon is None or not is_fix(float(lat), float(lon)):
        return None
    # `altitude` is left alone: on some models it is above the sea, and on others above the take-off point.
    height = fields.get("rel_alt") or fields.get("barometer") or fields.get("hb") or fields.get("h")
    gimbal = _GIMBAL.search(text)
    pitch, roll, yaw = map(_pointed, gimbal.groups()) if gimbal else map(fields.get, ("gb_pitch", "gb_roll", "gb_yaw"))
    stated = height, yaw, pitch, fields.get("abs_alt")
    height_m, yaw_deg, pitch_deg, altitude_m = (None if value is None else float(value) for value in stated)
    # Older models round to four decimals, which is 11 m.
    decimals = max(len(lat.partition(".")[2]), len(lon.partition(".")[2]), 4)
    error_m = math.hypot(GPS_ERROR_M, _HALF_DIAGONAL_M / 10**decimals)
    pose = Pose(float(lat), float(lon), height_m, yaw_deg, pitch_deg, float(roll or 0), position_error_m=error_m)
    return replace(pose, altitude_m=altitude_m, from_takeoff=True)


def _clock_s(text: str) -> float | None:
    if not (clock := _CLOCK.search(text)):
        return None
    year, month, day, hour, minute, second, milliseconds = map(int, clock.groups("0"))
    try:
        return datetime(year, month, day, hour, minute, second, milliseconds * 1000, UTC).timestamp()
    except ValueError:
        return None
