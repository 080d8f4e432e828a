"""What the two ways to run a plan have in common: `SingleProcess` in single.py, and the graph's `Driver`."""

from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from foveate.engine.reporter import Reporter
from foveate.pipeline.plan import Plan
from foveate.report import Report
from foveate.sources.feeds import News


class Runner(Protocol):
    error: Exception | None
    """After `close`: why the run could not go on, if it could not."""

    def reports(self) -> Iterator[Report]:
        """Each tick's report, until the sources end or the user stops the run."""

    def close(self, hurried: bool) -> list[Report]:
        """End every visit and video, and return the last reports. If `hurried`, don't wait for the detector."""


@runtime_checkable
class Reloadable(Protocol):
    def reload(self, plan: Plan) -> None:
        """Switch to this plan within the next few ticks. Any thread may call it, and it returns at once."""


def note_outages(news: News, reporter: Reporter) -> None:
    """Report each outage that has already ended. Call it before the tick's frames advance the camera's time."""
    for place, (number, state, reason) in enumerate(news.changes):
        # A camera that came up in this very tick has its first frames in it, and they go before the `down`.
        came_up = (number, "up", None) in news.changes[:place]
        if state == "down" and not came_up and (number, "up", None) in news.changes[place:]:
            reporter.change(number, state, reason)


def note_changes(news: News, reporter: Reporter) -> None:
    """Report a tick's frame counts and changes of camera state. Call it after the tick's frames were stepped."""
    for number, tally in news.tallies.items():
        reporter.tally(number, tally.frames, tally.decoded)
    for number, state, reason in news.changes:
        reporter.change(number, state, reason)
