"""Lays a camera's files out in time, with the gaps between them, and picks those that `from` and `to` choose."""

import math
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from foveate.errors import SourceError, UsageError
from foveate.settings import Camera
from foveate.sources.address import printable
from foveate.sources.dating import Recording, header_of
from foveate.sources.folder import is_photo
from foveate.sources.info import Part
from foveate.sources.photo import photo_info
from foveate.sources.stretch import Moment, Stretch, stretch_of
from foveate.sources.telemetry import photo_pose
from foveate.sources.telemetry.readings import Warn, once
from foveate.sources.timing import BRIDGED_GAP_S
from foveate.sources.video import video_info
from foveate.sources.wallclock import local_text, unix_s

LEAST_GAP_S = 2.0
"""A shorter gap between files is ignored, as names and headers give only whole seconds."""
LONGEST_GAP_S = 31 * 86400.0
"""A longer one is usually a clock that was reset, and is shortened to this."""


class Resumed(Camera):
    """A camera whose files are read from the last record of a stopped run onwards.

    `from` can't do this: it relies on the lengths in the earlier files' headers, which may be wrong.
    """

    last_origin: str | None
    origin_start_s: float
    """The file that the run was in, and the time of that file's first frame."""
    last_index: int
    last_time_s: float


def parts(camera: Camera, recordings: list[Recording], warn: Warn, fault: Callable[[str], object]) -> Iterator[Part]:
    """The files that lie at least partly in the camera's stretch, each with its place in time.

    The caller corrects each part's length before taking the next. `fault` gets a message for each unusable file.
    Raises UsageError if `from` and `to` are ambiguous or choose nothing.
    """
    stretch = stretch_of(camera, recordings)
    first, last, by_clock = stretch.first, _latest(stretch.last), stretch.by_clock
    before: Part | None = None
    dated: Part | None = None
    chosen, awaited = 0, camera if isinstance(camera, Resumed) else None
    for recording in recordings:
        try:
            part = _part(camera, recording, warn, by_clock)
        except (SourceError, UsageError) as error:
            fault(str(error))
            continue
        if before is not None:
            part.index = before.index + before.frames
            part.start_s = before.start_s + (before.last_s + 1 if part.photo else before.length_s)
            if part.utc_s is not None and dated is not None and not part.photo:
                gap_s = part.utc_s - (dated.utc_s or 0) - (part.start_s - dated.start_s)
                part.start_s += min(gap_s, LONGEST_GAP_S) * (gap_s >= LEAST_GAP_S)
                part.after_gap = abs(gap_s) > BRIDGED_GAP_S or recording.apart
            elif dated is before:
                part.after_gap = not part.photo
        if awaited and origin_of(part, camera) == awaited.last_origin:
            part.start_s = awaited.origin_start_s
            # Its last frame is read once more, which shows how the frames after it are numbered.
            part.from_s, part.to_s = awaited.last_time_s - part.start_s - 1e-4, _within(part, last, camera)
            chosen, awaited = chosen + 1, None
            yield part
        elif awaited:
            pass
        elif isinstance(last, float) and part.start_s >= last - 1e-6:
            break
        elif by_clock and part.utc_s is None:
            why = recording.doubt or "its name and header hold no date and time"
            fault(f"{part.path}: {why}, or give `from` and `to` as seconds")
        else:
            part.from_s, part.to_s = _within(part, first, camera), _within(part, last, camera)
            if part.from_s <= part.last_s + 1e-6 and max(part.from_s, 0) < part.to_s:
                chosen += 1
                yield part
        if part.frames:
            before = part
            if part.utc_s is not None and not part.photo:
                dated = part
    if awaited:
        fault(f"{camera.source}: the file in which the run was stopped can't be read any more")
    elif not chosen and before is not None and (dated or not by_clock or before.utc_s):
        lasts = f"it lasts {timedelta(seconds=round(before.start_s + before.length_s))}"
        if known := [(one.utc_s, one.utc_s + one.length_s) for one in recordings if one.utc_s]:
            lasts += f", from {_between(min(known)[0], max(end_s for _, end_s in known), camera)}"
        raise UsageError(f"{camera.source}: nothing in it lies between `from` and `to`: {lasts}")


