"""What the driver of a live run and a group that ticks itself tell each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from foveate.actors.calls import Handle
from foveate.actors.detector import Detector
from foveate.actors.reader import Reader
from foveate.actors.recorder import Recorder
from foveate.actors.saliency import Saliency
from foveate.actors.scheduler import Scheduler
from foveate.attention.bids import Spending
from foveate.engine.messages import CameraSetup, Outcome
from foveate.pages.previews import Wish
from foveate.report import RecordBatch
from foveate.sources.feeds import News, Positions


@dataclass(frozen=True, slots=True)
class Peers:
    """The actors that a group calls. One that is being restarted is missing."""

    reader: Handle[Reader] | None = None
    saliency: Handle[Saliency] | None = None
    recorder: Handle[Recorder] | None = None
    scheduler: Handle[Scheduler] | None = None
    detectors: tuple[Handle[Detector], ...] = ()


@dataclass(frozen=True, slots=True)
class Orders:
    """All that a group must know. They are sent whenever a part changes, and only the latest count."""

    serial: int = 0
    version: int = 0
    """Of the config."""
    cameras: dict[int, CameraSetup] = field(default_factory=dict)
    positions: Positions = field(default_factory=dict)
    """For a reader that has to open them."""
    peers: Peers = field(default_factory=Peers)
    wishes: Mapping[str, Wish] = field(default_factory=dict)
    last: bool = False
    """The run is over."""
    hurried: bool = False
    """Then, don't wait for the detectors."""


@dataclass(slots=True)
class TickResults:
    """What came of one tick. It holds no frame, and its records are serialised."""

    version: int
    news: News = field(default_factory=News)
    outcome: Outcome = field(default_factory=Outcome)
    records: RecordBatch = field(default_factory=RecordBatch)
    spending: Spending = field(default_factory=dict)
    video: dict[str, bytes] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)
    """By key, what happened to the peers that must be restarted."""
    last: bool = False


@dataclass(frozen=True, slots=True)
class Delivery:
    """A group's answer to the driver."""

    ticks: list[TickResults]
    steps: int
    """It grows for as long as the group gets on."""
    awaited: int | None
    """The key of the peer that it is waiting for, if any."""
