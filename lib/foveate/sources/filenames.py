"""The date and time in a recording's path: one table of the patterns that recorders use, and how a match is read."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from foveate.sources.folder import MAX_FILES

YEAR_FIRST, DAY_FIRST, MONTH_FIRST = "ymd", "dmy", "mdy"
NUMBERED = "numbered"
"""A way to read a name: digits that look like a time or an offset only count the files."""
CHANNEL = re.compile(r"(?<![a-z])(?:ch|chn|channel|cam|camera)[-_ ]?\d{1,3}(?!\d)", re.IGNORECASE)
_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_SHORT_YEARS = range(10, 40)
_LONGEST_FILE_S = 2 * 3600
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
"""Abbreviations such as CST and IST are left out, as each stands for several zones."""

_YMD = r"20\d\d(?:[-_./]?\d\d[-_./]?\d\d|[-_./Y年]\d\d?[-_./M月]\d\d?(?:[D日]|(?!\d)))"
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_DAY = rf"(?<!\d)(?P<date>{_YMD})"
_APART = r"\d\d?(?P<mark>[^\w/]|_)\d\d(?P=mark)\d\d|\d\d?[h时時][-_ ]?\d\d[m分][-_ ]?\d\ds?"
_AFTER = (
    r"(?!\d)(?:[-.]\d+(?=(?-i:Z)|\+)|\.\d+(?=-\d\d:?\d\d))?(?:[\s_-]?(?P<half>[ap])\.?m(?![a-z]))?"
    r"(?:(?P<zone>(?-i:Z)|[ _]?(?:UTC|GMT)(?:[-+\u2212]\d\d?(?:[:.]?\d\d)?)?|[ _]?\+\d\d(?:[-_:.]?\d\d)?"
    rf"|[ _]?-\d\d[-_:]?\d\d(?![-_.]\d\d(?!\d))|[ _](?-i:{'|'.join(_ZONE_HOURS)}))(?![a-z\d:]))?"
)
_CLOCK = rf"(?P<clock>{_APART}|\d\d?\.\d\d?\.\d\d?|\d{{6}})(?:\d{{3}})?{_AFTER}"
_THEN = r"(?:[-_ T.,@]{1,3}| at )"
_BELOW = r"/(?:(?!\d\d?[-_.]\d\d?[-_.](?:20)?\d\d/)[^/]*/){0,3}?"
"""Folders between the date's and the file, none of which is a date itself."""
_SERIAL_PREFIX = re.compile(r"(?:img|dji|dsc|mov|mvi|vid|file|clip|frame)[-_ ]", re.IGNORECASE)
_LAST = r"(?=[^/]*$)"


class _Pattern(NamedTuple):
    text: str
    """Its groups are `date` and `clock`, or `unix`; and those others that `read_name` and `_readings` use."""
    orders: tuple[str, ...] = (YEAR_FIRST,)
    usual: str | None = YEAR_FIRST
    """The order that is assumed where nothing tells them apart. With None, such a date is ambiguous."""
    utc: bool = False
    in_folders: bool = False
    """It is matched against the whole path, and not only the name."""


_EITHER, _ANY = (DAY_FIRST, MONTH_FIRST), (YEAR_FIRST, DAY_FIRST, MONTH_FIRST)
_DATES = (
    _Pattern(_YMD),
    _Pattern(r"\d\d?\.\d\d?\.20\d\d", _EITHER, DAY_FIRST),
    _Pattern(r"(?:\d\d?[-_ ]\d\d?[-_ ]|\d{4})20\d\d", _EITHER, None),
    _Pattern(rf"(?<![a-z])(?:\d\d?[-_. ]*{_MONTH}|{_MONTH}[-_. ]*\d\d?)[-_., ]+20\d\d", (DAY_FIRST,), DAY_FIRST),
    _Pattern(r"(?<!\d\.)\d\d?\.\d\d?\.\d\d", (DAY_FIRST, YEAR_FIRST), None),
    _Pattern(r"\d\d?[-_]\d\d?[-_]\d\d", _ANY, None),
)


def _with_any_date(layout: str, in_folders: bool = False) -> list[_Pattern]:
    """The layout with each of `_DATES` in place of DATE."""
    texts = (layout.replace("DATE", rf"(?<!\d)(?P<date>{form.text})(?!\d)") for form in _DATES)
    return [form._replace(text=text, in_folders=in_folders) for form, text in zip(_DATES, texts, strict=True)]


