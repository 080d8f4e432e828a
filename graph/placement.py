"""Puts crews and detectors on the nodes, and moves them as nodes come and go."""

import math
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from foveate.errors import UsageError
from foveate.graph import layout
from foveate.graph.crew import Crew
from foveate.graph.layout import Load, Node
from foveate.graph.ledger import Ledger
from foveate.graph.nodes import Nodes
from foveate.graph.plan import Plan
from foveate.graph.pool import Pool
from foveate.graph.supervision import Supervisor, done
from foveate.settings import Camera
from foveate.sources.stream import listens

USUAL_SIZE = 1920, 1080


class Placement:
    def __init__(self, plan: Plan, supervisor: Supervisor, ledger: Ledger) -> None:
        """Raises UsageError if the nodes can't serve the plan."""
        self._plan, self._supervisor, self._ledger = plan, supervisor, ledger
        self._nodes = Nodes(plan)
        self._up, self._on_gpus = set(self._nodes.up), any(node.gpus for node in self._nodes.up)
        self._homeless = set(range(len(plan.cameras)))
        self._check()
        self.crews: list[Crew] = []
        """It changes in place, and only in `tend`."""
        self._house(resumed=False)
        self.pool = Pool(plan, self._nodes, supervisor, ledger)
        self.pool.seat(layout.seats(self._nodes.up, self._on_gpus))

    def here(self) -> dict[str, Any]:
        """Ray's options for an actor that stays beside the conductor."""
        return self._nodes.options(self._nodes.own)

    def tend(self) -> None:
        """Called between live ticks, to follow the nodes that come and go."""
        if self._nodes.embedded:
            return
        self._nodes.poll()
        up, warnings = set(self._nodes.up), self._supervisor.warnings
        lost, joined, self._up = self._up - up, up - self._up, up
        warnings += self._nodes.warnings
        self._nodes.warnings = []
        if lost:
            warnings += [f"The node {node.address} was lost" for node in sorted(lost)]
            self.pool.abandon(lambda part: not done(part.ref))  # its crops may have been there
            for crew in [crew for crew in self.crews if crew.node in lost]:
                self._disband(crew, f"its node {crew.node.address} was lost")
            if self._on_gpus and not any(node.gpus for node in up):
                warnings.append("No node has a GPU now: nothing is detected until one joins")
        if joined:
            warnings += [f"The node {node.address} joined" for node in sorted(joined)]
            self._on_gpus |= any(node.gpus for node in joined)
            self._house(resumed=True)
            self._make_room(joined)
        if lost or joined:
            self._house(resumed=True)
        self._seat_detectors()

    def _check(self) -> None:
        if not any(node.cores for node in self._up):
            raise UsageError("No node of the cluster offers a CPU: wait for its workers (see `ray status`)")
        for number, load in self._loads(self._homeless).items():
            camera = self._plan.cameras[number]
            if not any(map(load.fits, self._up)):
                known = "; ".join(" or ".join(sorted(node.names)) for node in self._nodes.up)
                raise UsageError(
                    f"camera {self._plan.names[number]!r}: no node is {camera.node!r}. Choose from {known}"
                )
            if not self._plan.sources[number].live:
                self._nodes.check_sees(camera.source, load)

    def _house(self, resumed: bool) -> None:
        """Give crews to the cameras that have none. One whose pinned node is away waits for it."""
        loads = self._loads(self._homeless)
        carried = {node: sum(map(layout.total, crews)) for node, crews in self._crews_by_node().items()}
        for node, numbers in layout.share_out(loads, carried).items():
            own = {number: loads[number] for number in numbers}
            cores = node.cores * (1 - carried[node] / (carried[node] + layout.total(own)))
            share = cores / max(sum(other.cores for other in self._up), 1)
            groups, threads = layout.staff(own, cores if self._on_gpus else cores / 2, share)
            for group in groups:
                self.crews.append(Crew(group, self._plan, threads, self._ledger, node, self._options, resumed))
            self._homeless -= set(numbers)

    def _make_room(self, joined: set[Node]) -> None:
        freed = {number for loads in layout.to_disband(self._crews_by_node(), joined) for number in loads}
        for crew in [crew for crew in self.crews if freed.intersection(crew.numbers)]:
            # A file can't be taken up in its middle.
            if all(self._plan.sources[number].live for number in self._running(crew)):
                self._disband(crew, "it is being placed anew, as a node joined")

    def _disband(self, crew: Crew, why: str) -> None:
        self.crews.remove(crew)
        crew.kill()
        for number in self._running(crew):
            live = self._plan.sources[number].live
            self._ledger.change(number, "down" if live else "failed", why)
        self._ledger.end_visits(crew.numbers)
        self._homeless.update(self._running(crew))

    def _seat_detectors(self) -> None:
        seats = layout.seats(sorted(self._up), self._on_gpus)
        if self._on_gpus and not any(member.seat.device != "cpu" for member in self.pool.serving):
            # When the first GPU joins, the CPU detectors work on while its engine is built.
            seats += [m.seat for m in self.pool.members if m.seat.device == "cpu" and m.seat.node in self._up]
        self.pool.seat(seats)

    def _options(self, node: Node) -> dict[str, Any]:
        """Asked at each restart: on a silent node, the conductor would else wait for every crew in turn."""
        if self._plan.live and self.crews:
            self._nodes.poll()
            for crew in (crew for crew in self.crews if crew.node not in self._nodes.up):
                crew.kill()
        return self._nodes.options(node)

    def _running(self, crew: Crew) -> list[int]:
        return [number for number in crew.numbers if self._ledger.cameras[number].state not in ("done", "failed")]

    def _crews_by_node(self) -> dict[Node, list[dict[int, Load]]]:
        return {node: [self._loads(self._running(c)) for c in self.crews if c.node == node] for node in self._up}

    def _loads(self, numbers: Iterable[int]) -> dict[int, Load]:
        loads = {}
        for number in numbers:
            camera, source = self._plan.cameras[number], self._plan.sources[number]
            pixels = math.prod(source.size or self._ledger.cameras[number].size or USUAL_SIZE)
            pin = camera.node or (self._nodes.own.address if source.live and is_local(camera) else None)
            # One machine reads every camera, so a cluster's config can be tried on it.
            pin = pin.strip().casefold() if pin and not self._nodes.embedded else None
            loads[number] = Load(pixels * (camera.fps if source.live else source.fps or 1), pin)
        return loads


def is_local(camera: Camera) -> bool:
    """Whether this live source means something else on another machine: a device, a push, or loopback."""
    url = urlsplit(camera.source)
    host = url.hostname or "localhost"
    return listens(camera) or url.scheme == "udp" or host in ("localhost", "::1") or host.startswith("127.")
