"""A live run's periods: when its files rotate, how old ones are compressed, and which of them are deleted."""

import gzip
import math
import shutil
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from foveate.exports import maps
from foveate.settings import Outputs
from foveate.store import folder as disk
from foveate.store.database import Database
from foveate.store.ledger import note_change
from foveate.store.runs import StoredRun, runs

PERIOD_S = 3600
PERIOD_BYTES = 10**9
PERIODS_IN_LIMIT = 8
"""A limit holds at least this many periods, so that deleting one keeps most of what is allowed."""
LATE_CLIPS_S = 600
"""A clip goes with its alert's period, which may therefore grow for a while after its end."""
STORE_SHARE = 1.5
"""What events and ground take in the store, with their indexes, over what their logs take."""
GZIP_LEVEL = 3
CHUNK_BYTES = 1 << 20
_NAME = "%Y%m%dT%H%M%S.%f"


class Periods:
    """Says which period results belong to. One goes on after a restart, until it is as long or as large as any."""

    def __init__(self, folder: Path, name: str, outputs: Outputs) -> None:
        keep_s, keep_bytes = _limits(outputs)
        self._most_s, self._most_bytes = min(PERIOD_S, keep_s / PERIODS_IN_LIMIT), _period_bytes(keep_bytes)
        self._name, self._bytes = name, sum(disk.size_of(folder / log) for log in disk.LOGS)
        self._until_s = time.monotonic() + self._most_s - (time.time() - _began_utc(name)) if name else -math.inf

    def current(self) -> str:
        if self._bytes >= self._most_bytes or time.monotonic() >= self._until_s:
            self._name = datetime.now(UTC).strftime(_NAME)[:-3] + "Z"
            self._bytes, self._until_s = 0, time.monotonic() + self._most_s
        return self._name

    def grow(self, size: int) -> None:
        self._bytes += size


def ended_utc(period: str) -> float:
    """When a period that is being closed got its last results. The run may have been stopped long ago."""
    return min(time.time(), _began_utc(period) + PERIOD_S)


def rotate(folder: Path, period: str) -> None:
    """Moves the logs and videos of the period that has just ended to the archive."""
    archive = folder / disk.ARCHIVE / period
    archive.mkdir(parents=True, exist_ok=True)
    for name in *disk.LOGS, disk.VIDEO:
        # Windows can't move a file that another program holds open. It goes with a later period.
        with suppress(FileNotFoundError, PermissionError):
            (folder / name).rename(archive / name)
    for name in disk.FRAMES, disk.EVENTS:
        (folder / name).touch()


def compress(database: Database, run: StoredRun, stop: threading.Event) -> None:
    """Compresses the frame records of the run's archives, until it is told to stop. Raises OSError."""
    with database.reading() as db:
        periods = db.execute("SELECT name FROM periods WHERE run = ? AND NOT compressed", (run.id,)).fetchall()
    for (period,) in periods:
        if not (archive := database.root / run.folder / disk.ARCHIVE / period).exists():
            continue  # Its logs are just being moved, or went with a later period.
        log, draft = archive / disk.FRAMES, archive / f".{disk.FRAMES}{disk.GZIP}"
        try:
            with log.open("rb") as plain, gzip.open(draft, "wb", GZIP_LEVEL) as packed:
                while chunk := plain.read(CHUNK_BYTES):
                    if stop.is_set():
                        return
                    packed.write(chunk)
            disk.sync(draft)
            draft.replace(archive / f"{disk.FRAMES}{disk.GZIP}")
            log.unlink()
        except FileNotFoundError:
            if not (archive / f"{disk.FRAMES}{disk.GZIP}").exists():
                continue
        finally:
            draft.unlink(missing_ok=True)
        with database.writing() as db:
            db.execute(
                "UPDATE periods SET compressed = 1, measured_utc = 0 WHERE (run, name) = (?, ?)", (run.id, period)
            )


def prune(database: Database, own: StoredRun, outputs: Outputs) -> None:
    """Deletes the oldest periods that are past a limit, leaving room for the one being written. Raises OSError.

    Besides its own, a run deletes those of the live runs that had a limit themselves, and are not going.
    """
    if not (outputs.keep_days or outputs.keep_gb):
        return
    (keep_s, keep_bytes), now_utc = _limits(outputs), time.time()
    with database.reading() as db:
        others = [run for run in runs(db) if run.live and run.id != own.id and run.summary()["retention"]]
        periods = db.execute(
            "SELECT run, name, ended_utc, seq, bytes, measured_utc FROM periods ORDER BY 3, 4"
        ).fetchall()
    covered = {run.id: run for run in (own, *others) if run is own or not run.is_going(database.root)}
    periods, sizes, measured = [period for period in periods if period[0] in covered], [], []
    for run, name, ended, _, size, measured_utc in periods:
        if measured_utc < ended + LATE_CLIPS_S:
            size = _size_of(_paths(database.root / covered[run].folder, name))
            measured.append((size, now_utc, run, name))
        sizes.append(size)
    excess = sum(sizes) + _period_bytes(keep_bytes) - keep_bytes if outputs.keep_gb else 0
    for (run, name, ended, seq, *_), size in zip(periods, sizes, strict=True):
        if excess <= 0 and now_utc - ended <= keep_s:
            break
        excess -= size
        _delete(database, covered[run], name, ended, seq)
    with database.writing() as db:
        db.executemany("UPDATE periods SET (bytes, measured_utc) = (?, ?) WHERE (run, name) = (?, ?)", measured)


def _delete(database: Database, run: StoredRun, period: str, ended: float, seq: int) -> None:
    """The files go first, as the store can't change on a full disk. Counts, verdicts and stretches stay."""
    for path in _paths(database.root / run.folder, period):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    with database.writing() as db:
        rows = db.execute("SELECT DISTINCT visit FROM events WHERE run = ? AND seq <= ? AND visit", (run.id, seq))
        visits = sorted(rows)
        db.execute("DELETE FROM events WHERE run = ? AND seq <= ?", (run.id, seq))
        db.executemany(
            "DELETE FROM visits WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM events WHERE visit = ?1)", visits
        )
        if visits:
            note_change(db, *visits[0], *visits[-1])
        db.execute("DELETE FROM ground WHERE (run, period) = (?, ?)", (run.id, period))
        db.execute("DELETE FROM periods WHERE (run, name) = (?, ?)", (run.id, period))
        db.execute("UPDATE runs SET deleted_until_utc = ? WHERE id = ?", (ended, run.id))


def _paths(folder: Path, period: str) -> list[Path]:
    """Events name pictures and clips, so those never move: each period has a folder of its own among them."""
    if period:
        return [folder / kind / period for kind in (disk.ARCHIVE, *disk.MEDIA)]
    return [folder / name for name in (*disk.LOGS, disk.VIDEO, disk.REPORT, *maps.FINDS, *maps.GROUND, *maps.GAPS)]


def _size_of(paths: list[Path]) -> int:
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    stored = sum(disk.size_of(file) for file in files if file.name in (disk.EVENTS, disk.GROUND))
    return sum(map(disk.size_of, files)) + round(STORE_SHARE * stored)


def _limits(outputs: Outputs) -> tuple[float, float]:
    """In seconds, and in bytes."""
    return (outputs.keep_days or math.inf) * 86400, (outputs.keep_gb or math.inf) * 1e9


def _period_bytes(keep_bytes: float) -> float:
    return min(PERIOD_BYTES, keep_bytes / PERIODS_IN_LIMIT)


def _began_utc(period: str) -> float:
    return datetime.strptime(period, f"{_NAME}%z").timestamp()
