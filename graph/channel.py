"""The messages between the user's process and the driver's, and the pair of pipes that carries them."""

import pickle
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Generic, TypeVar

from foveate.boxes import Array, Boxes
from foveate.errors import DetectorError
from foveate.pages.previews import Wish
from foveate.pipeline.plan import Plan
from foveate.report import Report


@dataclass(frozen=True, slots=True)
class Start:
    plan: Plan
    """Without its function, which stays with the user."""
    has_function: bool
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class Wishes:
    stop: bool = False
    watched: Mapping[str, Wish] = field(default_factory=dict)
    """The cameras that open live pages show."""


@dataclass(frozen=True, slots=True)
class Reload:
    """The plan of a config that has changed."""

    plan: Plan


@dataclass(frozen=True, slots=True)
class Pictures:
    """For the user's function. `Detections` answers it."""

    rgb: Array


@dataclass(frozen=True, slots=True)
class Detections:
    found: list[Boxes] | DetectorError


@dataclass(frozen=True, slots=True)
class Progress:
    """A line for the log, while a model loads."""

    text: str


@dataclass(frozen=True, slots=True)
class Ended:
    """The driver's last message."""

    error: Exception | None


ToDriver = Start | Wishes | Reload | Detections
FromDriver = Report | Pictures | Progress | Ended
In = TypeVar("In")
Out = TypeVar("Out")


class Channel(Generic[In, Out]):
    """Any thread may send, and one receives. When the other process has gone, sending does nothing."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing, self._sending = incoming, outgoing, threading.Lock()

    def send(self, message: Out) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._sending, suppress(OSError, ValueError):
            self._outgoing.write(data)
            self._outgoing.flush()

    def __iter__(self) -> Iterator[In]:
        """The messages that come, until the other process has gone."""
        with suppress(EOFError, pickle.UnpicklingError, OSError):
            while True:
                yield pickle.load(self._incoming)
