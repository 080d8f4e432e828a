"""What each event counts as, and a run's totals: of what was found, and of each zone, line and rule."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from foveate.report import utc_text
from foveate.settings import Settings
from foveate.store.database import Db
from foveate.store.lines import unix_s
from foveate.store.runs import StoredRun

QUARTER_S = 900
DIRECTIONS = {"zones": ("in", "out"), "lines": ("left", "right")}

Fields = Mapping[str, Any]
Place = tuple[str, str, str]
"""A camera, "zones", "lines" or "alerts", and a name."""


class Count(NamedTuple):
    """What one event adds to."""

    camera: str
    kind: str
    """One of "zones", "lines", "alerts" and "found"."""
    name: str
    class_name: str
    direction: str


@dataclass(frozen=True, slots=True)
class Addition:
    count: Count
    since: str
    """When the zone, line or rule began to count. One that is drawn anew under an old name has its own totals."""
    dated: bool
    quarter: int
    """The start of its quarter hour: in Unix time if `dated`, and else on the camera's clock."""
    number: int


def counted(event: Fields) -> Count | None:
    """Returns what this line of events.jsonl counts as, if anything. A stay that was cut off is no exit."""
    match event["event"]:
        case "cross":
            return Count(event["camera"], "lines", event["line"], event["class"], event["direction"])
        case "enter" | "leave" as kind if not event.get("cut_off"):
            return Count(event["camera"], "zones", event["zone"], event["class"], "in" if kind == "enter" else "out")
        case "alert":
            return Count(event["camera"], "alerts", event["rule"], "", "")
        case "start":
            return Count(event["camera"], "found", "", event["class"], "")
    return None


class Totals:
    """They go on through restarts and reloads, for as long as a zone or line stays where it is."""

    def __init__(self, db: Db, run: StoredRun) -> None:
        self._started, self._live = run.summary()["started"], run.live
        self._places: dict[Place, tuple[Any, str]] = {
            tuple(place): (shape, since) for place, shape, since in orjson.loads(run.counters)
        }
        """Each one's shape, and since when it counts."""
        self._former: dict[Place, str] = {}
        self.numbers: Counter[Count] = Counter()
        rows = db.execute(
            "SELECT camera, kind, name, class, direction, since, total FROM tallies WHERE run = ?", (run.id,)
        )
        for *key, since, total in rows:
            count = Count(*key)
            if count.kind == "found" or not run.live or (count[:3] in self._places and since == self.since(count[:3])):
                self.numbers[count] += total

    def configure(self, settings: Settings, first: bool = False) -> None:
        """Takes the run's settings, `first` when it is new. A camera that is left out keeps its totals."""
        now = self._started if first or not self._live else utc_text(time.time())
        places = {place: own for place, own in self._places.items() if place[0] not in settings.cameras}
        for name, camera in settings.cameras.items():
            for kind, shapes in ("zones", camera.zones), ("lines", camera.lines), ("alerts", camera.alerts):
                for key, points in shapes.items():
                    shape = None if kind == "alerts" else orjson.loads(orjson.dumps(points))
                    old = self._places.get((name, kind, key))
                    places[name, kind, key] = old if old and old[0] == shape else (shape, now)
        self._former |= {place: own[1] for place, own in self._places.items() if places.get(place) != own}
        gone = {place for place in self._places if places.get(place) != self._places[place]}
        self.numbers = Counter({count: total for count, total in self.numbers.items() if count[:3] not in gone})
        self._places = places

    def since(self, place: Place) -> str:
        return self._places[place][1] if place in self._places else self._started

    def places(self) -> list[Place]:
        return list(self._places)

    def json(self) -> bytes:
        return orjson.dumps([(place, *own) for place, own in self._places.items()])

    def add(self, event: Fields, reloaded: bool = False) -> list[Addition]:
        """Counts an event. With `reloaded`, it came with new settings, so a crossing was made on the old line."""
        additions = []
        for count, stamp, number in _changes(event):
            place = count[:3]
            since = self.since(place)
            if place in self._former and (place not in self._places or (reloaded and count.kind == "lines")):
                since = self._former[place]
            elif self._live and stamp is not event and stamp.get("utc", since) < since:
                continue  # It was counted before the zone or line was moved.
            else:
                self.numbers[count] += number
            at_s = unix_s(stamp["utc"]) if "utc" in stamp else stamp["time"]
            additions.append(Addition(count, since, "utc" in stamp, int(at_s // QUARTER_S) * QUARTER_S, number))
        return additions


def _changes(event: Fields) -> Iterator[tuple[Count, Fields, int]]:
    """Each count that an event changes, the event whose time it has, and by how much."""
    if event["event"] == "relabel":
        for earlier in [{**event, "event": "start"}, *event.get("counted", ())]:
            for class_name, number in (event["was"], -1), (event["class"], 1):
                if count := counted({**earlier, "camera": event["camera"], "class": class_name}):
                    yield count, earlier, number
    elif count := counted(event):
        yield count, event, 1


def save_addition(db: Db, run: int, addition: Addition) -> None:
    key = run, *addition.count, addition.since, addition.dated
    columns = "run, camera, kind, name, class, direction, since, dated"
    db.execute(
        f"INSERT INTO tallies ({columns}, total) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        f" ON CONFLICT ({columns}) DO UPDATE SET total = total + excluded.total",
        (*key, addition.number),
    )
    if addition.count.kind in DIRECTIONS:
        db.execute(
            f"INSERT INTO counts SELECT id, ?, ? FROM tallies WHERE ({columns}) = (?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (tally, quarter) DO UPDATE SET count = count + excluded.count",
            (addition.quarter, addition.number, *key),
        )


def all_totals(db: Db, runs: list[StoredRun]) -> list[dict[str, Any]]:
    """The totals of every zone, line and rule that these runs have had, for the report.

    Version 1 did not store shapes, and began a run at each restart, so its live runs are added up by name.
    """
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    query = "SELECT camera, kind, name, class, direction, since, total FROM tallies WHERE run = ? AND kind != 'found'"
    for run in runs:
        by_name = run.live and run.summary()["version"] == 1
        for camera, kind, name, class_name, direction, since, total in db.execute(f"{query} ORDER BY id", (run.id,)):
            row = {"camera": camera, "kind": kind, "name": name, "class": class_name}
            key = *row.values(), by_name or (run.id, since)
            row |= {"since": since} if run.live else {"folder": run.folder}
            row = rows.setdefault(key, row | {"totals": dict.fromkeys(DIRECTIONS.get(kind, [""]), 0)})
            row["totals"][direction] = row["totals"].get(direction, 0) + total
    kinds = [*DIRECTIONS, "alerts"]
    counting = (row for row in rows.values() if any(row["totals"].values()))
    return sorted(counting, key=lambda row: (row["camera"], kinds.index(row["kind"]), row["name"]))
