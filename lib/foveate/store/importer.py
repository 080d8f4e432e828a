"""Reads a run's logs into the store: a folder of version 1, or one that has lost its store. It changes no log."""

import csv
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from foveate.engine.memory import blank
from foveate.errors import UsageError
from foveate.report import Event
from foveate.sinks.sink import to_json, to_lines
from foveate.store import folder as disk
from foveate.store import lines
from foveate.store.database import VERSION, Database, Db
from foveate.store.ledger import Entry, Ledger
from foveate.store.lines import checked, unix_s
from foveate.store.memories import save_memories
from foveate.store.runs import StoredRun, add_run, remove_run, runs
from foveate.store.totals import Addition, Count, Totals, save_addition
from foveate.store.watched import Progress, Stretch, save_stretches

KEPT_COPY = "finds.before-damage.csv"

Fields = dict[str, Any]


def import_runs(database: Database, damaged: Callable[[UsageError], None]) -> None:
    """Imports each run in the store's folder that the store lacks, or whose logs an old release has since added to."""
    with database.reading() as db:
        known = {run.folder: run for run in runs(db)}
    dated = sorted(folder for folder in database.root.glob(disk.DATED) if not (folder / disk.STORE).exists())
    for name in "", *(folder.name for folder in dated):
        folder, run = database.root / name, known.get(name)
        whole = run and not run.deleted_until_utc and (folder / disk.EVENTS).exists()
        changed = run and whole and run.imported not in (None, sizes(folder))
        if (not run or changed) and (folder / disk.SUMMARY).exists():
            try:
                with database.writing() as db:
                    if run:
                        remove_run(db, run.id)
                        db.execute("DELETE FROM parts")
                    _Import(db, folder, name).run()
            except UsageError as error:
                damaged(error)


def sizes(folder: Path) -> str:
    """Tells whether a run's logs have changed since they were imported."""
    return " ".join(str(disk.size_of(folder / name)) for name in (disk.EVENTS, disk.GROUND, disk.VERDICTS))


