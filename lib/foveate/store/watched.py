"""The stretches in which each camera was watched. They give a run's progress, and the gaps in every answer."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

from foveate.report import Record, utc_text
from foveate.settings import Camera
from foveate.store.database import Db
from foveate.store.lines import unix_s
from foveate.store.runs import StoredRun

SILENT_S = 10.0
"""A camera was not watched where it has no record for this long, besides what its `fps` and `min_stay` leave out."""
NOT_RUNNING = "foveate was not running"


@dataclass(slots=True)
class Stretch:
    """A row of `stretches` in schema.sql: one file, or one connection to a live camera."""

    run: int
    camera: str
    number: int
    origin: str | None
    origin_start: float
    """The camera's time at the first frame of `origin`."""
    from_frame: int
    to_frame: int
    from_s: float
    to_s: float
    from_utc: float | None
    to_utc: float | None
    reason: str | None = None
    """Why it ended, if a `down` event said so."""

    def last_stamp(self) -> dict[str, Any]:
        """The `camera`, `time` and `utc` of its last record."""
        return {"camera": self.camera, "time": self.to_s} | ({"utc": utc_text(self.to_utc)} if self.to_utc else {})


class Progress:
    """Follows a run's records. It holds each camera's first and last stretch."""

    def __init__(self, db: Db, run: int) -> None:
        self._run = run
        self.first: dict[str, Stretch] = {}
        self.last: dict[str, Stretch] = {}
        for (camera,) in db.execute("SELECT name FROM cameras WHERE run = ?", (run,)):
            for ends, order in (self.first, "ASC"), (self.last, "DESC"):
                query = f"SELECT * FROM stretches WHERE run = ? AND camera = ? ORDER BY number {order} LIMIT 1"
                for row in db.execute(query, (run, camera)):
                    ends[camera] = Stretch(*row)
        self._changed: dict[tuple[str, int], Stretch] = {}
        self._silent_s: dict[str, float] = {}

    def configure(self, cameras: Mapping[str, Camera]) -> None:
        self._silent_s = {name: SILENT_S + 2 * (own.min_stay or 0) + 1 / own.fps for name, own in cameras.items()}

    def note(self, records: Iterable[Record], events: Iterable[Mapping[str, Any]] = ()) -> None:
        """Takes one report. A `down` has the time of the last record before it."""
        downs = {event["camera"]: event for event in events if event["event"] == "down"}
        for record in records:
            if (down := downs.get(record["camera"])) and record["time"] > down["time"]:
                self._end(downs.pop(record["camera"]))
            self._extend(record)
        for down in downs.values():
            self._end(down)

    def take(self) -> dict[tuple[str, int], Stretch]:
        """Copies of the stretches that have changed since the last call."""
        changed, self._changed = self._changed, {}
        return {key: replace(stretch) for key, stretch in changed.items()}

    def _end(self, down: Mapping[str, Any]) -> None:
        if (last := self.last.get(down["camera"])) and last.reason is None:
            last.reason = down.get("reason") or "it was down"
            self._changed[last.camera, last.number] = last

    def _extend(self, record: Record) -> None:
        camera, frame, time_s, origin = record["camera"], record["frame"], record["time"], record.get("origin")
        last, utc = self.last.get(camera), unix_s(record["utc"]) if "utc" in record else None
        same_file = last is not None and origin == last.origin
        if (
            last
            and same_file
            and not (last.reason or record.get("after_gap"))
            and 0 <= time_s - last.to_s <= self._silent_s.get(camera, SILENT_S)
        ):
            last.to_frame, last.to_s, last.to_utc = frame, time_s, utc
            if utc and not last.from_utc:
                last.from_utc = utc - (time_s - last.from_s)
        else:
            start_s = (
                last.origin_start if last and same_file else float(record.get("origin_start", time_s * bool(origin)))
            )
            number = last.number + 1 if last else 0
            last = Stretch(self._run, camera, number, origin, start_s, frame, frame, time_s, time_s, utc, utc)
            self.last[camera] = last
            self.first.setdefault(camera, last)
        self._changed[camera, last.number] = last


def save_stretches(db: Db, changed: Iterable[Stretch]) -> None:
    db.executemany(
        "INSERT INTO stretches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run, camera, number) DO UPDATE"
        " SET (to_frame, to_s, from_utc, to_utc, reason) = (?7, ?9, ?10, ?11, ?12)",
        map(astuple, changed),
    )


