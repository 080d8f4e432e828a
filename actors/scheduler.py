"""Grants the best bids of all cameras within the run's budget.

The driver of a run of files brings it every group's bids at once. Live, each group brings its own, and waits for the
end of the round: so the looks of several groups are still ranked together, and still share calls.
"""

import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, replace

import numpy as np

from foveate.actors import timing
from foveate.actors.calls import Handle
from foveate.actors.detector import Detector
from foveate.actors.dispatcher import Dispatcher, PoolNews, Ticket
from foveate.attention.bids import Market
from foveate.boxes import Array
from foveate.engine.messages import Setup

THREADS = 64
"""So many groups can wait in one round. Any more take part in the next."""
BIDDING_S = 1.0
"""A round waits for each group that has bid within this time."""


@dataclass(frozen=True, slots=True)
class SchedulerSetup:
    shared: Setup
    start_s: float


@dataclass(frozen=True, slots=True)
class Award:
    """One group's part of a round."""

    grants: Array
    market: Market
    """Its times are the scheduler's own."""
    tickets: list[Ticket]
    """The detectors take the calls in this turn."""


class Scheduler:
    def __init__(self, setup: SchedulerSetup) -> None:
        from foveate.attention import scheduler

        shared = setup.shared
        self._scheduler = scheduler.Scheduler(shared.budget, shared.model.size, shared.tuning, setup.start_s)
        self._dispatcher, self._changed = Dispatcher(), threading.Condition()
        self._start_s = setup.start_s
        self._epoch: float | None = None
        self._round: dict[int, tuple[Array, Future[Award]]] = {}
        self._bid_at: dict[int, float] = {}

    def grant(self, bids: Array, time_s: float) -> tuple[Array, Market]:
        """For a run of files."""
        return self._scheduler.grant(bids, time_s)

    def news(self, detectors: dict[Handle[Detector], bool]) -> PoolNews:
        """The driver's call in a live run, whose first starts the budget's clock. See `Dispatcher.connect`."""
        with self._changed:
            if self._epoch is None:
                self._epoch = time.monotonic() - self._start_s
            news = self._dispatcher.news()
            self._dispatcher.connect({one: on_gpu for one, on_gpu in detectors.items() if one.key not in news.faults})
        return news

    def bid(self, group: int, bids: Array) -> Award:
        """A group's call in a live run. The round ends with its tick, or once every group that is bidding has come."""
        award: Future[Award] = Future()
        with self._changed:
            leads, now = not self._round, time.monotonic()
            self._round[group], self._bid_at[group] = (bids, award), now
            self._bid_at = {other: at for other, at in self._bid_at.items() if now - at < BIDDING_S}
            if leads:
                self._changed.wait_for(self._all_have_bid, -now % timing.TICK_S)
                self._end_round()
            elif self._all_have_bid():
                self._changed.notify()
        return award.result()

    def _all_have_bid(self) -> bool:
        return self._round.keys() >= self._bid_at.keys()

    def _end_round(self) -> None:
        entries, self._round = list(self._round.values()), {}
        try:
            awards = self._awards([bids for bids, _ in entries])
        except Exception as error:
            for _, award in entries:
                award.set_exception(error)
        else:
            for (_, award), own in zip(entries, awards, strict=True):
                award.set_result(own)

    def _awards(self, by_group: list[Array]) -> list[Award]:
        time_s = self._start_s if self._epoch is None else time.monotonic() - self._epoch
        grants, market = self._scheduler.grant(np.concatenate(by_group), time_s, self._dispatcher.room())
        place_of = {camera: place for place, bids in enumerate(by_group) for camera in set(bids["camera"].tolist())}
        places = np.array([place_of[camera] for camera in grants["camera"].tolist()], int)
        tickets = self._dispatcher.send(grants["call"], places) if len(grants) else []
        wait_s = max(self._dispatcher.full_for_s(), timing.BID_GAP_S * len(self._bid_at) - timing.TICK_S / 2)
        market = replace(market, opens_s=max(market.opens_s, time_s + wait_s))
        return [Award(grants[places == place], market, tickets) for place in range(len(by_group))]
