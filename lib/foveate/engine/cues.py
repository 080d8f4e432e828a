"""The first phase: frames in, cues out. It depends on no other phase, so it may work a tick ahead of them."""

from collections.abc import Mapping

from foveate.attention.policies import watcher_class
from foveate.engine.messages import Batch, CueBatch
from foveate.saliency.cues import Watcher
from foveate.settings import Camera
from foveate.settings.changes import needs_new_tracks


class Watchers:
    def __init__(self, policy: str, cameras: Mapping[int, Camera]) -> None:
        self._class = watcher_class(policy)
        self._cameras: dict[int, Camera] = {}
        self._watchers: dict[int, Watcher] = {}
        self.configure(cameras)

    def add(self, number: int, camera: Camera) -> None:
        self._cameras[number], self._watchers[number] = camera, self._class(camera)

    def remove(self, number: int) -> None:
        del self._cameras[number], self._watchers[number]

    def configure(self, cameras: Mapping[int, Camera]) -> None:
        """From now on watch these cameras, and no others."""
        for number in self._cameras.keys() - cameras.keys():
            self.remove(number)
        for number, camera in cameras.items():
            if number not in self._cameras or needs_new_tracks(self._cameras[number], camera):
                self.add(number, camera)

    def watch(self, batch: Batch) -> CueBatch:
        return {
            number: [self._watchers[number].watch(frame.coarse) for frame in frames if frame.stepped]
            for number, frames in batch.items()
        }
