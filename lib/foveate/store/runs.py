"""The runs of a store, and whether one is going."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import orjson
from filelock import BaseFileLock, FileLock, Timeout

from foveate.settings import Settings
from foveate.sinks.sink import to_json
from foveate.store.database import Db
from foveate.store.folder import AREA, LOCK, replace


@dataclass(frozen=True, slots=True)
class StoredRun:
    """A row of `runs` in schema.sql."""

    id: int
    folder: str
    live: bool
    fingerprint: str | None
    state: Literal["going", "stopped", "done"]
    summary_json: bytes
    counters: bytes
    seq: int
    period: str
    deleted_until_utc: float | None
    imported: str | None
    damage: bytes

    def summary(self) -> dict[str, Any]:
        return dict(orjson.loads(self.summary_json))

    def is_going(self, root: Path) -> bool:
        """The one test of whether a run is alive: it holds its lock, which the system frees however the run ends."""
        if self.state != "going":
            return False
        with suppress(OSError, NotImplementedError):
            try:
                with running_lock(root / self.folder).acquire(timeout=0):
                    return False
            except Timeout:
                return True
        return False


def running_lock(folder: Path) -> BaseFileLock:
    return FileLock(folder / LOCK, thread_local=False, fallback_to_soft=False)


def runs(db: Db, folder: str = "") -> list[StoredRun]:
    """The runs that a folder covers, oldest first: all of them for `out` itself, and else that folder's own."""
    return [StoredRun(*row) for row in db.execute("SELECT * FROM runs WHERE ?1 IN ('', folder) ORDER BY id", (folder,))]


def widest_folder(db: Db, run: StoredRun) -> str:
    """The folder whose results cover this run and the most others.

    That is `out` itself, unless a user's own files have kept every run out of it. They must not be overwritten.
    """
    return "" if any(not other.folder for other in runs(db)) else run.folder


def area_file(root: Path, among: list[StoredRun]) -> Path | None:
    """The search area of the latest of these runs that has one."""
    return next((file for run in reversed(among) if (file := root / run.folder / AREA).exists()), None)


def keep_area(folder: Path, geojson: bytes | None) -> None:
    """A run folder has its own copy of its search area, so that it can be reviewed anywhere."""
    if geojson:
        replace(folder / AREA, geojson)
    elif (folder / AREA).exists():  # The run goes on without one.
        for path in *folder.glob("gaps.*"), folder / AREA:
            path.unlink()


def stored_run(db: Db, run: int) -> StoredRun:
    return StoredRun(*db.execute("SELECT * FROM runs WHERE id = ?", (run,)).fetchone())


def add_run(db: Db, folder: str, summary: dict[str, Any], state: str = "going") -> StoredRun:
    row = folder, bool(summary.get("live")), summary.get("fingerprint"), state, to_json(summary)
    added = db.execute("INSERT INTO runs (folder, live, fingerprint, state, summary) VALUES (?, ?, ?, ?, ?)", row)
    return stored_run(db, added.lastrowid or 0)


def remove_run(db: Db, run: int) -> None:
    db.execute("DELETE FROM counts WHERE tally IN (SELECT id FROM tallies WHERE run = ?)", (run,))
    tables = "SELECT own.name FROM sqlite_master AS own, pragma_table_info(own.name) AS c WHERE c.name = 'run'"
    for (table,) in db.execute(tables).fetchall():
        db.execute(f"DELETE FROM {table} WHERE run = ?", (run,))
    db.execute("DELETE FROM runs WHERE id = ?", (run,))


def save_cameras(db: Db, run: int, settings: Settings) -> None:
    db.executemany(
        "INSERT INTO cameras (run, name, source, timezone) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (run, name) DO UPDATE SET source = excluded.source, timezone = excluded.timezone",
        [(run, name, os.fsencode(camera.source), camera.timezone) for name, camera in settings.cameras.items()],
    )


def sources(db: Db, run: int) -> dict[str, tuple[str, str | None]]:
    """The source and the time zone of each camera that the run has had."""
    rows = db.execute("SELECT name, source, timezone FROM cameras WHERE run = ? AND source NOT NULL", (run,))
    return {name: (os.fsdecode(source), timezone) for name, source, timezone in rows}
