"""The stages of a tick as calls to actors. Pixels travel between the actors by reference, and never come here."""

from collections.abc import Iterator
from dataclasses import replace

from foveate.actors.arbiter import Arbiter
from foveate.actors.scheduler import Scheduler
from foveate.attention.bids import Answers, Market
from foveate.boxes import Array
from foveate.engine.messages import Batch, CueBatch, Outcome, TickInput
from foveate.engine.reporter import Reporter
from foveate.graph.function_pool import FunctionPool
from foveate.graph.pool import Pool
from foveate.graph.recovery import Recovery
from foveate.graph.supervision import Actor, Ref, Supervisor, by_reference
from foveate.graph.workers import StoredBatch, StoredBatches, Workers
from foveate.pages.previews import PreviewTimer, Watched


class ActorStages:
    """See `Stages` in engine/tick.py. A group whose actor is being restarted sits the tick out."""

    def __init__(
        self,
        groups: list[Workers],
        scheduler: Actor[Scheduler],
        pool: Pool | FunctionPool,
        supervisor: Supervisor,
        reporter: Reporter,
        recovery: Recovery,
        watched: Watched,
    ) -> None:
        self._groups, self._scheduler, self._pool = groups, scheduler, pool
        self._supervisor, self._reporter, self._recovery = supervisor, reporter, recovery
        self._previews = PreviewTimer(watched)
        self._bidders: list[Workers] = []

    def put_off(self, frames: StoredBatches) -> bool:
        """If every camera is quiet, keep this tick's frames for the next tick, and return True.

        They get the same records then, without the messages of a tick of their own.
        """
        eventful = any(stored.news.stepped or stored.news.changes for stored in frames.values())
        if eventful or not all(group.resting for group in self._groups) or self._previews.due():
            return False
        for group, stored in frames.items():
            group.put_off.append(stored)
        return True

    def answers(self, wait: bool) -> Answers:
        return self._pool.answers(wait)

    def room(self) -> float:
        room = self._pool.room()
        return room if room and self._supervisor.ready(self._scheduler) else 0

    def observe(self, frames: StoredBatches | None, given: TickInput) -> Iterator[Outcome]:
        calls, self._bidders = {}, []
        for group in self._groups:
            group.ended += [number for number in given.ended if number in group.numbers]
            answers = group.own_answers(given.answers)
            earlier = [batch[0] for stored in group.put_off if (batch := self._batch(group, stored))]
            group.put_off = []
            batch = self._batch(group, frames[group]) if frames and group in frames else None
            if self._supervisor.ready(group.arbiter) and (batch or earlier or answers or group.ended or given.last):
                own = replace(given, answers=answers, ended=group.ended, previewed=self._previews.due())
                pixels, cues = batch or ({}, {})
                calls[group], group.ended = group.arbiter.call(Arbiter.observe, pixels, cues, own, *earlier), []
        return self._gather(calls)

    def grant(self, bids: Array, time_s: float, room: float) -> tuple[Array, Market] | None:
        return self._supervisor.get(self._scheduler, self._scheduler.call(Scheduler.grant, bids, time_s, room))

    def detect(self, grants: Array, tick: int) -> Iterator[Outcome]:
        calls, crops, count = {}, [], self._pool.shares
        for group in self._bidders:
            own = group.own_rows(grants)
            calls[group], shares = group.arbiter.call_split(count, Arbiter.cut, own, tick, count)
            if len(own):
                group.asked.add(tick)
                crops.append(shares)
        if crops:
            self._pool.send(tick, grants, crops)
        return self._gather(calls)

    def _batch(self, group: Workers, stored: StoredBatch) -> tuple[Batch, CueBatch] | None:
        """The frames and cues for a group's arbiter. None if there are none, or if they were lost to a restart."""
        watched = not stored.news.stepped or (stored.cues and self._supervisor.get(group.saliency, stored.cues))
        if stored.news.frames and watched and self._supervisor.ready(group.arbiter):
            self._recovery.note_sent(stored.news.frames)
            return by_reference(stored.frames), by_reference(stored.cues) if stored.cues else {}
        self._reporter.lose(stored.news.frames)
        return None

    def _gather(self, calls: dict[Workers, Ref[Outcome]]) -> Iterator[Outcome]:
        for group, ref in calls.items():
            if outcome := self._supervisor.get(group.arbiter, ref):
                self._recovery.note_outcome(outcome)
                group.resting = outcome.resting
                if len(outcome.bids):
                    self._bidders.append(group)
                self._previews.made(outcome.previews)
                yield outcome
