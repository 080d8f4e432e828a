"""What every kind of telemetry shares: poses between readings, and what the config adds to them."""

import functools
import math
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foveate.optics.rays import rotation
from foveate.pose import Pose, offset_m, signed_deg
from foveate.sources.telemetry.altitude import on_terrain

if TYPE_CHECKING:
    from foveate.settings import Camera

Warn = Callable[[str], None]

FILM_WIDTH_MM = 36
ROUNDING_S = 0.002
"""Subtitles are timed to the millisecond, so a frame's own may seem to begin just after it."""
DJI_LENSES_MM = (24, 28, 40, 48, 70, 162, 166, 168)
"""The focal lengths of the fixed lenses on DJI's drones that zoom digitally, as on 35 mm film."""
JUMP_DEG = 45
"""A larger turn is not interpolated: when the camera points straight down, yaw and roll may both flip at once."""
UPRIGHT = 1e-4
"""A view within this many radians of straight up or down has no heading but that of the top of its picture."""


class Reading(NamedTuple):
    time_s: float
    pose: Pose | None
    """None where there was no fix."""
    clock_s: float | None = None
    """The camera's own date and time, in seconds since 1970."""
    focal_mm: float | None = None
    """Of the lens, without the digital zoom, as on 35 mm film."""
    zoom: float = 1.0


def lens_mm(focal_mm: float, zoom: float) -> float:
    """The lens's own focal length, from a stated one that may or may not include the digital zoom.

    It is taken to include the zoom, unless that would leave a lens wider than any, or only the stated one is a lens.

    >>> [round(lens_mm(*stated), 1) for stated in ((81.2, 1.16), (48, 2), (24, 2), (162, 2))]
    [70.0, 24.0, 24, 162]
    """
    unzoomed_mm = focal_mm / zoom
    stated_is_lens, unzoomed_is_lens = (
        any(math.isclose(length_mm, known_mm, rel_tol=tolerance) for known_mm in DJI_LENSES_MM)
        for length_mm, tolerance in ((focal_mm, 0.001), (unzoomed_mm, 0.02))
    )
    return unzoomed_mm if unzoomed_is_lens or (unzoomed_mm > min(DJI_LENSES_MM) and not stated_is_lens) else focal_mm


def has_no_gimbal(yaw_deg: float | None, pitch_deg: float | None, roll_deg: float | None) -> bool:
    """Whether these are the zeros that a drone such as the Mini 2 writes in place of its gimbal's angles."""
    return yaw_deg == pitch_deg == 0 and not roll_deg


def angles_of(axes: np.ndarray) -> tuple[float, float, float]:
    """The yaw, pitch and roll that `rotation` turns into these axes."""
    east, down, north = axes[2]
    level = math.hypot(east, north)
    yaw = math.degrees(math.atan2(east, north) if level > UPRIGHT else math.atan2(-axes[0, 2], axes[0, 0]))
    pitch = math.degrees(math.atan2(-down, level))
    right = rotation(yaw, pitch) @ axes[0]
    return yaw, pitch, math.degrees(math.atan2(right[1], right[0]))


def once(warn: Warn, camera: "Camera", path: Path) -> Warn:
    """Returns a `warn` that gives each message once for a camera, naming the first file that it applies to."""
    told = _told(warn, camera.source)

    def tell(message: str) -> None:
        if message not in told:
            told.add(message)
            warn(f"{path}: {message}" + ("" if path == Path(camera.source) else " (said once for this folder)"))

    return tell


@functools.lru_cache(maxsize=4096)
def _told(warn: Warn, source: str) -> set[str]:
    return set()


def reading_at(readings: Sequence[Reading], time_s: float, reach_s: float, lag_s: float = 0) -> Reading | None:
    """The reading at a time, with its pose interpolated. Returns None if the last one is over `reach_s` away.

    `lag_s` is the uncertainty of the time itself, which adds to the error of a moving camera's pose.
    """
    index = max(bisect(readings, time_s + ROUNDING_S, key=lambda reading: reading.time_s) - 1, 0)
    if not readings or abs(time_s - readings[index].time_s) > reach_s:
        return None
    own = readings[index]
    for other in (*readings[index + 1 : index + 2], *readings[max(index - 1, 0) : index]):
        span_s = other.time_s - own.time_s
        if own.pose and other.pose and 0 < abs(span_s) <= 2 * reach_s:
            share = min(max((time_s - own.time_s) / span_s, -1), 1)
            time_error = (abs(time_s - own.time_s) / 2 + lag_s) / abs(span_s)
            return own._replace(pose=_between(own.pose, other.pose, share, time_error))
    return own


