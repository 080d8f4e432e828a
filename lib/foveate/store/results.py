"""What a folder's report and review show, and what its exports hold. They are queries, so its run may be going.

`out` itself covers all its runs, and a dated folder inside it only its own.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from foveate.exports import maps
from foveate.exports.finds import Reviewed, reviewed
from foveate.exports.grouping import regrouped
from foveate.geo import appearance
from foveate.geo.fleet import OBJECT_EVENTS, Fields, Find, member_key, merge_finds
from foveate.pages.html import page
from foveate.pages.recordings import playable
from foveate.sources.folder import is_photo
from foveate.store import folder as disk
from foveate.store import verdicts
from foveate.store.database import Database, Db
from foveate.store.history import LAST_ID, with_prefix
from foveate.store.ledger import parsed
from foveate.store.memories import visits_so_far
from foveate.store.opening import open_store
from foveate.store.parts import Part, can_have_parts, next_part, numbered, parts_of
from foveate.store.runs import StoredRun, area_file, keep_area, runs, sources
from foveate.store.sent import SentFinds
from foveate.store.summary import combined
from foveate.store.totals import all_totals
from foveate.store.unexamined import unexamined
from foveate.store.watched import repeats, stretches

if TYPE_CHECKING:
    from foveate.store.mapped import Mapped

COMPARED_PAIRS = 50_000
"""So many comparisons of two pictures are remembered, as finds are merged again whenever events arrive."""
WATCHED_EVERY_S = 15
"""While a run goes on and finds nothing, a page is sent its stretches this often."""
PASSAGES = "cross", "alert"
STRETCH_FIELDS = "run", "origin", "origin_start", "from_s", "to_s", "from_utc", "to_utc"


@dataclass(frozen=True, slots=True)
class Visits:
    """The events of the visits that a page holds."""

    by_run: dict[int, list[Fields]]
    passages: dict[str, list[Fields]]
    """The crossings and alerts of each track, by its key."""


@dataclass(frozen=True, slots=True)
class Moment:
    """The store as one transaction sees it."""

    db: Db
    runs: list[StoredRun]
    parts: list[Part]


class Results:
    """Each piece is worked out again only when the store has changed. Any thread may ask."""

    def __init__(self, database: Database, name: str = "", part: int | None = None) -> None:
        """`name` is the folder's in the store. With `part`, these are the results of that earlier part."""
        self.database, self.name, self.part, self.folder = database, name, part, database.root / name
        self._read: dict[str, tuple[str, Any]] = {}
        self._reading, self._publishing = threading.RLock(), threading.Lock()
        self._published = self._mapped = ""
        self._compare = lru_cache(COMPARED_PAIRS)(self._compare_files)
        self._sent = SentFinds()

    @classmethod
    def of(cls, path: Path) -> "Results":
        """Those of a run folder, which is imported if it is of version 1. Raises UsageError."""
        results = cls(*open_store(path))
        results.split()
        return results

    @cached_property
    def map(self) -> "Mapped":
        """It is imported late, as most runs have no map."""
        from foveate.store.mapped import Mapped

        return Mapped(self.database, self.name)

    def summary(self) -> dict[str, Any]:
        with self.database.reading() as db:
            return combined([run.summary() for run in runs(db, self.name)])

    def unread(self) -> str:
        """What footage runs of files have not read, in a sentence for each camera."""
        return " ".join(self.summary().get("unread", ()))

    def videos(self, run: int, camera: str, from_s: float, to_s: float) -> list[tuple[Path, float]]:
        """The files in which a camera was read between two of its times, each with the time of its first frame."""
        query = (
            "SELECT DISTINCT origin, origin_start FROM stretches"
            " WHERE (run, camera) = (?, ?) AND to_s >= ? AND from_s <= ? ORDER BY number"
        )
        with self.database.reading() as db:
            source = sources(db, run).get(camera) if run in (each.id for each in runs(db, self.name)) else None
            rows = db.execute(query, (run, camera, from_s, to_s)).fetchall()
        paths = [(Path(source[0], origin or ""), start_s) for origin, start_s in rows] if source else []
        return [(path, start_s) for path, start_s in paths if not is_photo(path)]

    def damage(self) -> list[str]:
        """A sentence for each sign that the folder has lost something, or has it twice."""
        with self.database.reading() as db:
            own = runs(db, self.name)
            twice = self._cached("repeats", str([(run.id, run.state) for run in own]), lambda: repeats(db, own))[1]
        return [self._prefix(run) + said for run in own for said in orjson.loads(run.damage)] + twice

    def finds(self) -> list[Reviewed]:
        """Every find, in the order in which it is listed."""
        with self.database.reading() as db:
            return self._reviewed(self._moment(db))[1]

    def send_finds(self, sent: SentFinds, most: int) -> list[Reviewed]:
        """Gives `sent` the first `most` finds, and returns them all."""
        with self.database.reading() as db:
            now = self._moment(db)
            version, finds = self._reviewed(now)
            sent.update(version, finds[:most], self._visits(now)[1].passages)
        return finds

    def shown(self, known: dict[str, str] | None = None) -> dict[str, Any]:
        """The data for a page, without what it already has. `known` is the "versions" of its last answer."""
        known = known or {}
        with self._reading, self.database.reading() as db:
            now = self._moment(db)
            summary = combined([run.summary() for run in now.runs])
            news = {
                "summary": summary,
                "unexamined": unexamined(summary, self.has_ground()),
                "running": any(run.is_going(self.database.root) for run in now.runs),
                "damage": self.damage(),
                "deleted_until": max((run.deleted_until_utc or 0 for run in now.runs), default=0),
                "parts": [{"number": each.number, "from": each.from_utc, "to": each.to_utc} for each in now.parts],
                "part": self.part,
            }
            finds_version, finds = self._reviewed(now)
            if known.get("finds") != finds_version:
                self._sent.update(finds_version, finds, self._visits(now)[1].passages)
                news |= self._sent.since(known.get("finds", "")) | {"totals": all_totals(db, now.runs)}
            states = [run.state for run in now.runs]
            watched_version = f"{finds_version} {states} {news['running'] and time.time() // WATCHED_EVERY_S}"
            if known.get("watched") != watched_version:
                own = {run.id: sources(db, run.id) for run in now.runs}
                news |= {"stretches": self._stretches(now), **playable(own, self.folder)}
        ground = self.map.shown(known.get("ground", "")) if self.has_map() else {"version": ""}
        versions = {"finds": finds_version, "ground": ground["version"], "watched": watched_version}
        return news | {"ground": ground, "versions": versions | {"part": str(self.part or "")}}

    def exports(self) -> list[str]:
        """The names of the files that `publish` writes, apart from the report."""
        own = [numbered(name, self.part) for name in maps.FINDS]
        return [*own, *(maps.GROUND if self.has_map() else ()), *(maps.GAPS if self._has_area() else ())]

    def judge(self, change: verdicts.Change) -> bool:
        """Saves a reviewer's change. Returns False if its tracks are of none of these runs. Raises OSError."""
        prefix = "/".join([*change.keys[0].split("/")[:-2], ""])
        with self.database.reading() as db:
            owners = [run for run in runs(db, self.name) if self._prefix(run) == prefix]
        for run in owners:
            verdicts.save(self.database, run, prefix, change)
        return bool(owners)

    def set_area(self, path: Path) -> None:
        """Gives the latest run the search area of this file. Raises UsageError."""
        from foveate.geo.search_area import as_geojson

        with self.database.reading() as db:
            keep_area(self.database.root / runs(db, self.name)[-1].folder, as_geojson(path))

    def publish(self) -> None:
        """Brings the exports and the report up to date."""
        with self._publishing:
            if self.part:
                self._change("UPDATE parts SET published = 1 WHERE (folder, number) = (?, ?)", self.name, self.part)
            else:
                self.split()
            try:
                self._publish()
            except BaseException:
                if self.part:
                    self._change("UPDATE parts SET published = 0 WHERE (folder, number) = (?, ?)", self.name, self.part)
                raise

    def publish_an_earlier_part(self) -> None:
        """Writes the report and the exports of one earlier part that lacks them, or that has changed since."""
        self.split()
        with self.database.reading() as db:
            stale = [part.number for part in parts_of(db, self.name) if not part.published]
        if stale:
            Results(self.database, self.name, stale[-1]).publish()

    def split(self) -> None:
        """Makes earlier parts of the oldest visits, if there are too many for one page."""
        while self.database.writable:
            with self.database.reading() as db:
                part = next_part(db, self.name, runs(db, self.name))
            if part is None:
                return
            self._change("INSERT OR IGNORE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?)", *astuple(part))

    def _publish(self) -> None:
        unread = self.unread()
        with self.database.reading() as db:
            now = self._moment(db)
            finds_version, finds = self._reviewed(now)
        ground_version = f"{self.map.catch_up()} {unread}" if self.has_map() else ""
        version = f"{finds_version} {ground_version} {[run.state for run in now.runs]}"
        if version == self._published:
            return
        try:
            maps.write_finds(self.folder, finds, unread, self.part)
            # Uniting the ground is most of the work, and no verdict changes it.
            if ground_version and ground_version != self._mapped:
                self.map.export(self.folder, unread)
            self._mapped = ground_version
        finally:  # On Windows, a spreadsheet that has an export open must not cost the report.
            report = page("report", self.shown() | {"exports": self.exports()})
            disk.replace(self.folder / numbered(disk.REPORT, self.part), report)
        self._published = version

    def has_ground(self) -> bool:
        with self.database.reading() as db:
            owners = [] if self.part else runs(db, self.name)
            return any(db.execute("SELECT 1 FROM ground WHERE run = ?", (run.id,)).fetchone() for run in owners)

    def has_map(self) -> bool:
        """Whether a camera had a pose, or a run had a search area."""
        return self._has_area() or self.has_ground()

    def _has_area(self) -> bool:
        with self.database.reading() as db:
            return not self.part and area_file(self.database.root, runs(db, self.name)) is not None

    def _change(self, statement: str, *values: object) -> None:
        with self.database.writing() as db:
            db.execute(statement, values)

    def _moment(self, db: Db) -> Moment:
        return Moment(db, runs(db, self.name), parts_of(db, self.name))

    def _prefix(self, run: StoredRun) -> str:
        """What the keys and paths of a run's tracks start with here."""
        return f"{run.folder}/" if run.folder != self.name else ""

    def _cached(self, name: str, version: str, read: Callable[[], Any]) -> tuple[str, Any]:
        with self._reading:
            if name not in self._read or self._read[name][0] != version:
                self._read.pop(name, None)
                self._read[name] = version, read()
            return self._read[name]

    def _visits(self, now: Moment) -> tuple[str, Visits]:
        marks = [(run.id, run.seq, run.deleted_until_utc or 0, run.state == "going") for run in now.runs]
        return self._cached("visits", f"{hash((*marks, len(now.parts))):x}", lambda: self._read_visits(now))

    def _read_visits(self, now: Moment) -> Visits:
        span = now.parts[-1].last_visit + 1 if now.parts else 0, LAST_ID
        span = next(((each.first_visit, each.last_visit) for each in now.parts if each.number == self.part), span)
        index = "events_by_visit" if can_have_parts(now.runs) else "events_by_run"
        rows = now.db.execute(
            f"SELECT run, events.line, class FROM events INDEXED BY {index} CROSS JOIN topics ON topics.id = topic"
            " WHERE visit BETWEEN ? AND ? AND run IN (SELECT value FROM json_each(?))"
            f" AND event IN {(*OBJECT_EVENTS, *PASSAGES)} ORDER BY events.id",
            (*span, orjson.dumps([run.id for run in now.runs]).decode()),
        )
        visits, prefixes = Visits(defaultdict(list), {}), {run.id: self._prefix(run) for run in now.runs}
        stopped = {run.id: run for run in now.runs if run.state != "going"}
        stored = ((run, parsed(line, class_name)) for run, line, class_name in rows)
        remembered = (
            (run.id, end) for run in stopped.values() for end in visits_so_far(now.db, run, self.database.root, span)
        )
        for run, event in chain(stored, remembered):
            event["run"] = run
            if prefix := prefixes[run]:
                event = with_prefix(event, prefix) | {"prefix": prefix}
            if "clip" in event and run in stopped and not disk.media_file(self.folder, event["clip"]):
                del event["clip"]
            if event["event"] in PASSAGES:
                visits.passages.setdefault(member_key(event), []).append(event)
            else:
                visits.by_run[run].append(event)
        return visits

    def _reviewed(self, now: Moment) -> tuple[str, list[Reviewed]]:
        visits_version, visits = self._visits(now)
        last = now.db.execute("SELECT max(id) FROM verdicts").fetchone()[0]
        prefixes = {run.id: self._prefix(run) for run in now.runs}
        said_version, remarks = self._cached("remarks", f"-{last}", lambda: verdicts.read_remarks(now.db, prefixes))

        def merged() -> list[Find]:
            """Each run has its own clocks and ids, so only its own tracks are merged."""
            return [find for own in visits.by_run.values() for find in merge_finds(own, self._look_different)]

        finds = self._cached("merged", visits_version, merged)[1]
        version = visits_version + said_version
        return self._cached("reviewed", version, lambda: reviewed(regrouped(finds, remarks.groups), remarks))

    def _stretches(self, now: Moment) -> dict[str, list[dict[str, Any]]]:
        """By camera. Those of live runs are cut to the time of the part that is shown."""
        low, high = now.parts[-1].to_utc if now.parts else 0.0, float("inf")
        low, high = next(((each.from_utc, each.to_utc) for each in now.parts if each.number == self.part), (low, high))
        found, live = defaultdict(list), {run.id for run in now.runs if run.live}
        here = live | self._visits(now)[1].by_run.keys()
        for stretch in stretches(now.db, [run.id for run in now.runs if run.id in here or not now.parts]):
            fields = {name: getattr(stretch, name) for name in STRETCH_FIELDS}
            if stretch.run in live and stretch.from_utc and stretch.to_utc:
                if stretch.to_utc < low or stretch.from_utc > high:
                    continue
                early_s, late_s = max(low - stretch.from_utc, 0), max(stretch.to_utc - high, 0)
                fields |= {"from_s": stretch.from_s + early_s, "from_utc": stretch.from_utc + early_s}
                fields |= {"to_s": stretch.to_s - late_s, "to_utc": stretch.to_utc - late_s}
            found[stretch.camera].append(fields)
        return found

    def _look_different(self, a: Fields, b: Fields) -> bool:
        return self._compare(*((event.get("picture", ""), tuple(event["box"])) for event in (a, b)))

    def _compare_files(self, *pictures: tuple[str, tuple[float, ...]]) -> bool:
        paths = [(disk.picture_file(self.folder, name), box) for name, box in pictures]
        both = (appearance.colours(path.read_bytes() if path else b"", box) for path, box in paths)
        return appearance.look_different(*both)
