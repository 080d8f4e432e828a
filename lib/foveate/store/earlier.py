"""Finds and reads the folder of a run that was stopped or killed, so that the same command can resume it."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import orjson
from filelock import BaseFileLock

from foveate.engine.open_visits import OpenVisits
from foveate.report import CameraStatus, Event, Record, Report
from foveate.store import folder as disk
from foveate.store.recovery import drop_cut_line, end_open_visits, running_lock


@dataclass(frozen=True)
class Job:
    """What a run of files was asked to read."""

    frames: dict[str, int | None]
    """About how many each camera has, where that is known."""
    fingerprint: str | None = None
    """The same for runs of the same files with the same settings. A run without one is never resumed."""


@dataclass
class Earlier:
    """The state of the stopped run. After a kill its summary may be seconds old, so positions come from the logs."""

    folder: Path
    summary: dict[str, Any]
    lock: BaseFileLock
    """The folder's lock, already acquired."""
    endings: list[Event]
    """The events that were just added to end the visits that a kill left open."""
    events: list[dict[str, Any]] = field(default_factory=list)
    openings: list[Record] = field(default_factory=list)
    """The first record of each file."""
    first: dict[str, Record] = field(default_factory=dict)
    last: dict[str, Record] = field(default_factory=dict)
    frames: Counter[str] = field(default_factory=Counter)
    found: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    ids: OpenVisits = field(default_factory=OpenVisits)

    def totals(self) -> Report:
        """Its totals, as a report in which no camera has ended yet."""
        cameras = {}
        for name, stored in self.summary["cameras"].items():
            known = {each.name: stored[each.name] for each in fields(CameraStatus) if each.name in stored}
            logged = {"frames": self.frames[name], "time_s": self.last.get(name, {}).get("time", 0.0)}
            status = CameraStatus(**known | logged)
            cameras[name] = replace(status, state="connecting", reason=None, found=dict(self.found[name]))
        totals = {key: self.summary[key] for key in ("detector_calls", "detector_seconds", "provider")}
        return Report(cameras=cameras, **totals)


def take_over(out: Path | None, fingerprint: str) -> Earlier | None:
    """The latest run of this job under `out`, unless that finished, is still going, or can't be read."""
    runs = []
    for folder in disk.runs_in(out or Path("runs")):
        with suppress(OSError, ValueError, LookupError, TypeError):
            summary = orjson.loads((folder / disk.SUMMARY).read_bytes())
            if summary["fingerprint"] == fingerprint:
                runs.append((str(summary["started"]), bool(summary["finished"]), folder))
    if not runs or (latest := max(runs))[1]:
        return None
    folder, lock = latest[2], running_lock(latest[2])
    endings = end_open_visits(folder)
    try:
        lock.acquire()
        return _read(Earlier(folder, orjson.loads((folder / disk.SUMMARY).read_bytes()), lock, endings))
    except (OSError, NotImplementedError, ValueError, LookupError, TypeError):  # A held lock raises TimeoutError.
        lock.release()
        return None


def _read(earlier: Earlier) -> Earlier:
    for name in disk.FRAMES, disk.EVENTS, disk.GROUND:
        drop_cut_line(earlier.folder / name)
    for record in disk.read_lines(earlier.folder / disk.FRAMES):
        camera = record["camera"]
        if camera not in earlier.last or record.get("origin") != earlier.last[camera].get("origin"):
            earlier.openings.append(record)
        earlier.first.setdefault(camera, record)
        earlier.last[camera] = record
        earlier.frames[camera] += 1
        earlier.ids.note_record(record)
    for event in disk.read_lines(earlier.folder / disk.EVENTS):
        earlier.ids.note_event(event)
        earlier.events.append(event)
        if event["event"] == "start":
            earlier.found[event["camera"]][event["class"]] += 1
    return earlier
