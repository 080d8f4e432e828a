"""Keeps each camera's latest memory, and hands it back to the run that goes on."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from foveate.engine.memory import ended
from foveate.report import Memory
from foveate.store import folder as disk
from foveate.store.database import Db
from foveate.store.runs import StoredRun

ZLIB_LEVEL = 1
"""It halves a memory, which is most of what a busy camera writes."""


def save_memories(db: Db, run: int, memories: Mapping[str, Memory]) -> None:
    """Only the pictures that are new are written."""
    for camera, memory in memories.items():
        db.execute(
            "INSERT INTO cameras (run, name, memory) VALUES (?, ?, ?)"
            " ON CONFLICT (run, name) DO UPDATE SET memory = excluded.memory",
            (run, camera, zlib.compress(memory.state, ZLIB_LEVEL)),
        )
        rows = db.execute("SELECT name FROM memory_pictures WHERE run = ? AND camera = ?", (run, camera))
        held = {name for (name,) in rows}
        for name in held - memory.pictures.keys():
            db.execute("DELETE FROM memory_pictures WHERE (run, camera, name) = (?, ?, ?)", (run, camera, name))
        for name in memory.pictures.keys() - held:
            db.execute("INSERT INTO memory_pictures VALUES (?, ?, ?, ?)", (run, camera, name, memory.pictures[name]))


def load_memories(db: Db, run: int) -> dict[str, Memory]:
    pictures = "SELECT name, jpeg FROM memory_pictures WHERE run = ? AND camera = ?"
    return {
        camera: Memory(zlib.decompress(state), dict(db.execute(pictures, (run, camera))))
        for camera, state in db.execute("SELECT name, memory FROM cameras WHERE run = ? AND memory NOT NULL", (run,))
    }


def visits_so_far(db: Db, run: StoredRun, root: Path, span: tuple[int, int]) -> Iterator[dict[str, Any]]:
    """For the pages of a stopped run: the `end` that each open visit with an id in `span` would have now.

    Only the memory has its best picture, so that is written too. Where it can't be, the visit is left out.
    """
    query = "SELECT camera, track FROM visits INDEXED BY open_visits WHERE run = ? AND open AND id BETWEEN ? AND ?"
    unended, folder = set(db.execute(query, (run.id, *span))), root / run.folder
    for memory in load_memories(db, run.id).values() if unended else ():
        for end in ended(memory)[0]:
            if end.fields["event"] != "end" or (end.fields["camera"], end.fields["id"]) not in unended:
                continue
            stem = Path(disk.PICTURES, run.period, "{camera}/{id}-frame-{frame}".format(**end.fields)).as_posix()
            paths = {kind: f"{stem}-{kind}.jpg" for kind in end.pictures}
            with suppress(OSError):
                for kind, name in paths.items():
                    if not (folder / name).exists():
                        (folder / name).parent.mkdir(parents=True, exist_ok=True)
                        disk.replace(folder / name, end.pictures[kind])
                yield end.fields | paths
