"""Stands in for the detector pool when the detector is the user's function.

The function stays in the user's own process, and is sent the pictures. It may hold a GPU, a connection or a lock,
and none of these could be sent to an actor.
"""

import math
import time
from collections import deque
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import ray
from ray.exceptions import RayError

from foveate.attention.bids import Answers, Crops
from foveate.boxes import Array
from foveate.engine.detectors import PROVIDER, Detect
from foveate.engine.reporter import Reporter
from foveate.errors import DetectorError, Stopped
from foveate.graph.pool import HUNG_S, LATENCY_S
from foveate.graph.supervision import POLL_S, Actor, Ref, Supervisor
from foveate.optics.canvas import detect_crops
from foveate.pipeline.plan import Plan


class FunctionPool:
    """Its methods are those of `Pool`. A function that fails ends a run of files; a live run warns, and goes on."""

    shares = 1

    def __init__(self, plan: Plan, function: Detect, supervisor: Supervisor, reporter: Reporter) -> None:
        self.actors: list[Actor[Any]] = []
        self._live, self._model, self._detect = plan.live, plan.model, function
        self._supervisor, self._reporter = supervisor, reporter
        self._thread = ThreadPoolExecutor(1, "detector")
        self._jobs: deque[tuple[int, Future[Array | None]]] = deque()
        self._call_s, self._busy_s, self._failing = LATENCY_S, 0.0, False

    def await_start(self) -> None:
        self._reporter.report.provider = PROVIDER

    def room(self) -> float:
        if not self._live:
            return math.inf
        return 0 if self._jobs else math.ceil(LATENCY_S / self._call_s)

    def send(self, tick: int, grants: Array, crops: list[list[Ref[Crops]]]) -> None:
        calls = len(set(grants["call"].tolist()))
        self._jobs.append((tick, self._thread.submit(self._run, [own[0] for own in crops], calls)))

    def answers(self, wait: bool) -> Answers:
        answers: Answers = {}
        while self._jobs and (wait or self._jobs[0][1].done()):
            while not futures.wait([self._jobs[0][1]], POLL_S).done:
                if self._supervisor.stopping():
                    raise Stopped
            tick, job = self._jobs.popleft()
            try:
                answers[tick], self._failing = job.result(), False
            except DetectorError as error:
                if not self._live:
                    raise
                if not self._failing:
                    self._reporter.report.warnings.append(f"{error}. Nothing is detected until it works again")
                answers[tick], self._failing = None, True
        self._reporter.report.detector_seconds = self._busy_s
        return answers

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _run(self, refs: list[Ref[Crops]], calls: int) -> Array | None:
        try:
            crops = ray.get(refs, timeout=HUNG_S)
        except RayError:  # The arbiter that cut them died.
            return None
        began = time.perf_counter()
        found = detect_crops(crops, self._model.size, self._model.pad, self._detect)
        spent_s = time.perf_counter() - began
        self._busy_s += spent_s
        self._call_s += 0.2 * (spent_s / calls - self._call_s)
        return found
