"""Finds the store that a folder belongs to and makes it ready, and gives a run its folder."""

import errno
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import orjson
from filelock import BaseFileLock, FileLock, Timeout

from foveate.errors import UsageError
from foveate.store import folder as disk
from foveate.store.counts import write_counts
from foveate.store.database import Database, Db
from foveate.store.drafts import keep_drafts
from foveate.store.importer import import_runs
from foveate.store.runs import StoredRun, add_run, remove_run, running_lock, runs, stored_run
from foveate.store.summary import summary_text

DEFAULT_ROOT = Path("runs")
OPENING_LOCK = ".history.lock"
LOCK_WAIT_S = 0.3
"""Whoever asks whether a run is going holds its lock for a moment."""
RECOUNTED_S = 86400
"""After a kill, counts.csv of a live run is written again for this long before its last event."""


def open_store(path: Path) -> tuple[Database, str]:
    """The store of a run folder, or of the run that a file is in, and that folder's name there. Raises UsageError.

    If the folder only holds other folders with stores of their own, as runs/ does, the latest is opened.
    """
    folder = path.parent if path.is_file() else path
    if not _is_run(folder):
        folder = max((each for each in folder.glob(disk.DATED) if _is_run(each)), default=folder)
    if not _is_run(folder):
        inside = sorted(each.parent for each in folder.glob(f"*/{disk.SUMMARY}"))
        advice = f"Give one, such as {inside[-1]}." if inside else "Give the folder that `foveate run` wrote."
        raise UsageError(f"{folder} is not a run: it has no {disk.STORE} and no {disk.SUMMARY}. {advice}")
    root, name = _root_of(folder)
    database = Database(root)
    try:
        with _opened(database, _refuse), database.reading() as db:
            if not runs(db, name):
                raise UsageError(f"{folder} is not a run: its store has none.")
    except OSError as error:
        raise UsageError(f"Can't open the history in {root}: {error.strerror or error}.") from None
    return database, name


@dataclass(frozen=True)
class Claim:
    """A run's right to write its folder."""

    database: Database
    db: Db
    """For the writer, which closes it. It is opened now, as that may be impossible once the disk is full."""
    run: StoredRun
    lock: BaseFileLock
    resumed: bool
    made: list[Path]
    """What did not exist before, outermost first."""

    @property
    def folder(self) -> Path:
        return self.database.root / self.run.folder

    def finish(self) -> None:
        """From now on, the same job starts a new run. Raises OSError."""
        with self.database.writing() as db:
            db.execute("UPDATE runs SET state = 'done' WHERE id = ? AND state = 'stopped'", (self.run.id,))

    def release(self) -> None:
        self.lock.release(force=True)

    def abandon(self) -> None:
        """For a run that can't start after all: it leaves nothing behind."""
        self.db.close()
        self.release()
        if self.resumed:
            return
        with self.database.writing() as db:
            remove_run(db, self.run.id)
            others = runs(db)
        for name in disk.FRAMES, disk.EVENTS, disk.LOCK:
            (self.folder / name).unlink(missing_ok=True)
        for path in self.made:
            if path == self.folder != self.database.root or not others:
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)


def claim(out: Path | None, summary: dict[str, Any], site: str, warn: Callable[[str], None]) -> Claim:
    """The stopped run that a run with this first `summary` continues, or a new one. Raises UsageError.

    With no `out`, a live run uses the folder in runs/ that is named `site`.
    """
    root = out or (DEFAULT_ROOT / site if summary["live"] else DEFAULT_ROOT)
    try:
        made = [] if root.exists() else [root]
        root.mkdir(parents=True, exist_ok=True)
        if not out and not summary["live"]:
            stopped = _stopped_in_default(summary["fingerprint"])
            root = stopped or disk.dated(DEFAULT_ROOT)
            made = [] if stopped else [root]
        database = Database(_root_of(root)[0])
        if database.refusal:
            raise OSError(0, database.refusal)
        made += [path for name in (disk.STORE, OPENING_LOCK) if not (path := database.root / name).exists()]
        with _opened(database, lambda error: warn(str(error))):
            return _continued(database, summary) or _new(database, summary, made)
    except (OSError, NotImplementedError) as error:
        why = "it is a file" if isinstance(error, FileExistsError) else getattr(error, "strerror", None) or error
        advice = "Make room, or choose" if getattr(error, "errno", None) == errno.ENOSPC else "Choose"
        raise UsageError(f"Can't write results to {root}: {why}. {advice} another folder with --out.") from None


def _refuse(error: UsageError) -> None:
    raise error


def _is_run(folder: Path) -> bool:
    return (folder / disk.STORE).is_file() or (folder / disk.SUMMARY).is_file()


def _root_of(folder: Path) -> tuple[Path, str]:
    """The `out` that a run folder is in, and its name there."""
    whole = folder.resolve()
    inside = fnmatchcase(whole.name, disk.DATED) and _is_run(whole) and _is_run(whole.parent)
    if inside and not (folder / disk.STORE).exists():
        return folder.parent if folder.parent.resolve() == whole.parent else whole.parent, whole.name
    return folder, ""


