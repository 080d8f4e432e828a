"""Live: shares the scheduler's calls among the detectors, and gives each only what it can do without falling behind."""

import math
import time
from collections import deque
from dataclasses import dataclass, field
from uuid import uuid4

import numpy as np
import ray
from ray import ObjectRef as Ref
from ray.exceptions import RayError

from foveate.actors import timing
from foveate.actors.calls import Handle, done, fault_of
from foveate.actors.detector import CONCURRENCY, Detector, Reply
from foveate.boxes import Array

LEARNING = 0.2
"""The weight of the latest job in a detector's measured speed."""

Ticket = tuple[int, str]
"""Where a group sends its crops: a detector's key, and the name of the job there."""


@dataclass(slots=True)
class PoolNews:
    """What the driver is told of the detectors."""

    seconds: float = 0.0
    """Spent in the model since the last news."""
    provider: str = ""
    warnings: list[str] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    """By key, what happened to those that must be restarted."""
    awaited: dict[int, str] = field(default_factory=dict)
    """By key, the oldest job that each has not finished."""


@dataclass(slots=True)
class Pace:
    """One detector's measured speed. A part-filled batch takes as long as a full one, so it counts batches."""

    on_gpu: bool
    batch: int = 1
    run_s: float = timing.DETECTOR_QUEUE_S
    runs: int = 0
    """The batches that were sent and are not yet answered."""
    rested_s: float = 0.0
    """The time since its last job was sent."""

    @property
    def depth(self) -> int:
        return max(math.ceil(timing.DETECTOR_QUEUE_S / self.run_s), CONCURRENCY if self.on_gpu else 1)

    def room(self) -> int:
        """The calls that it can take now.

        While rounds follow each other, one gets half its queue, so that the next is sent before that ends. Where they
        are rare, as quiet cameras' are, each gets work for half the time between them.
        """
        spare = 0 if self.runs else int(min(self.rested_s, timing.BURST_S) / CONCURRENCY / self.run_s)
        return max(min(self.depth - self.runs, math.ceil(self.depth / CONCURRENCY)), spare) * self.batch

    def learn(self, reply: Reply, calls: int) -> None:
        self.batch = reply.batch
        self.run_s += LEARNING * (reply.seconds / math.ceil(calls / self.batch) - self.run_s)


@dataclass(frozen=True, slots=True)
class _Job:
    name: str
    reply: Ref[Reply | None]
    calls: int
    runs: int
    sent_at: float


@dataclass(slots=True)
class _Member:
    handle: Handle[Detector]
    pace: Pace
    jobs: deque[_Job] = field(default_factory=deque)
    sent_at: float = -math.inf


class Dispatcher:
    def __init__(self) -> None:
        self._members: dict[int, _Member] = {}
        self._serving: list[_Member] = []
        """Those that share the next round's calls."""
        self._news, self._failing = PoolNews(), False

    def connect(self, detectors: dict[Handle[Detector], bool]) -> None:
        """From now on use these detectors. Each comes with whether it has a GPU."""
        self._members = {
            handle.key: self._members.get(handle.key) or _Member(handle, Pace(on_gpu))
            for handle, on_gpu in detectors.items()
        }

    def room(self) -> int:
        """The calls that the pool can take now. They take the calls in turn, so one that is behind sits a round out."""
        self._collect()
        for member in self._members.values():
            member.pace.rested_s = time.monotonic() - member.sent_at
        most, count, by_room = 0, 0, sorted(self._members.values(), key=lambda one: one.pace.room(), reverse=True)
        for number, member in enumerate(by_room, 1):
            most, count = max((most, count), (number * member.pace.room(), number))
        self._serving = by_room[:count]
        return most

    def send(self, calls: Array, groups: Array) -> list[Ticket]:
        """Order the jobs of a round, given each grant's call and group. Returns a ticket for each turn."""
        name = uuid4().hex
        for turn, member in enumerate(self._serving):
            own = calls % len(self._serving) == turn
            if count := len(np.unique(calls[own])):
                reply = member.handle.call(Detector.run, name, len(np.unique(groups[own])))
                member.jobs.append(_Job(name, reply, count, math.ceil(count / member.pace.batch), time.monotonic()))
                member.pace.runs, member.sent_at = member.pace.runs + member.jobs[-1].runs, time.monotonic()
        return [(member.handle.key, name) for member in self._serving]

    def full_for_s(self) -> float:
        """For about how long no detector will have room. It errs on the short side, by a tick."""

        def free_at(member: _Member) -> float:
            return -math.inf if member.pace.room() else member.jobs[0].sent_at + member.jobs[0].runs * member.pace.run_s

        return max(min(map(free_at, self._members.values()), default=0.0) - time.monotonic() - timing.TICK_S, 0.0)

    def news(self) -> PoolNews:
        self._collect()
        news, self._news = self._news, PoolNews()
        news.awaited = {key: member.jobs[0].name for key, member in self._members.items() if member.jobs}
        return news

    def _collect(self) -> None:
        for key, member in list(self._members.items()):
            while member.jobs and done(member.jobs[0].reply):
                job = member.jobs.popleft()
                member.pace.runs -= job.runs
                try:
                    reply = ray.get(job.reply)
                except RayError as error:
                    if fault := fault_of(error):
                        self._news.faults[key] = fault
                        self._members.pop(key, None)
                else:
                    if reply:
                        member.pace.learn(reply, job.calls)
                        self._note(reply)

    def _note(self, reply: Reply) -> None:
        news = self._news
        news.seconds, news.provider = news.seconds + reply.seconds, reply.provider
        if reply.warning:
            news.warnings.append(reply.warning)
        if reply.error and not self._failing:
            news.warnings.append(f"{reply.error}. Nothing is detected until it works again")
        self._failing = reply.error is not None
