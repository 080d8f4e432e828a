"""The stages of a live group's tick. It calls its peers itself, and goes on without any that fails."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import ray
from ray import ObjectRef as Ref
from ray.exceptions import GetTimeoutError, RayError

from foveate.actors import timing
from foveate.actors.calls import Handle, done, fault_of
from foveate.actors.detector import Detector
from foveate.actors.dispatcher import Ticket
from foveate.actors.orders import Peers
from foveate.actors.scheduler import Scheduler
from foveate.attention.bids import Answers, Market, joined, split_crops
from foveate.boxes import Array
from foveate.engine.group import CameraGroup
from foveate.engine.messages import Batch, CueBatch, Outcome, TickInput

MOST_AWAITED = 8
"""A group bids no more while this many of its ticks are unanswered, as each holds its frames in the object store."""

Result = TypeVar("Result")


class Caller:
    """Waits for the peers' replies. It sets no time limit: the driver kills a peer that hangs, which ends the wait."""

    def __init__(self) -> None:
        self.peers = Peers()
        self.steps = 0
        self.awaited: int | None = None
        """See `Delivery`."""
        self.faults: dict[int, str] = {}
        """Those that the driver has yet to be told of."""

    def get(self, peer: Handle[Any], ref: Ref[Result], timeout_s: float | None = None) -> Result | None:
        """The result of a call, or None if it failed. A peer that is to blame is dropped until there are new ones."""
        self.steps, self.awaited = self.steps + 1, peer.key
        try:
            return ray.get(ref, timeout=timeout_s)
        except GetTimeoutError:
            raise
        except RayError as error:
            if fault := fault_of(error):
                self.faults[peer.key] = fault
                roles = "reader", "saliency", "recorder", "scheduler"
                gone: dict[str, Any] = {role: None for role in roles if getattr(self.peers, role) == peer}
                self.peers = replace(self.peers, **gone)
            return None
        finally:
            self.steps, self.awaited = self.steps + 1, None


class LiveStages:
    """See `Stages` in engine/tick.py."""

    def __init__(self, number: int, group: CameraGroup, caller: Caller) -> None:
        self._number, self._group, self._caller = number, group, caller
        self._tickets: list[Ticket] = []
        self._overdue: Ref[Any] | None = None
        """A bid that the scheduler has not answered in time."""
        self._asked: deque[tuple[int, list[tuple[Handle[Detector], Ref[Array | None]] | None]]] = deque()
        """By tick, the calls that are with the detectors. None stands for one whose detector was gone."""

    @property
    def waiting(self) -> bool:
        return bool(self._asked)

    def answers(self, wait: bool) -> Answers:
        answers: Answers = {}
        while self._asked and (wait or all(call is None or done(call[1]) for call in self._asked[0][1])):
            tick, calls = self._asked.popleft()
            parts = [part for call in calls if call and (part := self._caller.get(*call)) is not None]
            answers[tick] = joined(parts) if len(parts) == len(calls) else None
        return answers

    def room(self) -> float:
        """Only the scheduler knows the pool's room. This says whether it can be asked."""
        self._overdue, peers = None if done(self._overdue) else self._overdue, self._caller.peers
        ready = peers.scheduler and peers.detectors and self._overdue is None
        return math.inf if ready and len(self._asked) < MOST_AWAITED else 0

    def observe(self, frames: tuple[Batch, CueBatch] | None, given: TickInput) -> list[Outcome]:
        return [self._group.observe(*(frames or ({}, {})), given)]

    def grant(self, bids: Array, time_s: float, room: float) -> tuple[Array, Market] | None:
        scheduler = self._caller.peers.scheduler
        assert scheduler
        self._overdue = scheduler.call(Scheduler.bid, self._number, bids)
        with suppress(GetTimeoutError):
            award, self._overdue = self._caller.get(scheduler, self._overdue, timing.GRANTS_WAIT_S), None
            if award:
                self._tickets, market = award.tickets, award.market
                return award.grants, replace(market, time_s=time_s, opens_s=time_s + market.opens_s - market.time_s)
        return None

    def detect(self, grants: Array, tick: int) -> Iterator[Outcome]:
        outcome, pictures = self._group.cut(grants, tick)
        if len(grants):
            detectors = {one.key: one for one in self._caller.peers.detectors}
            shares = zip(self._tickets, split_crops(grants, pictures, len(self._tickets)), strict=True)
            calls = [
                (detectors[key], detectors[key].call(Detector.look, job, crops)) if key in detectors else None
                for (key, job), crops in shares
                if len(crops.grants)
            ]
            self._asked.append((tick, calls))
        yield outcome
