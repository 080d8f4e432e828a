"""A run folder read back, finished or not: what the report and the review show, and what the exports hold."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from foveate.geo.fleet import Find, merge_finds
from foveate.outputs import exports
from foveate.outputs import folder as disk
from foveate.outputs.lines import Event, Ground, checked, later
from foveate.outputs.pages.html import page
from foveate.outputs.verdicts import read_verdicts

ARCHIVED_EVENT_BYTES = 8 << 20
"""How much of a live run's rotated events is read: about 10,000 visits. It keeps stopping quick."""
PATH_POINTS = 2000
RUNNING_S = 15.0
"""A run that is going rewrites its summary more often than this."""


class Results:
    """Each part is read again only when its files have changed. Any thread may ask."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[str, tuple[str, Any]] = {}
        self._reading, self._publishing = threading.Lock(), threading.Lock()
        self._published = self._mapped = ""

    def summary(self) -> dict[str, Any]:
        return dict(orjson.loads((self.folder / disk.SUMMARY).read_bytes()))

    def shown(self, known: dict[str, str] | None = None) -> dict[str, Any]:
        """What a page shows, less the parts of which it has the `known` versions."""
        summary, known = self.summary(), known or {}
        (finds_version, events), (verdicts_version, verdicts) = self._events(), self._verdicts()
        ground_version, ground = self._cached("ground", [*self._ground_logs(), self._areas_path()], self._read_ground)
        versions = {"finds": finds_version, "ground": ground_version, "verdicts": finds_version + verdicts_version}
        fresh = time.time() - (self.folder / disk.SUMMARY).stat().st_mtime < RUNNING_S
        shown = {"summary": summary, "running": fresh and not summary["finished"], "versions": versions}
        if known.get("finds") != versions["finds"]:
            shown |= events | {"finds": [_shown(find) for find in events["finds"]]}
        if known.get("ground") != versions["ground"]:
            shown["ground"] = ground
        if known.get("verdicts") != versions["verdicts"]:
            judged = (find for find in events["finds"] if not verdicts.keys().isdisjoint(find.members))
            shown["verdicts"] = {find.key: find.verdict(verdicts) for find in judged}
        return shown

    def publish(self) -> None:
        """Bring the exports and report.html up to date."""
        with self._publishing:
            (finds_version, events), (verdicts_version, verdicts) = self._events(), self._verdicts()
            ground_version = _version(self._ground_logs())
            version = f"{finds_version} {verdicts_version} {ground_version} {self.summary()['finished']}"
            if version == self._published:
                return
            try:
                # Uniting the ground is most of the work, and no verdict changes it.
                exports.write_exports(self.folder, events["finds"], verdicts, ground=ground_version != self._mapped)
                self._mapped = ground_version
            finally:  # On Windows, a spreadsheet that has an export open must not cost the report.
                disk.replace(self.folder / disk.REPORT, page("report", self.shown()))
            self._published = version

    def _cached(self, name: str, paths: list[Path], read: Callable[[], Any]) -> tuple[str, Any]:
        with self._reading:
            version = _version(paths)
            if name not in self._read or self._read[name][0] != version:
                self._read[name] = version, read()
            return self._read[name]

    def _verdicts(self) -> tuple[str, dict[str, Any]]:
        return self._cached("verdicts", [self.folder / disk.VERDICTS], lambda: read_verdicts(self.folder))

    def _events(self) -> tuple[str, dict[str, Any]]:
        logs = disk.parts(self.folder, disk.EVENTS)
        return self._cached("events", logs[-2:], lambda: _read_events(logs))

    def _ground_logs(self) -> list[Path]:
        return disk.parts(self.folder, disk.GROUND)

    def _areas_path(self) -> Path:
        return self.folder / exports.GROUND[0]

    def _read_ground(self) -> dict[str, Any]:
        paths = defaultdict(list)
        for line in checked(self._ground_logs(), Ground):
            paths[line["camera"]].append(line["position"])
        thinned = {camera: [*path[: -1 : len(path) // PATH_POINTS + 1], path[-1]] for camera, path in paths.items()}
        areas = []
        with suppress(OSError, ValueError, LookupError, TypeError):  # Then `publish` writes it anew.
            areas = orjson.loads(self._areas_path().read_bytes())["features"]
        return {"paths": thinned, "areas": areas}


def _version(paths: list[Path]) -> str:
    marks = []
    for path in paths:
        with suppress(FileNotFoundError):
            stat = path.stat()
            marks.append((stat.st_size, stat.st_mtime_ns))
    return f"{hash(tuple(marks)):x}"


def _read_events(logs: list[Path]) -> dict[str, Any]:
    first, size = len(logs) - 1, 0
    while first and size < ARCHIVED_EVENT_BYTES:
        first -= 1
        with suppress(FileNotFoundError):
            size += logs[first].stat().st_size
    events = list(checked(logs[first:], Event))
    outages: dict[str, list[list[float | None]]] = {}
    for event in (event for event in events if event["event"] in ("down", "up")):
        spans = outages.setdefault(event["camera"], [])
        down = bool(spans) and spans[-1][1] is None
        if event["event"] == "down" and not down:
            spans.append([event["time"], None])
        elif event["event"] == "up" and down:
            spans[-1][1] = event["time"]
    return {"finds": merge_finds(events), "outages": outages, "left_out": first > 0}


def _shown(find: Find) -> dict[str, Any]:
    """A find, at the time when its best track began."""
    best, duration_s = find.best, find.best.get("duration", 0)
    shown = {name: best[name] for name in ("class", "score", "camera")}
    shown |= {
        name: best[name] for name in ("picture", "view", "origin", "zones", "still", "duration") if best.get(name)
    }
    if best.get("utc"):
        shown["utc"] = later(best["utc"], -duration_s)
    shown |= {"keys": find.members, "cameras": find.cameras, "confirmed": find.confirmed, "geo": find.geo}
    began_s = best["time"] - duration_s
    return shown | {"time": max(round(began_s, 2), 0)} | exports.in_its_file(best, began_s)
