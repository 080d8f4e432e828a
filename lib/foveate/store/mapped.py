"""The map of a folder's runs. It follows the store, so each line of ground.jsonl is read and united only once."""

import threading
from pathlib import Path
from typing import Any
from uuid import uuid4

import orjson

from foveate.exports import ground as exports
from foveate.geo.coverage import Coverage, Tile
from foveate.geo.gaps import TREES, Gap, ranked_gaps
from foveate.geo.paths import Leg, Paths
from foveate.geo.search_area import read_search_area
from foveate.geo.shapes import area_m2, rings_of
from foveate.store.database import Database
from foveate.store.runs import area_file, runs

BATCH_LINES = 500
LISTED_GAPS = 50
"""So many of the largest gaps are on a page. The exports have them all."""


class Mapped:
    """Any thread may ask. The search area is that of the latest run that has one."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name, self._lock = database, name, threading.RLock()
        self._basis: object = None
        self._runs: set[int] = set()
        self._search: dict[str, Any] | None = None

    def shown(self, known: str = "") -> dict[str, Any]:
        """What a page lacks, if it has the `version` that is `known`. Its `shapes` replace those of the same key.

        It reads only one batch of lines. While it is `behind`, there are more, and the gaps are not known.
        """
        with self._lock:
            behind = self._read_batch()
            self._settle()
            edition, _, change = known.partition("-")
            anew = edition != self._edition or not change.isdecimal()
            news = {"version": f"{self._edition}-{self._change}", "behind": behind, "anew": anew}
            if news["version"] == known:
                return news
            shapes = {}
            for key in reversed(self._shapes):
                changed, shape = self._shapes[key]
                if not anew and changed <= int(change):
                    break
                shapes[key] = shape
            return news | {"shapes": shapes, "search": self._search, "trees": TREES}

    def catch_up(self) -> str:
        """Reads all that the store has. Returns a version, which changes whenever the ground or the area does."""
        while True:
            with self._lock:
                if not self._read_batch():
                    return f"{self._edition}-{self._last_line}"

    def export(self, folder: Path, unread: str) -> None:
        with self._lock:
            self._settle()
            areas, gaps, search = self._coverage.whole(), ranked_gaps(self._coverage.tiles)[0], self._search
            area = self._area
        exports.write_ground(folder, areas, area, search, unread)
        exports.write_gaps(folder, gaps, search, unread)

    def progress(self) -> list[str]:
        """A sentence on the search area as it was last exported or shown, if it was."""
        return [exports.progress(self._search)] if self._search else []

    def _begin(self, file: Path | None) -> None:
        self._area = read_search_area(file) if file else None
        self._area_m2 = area_m2(self._area) if self._area else 0.0
        self._coverage, self._paths, self._last_line = Coverage(self._area), Paths(), 0
        self._edition, self._change = uuid4().hex[:8], 0
        self._grown: dict[int, Leg] = {}
        self._shapes: dict[str, tuple[int, Any]] = {"area": (0, {"area": rings_of(self._area)})} if self._area else {}
        """As pages draw them, each with the number of its last change, and in that order."""
        self._search = None

    def _read_batch(self) -> bool:
        """Returns whether more lines may wait. The map begins anew if lines were deleted, or the area has changed."""
        with self._database.reading() as db:
            own = runs(db, self._name)
            ids, file = {run.id for run in own}, area_file(self._database.root, own)
            basis = file, file and file.stat().st_mtime_ns, max((run.deleted_until_utc or 0 for run in own), default=0)
            if basis != self._basis or not self._runs <= ids:
                self._begin(file)
            self._basis, self._runs = basis, ids
            query = (
                "SELECT id, run, line FROM ground NOT INDEXED"
                " WHERE id > ? AND run IN (SELECT value FROM json_each(?)) ORDER BY id LIMIT ?"
            )
            rows = db.execute(query, (self._last_line, orjson.dumps(list(ids)).decode(), BATCH_LINES)).fetchall()
        if rows:
            self._coverage.add(lines := [orjson.loads(line) for *_, line in rows])
            for (self._last_line, run, _), line in zip(rows, lines, strict=True):
                leg = self._paths.add(run, line)
                self._grown[leg.number] = leg
        return len(rows) == BATCH_LINES

    def _settle(self) -> None:
        tiles = {f"tile {number}": tile and _drawn(tile) for number, tile in self._coverage.settle().items()}
        changed = tiles | {f"leg {number}": leg.fields() for number, leg in self._grown.items()}
        self._change, self._grown = self._change + bool(changed), {}
        for key, shape in changed.items():
            self._shapes.pop(key, None)
            self._shapes[key] = self._change, shape
        if self._area and tiles:
            gaps, count = ranked_gaps(self._coverage.tiles, LISTED_GAPS)
            before = {tuple(gap["pieces"]): gap for gap in self._search["gaps"]} if self._search else {}
            searched_m2 = sum(tile.searched_m2 for tile in self._coverage.tiles)
            self._search = {
                "area_m2": round(self._area_m2),
                "examined_share": round(min(searched_m2 / self._area_m2, 1), 4),
                "gap_count": count,
                "gaps": [_listed(gap, before) for gap in gaps],
            }


def _listed(gap: Gap, before: dict[tuple[int, ...], dict[str, Any]]) -> dict[str, Any]:
    """A gap as a page lists it. One whose pieces are the same as `before` is not measured again."""
    pieces = [piece.number for piece in gap.pieces]
    return (before.get(tuple(pieces)) or gap.fields()) | {"name": gap.name, "pieces": pieces}


def _drawn(tile: Tile) -> dict[str, Any]:
    shapes = {"examined": tile.examined, "missed": tile.missed}
    return {name: rings_of(shape) for name, shape in shapes.items()} | {
        "areas_m2": {name: round(area_m2(shape), 1) for name, shape in shapes.items()},
        "pieces": [{"number": each.number, "cause": each.cause, "rings": rings_of(each.shape)} for each in tile.pieces],
    }
