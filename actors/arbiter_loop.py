"""Hosts a group's cameras in a live run, and runs their ticks on a thread of its own.

reader ─frames─► saliency ─cues─► ArbiterLoop ─bids─► scheduler
                                  │  ▲  │  ▲──grants───┘
                        detectors ◄──┘  └─► events, totals and serialised records, for the driver to collect
"""

import threading
import time
from dataclasses import dataclass, replace

from ray import ObjectRef as Ref

from foveate.actors import timing
from foveate.actors.calls import Handle, by_reference
from foveate.actors.orders import Delivery, Orders, TickResults
from foveate.actors.reader import Reader
from foveate.actors.recorder import Recorder
from foveate.actors.saliency import Saliency
from foveate.attention.bids import Spending
from foveate.engine.messages import Batch, CueBatch, Outcome, Setup
from foveate.engine.tick import Ticker
from foveate.pages.previews import PreviewTimer
from foveate.sinks.records import record_batch
from foveate.sources.feeds import ClipRequest, News

THREADS = 2
"""Orders must get through while the driver's `collect` waits."""
MOST_UNCOLLECTED = 200
"""So many ticks wait for the driver. Then the group stops, and its reader drops frames."""


@dataclass(frozen=True, slots=True)
class LoopSetup:
    number: int
    """The group's, by which the scheduler knows it."""
    shared: Setup
    with_messages: bool
    """Whether records are published on ZeroMQ."""


class _Notes:
    """The `Listener` of engine/tick.py: it fills the results of the tick under way."""

    def __init__(self) -> None:
        self.results = TickResults(0)

    def add(self, outcome: Outcome) -> None:
        self.results.outcome = outcome  # An outcome with bids has nothing else, and another follows it.

    def spend(self, spending: Spending) -> None:
        self.results.spending = spending


