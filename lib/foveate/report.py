"""The results of one tick, as the outputs get them. docs/reference/records.md describes each field of the dicts."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, Self
from uuid import uuid4

from foveate.boxes import Array, Size
from foveate.settings import Settings

Record = dict[str, Any]
"""One line of frames.jsonl."""


@dataclass(slots=True)
class RecordBatch:
    """Records that are serialised for the outputs, which pass them on unopened. sinks/records.py makes it."""

    lines: bytes = b""
    """Of frames.jsonl."""
    messages: list[tuple[bytes, bytes]] = field(default_factory=list)
    """For ZeroMQ: each record's topic and msgpack."""
    counts: Counter[str] = field(default_factory=Counter)
    """By camera."""
    stamps: list[Record] = field(default_factory=list)
    """The first and the last record of each camera's unbroken stretches, without their objects and looks."""

    def add(self, later: "RecordBatch") -> None:
        self.lines += later.lines
        self.messages += later.messages
        self.counts.update(later.counts)
        self.stamps += later.stamps


@dataclass(frozen=True, slots=True)
class Event:
    """One line of events.jsonl, and the JPEG pictures that go with it: "picture" (close) and "view" (wider)."""

    fields: dict[str, Any]
    pictures: dict[str, bytes] = field(default_factory=dict)
    clip_s: tuple[float, float] | None = None
    """The first and last time of the clip that an alert asks for, on its camera's clock."""

    def __post_init__(self) -> None:
        """Ids start again with each run, so each event gets a random `uid`. Never copy it to another event."""
        if "uid" not in self.fields:
            self.fields["uid"] = uuid4().hex


@dataclass(frozen=True, slots=True)
class Memory:
    """All that a camera needs in order to go on after a break. Only engine/memory.py looks inside it."""

    state: bytes
    """JSON, with a version."""
    pictures: dict[str, bytes] = field(default_factory=dict)
    """The JPEGs that no event has carried yet. The bytes under one name never change."""
    watched_until: dict[str, Any] = field(default_factory=dict)
    """The `time` and `utc` of the camera's last record, which may be later than `state`. It need not be stored."""

    def until(self, record: Record) -> Self:
        """The same memory, of a camera that was watched until this record."""
        return replace(self, watched_until={key: record[key] for key in ("time", "utc") if record.get(key) is not None})


@dataclass(slots=True)
class CameraStatus:
    """One camera's state, and its counts since the run began."""

    state: Literal["connecting", "up", "down", "done", "failed", "removed"] = "connecting"
    reason: str | None = None
    """Why it is down or failed."""
    size: Size | None = None
    time_s: float = 0.0
    frames: int = 0
    dropped: int = 0
    source_frames: int = 0
    """The frames that have gone by, whether or not they got a record."""
    decoded_frames: int = 0
    decoded_share: float = 1.0
    """`decoded_frames` over `source_frames`. It is recomputed whenever the status is copied for a report."""
    lag_s: float = 0.0
    """From the decoding of the last frame to its record. Live only."""
    looks: int = 0
    calls: float = 0.0
    """Its share of the detector's calls."""
    slicing_calls: int = 0
    """The calls that slicing each of its frames would have taken."""
    found: dict[str, int] = field(default_factory=dict)
    """Confirmed objects, by class."""
    missed_share: float = 0.0
    """The share of the ground that it saw which was never examined."""
    missed_causes: dict[str, float] = field(default_factory=dict)
    """That share by its cause, such as "budget" or "dark"."""
    unusable: str | None = None
    """Why most of its picture could not show an object now, such as "dark" or "covered"."""
    min_size: float | None = None
    """The `min_size` that applies to its latest frame."""
    oldest_unexamined_s: float = 0.0
    longest_unexamined_s: float = 0.0
    """The maximum of `oldest_unexamined_s` so far, which is the revisit time that was achieved."""
    zones: dict[str, dict[str, int]] = field(default_factory=dict)
    """The confirmed objects now in each zone, by class."""

    def __post_init__(self) -> None:
        self.decoded_share = round(self.decoded_frames / self.source_frames, 4) if self.source_frames else 1.0


@dataclass(frozen=True, slots=True)
class Preview:
    """What the live page shows of one camera. It is made only while someone watches."""

    jpeg: bytes
    record: Record
    layers: dict[str, Array]
    """Small uint8 maps over the whole frame: "saliency", "evidence" and "age"."""


@dataclass(slots=True)
class Report:
    records: list[Record] = field(default_factory=list)
    """Of files and of `Engine`. The groups of a live run send theirs as a `batch`."""
    events: list[Event] = field(default_factory=list)
    cameras: dict[str, CameraStatus] = field(default_factory=dict)
    """Every camera of the run."""
    batch: RecordBatch = field(default_factory=RecordBatch)
    """The records as the outputs take them."""
    memories: dict[str, Memory] = field(default_factory=dict)
    """Of the cameras whose memory has changed. Each reflects the events up to these, so store them together."""
    previews: dict[str, Preview] = field(default_factory=dict)
    video: dict[str, bytes] = field(default_factory=dict)
    """The next bytes of each camera's annotated MP4."""
    clips: dict[str, bytes] = field(default_factory=dict)
    """The MP4 files that earlier alerts of live cameras asked for, by each alert's `uid`."""
    ground: list[dict[str, Any]] = field(default_factory=list)
    """Lines of ground.jsonl: where cameras with a pose were, and the ground that they examined."""
    detector_calls: int = 0
    detector_seconds: float = 0.0
    provider: str = ""
    restarts: dict[str, int] = field(default_factory=dict)
    """By kind of actor."""
    warnings: list[str] = field(default_factory=list)
    """New since the last report."""
    overload: list[str] = field(default_factory=list)
    """What a live run has been too slow for, if that still lasts."""
    settings: Settings | None = None
    """Set only in the first report after the config was reloaded: the new settings."""


def utc_text(unix_s: float) -> str:
    """
    >>> utc_text(86400.5)
    '1970-01-02T00:00:00.500Z'
    """
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
