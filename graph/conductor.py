"""The graph, one tick at a time.

reader ─frames─► saliency ─cues─► arbiters ─bids─► scheduler ─grants─► arbiters ─crops─► detectors
                                     ▲                                     │                 │
                                     └───────────── answers, a tick later ─┼─────────────────┘
                                                                           └─► records

Pixels travel by reference between the actors. Only bids, grants, answers and records come through here.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from foveate.actors.scheduler import Scheduler
from foveate.attention.bids import GRANT, Market, Outcome
from foveate.boxes import Array
from foveate.graph.crew import Crew, Delivery, own_rows
from foveate.graph.ledger import Ledger
from foveate.graph.placement import Placement
from foveate.graph.plan import Plan
from foveate.graph.supervision import Actor, Ref, Stopped, Supervisor
from foveate.report import Report

LIVE_TICK_S = 0.05
PATIENCE_S = 5.0
"""Live, an actor that takes longer than this over one tick has hung, or its node is lost."""
PREVIEW_EVERY_S = 0.5
CLOSING_S = 1.0

Deliveries = dict[Crew, Delivery]


class Conductor:
    def __init__(
        self, plan: Plan, stopping: Callable[[], bool], watched: Callable[[], bool], warnings: list[str]
    ) -> None:
        self._plan, self._stopping, self._watched = plan, stopping, watched
        self._ledger, self._supervisor = Ledger(plan), Supervisor(PATIENCE_S if plan.live else None, stopping)
        self._ledger.report.warnings += warnings
        self._time_s, self._tick, self._market = 0.0, 0, Market()
        self._previewed_at: WeakKeyDictionary[Crew, float] = WeakKeyDictionary()
        self._placement = placement = Placement(plan, self._supervisor, self._ledger)
        self._crews, self._pool = placement.crews, placement.pool
        self._scheduler = Actor(
            Scheduler, lambda _: (plan.settings.budget, plan.model.size, plan.tuning, self._time_s), placement.here
        )

    def reports(self) -> Iterator[Report]:
        """Run until the sources end or the user stops it. `close` gives the last report."""
        with suppress(Stopped):
            self._pool.await_start()
            self._supervisor.await_start(self._actors())
            for deliveries in self._live_ticks() if self._plan.live else self._file_ticks():
                self._step(deliveries)
                yield self._report()
                if self._stopping():
                    return

    def close(self, hurried: bool) -> Report:
        """End every visit, video and actor. In a hurry, the actors get only a moment to do their part."""
        deadline = time.monotonic() + CLOSING_S
        self._supervisor.stopping = lambda: (hurried or self._stopping()) and time.monotonic() > deadline
        with suppress(Stopped):
            if self._tick:
                for crew in self._crews:
                    self._record(crew, None)
                    crew.ended = crew.numbers
                self._round({}, wait=not hurried)
        for actor in self._actors():
            actor.kill()
        return self.abandon(frames_lost=not (hurried or self._stopping()))

    def abandon(self, frames_lost: bool = True) -> Report:
        """End the accounts, with no help from the actors or from Ray."""
        self._ledger.end_visits(list(range(len(self._plan.names))), frames_lost)
        return self._report()

    def _actors(self) -> list[Actor]:
        return [*(actor for crew in self._crews for actor in crew.actors), self._scheduler, *self._pool.actors]

    def _file_ticks(self) -> Iterator[Deliveries]:
        """Readers always have a second tick asked of them, and saliency works one ahead, so no stage waits for work."""
        tick, tick_s = 1, self._plan.file_tick_s
        asked, ahead = deque([self._read(0.0), self._read(tick_s)]), deque[Deliveries]()
        while True:
            deliveries = self._watch(asked.popleft())
            if any(delivery.news.frames or delivery.news.changes for delivery in deliveries.values()):
                ahead.append(deliveries)
            # A reader that died is asked once more: its successor tells which cameras failed.
            next_s = min(deliveries[crew].news.next_s if crew in deliveries else 0 for crew in self._crews)
            if next_s == math.inf:
                break
            tick = max(tick + 1, math.ceil(next_s / tick_s - 1e-5))
            asked.append(self._read(tick * tick_s))
            if len(ahead) > 1:
                yield ahead.popleft()
        yield from ahead

    def _live_ticks(self) -> Iterator[Deliveries]:
        began = time.monotonic()
        while (now_s := time.monotonic() - began) < (self._plan.settings.duration or math.inf):
            self._time_s = now_s
            self._placement.tend()
            self._ledger.check_pace(now_s, len(self._pool.actors))
            yield self._watch(self._read(now_s))
            time.sleep(max(began + now_s + LIVE_TICK_S - time.monotonic(), 0))

    def _read(self, until_s: float) -> dict[Crew, tuple[Ref, Ref]]:
        return {c: c.reader.handle.read.remote(until_s) for c in self._crews if self._supervisor.ready(c.reader)}

    def _watch(self, reads: dict[Crew, tuple[Ref, Ref]]) -> Deliveries:
        deliveries = {}
        for crew, (frames, news) in reads.items():
            if news := self._supervisor.get(crew.reader, news):
                self._ledger.read(news)
                watching = self._supervisor.ready(crew.saliency) and news.frames
                deliveries[crew] = Delivery(
                    frames, crew.saliency.handle.watch.remote(frames) if watching else None, news
                )
        return deliveries

    def _step(self, deliveries: Deliveries) -> None:
        live = self._plan.live
        if not live:
            self._time_s = max([self._time_s, *(delivery.news.latest_s for delivery in deliveries.values())])
        holding = self._round(deliveries, wait=not live)
        while holding and not live:  # a photo's answers apply at once
            holding = self._round({}, wait=True)
        for crew, delivery in deliveries.items():
            for number, state, reason in delivery.news.changes:
                self._ledger.change(number, state, reason)
                crew.ended += [number] * (state in ("done", "failed"))
            if delivery.cues is not None:
                self._record(crew, delivery)

    def _round(self, deliveries: Deliveries, wait: bool) -> bool:
        """Answers and frames in, records and looks out. Returns whether a photo still waits for answers."""
        self._tick += 1
        answers, room = self._pool.answers(wait), self._pool.room()
        can_pay = room > 0 and self._supervisor.ready(self._scheduler)
        price = self._market.price_at(self._time_s) if can_pay else None
        calls = {}
        for crew in self._crews:
            own, batch = crew.own(answers), self._batch(crew, deliveries.get(crew))
            if self._supervisor.ready(crew.arbiter) and (batch or own or crew.ended):
                previewed = bool(batch) and self._preview_due(crew)
                calls[crew] = crew.arbiter.handle.observe.remote(*batch or ({}, {}), own, crew.ended, price, previewed)
                crew.ended = []
        outcomes = self._gather(calls)
        if bidders := [crew for crew, outcome in outcomes.items() if len(outcome.bids)]:
            grants = self._grant(np.concatenate([outcomes[crew].bids for crew in bidders]), room)
            outcomes |= self._gather(self._cut(bidders, grants))
        return any(outcome.holding for outcome in outcomes.values())

    def _batch(self, crew: Crew, delivery: Delivery | None) -> tuple[Ref, Ref] | None:
        """The frames and cues for a crew's arbiter, unless there are none or a restart costs them."""
        if delivery is None:
            return None
        if (
            delivery.cues
            and self._supervisor.get(crew.saliency, delivery.cues)
            and self._supervisor.ready(crew.arbiter)
        ):
            self._ledger.hand_over(delivery.news.frames)
            return delivery.frames, delivery.cues
        self._ledger.lose(delivery.news.frames)
        return None

    def _grant(self, bids: Array, room: float) -> Array:
        reply = self._supervisor.get(self._scheduler, self._scheduler.handle.grant.remote(bids, self._time_s, room))
        grants, self._market = reply or (np.zeros(0, GRANT), self._market)
        self._ledger.grant(grants)
        return grants

    def _cut(self, bidders: list[Crew], grants: Array) -> dict[Crew, Ref]:
        calls, crops, detectors = {}, [], len(self._pool.serving)
        for crew in bidders:
            own = own_rows(grants, crew.numbers)
            calls[crew], *shares = crew.arbiter.handle.cut.options(num_returns=1 + detectors).remote(
                own, self._tick, detectors
            )
            if len(own):
                crew.asked.add(self._tick)
                crops.append(shares)
        if crops:
            self._pool.send(self._tick, grants, crops)
        return calls

    def _gather(self, calls: dict[Crew, Ref]) -> dict[Crew, Outcome]:
        outcomes = {}
        for crew, ref in calls.items():
            if outcome := self._supervisor.get(crew.arbiter, ref):
                self._ledger.add(outcome)
                outcomes[crew] = outcome
        return outcomes

    def _preview_due(self, crew: Crew) -> bool:
        due = self._watched() and time.monotonic() - self._previewed_at.get(crew, -math.inf) >= PREVIEW_EVERY_S
        if due:
            self._previewed_at[crew] = time.monotonic()
        return due

    def _record(self, crew: Crew, delivery: Delivery | None) -> None:
        """Collect the video of the last tick and send this one's frames, or with None close the videos."""
        if crew.recorder is None or not self._supervisor.ready(crew.recorder):
            return
        report, last = self._ledger.report, crew.recording
        if delivery is None:
            due, crew.recording = [last, crew.recorder.handle.close.remote()], None
        else:
            due, crew.recording = [last], crew.recorder.handle.add.remote(delivery.frames, report.records)
        for ref in filter(None, due):
            for name, data in (self._supervisor.get(crew.recorder, ref) or {}).items():
                report.video[name] = report.video.get(name, b"") + data

    def _report(self) -> Report:
        report = self._ledger.take()
        report.restarts = dict(self._supervisor.restarts)
        report.warnings += self._supervisor.warnings
        self._supervisor.warnings = []
        return report
