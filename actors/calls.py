"""Calls to an actor that name its own methods, so that mypy checks their arguments."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast, overload

import ray
from ray import ObjectRef as Ref
from ray.exceptions import RayActorError, RayError, RayTaskError

Shell = TypeVar("Shell")
Result = TypeVar("Result")
Part = TypeVar("Part")
Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Handle(Generic[Shell]):
    """One process of an actor. It can be sent to other actors, which then call it directly."""

    key: int
    """A restarted actor has a new one."""
    actor: Any = field(compare=False)

    @overload
    def call(
        self,
        method: Callable[Concatenate[Shell, Arguments], Awaitable[Result]],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Ref[Result]: ...

    @overload
    def call(
        self, method: Callable[Concatenate[Shell, Arguments], Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Ref[Result]: ...

    def call(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Ref[Any]:
        return getattr(self.actor, method.__name__).remote(*args, **kwargs)

    def call_split(
        self,
        parts: int,
        method: Callable[Concatenate[Shell, Arguments], tuple[Result, *tuple[Part, ...]]],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> tuple[Ref[Result], list[Ref[Part]]]:
        """For a method that returns a small reply and then `parts` objects with pixels, each stored on its own."""
        reply, *rest = getattr(self.actor, method.__name__).options(num_returns=1 + parts).remote(*args, **kwargs)
        return reply, rest

    def ping(self) -> Ref[Any]:
        return self.actor.__ray_ready__.remote()


def by_reference(ref: Ref[Result]) -> Result:
    """A reference as an argument of a call. Ray gives the actor the value, which never comes through this process."""
    return cast(Result, ref)


def done(ref: Ref[Any] | None, timeout_s: float = 0) -> bool:
    return ref is None or bool(ray.wait([ref], timeout=timeout_s)[0])


def is_bug(error: RayError) -> bool:
    """Whether the actor's own code raised it."""
    return isinstance(error, RayTaskError) and not isinstance(error.cause, RayError)


def fault_of(error: Any) -> str | None:
    """What happened to the actor whose call failed. None if it is not to blame, as when its input was lost."""
    if is_bug(error):
        return f"failed with {error.cause!r}"
    return "died" if isinstance(error, RayActorError) and not isinstance(error, RayTaskError) else None
