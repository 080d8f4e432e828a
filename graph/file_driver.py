"""Runs files: all groups take each tick together, which is what makes the records the same on any number of nodes.

reader ─frames─► saliency ─cues─► arbiters ─bids─► scheduler ─grants─► arbiters ─crops─► detectors
                                     ▲                                     │                 │
                                     └───────────── answers, a tick later ─┼─────────────────┘
                                                                           └─► records
"""

import math
from collections import deque
from collections.abc import Iterator
from functools import cached_property

from ray import ObjectRef as Ref

from foveate.actors.calls import by_reference
from foveate.actors.reader import Reader
from foveate.actors.recorder import Recorder
from foveate.actors.saliency import Saliency
from foveate.engine.messages import Batch
from foveate.engine.tick import Ticker
from foveate.graph.driver import Driver
from foveate.graph.file_stages import FileGroup, FileStages, StoredBatch, StoredBatches
from foveate.graph.workers import Seat
from foveate.pipeline.runner import note_changes
from foveate.pipeline.videos import add_video
from foveate.report import Report
from foveate.sources.feeds import News

Reads = dict[FileGroup, tuple[Ref[News], list[Ref[Batch]]]]


class FileDriver(Driver[FileGroup]):
    @cached_property
    def _ticker(self) -> Ticker[StoredBatches]:
        actors = self._groups, self._scheduler, self._pool.actors
        return Ticker(FileStages(*actors, self._supervisor, self._reporter, self._watched), self._reporter)

    def _start_group(self, numbers: list[int], seat: Seat) -> FileGroup:
        return FileGroup(numbers, seat, self._plan, self._reporter)

    def _time_s(self) -> float:
        return self._ticker.time_s

    def _run(self) -> Iterator[Report]:
        for time_s, batches in self._ticks():
            self._ticker.step(batches, time_s)
            for group, stored in batches.items():
                note_changes(stored.news, self._reporter)
                self._ticker.end(*stored.news.ended)
                if stored.news.frames:
                    self._record(group, stored)
            yield self._report()

    def _finish(self, hurried: bool) -> None:
        for group in self._groups:
            self._record(group, None)
        self._ticker.close(wait=not hurried)
        for group in () if hurried or self._stopping() else self._groups:
            group.lose_unrecorded()

    def _ticks(self) -> Iterator[tuple[float, StoredBatches]]:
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

    def _read(self, until_s: float) -> Reads:
        needs = {number: need for number, need in self._ticker.needs.items() if need}
        return {group: group.reader.handle.call_split(1, Reader.read, until_s, needs) for group in self._groups}

    def _watch(self, reads: Reads) -> StoredBatches:
        batches = {}
        for group, (reply, [frames]) in reads.items():
            if news := self._supervisor.get(group.reader, reply):
                self._reporter.report.warnings += news.warnings
                cues = group.saliency.handle.call(Saliency.watch, by_reference(frames)) if news.stepped else None
                batches[group] = StoredBatch(frames, cues, news)
        return batches

    def _record(self, group: FileGroup, stored: StoredBatch | None) -> None:
        """Collect the video of the last tick and send this one's frames, or with None close the videos."""
        if group.recorder is None:
            return
        report, due, recorder = self._reporter.report, [group.recording], group.recorder.handle
        if stored is None:
            group.recording = None
            due.append(recorder.call(Recorder.close))
        else:
            group.recording = recorder.call(Recorder.add, by_reference(stored.frames), report.records)
        for ref in filter(None, due):
            add_video(report, self._supervisor.get(group.recorder, ref) or {})
