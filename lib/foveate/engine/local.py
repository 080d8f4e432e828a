"""The stages of a tick, all in the caller's process and thread."""

import math
import time
from collections.abc import Iterator, Mapping

from foveate.attention.bids import Answers, Market, split_crops
from foveate.attention.scheduler import Scheduler
from foveate.boxes import Array
from foveate.engine.detectors import Detect
from foveate.engine.group import CameraGroup
from foveate.engine.messages import Batch, CameraSetup, CueBatch, Outcome, Setup, TickInput
from foveate.errors import Stopped
from foveate.optics.canvas import detect_crops


class LocalStages:
    """See `Stages` in tick.py. A detector that fails does not break the tick: its error waits for `check`."""

    def __init__(self, setup: Setup, cameras: Mapping[int, CameraSetup], detect: Detect, start_s: float = 0.0) -> None:
        self.group = CameraGroup(setup, cameras)
        self.detector = detect
        self.detector_seconds = 0.0
        self._model = setup.model
        self._scheduler = Scheduler(setup.budget, setup.model.size, setup.tuning, start_s)
        self._answers: Answers = {}
        self._error: BaseException | None = None

    def check(self) -> None:
        """Raise what the detector raised since the last check, if anything."""
        error, self._error = self._error, None
        if error is not None:
            raise error

    def answers(self, wait: bool) -> Answers:
        answers, self._answers = self._answers, {}
        return answers

    def room(self) -> float:
        return math.inf if self._error is None else 0

    def observe(self, frames: tuple[Batch, CueBatch] | None, given: TickInput) -> list[Outcome]:
        batch, cues = frames or ({}, {})
        return [self.group.observe(batch, cues, given)]

    def grant(self, bids: Array, time_s: float, room: float) -> tuple[Array, Market]:
        return self._scheduler.grant(bids, time_s, room)

    def detect(self, grants: Array, tick: int) -> Iterator[Outcome]:
        outcome, pictures = self.group.cut(grants, tick)
        yield outcome
        if not len(grants):
            return
        crops, began = split_crops(grants, pictures, 1), time.perf_counter()
        try:
            self._answers[tick] = detect_crops(crops, self._model.size, self._model.pad, self.detector)
        except Stopped:
            raise
        except BaseException as error:  # Ctrl-C too: the looks count as failed, and the tick ends in order.
            self._answers[tick], self._error = None, error
        self.detector_seconds += time.perf_counter() - began
