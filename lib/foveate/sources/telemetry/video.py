"""The telemetry of a video file: an .SRT beside it, or a subtitle, KLV or djmd stream inside it."""

import functools
import itertools
import json
import statistics
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import av
import numpy as np
from av.container import InputContainer

from foveate.errors import SourceError
from foveate.pose import GPS_ERROR_M, Pose, offset_m, signed_deg
from foveate.sources.decoding import file_packets, open_file
from foveate.sources.telemetry import djmd, klv, srt
from foveate.sources.telemetry.readings import (
    FILM_WIDTH_MM,
    Reading,
    Warn,
    completed,
    fixed_pose,
    has_no_gimbal,
    once,
    reading_at,
)
from foveate.sources.video import PoseAt, video_info

if TYPE_CHECKING:
    from foveate.settings import Camera

MAX_SRT_BYTES = 200 * 10**6
"""About three hours at 60 frames a second."""
Log = tuple[list[Reading], float]
"""Readings in order, and for how long each holds."""


def video_poses(path: Path, camera: "Camera", warn: Warn) -> PoseAt:
    """Reads a video's telemetry, and returns a function from a frame's time to its pose and Unix time."""
    tell = once(warn, camera, path)
    if camera.pose:
        fixed = completed(Reading(0, fixed_pose(camera)), camera, tell)
        return lambda _: (fixed, None)

    readings, reach_s, zone_s = _load(path, warn, tell)
    if not readings:
        return lambda _: (None, None)
    if all(has_no_gimbal(r.pose.yaw_deg, r.pose.pitch_deg, r.pose.roll_deg) for r in readings if r.pose):
        readings = [r._replace(pose=r.pose and replace(r.pose, yaw_deg=None, pitch_deg=None)) for r in readings]
    if camera.pitch is not None or _has_pitch(readings):
        readings = _with_course(readings, tell)
    widest_mm = min((reading.focal_mm for reading in readings if reading.focal_mm), default=None)
    film_mm = _film_mm(path) if widest_mm else FILM_WIDTH_MM
    first = next(reading.pose for reading in readings if reading.pose)
    has_warned = False

    def at(time_s: float) -> tuple[Pose | None, float | None]:
        nonlocal has_warned
        reading = reading_at(readings, time_s, reach_s)
        pose = reading and completed(reading, camera, tell, film_mm, widest_mm, first)
        if pose is None and not has_warned:
            has_warned = True
            fault = "has no GPS fix" if reading else "is missing or cut short"
            warn(f"{path}: its telemetry {fault} at {time_s:.1f} s, so such frames get no position")
        if reading is None or reading.clock_s is None or zone_s is None:
            return pose, None
        return pose, reading.clock_s - zone_s + time_s - reading.time_s

    return at


def may_have_telemetry(path: Path) -> bool:
    """Whether a readable video has an .SRT beside it, or a subtitle or data stream. Nothing of them is read."""
    with open_file(path, quick=True) as file:
        return bool(file.streams.subtitles or file.streams.data or _sidecar(path))


def _load(path: Path, warn: Warn, tell: Warn) -> tuple[list[Reading], float, float | None]:
    """The log, empty if it has no fix at all, and how far its clock is ahead of UTC."""
    readings: list[Reading] = []
    reach_s, fault, zone_s = 0.0, None, None
    try:
        if sidecar := _sidecar(path):
            readings, reach_s = _subtitles(srt.cues(_text(sidecar)))
            fault = "its .SRT holds no GPS position"
    except OSError as error:
        fault = f"its .SRT can't be read ({error.strerror})"
    # What is wrong with the video itself is for its reader to report.
    with suppress(OSError, av.FFmpegError), open_file(path, quick=True) as file:
        if not _first_fix(readings) and (stream := _klv_stream(file)):
            (readings, reach_s), zone_s = _klv(file, stream), 0.0
        elif not _first_fix(readings) and file.streams.subtitles:
            readings, reach_s = _subtitles(_embedded_cues(file))
        for data in file.streams.data if "mp4" in file.format.name else ():
            if not _has_pitch(readings):
                readings, reach_s = _with_djmd(_djmd(path, data.index), readings, reach_s)
        if zone_s is None:
            zone_s = _zone_s(_first_fix(readings), file.metadata.get("creation_time", ""))
    if _first_fix(readings):
        return readings, reach_s, zone_s
    if fault or readings:
        warn(f"{path}: {fault or 'its telemetry holds no GPS position'}, so its finds get no position")
    elif path.name.upper().startswith("DJI_"):
        tell("no .SRT of its name is beside it, so its finds get no position: turn on video subtitles in the DJI app")
    return [], 0, None


