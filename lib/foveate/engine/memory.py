"""A camera's memory: what it needs in order to go on after a resume, a restart, a reload or the death of its actor.

It leaves the camera in the same outcome as the events that it reflects, and comes back in a `CameraSetup`.
"""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from foveate.boxes import Array
from foveate.events.camera import CameraEvents, EventState
from foveate.geo.flight_check import Verdict
from foveate.report import Event, Memory
from foveate.settings import Camera

REMEMBER_EVERY_S = 0.4
"""While a track changes, and no event is raised, the memory is sent this often."""
SPARE_IDS = 100
"""The ids that a camera may use without sending a new memory. After a crash, those that it had left are skipped."""


@dataclass(slots=True)
class Contents:
    """Later releases must read this: no field, here or in its parts, changes its meaning, and new ones get defaults."""

    version: int = 1
    next_id: int = 1
    events: EventState = field(default_factory=EventState)
    arbiter: dict[str, Any] = field(default_factory=dict)
    """The tracks and the scene, as `Arbiter.memory` gives them. It is empty once the visits have been ended."""
    arbiter_s: float = 0.0
    """The event clock's `real_s` at the arbiter's last step."""
    poses: Verdict = field(default_factory=Verdict)
    """What its pictures have shown of its telemetry."""


def packed(contents: Contents) -> Memory:
    pictures: dict[str, bytes] = {}
    return Memory(_adapter().dump_json(contents, context=pictures), pictures)


def unpacked(memory: Memory | None) -> Contents:
    if memory is None:
        return Contents()
    contents = _adapter().validate_json(memory.state, context=memory.pictures)
    contents.events.clock.watched_until(memory.watched_until)
    return contents


def blank(next_id: int) -> Memory:
    """The memory of a camera of which only the ids that it has used are known."""
    return packed(Contents(next_id=next_id))


def ended(memory: Memory, camera: Camera | None = None) -> tuple[list[Event], Memory]:
    """The events that end all that is open in a memory, and the memory that is left then.

    With the `camera`'s settings, a crossing that was not raised yet can still raise its alert.
    """
    contents = unpacked(memory)
    events = CameraEvents(camera or Camera.model_validate({"source": ""}), (), contents.events).close()
    contents.arbiter = {}
    return events, packed(contents)


@dataclass(slots=True)
class Reminder:
    """Says when a camera's last memory has become too old. That of a camera at rest never does."""

    next_id: int
    """The one in that memory."""
    sent_s: float = -math.inf
    changed: bool = False

    def due(self, tracks: Array, time_s: float, quiet: bool) -> bool:
        """Takes the tracker's table after each tick, and whether the picture has stopped changing."""
        self.changed |= not (quiet or tracks["unchanged"].all())
        waited = self.changed and time_s - self.sent_s >= REMEMBER_EVERY_S - 1e-6
        return waited or tracks["id"].max(initial=0) >= self.next_id


@cache
def _adapter() -> TypeAdapter[Contents]:
    return TypeAdapter(Contents)
