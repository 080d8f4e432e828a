"""Lays a camera's files out in time, with the gaps between them, and finds the stretch that `from` and `to` choose."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo
from itertools import compress
from pathlib import Path

from foveate.errors import SourceError, UsageError
from foveate.settings import Camera
from foveate.sources.address import printable
from foveate.sources.folder import is_photo
from foveate.sources.info import Part
from foveate.sources.photo import photo_info
from foveate.sources.telemetry import photo_pose
from foveate.sources.telemetry.readings import Warn, once
from foveate.sources.timing import BRIDGED_GAP_S
from foveate.sources.video import video_info
from foveate.sources.wallclock import named_time, parse_time, start_time_s, unix_s, zone_of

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


def parts(camera: Camera, paths: list[Path], warn: Warn, fault: Callable[[str], object]) -> Iterator[Part]:
    """The files that lie at least partly in the camera's stretch, each with its place in time.

    The caller corrects each part's length before taking the next. `fault` gets a message for each unusable file.
    Raises UsageError if `from` and `to` are ambiguous or choose nothing.
    """
    first, last = _stretch(camera, paths)
    by_clock = isinstance(first, datetime) or isinstance(last, datetime)
    before: Part | None = None
    stated_s = dated = None
    chosen, awaited = 0, camera if isinstance(camera, Resumed) else None
    for path in paths:
        try:
            part = _part(camera, path, warn, by_clock)
        except (SourceError, UsageError) as error:
            fault(str(error))
            continue
        if before is not None:
            part.index = before.index + before.frames
            part.start_s = before.start_s + (before.last_s + 1 if part.photo else before.length_s)
            if part.utc_s is not None and dated is not None and not part.photo:
                if part.utc_s == stated_s:  # Every chapter of a GoPro's recording states the start of the first.
                    part.utc_s = (dated.utc_s or 0) + dated.length_s
                else:
                    stated_s = part.utc_s
                gap_s = part.utc_s - (dated.utc_s or 0) - (part.start_s - dated.start_s)
                part.start_s += min(gap_s, LONGEST_GAP_S) * (gap_s >= LEAST_GAP_S)
                part.after_gap = gap_s > BRIDGED_GAP_S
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
            fault(f"{path}: its name and header hold no date and time, so give `from` and `to` as seconds")
        else:
            part.from_s, part.to_s = _within(part, first, camera), _within(part, last, camera)
            if part.from_s <= part.last_s + 1e-6 and max(part.from_s, 0) < part.to_s:
                chosen += 1
                yield part
        if part.frames:
            before = part
            if part.utc_s is not None and not part.photo:
                stated_s, dated = stated_s or part.utc_s, part
    if awaited:
        fault(f"{camera.source}: the file in which the run was stopped can't be read any more")
    elif not chosen and before is not None and (dated or not by_clock or before.utc_s):
        lasts = f"it lasts {timedelta(seconds=round(before.start_s + before.length_s))}"
        ends = f", and ends at {_local(before.utc_s + before.length_s, camera)}" if before.utc_s else ""
        raise UsageError(f"{camera.source}: nothing in it lies between `from` and `to`: {lasts}{ends}")


def origin_of(part: Part, camera: Camera) -> str | None:
    """The name that records give a file of a folder."""
    source = Path(camera.source)
    return None if part.path == source else printable(part.path.relative_to(source).as_posix())


def _part(camera: Camera, path: Path, warn: Warn, by_clock: bool = False) -> Part:
    """A file by itself, with the length that its header gives."""
    if is_photo(path):
        frames, length_s, photo = 1, 1.0, True
        if camera.is_cut:  # Only then is it worth opening each photo twice.
            info = photo_info(path)
            frames, length_s, photo = info.frames or 1, info.duration_s or 1, info.photo
        if camera.sequence_fps:
            length_s, photo = frames / camera.sequence_fps, False
        utc_s = photo_pose(path, camera, warn)[1] if by_clock else None
        return Part(path, frames, length_s, length_s - length_s / frames, photo, utc_s=utc_s)
    info = video_info(path, decode=False, count=camera.is_cut)
    utc_s, guessed = start_time_s(named_time(path), info.created_s, _zone(camera))
    if guessed:
        zone = datetime.fromtimestamp(utc_s or 0).astimezone().tzname()
        once(warn, camera, path)(
            f"the time in its name is read in this machine's zone, {zone}: `timezone` sets another"
        )
    length_s = info.duration_s or 0
    last_s = length_s - 1 / (info.fps or 1) if length_s else math.inf
    return Part(path, info.frames or 0, length_s, last_s, utc_s=utc_s)


def _within(part: Part, moment: float | datetime, camera: Camera) -> float:
    """How far into a file a moment is."""
    if isinstance(moment, datetime):
        return unix_s(moment, _zone(camera)) - (part.utc_s or 0)
    return moment - part.start_s


def _stretch(camera: Camera, paths: list[Path]) -> tuple[float | datetime, float | datetime]:
    """Returns the camera's `from` and `to`, each as seconds from the start or as a date and time.

    `03:15` may be a time of day, or minutes and seconds from the start. The reading that fits the recording is taken,
    and UsageError is raised if both do.
    """
    first = -math.inf if camera.from_ is None else parse_time(camera.from_)
    last = math.inf if camera.to is None else parse_time(camera.to)
    times = [_time_of_day(text) for text in (camera.from_, camera.to)]
    if not any(times) or not (span := _span(camera, paths)):
        return first, last
    begins, ends = span
    by_day, after = [first, last], begins
    for side, of_day in enumerate(times):
        if of_day:
            moment = datetime.combine(after.date(), of_day)
            moment += timedelta(days=moment < after)
            by_day[side] = after = moment - timedelta(days=side == 0 and moment > ends)
    dated = [moment for moment, of_day in zip(by_day, times, strict=True) if of_day and isinstance(moment, datetime)]
    offsets = [at for at, of_day in zip((first, last), times, strict=True) if of_day and isinstance(at, float)]
    if not (dated[0] < ends and dated[-1] >= begins):
        return first, last
    # From 22:00 to 06:00 can only be a night: as minutes and seconds, it would end before it began.
    if offsets[0] < (ends - begins).total_seconds() and offsets == sorted(offsets):
        same_either_way = dated == [begins + timedelta(seconds=offset) for offset in offsets]
        if same_either_way or not any(begins <= moment <= ends for moment in dated):
            return first, last
        typed = compress((f"`from` {camera.from_}", f"`to` {camera.to}"), times)
        as_dates, as_seconds = (f"'{moment}'" for moment in dated), (f"{offset:g}" for offset in offsets)
        raise UsageError(
            f"{camera.source}: {' and '.join(typed)} may be the time of day or the time from the start: "
            f"write {' and '.join(as_dates)} for the first, or {' and '.join(as_seconds)} for the second"
        )
    return by_day[0], by_day[1]


def _time_of_day(text: str | None) -> time | None:
    with suppress(ValueError):
        if text and isinstance(parse_time(text), float) and ":" in text:
            hours, _, rest = text.strip().partition(":")
            return time.fromisoformat(f"{hours:0>2}:{rest}")
    return None


def _span(camera: Camera, paths: list[Path]) -> tuple[datetime, datetime] | None:
    """When the first video began and the last one ended by the recorder's clock, if they say."""

    def outermost(ordered: list[Path]) -> Part | None:
        for path in ordered:
            with suppress(SourceError):
                return _part(camera, path, lambda _: None)
        return None

    videos = [path for path in paths if not is_photo(path)]
    first, last = outermost(videos), outermost(videos[::-1])
    if not (first and last and first.utc_s and last.utc_s):
        return None
    return _local(first.utc_s, camera), _local(last.utc_s + last.length_s, camera)


def _local(utc_s: float, camera: Camera) -> datetime:
    return datetime.fromtimestamp(round(utc_s), _zone(camera)).replace(tzinfo=None)


def _zone(camera: Camera) -> tzinfo | None:
    return zone_of(camera.timezone) if camera.timezone else None