def _between(a: Pose, b: Pose, share: float, time_error: float) -> Pose:
    """The pose at this fraction of the way from a to b. `time_error` is a fraction of that interval too."""
    fields = {"lat": a.lat + share * (b.lat - a.lat), "lon": signed_deg(a.lon + share * signed_deg(b.lon - a.lon))}
    for name in "height_m", "altitude_m", "ellipsoid_altitude_m":
        if (start := getattr(a, name)) is not None and (to := getattr(b, name)) is not None:
            fields[name] = start + share * (to - start)
    angles = {name: (getattr(a, name), getattr(b, name)) for name in ("yaw_deg", "pitch_deg", "roll_deg")}
    turns = {name: signed_deg(to - start) for name, (start, to) in angles.items() if None not in (start, to)}
    if all(abs(turn) < JUMP_DEG for turn in turns.values()):
        fields |= {name: angles[name][0] + share * turn for name, turn in turns.items()}
    step_m = math.hypot(*offset_m(a.lat, a.lon, b.lat, b.lon))
    fields["position_error_m"] = math.hypot(a.position_error_m, time_error * step_m)
    fields["yaw_error_deg"] = min(math.hypot(a.yaw_error_deg, time_error * turns.get("yaw_deg", 0)), 180)
    return replace(a, **fields)


def fixed_pose(camera: "Camera") -> Pose | None:
    at = camera.pose
    return None if at is None else Pose(at.lat, at.lon, at.height, at.yaw, at.pitch, at.roll)


def completed(
    reading: Reading,
    camera: "Camera",
    warn: Warn,
    film_mm: float = FILM_WIDTH_MM,
    widest_mm: float | None = None,
    first: Pose | None = None,
) -> Pose | None:
    """The reading's pose with its field of view and the config's `pitch` and `terrain`. It warns of what is missing.

    `film_mm` is the picture's width on 35 mm film, `widest_mm` the shortest focal length in its file, and `first` the
    file's first pose.
    """
    if (pose := reading.pose) is None:
        return None
    pose = replace(
        pose,
        pitch_deg=camera.pitch if pose.pitch_deg is None else pose.pitch_deg,
        hfov_deg=pose.hfov_deg or _hfov_deg(reading, camera.hfov, film_mm, widest_mm),
    )
    pose = on_terrain(pose, first, camera, warn)
    needs = {
        "height": pose.height_m,
        "heading": pose.yaw_deg,
        "camera pitch (set `pitch` in a config)": pose.pitch_deg,
        "field of view (set `hfov` in a config)": 360 if camera.lens in ("equirect", "fisheye") else pose.hfov_deg,
    }
    if missing := [name for name, value in needs.items() if value is None]:
        warn(f"its pose has no {' and no '.join(missing)}, so finds get the camera's own position, marked as such")
    return pose


def _hfov_deg(reading: Reading, hfov_deg: float | None, film_mm: float, widest_mm: float | None) -> float | None:
    """The config's `hfov` is that of the widest lens without zoom, and corrects its nominal focal length."""
    if hfov_deg is not None and hfov_deg >= 180:
        return hfov_deg
    spread = None if hfov_deg is None else math.tan(math.radians(hfov_deg) / 2)
    if reading.focal_mm:
        widest_mm = widest_mm or reading.focal_mm
        nominal = film_mm / 2 / widest_mm
        # Far wider than this file's widest: the file is from another of the drone's lenses.
        spread = (nominal if spread is None or spread > 1.5 * nominal else spread) * widest_mm / reading.focal_mm
    return None if spread is None else math.degrees(2 * math.atan(spread / reading.zoom))
