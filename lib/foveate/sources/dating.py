"""When each of a camera's files began: what its name, its header and its neighbours say, weighed against each other."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from foveate.errors import SourceError
from foveate.settings import Camera
from foveate.sources.filenames import CHANNEL, NUMBERED, Named, date_in, read_name
from foveate.sources.folder import MAX_FILES, is_gopros, is_photo
from foveate.sources.info import SourceInfo
from foveate.sources.video import video_info
from foveate.sources.wallclock import local_text, unix_s

AGREE_S = 5.0
"""A name and a header that were both written at the start differ by no more than this."""
NEAR_DAYS = 7
"""A header's or a folder's date settles the order of day and month if it is this near to one reading."""
SAME_PASS_S = 900.0
"""In the hour that repeats, a file's header or its last change must be this near to one pass to settle which."""


@dataclass(slots=True)
class Recording:
    """A video or a photo of a camera."""

    path: Path
    named: Named | None = None
    header: SourceInfo | None = None
    """None for a photo, and for a video that can't be read."""
    clock: datetime | None = None
    """The start as the recorder's clock showed it."""
    utc_s: float | None = None
    doubt: str | None = None
    """Why the start is unknown or may be wrong, for a warning."""
    apart: bool = False
    """It does not continue the file before it, whatever their times."""

    @property
    def length_s(self) -> float:
        return (self.header and self.header.duration_s) or 0.0

    @property
    def created_s(self) -> float | None:
        return self.header.created_s if self.header else None


def recording_at(path: Path, camera: Camera) -> Recording:
    """A file with what its path says. It is not opened. The frames of a sequence are timed by its rate alone."""
    return Recording(path, None if camera.sequence_fps and is_photo(path) else read_name(path.absolute()))


def header_of(path: Path) -> SourceInfo:
    """`video_info` without decoding, remembered until the file changes. Raises SourceError."""
    with suppress(OSError):  # `video_info` words it.
        stat = path.stat()
        return _header(path, stat.st_size, stat.st_mtime_ns)
    return video_info(path, decode=False)


def set_starts(recordings: list[Recording], zone: tzinfo | None) -> None:
    """Reads the headers of one camera's files, given in the order of their names, and fills in their starts."""
    for one in recordings:
        with suppress(SourceError):  # Reading reports it.
            one.header = None if is_photo(one.path) else header_of(one.path)
    _read_clocks(recordings)
    headers_hold = not any(_contradicted(one, zone) for one in recordings)
    for one in recordings:
        one.utc_s = _start_s(one, one.clock, zone, headers_hold) if one.clock else one.created_s
    videos = [one for one in recordings if one.header]
    for before, one in pairwise(videos):
        if before.utc_s and _is_next_chapter(before, one):
            one.utc_s = before.utc_s + before.length_s
            if not is_gopros(one.path):
                one.doubt = (
                    "its header states the same time as the file before it, so it is taken to go on from that one. "
                    "If it is another camera's, give it a folder of its own"
                )
    any_dated = any(one.utc_s for one in videos)
    for one in videos:
        if one.utc_s is None and not one.doubt and (any_dated or date_in("/".join(one.path.parts[-3:]))):
            one.doubt = (
                "its time is unknown, as neither its path nor its header has a date and a time of day that can be "
                "read: name it like 20270102_031500"
            )


def letters_of(text: str) -> str:
    """Its words without their digits, which leaves what the numbered files of one camera share.

    >>> letters_of("DJI_0012_T"), letters_of("2027/Front Door")
    ('dji-t', 'front-door')
    """
    return "-".join(re.findall(r"[^\W\d_]+", text.casefold()))


@lru_cache(MAX_FILES)
def _header(path: Path, _size: int, _changed_ns: int) -> SourceInfo:
    return video_info(path, decode=False)


