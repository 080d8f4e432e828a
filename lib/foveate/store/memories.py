"""Keeps each camera's latest memory, and hands it back to the run that goes on."""

import zlib
from collections.abc import Mapping

from foveate.report import Memory
from foveate.store.database import Db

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
