"""A run folder read back, finished or not: what the report and the review show, and what the exports hold."""

import shutil
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from foveate.exports import maps
from foveate.exports.finds import Reviewed, reviewed, shown
from foveate.geo import appearance
from foveate.geo.fleet import Fields, Find, member_key, merge_finds
from foveate.pages.html import page
from foveate.store import folder as disk
from foveate.store.lines import Event, Ground, checked
from foveate.store.verdicts import Remarks, read_remarks

ARCHIVED_EVENT_BYTES = 8 << 20
"""How much of a live run's rotated events is read: about 10,000 visits. It keeps stopping quick."""
PATH_POINTS = 2000
RUNNING_S = 15.0
"""A run that is going rewrites its summary more often than this."""
COMPARED_PAIRS = 50_000
"""So many comparisons of two pictures are remembered, as finds are merged again whenever events arrive."""
KEPT_COPY = "finds.before-damage.csv"


@dataclass(frozen=True, slots=True)
class Events:
    """What was read of events.jsonl and its archives."""

    lines: list[dict[str, Any]]
    outages: dict[str, list[list[float | None]]]
    """By camera: when it went down, and when it came back."""
    left_out: bool
    """Whether older archives were not read."""
    starts: Counter[str]
    """By camera."""
    passages: dict[str, list[Fields]]
    """The crossings and alerts of each track, by its key."""


