"""Hosts the arbiters of a group's cameras, on the node that has their frames."""

from typing import Any

from foveate.attention.bids import Outcome, split_crops
from foveate.boxes import Array


class Arbiter:
    def __init__(self, *arguments: Any) -> None:
        from foveate.engine.group import Group

        self._group = Group(*arguments)

    def observe(self, *arguments: Any) -> Outcome:
        return self._group.observe(*arguments)

    def cut(self, grants: Array, tick: int, detectors: int) -> tuple[Any, ...]:
        """The outcome, then each detector's crops: separate objects, so that pixels go only where they are needed."""
        outcome, pictures = self._group.cut(grants, tick)
        return outcome, *split_crops(grants, pictures, detectors)
