"""Hosts a group of cameras, on the node that has their frames."""

from dataclasses import dataclass

from foveate.attention.bids import Crops, split_crops
from foveate.boxes import Array
from foveate.engine.messages import Batch, CameraSetup, CueBatch, Outcome, Setup, TickInput


@dataclass(frozen=True, slots=True)
class GroupSetup:
    shared: Setup
    cameras: dict[int, CameraSetup]


class Arbiter:
    def __init__(self, setup: GroupSetup) -> None:
        from foveate.engine.group import CameraGroup

        self._group = CameraGroup(setup.shared, setup.cameras)

    def configure(self, setup: GroupSetup) -> Outcome:
        return self._group.configure(setup.cameras)

    def observe(self, batch: Batch, cues: CueBatch, given: TickInput, *put_off: Batch) -> Outcome:
        """`put_off` are the batches of earlier ticks that had no stepped frame."""
        if put_off:
            batches = *put_off, batch
            batch = {n: [frame for each in batches for frame in each.get(n, ())] for n in set().union(*batches)}
        return self._group.observe(batch, cues, given)

    def cut(self, grants: Array, tick: int, detectors: int) -> tuple[Outcome, *tuple[Crops, ...]]:
        """The outcome, then each detector's crops: separate objects, so that pixels go only where they are needed."""
        outcome, pictures = self._group.cut(grants, tick)
        return outcome, *split_crops(grants, pictures, detectors)
