"""Searches the stored events.

A search first picks its topics (see schema.sql), and then merges their events, which an index has in order of time.
So its cost depends on the topics and on what is read, and not on the length of the history.
"""

import heapq
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import orjson
from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat

from foveate.sinks.sink import FILE_FIELDS
from foveate.store.database import Db
from foveate.store.ledger import parsed
from foveate.store.runs import StoredRun

PAGE_EVENTS = 50
CHUNK_EVENTS = 50
"""So many events of one topic are fetched at once."""
LAST_ID = 2**63 - 1


class Search(BaseModel):
    """What the events must match."""

    camera: str | None = None
    class_name: str | None = Field(None, alias="class")
    zone: str | None = None
    line: str | None = None
    event: str | None = None
    id: int | None = Field(None, ge=0, le=LAST_ID)
    run: int | None = Field(None, ge=0, le=LAST_ID)
    from_utc: AwareDatetime | None = None
    to_utc: AwareDatetime | None = None
    from_s: FiniteFloat | None = None
    to_s: FiniteFloat | None = None
    before: str | None = Field(None, pattern=r"^-?\d{1,15}(\.\d+)?(e-?\d{1,2})?_\d{1,18}$")
    """The `cursor` of an event: only earlier ones are wanted."""
    after: int | None = Field(None, ge=0, le=LAST_ID)
    """The `newest` of an earlier page: only events that were stored since then are wanted."""
    sightings: bool = False

    def span_utc(self) -> tuple[float, float]:
        low, high = self.from_utc, self.to_utc
        return low.timestamp() if low else -math.inf, high.timestamp() if high else math.inf

    def span_s(self) -> tuple[float, float]:
        return -math.inf if self.from_s is None else self.from_s, math.inf if self.to_s is None else self.to_s


class Match(NamedTuple):
    run: int
    cursor: str
    event: dict[str, Any]


@dataclass(slots=True)
class Page:
    matches: list[Match] = field(default_factory=list)
    newest: int = 0
    """Pass it as `after` to get only later events."""
    rest: str | None = None
    """Pass it as `before` to go on. None if there is nothing more."""


def page(db: Db, wanted: Search) -> Page:
    """The next page of the events that match, newest first."""
    matches = list(islice(search(db, wanted, newest_first=True), PAGE_EVENTS + 1))
    newest = db.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0]
    return Page(matches[:PAGE_EVENTS], newest, matches[-2].cursor if len(matches) > PAGE_EVENTS else None)


def search(db: Db, wanted: Search, newest_first: bool = False) -> Iterator[Match]:
    """Every event that matches, in order of time. No query is left open between two of them."""
    topics, (low, high) = _topics(db, wanted), wanted.span_utc()
    at_utc, _, last = (wanted.before or "inf_0").partition("_")
    high_key = min((high, 0), (float(at_utc), int(last)))
    tests = {"run = :run": wanted.run, "time_s >= :from_s": wanted.from_s, "time_s < :to_s": wanted.to_s}
    values = wanted.model_dump(include={"run", "from_s", "to_s", "id", "after"}) | {"topics": topics}
    values |= {"low": low, "low_id": 0, "high": high_key[0], "high_id": high_key[1]}
    where = " AND ".join(
        [
            "at_utc BETWEEN :low AND :high AND (at_utc, events.id) > (:low, :low_id)",
            "(at_utc, events.id) < (:high, :high_id)",
            *(test for test, value in tests.items() if value is not None),
        ]
    )
    order = "ORDER BY at_utc DESC, events.id DESC" if newest_first else "ORDER BY at_utc, events.id"
    if wanted.id is None and wanted.after is None:
        ids = _merged(db, where, order, values, newest_first)
    else:  # These are few, and other indexes find them. The + keeps SQLite from using that of the topics.
        where += " AND +topic IN (SELECT value FROM json_each(:topics))"
        where += "" if wanted.id is None else " AND visit IN (SELECT id FROM visits WHERE track = :id)"
        where += "" if wanted.after is None else " AND events.id > :after"
        index = "NOT INDEXED" if wanted.id is None else "INDEXED BY events_by_visit"
        ids = (row[0] for row in db.execute(f"SELECT id FROM events {index} WHERE {where} {order}", values).fetchall())
    query = "SELECT run, at_utc, events.line, class FROM events JOIN topics ON topics.id = topic WHERE events.id = ?"
    for event in ids:
        for run, at, line, class_name in db.execute(query, (event,)).fetchall():  # Retention may just have taken it.
            yield Match(run, f"{at!r}_{event}", parsed(line, class_name))