def _read_clocks(recordings: list[Recording]) -> None:
    """One recorder writes all its names alike, so a name that can be read in only one way settles the others."""
    styles = defaultdict(list)
    for one in recordings:
        if one.header and one.header.clock:
            one.clock = one.header.clock
        elif one.named:
            styles[one.named.style].append((one, one.named, _likely_ways(one, one.named)))
    for alike in styles.values():
        shared = set.intersection(*(ways for *_, ways in alike))
        timed = not all(named.doubtful for _, named, _ in alike)
        for one, named, own in alike:
            ways = shared or own
            if timed or NUMBERED not in ways:
                ways = next(({way} for way in named.assumed if way in ways), ways - {NUMBERED})
            moments = {named.readings[way] for way in ways}
            if len(moments) == 1:
                [one.clock] = moments
            elif len(days := sorted({moment.date() for moment in moments if moment})) > 1 and one.created_s is None:
                one.doubt = (
                    f"its time is unknown, as the date in its name may be {' or '.join(map(str, days))}: "
                    "put the files in a folder that is named for the right date, year first"
                )


def _likely_ways(one: Recording, named: Named) -> set[str]:
    """The ways to read its name that agree with its header or else its folder's date, if any do."""
    days = {way: at.date() for way, at in named.readings.items() if at}
    if len(set(days.values())) > 1:
        created = datetime.fromtimestamp(one.created_s, UTC).date() if one.created_s else None
        for known in filter(None, (created, date_in(one.path.absolute().parent.as_posix()))):
            near = {way for way, day in days.items() if abs((day - known).days) <= NEAR_DAYS}
            if near := near or {way for way, day in days.items() if abs(day.year - known.year) <= 1}:
                return near | (named.readings.keys() - days.keys())
    return set(named.readings)


def _passes_s(clock: datetime, zone: tzinfo | None) -> list[float]:
    """The Unix times at which a clock shows this: two in the hour that repeats when summer time ends."""
    first_s, second_s = unix_s(clock, zone), unix_s(clock.replace(fold=1), zone)
    return [first_s, second_s] if second_s > first_s else [first_s]


def _contradicted(one: Recording, zone: tzinfo | None) -> bool:
    """Whether its header fits no reading of its clock, as when it holds local time or the time of an export."""
    return bool(one.clock and one.created_s and not _nearest(_passes_s(one.clock, zone), one.created_s, one.length_s))


def _nearest(starts_s: list[float], written_s: float, length_s: float) -> float | None:
    """The start of a file that was being written at this time, if only one fits."""
    fitting = [at_s for at_s in starts_s if -SAME_PASS_S < written_s - at_s < length_s + SAME_PASS_S]
    begun = [at_s for at_s in starts_s if abs(written_s - at_s) <= AGREE_S]
    return next((only[0] for only in (begun, fitting) if len(only) == 1), None)


def _start_s(one: Recording, clock: datetime, zone: tzinfo | None, headers_hold: bool) -> float:
    """The recorder's clock comes first, as a header may hold local time, or the time of an export."""
    if clock.tzinfo:
        return clock.timestamp()
    if zone is None and one.created_s is not None:
        ahead_s = unix_s(clock, UTC) - one.created_s  # Where both are right, this is the recorder's zone.
        zone_s = round(ahead_s / 900) * 900
        if 0 < abs(zone_s) <= 14 * 3600 and abs(ahead_s - zone_s) <= AGREE_S:
            return one.created_s
    passes_s = _passes_s(clock, zone)
    if zone is None:
        name = local_text(passes_s[0], None).split(maxsplit=2)[-1]
        one.doubt = f"its time is read in this machine's zone, {name}: `timezone` sets another"
    if len(passes_s) == 1:
        return passes_s[0]
    start_s = _nearest(passes_s, one.created_s, one.length_s) if one.created_s and headers_hold else None
    with suppress(OSError):
        start_s = start_s or _nearest(passes_s, one.path.stat().st_mtime - one.length_s, 0)
    if start_s is None:
        one.doubt = (
            "its time is ambiguous, and may be an hour later than is shown: it lies in the hour that repeats when "
            "summer time ends, and neither its header nor its last change tells which of the two it is"
        )
    return start_s or passes_s[0]


def _is_next_chapter(before: Recording, one: Recording) -> bool:
    """Every chapter of a GoPro's recording states the start of the first, and so do pieces cut from one video."""
    if before.clock or one.clock or one.created_s != before.created_s or one.path.parent != before.path.parent:
        return False
    own, other = ((letters_of(each.path.stem), CHANNEL.findall(each.path.stem)) for each in (one, before))
    return is_gopros(one.path) or own == other
