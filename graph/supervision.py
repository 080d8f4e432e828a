"""Actors that are started again when they die or hang, and waiting for them without ever hanging too."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from foveate.errors import GraphError, UsageError

POLL_S = 0.1
RETRY_S = 1.0

Ref = Any


class Stopped(Exception):
    """The user asked to stop while the graph was waiting."""


class Actor:
    """`arguments` is asked at each start, and told whether it is a restart, so that it can go on from where the run is."""

    def __init__(
        self, shell: type, arguments: Callable[[bool], tuple[Any, ...]], options: Callable[[], dict[str, Any]] = dict
    ) -> None:
        self.kind, self._arguments, self._options = shell.__name__.lower(), arguments, options
        self._class = ray.remote(num_cpus=0, enable_task_events=False)(shell)
        self.handle: Any = None
        self.start()

    def start(self) -> None:
        if again := self.handle is not None:
            ray.kill(self.handle)
        self.handle = self._class.options(**self._options()).remote(*self._arguments(again))
        self.starting: Ref | None = self.ping()
        self.started_at = time.monotonic()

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
        for actor in actors:
            try:
                self._get(actor.starting, None)
            except RayError as error:
                raise _explained(actor, error) from None
            actor.starting = None

    def ready(self, actor: Actor) -> bool:
        if actor.starting is not None and self.patience_s is None:
            self.await_start([actor])
        elif actor.starting is not None and done(actor.starting):
            try:
                ray.get(actor.starting)
                actor.starting = None
            except RayError as error:
                if time.monotonic() - actor.started_at > RETRY_S:
                    self.restart(actor, _cause(error))
        return actor.starting is None

    def get(self, actor: Actor, ref: Ref, *upstream: Actor) -> Any:
        """The result, or None if it failed. Then whichever of these actors is at fault is restarted."""
        try:
            return self._get(ref, self.patience_s)
        except (RayError, TimeoutError) as error:
            own_fault = isinstance(error, RayTaskError) and not isinstance(error.cause, RayError)
            if own_fault and self.patience_s is None:
                raise _explained(actor, error) from None
            suspects = [one for one in (*upstream, actor) if one.starting is None]
            pings = [one.ping() for one in suspects]
            ray.wait(pings, num_returns=len(pings), timeout=RETRY_S)
            dead = [one for one, ping in zip(suspects, pings, strict=True) if not _answered(ping)]
            for one in dead or (suspects if own_fault else []):
                self.restart(one, _cause(error))
            return None

    def restart(self, actor: Actor, why: str) -> None:
        self.restarts[actor.kind] += 1
        self.warnings.append(f"The {actor.kind} {why}, and was restarted")
        actor.start()

    def _get(self, ref: Ref, patience_s: float | None) -> Any:
        began = time.monotonic()
        while True:
            try:
                return ray.get(ref, timeout=POLL_S)
            except ray.exceptions.GetTimeoutError:
                if self.stopping():
                    raise Stopped from None
                if patience_s is not None and time.monotonic() - began > patience_s:
                    raise TimeoutError from None


def done(ref: Ref) -> bool:
    return bool(ray.wait([ref], timeout=0)[0])


def _answered(ping: Ref) -> bool:
    try:
        return bool(ray.get(ping, timeout=0))
    except RayError:
        return False


def _cause(error: Exception) -> str:
    if isinstance(error, RayTaskError) and not isinstance(error.cause, RayError):
        return f"failed with {error.cause!r}"
    return "hung" if isinstance(error, TimeoutError) else "died"


def _explained(actor: Actor, error: RayError) -> Exception:
    last_line = str(error).strip().splitlines()[-1]
    if "UsageError: " in last_line:
        return UsageError(last_line.partition("UsageError: ")[2])
    return GraphError(f"The {actor.kind} failed: {error}")
