"""Starts actors, and restarts those that die or hang."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from itertools import count
from typing import Any, Generic, TypeVar

import ray
from ray import ObjectRef as Ref
from ray.exceptions import GetTimeoutError, RayError

from foveate.actors import timing
from foveate.actors.calls import Handle, done, fault_of, is_bug
from foveate.errors import GraphError, Stopped, UsageError

OPTIONS: dict[str, Any] = {"num_cpus": 0, "enable_task_events": False}
LONGEST_STEP_S = 0.5
"""A `Watchdog` counts at most this much at a time, so that a pause of the whole machine is not taken for a hang."""

Shell = TypeVar("Shell")
Setup = TypeVar("Setup")
Result = TypeVar("Result")
_keys = count()


class Actor(Generic[Shell]):
    """A role in the graph, and the process that now fills it."""

    handle: Handle[Shell]

    def __init__(
        self,
        kind: str,
        shell: Callable[[Setup], Shell],
        setup: Callable[[bool], Setup],
        options: dict[str, Any],
    ) -> None:
        """`setup` is called at each start, with whether it is a restart, and returns the shell's argument."""
        self.kind, self.allowed_s = kind, timing.START_S
        self._setup: Callable[[bool], object] = setup
        self._class: Any = ray.remote(**OPTIONS | options)(shell)
        self._start(again=False)

    def restart(self) -> None:
        self.kill()
        self._start(again=True)

    def kill(self) -> None:
        ray.kill(self.handle.actor)

    def _start(self, again: bool) -> None:
        self.handle = Handle(next(_keys), self._class.remote(self._setup(again)))
        self.starting: Ref[Any] | None = self.handle.ping()
        self.started_at = time.monotonic()


class Watchdog:
    """Tells for how long something has shown the same sign."""

    def __init__(self) -> None:
        self._sign: Hashable = None
        self._same_s, self._seen_at = 0.0, time.monotonic()

    def stuck_s(self, sign: Hashable) -> float:
        """A sign of None means that it has nothing to do."""
        now = time.monotonic()
        same = sign is not None and sign == self._sign
        self._same_s = self._same_s + min(now - self._seen_at, LONGEST_STEP_S) if same else 0.0
        self._sign, self._seen_at = sign, now
        return self._same_s


class Supervisor:
    def __init__(self, stopping: Callable[[], bool]) -> None:
        self.restarts: Counter[str] = Counter()
        self.warnings: list[str] = []
        self.stopping = stopping

    def await_start(self, actors: Iterable[Actor[Any]]) -> None:
        """Wait for actors to start, however long it takes: building an engine may take minutes."""
        for actor in actors:
            if actor.starting is None:
                continue
            try:
                self._get(actor.starting)
            except RayError as error:
                raise _explained(actor, error) from None
            actor.starting = None

    def ready(self, actor: Actor[Shell]) -> Handle[Shell] | None:
        """For a live run, which never waits: the actor's handle, once it has started. A failed start is repeated."""
        if actor.starting is not None:
            waited_s = time.monotonic() - actor.started_at
            if done(actor.starting):
                try:
                    ray.get(actor.starting)
                    actor.starting, actor.allowed_s = None, timing.START_S
                except RayError as error:
                    if waited_s > timing.RETRY_S:
                        self.restart(actor, fault_of(error) or "died")
            elif waited_s > actor.allowed_s:
                actor.allowed_s *= 2
                self.restart(actor, "hung while it started")
        return actor.handle if actor.starting is None else None

    def get(self, actor: Actor[Any], ref: Ref[Result]) -> Result | None:
        """For a run of files, which always waits: the result of a call. If that failed, None, and the actor is back."""
        try:
            return self._get(ref)
        except RayError as error:
            if is_bug(error):
                raise _explained(actor, error) from None
            if self.stopping():
                raise Stopped from None
        # A call also fails when its input was lost, or when it went to the actor's predecessor.
        try:
            self._get(actor.handle.ping())
        except RayError:
            self.restart(actor, "died")
            self.await_start([actor])
        return None

    def restart(self, actor: Actor[Any], why: str) -> None:
        self.restarts[actor.kind] += 1
        self.warnings.append(f"The {actor.kind} {why}, and was restarted")
        actor.restart()

    def _get(self, ref: Ref[Result]) -> Result:
        while True:
            with suppress(GetTimeoutError):
                return ray.get(ref, timeout=timing.POLL_S)
            if self.stopping():
                raise Stopped


def _explained(actor: Actor[Any], error: Exception) -> Exception:
    last_line = str(error).strip().splitlines()[-1]
    if "UsageError: " in last_line:
        return UsageError(last_line.partition("UsageError: ")[2])
    return GraphError(f"The {actor.kind} failed: {error}")
