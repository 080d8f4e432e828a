"""Grants the best bids of all cameras within the run's budget."""

from dataclasses import dataclass

from foveate.attention.bids import Market
from foveate.boxes import Array
from foveate.engine.messages import Setup


@dataclass(frozen=True, slots=True)
class SchedulerSetup:
    shared: Setup
    start_s: float


class Scheduler:
    def __init__(self, setup: SchedulerSetup) -> None:
        from foveate.attention import scheduler

        shared = setup.shared
        self._scheduler = scheduler.Scheduler(shared.budget, shared.model.size, shared.tuning, setup.start_s)

    def grant(self, bids: Array, time_s: float, room: float) -> tuple[Array, Market]:
        return self._scheduler.grant(bids, time_s, room)