class Results:
    """Each part is read again only when its files have changed. Any thread may ask."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[str, tuple[str, Any]] = {}
        self._reading, self._publishing = threading.RLock(), threading.Lock()
        self._published = self._mapped = ""
        self._compare = lru_cache(COMPARED_PAIRS)(self._compare_files)
        self._sent: dict[str, tuple[int, Reviewed, dict[str, Any]]] = {}
        """Each find as pages show it, with the number of the change that last altered it."""
        self._changes: dict[str, int] = {}
        """The number of each version of the finds that a page may have."""

    def summary(self) -> dict[str, Any]:
        return dict(orjson.loads((self.folder / disk.SUMMARY).read_bytes()))

    def unread(self) -> str:
        """What footage a run of files has not read, in a sentence for each camera."""
        return " ".join(self.summary().get("unread", ()))

    def finds(self) -> list[Reviewed]:
        """Every find, in the order in which it is listed."""
        return self._reviewed()[1]

    def shown(self, known: dict[str, str] | None = None) -> dict[str, Any]:
        """The data for a page, without what it already has. `known` is the "versions" of its last answer."""
        summary, known = self.summary(), known or {}
        ground_version = _version([*self._ground_logs(), self._areas_path()])
        fresh = time.time() - (self.folder / disk.SUMMARY).stat().st_mtime < RUNNING_S
        news = {
            "summary": summary,
            "running": fresh and not summary.get("closed", summary["finished"]),
            "damage": self.damage(),
        }
        with self._reading:
            finds_version, finds = self._reviewed()
            if known.get("finds") != finds_version:
                self._cached("sent", finds_version, lambda: self._note_changes(finds_version, finds))
                since, events = self._changes.get(known.get("finds", ""), -1), self._events()[1]
                news["finds"] = [find for change, _, find in self._sent.values() if change > since]
                news |= {"order": list(self._sent), "outages": events.outages, "left_out": events.left_out}
        if known.get("ground") != ground_version:
            news["ground"] = self._cached("ground", ground_version, self._read_ground)[1]
        return news | {"versions": {"finds": finds_version, "ground": ground_version}}

    def damage(self) -> list[str]:
        """A sentence for each sign that the folder has lost finds or verdicts."""
        said = []
        if lost := self._lost_tracks():
            said.append(
                f"{disk.EVENTS} lacks {lost} of the tracks that the run confirmed, so finds are missing here and in the"
                " exports. Restore it from a copy, or run again."
            )
        if numbers := self._remarks()[1].unreadable:
            said.append(
                f"{len(numbers)} of the lines in {disk.VERDICTS} can't be read (the first is line {numbers[0]}), so"
                " verdicts or notes may be missing. Fix or delete those lines."
            )
        return said

    def publish(self) -> None:
        """Bring the exports and report.html up to date."""
        with self._publishing:
            finds_version, finds = self._reviewed()
            ground_version = _version(self._ground_logs())
            summary = self.summary()
            unread = self.unread()
            version = f"{finds_version} {ground_version} {summary['finished']} {unread}"
            ground_version += unread
            if version == self._published:
                return
            try:
                if self._lost_tracks() and not (self.folder / KEPT_COPY).exists():
                    with suppress(FileNotFoundError):
                        shutil.copy(self.folder / "finds.csv", self.folder / KEPT_COPY)
                # Uniting the ground is most of the work, and no verdict changes it.
                maps.write_exports(self.folder, finds, ground_version != self._mapped, unread)
                self._mapped = ground_version
            finally:  # On Windows, a spreadsheet that has an export open must not cost the report.
                disk.replace(self.folder / disk.REPORT, page("report", self.shown()))
            self._published = version

    def _cached(self, name: str, version: str, read: Callable[[], Any]) -> tuple[str, Any]:
        with self._reading:
            if name not in self._read or self._read[name][0] != version:
                self._read[name] = version, read()
            return self._read[name]

    def _remarks(self) -> tuple[str, Remarks]:
        return self._cached("remarks", _version([self.folder / disk.VERDICTS]), lambda: read_remarks(self.folder))

    def _events(self) -> tuple[str, Events]:
        logs = disk.parts(self.folder, disk.EVENTS)
        return self._cached("events", _version(logs[-2:]), lambda: _read_events(logs))

    def _reviewed(self) -> tuple[str, list[Reviewed]]:
        (events_version, events), (remarks_version, remarks) = self._events(), self._remarks()

        def merged() -> list[Find]:
            return merge_finds(events.lines, self._look_different, remarks.splits)

        finds = self._cached("merged", f"{events_version} {remarks.splits}", merged)[1]
        return self._cached("reviewed", events_version + remarks_version, lambda: reviewed(finds, remarks))

    def _note_changes(self, version: str, finds: list[Reviewed]) -> None:
        """Number this version, so that a page is sent only the finds that changed since the one that it has."""
        change = self._changes[version] = max(self._changes.values(), default=0) + 1
        before, self._sent, passages = self._sent, {}, self._events()[1].passages
        for find in finds:
            old = before.get(find.find.key)
            # After a verdict the other finds are the same objects, which spares describing them again.
            same = old and old[1].find is find.find and old[1] == find
            new = old[2] if old and same else shown(find, passages)
            self._sent[find.find.key] = old[0] if old and old[2] == new else change, find, new

    def _look_different(self, a: Fields, b: Fields) -> bool:
        return self._compare(*((event.get("picture", ""), tuple(event["box"])) for event in (a, b)))

    def _compare_files(self, *pictures: tuple[str, tuple[float, ...]]) -> bool:
        paths = [(disk.picture_file(self.folder, name), box) for name, box in pictures]
        both = (appearance.colours(path.read_bytes() if path else b"", box) for path, box in paths)
        return appearance.look_different(*both)

    def _lost_tracks(self) -> int:
        """How many more tracks a finished run counted than its events hold. Retention deletes events on purpose."""
        summary, events = self.summary(), self._events()[1]
        if not summary["finished"] or summary.get("retention") or events.left_out:
            return 0
        counted = {name: sum(camera["found"].values()) for name, camera in summary["cameras"].items()}
        return (Counter(counted) - events.starts).total()

    def _ground_logs(self) -> list[Path]:
        return disk.parts(self.folder, disk.GROUND)

    def _areas_path(self) -> Path:
        return self.folder / maps.GROUND[0]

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


def _read_events(logs: list[Path]) -> Events:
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
    starts = Counter(event["camera"] for event in events if event["event"] == "start")
    passages: dict[str, list[Fields]] = {}
    for event in (event for event in events if event["event"] in ("cross", "alert") and "id" in event):
        passages.setdefault(member_key(event), []).append(event)
    return Events(events, outages, first > 0, starts, passages)
