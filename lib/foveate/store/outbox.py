"""Hands a run's stored events to the outputs that must not lose any, and notes how far each has come.

An event is handed out once it is committed, so a kill can't make an output get it twice under two uids. If the disk
is full or stuck, a live run's events are handed out from memory instead.
"""

import math
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from foveate.store.database import Database, Db
from foveate.store.ledger import Entry
from foveate.store.runs import StoredRun

LATE_S = 3600.0
"""No output is sent an event that is older than this when the run goes on after a stop."""
COMMIT_WAIT_S = 1.0
HELD_EVENTS = 50_000
RECENT_PICTURES = 200
"""These are kept in memory, as a disk that is nearly full takes none."""
FETCHED_EVENTS = 100


@dataclass(slots=True)
class Item:
    seq: int
    raised_utc: float
    event: dict[str, Any]


class Outbox:
    """Any thread may use it."""

    def __init__(self, database: Database, db: Db, run: StoredRun) -> None:
        self.on_delivered: Callable[[], None] = lambda: None
        self.changed = threading.Condition()
        self.last_seq = self._committed_seq = run.seq
        self._database, self._run = database, run
        rows = db.execute("SELECT output, seq, owed FROM deliveries WHERE run = ?", (run.id,))
        self._saved = {output: (seq, orjson.loads(owed)) for output, seq, owed in rows}
        self._deliveries: dict[str, Delivery] = {}
        self._held: deque[Entry] = deque(maxlen=HELD_EVENTS)
        self._pictures: OrderedDict[str, bytes] = OrderedDict()

    def delivery(self, output: str, kind: str | None = None) -> "Delivery":
        """The events, or those of one `kind`, that an output has not had. A new output gets none of the past."""
        self._deliveries[output] = Delivery(self, kind, *self._saved.get(output, (self.last_seq, [])))
        return self._deliveries[output]

    def add(self, entries: list[Entry], pictures: Mapping[str, bytes]) -> None:
        with self.changed:
            self._held += entries
            self.last_seq = entries[-1].seq if entries else self.last_seq
            self._pictures |= pictures if self._deliveries else {}
            while len(self._pictures) > RECENT_PICTURES:
                self._pictures.popitem(last=False)

    def note_commit(self, seq: int) -> None:
        with self.changed:
            self._committed_seq = seq
            while self._held and self._held[0].seq <= seq:
                self._held.popleft()
            self.changed.notify_all()

    def picture(self, name: str) -> bytes | None:
        with suppress(OSError):
            return self._pictures.get(name) or (self._database.root / self._run.folder / name).read_bytes()
        return None

    def positions(self) -> dict[str, tuple[int, list[int]]]:
        with self.changed:
            return {output: delivery.position() for output, delivery in self._deliveries.items()}

    def items(self, after: int, kind: str | None, only: list[int] | None = None) -> tuple[list[Item], int]:
        """The next events after this `seq`, or `only` these; and the `seq` up to which there are no others."""
        if after < (committed := self._committed_seq):
            chosen = "seq > ?2" if only is None else "seq IN (SELECT value FROM json_each(?2))"
            with self._database.reading() as db:
                rows = db.execute(
                    "SELECT seq, raised_utc, events.line FROM events CROSS JOIN topics ON topics.id = topic"
                    f" WHERE run = ?1 AND {chosen} AND seq <= ?3 AND coalesce(event = ?4, 1) ORDER BY seq LIMIT ?5",
                    (
                        self._run.id,
                        after if only is None else orjson.dumps(only).decode(),
                        committed,
                        kind,
                        FETCHED_EVENTS if only is None else -1,
                    ),
                ).fetchall()
            items = [Item(seq, raised_utc, orjson.loads(line)) for seq, raised_utc, line in rows]
            return items, items[-1].seq if len(items) == FETCHED_EVENTS else committed
        due_utc = time.time() - COMMIT_WAIT_S if self._run.live else -math.inf
        with self.changed:
            if after < self._committed_seq or not self._held or self._held[-1].seq <= after:
                return [], after
            held = [entry for entry in self._held if entry.seq > after and entry.raised_utc <= due_utc]
        items = [Item(e.seq, e.raised_utc, orjson.loads(e.line)) for e in held if kind in (None, e.fields["event"])]
        return items, held[-1].seq if held else after


class Delivery:
    """One output's way through the events. Its own thread takes each, and says when it is `done`."""

    def __init__(self, outbox: Outbox, kind: str | None, seq: int, owed: list[int]) -> None:
        self._outbox, self._kind, self._seq = outbox, kind, min(seq, outbox.last_seq)
        self._next: deque[Item] = deque(outbox.items(-1, kind, owed)[0] if owed else ())
        self._owed = {item.seq for item in self._next}
        """Fetched, and not done."""

    def take(self, wait_s: float = 0) -> Item | None:
        """The next event. It is given again after a restart, unless it is `done` by then."""
        while not self._next:
            try:
                items, seq = self._outbox.items(self._seq, self._kind)
            except OSError:  # The writer reports a disk that fails.
                items, seq = [], self._seq
            with self._outbox.changed:
                if seq == self._seq and not (wait_s and self._outbox.changed.wait(wait_s)):
                    return None
                self._next, self._seq, wait_s = deque(items), seq, 0
                self._owed |= {item.seq for item in items}
        return self._next.popleft()

    def keep_within(self, most: int) -> bool:
        """Gives up the oldest events that it has yet to take, past so many. Returns whether there were any."""
        oldest = self._outbox.last_seq - most
        with self._outbox.changed:
            dropped = self._seq < oldest or bool(self._next and self._next[0].seq <= oldest)
            self._seq = max(self._seq, oldest)
            while self._next and self._next[0].seq <= oldest:
                self._owed.discard(self._next.popleft().seq)
        return dropped

    def done(self, item: Item) -> None:
        with self._outbox.changed:
            self._owed.discard(item.seq)
        self._outbox.on_delivered()

    def waiting(self) -> int:
        """How many events it is owed."""
        with self._outbox.changed:
            count, after = len(self._owed), self._seq
        with suppress(OSError):
            while (found := self._outbox.items(after, self._kind))[1] > after:
                count, after = count + len(found[0]), found[1]
        return count

    def position(self) -> tuple[int, list[int]]:
        return self._seq, sorted(self._owed)


def save_positions(db: Db, run: int, positions: Iterable[tuple[str, tuple[int, list[int]]]]) -> None:
    """An output that is no longer configured is forgotten."""
    db.execute("DELETE FROM deliveries WHERE run = ?", (run,))
    rows = [(run, output, seq, orjson.dumps(owed)) for output, (seq, owed) in positions]
    db.executemany("INSERT INTO deliveries VALUES (?, ?, ?, ?)", rows)