def check_length(part: Part, stated_s: float, tell: Warn) -> None:
    """Warns if a dated file that was read was much shorter than its timestamps said. See `Timeline.advance`."""
    if part.utc_s and (lost_s := stated_s - part.length_s) > BRIDGED_GAP_S:
        tell(
            f"its timestamps jump by {lost_s:.0f} s in all, which is taken for a fault of the recorder's clock. "
            "If the recording paused instead, what follows the pause was that much later than is shown"
        )


def origin_of(part: Part, camera: Camera) -> str | None:
    """The name that records give a file of a folder."""
    source = Path(camera.source)
    return None if part.path == source else printable(part.path.relative_to(source).as_posix())


def described(camera: Camera, stretch: Stretch, chosen: list[Part]) -> tuple[str | None, tuple[float, float] | None]:
    """A sentence on what is read of these parts, and the Unix times between which that lies, if they are known."""
    read_s = [(part, max(part.from_s, 0), min(part.to_s, part.length_s)) for part in chosen]
    dated_s = [(part.utc_s + from_s, part.utc_s + to_s) for part, from_s, to_s in read_s if part.utc_s]
    recorded = timedelta(seconds=round(sum(to_s - from_s for part, from_s, to_s in read_s if not part.photo)))
    files = f"{len(chosen):,} file{'s' * (len(chosen) != 1)}" + (f", covering {recorded}" if recorded else "")
    if dated_s:
        first_s, last_s = min(dated_s)[0], max(to_s for _, to_s in dated_s)
        first_s = unix_s(stretch.first, camera.time_zone) if isinstance(stretch.first, datetime) else first_s
        last_s = unix_s(last, camera.time_zone) if isinstance(last := _latest(stretch.last), datetime) else last_s
        return f"reading {_between(first_s, last_s, camera)}: {files}.", (first_s, last_s)
    if not (camera.is_cut and chosen):
        return None, None
    begins = timedelta(seconds=round(chosen[0].start_s + read_s[0][1]))
    ends = timedelta(seconds=round(chosen[-1].start_s + read_s[-1][2]))
    return f"reading {begins} to {ends} from its start: {files}.", None


def _between(first_s: float, last_s: float, camera: Camera) -> str:
    return f"{local_text(first_s, camera.time_zone)} to {local_text(round(last_s), camera.time_zone)}"


def _latest(moment: Moment) -> Moment:
    """A stretch that ends in the hour that repeats in autumn takes in both passes."""
    return moment.replace(fold=1) if isinstance(moment, datetime) else moment


def _part(camera: Camera, recording: Recording, warn: Warn, by_clock: bool) -> Part:
    """A file by itself, with the length that its header gives."""
    path, utc_s = recording.path, recording.utc_s
    if is_photo(path):
        frames, length_s, photo = 1, 1.0, True
        if camera.is_cut:  # Only then is it worth opening each photo twice.
            info = photo_info(path)
            frames, length_s, photo = info.frames or 1, info.duration_s or 1, info.photo
        if camera.sequence_fps:
            length_s, photo = frames / camera.sequence_fps, False
        if (by_clock or utc_s) and (taken_s := photo_pose(path, camera, warn)[1]):
            utc_s = taken_s
        elif recording.doubt:
            once(warn, camera, path)(recording.doubt)
        return Part(path, frames, length_s, length_s - length_s / frames, photo, utc_s=utc_s)
    info = header_of(path)
    if camera.is_cut and not info.duration_s:
        info = video_info(path, decode=False, count=True)
    if recording.doubt:
        once(warn, camera, path)(recording.doubt)
    length_s = info.duration_s or 0
    last_s = length_s - 1 / (info.fps or 1) if length_s else math.inf
    return Part(path, info.frames or 0, length_s, last_s, utc_s=utc_s)


def _within(part: Part, moment: Moment, camera: Camera) -> float:
    """How far into a file a moment is."""
    if isinstance(moment, datetime):
        return unix_s(moment, camera.time_zone) - (part.utc_s or 0)
    return moment - part.start_s
