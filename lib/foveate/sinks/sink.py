"""The interface of an output, and how it reports problems to the user."""

from collections import deque
from contextlib import suppress
from typing import Any, Protocol

import orjson

from foveate.report import Report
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

    def withdraw(self, key: str) -> None:
        """Clear a fault that did no harm, and take it out of the summary's warnings."""
        with suppress(ValueError):
            self.told.remove(self.now.pop(key, ""))

    def news(self) -> list[str]:
        return [self._news.popleft() for _ in range(len(self._news))]

    def tell(self, message: str) -> None:
        """Show a warning that is not a lasting fault."""
        self.told.append(message)
        self._news.append(message)


def to_json(value: Any, option: int = 0) -> bytes:
    return orjson.dumps(value, option=option | orjson.OPT_SERIALIZE_NUMPY)


def to_lines(values: list[Any]) -> bytes:
    return b"".join([to_json(value, orjson.OPT_APPEND_NEWLINE) for value in values])
