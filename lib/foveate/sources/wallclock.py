"""When a recording began, from its name or its header, and the times that `from` and `to` are written in."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

_DATE = r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
_TIME = r"(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)(?:\d{3})?(?!\d)(Z\b)?"
_IN_NAME = re.compile(rf"{_DATE}(?:[-_ T.]{{1,3}}| at )?{_TIME}")
_IN_FOLDER_AND_NAME = re.compile(rf"{_DATE}/(?:[^/]*/){{0,3}}(?=\d\d\D){_TIME}[^/]*$")
"""Six digits in a row are more often a serial number, so here the time must have separators."""
_OFFSET = re.compile(r"(\d{1,9}:)?(\d{1,9}:)?\d{1,12}(\.\d+)?")


def zone_of(name: str) -> tzinfo:
    """A time zone by its IANA name in any letter case, or by an offset. Raises ValueError for any other text.

    >>> zone_of("europe/berlin").key, zone_of("UTC+5:30").utcoffset(None).seconds / 3600
    ('Europe/Berlin', 5.5)
    """
    if offset := re.fullmatch(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?", name.strip(), re.IGNORECASE):
        with suppress(ValueError):
            return datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo or UTC
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    for known in available_timezones():
        if known.lower() == name.strip().lower().replace(" ", "_"):
            return ZoneInfo(known)
    raise ValueError("it is not a time zone: write it like Europe/Berlin, UTC or +05:30")


def named_time(path: Path) -> datetime | None:
    """The date and time in a recorder's file name. The date may be a folder's name. It has no zone, unless it is UTC.

    >>> print(named_time(Path("ch01_20270102_031500.mp4")), named_time(Path("2027-01-02/001/03.15.00-03.30.00.dav")))
    2027-01-02 03:15:00 2027-01-02 03:15:00
    """
    for found in (*_IN_NAME.finditer(path.stem), *_IN_FOLDER_AND_NAME.finditer(path.as_posix())):
        year, month, day, hour, minute, second = map(int, found.groups()[:6])
        in_utc = found[7] or path.name.startswith("PXL_")  # Pixel phones name their files in UTC.
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC if in_utc else None)
    return None


def header_time_s(creation_time: str) -> float | None:
    """A container's `creation_time` as Unix time. A camera whose clock was never set gives 1904 or 1970."""
    with suppress(ValueError):
        if (created := datetime.fromisoformat(creation_time)).year > 1980:
            return unix_s(created, UTC)
    return None


def start_time_s(named: datetime | None, header_s: float | None, zone: tzinfo | None) -> tuple[float | None, bool]:
    """A recording's start as Unix time, and whether this machine's time zone had to be assumed for it.

    The name comes first, as a header may hold local time, or the time of an export.
    """
    if named is None:
        return header_s, False
    if zone is None and named.tzinfo is None and header_s is not None:
        ahead_s = unix_s(named, UTC) - header_s  # Where both are right, this is the recorder's zone.
        zone_s = round(ahead_s / 900) * 900
        if 0 < abs(zone_s) <= 14 * 3600 and abs(ahead_s - zone_s) <= 5:
            return header_s, False
    return unix_s(named, zone), zone is None and named.tzinfo is None


def unix_s(moment: datetime, zone: tzinfo | None) -> float:
    """Its Unix time. A datetime with no zone is taken to be in `zone`, or with None in this machine's zone."""
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def parse_time(text: str) -> float | datetime:
    """Seconds from the start of a recording, or a date and time. Raises ValueError for any other text.

    >>> parse_time("90"), parse_time("1:02:03.5"), parse_time("2027/1/2 3:15")
    (90.0, 3723.5, datetime.datetime(2027, 1, 2, 3, 15))
    """
    text = " ".join(text.split())
    if _OFFSET.fullmatch(text):
        return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))
    text = re.sub(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", lambda date: "{}-{:0>2}-{:0>2}".format(*date.groups()), text)
    with suppress(ValueError):
        if 1980 < (moment := datetime.fromisoformat(re.sub(r"(?<=[ T])(?=\d:)", "0", text.upper()))).year < 3000:
            return moment
    raise ValueError("write it as seconds from the start, as H:MM:SS, or year first like '2027-01-02 03:15'")
