"""What holds until a later event ends it: a disarmed rule, an alert that nobody has acknowledged, a camera's fault.

It follows from the events alone. It has a table of its own, as retention may delete the event that began it.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from foveate.store.database import Db

MOST_WAITING = 1000
"""Past so many alerts that nobody has acknowledged, the oldest stop waiting. They stay in the history."""
SITE = ""
"""In place of a rule's name: all of them."""

Fields = Mapping[str, Any]


def fault_key(camera: str, rule: str) -> str:
    return f"{camera}/{rule}"


class Standing:
    """Each dict holds the events that began it, oldest first."""

    def __init__(self, db: Db, run: int) -> None:
        self.disarmed: dict[str, Fields] = {}
        """By rule, or `SITE`."""
        self.waiting: dict[str, Fields] = {}
        """By `uid`."""
        self.faults: dict[str, Fields] = {}
        """By `fault_key`."""
        for kind, name, line in db.execute("SELECT kind, name, line FROM standing WHERE run = ? ORDER BY id", (run,)):
            getattr(self, kind)[name] = orjson.loads(line)

    def add(self, event: Fields) -> None:
        for kind, name, begins in _changes(event):
            if begins:
                getattr(self, kind)[name] = event
            else:
                getattr(self, kind).pop(name, None)
        if len(self.waiting) > MOST_WAITING:
            del self.waiting[next(iter(self.waiting))]

    def is_armed(self, rule: str) -> bool:
        return SITE not in self.disarmed and rule not in self.disarmed


def save_standing(db: Db, run: int, event: Fields, line: bytes) -> None:
    for kind, name, begins in _changes(event):
        db.execute("DELETE FROM standing WHERE (run, kind, name) = (?, ?, ?)", (run, kind, name))
        if begins:
            db.execute("INSERT INTO standing VALUES (NULL, ?, ?, ?, ?)", (run, kind, name, line))
    if event["event"] == "alert":
        waiting = "SELECT id FROM standing WHERE run = ? AND kind = 'waiting' ORDER BY id DESC LIMIT -1 OFFSET ?"
        db.execute(f"DELETE FROM standing WHERE id IN ({waiting})", (run, MOST_WAITING))


def _changes(event: Fields) -> Iterator[tuple[str, str, bool]]:
    """Each thing that this event begins or ends: its dict in `Standing`, its key there, and whether it begins."""
    kind = event["event"]
    if kind in ("arm", "disarm"):
        yield "disarmed", event.get("rule", SITE), kind == "disarm"
    elif kind == "acknowledge":
        yield from (("waiting", uid, False) for uid in event["alerts"])
    elif kind == "alert" and "uid" in event:
        yield "waiting", event["uid"], True
    if "fault" in event:
        yield "faults", fault_key(event["camera"], event["rule"]), kind == "alert"