def _has_pitch(readings: list[Reading]) -> bool:
    return any(reading.pose and reading.pose.pitch_deg is not None for reading in readings)


def _first_fix(readings: list[Reading]) -> Reading | None:
    return next((reading for reading in readings if reading.pose), None)


def _sidecar(path: Path) -> Path | None:
    for suffix in (".SRT", ".srt"):
        if path.with_suffix(suffix).is_file():
            return path.with_suffix(suffix)
    return _sidecars(path.parent, path.parent.stat().st_mtime_ns).get(path.stem.casefold())


@functools.lru_cache(maxsize=256)
def _sidecars(folder: Path, changed_ns: int) -> dict[str, Path]:
    """Listed once, not for each of a recorder's ten thousand clips."""
    return {file.stem.casefold(): file for file in sorted(folder.glob("*.[sS][rR][tT]")) if file.is_file()}


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_SRT_BYTES:
        raise OSError(0, f"it is over the limit of {MAX_SRT_BYTES // 10**6} MB")
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors="replace")


def _subtitles(cues: Iterable[srt.Cue]) -> Log:
    readings, lengths_s = [], []
    for start_s, end_s, text in cues:
        readings.append(srt.read_cue(start_s, text))
        lengths_s.append(end_s - start_s)
    return sorted(readings, key=lambda reading: reading.time_s), statistics.median(lengths_s or [0]) + 0.1


def _embedded_cues(file: InputContainer) -> Iterator[srt.Cue]:
    stream = file.streams.subtitles[0]
    texts = (packet for packet in _packets_alone(file, stream) if packet.size > 2 and packet.pts is not None)
    head = list(itertools.islice(texts, 3))
    # MP4 puts the text's length before it.
    skip, zero_s = 2 if stream.cctx.name == "mov_text" else 0, _zero_s(file)
    if any(srt.is_telemetry(bytes(packet).decode(errors="replace")) for packet in head):
        for packet in itertools.chain(head, texts):
            start_s = float((packet.pts or 0) * packet.time_base) - zero_s
            text = bytes(packet)[skip:].decode(errors="replace")
            yield start_s, start_s + float((packet.duration or 0) * packet.time_base), f"{text}\n"


def _klv_stream(file: InputContainer) -> av.stream.Stream | None:
    return next(filter(klv.is_klv, file.streams.data), None)


def _klv(file: InputContainer, stream: av.stream.Stream) -> Log:
    def timed() -> Iterator[tuple[float, bytes]]:
        time_s, zero_s = 0.0, _zero_s(file)
        for packet in _packets(file, stream, *file.streams.video[:1]):
            # Asynchronous KLV has no time of its own, and belongs to the picture beside it.
            if packet.pts is not None:
                time_s = float(packet.pts * packet.time_base) - zero_s
            if packet.stream is stream:
                yield time_s, bytes(packet)

    readings = klv.read_packets(timed())
    return readings, _reach_s(readings)


def _djmd(path: Path, index: int) -> list[Reading]:
    """The readings of a data stream, if it is DJI's. PyAV does not give its tag, so its first packet must tell."""
    with open_file(path, quick=True) as file:
        packets, zero_s = _packets_alone(file, file.streams[index]), _zero_s(file)
        timed = ((float(p.pts * p.time_base) - zero_s, bytes(p)) for p in packets if p.size and p.pts is not None)
        return list(djmd.read_packets(timed))


