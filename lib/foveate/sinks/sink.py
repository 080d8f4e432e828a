"""The interface of an output, and how it reports problems to the user."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import orjson

from foveate.pages.previews import Watched
from foveate.report import Report
from foveate.settings import Settings
from foveate.sources.address import printable

KEPT_WARNINGS = 100
FILE_FIELDS = "picture", "view", "clip"
"""The fields of an event that name a file in the run folder."""


class Sink(Protocol):
    def write(self, report: Report) -> None:
        """Take one tick's results. It changes nothing in them, and never waits for a network."""

    def close(self) -> None:
        """Send what is left, within a second or two."""


class Troubles:
    """What is wrong with the outputs. Any thread may add to it, and a lasting fault is reported once."""

    def __init__(self) -> None:
        self.now: dict[str, str] = {}
        self.failures: dict[str, str] = {}
        """The faults that lost results."""
        self.told: deque[str] = deque(maxlen=KEPT_WARNINGS)
        self._news: deque[str] = deque(maxlen=KEPT_WARNINGS)

    def begin(self, key: str, message: str, *, failed: bool = False) -> None:
        """Report a lasting fault under `key`. `failed` means that results were lost, so the exit status is 1."""
        message = printable(message)
        if failed:
            self.failures[key] = message
        if self.now.get(key) != message:
            self.now[key] = message
            self.tell(message)

    def end(self, key: str, message: str) -> None:
        """Clear the fault under `key`. The message is shown only if there was one."""
        if self.now.pop(key, None):
            self.tell(message)

    def news(self) -> list[str]:
        return [self._news.popleft() for _ in range(len(self._news))]

    def tell(self, message: str) -> None:
        """Show a warning that is not a lasting fault."""
        self.told.append(message)
        self._news.append(message)


@dataclass(slots=True)
class Run:
    """The state of the run that every sink is given, and may add to."""

    settings: Settings
    """Replaced whole when the config is reloaded."""
    summary: Callable[[], dict[str, Any]]
    troubles: Troubles
    notices: list[str] = field(default_factory=list)
    """Informational lines for the console."""
    watched: Watched = dict
    folder: Path | None = None
    """The run folder, from before the first report."""
    config: Path | None = None
    """The config file, if the run takes changes to it. It is set before the first report."""
    link: Callable[[str], str] | None = None
    """Gives the web address of a path in the run folder, if the run is served."""

    def linked(self, event: dict[str, Any]) -> dict[str, Any]:
        """Returns the event with `picture_url`, `view_url` and `clip_url`, for those of the files that it has."""
        if self.link is None:
            return event
        return event | {f"{name}_url": self.link(event[name]) for name in FILE_FIELDS if name in event}


def to_json(value: Any, option: int = 0) -> bytes:
    return orjson.dumps(value, option=option | orjson.OPT_SERIALIZE_NUMPY)


def to_lines(values: list[Any]) -> bytes:
    return b"".join([to_json(value, orjson.OPT_APPEND_NEWLINE) for value in values])
