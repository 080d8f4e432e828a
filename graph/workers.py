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
from foveate.engine.messages import Batch, CueBatch
from foveate.graph.layout import Node
from foveate.graph.recovery import Recovery
from foveate.graph.supervision import Actor, Ref
from foveate.pipeline.plan import Plan
from foveate.sources.feeds import News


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
        """`resumed`: its cameras had other workers before, and go on from where those were."""
        self.numbers, self.node, settings = numbers, node, plan.settings
        there = partial(options, node)
        cameras = {n: plan.cameras[n] for n in numbers}

        def for_arbiter(again: bool) -> GroupSetup:
            recovery.end_visits(numbers)
            return GroupSetup(plan.setup, {n: recovery.camera_setup(n) for n in numbers})

        def for_reader(again: bool) -> ReaderSetup:
            positions = recovery.positions(numbers) if again or resumed else {}
            return ReaderSetup(cameras, threads, settings.duration, positions)

        self.arbiter = Actor(Arbiter, for_arbiter, there)
        self.reader = Actor(Reader, for_reader, there)
        self.saliency = Actor(Saliency, lambda _: SaliencySetup(settings.policy, cameras), there)
        by_name = {plan.names[n]: n for n in numbers}
        self.recorder = Actor(Recorder, lambda _: by_name, there) if settings.video else None
        self.recording: Ref[dict[str, bytes]] | None = None
        self.asked: set[int] = set()
        """The ticks whose answers it waits for."""
        self.ended: list[int] = []
        """Cameras whose end the arbiter has not heard of yet."""

    @property
    def actors(self) -> list[Actor[Any]]:
        actors: list[Actor[Any] | None] = [self.reader, self.saliency, self.arbiter, self.recorder]
        return [actor for actor in actors if actor]

    def kill(self) -> None:
        for actor in self.actors:
            actor.kill()

    def own_answers(self, answers: Answers) -> Answers:
        """Take this group's part of the answers."""
        own = {tick: found for tick, found in answers.items() if tick in self.asked}
        self.asked -= own.keys()
        return {tick: None if found is None else self.own_rows(found) for tick, found in own.items()}

    def own_rows(self, rows: Array) -> Array:
        return rows[np.isin(rows["camera"], self.numbers)]


@dataclass(frozen=True, slots=True)
class StoredBatch:
    """One tick of one group's frames and cues, in the object store."""

    frames: Ref[Batch]
    cues: Ref[CueBatch] | None
    """None if there are no frames, or if the saliency actor is being restarted."""
    news: News


StoredBatches = dict[Workers, StoredBatch]