PATTERNS = (
    # Pixel phones: PXL_20270102_031500123
    _Pattern(rf"^PXL_{_DAY}_{_CLOCK}", utc=True),
    # Most recorders, phones and drones: ch1_20270102031500, 2027-01-02 at 3.15.00 AM, 2027-01-02T03-15-00+0100
    _Pattern(rf"{_DAY}{_THEN}?{_CLOCK}"),
    # Dahua and Xiongmai: 2027-01-02/001/dav/03/03.15.00-03.30.00[R]. Without its folder, it has no date.
    _Pattern(rf"(?:{_DAY}{_BELOW}|/)(?P<clock>\d\d\.\d\d\.\d\d)-(?P<end>\d\d\.\d\d\.\d\d){_LAST}", in_folders=True),
    # UniFi Protect: Door - 1-2-2027, 3.15.00am
    _Pattern(rf"(?<!\d)(?P<date>\d\d?-\d\d?-20\d\d), {_CLOCK}", _EITHER, MONTH_FIRST),
    # 02.01.2027 03.15.00, 02-01-27_031500, January 2, 2027 at 3.15.00 AM
    *_with_any_date(rf"DATE{_THEN}{_CLOCK}"),
    # 03.15.00_2027-01-02
    *_with_any_date(rf"(?<!\d)(?P<clock>{_APART}){_AFTER}{_THEN}DATE"),
    # 2027-01-02 03-15
    *_with_any_date(rf"DATE{_THEN}(?P<clock>\d\d?[-.:h]\d\d)(?![-.:]\d\d){_AFTER}"),
    # Dash cameras and CamHi: A270102_031500
    _Pattern(rf"(?<!\d)(?P<date>\d{{6}})[-_]{_CLOCK}", _ANY),
    # Tapo, Xiaomi and Frigate's snapshots: 1798859700-1798859760, 15M00S_1798859700
    _Pattern(r"(?<![a-z\d])(?P<unix>1[4-9]\d{8})(?:\d{3})?(?![a-z\d])"),
    # 2027-01-02_yard_03-15-00
    _Pattern(rf"{_DAY}\D.*?(?<!\d)(?P<clock>{_APART}){_AFTER}"),
    # Frigate: 2027-01-02/03/yard/15.00
    _Pattern(r"/(?P<date>20\d\d-\d\d-\d\d)/(?P<clock>\d\d/(?P<camera>[^/]+)/\d\d\.\d\d)$", utc=True, in_folders=True),
    # Frigate before 0.12: 2027-01/02/03/yard/15.00
    _Pattern(rf"{_DAY}/(?P<clock>\d\d/(?P<camera>[^/]+)/\d\d[-_.]\d\d)$", in_folders=True),
    # 2027-01-02/yard/03-15-00, 20270102/031500. These may be a date or a serial number instead.
    *_with_any_date(
        rf"DATE{_BELOW}(?:[^/]*?[-_ ])??(?P<clock>{_APART}|\d{{6}}){_AFTER}(?!\.\d){_LAST}(?P<doubtful>)",
        in_folders=True,
    ),
    # Yi: 2027Y01M02D03H/E115M00S60. Dahua's snapshots: 2027-01-02/001/jpg/03/15/00[M]
    _Pattern(
        rf"{_DAY}(?:[-_ T]?|{_BELOW})(?P<clock>\d\d?H?/(?P<kind>E\d)?\d\d[-_./M]\d\d)(?:[S\[][^/]*)?$", in_folders=True
    ),
    # Wyze: 20270102/03/15
    _Pattern(rf"{_DAY}/(?P<clock>\d\d/\d\d)$", in_folders=True),
)
_COMPILED = [(re.compile(pattern.text, re.IGNORECASE), pattern) for pattern in PATTERNS]
_DATE = re.compile(rf"{_DAY}(?!\d{{7}})")
_ANY_DATE = re.compile(r"20\d\d|\d[-_.]\d\d?[-_.]\d\d|\d{6}")
"""A text without this fits no pattern, which spares trying them on each of a card's files."""


@dataclass(frozen=True, slots=True)
class Named:
    """What a path says of its recording's start."""

    readings: dict[str, datetime | None]
    """By the way in which it is read. A time has no zone unless the path gives one. None: it is no time."""
    assumed: tuple[str, ...]
    """The ways that may be taken without evidence, the likeliest first."""
    doubtful: bool
    """Its digits are as likely a serial number or a date. Only another name of its style can show them to be a time."""
    style: tuple[int, bool]
    """Paths of one style, in one folder, are all read in the same way."""
    before: str
    after: str
    """The name's text on each side of the time."""
    camera: str | None


@lru_cache(MAX_FILES)
def read_name(path: Path) -> Named | None:
    """The start that the first fitting pattern finds in an absolute path, or None.

    >>> for moment in read_name(Path("/yard/02-01-2027 3.15.00 PM.mp4")).readings.values(): print(moment)
    2027-01-02 15:15:00
    2027-02-01 15:15:00
    """
    name = path.stem
    whole = f"{path.parent.as_posix()}/{name}"
    texts = [text if _ANY_DATE.search(text) else "" for text in (name, whole)]
    for number, (regex, pattern) in enumerate(_COMPILED):
        if not (text := texts[pattern.in_folders]):
            continue
        for found in _matches(regex, text, pattern):
            fields = found.groupdict()
            if fields.get("end") and not _is_range(fields["clock"], fields["end"]):
                continue
            if not (fields.get("date") or fields.get("unix")):
                return None
            if readings := _readings(fields, pattern):
                before = text[len(text) - len(name) : found.start("clock") if pattern.in_folders else found.start()]
                doubtful = "doubtful" in fields and _looks_like_no_time(before, fields["clock"], readings)
                assumed = (pattern.usual, f"{pattern.usual} {NUMBERED}") if pattern.usual else ()
                style = number, _may_be_number(fields.get("zone"))
                return Named(readings, assumed, doubtful, style, before, text[found.end() :], fields.get("camera"))
    return None


