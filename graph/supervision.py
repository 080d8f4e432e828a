"""Actors that are started again when they die or hang, and waiting for them without ever hanging too."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from foveate.errors import GraphError, UsageError

POLL_S = 0.1
RETRY_S = 1.0
START_S = 30.0
"""A restart that takes longer has hung. The next gets twice as long, in case it is building an engine."""
OPTIONS: dict[str, Any] = {"num_cpus": 0, "enable_task_events": False}

Ref = Any


class Stopped(Exception):
    """The user asked to stop while the graph was waiting."""


class Actor:
    """`arguments` is asked at each start, and told whether it is a restart, so as to go on from where the run is."""

    def __init__(
        self, shell: type, arguments: Callable[[bool], tuple[Any, ...]], options: Callable[[], dict[str, Any]] = dict
    ) -> None:
        self.kind, self._arguments, self._options = shell.__name__.lower(), arguments, options
        self._class: Any = ray.remote(**OPTIONS)(shell)
        self.handle: Any = None
        self.allowed_s = START_S
        self.start()

    def start(self) -> None:
        if again := self.handle is not None:
            self.kill()
        self.handle = self._class.options(**self._options()).remote(*self._arguments(again))
        self.starting: Ref | None = self.ping()
        self.started_at = time.monotonic()

    def kill(self) -> None:
        ray.kill(self.handle)

    def ping(self) -> Ref:
        return self.handle.__ray_ready__.remote()


class Supervisor:
    """A live run goes on without an actor while it restarts. A run of files waits, and so loses less."""

    def __init__(self, patience_s: float | None, stopping: Callable[[], bool]) -> None:
        self.restarts: Counter[str] = Counter()
        self.warnings: list[str] = []
        self.patience_s, self.stopping = patience_s, stopping

    def await_start(self, actors: Iterable[Actor]) -> None:
        """Wait for actors' first start, however long it takes: building an engine may take minutes."""
        for actor in (actor for actor in actors if actor.starting is not None):
            try:
                self._get(actor.starting, None)
            except RayError as error:
                raise _explained(actor, error) from None
            actor.starting = None

    def ready(self, actor: Actor) -> bool:
        if actor.starting is None:
            return True
        waited_s = time.monotonic() - actor.started_at
        if self.patience_s is None:
            self.await_start([actor])
        elif done(actor.starting):
            try:
                ray.get(actor.starting)
                actor.starting, actor.allowed_s = None, START_S
            except RayError as error:
                if waited_s > RETRY_S:
                    self.restart(actor, _cause(error))
        elif waited_s > actor.allowed_s:
            actor.allowed_s *= 2
            self.restart(actor, "hung while it started")
        return actor.starting is None

    def get(self, actor: Actor, ref: Ref) -> Any:
        """The result of a call to this actor, or None if it failed. Then the actor is restarted, if it is at fault."""
        try:
            return self._get(ref, self.patience_s)
        except (RayError, TimeoutError) as error:
            if _is_bug(error) and self.patience_s is None:
                raise _explained(actor, error) from None
            if self.stopping():
                raise Stopped from None
            # A call also fails when its input was lost, or when it went to the actor's predecessor.
            if actor.starting is None and (_is_bug(error) or isinstance(error, TimeoutError) or self._dead(actor)):
                self.restart(actor, _cause(error))
            return None

    def restart(self, actor: Actor, why: str) -> None:
        self.restarts[actor.kind] += 1
        self.warnings.append(f"The {actor.kind} {why}, and was restarted")
        actor.start()

    def _dead(self, actor: Actor) -> bool:
        try:
            self._get(actor.ping(), RETRY_S)
        except (RayError, TimeoutError) as error:
            return isinstance(error, RayError)
        return False

    def _get(self, ref: Ref, patience_s: float | None) -> Any:
        # Counting polls, not seconds, forgives the time in which the whole machine stood still.
        for _ in count() if patience_s is None else range(round(patience_s / POLL_S)):
            with suppress(GetTimeoutError):
                return ray.get(ref, timeout=POLL_S)
            if self.stopping():
                raise Stopped
        raise TimeoutError


def done(ref: Ref) -> bool:
    return bool(ray.wait([ref], timeout=0)[0])


def _is_bug(error: Exception) -> bool:
    """The actor's own code raised it."""
    return isinstance(error, RayTaskError) and not isinstance(error.cause, RayError)


def _cause(error: Any) -> str:
    if _is_bug(error):
        return f"failed with {error.cause!r}"
    return "hung" if isinstance(error, TimeoutError) else "died"


def _explained(actor: Actor, error: Exception) -> Exception:
    last_line = str(error).strip().splitlines()[-1]
    if "UsageError: " in last_line:
        return UsageError(last_line.partition("UsageError: ")[2])
    return GraphError(f"The {actor.kind} failed: {error}")
