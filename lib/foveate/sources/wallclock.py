"""Time zones, the time in a header, and the times that `from` and `to` are written in."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_OFFSET = re.compile(r"(\d{1,9}:)?(\d{1,9}:)?\d{1,12}(\.\d+)?")


@cache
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


def header_time_s(creation_time: str) -> float | None:
    """A container's `creation_time` as Unix time. A camera whose clock was never set gives 1904 or 1970."""
    with suppress(ValueError):
        if (created := datetime.fromisoformat(creation_time)).year > 1980:
            return unix_s(created, UTC)
    return None


def unix_s(moment: datetime, zone: tzinfo | None) -> float:
    """Its Unix time. A datetime with no zone is taken to be in `zone`, or with None in this machine's zone."""
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def local_text(utc_s: float, zone: tzinfo | None) -> str:
    """The time as a clock in that zone shows it, or with None one on this machine.

    >>> local_text(1798859700.4, zone_of("Europe/Berlin"))
    '2027-01-02 04:15:00 CET'
    """
    return f"{datetime.fromtimestamp(int(utc_s), UTC).astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"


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
