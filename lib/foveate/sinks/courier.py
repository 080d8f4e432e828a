"""Brings each stored alert to one receiver. A thread of its own waits for it, so a slow one stalls nothing."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foveate.sinks.run import Run
from foveate.store.filing import without_origin
from foveate.store.outbox import LATE_S, Item

FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 30.0
TRIES_IN_TURN = 3
"""After this many failures, an alert goes to the back of the queue, in case the receiver fails only on that one."""
CLOSE_S, POLL_S = 1.0, 0.2


class Undelivered(Exception):
    """The alert is sent again. The message is shown, so it must hold no secret."""


class Unreachable(Undelivered):
    """No other alert would fare better, so they all keep their order."""


class Refused(Undelivered):
    """Another try would get the same answer, so the alert is dropped."""


@dataclass(slots=True)
class _Post:
    item: Item
    failures: int = 0


class Courier:
    def __init__(self, run: Run, key: str, name: str, send: Callable[[dict[str, Any]], None]) -> None:
        """`key` is the receiver's in the store and among the troubles, and `name` in messages."""
        self._run, self._troubles, self._key, self._name, self._send = run, run.troubles, key, name, send
        self._delivery = run.outbox.delivery(key, "alert")
        self._put_off: deque[_Post] = deque()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._send_all, name=key, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSE_S)
        if left := self._delivery.waiting():
            self._lose(f"{left} alerts have not reached {self._name}. They are sent if the run goes on within an hour.")

    def _send_all(self) -> None:
        pause_s, post = FIRST_RETRY_S, None
        while True:
            last_try = self._closing.is_set()
            if (post := post or self._next()) is None:
                if last_try:
                    return
            elif (late := time.time() - post.item.raised_utc > LATE_S) or self._try(post):
                if late:
                    self._lose(f"Alerts that {self._name} did not take within an hour are dropped.")
                self._delivery.done(post.item)
                pause_s, post = FIRST_RETRY_S, None
            elif last_try:
                return
            else:
                if post.failures >= TRIES_IN_TURN:
                    self._put_off.append(post)
                    post = None
                self._closing.wait(pause_s)
                pause_s = min(2 * pause_s, LONGEST_RETRY_S)

    def _next(self) -> _Post | None:
        """The next alert, or if there is none for now, one that the receiver has failed on."""
        item = self._delivery.take(0 if self._put_off or self._closing.is_set() else POLL_S)
        return _Post(item) if item else self._put_off.popleft() if self._put_off else None

    def _try(self, post: _Post) -> bool:
        """Returns whether the alert needs no other try."""
        try:
            self._send(self._run.linked(without_origin(post.item.event)))
        except Refused as error:
            self._troubles.begin(self._key, f"{error}. events.jsonl has them all.", failed=True)
            return True
        except Undelivered as error:
            post.failures += not isinstance(error, Unreachable)
            self._troubles.begin(self._key, f"{error}. Alerts wait for it.")
            return False
        self._troubles.end(self._key, f"Reached {self._name} again.")
        self._troubles.end(f"{self._key} losses", f"No more alerts are lost on the way to {self._name}.")
        return True

    def _lose(self, message: str) -> None:
        self._troubles.begin(f"{self._key} losses", f"{message} events.jsonl has them all.", failed=True)
