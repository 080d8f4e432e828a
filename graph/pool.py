"""The detector pool as the graph sees it: calls go out, and whole ticks of answers come back."""

import math
import time
from dataclasses import dataclass

import numpy as np

from foveate.actors.detector import Detector
from foveate.attention.bids import Answers
from foveate.boxes import Array
from foveate.graph.ledger import Ledger
from foveate.graph.plan import Plan
from foveate.graph.supervision import Actor, Ref, Supervisor, done

LATENCY_S = 0.1
"""Live, each detector is given about this much work at a time."""
HUNG_S = 20.0


@dataclass
class Job:
    tick: int
    calls: int
    parts: list[tuple[Actor, Ref]]
    sent_at: float


class Pool:
    def __init__(self, plan: Plan, gpus: int, threads: int, supervisor: Supervisor, ledger: Ledger) -> None:
        arguments = plan.model, plan.settings.device, threads, plan.labels
        options = {"num_gpus": min(gpus, 1)}
        self.actors = [Actor(Detector, lambda _: arguments, lambda: options) for _ in range(max(gpus, 1))]
        self.serving: list[Actor] = []
        self._live, self._supervisor, self._ledger = plan.live, supervisor, ledger
        self._jobs: list[Job] = []
        self._call_s = LATENCY_S

    def room(self) -> float:
        """The calls that the pool can take now, without falling behind the cameras."""
        self.serving = [actor for actor in self.actors if self._supervisor.ready(actor)]
        if not self._live:
            return math.inf
        return max(len(self.serving) * math.ceil(LATENCY_S / self._call_s) - sum(job.calls for job in self._jobs), 0)

    def send(self, tick: int, grants: Array, crops: list[list[Ref]]) -> None:
        """`crops` holds, for each group that cut some, its share for each serving detector."""
        calls = np.unique(grants["call"])
        turns = np.unique(calls % len(self.serving)).tolist()
        parts = [(self.serving[n], self.serving[n].handle.detect.remote(*(own[n] for own in crops))) for n in turns]
        self._jobs.append(Job(tick, len(calls), parts, time.monotonic()))
        self._ledger.report.detector_calls += len(calls)

    def answers(self, wait: bool) -> Answers:
        answers: Answers = {}
        while self._jobs:
            job = self._jobs[0]
            if not (wait or all(done(ref) for _, ref in job.parts) or time.monotonic() - job.sent_at > HUNG_S):
                break
            replies = [self._supervisor.get(actor, ref) for actor, ref in job.parts]
            self._jobs.pop(0)
            answers[job.tick] = None if None in replies else np.concatenate([found for found, _ in replies])
            if None not in replies:
                seconds = sum(seconds for _, seconds in replies)
                self._ledger.report.detector_seconds += seconds
                self._call_s += 0.2 * (seconds / job.calls - self._call_s)
        return answers
