"""The detector pool as the graph sees it: calls go out, and whole ticks of answers come back."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import ray

from foveate.actors.detector import CONCURRENCY, Detector, DetectorSetup, Reply
from foveate.attention.bids import Answers, Crops
from foveate.boxes import Array
from foveate.detection.parcel import pack
from foveate.engine.reporter import Reporter
from foveate.graph.layout import DetectorSlot
from foveate.graph.nodes import Nodes
from foveate.graph.supervision import Actor, Ref, Supervisor, by_reference, done
from foveate.pipeline.loading import await_model
from foveate.pipeline.plan import Plan

LATENCY_S = 0.1
"""Live, each detector is given about this much work at a time."""
HUNG_S = 20.0
FIRST_START_S = 3600.0
"""On a node that joins a live run, the model must arrive and its engine be built."""


@dataclass(eq=False)
class Member:
    """One detector and its measured speed. A part-filled batch takes as long as a full one, so it counts batches."""

    slot: DetectorSlot
    actor: Actor[Detector]
    batch: int = 1
    run_s: float = LATENCY_S
    runs: int = 0
    """The batches that were sent and are not yet answered."""

    def room(self) -> int:
        """The calls that it can take now. One tick gets half its time, so that the next is queued before that ends."""
        depth = max(math.ceil(LATENCY_S / self.run_s), 1 if self.slot.device == "cpu" else CONCURRENCY)
        return max(min(depth - self.runs, math.ceil(depth / CONCURRENCY)), 0) * self.batch

    def learn(self, reply: Reply, calls: int) -> None:
        self.batch = reply.batch
        self.run_s += 0.2 * (reply.seconds / math.ceil(calls / self.batch) - self.run_s)


@dataclass
class Part:
    member: Member
    ref: Ref[Reply]
    calls: int
    runs: int


@dataclass
class Job:
    tick: int
    parts: list[Part]
    sent_at: float
    abandoned: bool = False


class Pool:
    def __init__(self, plan: Plan, nodes: Nodes, supervisor: Supervisor, reporter: Reporter) -> None:
        self.members: list[Member] = []
        self.serving: list[Member] = []
        """The members that share the next tick's calls."""
        self._plan, self._nodes, self._supervisor, self._reporter = plan, nodes, supervisor, reporter
        self._jobs: list[Job] = []
        self._sent = None
        if not nodes.embedded and not plan.function:
            digest, data = pack(plan.model)
            self._sent = digest, ray.put(data)

    @property
    def actors(self) -> list[Actor[Detector]]:
        return [member.actor for member in self.members]

    def fill(self, slots: list[DetectorSlot]) -> None:
        """Start and kill detectors, so that there is one in each of these slots and in no other."""
        for member in [member for member in self.members if member.slot not in slots]:
            self.members.remove(member)
            self.abandon(lambda part, member=member: part.member is member)  # type: ignore[misc]
            member.actor.kill()
        taken = {member.slot for member in self.members}
        self.members += [Member(slot, self._start(slot)) for slot in slots if slot not in taken]

    def abandon(self, doomed: Callable[[Part], bool]) -> None:
        """Give up on each tick that has a part for which `doomed` is true. Its answer is then None."""
        for job in self._jobs:
            job.abandoned |= any(map(doomed, job.parts))

    @property
    def shares(self) -> int:
        """Into how many parts the crops of the next tick are split."""
        return len(self.serving)

    def await_start(self) -> None:
        """Wait for every detector however long that takes, and say why it does."""
        for member in self.members:
            where = "" if self._nodes.embedded else f" on {member.slot.node.address}"
            await_model(partial(done, member.actor.starting), self._supervisor.stopping, member.slot.device, where)
            self._supervisor.await_start([member.actor])
        first = self.members[0].actor
        self._reporter.report.provider = self._supervisor.get(first, first.call(Detector.provider)) or ""

    def room(self) -> float:
        """The calls that the pool can take now, without falling behind the cameras."""
        self.serving = [member for member in self.members if self._supervisor.ready(member.actor)]
        if not self._plan.live:
            return math.inf
        # They take the calls in turn, so one that is behind sits this tick out.
        most, count, by_room = 0, 0, sorted(self.serving, key=Member.room, reverse=True)
        for number, member in enumerate(by_room, 1):
            most, count = max((most, count), (number * member.room(), number))
        self.serving = by_room[:count]
        return most

    def send(self, tick: int, grants: Array, crops: list[list[Ref[Crops]]]) -> None:
        """`crops` holds, for each group that cut some, its share for each serving detector."""
        calls, parts = np.unique(grants["call"]), []
        for turn, count in enumerate(np.bincount(calls % len(self.serving)).tolist()):
            if count:
                member = self.serving[turn]
                ref = member.actor.call(Detector.detect, *(by_reference(own[turn]) for own in crops))
                parts.append(Part(member, ref, count, math.ceil(count / member.batch)))
                member.runs += parts[-1].runs
        self._jobs.append(Job(tick, parts, time.monotonic()))

    def answers(self, wait: bool) -> Answers:
        """The detections of each finished tick, or None for one that failed. With `wait`, it waits for them all."""
        answers: Answers = {}
        while self._jobs:
            job = self._jobs[0]
            overdue = job.abandoned or time.monotonic() - job.sent_at > HUNG_S
            if not (wait or overdue or all(done(part.ref) for part in job.parts)):
                break
            answers[job.tick] = None if job.abandoned else self._collect(job)
            for part in self._jobs.pop(0).parts:
                part.member.runs -= part.runs
        return answers

    def _collect(self, job: Job) -> Array | None:
        results = [self._supervisor.get(part.member.actor, part.ref) for part in job.parts]
        if len(replies := [reply for reply in results if reply is not None]) < len(results):
            return None
        for part, reply in zip(job.parts, replies, strict=True):
            part.member.learn(reply, part.calls)
            self._reporter.report.detector_seconds += reply.seconds
            self._reporter.report.provider = reply.provider
            if reply.warning:
                self._reporter.report.warnings.append(reply.warning)
        found = np.concatenate([reply.found for reply in replies])
        return found[np.argsort(found["look"], kind="stable")]  # the same order, however many detectors there are

    def _start(self, slot: DetectorSlot) -> Actor[Detector]:
        def options() -> dict[str, Any]:
            return self._nodes.options(slot.node, gpu=slot.device != "cpu") | {"max_concurrency": CONCURRENCY}

        def setup(again: bool) -> DetectorSetup:
            return DetectorSetup(self._plan.model, self._sent, slot.device, slot.threads)

        actor = Actor(Detector, setup, options)
        actor.allowed_s = FIRST_START_S
        return actor