def stretches(db: Db, runs: Iterable[int]) -> Iterator[Stretch]:
    """Every stretch of these runs. Those of one run and camera are in order."""
    for run in runs:
        rows = db.execute("SELECT * FROM stretches WHERE run = ? ORDER BY camera, number", (run,))
        yield from (Stretch(*row) for row in rows)


@dataclass(slots=True)
class Gap:
    """A time in which these cameras were not watched."""

    from_utc: float
    to_utc: float
    reason: str
    cameras: list[str]


def gaps(db: Db, runs: Sequence[StoredRun], camera: str | None, from_utc: float, to_utc: float) -> list[Gap]:
    """The gaps between two times, oldest first. Those that several cameras share are given once.

    Either time may be infinite. The history of a live camera lasts until now, and that of files until their end.
    """
    live = {run.id: run.live for run in runs}
    watched: dict[str, list[tuple[float, float, str | None, int]]] = {}
    for run in runs:
        present = (name for name, own in run.summary()["cameras"].items() if own.get("state") != "removed")
        watched |= {name: [] for name in present if camera in (None, name) and run.live}
    rows = db.execute(
        "SELECT camera, from_utc, to_utc, reason, run FROM stretches"
        " WHERE to_utc NOT NULL AND from_utc NOT NULL AND coalesce(camera = ?, 1) ORDER BY from_utc",
        (camera,),
    )
    for name, *stretch in rows:
        if stretch[-1] in live:
            watched.setdefault(name, []).append(tuple(stretch))
    stopped = {run.id for run in runs if run.state != "going"}
    began = min((unix_s(run.summary()["started"]) for run in runs if run.live), default=-math.inf)
    found: list[Gap] = []
    for name, own in watched.items():
        since, why, sure = -math.inf if own or math.isfinite(from_utc) else began, "it was not watched yet", False
        end = time.time() if not own or live[own[-1][-1]] else math.inf
        for start, until, reason, owner in [*own, (end, end, None, 0)]:
            low, high = max(since, from_utc), min(start, to_utc)
            if low < high and math.isfinite(high - low) and (sure or start - since > SILENT_S):
                found.append(Gap(low, high, why, [name]))
            if owner and until >= since:
                since, sure = until, reason is not None or (live[owner] and owner in stopped and until == own[-1][1])
                why = reason or (NOT_RUNNING if live[owner] else "no recording of that time was read")
    return _shared(found)


def extent(db: Db, runs: Sequence[StoredRun], camera: str | None) -> tuple[float | None, float | None, float | None]:
    """The first and the last Unix time that was watched, and the latest time on a camera's own clock."""
    first_utc, last_utc, last_s = db.execute(
        "SELECT min(from_utc), max(to_utc), max(to_s) FROM stretches"
        " WHERE run IN (SELECT value FROM json_each(?)) AND coalesce(camera = ?, 1)",
        (str([run.id for run in runs]), camera),
    ).fetchone()
    return first_utc, last_utc, last_s


def _shared(found: list[Gap]) -> list[Gap]:
    merged: list[Gap] = []
    for gap in sorted(found, key=lambda gap: (gap.reason, gap.from_utc)):
        last = merged[-1] if merged else None
        if (
            last
            and last.reason == gap.reason
            and gap.cameras[0] not in last.cameras
            and max(abs(gap.from_utc - last.from_utc), abs(gap.to_utc - last.to_utc)) <= SILENT_S
        ):
            last.to_utc = max(last.to_utc, gap.to_utc)
            last.cameras += gap.cameras
        else:
            merged.append(gap)
    return sorted(merged, key=lambda gap: gap.from_utc)


def repeats(db: Db, runs: Sequence[StoredRun]) -> list[str]:
    """A sentence for each run of files that has read footage which an earlier one had read."""
    of_files = [run for run in runs if not run.live]
    read: dict[tuple[str, str | None], list[tuple[StoredRun, Stretch]]] = {}
    said = {}
    for run in of_files if len(of_files) > 1 else ():
        cameras = run.summary()["cameras"]
        for stretch in stretches(db, [run.id]):
            earlier = read.setdefault((cameras.get(stretch.camera, {}).get("source", ""), stretch.origin), [])
            for other, same in earlier:
                low = max(own.from_s - own.origin_start for own in (same, stretch))
                if other is not run and low <= min(own.to_s - own.origin_start for own in (same, stretch)):
                    said[run.folder] = (
                        f"The run in {run.folder} read footage that {other.folder or 'the first run'} had read, so its"
                        " finds and counts are here twice. Open that folder by itself, or delete it."
                    )
            earlier.append((run, stretch))
    return list(said.values())
