"""The first phase: frames in, cues out. It depends on no other phase, so it may work a tick ahead of them."""

from collections.abc import Mapping

from foveate.attention.policies import watcher_class
from foveate.engine.messages import Batch, CueBatch
from foveate.saliency.cues import Watcher
from foveate.settings import Camera


class Watchers:
    def __init__(self, policy: str, cameras: Mapping[int, Camera]) -> None:
        self._class = watcher_class(policy)
        self._watchers: dict[int, Watcher] = {number: self._class(camera) for number, camera in cameras.items()}

    def add(self, number: int, camera: Camera) -> None:
        self._watchers[number] = self._class(camera)

    def remove(self, number: int) -> None:
        del self._watchers[number]

    def watch(self, batch: Batch) -> CueBatch:
        return {number: [self._watchers[number].watch(frame) for frame in frames] for number, frames in batch.items()}
