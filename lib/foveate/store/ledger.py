"""Puts events into the store, each with its topic, its visit and its counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from foveate.store.database import Db
from foveate.store.lines import unix_s
from foveate.store.standing import save_standing
from foveate.store.totals import Addition, save_addition


@dataclass(frozen=True, slots=True)
class Entry:
    """One event of a run, on its way into the store."""

    seq: int
    fields: Mapping[str, Any]
    line: bytes
    raised_utc: float
    additions: list[Addition]


class Topic(NamedTuple):
    """A row of `topics` in schema.sql, without its id."""

    camera: str
    event: str
    class_name: str
    zones: str
    """A sorted JSON list."""
    line: str
    dated: bool


class Ledger:
    """It remembers ids, so use one for one transaction only."""

    def __init__(self, db: Db, run: int, started_utc: float) -> None:
        self._db, self._run, self._started_utc = db, run, started_utc
        self._topics: dict[Topic, int] = {}

    def add(self, entry: Entry) -> None:
        event = entry.fields
        at_utc = unix_s(event["utc"]) if "utc" in event else self._started_utc + event["time"]
        zones = orjson.dumps([event["zone"]] if "zone" in event else sorted(event.get("zones", ()))).decode()
        topic = Topic(
            event["camera"], event["event"], event.get("class", ""), zones, event.get("line", ""), "utc" in event
        )
        visit = self._visit(event, at_utc) if "id" in event else None
        if event["event"] == "relabel":
            self._relabel(visit, event["class"])
        self._db.execute(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self._run, entry.seq, self._topic(topic), visit, at_utc, event["time"], entry.raised_utc, entry.line),
        )
        save_standing(self._db, self._run, event, entry.line)
        for addition in entry.additions:
            save_addition(self._db, self._run, addition)

    def _topic(self, topic: Topic) -> int:
        if topic not in self._topics:
            columns = "camera, event, class, zones, line, dated"
            self._db.execute(f"INSERT OR IGNORE INTO topics ({columns}) VALUES (?, ?, ?, ?, ?, ?)", topic)
            found = self._db.execute(f"SELECT id FROM topics WHERE ({columns}) = (?, ?, ?, ?, ?, ?)", topic)
            self._topics[topic] = found.fetchone()[0]
        return self._topics[topic]

    def _visit(self, event: Mapping[str, Any], at_utc: float) -> int | None:
        db, key = self._db, (event["id"], event["camera"], self._run)
        if not (found := db.execute("SELECT id FROM visits WHERE (track, camera, run) = (?, ?, ?)", key).fetchone()):
            row = *key, at_utc, event["event"] == "start"
            return db.execute("INSERT INTO visits VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        if event["event"] == "end":
            db.execute("UPDATE visits SET open = 0 WHERE id = ?", found)
            note_change(db, found[0], found[0])
        return int(found[0])

    def _relabel(self, visit: int | None, class_name: str) -> None:
        query = "SELECT events.id, topics.* FROM events JOIN topics ON topics.id = topic WHERE visit = ?"
        for event, _, *old in self._db.execute(query, (visit,)).fetchall():
            topic = self._topic(Topic(*old)._replace(class_name=class_name))
            self._db.execute("UPDATE events SET topic = ? WHERE id = ?", (topic, event))


def note_change(db: Db, first_visit: int, last_visit: int) -> None:
    """The parts that hold any of these visits need a new report."""
    db.execute("UPDATE parts SET published = 0 WHERE last_visit >= ? AND first_visit <= ?", (first_visit, last_visit))


def parsed(line: bytes, class_name: str) -> dict[str, Any]:
    """A stored event, with the class that its visit has now."""
    event = orjson.loads(line)
    return event | {"class": class_name} if class_name and event["event"] != "relabel" else event
