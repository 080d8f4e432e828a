"""A run of one file or folder, in this process and without Ray.

The caller's thread tracks and detects. One more thread decodes the next tick and finds its cues, and another encodes
the annotated video.
"""

import math
from collections.abc import Callable, Iterator
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from foveate.boxes import Array, Boxes
from foveate.detection.runtime import Detector
from foveate.engine.cues import Watchers
from foveate.engine.detectors import PROVIDER, Detect
from foveate.engine.messages import Batch, CueBatch
from foveate.engine.pacing import Pacers
from foveate.engine.tick import Ticker
from foveate.errors import GraphError, Stopped
from foveate.frame import Need
from foveate.machine import half_of_cores
from foveate.pages.previews import PreviewTimer, Watched
from foveate.pipeline.loading import await_model
from foveate.pipeline.plan import Plan
from foveate.pipeline.runner import note_changes
from foveate.pipeline.videos import Videos, add_video
from foveate.report import Report
from foveate.sources.feeds import Feeds, News


@dataclass(frozen=True, slots=True)
class _Tick:
    frames: Batch
    cues: CueBatch
    news: News


@contextmanager
def in_this_process(plan: Plan, stopping: Callable[[], bool], watched: Watched) -> Iterator["SingleProcess"]:
    """Yields a runner whose detector is ready, and ends its threads on exit."""
    with ExitStack() as stack:
        yield SingleProcess(plan, stopping, watched, stack)


class SingleProcess:
    """See `Runner` in runner.py."""

    error: Exception | None = None

    def __init__(self, plan: Plan, stopping: Callable[[], bool], watched: Watched, stack: ExitStack) -> None:
        self._plan, self._stopping = plan, stopping
        self._reporter, self._previews = plan.reporter(), PreviewTimer(watched)
        self._runtime: Detector | None = None
        self._reader = stack.enter_context(ThreadPoolExecutor(1, "reader"))
        self._encoder = stack.enter_context(ThreadPoolExecutor(1, "encoder"))
        self._videos = Videos((self._reporter.numbers, plan.settings.show_looks)) if plan.settings.video else None
        self._encoding: Future[dict[str, bytes]] | None = None
        self._needs: dict[int, Need] = {}
        self._ticks = self._read()
        self._coming = self._reader.submit(next, self._ticks, None)
        starting = self._encoder.submit(self._start_detector, stack)  # while Numba loads, below

        from foveate.engine.local import LocalStages

        cameras = {number: plan.camera_setup(number) for number in range(len(plan.names))}
        self._stages = LocalStages(plan.setup, cameras, self._detect_unless_stopped)
        self._ticker = Ticker(self._stages, self._reporter)
        await_model(lambda wait_s: bool(futures.wait([starting], wait_s).done), lambda: False, plan.device or "cpu")
        self._detect = starting.result()

    def reports(self) -> Iterator[Report]:
        with suppress(Stopped):
            while not self._stopping() and (tick := self._coming.result()):
                if not self._plan.steered:
                    self._coming = self._reader.submit(next, self._ticks, None)
                self._reporter.report.warnings += tick.news.warnings
                self._ticker.step((tick.frames, tick.cues), tick.news.latest_s, previewed=self._previews.due())
                if self._plan.steered:
                    self._needs = dict(self._ticker.needs)
                    self._coming = self._reader.submit(next, self._ticks, None)
                self._previews.made(self._reporter.report.previews)
                self._stages.check()
                note_changes(tick.news, self._reporter)
                self._ticker.end(*tick.news.ended)
                if self._videos:
                    self._collect_video()
                    self._encoding = self._encoder.submit(self._videos.add, tick.frames, self._reporter.report.records)
                yield self._report()

    def close(self, hurried: bool) -> list[Report]:
        self._ticker.close()
        self._reporter.close(self._plan.continued)
        if self._videos:
            self._collect_video()
            add_video(self._reporter.report, self._videos.close())
        return [self._report()]

    def _read(self) -> Iterator[_Tick]:
        plan, tick = self._plan, 0
        feeds = Feeds(dict(enumerate(plan.cameras)), half_of_cores(), plan.settings.duration, {}, plan.steered)
        watchers = Watchers(plan.settings.policy, dict(enumerate(plan.cameras)))
        pacers = Pacers(plan.settings.policy, dict(enumerate(plan.cameras)), plan.settings.video)
        while True:
            batch, news = feeds.read(tick * plan.file_tick_s, self._needs)
            batch = pacers.pace(batch)
            yield _Tick(batch, watchers.watch(batch), news)
            if news.next_s == math.inf:
                return
            tick = plan.tick_after(tick, news.next_s)

    def _start_detector(self, stack: ExitStack) -> Detect:
        plan = self._plan
        if plan.function:
            return plan.function
        self._runtime = Detector(plan.model, plan.device or "cpu", half_of_cores())
        stack.callback(self._runtime.close)
        return self._runtime.detect

    def _detect_unless_stopped(self, pictures: Array) -> list[Boxes]:
        """A large photo may keep a CPU busy for a minute, so this checks for a stop between calls."""
        found, step = [], 1 if self._runtime and self._runtime.batch == 1 else len(pictures)
        for first in range(0, len(pictures), step):
            if self._stopping():
                raise Stopped
            try:
                found += self._detect(pictures[first : first + step])
            except Exception as error:  # End as after Ctrl-C, so that the same command resumes from here.
                self.error = error if isinstance(error, GraphError) else GraphError(f"The detector failed: {error}")
                raise Stopped from None
        return found

    def _collect_video(self) -> None:
        encoding, self._encoding = self._encoding, None
        if encoding:
            add_video(self._reporter.report, encoding.result())

    def _report(self) -> Report:
        report = self._reporter.report
        report.provider = self._runtime.provider if self._runtime else PROVIDER
        report.detector_seconds = self._runtime.seconds if self._runtime else self._stages.detector_seconds
        return self._reporter.take()
