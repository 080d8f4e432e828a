"""Restarts actors that die or hang, and waits for their calls with a timeout."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast

import ray
from ray import ObjectRef as Ref
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from foveate.errors import GraphError, Stopped, UsageError

POLL_S = 0.1
RETRY_S = 1.0
START_S = 30.0
"""A restart that takes longer has hung. The next gets twice as long, in case it is building an engine."""
OPTIONS: dict[str, Any] = {"num_cpus": 0, "enable_task_events": False}

Shell = TypeVar("Shell")
Setup = TypeVar("Setup")
Result = TypeVar("Result")
Part = TypeVar("Part")
Arguments = ParamSpec("Arguments")


def by_reference(ref: Ref[Result]) -> Result:
    """A reference as an argument of a call. Ray gives the actor the value, which never comes through this process."""
    return cast(Result, ref)


class Actor(Generic[Shell]):
    """A process that holds one `Shell`. Calls name the shell's own methods, so that mypy checks their arguments."""

    def __init__(
        self,
        shell: Callable[[Setup], Shell],
        setup: Callable[[bool], Setup],
        options: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        """`setup` is called at each start, with whether it is a restart, and returns the shell's argument."""
        self.kind, self._options = shell.__name__.lower(), options
        self._setup: Callable[[bool], object] = setup
        self._class: Any = ray.remote(**OPTIONS)(shell)
        self.handle: Any = None
        self.allowed_s = START_S
        self.start()

    def start(self) -> None:
        if again := self.handle is not None:
            self.kill()
        self.handle = self._class.options(**self._options()).remote(self._setup(again))
        self.starting: Ref[Any] | None = self.ping()
        self.started_at = time.monotonic()

    def call(
        self, method: Callable[Concatenate[Shell, Arguments], Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Ref[Result]:
        return getattr(self.handle, method.__name__).remote(*args, **kwargs)

    def call_split(
        self,
        parts: int,
        method: Callable[Concatenate[Shell, Arguments], tuple[Result, *tuple[Part, ...]]],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> tuple[Ref[Result], list[Ref[Part]]]:
        """For a method that returns a small reply and then `parts` objects with pixels, each stored on its own."""
        reply, *rest = getattr(self.handle, method.__name__).options(num_returns=1 + parts).remote(*args, **kwargs)
        return reply, rest

    def kill(self) -> None:
        ray.kill(self.handle)

    def ping(self) -> Ref[Any]:
        return self.handle.__ray_ready__.remote()


class Supervisor:
    """A live run goes on without an actor while it restarts. A run of files waits, and so loses less."""

    def __init__(self, patience_s: float | None, stopping: Callable[[], bool]) -> None:
        self.restarts: Counter[str] = Counter()
        self.warnings: list[str] = []
        self.patience_s, self.stopping = patience_s, stopping

    def await_start(self, actors: Iterable[Actor[Any]]) -> None:
        """Wait for actors' first start, however long it takes: building an engine may take minutes."""
        for actor in actors:
            if actor.starting is None:
                continue
            try:
                self._get(actor.starting, None)
            except RayError as error:
                raise _explained(actor, error) from None
            actor.starting = None

    def ready(self, actor: Actor[Any]) -> bool:
        """Whether the actor has started. One whose start failed or hung is restarted."""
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

    def get(self, actor: Actor[Any], ref: Ref[Result]) -> Result | None:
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

    def restart(self, actor: Actor[Any], why: str) -> None:
        self.restarts[actor.kind] += 1
        self.warnings.append(f"The {actor.kind} {why}, and was restarted")
        actor.start()

    def _dead(self, actor: Actor[Any]) -> bool:
        try:
            self._get(actor.ping(), RETRY_S)
        except (RayError, TimeoutError) as error:
            return isinstance(error, RayError)
        return False

    def _get(self, ref: Ref[Result], patience_s: float | None) -> Result:
        # Count polls, not seconds, so that a pause of the whole machine is not taken for a hung actor.
        for _ in count() if patience_s is None else range(round(patience_s / POLL_S)):
            with suppress(GetTimeoutError):
                return ray.get(ref, timeout=POLL_S)
            if self.stopping():
                raise Stopped
        raise TimeoutError


def done(ref: Ref[Any] | None, timeout_s: float = 0) -> bool:
    return ref is None or bool(ray.wait([ref], timeout=timeout_s)[0])


def _is_bug(error: Exception) -> bool:
    """The actor's own code raised it."""
    return isinstance(error, RayTaskError) and not isinstance(error.cause, RayError)


def _cause(error: Any) -> str:
    if _is_bug(error):
        return f"failed with {error.cause!r}"
    return "hung" if isinstance(error, TimeoutError) else "died"


def _explained(actor: Actor[Any], error: Exception) -> Exception:
    last_line = str(error).strip().splitlines()[-1]
    if "UsageError: " in last_line:
        return UsageError(last_line.partition("UsageError: ")[2])
    return GraphError(f"The {actor.kind} failed: {error}")
