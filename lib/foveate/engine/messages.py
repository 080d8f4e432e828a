"""What the phases of a tick tell each other. Bids, grants, crops and answers are in attention/bids.py.

Inside a run a camera is known by its number. Only records, events and reports use its name.
"""

from dataclasses import dataclass, field
from typing import Any

from foveate.attention.bids import Answers
from foveate.boxes import Array
from foveate.detection.model import Model
from foveate.frame import Frame, Need
from foveate.report import Event, Memory, Preview, Record
from foveate.saliency.cues import Cues
from foveate.settings import Camera
from foveate.tuning import Tuning

Batch = dict[int, list[Frame]]
"""One tick's frames, by camera number."""
CueBatch = dict[int, list[Cues]]
"""The cues of each stepped frame of a `Batch`."""


@dataclass(frozen=True, slots=True)
class Setup:
    """What all the cameras of a run share."""

    model: Model
    policy: str
    tuning: Tuning
    budget: float | None


@dataclass(frozen=True, slots=True)
class CameraSetup:
    name: str
    settings: Camera
    memory: Memory | None = None
    """What it goes on from, if it was started before."""
    may_break: bool = False
    """Whether it may have to go on after a crash. If not, it sends its memory only when it is closed."""


@dataclass(frozen=True, slots=True)
class TickInput:
    """What a group of cameras is told in a tick, apart from its frames."""

    answers: Answers
    price: float | None
    """What a call must be worth. With None, no call can be made now and nobody bids."""
    ended: list[int] = field(default_factory=list)
    """Cameras that will send no more frames. Each is closed once its looks have been answered."""
    last: bool = False
    """The run is over: every camera is closed now, answered or not. Its visits stay open in its memory."""
    previewed: dict[str, int] = field(default_factory=dict)
    """The width of each picture to make for the live page, by camera name."""


@dataclass(slots=True)
class Outcome:
    """A group's reply. If it has bids, it has nothing else: the rest comes when the grants have been cut."""

    bids: Array | None = None
    holding: bool = False
    """A photo waits for answers before its record is written."""
    records: list[Record] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    ground: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    memories: dict[str, Memory] = field(default_factory=dict)
    gauges: dict[int, dict[str, Any]] = field(default_factory=dict)
    """New values for fields of `CameraStatus`, by camera number."""
    previews: dict[str, Preview] = field(default_factory=dict)
    needs: dict[int, Need] = field(default_factory=dict)
    """What each camera now asks of its main stream."""
    unsettled: dict[int, bool] = field(default_factory=dict)
    """Whether each camera may bid at its next frame, even if it is quiet."""
