"""Watches a group's cameras: frames in, cues out."""

from foveate.attention.policies import watcher_class
from foveate.frame import Frame
from foveate.saliency.cues import Cues
from foveate.settings import Camera


class Saliency:
    def __init__(self, cameras: dict[int, Camera], policy: str) -> None:
        self._watchers = {number: watcher_class(policy)(camera) for number, camera in cameras.items()}

    def watch(self, batch: dict[int, list[Frame]]) -> dict[int, list[Cues]]:
        return {number: [self._watchers[number].watch(frame) for frame in frames] for number, frames in batch.items()}
