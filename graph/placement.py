"""Puts groups and detectors on the nodes, and moves them as nodes come and go."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

from foveate.engine.reporter import Reporter
from foveate.errors import UsageError
from foveate.graph import layout
from foveate.graph.layout import DetectorSlot, Load, Node
from foveate.graph.nodes import Nodes
from foveate.graph.pool import Pool
from foveate.graph.workers import Seat, Workers
from foveate.pipeline.plan import Plan
from foveate.settings import Camera
from foveate.sources.stream import listens

USUAL_SIZE = 1920, 1080
OVER = "done", "failed"

Group = TypeVar("Group", bound=Workers)


class Placement(Generic[Group]):
    def __init__(self, plan: Plan, reporter: Reporter, start_group: Callable[[list[int], Seat], Group]) -> None:
        """Raises UsageError if the nodes can't serve the plan."""
        self._plan, self._reporter, self._start_group, self._nodes = plan, reporter, start_group, Nodes(plan)
        self._up, self._on_gpus = set(self._nodes.up), any(node.gpus for node in self._nodes.up)
        self._unplaced = set(range(len(plan.cameras)))
        self._check()
        self.groups: list[Group] = []
        """It changes in place, and only in a live run."""
        self._place()
        self.pool = Pool(plan, self._nodes)
        self._place_detectors()

    def here(self) -> dict[str, Any]:
        """Ray's options for an actor that stays beside the driver."""
        return self._nodes.options(self._nodes.own)

    def tend(self) -> list[str]:
        """Follow the nodes that come and go in a live run. Returns warnings."""
        if self._nodes.embedded:
            return []
        self._nodes.poll()
        up, warnings, self._nodes.warnings = set(self._nodes.up), self._nodes.warnings, []
        lost, joined, self._up = self._up - up, up - self._up, up
        if lost:
            warnings += [f"The node {node.address} was lost" for node in sorted(lost)]
            for group in [group for group in self.groups if group.node in lost]:
                self._stop_group(group, f"its node {group.node.address} was lost")
            if self._on_gpus and not any(node.gpus for node in up):
                warnings.append("No node has a GPU now: nothing is detected until one joins")
        if joined:
            warnings += [f"The node {node.address} joined" for node in sorted(joined)]
            self._on_gpus |= any(node.gpus for node in joined)
            self._place()
            self._make_room(joined)
        if lost or joined:
            self._place()
        self._place_detectors()
        return warnings

    def begin_reload(self, plan: Plan) -> None:
        """Take the cameras that a new plan removes, or pins elsewhere, out of their groups."""
        self._plan = plan
        for number in plan.active:
            self._reporter.update_camera(number, plan.names[number], plan.cameras[number], plan.sources[number].live)
        loads = self._loads(plan.active)
        self._unplaced &= loads.keys()
        for group in self.groups:
            group.numbers = [n for n in group.numbers if n in loads and loads[n].fits(group.node)]

    def finish_reload(self) -> None:
        """Once the groups have let go of those: retire the removed cameras, and place the others and the new ones."""
        reporter, active = self._reporter, set(self._plan.active)
        for number in sorted(reporter.cameras.keys() - active):
            if reporter.cameras[number].state != "removed":
                reporter.retire_camera(number)
        self._unplaced = active - {number for group in self.groups for number in group.numbers}
        self._unplaced -= {n for n in active if reporter.cameras[n].state in OVER}
        self._join_groups()
        self._place()
        for number in self._unplaced:
            reporter.change(number, "down", f"no node of the cluster is {self._plan.cameras[number].node!r}")

    def _join_groups(self) -> None:
        """A new camera joins its node's lightest group, unless the node has cores to spare for another group."""
        by_node = self._groups_by_node()
        carried = {node: sum(map(layout.total, groups)) for node, groups in by_node.items()}
        for node, numbers in layout.share_out(self._loads(self._unplaced), carried).items():
            groups = [group for group in self.groups if group.node == node]
            room = (node.cores if self._on_gpus else node.cores / 2) // layout.CORES_PER_GROUP
            may_grow = len(groups) < room and len(self.groups) < layout.MOST_GROUPS
            if groups and not (may_grow and all(group.numbers for group in groups)):
                for number in numbers:
                    group = min(groups, key=lambda group: layout.total(self._loads(self._running(group))))
                    group.numbers = sorted([*group.numbers, number])
                self._unplaced -= set(numbers)

    def _check(self) -> None:
        if not any(node.cores for node in self._up):
            raise UsageError("No node of the cluster offers a CPU: wait for its workers (see `ray status`)")
        for number, load in self._loads(self._unplaced).items():
            camera = self._plan.cameras[number]
            if not any(map(load.fits, self._up)):
                known = "; ".join(" or ".join(sorted(node.names)) for node in self._nodes.up)
                raise UsageError(
                    f"camera {self._plan.names[number]!r}: no node is {camera.node!r}. Choose from {known}"
                )
            if not self._plan.sources[number].live:
                self._nodes.check_sees(camera.source, load)

    def _place(self) -> None:
        """Start groups for the cameras that have none. A camera whose pinned node is missing waits for it."""
        loads = self._loads(self._unplaced)
        carried = {node: sum(map(layout.total, groups)) for node, groups in self._groups_by_node().items()}
        for node, numbers in layout.share_out(loads, carried).items():
            own = {number: loads[number] for number in numbers}
            cores = node.cores * (1 - carried[node] / (carried[node] + layout.total(own)))
            share = cores / max(sum(other.cores for other in self._up), 1)
            members, threads = layout.group_cameras(own, cores if self._on_gpus else cores / 2, share)
            self.groups += [self._start_group(own, Seat(node, threads, self._nodes.options(node))) for own in members]
            self._unplaced -= set(numbers)

    def _make_room(self, joined: set[Node]) -> None:
        freed = {number for loads in layout.to_move(self._groups_by_node(), joined) for number in loads}
        for group in [group for group in self.groups if freed.intersection(group.numbers)]:
            # A file can't move to another node while it is being read.
            if all(self._plan.sources[number].live for number in self._running(group)):
                self._stop_group(group, "it is being placed again, as a node joined")

    def _stop_group(self, group: Group, why: str) -> None:
        self.groups.remove(group)
        group.kill()
        for number in self._running(group):
            live = self._plan.sources[number].live
            self._reporter.change(number, "down" if live else "failed", why)
        self._unplaced.update(self._running(group))

    def _place_detectors(self) -> None:
        slots = layout.detector_slots(sorted(self._up), self._on_gpus)
        if self._plan.function:
            slots = [DetectorSlot(self._nodes.own, 0, "cpu", 1)]
        elif self._on_gpus and all(slot.device == "cpu" or own.starting for slot, own in self.pool.members.items()):
            # When the first GPU joins, the CPU detectors work on while its engine is built.
            slots += [slot for slot in self.pool.members if slot.device == "cpu" and slot.node in self._up]
        self.pool.fill(slots)

    def _running(self, group: Group) -> list[int]:
        return [number for number in group.numbers if self._reporter.cameras[number].state not in OVER]

    def _groups_by_node(self) -> dict[Node, list[dict[int, Load]]]:
        return {node: [self._loads(self._running(c)) for c in self.groups if c.node == node] for node in self._up}

    def _loads(self, numbers: Iterable[int]) -> dict[int, Load]:
        loads = {}
        for number in numbers:
            camera, source = self._plan.cameras[number], self._plan.sources[number]
            pixels = math.prod(source.size or self._reporter.cameras[number].size or USUAL_SIZE)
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