def _with_djmd(readings: list[Reading], subtitles: list[Reading], reach_s: float) -> Log:
    """The djmd track's poses, which have the gimbal's angles, with the focal length and clock of any subtitles."""
    if not _first_fix(readings) or (_first_fix(subtitles) and not _has_pitch(readings)):
        return subtitles, reach_s
    for n, reading in enumerate(readings):
        if cue := reading_at(subtitles, reading.time_s, reach_s):
            clock_s = cue.clock_s and cue.clock_s + reading.time_s - cue.time_s
            readings[n] = cue._replace(time_s=reading.time_s, pose=reading.pose, clock_s=clock_s)
    return readings, _reach_s(readings)


def _reach_s(readings: list[Reading]) -> float:
    steps_s = [b.time_s - a.time_s for a, b in itertools.pairwise(readings)]
    return max(statistics.median(steps_s or [0]), 1) + 0.1


def _packets_alone(file: InputContainer, stream: av.stream.Stream) -> Iterator[av.Packet]:
    for other in file.streams:
        if other is not stream:  # So that an MP4's pictures are not even read.
            other.discard = av.stream.Discard.all
    return _packets(file, stream)


def _packets(file: InputContainer, *streams: av.stream.Stream) -> Iterator[av.Packet]:
    with suppress(av.FFmpegError):  # The telemetry before a break is still good.
        yield from (packet for packet in file_packets(file) if packet.stream in streams)


def _zero_s(file: InputContainer) -> float:
    return next((float((video.start_time or 0) * (video.time_base or 0)) for video in file.streams.video), 0.0)


def _zone_s(first: Reading | None, creation_time: str) -> float | None:
    """DJI's subtitles keep local time and name no zone; an MP4's header is in UTC. The difference is the zone."""
    if first is None or first.clock_s is None or first.pose is None:
        return None
    try:
        created_s = datetime.fromisoformat(creation_time).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
    ahead_s = first.clock_s - first.time_s - created_s
    zone_s = round(ahead_s / 900) * 900
    # A header in local time, or from a later edit, gives a zone that is not near the sun's at this longitude.
    is_zone = abs(ahead_s - zone_s) < 30 and abs(zone_s) <= 14 * 3600
    return zone_s if is_zone and abs(signed_deg(zone_s / 240 - first.pose.lon)) <= 50 else None


def _film_mm(path: Path) -> float:
    """The focal length is given for the longer side, which in upright video is the height."""
    with suppress(SourceError):
        if size := video_info(path).size:
            return FILM_WIDTH_MM * size[0] / max(size)
    return FILM_WIDTH_MM


def _with_course(readings: list[Reading], warn: Warn) -> list[Reading]:
    """Give poses with no heading the direction of flight. Drones also fly sideways, so its error is 180°."""
    fixes = [(reading.time_s, reading.pose) for reading in readings if reading.pose]
    if any(pose.yaw_deg is not None for _, pose in fixes):
        return readings
    times_s, lat, lon = np.array([(time_s, pose.lat, pose.lon) for time_s, pose in fixes]).T
    half_s = 3 if fixes[0][1].position_error_m > 1.5 * GPS_ERROR_M else 1  # Coarsely rounded places need a longer base.
    before, after = np.searchsorted(times_s, times_s - half_s), np.searchsorted(times_s, times_s + half_s, "right") - 1
    east_m, north_m = offset_m(lat[before], lon[before], lat[after], lon[after])
    if not len(flying := np.flatnonzero(np.hypot(east_m, north_m) > 1)):
        return readings
    warn("its telemetry has no heading, so the drone is taken to fly nose first; `error_m` allows for any heading")
    # A hovering drone keeps the course on which it came.
    latest = flying[np.maximum(np.searchsorted(flying, np.arange(len(fixes)), "right") - 1, 0)]
    courses = iter(np.degrees(np.arctan2(east_m, north_m))[latest].tolist())
    return [r._replace(pose=r.pose and replace(r.pose, yaw_deg=next(courses), yaw_error_deg=180)) for r in readings]
