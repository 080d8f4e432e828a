"""Runs live cameras. Each group ticks by itself, and calls the scheduler and the detectors directly.

The driver takes no part in a tick. It tells the actors of each other, restarts those that break, and collects events,
totals and serialised records. So its work grows with what happens, and a group that hangs holds up no other.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import ray
from ray import ObjectRef as Ref
from ray.exceptions import RayError

from foveate.actors import timing
from foveate.actors.calls import Handle, done, fault_of
from foveate.actors.detector import Detector
from foveate.actors.dispatcher import PoolNews
from foveate.actors.scheduler import Scheduler
from foveate.engine.overload import PaceMonitor
from foveate.errors import Stopped
from foveate.graph.driver import Driver
from foveate.graph.live_group import LiveGroup
from foveate.graph.supervision import Actor, Watchdog
from foveate.graph.workers import Seat
from foveate.report import Report

GATHERING_SHARE = 0.25
"""Once one group has answered, the others have this share of a round to do so too."""


class LiveDriver(Driver[LiveGroup]):
    def __init__(self, *arguments: Any) -> None:
        self._version = self._reported_version = 0
        """Of the config: the one that the groups are told of, and the one whose results are being reported."""
        self._began, self._next_round_at = math.inf, -math.inf
        self._faults: dict[int, str] = {}
        self._pool_news: Ref[PoolNews] | None = None
        self._pool_asked: tuple[object, float] = None, -math.inf
        """What the scheduler was last told, and when."""
        self._awaited_jobs: dict[int, str] = {}
        self._scheduler_dog, self._detector_dogs = Watchdog(), defaultdict[Actor[Detector], Watchdog](Watchdog)
        super().__init__(*arguments)
        self._pace = PaceMonitor(self._plan.settings.budget)

    def _start_group(self, numbers: list[int], seat: Seat) -> LiveGroup:
        return LiveGroup(numbers, seat, self._plan, self._reporter, self._version)

    def _time_s(self) -> float:
        return max(time.monotonic() - self._began, 0.0)

    def _run(self) -> Iterator[Report]:
        self._began, reported_at = time.monotonic(), -math.inf
        while self._time_s() < (self._plan.settings.duration or math.inf):
            time.sleep(max(self._next_round_at - time.monotonic(), 0))
            self._supervisor.warnings += self._placement.tend()
            self._mend()
            self._direct()
            eventful = self._collect()
            if self._reported_version < self._version and all(g.followed == self._version for g in self._groups):
                yield self._report()
                self._finish_reload()
                eventful = True
            elif self._reported_version == self._version and self.wanted_plan is not self._plan:
                self._begin_reload()
            if eventful or self._stopping() or time.monotonic() - reported_at > timing.HEARTBEAT_S:
                reported_at = time.monotonic()
                yield self._report()

    def _finish(self, hurried: bool) -> None:
        if self._reported_version < self._version:
            self._finish_reload()
        for group in self._groups:
            group.stop(hurried)
        deadline = time.monotonic() + timing.DETECTOR_PATIENCE_S
        while (open_groups := [group for group in self._groups if not group.closed]) and time.monotonic() < deadline:
            if self._supervisor.stopping():
                raise Stopped
            for group in open_groups:
                group.ask()
            self._collect()
            for group in open_groups:
                group.closed |= group.arbiter.handle.key in group.faults or group.hung() is not None
        if self._scheduler.starting is None:
            self._take_pool_news(timing.POLL_S)
            self._pool_news = self._pool_news or self._scheduler.handle.call(Scheduler.news, {})
            self._take_pool_news(timing.POLL_S)

    def _direct(self) -> None:
        """Tell each actor of the others, as far as they have changed, and ask for what is new."""
        scheduler, on_gpu = self._supervisor.ready(self._scheduler), dict[Handle[Detector], bool]()
        for slot, actor in self._pool.members.items():
            if handle := self._supervisor.ready(actor):
                on_gpu[handle] = slot.device != "cpu"
        told, asked_at = self._pool_asked
        due = (scheduler, on_gpu) != told or time.monotonic() - asked_at > timing.HEARTBEAT_S
        if scheduler and due and self._pool_news is None:
            self._pool_news = scheduler.call(Scheduler.news, on_gpu)
            self._pool_asked = (scheduler, on_gpu), time.monotonic()
        watched = self._watched()
        for group in self._groups:
            group.direct(self._supervisor, scheduler, tuple(on_gpu), watched)

    def _collect(self) -> bool:
        """Wait a moment for the groups' results. Returns whether any came."""
        round_s = timing.COLLECT_GAP_S * len(self._groups)
        asked, ready = {group.collecting: group for group in self._groups if group.collecting}, []
        self._next_round_at = time.monotonic() + (round_s if asked else timing.POLL_S)
        if asked and (ready := ray.wait(list(asked), timeout=timing.POLL_S)[0]) and len(asked) > 1:
            ready = ray.wait(list(asked), num_returns=len(asked), timeout=GATHERING_SHARE * round_s)[0]
        for ref in ready:
            asked[ref].receive()
            asked[ref].report(self._reported_version)
        self._take_pool_news(0)
        return bool(ready)

    def _take_pool_news(self, timeout_s: float) -> None:
        if self._pool_news is None or not done(self._pool_news, timeout_s):
            return
        ref, self._pool_news, report = self._pool_news, None, self._reporter.report
        try:
            news = ray.get(ref)
        except RayError as error:
            self._faults[self._scheduler.handle.key] = fault_of(error) or "died"
            return
        report.detector_seconds, report.provider = (
            report.detector_seconds + news.seconds,
            news.provider or report.provider,
        )
        report.warnings += news.warnings
        self._faults |= news.faults
        self._awaited_jobs = news.awaited

    def _mend(self) -> None:
        """Restart each actor that has died, failed or hung."""
        faults, self._faults = self._faults, {}
        for group in self._groups:
            faults, group.faults = faults | group.faults, {}
            if actor := group.hung():
                faults.setdefault(actor.handle.key, "hung")
        if self._scheduler_dog.stuck_s(self._pool_news) > timing.PATIENCE_S:
            faults.setdefault(self._scheduler.handle.key, "hung")
        # Restarting the detector would not free the user's function.
        for detector in () if self._plan.function else self._pool.actors:
            job = self._awaited_jobs.get(detector.handle.key)
            if self._detector_dogs[detector].stuck_s(job) > timing.DETECTOR_PATIENCE_S:
                faults.setdefault(detector.handle.key, "hung")
        for actor in self._actors() if faults else ():
            if fault := faults.get(actor.handle.key):
                for group in self._groups:
                    if actor in group.actors:
                        group.note_restart(actor)
                if actor is self._scheduler:
                    self._pool_news, self._awaited_jobs = None, {}
                self._supervisor.restart(actor, fault)

    def _begin_reload(self) -> None:
        """The groups drop the cameras that leave them, and change the others. What they then report is held back."""
        self._plan, self._version = self.wanted_plan, self._version + 1
        self._placement.begin_reload(self._plan)
        for group in self._groups:
            group.plan, group.version = self._plan, self._version

    def _finish_reload(self) -> None:
        """Every group has switched, so the cameras that left have sent their memories, and can start elsewhere."""
        self._reported_version, self._reporter.report.settings = self._version, self._plan.settings
        for group in self._groups:
            group.report(self._version)
        self._placement.finish_reload()

    def _report(self) -> Report:
        report = super()._report()
        self._pace.check(report, self._time_s(), max(len(self._pool.actors), 1))
        return report
