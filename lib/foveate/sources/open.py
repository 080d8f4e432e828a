"""Reads the metadata and the frames of a camera that is a video, a photo, or a folder of them."""

import warnings
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import av

from foveate.errors import SourceError, UsageError
from foveate.frame import Frame
from foveate.geo.elevation import check_model
from foveate.settings import Camera
from foveate.sources.activity import Activity
from foveate.sources.address import is_live
from foveate.sources.alignment import REACH_S, Alignment
from foveate.sources.channels import Channels, channels
from foveate.sources.dating import Recording
from foveate.sources.folder import UNSUPPORTED, footage, is_photo, is_proxy, twin_of, twin_offset_s
from foveate.sources.info import Demand, Part, SourceInfo, Tally
from foveate.sources.photo import photo_info
from foveate.sources.schedule import Resumed, check_length, described, origin_of, parts
from foveate.sources.stills import Stills
from foveate.sources.stretch import stretch_of
from foveate.sources.telemetry import check_address, may_have_telemetry, video_poses
from foveate.sources.telemetry.readings import Warn, once
from foveate.sources.thermal import is_thermal
from foveate.sources.twins import Twin
from foveate.sources.video import video_frames, video_info

__all__ = ["SourceInfo", "Warn", "inspect", "read_frames"]


def inspect(camera: Camera) -> SourceInfo:
    """Returns the size, rate and length of a camera's files between `from` and `to`. It opens no live source.

    Raises UsageError if nothing there can be read.
    """
    if camera.terrain is not None:
        check_model(camera.terrain)
    if is_live(camera.source):
        if camera.poses:
            check_address(camera.poses)
        if camera.is_cut:
            raise UsageError(f"{camera.source}: `from` and `to` are for recordings: `duration` limits a live run")
        return SourceInfo(live=True)
    recordings = _recordings(camera, lambda _: None)
    first, paths = _first_readable([one.path for one in recordings])
    videos, whole = [path for path in paths if not is_photo(path)], not (camera.is_cut or isinstance(camera, Resumed))
    if camera.substream:
        _check_substream(Path(camera.source), Path(camera.substream))
    first = replace(first, paired=_first_twin(camera, videos) is not None)
    first = replace(first, photo=first.photo and not videos and not camera.sequence_fps)
    with suppress(OSError, av.FFmpegError):  # What is wrong with a video is for its reader to report.
        first = replace(first, telemetry=any(map(may_have_telemetry, videos[:1])))
    if is_photo(paths[0]) and camera.sequence_fps:
        first = replace(first, fps=camera.sequence_fps)
    elif len(paths) == 1 and whole and not videos:
        return first
    faults = list[str]()
    if not (chosen := list(parts(camera, recordings, lambda _: None, faults.append))) and faults:
        raise UsageError(faults[0])
    stretch, span_utc_s = described(camera, stretch_of(camera, recordings), chosen)
    first = replace(first, stretch=stretch, span_utc_s=span_utc_s, duration_s=None, frames=None)
    if not all(part.frames for part in chosen):
        return first
    lengths_s = [max(min(part.to_s, part.length_s) - max(part.from_s, 0), 0) for part in chosen]
    frames = sum(part.frames * length_s / part.length_s for part, length_s in zip(chosen, lengths_s, strict=True))
    return replace(first, duration_s=sum(lengths_s), frames=round(frames))


def channels_of(camera: Camera, warn: Warn = lambda _: None) -> Channels:
    """The files of each camera that recorded into this source. Raises UsageError."""
    return channels(camera, _files(Path(camera.source), warn))


def read_frames(
    camera: Camera,
    threads: int = 1,
    warn: Warn = warnings.warn,
    tally: Tally | None = None,
    demand: Demand | None = None,
) -> Generator[Frame]:
    """The camera's frames in order: all of them, unless `fps`, `min_stay`, `from` or `to` leaves some out.

    A frame has the same number and time either way. `tally` counts the frames as they go by. If any file was
    broken, SourceError is raised after the last frame. A video with a sub stream gives that one's pictures, and its own
    as `demand` asks.
    """
    source, faults, tally = Path(camera.source), list[str](), tally or Tally()
    placed: dict[str | None, bool] = {}
    try:
        recordings = _recordings(camera, warn)
        stills = Stills(camera, tally, warn, [one.path for one in recordings if is_photo(one.path)])
        for part in parts(camera, recordings, warn, faults.append):
            place: dict[str, Any] = {"origin": (origin := origin_of(part, camera))}
            if origin and camera.from_:
                place["origin_start_s"] = round(part.start_s, 6)
            try:
                for frame in _frames(part, camera, threads, warn, tally, stills, demand or Demand()):
                    placed[origin] = placed.get(origin) or frame.pose is not None
                    index, time_s = part.index + frame.index, round(part.start_s + frame.time_s, 6)
                    if isinstance(camera, Resumed) and time_s < camera.last_time_s + 1e-4:
                        part.index = camera.last_index - frame.index
                        continue
                    utc_s = frame.utc_s or (part.utc_s and part.utc_s + frame.time_s)
                    gap = frame.after_gap or (part.after_gap and not frame.index)
                    yield replace(frame, index=index, time_s=time_s, utc_s=utc_s, after_gap=gap, **place)
            except (SourceError, UsageError) as error:
                faults.append(str(error))
    except UsageError as error:
        faults.append(str(error))
    if any(placed.values()) and (lost := [origin for origin, known in placed.items() if not known]):
        warn(
            f"{source}: no position is known for {len(lost)} of its {len(placed)} files, such as {lost[0]}, "
            "so their finds are in the review but on no map"
        )
    if faults:
        more = f"; and {len(faults) - 3} more files" if len(faults) > 3 else ""
        raise SourceError("; ".join(faults[:3]) + more)


