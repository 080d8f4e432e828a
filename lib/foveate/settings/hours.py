"""A rule's `hours` and `days`, as people type them, and whether a moment lies within them."""

import re
from datetime import datetime
from typing import Any

DAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
DAY_MINUTES = 24 * 60
_GROUPS = {"weekdays": "mon-fri", "weekend": "sat-sun", "weekends": "sat-sun"}
_UNTIL = re.compile(r" ?(?:[-\N{EN DASH}\N{EM DASH}]|\bto\b) ?")
_TIME = re.compile(r"(\d\d?)(?:[:.h]?([0-5]\d))?(?::00)? ?(?:([ap])\.?m\.?)?")


def hours_text(typed: Any) -> str:
    """Raises ValueError.

    >>> hours_text("10pm to 6.30 AM"), hours_text("8-24")
    ('22:00-06:30', '08:00-00:00')
    """
    times = [_minute_of(part) for part in _UNTIL.split(" ".join(str(typed).lower().split()))]
    if len(times) != 2 or None in times:
        raise ValueError("write one stretch of the day, from one time to another, like 22:00-06:00")
    return "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in times if minute is not None)


def day_names(typed: Any) -> list[str]:
    """Raises ValueError.

    >>> day_names("Saturday, sun-tue")
    ['mon', 'tue', 'sat', 'sun']
    """
    chosen: set[int] = set()
    for part in (",".join(map(str, typed)) if isinstance(typed, list | tuple) else str(typed)).lower().split(","):
        if part := " ".join(part.split()):
            ends = [_day_of(name) for name in _UNTIL.split(_GROUPS.get(part, part), 1)]
            chosen |= {(ends[0] + n) % 7 for n in range((ends[-1] - ends[0]) % 7 + 1)}
    return [DAYS[day][:3] for day in sorted(chosen)]


def within(hours: str | None, days: list[str] | None, local: datetime) -> bool:
    """Whether a clock that shows this is within them. A stretch over midnight belongs to the day on which it begins."""
    start, end = (int(time[:2]) * 60 + int(time[3:]) for time in (hours or "00:00-00:00").split("-"))
    days_later, minutes_in = divmod(local.hour * 60 + local.minute - start, DAY_MINUTES)
    began_on = DAYS[(local.weekday() + days_later) % 7][:3]
    return minutes_in < ((end - start) % DAY_MINUTES or DAY_MINUTES) and (not days or began_on in days)


def _minute_of(text: str) -> int | None:
    if not (found := _TIME.fullmatch(text)) or (found[3] and not 1 <= int(found[1]) <= 12):
        return None
    hour = int(found[1]) % 12 + 12 * (found[3] == "p") if found[3] else int(found[1])
    minute = hour * 60 + int(found[2] or 0)
    return minute % DAY_MINUTES if minute <= DAY_MINUTES else None


def _day_of(name: str) -> int:
    days = [number for number, day in enumerate(DAYS) if day.startswith(name.rstrip("."))]
    if len(days) != 1:
        raise ValueError("name the days in English, like [fri, sat] or mon-fri")
    return days[0]
