"""Watches a group's cameras: frames in, cues out."""

from dataclasses import dataclass

from foveate.engine.cues import Watchers
from foveate.engine.messages import Batch, CueBatch
from foveate.settings import Camera


@dataclass(frozen=True, slots=True)
class SaliencySetup:
    policy: str
    cameras: dict[int, Camera]


class Saliency:
    def __init__(self, setup: SaliencySetup) -> None:
        self._watchers = Watchers(setup.policy, setup.cameras)

    def configure(self, cameras: dict[int, Camera]) -> None:
        self._watchers.configure(cameras)

    def watch(self, batch: Batch) -> CueBatch:
        return self._watchers.watch(batch)
