"""The stages of a tick of files, as calls to actors. Pixels travel between them by reference, and never come here."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from ray import ObjectRef as Ref

from foveate.actors.arbiter import ArbiterHost, GroupSetup
from foveate.actors.calls import by_reference
from foveate.actors.detector import Detector, Reply
from foveate.actors.scheduler import Scheduler
from foveate.attention.bids import Answers, Market, joined
from foveate.boxes import Array
from foveate.engine.messages import Batch, CueBatch, Outcome, TickInput
from foveate.engine.reporter import Reporter
from foveate.graph.supervision import Actor, Supervisor
from foveate.graph.workers import Seat, Workers
from foveate.pages.previews import PreviewTimer, Watched
from foveate.pipeline.plan import Plan
from foveate.sources.feeds import News


class FileGroup(Workers):
    arbiter: Actor[ArbiterHost]

    def __init__(self, numbers: list[int], seat: Seat, plan: Plan, reporter: Reporter) -> None:
        super().__init__(numbers, seat, plan, reporter)
        self.recording: Ref[dict[str, bytes]] | None = None
        self.asked: set[int] = set()
        """The ticks whose answers it waits for."""
        self.unrecorded: Counter[int] = Counter()
        """By camera, the frames that are with its arbiter."""
        self.arbiter = Actor("arbiter", ArbiterHost, self._arbiter_setup, seat.options)

    def lose_unrecorded(self) -> None:
        self._reporter.lose(self.unrecorded)
        self.unrecorded.clear()

    def own_answers(self, answers: Answers) -> Answers:
        """Take this group's part of the answers."""
        own = {tick: found for tick, found in answers.items() if tick in self.asked}
        self.asked -= own.keys()
        return {tick: None if found is None else self.own_rows(found) for tick, found in own.items()}

    def own_rows(self, rows: Array) -> Array:
        return rows[np.isin(rows["camera"], self.numbers)]

    def _arbiter_setup(self, again: bool) -> GroupSetup:
        self.lose_unrecorded()
        return GroupSetup(self.plan.setup, self._camera_setups())


@dataclass(frozen=True, slots=True)
class StoredBatch:
    """One tick of one group's frames and cues, in the object store."""

    frames: Ref[Batch]
    cues: Ref[CueBatch] | None
    """None if no frame is stepped."""
    news: News


StoredBatches = dict[FileGroup, StoredBatch]


class FileStages:
    """See `Stages` in engine/tick.py. It always waits for the answers."""

    def __init__(
        self,
        groups: list[FileGroup],
        scheduler: Actor[Scheduler],
        detectors: list[Actor[Detector]],
        supervisor: Supervisor,
        reporter: Reporter,
        watched: Watched,
    ) -> None:
        self._groups, self._scheduler, self._detectors = groups, scheduler, detectors
        self._supervisor, self._reporter = supervisor, reporter
        self._previews = PreviewTimer(watched)
        self._bidders: list[FileGroup] = []
        self._asked: dict[int, dict[Actor[Detector], Ref[Reply]]] = {}

    def answers(self, wait: bool) -> Answers:
        asked, self._asked = self._asked, {}
        return {tick: self._found(calls) for tick, calls in asked.items()} if wait else {}

    def room(self) -> float:
        return math.inf

    def observe(self, frames: StoredBatches | None, given: TickInput) -> Iterator[Outcome]:
        calls, self._bidders = {}, []
        for group in self._groups:
            answers, ended = group.own_answers(given.answers), [n for n in given.ended if n in group.numbers]
            batch = self._batch(group, frames[group]) if frames and group in frames else None
            if batch or answers or ended or given.last:
                own = replace(given, answers=answers, ended=ended, previewed=self._previews.due())
                calls[group] = group.arbiter.handle.call(ArbiterHost.observe, *(batch or ({}, {})), own)
        return self._gather(calls)

    def grant(self, bids: Array, time_s: float, room: float) -> tuple[Array, Market] | None:
        return self._supervisor.get(self._scheduler, self._scheduler.handle.call(Scheduler.grant, bids, time_s))

    def detect(self, grants: Array, tick: int) -> Iterator[Outcome]:
        calls, crops, count = {}, [], len(self._detectors)
        for group in self._bidders:
            own = group.own_rows(grants)
            calls[group], shares = group.arbiter.handle.call_split(count, ArbiterHost.cut, own, tick, count)
            if len(own):
                group.asked.add(tick)
                crops.append(shares)
        for turn in np.unique(grants["call"] % count).tolist():
            detector, parts = self._detectors[turn], (by_reference(shares[turn]) for shares in crops)
            self._asked.setdefault(tick, {})[detector] = detector.handle.call(Detector.detect, *parts)
        return self._gather(calls)

    def _found(self, calls: dict[Actor[Detector], Ref[Reply]]) -> Array | None:
        report, parts = self._reporter.report, []
        for reply in filter(None, [self._supervisor.get(actor, ref) for actor, ref in calls.items()]):
            if reply.error:
                raise reply.error
            report.detector_seconds, report.provider = report.detector_seconds + reply.seconds, reply.provider
            report.warnings += [reply.warning] if reply.warning else []
            parts += [] if reply.found is None else [reply.found]
        return joined(parts) if len(parts) == len(calls) else None

    def _batch(self, group: FileGroup, stored: StoredBatch) -> tuple[Batch, CueBatch] | None:
        """The frames and cues for a group's arbiter. None if there are none, or if they were lost to a restart."""
        cues = {} if stored.cues is None else self._supervisor.get(group.saliency, stored.cues)
        if stored.news.frames and cues is not None:
            group.unrecorded.update(stored.news.frames)
            return by_reference(stored.frames), by_reference(stored.cues) if stored.cues else {}
        self._reporter.lose(stored.news.frames)
        return None

    def _gather(self, calls: dict[FileGroup, Ref[Outcome]]) -> Iterator[Outcome]:
        for group, ref in calls.items():
            if outcome := self._supervisor.get(group.arbiter, ref):
                group.unrecorded.subtract(self._reporter.numbers[record["camera"]] for record in outcome.records)
                if outcome.bids is not None:
                    self._bidders.append(group)
                self._previews.made(outcome.previews)
                yield outcome