def date_in(text: str) -> date | None:
    """The last date in a text that is written year first."""
    return next(filter(None, (_date(found, YEAR_FIRST) for found in reversed(_DATE.findall(text)))), None)


def _matches(regex: re.Pattern[str], text: str, pattern: _Pattern) -> list[re.Match[str]]:
    """In a name the first time is the start. Of several dated folders, the innermost is the recording's."""
    if not pattern.in_folders:
        return list(regex.finditer(text))
    matches = list[re.Match[str]]()
    while found := regex.search(text, matches[-1].start() + 1 if matches else 0):
        matches.append(found)
    return sorted(matches, key=lambda found: -found.start("date"))


def _readings(fields: dict[str, str], pattern: _Pattern) -> dict[str, datetime | None]:
    if fields.get("unix"):
        return {YEAR_FIRST: datetime.fromtimestamp(int(fields["unix"]), UTC)}
    readings: dict[str, datetime | None] = {}
    zone = _zone(fields.get("zone")) or (UTC if pattern.utc else None)
    clock = _clock(fields["clock"].replace(f"/{fields.get('camera')}/", "/").replace(fields.get("kind") or "", ""))
    no_time: dict[str, datetime | None] = {NUMBERED: None} if "doubtful" in fields else {}
    if clock is None:
        return no_time if fields["clock"].isdigit() else {}
    if fields.get("half") and 1 <= clock.hour <= 12:
        clock = clock.replace(hour=clock.hour % 12 + 12 * (fields["half"].lower() == "p"))
    for order in pattern.orders:
        if day := _date(fields["date"], order):
            if _may_be_number(fields.get("zone")):
                readings[f"{order} {NUMBERED}"] = datetime.combine(day, clock)
            if zone or not _may_be_number(fields.get("zone")):
                readings[order] = datetime.combine(day, clock, zone)
    return readings and readings | no_time


def _looks_like_no_time(before: str, clock: str, readings: dict[str, datetime | None]) -> bool:
    """Whether this is as likely a serial number, or a date of about its folder's year."""
    years = {at.year - earlier for at in readings.values() if at for earlier in (0, 1)}
    days = filter(None, (_date(clock, order) for order in _ANY))
    serial = clock.isdigit() and (clock.startswith("00") or bool(_SERIAL_PREFIX.fullmatch(before)))
    return serial or any(day.year in years for day in days)


def _date(text: str, order: str) -> date | None:
    numbers = re.findall(r"\d+", text)
    if month := re.search(_MONTH, text, re.IGNORECASE):
        numbers.insert(1, str(_MONTHS.index(month[0][:3].lower()) + 1))
    if len(numbers) < 3:
        digits = "".join(numbers)
        year_width = len(digits) - 4
        first, second = (year_width, year_width + 2) if order == YEAR_FIRST else (2, 4)
        numbers = [digits[:first], digits[first:second], digits[second:]]
    parts = dict(zip(order, map(int, numbers), strict=True))
    with suppress(ValueError):
        if parts["y"] >= 2000 or parts["y"] in _SHORT_YEARS:
            return date(2000 + parts["y"] % 100, parts["m"], parts["d"])
    return None


def _clock(text: str) -> time | None:
    hour, minute, *second = map(int, re.findall(r"\d\d?", text))
    with suppress(ValueError):
        return time(hour, minute, sum(second))
    return None


def _is_range(start: str, end: str) -> bool:
    """Whether these are a file's start and end, and not a date and a time."""
    first, last = _clock(start), _clock(end)
    if first is None or last is None:
        return False
    return (datetime.combine(date.min, last) - datetime.combine(date.min, first)).seconds <= _LONGEST_FILE_S


def _may_be_number(zone: str | None) -> bool:
    return bool(re.fullmatch(r"-\d\d[-_]?\d\d", zone or ""))


def _zone(text: str | None) -> timezone | None:
    """None for digits that are no zone's offset."""
    if not text:
        return None
    if not (offset := re.search(r"([-+\u2212])(\d\d?)\D?(\d\d)?$", text)):
        return timezone(timedelta(hours=_ZONE_HOURS.get(text.strip(" _"), 0)))
    hours, minutes = int(offset[2]), int(offset[3] or 0)
    if hours > 14 or minutes not in (0, 30, 45) or (_may_be_number(text) and not hours):
        return None
    return timezone(timedelta(hours=hours, minutes=minutes) * (1 if offset[1] == "+" else -1))
