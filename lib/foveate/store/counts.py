"""Entries, exits and crossings over time: by quarter hour in counts.csv, and by hour or day in `foveate history`."""

import csv
import io
import math
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from foveate.exports.formats import spreadsheet_cell
from foveate.report import utc_text
from foveate.store import folder as disk
from foveate.store.database import Db
from foveate.store.totals import QUARTER_S, Count

COLUMNS = "utc", "time", "camera", "zone", "line", "class", "direction", "count"
LENGTHS_S = {"quarter": QUARTER_S, "hour": 3600, "day": 86400}
BLOCK_BYTES = 1 << 16

Row = tuple[Any, ...]
_FIRST = "SELECT min((SELECT min(quarter) FROM counts WHERE tally = value AND quarter >= ?)) FROM json_each(?)"
_SUMS = "SELECT (SELECT sum(count) FROM counts WHERE tally = value AND quarter >= ? AND quarter < ?) FROM json_each(?)"
"""Each sum reads one run of the table's own order, which spares sorting a month of rows."""
_ROW_START = re.compile(rb"\n(\d{4}-[^,\n]*|),")


def count_rows(
    db: Db,
    runs: Collection[int],
    interval: str = "quarter",
    zone: tzinfo | None = None,
    span_utc: tuple[float, float] = (-math.inf, math.inf),
    span_s: tuple[float, float] = (-math.inf, math.inf),
    wanted: Callable[[Count], bool] = lambda _: True,
) -> Iterator[Row]:
    """The rows of `COLUMNS`, oldest first, and then those of footage with no date.

    Hours and days are those of the time `zone`. A quarter hour counts if any of it lies in the span.
    """
    query = "SELECT id, run, dated, camera, kind, name, class, direction FROM tallies WHERE kind IN ('zones', 'lines')"
    tallies = [(tally, dated, Count(*key)) for tally, run, dated, *key in db.execute(query) if run in runs]
    for dated, (low, high) in (True, span_utc), (False, span_s):
        chosen = sorted((count, tally) for tally, own, count in tallies if own == dated and wanted(count))
        ids = orjson.dumps([tally for _, tally in chosen]).decode()
        # A line that was moved has a tally for each place that it had, and they share one row.
        row_of = {count: row for row, count in enumerate(dict(chosen))}
        cells, rows = list(map(_cells, row_of)), [row_of[count] for count, _ in chosen]
        low, totals = low // QUARTER_S * QUARTER_S if math.isfinite(low) else low, list[int]()
        # After an interval with no counts, it skips to the next that has some.
        while (quarter := low if any(totals) else db.execute(_FIRST, (low, ids)).fetchone()[0]) is not None:
            if quarter >= high:
                break
            start, low = _interval_of(int(quarter), interval, zone, dated)
            totals = [0] * len(cells)
            for row, (total,) in zip(rows, db.execute(_SUMS, (quarter, min(low, high), ids)).fetchall(), strict=True):
                totals[row] += total or 0
            when = (utc_text(start).replace(".000", ""), "") if dated else ("", start)
            yield from [(*when, *own, total) for own, total in zip(cells, totals, strict=True) if total]


def _cells(count: Count) -> Row:
    place = (count.name, "") if count.kind == "zones" else ("", count.name)
    return tuple(map(spreadsheet_cell, (count.camera, *place, count.class_name, count.direction)))


def _interval_of(quarter: int, interval: str, zone: tzinfo | None, dated: bool) -> tuple[int, int]:
    """The start and the end of the interval that a quarter hour lies in. A day may have 23 or 25 hours."""
    length_s = LENGTHS_S[interval]
    if not dated or interval == "quarter":
        return (start := quarter // length_s * length_s), start + length_s
    local = datetime.fromtimestamp(quarter, zone)
    if interval == "hour":
        return (start := quarter - 60 * local.minute), start + length_s
    midnight = local.replace(hour=0, minute=0, fold=0)
    return int(midnight.timestamp()), max(int((midnight + timedelta(days=1)).timestamp()), quarter + QUARTER_S)


def csv_text(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def write_counts(db: Db, run: int, path: Path, from_utc: float) -> None:
    """Writes counts.csv again from that time on, so that the cost does not grow with a live site's age."""
    rows = csv_text(count_rows(db, {run}, span_utc=(from_utc, math.inf))).encode()
    if math.isfinite(from_utc) and disk.size_of(path):
        with path.open("r+b") as file:
            file.seek(_start_of_rows(file, utc_text(from_utc // QUARTER_S * QUARTER_S).replace(".000", "").encode()))
            file.write(rows)
            file.truncate()
    elif rows:  # If someone has collected the file, this starts another.
        disk.replace(path, BOM_UTF8 + csv_text([COLUMNS]).encode() + rows)


def _start_of_rows(file: BinaryIO, utc: bytes) -> int:
    """Where the rows of this time and later begin. The search goes back from the end."""
    size, length = file.seek(0, 2), BLOCK_BYTES
    while True:
        start = file.seek(max(size - length, 0))
        rows = list(_ROW_START.finditer(block := file.read()))
        if not start or (rows and b"" < rows[0][1] < utc):
            later = (row.start() for row in rows if not b"" < row[1] < utc)
            return start + next(later, block.rfind(b"\n")) + 1
        length *= 4
