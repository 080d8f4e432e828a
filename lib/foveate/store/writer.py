"""The thread that writes a run to the disk, so that nothing else waits for it.

One transaction holds the events, the cameras' memories and the progress that belong together. Their pictures and
clips are written before it. Their lines of the logs are part of it, and are appended afterwards: so a log never has
a line that a resumed run would write again, and the lines that a kill cut off can be added later.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from foveate.errors import SourceError, UsageError
from foveate.report import Memory
from foveate.settings import Settings
from foveate.sinks.sink import Troubles, to_json
from foveate.store import folder as disk
from foveate.store.counts import write_counts
from foveate.store.drafts import OVERDUE_S, discard_draft, keep_drafts
from foveate.store.ledger import Entry, Ledger
from foveate.store.lines import unix_s
from foveate.store.memories import save_memories
from foveate.store.opening import Claim
from foveate.store.outbox import Outbox, save_positions
from foveate.store.retention import ended_utc, rotate
from foveate.store.room import Room
from foveate.store.runs import save_cameras
from foveate.store.summary import summary_text
from foveate.store.totals import DIRECTIONS
from foveate.store.watched import Stretch, save_stretches

WAITING_BYTES = 64 << 20
"""The limit on data that waits for the disk. Past it, a run of files waits, and a live run keeps only its events."""
HELD_LINES = 40_000
"""So many events of a live run, and lines of ground.jsonl, wait for a full disk to have room again."""
HELD_LOG_BYTES = 16 << 20
CHECKPOINT_S = 2.0
"""Events are committed at once. This often, so is the rest, and summary.json and counts.csv are written."""
REST_S = 0.05
"""The pause between two rounds, in which the reports of a busy run gather into one transaction."""
LIVE_CLOSE_S = 2.0


@dataclass(slots=True)
class Changes:
    """What a transaction adds to the store."""

    entries: list[Entry] = field(default_factory=list)
    ground: list[tuple[str, bytes]] = field(default_factory=list)
    """Lines of ground.jsonl, each with its period."""
    memories: dict[str, Memory] = field(default_factory=dict)
    stretches: dict[tuple[str, int], Stretch] = field(default_factory=dict)
    periods: list[tuple[str, float, int]] = field(default_factory=list)
    """Those that have ended: the name, the time, and the `seq` of the last event."""
    positions: dict[str, tuple[int, list[int]]] | None = None
    configured: tuple[Settings, bytes] | None = None
    """New settings, and the `counters` of schema.sql."""
    summary: dict[str, Any] | None = None

    def add(self, later: "Changes") -> None:
        self.entries += later.entries
        self.ground += later.ground
        self.memories |= later.memories
        self.stretches |= later.stretches
        self.positions = self.positions if later.positions is None else later.positions
        self.configured, self.summary = later.configured or self.configured, later.summary or self.summary


@dataclass(slots=True)
class Batch:
    """One report as bytes. Files are given by their path in the run folder."""

    period: str
    changes: Changes
    records: int
    logs: dict[str, bytes]
    pictures: dict[str, bytes]
    clips: dict[str, bytes]
    file_clips: dict[str, Callable[[], bytes]]
    """For each clip that is still to be copied from a recording, what does that. It raises SourceError."""

    def __len__(self) -> int:
        parts = *self.pictures.values(), *self.logs.values(), *self.clips.values()
        return sum(map(len, parts)) + sum(len(entry.line) for entry in self.changes.entries)


class Writer:
    def __init__(
        self,
        claim: Claim,
        troubles: Troubles,
        outbox: Outbox,
        video_heads: dict[str, bytes],
        state: Callable[[bool], Changes],
    ) -> None:
        """`state` gives the run's state as of its last report, with its summary if that is asked for."""
        self.room = Room(claim.folder, troubles)
        self.summary = claim.run.summary()
        """The last one that was committed."""
        self.fault: str | None = None
        """Why a run of files can't go on. Nothing more is stored, so that it can be resumed from its last commit."""
        self._database, self._run, self._folder, self._live = claim.database, claim.run, claim.folder, claim.run.live
        self._troubles, self._outbox, self._video_heads, self._state = troubles, outbox, video_heads, state
        self._db, self._period, self._seq = claim.db, claim.run.period, claim.run.seq
        self._queue: list[Batch] = []
        self._waiting_bytes = 0
        self._pending = Changes()
        self._tails = {name: bytearray() for name in ([disk.EVENTS] if self._live else disk.LOGS)}
        """What each log has yet to get. A live run's other logs are never written again, so they don't wait."""
        self._recount_from: float | None = None
        self._lost, self._lost_at_s = 0, 0.0
        self._delivered = False
        self._closing: Callable[[], None] | None = None
        self._changed = threading.Condition()
        outbox.on_delivered = self._note_delivery

    def start(self, period: str, rotated: Callable[[], None]) -> None:
        self._rotated = rotated
        self._thread = threading.Thread(target=self._write_all, args=(period,), name="store", daemon=True)
        self._thread.start()

    @contextmanager
    def taking(self) -> Iterator[None]:
        """No commit takes a part of what happens inside. A run of files first waits until the disk has caught up."""
        with self._changed:
            while not self._live and self._waiting_bytes >= WAITING_BYTES and not self.fault:
                self._changed.wait()
            yield

    def add(self, batch: Batch) -> None:
        if self._live and self._waiting_bytes >= WAITING_BYTES:
            self._lose(batch.records, "the disk is too slow")
            batch.records, batch.logs, batch.clips = 0, {}, {}
            if self._waiting_bytes >= 2 * WAITING_BYTES:
                return
        if not self.fault and (len(batch) or batch.changes.memories):
            self._queue.append(batch)
            self._waiting_bytes += len(batch)
            self._changed.notify_all()

    def flush(self) -> None:
        """Waits until every event is committed, so that the outputs can take it. A live run does not wait long."""
        with self._changed:
            self._changed.wait_for(
                lambda: not self._waiting_bytes or self.fault, LIVE_CLOSE_S / 2 if self._live else None
            )

    def close(self, finish: Callable[[], None]) -> None:
        """Writes what is left. `finish` marks the summary as that of a run that has ended."""
        with self._changed:
            self._closing = finish
            self._changed.notify_all()
        self._thread.join(LIVE_CLOSE_S if self._live else None)
        if self._thread.is_alive():
            self._lose(sum(batch.records for batch in list(self._queue)), "the disk did not take the last ones")

    def _note_delivery(self) -> None:
        with self._changed:
            self._delivered = True
            self._changed.notify_all()

    def _write_all(self, period: str) -> None:
        try:
            with closing(self._db):
                self._turn_to(period)
                due_s, finish = 0.0, None
                while not (finish or self.fault):
                    finish, due_s = self._round(due_s)
                if finish and not self.fault:
                    self._finish(finish)
        except Exception as error:  # A run of files must not wait for this thread, nor look finished.
            self._troubles.now.pop("disk", None)
            self._lose(0, str(error) if isinstance(error, UsageError) else getattr(error, "strerror", repr(error)))
            with self._changed:
                self._changed.notify_all()

    def _round(self, due_s: float) -> tuple[Callable[[], None] | None, float]:
        """Writes what has come. Returns `close`'s argument once it was called, and when the next checkpoint is due."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._delivered or self._closing, due_s - time.monotonic())
            batches, self._queue, finish = self._queue, [], self._closing
            size, due = sum(map(len, batches)), time.monotonic() >= due_s or finish is not None
            urgent = any(batch.changes.entries or batch.period != self._period for batch in batches)
            if commit := due or urgent or self._delivered:
                self._pending.add(self._state(due or not self._live))
                self._delivered = False
        for batch in batches:
            self._turn_to(batch.period)
            self._save(batch)
        if commit:
            self._commit(all_memories=due or not self._live)
        if due:
            self._checkpoint()
        with self._changed:
            self._waiting_bytes -= size
            self._changed.notify_all()
        time.sleep(0 if finish else REST_S)
        return finish, time.monotonic() + CHECKPOINT_S if due else due_s

    def _finish(self, finish: Callable[[], None]) -> None:
        finish()
        self._try(keep_drafts, self._folder)
        self._pending.add(self._state(True))
        whole = not any(self._tails.values()) and self._recount_from is None  # If not, whoever opens it mends it.
        if self._commit("stopped" if whole else "going"):
            self._try(disk.replace, self._folder / disk.SUMMARY, summary_text(self.summary))

    def _turn_to(self, period: str) -> None:
        """Ends the period, if this is another one. Its logs are moved once the store owes them nothing."""
        ended = self._period
        if ended and ended != period:
            self._commit()
            self._pending.periods.append((ended, ended_utc(ended), self._seq))
        self._period = period
        if ended and ended != period and self._commit():
            self._try(rotate, self._folder, ended)
            self._rotated()

    def _save(self, batch: Batch) -> None:
        if self._live:
            self.room.check(len(batch))
        for name, data in (batch.pictures if self.room.for_pictures else {}).items():
            self._try(self._put, name, data)
        for name, data in batch.logs.items():
            if name in self._tails:
                self._tails[name] += data
                continue
            wanted = self.room.for_bulk or name == disk.GROUND
            saved = wanted and self._try(disk.append, self._folder / name, data, self._video_heads.get(name, b""))
            self._lost += batch.records * (name == disk.FRAMES and not saved)
        if self.room.for_bulk:
            self._save_clips(batch)
        self._pending.add(batch.changes)
        self._seq = max(self._seq, *(entry.seq for entry in batch.changes.entries), 0)

    def _save_clips(self, batch: Batch) -> None:
        for name, mp4 in batch.clips.items():
            period = Path(name).parts[-3]  # Its alert's, which retention may have deleted by now.
            held = (self._folder / kind / period for kind in (disk.ARCHIVE, disk.PICTURES))
            deleted = period != self._period and not any(path.exists() for path in held)
            if deleted or self._try(self._put, name, mp4):
                discard_draft(self._folder, name)
        for name, cut in batch.file_clips.items():
            try:
                self._try(self._put, name, cut())
            except SourceError as error:
                self._troubles.begin(
                    f"clips of {Path(name).parent}", f"{Path(name).parent.name}: an alert has no clip: {error}."
                )

    def _put(self, name: str, data: bytes) -> None:
        """A file appears whole or not at all, as the live page may serve it at any moment."""
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        disk.replace(self._folder / name, data)

    def _commit(self, state: str = "going", all_memories: bool = True) -> bool:
        """Returns whether it worked. If not, the changes of a live run wait for the next try.

        Memories are large, so between its checkpoints a site writes only those of the cameras that raised an event.
        """
        changes, eventful = self._pending, {entry.fields["camera"] for entry in self._pending.entries}
        left = {} if all_memories else {name: own for name, own in changes.memories.items() if name not in eventful}
        now = replace(changes, memories={name: own for name, own in changes.memories.items() if name not in left})
        lines = b"".join(entry.line + b"\n" for entry in changes.entries)
        tails = self._tails | {disk.EVENTS: self._tails[disk.EVENTS] + lines}
        if not self._try(self._transact, now, tails, state):
            del changes.entries[:-HELD_LINES], changes.ground[:-HELD_LINES]
            return False
        self._pending, self._tails, self.summary = Changes(memories=left), tails, changes.summary or self.summary
        self._outbox.note_commit(self._seq)
        for addition in (
            each for entry in changes.entries for each in entry.additions if each.count.kind in DIRECTIONS
        ):
            quarter = -math.inf if not self._live else addition.quarter if addition.dated else time.time()
            self._recount_from = min(quarter, self._recount_from or math.inf)
        for name, tail in tails.items():
            if tail and (self._try(disk.append, self._folder / name, bytes(tail)) or len(tail) > HELD_LOG_BYTES):
                tail.clear()
        return True

    def _transact(self, changes: Changes, tails: dict[str, bytearray], state: str) -> None:
        db, run = self._db, self._run.id
        with self._database.transaction(db):
            ledger = Ledger(db, run, unix_s(self.summary["started"]))
            for entry in changes.entries:
                ledger.add(entry)
            db.executemany("INSERT INTO ground VALUES (NULL, ?, ?, ?)", [(run, *line) for line in changes.ground])
            save_memories(db, run, changes.memories)
            save_stretches(db, changes.stretches.values())
            ended = [(run, *period) for period in changes.periods]
            db.executemany("INSERT OR REPLACE INTO periods (run, name, ended_utc, seq) VALUES (?, ?, ?, ?)", ended)
            logs = [(run, name, disk.size_of(self._folder / name), tail) for name, tail in tails.items()]
            db.executemany("INSERT OR REPLACE INTO logs VALUES (?, ?, ?, ?)", logs)
            if changes.positions is not None:
                save_positions(db, run, changes.positions.items())
            if changes.configured:
                save_cameras(db, run, changes.configured[0])
                db.execute("UPDATE runs SET counters = ?, imported = NULL WHERE id = ?", (changes.configured[1], run))
            if changes.summary:
                db.execute("UPDATE runs SET summary = ? WHERE id = ?", (to_json(changes.summary), run))
            db.execute(
                "UPDATE runs SET (state, seq, period) = (?, ?, ?) WHERE id = ?", (state, self._seq, self._period, run)
            )

    def _checkpoint(self) -> None:
        # The last version of a file stays if this one can't be written: on Windows, whenever someone is reading it.
        with suppress(OSError):
            if self._recount_from is not None:
                with self._database.reading() as db:
                    write_counts(db, self._run.id, self._folder / disk.COUNTS, self._recount_from)
                self._recount_from = None
        with suppress(OSError):
            keep_drafts(self._folder, OVERDUE_S)
        with suppress(OSError):
            disk.replace(self._folder / disk.SUMMARY, summary_text(self.summary))
            if self._live and time.monotonic() - self._lost_at_s > CHECKPOINT_S:
                self._troubles.end("disk", f"Results are stored again. So far {self._lost} frame records were lost.")

    def _try(self, action: Callable[..., None], *arguments: object) -> bool:
        if self.fault:
            return False
        try:
            action(*arguments)
        except OSError as error:
            self._lose(0, error.strerror or str(error))
            return False
        return True

    def _lose(self, records: int, why: str) -> None:
        self._lost, self._lost_at_s = self._lost + records, time.monotonic()
        if self._live:
            advice = "Detection and publishing go on. Make room, or set outputs.keep_gb."
        else:
            self.fault, advice = why, "The run stops here. Make room for it."
        if "disk" not in self._troubles.now:  # SQLite and the system have different words for one full disk.
            self._troubles.begin("disk", f"Can't store results in {self._folder}: {why}. {advice}", failed=True)
