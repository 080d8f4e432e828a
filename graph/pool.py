"""Keeps a detector running in each slot of the cluster."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import ray
from ray.exceptions import RayError

from foveate.actors import timing
from foveate.actors.calls import done
from foveate.actors.detector import Detector, DetectorSetup
from foveate.boxes import Boxes
from foveate.detection.parcel import pack
from foveate.engine.detectors import Detect
from foveate.errors import DetectorError
from foveate.graph.layout import DetectorSlot
from foveate.graph.nodes import Nodes
from foveate.graph.supervision import Actor, Supervisor
from foveate.pipeline.loading import await_model
from foveate.pipeline.plan import Plan


class Pool:
    def __init__(self, plan: Plan, nodes: Nodes) -> None:
        self.members: dict[DetectorSlot, Actor[Detector]] = {}
        self._plan, self._nodes, self._closed = plan, nodes, threading.Event()
        self._sent = None
        if not nodes.embedded and not plan.function:
            digest, data = pack(plan.model)
            self._sent = digest, ray.put(data)

    @property
    def actors(self) -> list[Actor[Detector]]:
        return list(self.members.values())

    def fill(self, slots: list[DetectorSlot]) -> None:
        """Start and kill detectors, so that there is one in each of these slots and in no other."""
        for slot in self.members.keys() - slots:
            self.members.pop(slot).kill()
        self.members |= {slot: self._start(slot) for slot in slots if slot not in self.members}

    def await_start(self, supervisor: Supervisor) -> str:
        """Wait for every detector however long that takes, and say why it does. Returns their provider."""
        for slot, actor in self.members.items():
            where = "" if self._nodes.embedded else f" on {slot.node.address}"
            await_model(partial(done, actor.starting), supervisor.stopping, slot.device, where)
            supervisor.await_start([actor])
        first = self.actors[0]
        return supervisor.get(first, first.handle.call(Detector.provider)) or ""

    def close(self) -> None:
        self._closed.set()

    def _start(self, slot: DetectorSlot) -> Actor[Detector]:
        function = self._plan.function
        setup = DetectorSetup(self._plan.model, self._sent, slot.device, slot.threads, function is not None)
        actor = Actor("detector", Detector, lambda _: setup, self._nodes.options(slot.node, gpu=slot.device != "cpu"))
        actor.allowed_s = timing.FIRST_START_S
        if function:
            threading.Thread(target=self._serve, args=(actor, function), name="function", daemon=True).start()
        return actor

    def _serve(self, actor: Actor[Detector], function: Detect) -> None:
        """Give the detector's pictures to the user's function, and bring back what it found."""
        while True:
            handle = actor.handle
            found: list[Boxes] | DetectorError | None = None
            with suppress(RayError):  # The detector died.
                while True:
                    found = _tried(partial(function, ray.get(handle.call(Detector.next_pictures, found))))
            if self._closed.wait(timing.RETRY_S):
                return


def _tried(detect: Callable[[], list[Boxes]]) -> list[Boxes] | DetectorError:
    try:
        return detect()
    except DetectorError as error:
        return error
