"""What the two ways to run a plan have in common: `SingleProcess` in single.py, and the graph's `Driver`."""

from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

from foveate.engine.reporter import Reporter
from foveate.engine.tick import Ticker
from foveate.pipeline.plan import Plan
from foveate.report import Report
from foveate.sources.feeds import News


class Runner(Protocol):
    error: Exception | None
    """After `close`: why the run could not go on, if it could not."""

    def reports(self) -> Iterator[Report]:
        """Each tick's report, until the sources end or the user stops the run."""

    def close(self, hurried: bool) -> list[Report]:
        """End every visit and video, and give the last reports. In a hurry, it does not wait for the detector."""


@runtime_checkable
class Reloadable(Protocol):
    def reload(self, plan: Plan) -> None:
        """Go on under this plan from one of the next ticks. Any thread may call it, and it returns at once."""


def note_outages(news: News, reporter: Reporter) -> None:
    """Pass on each `down` that is already over, before the frames that follow it are stepped and move the time on."""
    for place, (number, state, reason) in enumerate(news.changes):
        # A camera that came up in this very tick has its first frames in it, and they go before the `down`.
        came_up = (number, "up", None) in news.changes[:place]
        if state == "down" and not came_up and (number, "up", None) in news.changes[place:]:
            reporter.change(number, state, reason)


def note_changes(news: News, reporter: Reporter, ticker: Ticker[Any]) -> None:
    """Pass on the counts and changes of state that came with a tick's frames, once those have been stepped."""
    for number, tally in news.tallies.items():
        reporter.cameras[number].source_frames += tally.frames
        reporter.cameras[number].decoded_frames += tally.decoded
    for number, state, reason in news.changes:
        reporter.change(number, state, reason)
        if state in ("done", "failed"):
            ticker.end(number)
