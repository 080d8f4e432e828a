"""The detector pool as the graph sees it: calls go out, and whole ticks of answers come back."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray

from foveate.actors.detector import CONCURRENCY, Detector, Reply
from foveate.attention.bids import Answers
from foveate.boxes import Array
from foveate.detection.parcel import pack
from foveate.graph.layout import Seat
from foveate.graph.ledger import Ledger
from foveate.graph.nodes import Nodes
from foveate.graph.plan import Plan
from foveate.graph.supervision import POLL_S, Actor, Ref, Supervisor, done

LATENCY_S = 0.1
"""Live, each detector is given about this much work at a time."""
HUNG_S = 20.0
FIRST_START_S = 3600.0
"""On a node that joins a live run, the model must arrive and its engine be built."""
PROGRESS_EVERY_S = 15.0


@dataclass(eq=False)
class Member:
    """One detector, and its pace. It runs a whole batch however few calls that holds, so work is counted in runs."""

    seat: Seat
    actor: Actor
    batch: int = 1
    run_s: float = LATENCY_S
    runs: int = 0
    """Sent and not yet answered."""

    def room(self) -> int:
        """The calls that it can take now. One tick gets half its time, so that the next is queued before that ends."""
        depth = max(math.ceil(LATENCY_S / self.run_s), 1 if self.seat.device == "cpu" else CONCURRENCY)
        return max(min(depth - self.runs, math.ceil(depth / CONCURRENCY)), 0) * self.batch

    def learn(self, reply: Reply, calls: int) -> None:
        self.batch = reply.batch
        self.run_s += 0.2 * (reply.seconds / math.ceil(calls / self.batch) - self.run_s)


@dataclass
class Part:
    member: Member
    ref: Ref
    calls: int
    runs: int


@dataclass
class Job:
    tick: int
    parts: list[Part]
    sent_at: float
    abandoned: bool = False


class Pool:
    def __init__(self, plan: Plan, nodes: Nodes, supervisor: Supervisor, ledger: Ledger) -> None:
        self.members: list[Member] = []
        self.serving: list[Member] = []
        """Those that share the next tick's calls."""
        self._plan, self._nodes, self._supervisor, self._ledger = plan, nodes, supervisor, ledger
        self._jobs: list[Job] = []
        self._sent = None
        if not nodes.embedded:
            digest, data = pack(plan.model)
            self._sent = digest, ray.put(data)

    @property
    def actors(self) -> list[Actor]:
        return [member.actor for member in self.members]

    def seat(self, seats: list[Seat]) -> None:
        """Have a detector in each of these seats, and in no other."""
        for member in [member for member in self.members if member.seat not in seats]:
            self.members.remove(member)
            self.abandon(lambda part, member=member: part.member is member)  # type: ignore[misc]
            member.actor.kill()
        taken = {member.seat for member in self.members}
        self.members += [Member(seat, self._start(seat)) for seat in seats if seat not in taken]

    def abandon(self, doomed: Callable[[Part], bool]) -> None:
        """Count as failed each tick with such a part, and wait for it no longer."""
        for job in self._jobs:
            job.abandoned |= any(map(doomed, job.parts))

    def await_start(self) -> None:
        """Wait for every detector however long that takes, and say why it does."""
        began = told_at = time.monotonic()
        for member in self.members:
            while member.actor.starting is not None and not self._supervisor.stopping():
                if ray.wait([member.actor.starting], timeout=POLL_S)[0]:
                    break
                if time.monotonic() - told_at > PROGRESS_EVERY_S:
                    told_at = time.monotonic()
                    logging.getLogger("foveate").warning(self._progress(member.seat, told_at - began))
            self._supervisor.await_start([member.actor])
        first = self.members[0].actor
        self._ledger.report.provider = self._supervisor.get(first, first.handle.provider.remote())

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

    def send(self, tick: int, grants: Array, crops: list[list[Ref]]) -> None:
        """`crops` holds, for each group that cut some, its share for each serving detector."""
        calls, parts = np.unique(grants["call"]), []
        for turn, count in enumerate(np.bincount(calls % len(self.serving)).tolist()):
            if count:
                member = self.serving[turn]
                ref = member.actor.handle.detect.remote(*(own[turn] for own in crops))
                parts.append(Part(member, ref, count, math.ceil(count / member.batch)))
                member.runs += parts[-1].runs
        self._jobs.append(Job(tick, parts, time.monotonic()))
        self._ledger.report.detector_calls += len(calls)

    def answers(self, wait: bool) -> Answers:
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
        replies = [self._supervisor.get(part.member.actor, part.ref) for part in job.parts]
        if any(reply is None for reply in replies):
            return None
        for part, reply in zip(job.parts, replies, strict=True):
            part.member.learn(reply, part.calls)
            self._ledger.report.detector_seconds += reply.seconds
            self._ledger.report.provider = reply.provider
        found = np.concatenate([reply.found for reply in replies])
        return found[np.argsort(found["look"], kind="stable")]  # the same order, however many detectors there are

    def _start(self, seat: Seat) -> Actor:
        def options() -> dict[str, Any]:
            return self._nodes.options(seat.node, gpu=seat.device != "cpu") | {"max_concurrency": CONCURRENCY}

        arguments = self._plan.model, self._sent, seat.device, seat.threads, self._plan.labels
        actor = Actor(Detector, lambda _: arguments, options)
        actor.allowed_s = FIRST_START_S
        return actor

    def _progress(self, seat: Seat, waited_s: float) -> str:
        where = "" if self._nodes.embedded else f" on {seat.node.address}"
        if seat.device == "tensorrt":
            return f"Building the TensorRT engine{where}: {waited_s:.0f} s so far. It can take minutes, and is kept."
        return f"Loading the model{where}: {waited_s:.0f} s so far."
