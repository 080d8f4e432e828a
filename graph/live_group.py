"""A group that ticks itself, as the driver sees it: orders go out, and results come back."""

from collections import deque
from collections.abc import Mapping
from itertools import count
from typing import Any

import ray
from ray import ObjectRef as Ref
from ray.exceptions import RayError

from foveate.actors import arbiter_loop, timing
from foveate.actors.arbiter_loop import ArbiterLoop, LoopSetup
from foveate.actors.calls import Handle, fault_of
from foveate.actors.detector import Detector
from foveate.actors.orders import Delivery, Orders, Peers, TickResults
from foveate.actors.scheduler import Scheduler
from foveate.engine.reporter import Reporter
from foveate.graph.supervision import Actor, Supervisor, Watchdog
from foveate.graph.workers import Seat, Workers
from foveate.pages.previews import Wish
from foveate.pipeline.plan import Plan
from foveate.pipeline.runner import note_changes, note_outages
from foveate.pipeline.videos import add_video

_numbers, _serials = count(), count(1)


class LiveGroup(Workers):
    arbiter: Actor[ArbiterLoop]

    def __init__(self, numbers: list[int], seat: Seat, plan: Plan, reporter: Reporter, version: int) -> None:
        super().__init__(numbers, seat, plan, reporter)
        self.version = version
        """Of `plan`."""
        self.followed = version
        """The version that its arbiter is known to work by."""
        self.collecting: Ref[Delivery] | None = None
        self.faults: dict[int, str] = {}
        """By key, the actors that it found to be broken."""
        self.closed = False
        self._ticks: deque[TickResults] = deque()
        """Collected, and not yet reported."""
        self._ordered: object = None
        self._steps = 0
        self._awaited: int | None = None
        self._answering, self._ticking = Watchdog(), Watchdog()
        setup = LoopSetup(next(_numbers), plan.setup, bool(plan.settings.outputs.zmq))
        options = seat.options | {"max_concurrency": arbiter_loop.THREADS}
        self.arbiter = Actor("arbiter", ArbiterLoop, lambda _: setup, options)

    def direct(
        self,
        supervisor: Supervisor,
        scheduler: Handle[Scheduler] | None,
        detectors: tuple[Handle[Detector], ...],
        watched: Mapping[str, Wish],
    ) -> None:
        """Send its orders if they have changed, and ask for its results."""
        own = supervisor.ready(self.reader), supervisor.ready(self.saliency)
        peers = Peers(*own, supervisor.ready(self.recorder) if self.recorder else None, scheduler, detectors)
        if (arbiter := supervisor.ready(self.arbiter)) is None:
            self.followed = self.version
            return
        names = (self.plan.names[number] for number in self.numbers if watched)
        wishes = {name: watched[name] for name in names if name in watched}
        if (ordered := (arbiter, self.version, tuple(self.numbers), peers, wishes)) != self._ordered:
            self._ordered, reporter = ordered, self._reporter
            begun = (number for number in self.numbers if reporter.cameras[number].state != "connecting")
            positions = {number: reporter.position(number) for number in self.numbers if self._is_live(number)}
            positions = dict.fromkeys(begun, (0, 0.0)) | positions
            orders = Orders(next(_serials), self.version, self._camera_setups(), positions, peers, wishes)
            arbiter.call(ArbiterLoop.order, orders)
        self.ask()

    def stop(self, hurried: bool) -> None:
        self.closed = self.arbiter.starting is not None
        self.arbiter.handle.call(ArbiterLoop.order, Orders(next(_serials), last=True, hurried=hurried))

    def ask(self) -> None:
        self.collecting = self.collecting or self.arbiter.handle.call(ArbiterLoop.collect)

    def receive(self) -> None:
        """Take the answer to `collecting`, which has come."""
        assert self.collecting
        ref, self.collecting = self.collecting, None
        try:
            delivery = ray.get(ref)
        except RayError as error:
            self.faults[self.arbiter.handle.key] = fault_of(error) or "died"
            return
        self._ticks += delivery.ticks
        self._steps, self._awaited = delivery.steps, delivery.awaited
        for tick in delivery.ticks:
            self.followed, self.closed = tick.version, tick.last
            self.faults |= tick.faults

    def report(self, version: float) -> None:
        """Give the reporter its results, as far as they came of configs up to this version."""
        reporter = self._reporter
        while self._ticks and self._ticks[0].version <= version:
            tick = self._ticks.popleft()
            reporter.report.warnings += tick.news.warnings
            reporter.report.clips |= tick.news.clips
            reporter.lose(tick.news.dropped)
            note_outages(tick.news, reporter)
            reporter.spend(tick.spending)
            reporter.add(tick.outcome, tick.records)
            note_changes(tick.news, reporter)
            add_video(reporter.report, tick.video)

    def hung(self) -> Actor[Any] | None:
        """The one of its own actors that has hung, if any. The driver watches the others itself."""
        working = self.arbiter.starting is None
        silent_s = self._answering.stuck_s(self.collecting)
        stuck_s = self._ticking.stuck_s((self.arbiter.handle.key, self._steps) if working else None)
        if silent_s > timing.PATIENCE_S:
            return self.arbiter
        if stuck_s <= timing.PATIENCE_S or silent_s > 2 * timing.HEARTBEAT_S:  # A silent arbiter's news is too old.
            return None
        awaited = (actor for actor in self.actors if actor.handle.key == self._awaited)
        return self.arbiter if self._awaited is None else next(awaited, None)

    def note_restart(self, actor: Actor[Any]) -> None:
        """Call it before one of its actors is restarted."""
        self.report(self.version)
        if actor is self.arbiter:
            self.collecting, self._awaited = None, None
        for number in filter(self._is_live, self.numbers) if actor is self.reader else ():
            self._reporter.change(number, "down", "the process that was reading it is being restarted")

    def kill(self) -> None:
        self.report(self.version)
        super().kill()

    def _is_live(self, number: int) -> bool:
        return self.plan.sources[number].live