class _Import:
    def __init__(self, db: Db, folder: Path, name: str) -> None:
        self._db, self._folder, self._sizes = db, folder, sizes(folder)
        self._summary = summary = _summary_of(folder)
        state = "done" if summary["finished"] else "stopped" if summary.get("closed") else "going"
        self._run: StoredRun = add_run(db, name, summary, state)
        self._started_utc = unix_s(summary["started"])
        self._ledger, self._totals = Ledger(db, self._run.id, self._started_utc), Totals(db, self._run)
        self._seq, self._damage = 0, list[str]()
        self._open: dict[tuple[str, int, str | None], Fields] = {}
        """The `start` or `enter` of each visit or stay that has not ended, by camera, id and zone."""
        self._stamps: dict[str, Fields] = {}
        """The latest time of each camera."""
        self._connections: dict[str, list[Stretch]] = {}
        self._highest_ids: Counter[str] = Counter()

    def run(self) -> None:
        db, run, folder = self._db, self._run.id, self._folder
        cameras = [(run, name, os.fsencode(own["source"])) for name, own in self._summary["cameras"].items()]
        db.executemany("INSERT INTO cameras (run, name, source) VALUES (?, ?, ?)", cameras)
        for period in self._periods():
            logs = folder / disk.ARCHIVE / period if period else folder
            for event in checked([logs / disk.EVENTS], lines.Event):
                self._add(event)
            ground = ((run, period, to_json(line)) for line in checked([logs / disk.GROUND], lines.Ground))
            db.executemany("INSERT INTO ground VALUES (NULL, ?, ?, ?)", ground)
            if self._run.live:
                own = [logs / disk.EVENTS, *(folder / kind / period for kind in disk.MEDIA if period)]
                ended_utc = max((path.stat().st_mtime for path in own if path.exists()), default=self._started_utc)
                row = run, period, ended_utc, self._seq
                db.execute("INSERT INTO periods (run, name, ended_utc, seq, compressed) VALUES (?, ?, ?, ?, 1)", row)
        self._add_stretches()
        self._end_visits()
        db.execute("UPDATE periods SET seq = ? WHERE (run, name) = (?, '')", (self._seq, run))
        self._add_counts()
        self._add_verdicts()
        self._check_tracks()
        values = self._seq, self._sizes, orjson.dumps(self._damage), run
        db.execute("UPDATE runs SET (seq, imported, damage) = (?, ?, ?) WHERE id = ?", values)

    def _periods(self) -> list[str]:
        """A period that a full disk kept from being archived has only pictures. The last logs have no period."""
        kinds = (disk.ARCHIVE, *disk.MEDIA) if self._run.live else ()
        return [*sorted({path.name for kind in kinds for path in self._folder.glob(f"{kind}/*") if path.is_dir()}), ""]

    def _add(self, event: Fields) -> None:
        self._seq += 1
        try:
            additions = self._totals.add(event)
            self._ledger.add(Entry(self._seq, event, to_json(event), self._started_utc, additions))
            self._follow(event)
        except (LookupError, TypeError, ValueError) as error:
            raise UsageError(
                f"{self._folder / disk.EVENTS} is damaged: a `{event['event']}` at {event['time']} s lacks {error}."
            ) from None

    def _follow(self, event: Fields) -> None:
        camera, kind = event["camera"], event["event"]
        self._note_ids(camera, event.get("id", 0))
        if kind in ("start", "enter"):
            self._open[camera, event["id"], event.get("zone")] = event
        elif kind in ("end", "leave"):
            self._open.pop((camera, event["id"], event.get("zone")), None)
        if event["time"] >= self._stamps.get(camera, event)["time"]:
            self._stamps[camera] = {key: event[key] for key in ("camera", "time", "utc") if key in event}
        if not self._run.live or "utc" not in event:
            return
        own, at_s, utc = self._connections.setdefault(camera, []), event["time"], unix_s(event["utc"])
        if kind == "up" or (not own and kind != "down"):
            own.append(Stretch(self._run.id, camera, len(own), None, 0, 0, 0, at_s, at_s, utc, utc))
        elif own and own[-1].reason is None:
            own[-1].to_s, own[-1].to_utc = at_s, utc
            own[-1].reason = event.get("reason") or "it was down" if kind == "down" else None

    def _note_ids(self, camera: str, *ids: int) -> None:
        self._highest_ids[camera] = max(self._highest_ids[camera], *ids, 0)

    def _add_stretches(self) -> None:
        """A site's frame records may take terabytes, so its `up` and `down` events stand in for them."""
        if self._run.live:
            ended_utc = self._started_utc + self._summary["seconds"]
            for camera, own in self._connections.items():
                if own and own[-1].reason is None and (longer_s := ended_utc - (own[-1].to_utc or 0)) > 0:
                    own[-1].to_s, own[-1].to_utc = round(own[-1].to_s + longer_s, 3), ended_utc
                    self._stamps[camera] = own[-1].last_stamp()
                save_stretches(self._db, own)
            return
        progress, frames = Progress(self._db, self._run.id), Counter[str]()
        for record in disk.read_lines(self._folder / disk.FRAMES):
            with suppress(LookupError, TypeError, ValueError):
                progress.note([record])
                frames[record["camera"]] += 1
                self._note_ids(record["camera"], *(one["id"] for one in record["objects"]))
        save_stretches(self._db, progress.take().values())
        self._stamps |= {camera: last.last_stamp() for camera, last in progress.last.items()}
        if self._run.state == "going":  # After a kill, the summary is seconds older than the logs.
            for name, camera in self._summary["cameras"].items():
                missed = camera.get("missed_share", 0) * camera.get("frames", 0) / max(frames[name], 1)
                camera |= {"frames": frames[name], "missed_share": round(min(missed, 1), 4)}
            self._db.execute("UPDATE runs SET summary = ? WHERE id = ?", (to_json(self._summary), self._run.id))

    def _end_visits(self) -> None:
        """Those that a kill left open are cut off. If the run is resumed, its log gets these events too."""
        endings = []
        for first in sorted(self._open.values(), key=lambda event: event["event"] == "start"):
            stamp = self._stamps[first["camera"]]
            kind, length = ("end", "duration") if first["event"] == "start" else ("leave", "dwell")
            fields = {key: value for key, value in first.items() if key != "uid"} | stamp
            fields |= {"event": kind, length: round(stamp["time"] - first["time"], 3), "cut_off": True}
            endings.append(Event(fields).fields)
        if self._run.state == "done":
            return
        if self._run.fingerprint:
            save_memories(self._db, self._run.id, {name: blank(n + 1) for name, n in self._highest_ids.items()})
        for event in endings:
            self._add(event)
        row = self._run.id, disk.EVENTS, disk.whole_lines_size(self._folder / disk.EVENTS), to_lines(endings)
        self._db.execute("INSERT INTO logs VALUES (?, ?, ?, ?)", row)

    def _add_counts(self) -> None:
        """counts.csv outlasts the events that retention has deleted, and after a kill it lags behind them."""
        if not self._summary.get("retention"):
            return
        query = (
            "SELECT coalesce(sum(count), 0) FROM tallies JOIN counts ON id = tally"
            " WHERE (run, camera, kind, name, class, direction, dated, quarter) = (?, ?, ?, ?, ?, ?, ?, ?)"
        )
        for count, dated, quarter, total in _csv_counts(self._folder / disk.COUNTS):
            (known,) = self._db.execute(query, (self._run.id, *count, dated, quarter)).fetchone()
            if total > known:
                addition = Addition(count, self._summary["started"], dated, quarter, total - known)
                save_addition(self._db, self._run.id, addition)

    def _add_verdicts(self) -> None:
        unreadable: list[int] = []
        found = checked([self._folder / disk.VERDICTS], lines.Judgement, lambda _, number: unreadable.append(number))
        self._db.executemany("INSERT INTO verdicts VALUES (NULL, ?, ?)", ((self._run.id, to_json(x)) for x in found))
        if unreadable:
            self._damage.append(
                f"{len(unreadable)} of the lines in {disk.VERDICTS} can't be read (the first is line {unreadable[0]}),"
                " so verdicts or notes may be missing. Fix or delete those lines."
            )

    def _check_tracks(self) -> None:
        """Whether a finished run counted more tracks than its events hold. Retention deletes events on purpose."""
        if not self._summary["finished"] or self._summary.get("retention"):
            return
        lost = Counter({name: sum(camera["found"].values()) for name, camera in self._summary["cameras"].items()})
        for count, total in self._totals.numbers.items():
            lost[count.camera] -= total * (count.kind == "found")
        if missing := (+lost).total():
            self._damage.append(
                f"{disk.EVENTS} lacks {missing} of the tracks that the run confirmed, so finds are missing here and in"
                " the exports. Restore it from a copy, or run again."
            )
            if not (self._folder / KEPT_COPY).exists():
                with suppress(OSError):
                    shutil.copy(self._folder / "finds.csv", self._folder / KEPT_COPY)


def _summary_of(folder: Path) -> Fields:
    try:
        summary = orjson.loads((folder / disk.SUMMARY).read_bytes().decode("utf-8-sig"))
        if (version := summary["version"]) in range(1, VERSION + 1):
            lines.Summary.model_validate(summary)
            return dict(summary)
    except (OSError, ValueError, TypeError, KeyError):
        raise UsageError(f"{folder} is not a run: it has no readable {disk.SUMMARY}.") from None
    raise UsageError(f"{folder} has records of version {version}. Use the foveate that wrote it.")


def _csv_counts(path: Path) -> Iterator[tuple[Count, bool, int, int]]:
    """Each row that can be read: what it counts, whether it is dated, its quarter hour, and its total."""
    with suppress(FileNotFoundError), path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        for row in csv.reader(file):
            with suppress(ValueError):
                utc, time_s, camera, zone, line, class_name, direction, total = (cell.removeprefix("'") for cell in row)
                count = Count(camera, "zones" if zone else "lines", zone or line, class_name, direction)
                yield count, bool(utc), int(unix_s(utc) if utc else float(time_s)), int(total)
