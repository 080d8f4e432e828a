"""Finds the stretch of a camera's recordings that `from` and `to` choose."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import compress

from foveate.errors import UsageError
from foveate.settings import Camera
from foveate.sources.dating import Recording
from foveate.sources.wallclock import parse_time

Moment = float | datetime
"""Seconds from the start of the first file, or a date and time."""
Span = tuple[datetime, datetime]
_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Stretch:
    first: Moment
    last: Moment
    other_days: int = 0
    """On how many other days something was recorded between these times of day."""

    @property
    def by_clock(self) -> bool:
        return isinstance(self.first, datetime) or isinstance(self.last, datetime)


def stretch_of(camera: Camera, recordings: list[Recording]) -> Stretch:
    """Reads the camera's `from` and `to`.

    `03:15` may be a time of day, or minutes and seconds from the start. The reading that fits the recording is taken,
    and UsageError is raised if both do.
    """
    as_typed = Stretch(
        -math.inf if camera.from_ is None else parse_time(camera.from_),
        math.inf if camera.to is None else parse_time(camera.to),
    )
    times = [_time_of_day(text) for text in (camera.from_, camera.to)]
    if not any(times) or not (spans := _spans(camera, recordings)):
        return as_typed
    begins, ends = spans[0][0], max(end for _, end in spans)
    by_day = _by_day(times[0], times[1], as_typed, spans)
    moments, typed = (by_day.first, by_day.last), (as_typed.first, as_typed.last)
    dated = [moment for moment in compress(moments, times) if isinstance(moment, datetime)]
    offsets = [offset for offset in compress(typed, times) if isinstance(offset, float)]
    if not (dated[0] < ends and dated[-1] >= begins):
        return as_typed
    # From 22:00 to 06:00 can only be a night: as minutes and seconds, it would end before it began.
    if offsets[0] < (ends - begins).total_seconds() and offsets == sorted(offsets):
        same_either_way = dated == [begins + timedelta(seconds=offset) for offset in offsets]
        if same_either_way or not any(begins <= moment <= ends for moment in dated):
            return as_typed
        flags = compress((f"`from` {camera.from_}", f"`to` {camera.to}"), times)
        as_dates, as_seconds = (f"'{moment}'" for moment in dated), (f"{offset:g}" for offset in offsets)
        raise UsageError(
            f"{camera.source}: {' and '.join(flags)} may be the time of day or the time from the start: "
            f"write {' and '.join(as_dates)} for the first, or {' and '.join(as_seconds)} for the second"
        )
    return by_day


def _by_day(first: time | None, last: time | None, as_typed: Stretch, spans: list[Span]) -> Stretch:
    """Gives each time of day its date."""
    begins, ends = spans[0][0], max(end for _, end in spans)
    if first and last:
        return _first_night(first, last, spans, (begins, ends))
    if first and isinstance(as_typed.last, datetime):
        return Stretch(_next(first, _naive(as_typed.last) - _DAY), as_typed.last)
    if first:
        moment = _next(first, begins)
        return Stretch(moment - _DAY * (moment > ends), as_typed.last)
    after = _naive(as_typed.first) if isinstance(as_typed.first, datetime) else begins
    return Stretch(as_typed.first, _next(last or time(), after))


def _first_night(first: time, last: time, spans: list[Span], whole: Span) -> Stretch:
    """The first day or night with a recording between these times, unless the files reach only a little into it."""
    length = (_next(last, opening := _next(first, whole[0])) - opening) or _DAY
    starts = set[datetime]()
    for start, end in spans:
        night = _next(first, start - length + timedelta(seconds=1))
        starts.update(night + _DAY * days for days in range(math.ceil((end - night) / _DAY)))
    reach = {start: min(start + length, whole[1]) - max(start, whole[0]) for start in sorted(starts)}
    fallback = opening - _DAY * (opening > whole[1])
    start = next((start for start, own in reach.items() if own >= max(reach.values()) / 2), fallback)
    return Stretch(start, start + length, max(len(starts) - 1, 0))


def _next(of_day: time, after: datetime) -> datetime:
    moment = datetime.combine(after.date(), of_day)
    return moment + _DAY * (moment < after)


def _naive(moment: datetime) -> datetime:
    return moment.replace(tzinfo=None)


def _time_of_day(text: str | None) -> time | None:
    with suppress(ValueError):
        if text and isinstance(parse_time(text), float) and ":" in text:
            hours, _, rest = text.strip().partition(":")
            return time.fromisoformat(f"{hours:0>2}:{rest}")
    return None


def _spans(camera: Camera, recordings: list[Recording]) -> list[Span]:
    """When each dated file began and ended by the recorder's clock, in order. A photo counts as a second."""
    zone = camera.time_zone
    starts = ((_naive(datetime.fromtimestamp(round(one.utc_s), zone)), one) for one in recordings if one.utc_s)
    return sorted((start, start + timedelta(seconds=max(round(one.length_s), 1))) for start, one in starts)
