"""Puts groups and detectors on the nodes, and moves them as nodes come and go."""

import math
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from foveate.engine.reporter import Reporter
from foveate.errors import UsageError
from foveate.graph import layout
from foveate.graph.layout import Load, Node
from foveate.graph.nodes import Nodes
from foveate.graph.pool import Pool
from foveate.graph.recovery import Recovery
from foveate.graph.supervision import Supervisor, done
from foveate.graph.workers import Workers
from foveate.pipeline.plan import Plan
from foveate.settings import Camera
from foveate.sources.stream import listens

USUAL_SIZE = 1920, 1080


class Placement:
    def __init__(self, plan: Plan, supervisor: Supervisor, reporter: Reporter, recovery: Recovery) -> None:
        """Raises UsageError if the nodes can't serve the plan."""
        self._plan, self._supervisor, self._reporter = plan, supervisor, reporter
        self._recovery, self._nodes = recovery, Nodes(plan)
        self._up, self._on_gpus = set(self._nodes.up), any(node.gpus for node in self._nodes.up)
        self._unplaced = set(range(len(plan.cameras)))
        self._check()
        self.groups: list[Workers] = []
        """It changes in place, and only in `tend` and `reload`."""
        self._place(resumed=False)
        self.pool = Pool(plan, self._nodes, supervisor, reporter)
        """It stays empty if the detector is the user's function."""
        self._place_detectors()

    def here(self) -> dict[str, Any]:
        """Ray's options for an actor that stays beside the driver."""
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
            for group in [group for group in self.groups if group.node in lost]:
                self._stop_group(group, f"its node {group.node.address} was lost")
            if self._on_gpus and not any(node.gpus for node in up):
                warnings.append("No node has a GPU now: nothing is detected until one joins")
        if joined:
            warnings += [f"The node {node.address} joined" for node in sorted(joined)]
            self._on_gpus |= any(node.gpus for node in joined)
            self._place(resumed=True)
            self._make_room(joined)
        if lost or joined:
            self._place(resumed=True)
        self._place_detectors()

    def reload(self, plan: Plan) -> None:
        """Called between live ticks. Removes, changes and adds cameras, and leaves the others as they are."""
        before, self._plan, reporter = self._plan, plan, self._reporter
        self._recovery.reload(plan)
        for number in plan.active:
            reporter.update_camera(number, plan.names[number], plan.cameras[number], plan.sources[number].live)
        loads = self._loads(plan.active)
        self._unplaced = (self._unplaced | loads.keys() - set(before.active)) & loads.keys()
        for group in self.groups:
            staying = [n for n in group.numbers if n in loads and loads[n].fits(group.node)]
            leaving = [n for n in group.numbers if n not in staying]
            self._configure(group, staying)
            self._recovery.note_arbiter_lost(leaving)
            self._unplaced |= loads.keys() & leaving
        for number in set(before.active) - loads.keys():
            reporter.retire_camera(number)
        self._join_groups()
        self._place(resumed=True)
        for number in self._unplaced:
            reporter.change(number, "down", f"no node of the cluster is {plan.cameras[number].node!r}")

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
                    self._configure(group, sorted([*group.numbers, number]))
                self._unplaced -= set(numbers)

    def _configure(self, group: Workers, numbers: list[int]) -> None:
        outcome = group.configure(self._plan, numbers, self._supervisor)
        self._recovery.note_outcome(outcome)
        self._reporter.add(outcome)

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

    def _place(self, resumed: bool) -> None:
        """Start groups for the cameras that have none. A camera whose pinned node is missing waits for it."""
        loads = self._loads(self._unplaced)
        carried = {node: sum(map(layout.total, groups)) for node, groups in self._groups_by_node().items()}
        for node, numbers in layout.share_out(loads, carried).items():
            own = {number: loads[number] for number in numbers}
            cores = node.cores * (1 - carried[node] / (carried[node] + layout.total(own)))
            share = cores / max(sum(other.cores for other in self._up), 1)
            members, threads = layout.group_cameras(own, cores if self._on_gpus else cores / 2, share)
            for cameras in members:
                self.groups.append(Workers(cameras, self._plan, threads, self._recovery, node, self._options, resumed))
            self._unplaced -= set(numbers)

    def _make_room(self, joined: set[Node]) -> None:
        freed = {number for loads in layout.to_move(self._groups_by_node(), joined) for number in loads}
        for group in [group for group in self.groups if freed.intersection(group.numbers)]:
            # A file can't move to another node while it is being read.
            if all(self._plan.sources[number].live for number in self._running(group)):
                self._stop_group(group, "it is being placed again, as a node joined")

    def _stop_group(self, group: Workers, why: str) -> None:
        self.groups.remove(group)
        group.kill()
        for number in self._running(group):
            live = self._plan.sources[number].live
            self._reporter.change(number, "down" if live else "failed", why)
        self._recovery.note_arbiter_lost(group.numbers)
        self._unplaced.update(self._running(group))

    def _place_detectors(self) -> None:
        if self._plan.function:
            return
        slots = layout.detector_slots(sorted(self._up), self._on_gpus)
        if self._on_gpus and not any(member.slot.device != "cpu" for member in self.pool.serving):
            # When the first GPU joins, the CPU detectors work on while its engine is built.
            slots += [m.slot for m in self.pool.members if m.slot.device == "cpu" and m.slot.node in self._up]
        self.pool.fill(slots)

    def _options(self, node: Node) -> dict[str, Any]:
        """Ray's options for a restart. It first kills all groups on lost nodes, so the driver won't wait for each."""
        if self._plan.live and self.groups:
            self._nodes.poll()
            for group in (group for group in self.groups if group.node not in self._nodes.up):
                group.kill()
        return self._nodes.options(node)

    def _running(self, group: Workers) -> list[int]:
        return [number for number in group.numbers if self._reporter.cameras[number].state not in ("done", "failed")]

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
