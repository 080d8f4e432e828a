"""Reviewers' verdicts and notes: a log that only grows, so that no crash and no other reviewer can erase one."""

import os
import time
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from foveate.geo.fleet import Find
from foveate.outputs import folder as disk
from foveate.outputs.lines import Judgement, Verdict, checked
from foveate.outputs.sink import to_lines
from foveate.report import utc_text

LONGEST_NOTE = 2000


class Change(BaseModel):
    run: str
    """When the run started. A page left open must not judge the next run that is reviewed on its port."""
    keys: list[str] = Field(min_length=1)


class VerdictChange(Change):
    field: Literal["verdict"]
    value: Verdict
    was: Verdict
    """What the reviewer saw. If it is out of date, another reviewer has been there."""


class NoteChange(Change):
    field: Literal["note"]
    value: Annotated[str, Field(max_length=LONGEST_NOTE)]
    was: str


def read_verdicts(folder: Path) -> dict[str, dict[str, Any]]:
    """The latest "verdict" and "note" of each track, by "camera/id"."""
    verdicts: dict[str, dict[str, Any]] = {}
    for line in checked([folder / disk.VERDICTS], Judgement):
        for key in line["keys"]:
            verdicts.setdefault(key, {}).update({name: line[name] for name in ("verdict", "note") if name in line})
    return verdicts


def save(folder: Path, change: VerdictChange | NoteChange) -> bool:
    """Put a change on disk. False where it would have undone, unseen, another reviewer's confirmation."""
    from filelock import FileLock

    path = folder / disk.VERDICTS
    with FileLock(folder / f".{disk.VERDICTS}.lock", timeout=10), path.open("a+b") as file:
        now = Find(change.keys[0], tuple(change.keys), (), {}, None).verdict(read_verdicts(folder))[change.field]
        value, stale = change.value, now not in (change.was, change.value)
        if stale and isinstance(change, NoteChange):
            added = change.value.removeprefix(change.was).strip(" ;")
            value = now if added in now else "; ".join(filter(None, [now, added]))
        overruled = stale and change.field == "verdict" and now == "confirmed"
        line = {"keys": change.keys, "overruled" if overruled else change.field: value, "utc": utc_text(time.time())}
        file.seek(max(file.tell() - 1, 0))
        cut = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * cut + to_lines([line]))
        file.flush()
        os.fsync(file.fileno())
    return not overruled
