"""The actors that serve one group of cameras. They share a node, so the group's frames never leave it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from foveate.actors.arbiter import Arbiter, GroupSetup
from foveate.actors.reader import Reader, ReaderSetup
from foveate.actors.recorder import Recorder
from foveate.actors.saliency import Saliency, SaliencySetup
from foveate.attention.bids import Answers
from foveate.boxes import Array
from foveate.engine.messages import Batch, CueBatch, Outcome
from foveate.graph.layout import Node
from foveate.graph.recovery import Recovery
from foveate.graph.supervision import Actor, Ref, Supervisor
from foveate.pipeline.plan import Plan
from foveate.report import Event
from foveate.settings import Camera
from foveate.sources.feeds import ClipRequest, News


class Workers:
    def __init__(
        self,
        numbers: list[int],
        plan: Plan,
        threads: int,
        recovery: Recovery,
        node: Node,
        options: Callable[[Node], dict[str, Any]],
        resumed: bool,
    ) -> None:
        """`resumed` means that its cameras had other workers before, so their frame numbers and times continue."""
        self.numbers, self.node = numbers, node
        self._plan, self._threads, self._recovery = plan, threads, recovery
        there = partial(options, node)

        def for_arbiter(again: bool) -> GroupSetup:
            recovery.note_arbiter_lost(self.numbers)
            return self._arbiter_setup()

        def for_reader(again: bool) -> ReaderSetup:
            if again:
                recovery.note_reader_lost(self.numbers)
            return self._reader_setup(again or resumed)

        self.arbiter = Actor(Arbiter, for_arbiter, there)
        self.reader = Actor(Reader, for_reader, there)
        self.saliency = Actor(Saliency, lambda _: self._saliency_setup(), there)
        looks = plan.settings.show_looks
        self.recorder = Actor(Recorder, lambda _: (self._by_name(), looks), there) if plan.settings.video else None
        self._clips: list[ClipRequest] = []
        self.recording: Ref[dict[str, bytes]] | None = None
        self.asked: set[int] = set()
        """The ticks whose answers it waits for."""
        self.ended: list[int] = []
        """Cameras whose end the arbiter has not heard of yet."""
        self.resting = False
        """The `resting` of the arbiter's last outcome."""
        self.put_off: list[StoredBatch] = []
        """Batches that wait for the arbiter's next call."""

    @property
    def actors(self) -> list[Actor[Any]]:
        actors: list[Actor[Any] | None] = [self.reader, self.saliency, self.arbiter, self.recorder]
        return [actor for actor in actors if actor]

    def kill(self) -> None:
        for actor in self.actors:
            actor.kill()

    def configure(self, plan: Plan, numbers: list[int], supervisor: Supervisor) -> Outcome:
        """Serve these cameras of a new plan, and return the events that this causes. No actor is restarted for it."""
        self._plan, self.numbers = plan, numbers
        reply = self.arbiter.call(Arbiter.configure, self._arbiter_setup())
        calls: list[tuple[Actor[Any], Ref[None]]] = [
            (self.reader, self.reader.call(Reader.configure, self._reader_setup(True), self.take_clip_requests())),
            (self.saliency, self.saliency.call(Saliency.configure, self._saliency_setup())),
        ]
        if self.recorder:
            calls.append((self.recorder, self.recorder.call(Recorder.configure, self._by_name())))
        for actor, ref in calls:
            supervisor.get(actor, ref)  # One that fails is restarted, and so gets the new settings after all.
        return supervisor.get(self.arbiter, reply) or Outcome()

    def ask_clip(self, number: int, alert: Event) -> None:
        """Note the clip that an alert wants, if its camera is one of these. The reader is told with its next call."""
        if alert.clip_s and number in self.numbers:
            self._clips.append((number, alert.fields["uid"], alert.clip_s))

    def take_clip_requests(self) -> list[ClipRequest]:
        wanted, self._clips = self._clips, []
        return wanted

    def own_answers(self, answers: Answers) -> Answers:
        """Take this group's part of the answers."""
        own = {tick: found for tick, found in answers.items() if tick in self.asked}
        self.asked -= own.keys()
        return {tick: None if found is None else self.own_rows(found) for tick, found in own.items()}

    def own_rows(self, rows: Array) -> Array:
        return rows[np.isin(rows["camera"], self.numbers)]

    def _cameras(self) -> dict[int, Camera]:
        return {number: self._plan.cameras[number] for number in self.numbers}

    def _arbiter_setup(self) -> GroupSetup:
        return GroupSetup(self._plan.setup, {number: self._recovery.camera_setup(number) for number in self.numbers})

    def _reader_setup(self, going_on: bool) -> ReaderSetup:
        positions = self._recovery.positions(self.numbers) if going_on else {}
        run = self._plan.settings
        return ReaderSetup(
            self._cameras(),
            self._threads,
            run.duration,
            positions,
            run.policy,
            run.video,
            self._plan.steered,
            self._plan.live,
        )

    def _saliency_setup(self) -> SaliencySetup:
        return SaliencySetup(self._plan.settings.policy, self._cameras())

    def _by_name(self) -> dict[str, int]:
        return {self._plan.names[number]: number for number in self.numbers}


@dataclass(frozen=True, slots=True)
class StoredBatch:
    """One tick of one group's frames and cues, in the object store."""

    frames: Ref[Batch]
    cues: Ref[CueBatch] | None
    """None if no frame is stepped, or if the saliency actor is being restarted."""
    news: News


StoredBatches = dict[Workers, StoredBatch]
