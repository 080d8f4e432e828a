"""One tick, written once. `Engine`, a run in one process and the Ray graph differ only in where the stages run.

frames ─► cues ─► predict tracks ─► bid ─► schedule ─► crop ─► detect
                        ▲                               │        │
                 correct tracks ◄── answers, next tick ─┼────────┘
                                                        └─► records and events
"""

from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar

import numpy as np

from foveate.attention.bids import GRANT, Answers, Market, Spending, spending_of
from foveate.boxes import Array
from foveate.engine.messages import Outcome, TickInput
from foveate.frame import Need

Frames = TypeVar("Frames", contravariant=True)
"""A tick's frames and their cues: the arrays themselves in one process, and references to them in the graph."""


class Stages(Protocol[Frames]):
    def answers(self, wait: bool) -> Answers:
        """What the detector has found since the last call. With `wait`, that is all that it was asked."""

    def room(self) -> float:
        """How many calls the detector can take now."""

    def observe(self, frames: Frames | None, given: TickInput) -> Iterable[Outcome]:
        """The reply of each group of cameras to `CameraGroup.observe`."""

    def grant(self, bids: Array, time_s: float, room: float) -> tuple[Array, Market] | None:
        """The scheduler's reply, or None if it failed."""

    def detect(self, grants: Array, tick: int) -> Iterable[Outcome]:
        """Have the groups that bid cut these grants, and give the crops to the detector. Returns their replies."""


class Listener(Protocol):
    """Takes what comes of the stages: the run's `Reporter`, or what a live group keeps for it."""

    def add(self, outcome: Outcome) -> None: ...

    def spend(self, spending: Spending) -> None: ...


class Ticker(Generic[Frames]):
    """Calls the stages in order."""

    def __init__(self, stages: Stages[Frames], listener: Listener) -> None:
        self.ticks = 0
        self.time_s = 0.0
        """The clock by which the budget is refilled."""
        self._stages, self._listener, self._market = stages, listener, Market()
        self.needs: dict[int, Need] = {}
        """What the cameras ask of their main streams, for the next frames that are read."""
        self.unsettled: dict[int, bool] = {}
        self._ended: list[int] = []

    def step(
        self,
        frames: Frames | None,
        time_s: float,
        wait: bool = True,
        bid: bool = True,
        previewed: dict[str, int] | None = None,
    ) -> None:
        """Take in the earlier answers and these frames, and ask for new looks.

        With `wait` the result does not depend on the detector's speed: every earlier answer is awaited, and a photo
        gets all its rounds of looks now. Without `bid` the tracks are carried on, but no look is asked for.
        """
        self.time_s = max(self.time_s, time_s)
        holding = self._round(frames, wait, bid, previewed)
        while holding and wait:
            holding = self._round(None, wait, bid, previewed)

    def end(self, *numbers: int) -> None:
        """Say that these cameras have sent their last frames. The next steps end their visits."""
        self._ended += numbers

    def close(self, wait: bool = True) -> None:
        """Close every camera, and collect its memory. `Reporter.close` must follow."""
        self._round(None, wait, bid=False, last=True)

    def _round(
        self, frames: Frames | None, wait: bool, bid: bool, previewed: dict[str, int] | None = None, last: bool = False
    ) -> bool:
        """Returns whether a photo still waits for answers."""
        self.ticks += 1
        answers, room = self._stages.answers(wait), self._stages.room()
        price = self._market.price_at(self.time_s) if bid and room > 0 else None
        given, self._ended = TickInput(answers, price, self._ended, last, previewed or {}), []
        outcomes = self._reported(self._stages.observe(frames, given))
        if bids := [outcome.bids for outcome in outcomes if outcome.bids is not None]:
            reply = self._stages.grant(np.concatenate(bids), self.time_s, room)
            grants, self._market = reply or (np.zeros(0, GRANT), self._market)
            self._listener.spend(spending_of(grants))
            by_camera = grants[np.argsort(grants["camera"], kind="stable")]
            outcomes += self._reported(self._stages.detect(by_camera, self.ticks))
        return any(outcome.holding for outcome in outcomes)

    def _reported(self, outcomes: Iterable[Outcome]) -> list[Outcome]:
        """Each is reported as it comes, so that a stop while waiting for the next one loses nothing."""
        taken = []
        for outcome in outcomes:
            self._listener.add(outcome)
            self.needs |= outcome.needs
            self.unsettled |= outcome.unsettled
            taken.append(outcome)
        return taken
