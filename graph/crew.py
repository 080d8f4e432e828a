"""The actors that serve one group of cameras. They share a node, so its frames never leave it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from foveate.actors.arbiter import Arbiter
from foveate.actors.reader import Reader
from foveate.actors.recorder import Recorder
from foveate.actors.saliency import Saliency
from foveate.attention.bids import Answers
from foveate.graph.layout import Node
from foveate.graph.ledger import Ledger
from foveate.graph.plan import Plan
from foveate.graph.supervision import Actor, Ref
from foveate.sources.feeds import News


class Crew:
    def __init__(
        self,
        numbers: list[int],
        plan: Plan,
        threads: int,
        ledger: Ledger,
        node: Node,
        options: Callable[[Node], dict[str, Any]],
        resumed: bool,
    ) -> None:
        """`resumed`: its cameras had another crew before, and go on from where that was."""
        self.numbers, self.node, settings = numbers, node, plan.settings
        there = partial(options, node)
        cameras = {n: plan.cameras[n] for n in numbers}

        def for_arbiter(again: bool) -> tuple[Any, ...]:
            ledger.end_visits(numbers)
            named = {n: (plan.names[n], plan.cameras[n]) for n in numbers}
            return named, plan.model, settings.policy, plan.tuning, ledger.next_ids

        def for_reader(again: bool) -> tuple[Any, ...]:
            return cameras, threads, settings.duration, ledger.resume(numbers) if again or resumed else {}

        self.arbiter = Actor(Arbiter, for_arbiter, there)
        self.reader = Actor(Reader, for_reader, there)
        self.saliency = Actor(Saliency, lambda _: (cameras, settings.policy), there)
        by_name = {plan.names[n]: n for n in numbers}
        self.recorder = Actor(Recorder, lambda _: (by_name,), there) if settings.video else None
        self.recording: Ref | None = None
        self.asked: set[int] = set()
        """The ticks whose answers it waits for."""
        self.ended: list[int] = []
        """Cameras whose end the arbiter has not heard of yet."""

    @property
    def actors(self) -> list[Actor]:
        return [self.reader, self.saliency, self.arbiter, *([self.recorder] if self.recorder else [])]

    def kill(self) -> None:
        for actor in self.actors:
            actor.kill()

    def own(self, answers: Answers) -> Answers:
        """Take this crew's part of the answers."""
        ticks = [tick for tick in answers if tick in self.asked]
        self.asked -= set(ticks)
        return {tick: own_rows(answers[tick], self.numbers) for tick in ticks}


def own_rows(rows: Any, numbers: list[int]) -> Any:
    """The rows of these cameras, in order of camera."""
    if rows is None:
        return None
    rows = rows[np.isin(rows["camera"], numbers)]
    return rows[np.argsort(rows["camera"], kind="stable")]


@dataclass
class Delivery:
    """One tick of one crew's frames, on its way."""

    frames: Ref
    cues: Ref | None
    news: News
