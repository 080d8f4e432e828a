"""What the two ways to run a plan have in common: `SingleProcess` in single.py, and the graph's `Driver`."""

from collections.abc import Iterator
from typing import Any, Protocol

from foveate.engine.reporter import Reporter
from foveate.engine.tick import Ticker
from foveate.report import Report
from foveate.sources.feeds import News

PREVIEW_EVERY_S = 0.5


class Runner(Protocol):
    error: Exception | None
    """After `close`: why the run could not go on, if it could not."""

    def reports(self) -> Iterator[Report]:
        """Each tick's report, until the sources end or the user stops the run."""

    def close(self, hurried: bool) -> list[Report]:
        """End every visit and video, and give the last reports. In a hurry, it does not wait for the detector."""


def note_changes(news: News, reporter: Reporter, ticker: Ticker[Any]) -> None:
    """Pass on the changes of state that came with a tick's frames, once those frames have been stepped."""
    for number, state, reason in news.changes:
        reporter.change(number, state, reason)
        if state in ("done", "failed"):
            ticker.end(number)
