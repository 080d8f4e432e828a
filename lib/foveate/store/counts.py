"""The totals of entries, exits and crossings, and counts.csv, which has them by quarter hour."""

import csv
import io
import time
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from foveate.exports.maps import spreadsheet_cell
from foveate.report import utc_text

COLUMNS = "utc", "time", "camera", "zone", "line", "class", "direction", "count"
INTERVAL_S = 900
DIRECTIONS = {"zones": ("in", "out"), "lines": ("left", "right")}


class Count(NamedTuple):
    """What one event adds to."""

    camera: str
    kind: str
    """Either "zones" or "lines"."""
    name: str
    class_name: str
    direction: str


def counted(event: Mapping[str, Any]) -> Count | None:
    """Returns what this line of events.jsonl counts as, if anything. A stay that was cut off is no exit."""
    if event["event"] == "cross":
        return Count(event["camera"], "lines", event["line"], event["class"], event["direction"])
    if event["event"] in ("enter", "leave") and not event.get("cut_off"):
        return Count(
            event["camera"], "zones", event["zone"], event["class"], "in" if event["event"] == "enter" else "out"
        )
    return None


class CountsFile:
    """Only the rows that may still change are held and rewritten, so the cost does not grow with the run's length."""

    def __init__(self, path: Path, live: bool) -> None:
        self._path, self._live = path, live
        self._rows: Counter[tuple[bool, int, Count]] = Counter()
        """By whether the time is UTC, and by the interval's start."""
        self._settled_bytes = 0
        self._changed = False

    def add(self, events: Iterable[Mapping[str, Any]]) -> None:
        for event in events:
            if count := counted(event):
                at_s = datetime.fromisoformat(event["utc"]).timestamp() if "utc" in event else event["time"]
                self._rows["utc" in event, int(at_s // INTERVAL_S) * INTERVAL_S, count] += 1
                self._changed = True

    def save(self) -> None:
        """Brings the file up to date. After an OSError, the next call tries again."""
        if not self._changed:
            return
        if self._settled_bytes and (not self._path.exists() or self._path.stat().st_size < self._settled_bytes):
            self._settled_bytes = 0  # Someone has collected the file: start another.
        # A file's events can be of any date, so only a live run's rows are ever final.
        final_s = time.time() - 2 * INTERVAL_S
        done = sorted(key for key in self._rows if self._live and key[0] and key[1] < final_s)
        settled = (b"" if self._settled_bytes else BOM_UTF8 + _csv([COLUMNS])) + _csv(map(self._row, done))
        self._path.touch()
        with self._path.open("r+b") as file:
            file.seek(self._settled_bytes)
            file.write(settled + _csv(map(self._row, sorted(self._rows.keys() - done))))
            file.truncate()
        self._settled_bytes += len(settled)
        self._changed = False
        for key in done:
            del self._rows[key]

    def _row(self, key: tuple[bool, int, Count]) -> tuple[Any, ...]:
        is_utc, start_s, count = key
        when = (utc_text(start_s).replace(".000", ""), "") if is_utc else ("", start_s)
        place = (count.name, "") if count.kind == "zones" else ("", count.name)
        return *when, count.camera, *place, count.class_name, count.direction, self._rows[key]


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(spreadsheet_cell, row) for row in rows)
    return text.getvalue().encode()
