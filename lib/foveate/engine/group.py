"""The phases that need a camera's state, for several cameras at once, so that one message a tick serves them all."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from foveate.attention import evidence
from foveate.boxes import Array
from foveate.engine.camera import CameraEngine
from foveate.engine.messages import Batch, CameraSetup, CueBatch, Outcome, Setup, TickInput
from foveate.optics import packing
from foveate.settings.changes import needs_new_tracks
from foveate.tracking import colours, flow, pairs


class CameraGroup:
    """A camera joins with `add`, between ticks, and leaves by being named in `TickInput.ended`."""

    def __init__(self, setup: Setup, cameras: Mapping[int, CameraSetup]) -> None:
        self._setup = setup
        self._cameras = {number: CameraEngine(number, camera, setup) for number, camera in cameras.items()}
        self._ending: set[int] = set()
        self._stirred: set[int] = set()
        """The cameras that have frames in this tick, or may have answers. The others have nothing to report."""
        self._input = TickInput({}, None)
        flow.warm_up()
        colours.warm_up()
        pairs.warm_up()
        packing.warm_up()
        evidence.warm_up()

    def add(self, number: int, camera: CameraSetup) -> None:
        self._cameras[number] = CameraEngine(number, camera, self._setup)

    def configure(self, cameras: Mapping[int, CameraSetup]) -> Outcome:
        """From now on serve these cameras, and no others. Those that go leave their memories in the outcome."""
        outcome = Outcome()
        for number, engine in list(self._cameras.items()):
            if number in cameras and not needs_new_tracks(engine.settings, cameras[number].settings):
                engine.configure(cameras[number].settings)
            else:
                engine.close()
                del self._cameras[number]
                self._ending.discard(number)
            engine.report(outcome, previewed={})
        for number in cameras.keys() - self._cameras.keys():
            camera = cameras[number]
            self.add(number, replace(camera, memory=outcome.memories.get(camera.name, camera.memory)))
        return outcome

    def observe(self, batch: Batch, cues: CueBatch, given: TickInput) -> Outcome:
        """Correct the tracks with the answers, carry them through the frames, and bid. `cut` must follow any bids."""
        self._input = given
        self._stirred = {*batch, *given.ended, *(number for number, one in self._cameras.items() if one.waiting)}
        self._ending.update(self._cameras.keys() & given.ended)
        for tick, found in given.answers.items():
            for camera in self._cameras.values():
                camera.answer(tick, found)
        bids = []
        for number, camera in self._cameras.items():
            if number not in self._stirred:
                continue
            own_cues = iter(cues.get(number, ()))
            for frame in batch.get(number, ()):
                camera.observe(frame, next(own_cues) if frame.stepped else None)
            if given.price is not None and len(own := camera.bid(given.price)):
                bids.append(own)
        return Outcome(bids=np.concatenate(bids)) if bids else self._outcome()

    def cut(self, grants: Array, tick: int) -> tuple[Outcome, list[Array]]:
        """The tick's outcome, and the picture of each grant. The grants are in order of camera."""
        pictures = []
        for number in np.unique(grants["camera"]).tolist():
            pictures += self._cameras[number].cut(grants[grants["camera"] == number], tick)
        return self._outcome(), pictures

    def _outcome(self) -> Outcome:
        outcome = Outcome()
        for number, camera in list(self._cameras.items()):
            if self._input.last or (number in self._ending and not camera.waiting):
                camera.close(end_visits=number in self._ending)
                del self._cameras[number]  # so that no late answer can open a visit again
                self._ending.discard(number)
            elif number not in self._stirred:
                continue
            camera.report(outcome, self._input.previewed)
        return outcome
