"""The actors that serve one group of cameras. They share a node, so the group's frames never leave it."""

from dataclasses import dataclass, replace
from typing import Any

from foveate.actors.reader import Reader, ReaderSetup
from foveate.actors.recorder import Recorder
from foveate.actors.saliency import Saliency, SaliencySetup
from foveate.engine.messages import CameraSetup
from foveate.engine.reporter import Reporter
from foveate.graph.layout import Node
from foveate.graph.supervision import Actor
from foveate.pipeline.plan import Plan


@dataclass(frozen=True, slots=True)
class Seat:
    """Where a group runs."""

    node: Node
    threads: int
    """Of each decoder."""
    options: dict[str, Any]
    """Ray's, for an actor there."""


class Workers:
    """`FileGroup` and `LiveGroup` each add their kind of arbiter. Live, that tells the others of their cameras."""

    arbiter: Actor[Any]

    def __init__(self, numbers: list[int], seat: Seat, plan: Plan, reporter: Reporter) -> None:
        self.numbers, self.node, self.plan, self._reporter = numbers, seat.node, plan, reporter
        run, cameras = plan.settings, {} if plan.live else {number: plan.cameras[number] for number in numbers}
        names = {plan.names[number]: number for number in cameras}

        def for_reader(again: bool) -> ReaderSetup:
            begun = dict.fromkeys(cameras if again else (), (0, 0.0))
            return ReaderSetup(cameras, seat.threads, run.duration, begun, run.policy, run.video, plan.steered)

        self.reader = Actor("reader", Reader, for_reader, seat.options)
        self.saliency = Actor("saliency", Saliency, lambda _: SaliencySetup(run.policy, cameras), seat.options)
        self.recorder = (
            Actor("recorder", Recorder, lambda _: (names, run.show_looks), seat.options) if run.video else None
        )

    @property
    def actors(self) -> list[Actor[Any]]:
        actors: list[Actor[Any] | None] = [self.reader, self.saliency, self.arbiter, self.recorder]
        return [actor for actor in actors if actor]

    def kill(self) -> None:
        for actor in self.actors:
            actor.kill()

    def _camera_setups(self) -> dict[int, CameraSetup]:
        """Each with its latest memory, so that a new arbiter goes on where the last one stopped."""
        plan, memory = self.plan, self._reporter.memory
        return {n: replace(plan.camera_setup(n), memory=memory(plan.names[n])) for n in self.numbers}
