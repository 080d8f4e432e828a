"""Hosts a group's cameras in a run of files, on the node that has their frames. The driver calls each tick."""

from dataclasses import dataclass

from foveate.attention.bids import Crops, split_crops
from foveate.boxes import Array
from foveate.engine.messages import Batch, CameraSetup, CueBatch, Outcome, Setup, TickInput


@dataclass(frozen=True, slots=True)
class GroupSetup:
    shared: Setup
    cameras: dict[int, CameraSetup]


class ArbiterHost:
    def __init__(self, setup: GroupSetup) -> None:
        from foveate.engine.group import CameraGroup

        self._group = CameraGroup(setup.shared, setup.cameras)

    def observe(self, batch: Batch, cues: CueBatch, given: TickInput) -> Outcome:
        return self._group.observe(batch, cues, given)

    def cut(self, grants: Array, tick: int, detectors: int) -> tuple[Outcome, *tuple[Crops, ...]]:
        """The outcome, then each detector's crops: separate objects, so that pixels go only where they are needed."""
        outcome, pictures = self._group.cut(grants, tick)
        return outcome, *split_crops(grants, pictures, detectors)