def _topics(db: Db, wanted: Search) -> str:
    """The ids of the topics that match, as a JSON list."""
    tests = {
        "camera = ?": wanted.camera,
        "class = ?": wanted.class_name,
        "line = ?": wanted.line,
        "event = ?": wanted.event,
        "event != ?": None if wanted.sightings else "sighting",
        "? IN (SELECT value FROM json_each(zones))": wanted.zone,
        "dated = ?": True if wanted.from_utc or wanted.to_utc else None,
    }
    given = {test: value for test, value in tests.items() if value is not None}
    rows = db.execute(f"SELECT id FROM topics WHERE {' AND '.join(given) or 1}", list(given.values()))
    return orjson.dumps([topic for (topic,) in rows]).decode()


def _merged(db: Db, where: str, order: str, values: dict[str, Any], newest_first: bool) -> Iterator[int]:
    """The ids of the topics' events, in order. A topic is read further only when its turn comes."""
    sign, bound = (-1, "high") if newest_first else (1, "low")
    events = f"FROM events INDEXED BY events_by_topic WHERE {where}"
    head = f"SELECT events.id {events} AND topic = value {order} LIMIT 1"
    heads = f"SELECT at_utc, first.id, topic FROM json_each(:topics) CROSS JOIN events AS first ON first.id = ({head})"
    heap = [(sign * at, sign * event, topic) for at, event, topic in db.execute(heads, values)]
    heapq.heapify(heap)
    chunk = f"SELECT at_utc, id {events} AND topic = :topic {order} LIMIT {CHUNK_EVENTS}"
    waiting: dict[int, deque[tuple[float, int]]] = {}
    while heap:
        at, event, topic = heapq.heappop(heap)
        yield sign * event
        if not waiting.get(topic):
            place = {"topic": topic, bound: sign * at, f"{bound}_id": sign * event}
            waiting[topic] = deque(db.execute(chunk, values | place))
        if waiting[topic]:
            at, event = waiting[topic].popleft()
            heapq.heappush(heap, (sign * at, sign * event, topic))


def start_picture(db: Db, run: int, event: dict[str, Any]) -> str | None:
    """For an object's event that has no picture of its own, such as a crossing: the close-up of its `start`."""
    if "id" not in event or "picture" in event:
        return None
    first = db.execute(
        "SELECT line FROM events WHERE visit = (SELECT id FROM visits WHERE (track, camera, run) = (?, ?, ?))"
        " ORDER BY id LIMIT 1",
        (event["id"], event["camera"], run),
    ).fetchone()
    return orjson.loads(first[0]).get("picture") if first else None


def names(db: Db, runs: Sequence[StoredRun], kind: str) -> set[str]:
    """Every "camera", "class", "zone" or "line" that the history knows; or the cameras with "undated" events."""
    query = {
        "camera": "SELECT camera FROM topics UNION SELECT name FROM cameras",
        "class": "SELECT class FROM topics UNION SELECT class FROM tallies",
        "zone": "SELECT value FROM topics, json_each(zones) UNION SELECT name FROM tallies WHERE kind = 'zones'",
        "line": "SELECT line FROM topics UNION SELECT name FROM tallies WHERE kind = 'lines'",
        "undated": "SELECT camera FROM topics WHERE NOT dated AND class != ''",
    }[kind]
    drawn = {name for run in runs for (_, own, name), *_ in orjson.loads(run.counters) if own == f"{kind}s"}
    return {name for (name,) in db.execute(query) if name} | drawn


def with_prefix(event: dict[str, Any], prefix: str) -> dict[str, Any]:
    """The event with this in front of the paths of its files."""
    return event | {name: prefix + event[name] for name in FILE_FIELDS if name in event} if prefix else event
