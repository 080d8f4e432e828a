"""Reviewers' verdicts and notes, which are only ever added to, so that no crash and no other reviewer can erase one.

Each change has an id, and lists the ids of the earlier changes that its reviewer saw and meant to replace.
Concurrent changes don't list each other, so both stand.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import orjson
from pydantic import BaseModel, Field

from foveate.exports.grouping import held_together
from foveate.report import utc_text
from foveate.sinks.sink import to_json, to_lines
from foveate.store import folder as disk
from foveate.store.database import Database, Db
from foveate.store.importer import sizes
from foveate.store.ledger import note_change
from foveate.store.runs import StoredRun

LONGEST_NOTE = 2000
Id = Annotated[str, Field(min_length=1, max_length=64)]


class Change(BaseModel):
    run: str
    """When the run started. A page left open must not judge the next run that is reviewed on its port."""
    id: Id
    reviewer: Id
    keys: list[str] = Field(min_length=1)
    replaces: list[str] = []


class VerdictChange(Change):
    verdict: Literal["confirmed", "dismissed"]
    frames: list[int] = []
    """For each key, the frame whose picture the reviewer saw."""


class NoteChange(Change):
    note: Annotated[str, Field(max_length=LONGEST_NOTE)]


class SplitChange(Change):
    split: list[str] = Field(min_length=1)
    """The tracks that are not the same object as those in `keys`."""


class UndoChange(Change):
    undo: Id


@dataclass(frozen=True, slots=True)
class Remark:
    """One reviewer's verdict or note on one track. Format version 1 allows lines with no id and no reviewer."""

    id: str
    reviewer: str
    value: str
    frame: int | None = None
    overruled: bool = False
    """Another reviewer saw this verdict and set it aside."""


@dataclass(slots=True)
class Remarks:
    """Everything that has been said and not taken back. Tracks are given by key, "camera/id"."""

    verdicts: dict[str, list[Remark]] = field(default_factory=lambda: defaultdict(list))
    notes: dict[str, list[Remark]] = field(default_factory=lambda: defaultdict(list))
    groups: dict[str, int] = field(default_factory=dict)
    """The tracks that stay together, as `held_together` gives them."""

    def add(self, line: dict[str, Any]) -> None:
        """Take in a line of the log."""
        line_id, reviewer = line.get("id", ""), line.get("reviewer", "")
        # A line with no id replaces the earlier ones of its kind.
        replaced = set(line.get("replaces", ()) if line_id else [""] if "overruled" not in line else ())
        frames = dict(zip(line["keys"], line.get("frames", ()), strict=False))
        for key in line["keys"]:
            if "note" in line:
                kept = [note for note in self.notes[key] if note.id not in replaced]
                self.notes[key] = [*kept, Remark(line_id, reviewer, line["note"])]
            if "split" in line:
                self.verdicts[key] = [each for each in self.verdicts[key] if each.id not in replaced]
            if "verdict" in line or "overruled" in line:
                self.verdicts[key] = [
                    replace(each, overruled=True) if each.id in replaced else each
                    for each in self.verdicts[key]
                    if each.id not in replaced or each.reviewer != reviewer
                ]
                if value := line.get("verdict") or line.get("overruled"):
                    self.verdicts[key].append(Remark(line_id, reviewer, value, frames.get(key)))


def read_remarks(db: Db, prefixes: Mapping[int, str]) -> Remarks:
    """What was said of these runs' tracks. Each run's keys get its prefix."""
    return remarks_of(
        [
            _with_keys(orjson.loads(line), lambda key, run=run: prefixes[run] + key)
            for run, line in db.execute("SELECT run, line FROM verdicts ORDER BY id")
            if run in prefixes
        ]
    )


def remarks_of(lines: list[dict[str, Any]]) -> Remarks:
    """What stands after these lines of verdicts.jsonl."""
    remarks = Remarks(groups=held_together(lines))
    skipped = {(line.get("reviewer"), line["undo"]) for line in lines if "undo" in line}
    for line in lines:
        if (own := (line.get("reviewer"), line.get("id"))) not in skipped:
            remarks.add(line)
        if line.get("id"):
            skipped.add(own)  # A page sends a change again if the answer was lost.
    return remarks


def save(database: Database, run: StoredRun, prefix: str, change: Change) -> None:
    """Puts a change to one run on disk before returning: in the store, and in that run's verdicts.jsonl."""
    line = change.model_dump(exclude={"run"}, exclude_defaults=True) | {"utc": utc_text(time.time())}
    line, folder = _with_keys(line, lambda key: key.removeprefix(prefix)), database.root / run.folder
    with database.writing() as db:
        db.execute("INSERT INTO verdicts VALUES (NULL, ?, ?)", (run.id, to_json(line)))
        for camera, _, track in (key.rpartition("/") for key in line["keys"]):
            query = "SELECT id FROM visits WHERE (track, camera, run) = (?, ?, ?)"
            for (visit,) in db.execute(query, (track, camera, run.id)).fetchall():
                note_change(db, visit, visit)
        before, log = sizes(folder), folder / disk.VERDICTS
        cut = disk.whole_lines_size(log) < disk.size_of(log)
        disk.append(log, b"\n" * cut + to_lines([line]))
        disk.sync(log)  # An imported run is read again from its logs if a power cut has shortened them.
        db.execute("UPDATE runs SET imported = ? WHERE id = ? AND imported = ?", (sizes(folder), run.id, before))


def _with_keys(line: dict[str, Any], change: Callable[..., str]) -> dict[str, Any]:
    return line | {name: list(map(change, line[name])) for name in ("keys", "split") if name in line}
