"""Searches a run's events, newest first, in events.jsonl and its archives.

It keeps no index, so it takes no memory however long the run is, and archives can be deleted freely. For speed,
a block or a line that lacks the wanted words is skipped without being parsed.
"""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import orjson
from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat

from foveate.report import utc_text
from foveate.store import folder as disk

BLOCK_BYTES = 1 << 16
PAGE_EVENTS = 50
PAGE_S = 0.3
"""A search that has taken this long answers with what it has, and can be continued."""
_UTC, _UID = re.compile(rb'"utc": ?"([^"]*)'), re.compile(rb'"uid": ?"([^"]*)')
_TIME = re.compile(rb'"time": ?(\d+(?:\.\d+)?(?:e-\d+)?)')


class Search(BaseModel):
    """What the events must match. Sightings are never listed."""

    camera: str | None = None
    class_name: str | None = Field(None, alias="class")
    zone: str | None = None
    line: str | None = None
    event: str | None = None
    id: int | None = Field(None, ge=0, lt=2**63)
    from_utc: AwareDatetime | None = None
    to_utc: AwareDatetime | None = None
    from_s: FiniteFloat | None = None
    to_s: FiniteFloat | None = None
    before: str | None = None
    after: str | None = None
    """The `uid` of an event: only those written before it, or after it, are wanted."""


@dataclass(slots=True)
class Page:
    events: list[dict[str, Any]] = field(default_factory=list)
    newest: str | None = None
    """The `uid` of the last event that was written, matching or not. Pass it as `after` to get only later ones."""
    rest: str | None = None
    """Pass it as `before` to go on. None if there is nothing more to search."""


def search(folder: Path, wanted: Search) -> Page:
    """The next page of the run's events that match."""
    page, test, deadline_s = Page(), _Test(wanted), None
    for block in _between(_blocks(folder), wanted.before, wanted.after):
        deadline_s = deadline_s or time.monotonic() + PAGE_S
        page.newest = page.newest or _uid(block[max(block.rfind(b'"uid"'), 0) :])
        for event in test.matches(block):
            page.events.append(event)
            if len(page.events) == PAGE_EVENTS:
                page.rest = event.get("uid")
                return page
        if time.monotonic() > deadline_s and (rest := _uid(block)):
            page.rest = rest
            break
    return page


class _Span(NamedTuple):
    pattern: re.Pattern[bytes]
    parse: Callable[[bytes], Any]
    low: Any
    high: Any

    def meets(self, lines: bytes) -> bool:
        """Whether any of these lines is of a time from `low` up to `high`."""
        return any(self.low <= at < self.high for at in map(self.parse, self.pattern.findall(lines)))


class _Test:
    def __init__(self, wanted: Search) -> None:
        self._fields = wanted.model_dump(
            include={"camera", "class_name", "line", "event", "id"}, exclude_none=True, by_alias=True
        )
        self._zone = wanted.zone
        self._words = [orjson.dumps(value) for value in (*self._fields.values(), wanted.zone) if value is not None]
        # Every UTC has the same form, so text compares as time does.
        low, high = (moment and utc_text(moment.timestamp()).encode() for moment in (wanted.from_utc, wanted.to_utc))
        self._spans = [_Span(_UTC, bytes, low or b"", high or b"~")] if low or high else []
        if wanted.from_s is not None or wanted.to_s is not None:
            self._spans.append(
                _Span(_TIME, float, wanted.from_s or 0, math.inf if wanted.to_s is None else wanted.to_s)
            )

    def matches(self, block: bytes) -> Iterator[dict[str, Any]]:
        """The events of these lines that match, last first."""
        if not all(word in block for word in self._words) or not all(span.meets(block) for span in self._spans):
            return
        lines = block.splitlines()
        for word in self._words:
            lines = [line for line in lines if word in line]
        for span in self._spans:
            lines = list(filter(span.meets, lines))
        for line in reversed(lines):
            with suppress(ValueError, TypeError, KeyError):  # `foveate review` reports damaged lines.
                event = orjson.loads(line)
                if (
                    event["event"] != "sighting"
                    and event.items() >= self._fields.items()
                    and self._zone in (None, event.get("zone"), *event.get("zones", ()))
                ):
                    yield event


def _uid(lines: bytes) -> str | None:
    found = _UID.search(lines)
    return found[1].decode(errors="replace") if found else None


def _between(blocks: Iterator[bytes], before: str | None, after: str | None) -> Iterator[bytes]:
    """The blocks, cut to the lines that lie between the events with these two uids."""
    for block in blocks:
        if before:
            if (at := block.find(orjson.dumps(before))) < 0:
                continue
            block, before = block[: block.rfind(b"\n", 0, at) + 1], None
        if after and (at := block.find(orjson.dumps(after))) >= 0:
            yield block[block.find(b"\n", at) + 1 :]
            return
        yield block


def _blocks(folder: Path) -> Iterator[bytes]:
    # The archives are listed once the current log is open, so a rotation in between may repeat events but skips none.
    with suppress(FileNotFoundError), (folder / disk.EVENTS).open("rb") as file:
        yield from _backwards(file)
    for path in reversed(disk.parts(folder, disk.EVENTS)[:-1]):
        with suppress(FileNotFoundError), path.open("rb") as file:
            yield from _backwards(file)


def _backwards(file: BinaryIO) -> Iterator[bytes]:
    """A log's whole lines in blocks, from its end."""
    end, carried = file.seek(0, 2), b""
    while end:
        start = file.seek(max(end - BLOCK_BYTES, 0))
        data = file.read(end - start) + carried
        first = (data.find(b"\n") + 1 or len(data)) if start else 0
        yield data[first : data.rfind(b"\n") + 1]
        end, carried = start, data[:first]
