"""Runs the graph: it keeps the readers and the saliency actors supplied with work, and steps the engine's tick.

reader ─frames─► saliency ─cues─► arbiters ─bids─► scheduler ─grants─► arbiters ─crops─► detectors
                                     ▲                                     │                 │
                                     └───────────── answers, a tick later ─┼─────────────────┘
                                                                           └─► records
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from foveate.actors.reader import Reader
from foveate.actors.recorder import Recorder
from foveate.actors.saliency import Saliency
from foveate.actors.scheduler import Scheduler, SchedulerSetup
from foveate.engine.messages import Batch
from foveate.engine.overload import PaceMonitor
from foveate.engine.tick import Ticker
from foveate.errors import DetectorError, GraphError, Stopped
from foveate.graph import cluster
from foveate.graph.function_pool import FunctionPool
from foveate.graph.placement import Placement
from foveate.graph.recovery import Recovery
from foveate.graph.stages import ActorStages
from foveate.graph.supervision import Actor, Ref, Supervisor, by_reference
from foveate.graph.workers import StoredBatch, StoredBatches, Workers
from foveate.pages.previews import Watched
from foveate.pipeline.plan import Plan
from foveate.pipeline.runner import note_changes, note_outages
from foveate.pipeline.videos import add_video
from foveate.report import Event, Report
from foveate.sources.feeds import News

LIVE_TICK_S, RESTING_TICK_S = 0.05, 0.1
"""The second holds while every camera is quiet."""
PATIENCE_S = 5.0
"""Live, an actor that takes longer than this over one tick has hung, or its node is lost."""
PUT_OFF_S = 0.5
"""A live run reports at least this often."""
CLOSING_S = 1.0

Reads = dict[Workers, tuple[Ref[News], list[Ref[Batch]]]]


class Driver:
    """See `Runner` in pipeline/runner.py."""

    def __init__(self, plan: Plan, stopping: Callable[[], bool], watched: Watched, warnings: list[str]) -> None:
        self.error: Exception | None = None
        self._plan, self._stopping = plan, lambda: stopping() or cluster.broken() is not None
        self._wanted_plan, self._finished = plan, False
        self._reporter = reporter = plan.reporter()
        reporter.report.warnings += warnings
        self._recovery = Recovery(plan, reporter)
        self._supervisor = supervisor = Supervisor(PATIENCE_S if plan.live else None, self._stopping)
        self._placement = placement = Placement(plan, supervisor, reporter, self._recovery)
        self._groups = placement.groups
        self._pool = FunctionPool(plan, plan.function, supervisor, reporter) if plan.function else placement.pool
        self._scheduler = Actor(Scheduler, self._scheduler_setup, placement.here)
        stages = ActorStages(self._groups, self._scheduler, self._pool, supervisor, reporter, self._recovery, watched)
        self._stages = stages
        self._ticker: Ticker[StoredBatches] = Ticker(stages, reporter)

    def reports(self) -> Iterator[Report]:
        with suppress(Stopped):
            self._pool.await_start()
            self._supervisor.await_start(self._actors())
            for time_s, batches in self._live_ticks() if self._plan.live else self._file_ticks():
                if self._may_put_off(time_s, batches) and self._stages.put_off(batches):
                    for stored in batches.values():
                        note_changes(stored.news, self._reporter, self._ticker)
                    continue
                for stored in batches.values():
                    note_outages(stored.news, self._reporter)
                self._ticker.step(batches, time_s, wait=not self._plan.live)
                for group, stored in batches.items():
                    note_changes(stored.news, self._reporter, self._ticker)
                    if stored.news.frames:
                        self._record(group, stored)
                yield self._report()
                self._take_new_plan()
                if self._stopping():
                    return
            self._finished = True

    def reload(self, plan: Plan) -> None:
        """See `Reloadable` in pipeline/runner.py."""
        self._wanted_plan = plan

    def close(self, hurried: bool) -> list[Report]:
        if fault := cluster.broken():
            self.error = GraphError(fault)
        else:
            deadline = time.monotonic() + CLOSING_S
            self._supervisor.stopping = lambda: (hurried or self._stopping()) and time.monotonic() > deadline
            try:
                if self._ticker.ticks:
                    for group in self._groups:
                        self._record(group, None)
                    self._ticker.close(wait=not hurried)
                    self._collect_last_clips()
            except Stopped:
                pass
            except DetectorError as error:
                self.error = error
            for actor in self._actors():
                actor.kill()
        if isinstance(self._pool, FunctionPool):
            self._pool.close()
        if not (hurried or self._stopping()):
            self._recovery.note_arbiter_lost(list(self._reporter.cameras))
        self._reporter.close(self._plan.continued and not self._finished)
        return [self._report()]

    def _scheduler_setup(self, again: bool) -> SchedulerSetup:
        return SchedulerSetup(self._plan.setup, self._ticker.time_s if again else 0.0)

    def _may_put_off(self, time_s: float, batches: StoredBatches) -> bool:
        """Live, the readers have already held back what can wait, so only a tick without frames is left out."""
        any_frames = any(stored.news.frames for stored in batches.values())
        overdue = self._plan.live and (any_frames or time_s - self._ticker.time_s > PUT_OFF_S)
        return not (overdue or self._plan.settings.video or self._wanted_plan is not self._plan or self._stopping())

    def _take_new_plan(self) -> None:
        """Apply a reloaded plan, but not while any group's actor is starting, as it was given the old plan."""
        plan, actors = self._wanted_plan, [actor for group in self._groups for actor in group.actors]
        if plan is not self._plan and all(map(self._supervisor.ready, actors)):
            self._plan, self._reporter.report.settings = plan, plan.settings
            self._placement.reload(plan)

    def _note_clips(self, events: list[Event]) -> None:
        for event in events:
            for group in self._groups if event.clip_s else ():
                group.ask_clip(self._reporter.numbers[event.fields["camera"]], event)

    def _collect_last_clips(self) -> None:
        self._note_clips(self._reporter.report.events)
        for group in self._groups if self._plan.live else ():
            if self._supervisor.ready(group.reader):
                reply = group.reader.call(Reader.last_clips, group.take_clip_requests())
                self._reporter.report.clips |= self._supervisor.get(group.reader, reply) or {}

    def _actors(self) -> list[Actor[Any]]:
        return [*(actor for group in self._groups for actor in group.actors), self._scheduler, *self._pool.actors]

    def _file_ticks(self) -> Iterator[tuple[float, StoredBatches]]:
        """Yields each tick's time and batches. Readers work two ticks ahead and saliency one, so no stage idles."""
        lead = 0 if self._plan.steered else 1
        tick, tick_s = lead, self._plan.file_tick_s
        asked, ahead = deque(self._read(n * tick_s) for n in range(lead + 1)), deque[tuple[float, StoredBatches]]()
        while True:
            batches = self._watch(asked.popleft())
            if any(stored.news.frames or stored.news.changes for stored in batches.values()):
                ahead.append((max(stored.news.latest_s for stored in batches.values()), batches))
            # A reader that died is asked once more: its successor tells which cameras failed.
            next_s = min(batches[group].news.next_s if group in batches else 0 for group in self._groups)
            if next_s == math.inf:
                break
            if ahead and not lead:
                yield ahead.popleft()
            tick = self._plan.tick_after(tick, next_s)
            asked.append(self._read(tick * tick_s))
            if len(ahead) > 1:
                yield ahead.popleft()
        yield from ahead

    def _live_ticks(self) -> Iterator[tuple[float, StoredBatches]]:
        began, pace = time.monotonic(), PaceMonitor(self._plan.settings.budget)
        while (now_s := time.monotonic() - began) < (self._plan.settings.duration or math.inf):
            self._placement.tend()
            pace.check(self._reporter.report, now_s, max(len(self._pool.actors), 1))
            yield now_s, self._watch(self._read(now_s))
            tick_s = RESTING_TICK_S if all(group.resting for group in self._groups) else LIVE_TICK_S
            time.sleep(max(began + now_s + tick_s - time.monotonic(), 0))

    def _read(self, until_s: float) -> Reads:
        ready = [group for group in self._groups if self._supervisor.ready(group.reader)]
        needs = {number: need for number, need in self._ticker.needs.items() if need}
        unsettled = {number for number, bids in self._ticker.unsettled.items() if bids}
        return {
            group: group.reader.call_split(1, Reader.read, until_s, group.take_clip_requests(), needs, unsettled)
            for group in ready
        }

    def _watch(self, reads: Reads) -> StoredBatches:
        batches = {}
        for group, (reply, [frames]) in reads.items():
            if news := self._supervisor.get(group.reader, reply):
                self._recovery.note_read(news)
                self._reporter.report.warnings += news.warnings
                self._reporter.report.clips |= news.clips
                self._reporter.lose(news.dropped)
                watching = self._supervisor.ready(group.saliency) and news.stepped
                cues = group.saliency.call(Saliency.watch, by_reference(frames)) if watching else None
                batches[group] = StoredBatch(frames, cues, news)
        return batches

    def _record(self, group: Workers, stored: StoredBatch | None) -> None:
        """Collect the video of the last tick and send this one's frames, or with None close the videos."""
        if group.recorder is None or not self._supervisor.ready(group.recorder):
            return
        report, due = self._reporter.report, [group.recording]
        if stored is None:
            group.recording = None
            due.append(group.recorder.call(Recorder.close))
        else:
            group.recording = group.recorder.call(Recorder.add, by_reference(stored.frames), report.records)
        for ref in filter(None, due):
            add_video(report, self._supervisor.get(group.recorder, ref) or {})

    def _report(self) -> Report:
        report = self._reporter.take()
        self._note_clips(report.events)
        report.restarts = dict(self._supervisor.restarts)
        report.warnings += self._supervisor.warnings
        self._supervisor.warnings = []
        return report