class ArbiterLoop:
    def __init__(self, setup: LoopSetup) -> None:
        from foveate.actors.live_stages import Caller, LiveStages
        from foveate.engine.group import CameraGroup

        self._setup, self._group, self._caller, self._notes = setup, CameraGroup(setup.shared, {}), Caller(), _Notes()
        self._stages = LiveStages(setup.number, self._group, self._caller)
        self._ticker: Ticker[tuple[Batch, CueBatch]] = Ticker(self._stages, self._notes)
        self._orders = self._latest = Orders()
        self._previews = PreviewTimer(lambda: self._orders.wishes)
        self._numbers: dict[str, int] = {}
        self._clips: list[ClipRequest] = []
        self._recording: tuple[Handle[Recorder], Ref[dict[str, bytes]]] | None = None
        self._changed, self._uncollected = threading.Condition(), list[TickResults]()
        self._error: Exception | None = None
        threading.Thread(target=self._run, name="ticks", daemon=True).start()

    def order(self, orders: Orders) -> None:
        with self._changed:
            self._latest = max(self._latest, orders, key=lambda own: own.serial)
            self._changed.notify_all()

    def collect(self) -> Delivery:
        """Waits a moment for results. It raises what has ended the ticks, once all before that is collected."""
        with self._changed:
            self._changed.wait_for(lambda: self._uncollected or self._error, timing.HEARTBEAT_S)
            ticks, self._uncollected = self._uncollected, []
            self._changed.notify_all()
        if self._error and not ticks:
            raise self._error
        return Delivery(ticks, self._caller.steps, self._caller.awaited)

    def _run(self) -> None:
        try:
            while not (orders := self._latest).last:
                if orders is not self._orders:
                    self._follow(orders)
                if reader := self._caller.peers.reader:
                    self._tick(reader)
                else:
                    self._caller.steps += 1
                    with self._changed:
                        self._changed.wait_for(lambda: self._latest is not self._orders, timing.HEARTBEAT_S)
            self._finish(orders.hurried)
        except Exception as error:
            with self._changed:
                self._error = error
                self._changed.notify_all()

    def _follow(self, orders: Orders) -> None:
        before, self._orders, caller = self._orders, orders, self._caller
        caller.peers = peers = orders.peers
        cameras = {number: camera.settings for number, camera in orders.cameras.items()}
        self._notes.results.version = orders.version
        if changed := (orders.version, orders.cameras.keys()) != (before.version, before.cameras.keys()):
            self._notes.add(self._group.configure(orders.cameras))
            self._numbers = {camera.name: number for number, camera in orders.cameras.items()}
        if (reader := peers.reader) and (changed or reader != before.peers.reader):
            caller.get(reader, reader.call(Reader.configure, cameras, orders.positions, self._take_clip_requests()))
        if (saliency := peers.saliency) and (changed or saliency != before.peers.saliency):
            caller.get(saliency, saliency.call(Saliency.configure, cameras))
        if (recorder := peers.recorder) and (changed or recorder != before.peers.recorder):
            caller.get(recorder, recorder.call(Recorder.configure, self._numbers))
        self._hand_over(always=changed)

    def _tick(self, reader: Handle[Reader]) -> None:
        ticker, clips = self._ticker, self._take_clip_requests()
        needs = {number: need for number, need in ticker.needs.items() if need}
        unsettled = {number for number, bids in ticker.unsettled.items() if bids and number in self._orders.cameras}
        reply, [frames] = reader.call_split(1, Reader.read_live, clips, needs, unsettled, self._stages.waiting)
        if news := self._caller.get(reader, reply):
            self._notes.results.news, seen = news, self._watch(reader, frames, news)
            ticker.step(seen, time.monotonic(), wait=False, previewed=self._previews.due())
            ticker.end(*news.ended)
            if seen and (recorder := self._caller.peers.recorder):
                self._collect_video()
                records = self._notes.results.outcome.records
                self._recording = recorder, recorder.call(Recorder.add, by_reference(frames), records)
        self._hand_over()

    def _watch(self, reader: Handle[Reader], frames: Ref[Batch], news: News) -> tuple[Batch, CueBatch] | None:
        """The tick's frames and their cues. None if there are none, or if they were lost to a restart."""
        cues: CueBatch | None = {}
        if news.stepped:
            saliency = self._caller.peers.saliency
            cues = self._caller.get(saliency, saliency.call(Saliency.watch, by_reference(frames))) if saliency else None
        if news.frames and cues is not None and (batch := self._caller.get(reader, frames)):
            return batch, cues
        news.dropped |= {number: news.dropped.get(number, 0) + count for number, count in news.frames.items()}
        return None

    def _finish(self, hurried: bool) -> None:
        caller = self._caller
        self._collect_video()
        if recorder := caller.peers.recorder:
            self._recording = recorder, recorder.call(Recorder.close)
            self._collect_video()
        self._ticker.close(wait=not hurried)
        self._hand_over()
        if reader := caller.peers.reader:
            clips = caller.get(reader, reader.call(Reader.last_clips, self._take_clip_requests()))
            self._notes.results.news.clips = clips or {}
        self._notes.results.last = True
        self._hand_over(always=True)

    def _collect_video(self) -> None:
        recording, self._recording, video = self._recording, None, self._notes.results.video
        for name, data in ((recording and self._caller.get(*recording)) or {}).items():
            video[name] = video.get(name, b"") + data

    def _take_clip_requests(self) -> list[ClipRequest]:
        wanted, self._clips = self._clips, []
        return wanted

    def _hand_over(self, always: bool = False) -> None:
        """Leave the results of the tick for the driver, unless there are none."""
        results, self._notes.results = self._notes.results, TickResults(self._orders.version)
        results.faults, self._caller.faults = self._caller.faults, {}
        outcome = results.outcome
        self._previews.made(outcome.previews)
        for event in outcome.events:
            if event.clip_s and (number := self._numbers.get(event.fields["camera"])) is not None:
                self._clips.append((number, event.fields["uid"], event.clip_s))
        told = outcome.records, outcome.events, outcome.memories, outcome.ground, results.faults, results.video
        if always or any(told) or results.spending or not results.news.is_empty:
            results.records = record_batch(outcome.records, self._setup.with_messages)
            results.outcome = replace(outcome, records=[], needs={}, unsettled={})
            with self._changed:
                self._changed.wait_for(lambda: len(self._uncollected) < MOST_UNCOLLECTED)
                self._uncollected.append(results)
                self._changed.notify_all()
