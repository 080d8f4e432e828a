"""Splits a site's long history into parts, so that no page, export or stop has to hold all of its visits."""

from collections.abc import Collection
from dataclasses import dataclass

import orjson

from foveate.store.database import Db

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


def next_part(db: Db, folder: str, live_runs: Collection[int]) -> Part | None:
    """The part that can be split off the latest one, if that has grown too long. Runs of files are never split."""
    last = max(parts_of(db, folder), key=lambda part: part.number, default=None)
    visits = "FROM visits NOT INDEXED WHERE id > ? AND run IN (SELECT value FROM json_each(?)) ORDER BY id"
    values = last.last_visit if last else 0, orjson.dumps(list(live_runs)).decode()
    if (
        not live_runs
        or not db.execute(f"SELECT 1 {visits} LIMIT 1 OFFSET {PART_VISITS + LATEST_VISITS}", values).fetchone()
    ):
        return None
    span = db.execute(
        f"SELECT min(id), max(id), min(at_utc), max(at_utc) FROM (SELECT * {visits} LIMIT {PART_VISITS})", values
    )
    return Part(folder, last.number + 1 if last else 1, *span.fetchone())


def numbered(name: str, part: int | None) -> str:
    """The name that a report or an export has for an earlier part.

    >>> numbered("finds.csv", 12), numbered("finds.csv", None)
    ('finds-0012.csv', 'finds.csv')
    """
    return name.replace(".", f"-{part:04}.") if part else name