@contextmanager
def _opened(database: Database, damaged: Callable[[UsageError], None]) -> Iterator[None]:
    """Brings a store up to date with its folder. No other process opens it meanwhile."""
    with ExitStack() as stack:
        if not database.refusal:
            stack.enter_context(FileLock(database.root / OPENING_LOCK, fallback_to_soft=False))
        database.prepare()
        if database.writable:
            import_runs(database, damaged)
        with database.reading() as db:
            stored = [] if database.refusal else runs(db)
        for run in stored:
            if not (database.root / run.folder).is_dir():
                _forget(database, run)
            elif run.state == "going" and not run.imported:
                with suppress(OSError), running_lock(database.root / run.folder).acquire(timeout=0):
                    _mend(database, run)
        yield


def _forget(database: Database, run: StoredRun) -> None:
    """Deleting the folder of a run of files discards it. A site's history stays, though its pictures are gone."""
    if not run.live:
        with database.writing() as db:
            remove_run(db, run.id)


def _mend(database: Database, run: StoredRun) -> None:
    """Brings the files of a run that was killed, or whose disk was full, into line with what it had committed."""
    folder = database.root / run.folder
    with database.writing() as db:
        run = stored_run(db, run.id)  # It may have ended just now.
        logs = {name: (disk.whole_lines_size(folder / name), b"") for name in disk.LOGS}
        logs |= {name: rest for name, *rest in db.execute("SELECT name, size, tail FROM logs WHERE run = ?", (run.id,))}
        if short := [name for name in logs if not disk.complete(folder / name, *logs[name]) and not run.live]:
            said = f"{' and '.join(short)} lacks its last lines, as after a power cut. The finds and counts are whole."
            db.execute("UPDATE runs SET damage = ? WHERE id = ?", (orjson.dumps([said]), run.id))
        last = db.execute("SELECT raised_utc FROM events WHERE run = ? AND seq = ?", (run.id, run.seq)).fetchone()
        from_utc = (last[0] if last else time.time()) - RECOUNTED_S if run.live else float("-inf")
        keep_drafts(folder)
        write_counts(db, run.id, folder / disk.COUNTS, from_utc)
        disk.replace(folder / disk.SUMMARY, summary_text(summary := run.summary() | {"closed": True}))
        db.execute("DELETE FROM logs WHERE run = ?", (run.id,))
        stopped = "UPDATE runs SET state = 'stopped', summary = ? WHERE id = ? AND state = 'going'"
        db.execute(stopped, (orjson.dumps(summary), run.id))


def _stopped_in_default(fingerprint: str | None) -> Path | None:
    """The latest folder in runs/ of this job, unless that is done or going. Each has a store of its own."""
    for folder in sorted(DEFAULT_ROOT.glob(disk.DATED), reverse=True) if fingerprint else ():
        with suppress(OSError, ValueError, LookupError, TypeError):
            summary = orjson.loads((folder / disk.SUMMARY).read_bytes())
            if summary["fingerprint"] == fingerprint:
                database, name = open_store(folder)
                with database.reading() as db:
                    run = runs(db, name)[-1]
                return None if run.state == "done" or run.is_going(database.root) else folder
    return None


def _continued(database: Database, summary: dict[str, Any]) -> Claim | None:
    """A site goes on in the run that has most of its cameras, and a run of files in the last one of its job."""

    def likeness(run: StoredRun) -> tuple[int, int, int]:
        own, new = run.summary()["cameras"], summary["cameras"]
        names = own.keys() & new.keys()
        return sum(own[name]["source"] == new[name]["source"] for name in names), len(names), run.id

    with database.reading() as db:
        stored = [run for run in runs(db) if (database.root / run.folder).is_dir()]
    if summary["live"]:
        sites = sorted((run for run in stored if run.live and not run.imported), key=likeness, reverse=True)
        choices = [run for run in sites if likeness(run)[1]]
    else:
        choices = [run for run in stored if run.fingerprint and run.fingerprint == summary["fingerprint"]][-1:]
    for run in (run for run in choices if run.live or run.state != "done"):
        with suppress(Timeout):
            (lock := running_lock(database.root / run.folder)).acquire(timeout=LOCK_WAIT_S)
            if run.state == "going" or run.imported:
                try:
                    _mend(database, run)
                except OSError:
                    lock.release()
                    raise
            with database.reading() as db:
                return Claim(database, database.connect_for_a_run(), stored_run(db, run.id), lock, True, [])
    return None


def _new(database: Database, summary: dict[str, Any], made: list[Path]) -> Claim:
    with database.writing() as db:
        folder = database.root
        if disk.has_results(folder) or any(not run.folder for run in runs(db)):
            made.append(folder := disk.dated(folder))
        (lock := running_lock(folder)).acquire()
        run = add_run(db, "" if folder == database.root else folder.name, summary)
    for name in disk.FRAMES, disk.EVENTS:
        (folder / name).touch()
    return Claim(database, database.connect_for_a_run(), run, lock, False, made)
