"""Holds the one budget."""

from typing import Any

from foveate.attention.bids import Market
from foveate.boxes import Array


class Scheduler:
    def __init__(self, *arguments: Any) -> None:
        from foveate.attention import scheduler

        self._scheduler = scheduler.Scheduler(*arguments)

    def grant(self, bids: Array, time_s: float, room: float) -> tuple[Array, Market]:
        return self._scheduler.grant(bids, time_s, room)
