"""Splits a long history into parts, so that no page, export or stop has to hold all of its visits."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from foveate.store.database import Db
from foveate.store.runs import StoredRun

PART_VISITS = 10_000
LATEST_VISITS = 15_000
"""At least so many stay in the latest part, which is the one that report.html and finds.csv hold."""


@dataclass(frozen=True, slots=True)
class Part:
    """A row of `parts` in schema.sql."""

    folder: str
    number: int
    first_visit: int
    last_visit: int
    from_utc: float
    to_utc: float
    published: bool = False


def parts_of(db: Db, folder: str) -> list[Part]:
    """The earlier parts of what a folder covers, oldest first."""
    return [Part(*row) for row in db.execute("SELECT * FROM parts WHERE folder = ? ORDER BY number", (folder,))]


def next_part(db: Db, folder: str, runs: Sequence[StoredRun]) -> Part | None:
    """The part to split off the latest one, if that has grown too long. It never ends inside a run of files."""
    if not can_have_parts(runs):
        return None
    last = max(parts_of(db, folder), key=lambda part: part.number, default=None)
    first = last.last_visit + 1 if last else 0
    visits = "FROM visits NOT INDEXED WHERE id >= ? AND run IN (SELECT value FROM json_each(?))"
    ids = orjson.dumps([run.id for run in runs]).decode()

    def visit_after(start: int, count: int) -> int | None:
        found = db.execute(f"SELECT id {visits} ORDER BY id LIMIT 1 OFFSET {count}", (start, ids)).fetchone()
        return found and found[0]

    if (end := visit_after(first, PART_VISITS - 1)) is None or not visit_after(end + 1, LATEST_VISITS):
        return None
    touched = {run for (run,) in db.execute(f"SELECT DISTINCT run {visits} AND id <= ?", (first, ids, end))}
    for run in (run for run in runs if run.id in touched and not run.live):
        end = max(end, db.execute("SELECT max(visit) FROM events WHERE run = ?", (run.id,)).fetchone()[0] or 0)
    if not visit_after(end + 1, LATEST_VISITS):
        return None
    span_utc = db.execute(f"SELECT min(at_utc), max(at_utc) {visits} AND id <= ?", (first, ids, end)).fetchone()
    return Part(folder, last.number + 1 if last else 1, first, end, *span_utc)


def can_have_parts(runs: Sequence[StoredRun]) -> bool:
    return len(runs) > 1 or any(run.live for run in runs)


def numbered(name: str, part: int | None) -> str:
    """The name that a report or an export has for an earlier part.

    >>> numbered("finds.csv", 12), numbered("finds.csv", None)
    ('finds-0012.csv', 'finds.csv')
    """
    return name.replace(".", f"-{part:04}.") if part else name
