"""What the drivers of both kinds of run do: start the actors, report, and end the run."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Generic

from foveate.actors import scheduler, timing
from foveate.actors.scheduler import Scheduler, SchedulerSetup
from foveate.errors import DetectorError, GraphError, Stopped
from foveate.graph import cluster
from foveate.graph.placement import Group, Placement
from foveate.graph.supervision import Actor, Supervisor
from foveate.graph.workers import Seat
from foveate.pages.previews import Watched
from foveate.pipeline.plan import Plan
from foveate.report import Report


class Driver(ABC, Generic[Group]):
    """See `Runner` in pipeline/runner.py."""

    def __init__(self, plan: Plan, stopping: Callable[[], bool], watched: Watched, warnings: list[str]) -> None:
        self.error: Exception | None = None
        self.wanted_plan = plan
        """A live run switches to this within the next few ticks."""
        self._plan, self._watched, self._stopping = plan, watched, lambda: stopping() or cluster.broken() is not None
        self._reporter, self._supervisor = plan.reporter(), Supervisor(self._stopping)
        self._reporter.report.warnings += warnings
        self._begun = self._finished = False
        self._placement = Placement(plan, self._reporter, self._start_group)
        self._groups, self._pool = self._placement.groups, self._placement.pool
        self._scheduler = Actor(
            "scheduler",
            Scheduler,
            lambda again: SchedulerSetup(plan.setup, self._time_s() if again else 0.0),
            self._placement.here() | {"max_concurrency": scheduler.THREADS if plan.live else 1},
        )

    def reports(self) -> Iterator[Report]:
        with suppress(Stopped):
            self._reporter.report.provider = self._pool.await_start(self._supervisor)
            self._supervisor.await_start(self._actors())
            self._begun = True
            for report in self._run():
                yield report
                if self._stopping():
                    return
            self._finished = True

    def close(self, hurried: bool) -> list[Report]:
        if fault := cluster.broken():
            self.error = GraphError(fault)
        else:
            deadline = time.monotonic() + timing.CLOSING_S
            self._supervisor.stopping = lambda: (hurried or self._stopping()) and time.monotonic() > deadline
            try:
                if self._begun:
                    self._finish(hurried)
            except Stopped:
                pass
            except DetectorError as error:
                self.error = error
            self._pool.close()
            for actor in self._actors():
                actor.kill()
        self._reporter.close(self._plan.continued and not self._finished)
        return [self._report()]

    @abstractmethod
    def _start_group(self, numbers: list[int], seat: Seat) -> Group: ...

    @abstractmethod
    def _run(self) -> Iterator[Report]:
        """The reports, until the sources or the `duration` end."""

    @abstractmethod
    def _finish(self, hurried: bool) -> None:
        """Have every camera closed, and collect the last results."""

    @abstractmethod
    def _time_s(self) -> float:
        """The clock by which the budget is refilled."""

    def _actors(self) -> list[Actor[Any]]:
        return [*(actor for group in self._groups for actor in group.actors), self._scheduler, *self._pool.actors]

    def _report(self) -> Report:
        report = self._reporter.take()
        report.restarts = dict(self._supervisor.restarts)
        report.warnings += self._supervisor.warnings
        self._supervisor.warnings = []
        return report