def _frames(
    part: Part, camera: Camera, threads: int, warn: Warn, tally: Tally, stills: Stills, demand: Demand
) -> Iterator[Frame]:
    """The frames of one file, numbered and timed from its first."""
    path, tell = part.path, once(warn, camera, part.path)
    if is_thermal(path.name) and not camera.thermal_model:
        tell("it is thermal, and a model trained on colour pictures finds little in it, so its ground is missed")
    if is_photo(path):
        yield from stills.frames(part)
        return
    lens = camera.lens or video_info(path).lens  # A card may hold panoramas among flat videos.
    own, stated_s = camera.model_copy(update={"lens": lens}), part.length_s
    activity, twin = Activity(own, max(part.from_s, 0)), None
    if small := _twin_of(path, camera):
        offset_s = twin_offset_s(path, small)
        around = Part(small, from_s=part.from_s + offset_s - REACH_S, to_s=part.to_s + offset_s + REACH_S)
        plain = Camera.model_validate({"source": str(small), "min_stay": camera.min_stay})
        subs = video_frames(small, plain, part=around, warn=tell, activity=activity)
        twin = Twin(subs, activity, demand, Alignment(tell, offset_s, trusted=is_proxy(small)), tell)
    for frame in video_frames(path, own, threads, video_poses(path, own, warn), part, tally, tell, activity, twin):
        yield replace(frame, lens=lens)
    check_length(part, stated_s, tell)


def first_twin(camera: Camera) -> tuple[Path, Path] | None:
    """The first of a camera's videos that has a sub stream, and that stream's file."""
    return _first_twin(camera, [one.path for one in _recordings(camera, lambda _: None)])


def _first_twin(camera: Camera, paths: list[Path]) -> tuple[Path, Path] | None:
    return next(((path, twin) for path in paths if not is_photo(path) and (twin := _twin_of(path, camera))), None)


def _twin_of(video: Path, camera: Camera) -> Path | None:
    return Path(camera.substream) if camera.substream else twin_of(video) if camera.substream is None else None


def _check_substream(source: Path, substream: Path) -> None:
    if source.is_dir() or is_photo(source) or substream.is_dir():
        raise UsageError(
            f"{source}: `substream` goes with one video. In a folder, small twins are found by their names"
        )
    _first_readable(_files(substream, lambda _: None))


def _recordings(camera: Camera, warn: Warn) -> list[Recording]:
    """A run makes a camera of each channel. Other callers get one channel after the other."""
    found = channels_of(camera, warn)
    if len(found) > 1:
        warn(f"{camera.source}: it holds several cameras, which are read in turn: `channel` picks one of {[*found]}")
    return [one if n else replace(one, apart=True) for own in found.values() for n, one in enumerate(own)]


def _files(source: Path, warn: Warn) -> list[Path]:
    try:
        if source.is_dir():
            if paths := footage(source, warn):
                return paths
            fault = "this folder holds no video or photo that can be read, such as MP4 or JPEG"
        elif not source.exists():
            fault = "no such file or folder"
        elif not source.is_file():
            fault = "it is not a file or a folder: send a live stream by its URL"
        elif source.stat().st_size == 0:
            fault = "the file is empty"
        elif source.suffix.lower() in UNSUPPORTED:
            fault = f"{source.suffix} files can't be read: export it as JPEG or MP4"
        else:
            return [source]
    except OSError as error:
        fault = f"it can't be read: {error.strerror}"
    raise UsageError(f"{source}: {fault}")


def _first_readable(paths: list[Path]) -> tuple[SourceInfo, list[Path]]:
    """What the first readable file holds, and the files from it on."""
    faults = []
    for position, path in enumerate(paths):
        try:
            return photo_info(path) if is_photo(path) else video_info(path), paths[position:]
        except (SourceError, UsageError) as error:
            faults.append(str(error))
    raise UsageError(faults[0])
