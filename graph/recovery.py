"""What the driver remembers of each camera, so that a new actor can go on where a dead one stopped."""

import time
from collections import Counter
from dataclasses import replace

from foveate.engine.messages import CameraSetup, Outcome
from foveate.engine.reporter import Reporter
from foveate.pipeline.plan import Plan
from foveate.sources.feeds import News


class Recovery:
    def __init__(self, plan: Plan, reporter: Reporter) -> None:
        self._plan, self._reporter = plan, reporter
        self._next_index: dict[int, int] = {}
        self._recorded_at: dict[int, float] = {}
        self._unrecorded: Counter[int] = Counter()
        """Frames that are with an arbiter."""

    def reload(self, plan: Plan) -> None:
        self._plan = plan

    def note_read(self, news: News) -> None:
        self._next_index |= news.next_index

    def note_sent(self, frames: dict[int, int]) -> None:
        """Take the counts of the frames that go to an arbiter."""
        self._unrecorded.update(frames)

    def note_outcome(self, outcome: Outcome) -> None:
        for record in outcome.records:
            number = self._reporter.numbers[record["camera"]]
            self._recorded_at[number] = time.monotonic()
            self._unrecorded[number] -= 1

    def camera_setup(self, number: int) -> CameraSetup:
        """The camera's setup for a new arbiter, with its latest memory."""
        return replace(self._plan.camera_setup(number), memory=self._reporter.memory(self._plan.names[number]))

    def note_reader_lost(self, numbers: list[int]) -> None:
        for number in numbers:
            if self._plan.sources[number].live:
                self._reporter.change(number, "down", "the process that was reading it is being restarted")

    def positions(self, numbers: list[int]) -> dict[int, tuple[int, float]]:
        """The next frame number and time of each of these cameras, for a reader that opens it again."""
        now, cameras = time.monotonic(), self._reporter.cameras
        return {
            n: (self._next_index.get(n, 0), cameras[n].time_s + now - self._recorded_at.get(n, now)) for n in numbers
        }

    def note_arbiter_lost(self, numbers: list[int]) -> None:
        """Count the frames of these cameras that their arbiter had, and gave no record of."""
        self._reporter.lose({number: self._unrecorded.pop(number, 0) for number in numbers})
