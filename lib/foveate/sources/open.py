"""A camera that is a video, a photo, or a folder of them: what it holds, and its frames."""

import re
import warnings
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from foveate.errors import SourceError, UsageError
from foveate.frame import Frame
from foveate.settings import Camera
from foveate.sources.address import is_live, printable
from foveate.sources.folder import UNSUPPORTED, footage, is_photo
from foveate.sources.info import SourceInfo
from foveate.sources.photo import photo_info, read_rgb
from foveate.sources.telemetry import photo_pose, video_poses
from foveate.sources.telemetry.readings import Warn, once
from foveate.sources.video import video_frames, video_info

__all__ = ["SourceInfo", "Warn", "inspect", "read_frames"]

_MOST_VIDEOS_INSPECTED = 100
"""Adding up the lengths of more would delay the start."""
_THERMAL = re.compile(r"DJI_.*\d_(T|THRM)(_.*)?", re.IGNORECASE)


def inspect(camera: Camera) -> SourceInfo:
    """Raises UsageError if nothing in it can be read. It does not connect to a live source."""
    if is_live(camera.source):
        if camera.poses and not re.fullmatch(r"tcp://[\w.:\[\]-]+:\d+|ipc://.+", camera.poses.strip()):
            raise UsageError(f"poses: {camera.poses} is not a ZeroMQ address: write it like tcp://127.0.0.1:5557")
        return SourceInfo(live=True)
    paths = _files(Path(camera.source), lambda _: None)
    first, rest = _first_readable(paths)
    videos = [path for path in rest if not is_photo(path)]
    first = replace(first, still=first.still and not videos)
    if len(videos) > _MOST_VIDEOS_INSPECTED:
        return replace(first, duration_s=None, frames=None)
    infos, photos = [first], len(rest) - len(videos)
    for path in videos:
        with suppress(SourceError):  # Reading reports it.
            infos.append(video_info(path, decode=False))
    if not all(info.frames for info in infos):
        return replace(first, duration_s=None, frames=None)
    duration_s = photos + sum(info.duration_s or 0 for info in infos)
    return replace(first, duration_s=duration_s, frames=photos + sum(info.frames or 0 for info in infos))


def read_frames(camera: Camera, threads: int = 1, warn: Warn = warnings.warn) -> Generator[Frame]:
    """Every frame that can be read, in order. Then SourceError, if any file was broken."""
    source = Path(camera.source)
    try:
        paths = _files(source, warn)
    except UsageError as error:
        raise SourceError(str(error)) from None
    index, time_s, step_s, faults = 0, 0.0, 0.0, []
    placed: dict[str | None, bool] = {}
    for path in paths:
        origin = None if path == source else printable(path.relative_to(source).as_posix())
        start_s = None
        if _THERMAL.fullmatch(path.stem):
            once(warn, camera, path)("it is thermal, and a model that learnt from colour pictures finds little in it")
        try:
            # A card may hold panoramas among flat photos.
            lens = camera.lens or (photo_info(path) if is_photo(path) else video_info(path)).lens
            own = camera.model_copy(update={"lens": lens})
            for frame in _photo(path, own, warn) if is_photo(path) else _video(path, own, threads, warn):
                if start_s is None:
                    start_s = time_s + (1.0 if frame.still and index else step_s)
                # A file lasts as long past its last frame as that came after the one before.
                step_s = start_s + frame.time_s - time_s if frame.time_s else 1.0
                time_s = round(start_s + frame.time_s, 6)
                placed[origin] = placed.get(origin) or frame.pose is not None
                yield replace(frame, index=index, time_s=time_s, origin=origin, lens=lens)
                index += 1
        except (SourceError, UsageError) as error:
            faults.append(str(error))
    if any(placed.values()) and (lost := [origin for origin, known in placed.items() if not known]):
        warn(
            f"{source}: no position is known for {len(lost)} of its {len(placed)} files, such as {lost[0]}, "
            "so their finds are in the review but on no map"
        )
    if faults:
        more = f"; and {len(faults) - 3} more files" if len(faults) > 3 else ""
        raise SourceError("; ".join(faults[:3]) + more)


def _photo(path: Path, camera: Camera, warn: Warn) -> Iterator[Frame]:
    frame = Frame.from_rgb(read_rgb(path), still=True)
    pose, utc_s = photo_pose(path, camera, warn)
    yield replace(frame, pose=pose, utc_s=utc_s)


def _video(path: Path, camera: Camera, threads: int, warn: Warn) -> Iterator[Frame]:
    return video_frames(path, threads, camera.hardware_decode, video_poses(path, camera, warn))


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
    """What the first readable file holds, and the files after it."""
    faults = []
    for position, path in enumerate(paths):
        try:
            return photo_info(path) if is_photo(path) else video_info(path), paths[position + 1 :]
        except (SourceError, UsageError) as error:
            faults.append(str(error))
    raise UsageError(faults[0])
