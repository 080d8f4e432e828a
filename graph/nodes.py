"""The nodes of a run: their resources, and which of them are reachable now."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray import ObjectRef as Ref
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from foveate.actors import timing
from foveate.actors.calls import done
from foveate.actors.probe import Inventory, Probe, inventory
from foveate.errors import UsageError
from foveate.graph.layout import Load, Node
from foveate.graph.supervision import Actor
from foveate.machine import ONE_THREAD
from foveate.pipeline.plan import Plan

LABEL = "foveate"
"""`ray start --labels foveate=NAME` gives a node a name for `node:`."""


@dataclass
class NodeMonitor:
    """The probe on one node."""

    node: Node
    probe: Actor[Probe]
    asked: Ref[Any]
    asked_at: float
    inventory: Inventory | None = None
    faults: tuple[str, ...] = ()
    there: bool = False

    def listen(self) -> None:
        """Take the answer to the last ping, if it has come, and send the next."""
        if done(self.asked):
            try:
                ray.get(self.asked)
                self.there, self.asked_at = True, time.monotonic()
            except RayError:
                self.probe.restart()  # it alone may have died
            self.asked = self.probe.handle.ping()
        self.there &= time.monotonic() - self.asked_at < timing.NODE_PATIENCE_S


class Nodes:
    def __init__(self, plan: Plan) -> None:
        """Raises UsageError if a node lacks something that the run needs."""
        self._plan, self._monitors, self._polled_at = plan, dict[str, NodeMonitor](), -math.inf
        self.warnings: list[str] = []
        listed, own_id = _listed(), ray.get_runtime_context().get_node_id()
        self.own = listed[own_id]
        self.embedded = plan.device is not None and len(listed) == 1
        if plan.device and self.embedded:
            # Ray counts other makers' GPUs too, and misses NVIDIA's where NVML is absent.
            self.up = [replace(self.own, device=plan.device, gpus=max(self.own.gpus, 1) * (plan.device != "cpu"))]
            return
        files = [camera.source for camera, source in zip(plan.cameras, plan.sources, strict=True) if not source.live]
        self._here = inventory("cpu", files)
        self._monitors = {node.id: self._monitor(node) for node in listed.values()}
        ray.wait(
            [monitor.asked for monitor in self._monitors.values()], num_returns=len(listed), timeout=timing.INVENTORY_S
        )
        for monitor in self._monitors.values():
            self._take_inventory(monitor)
            if monitor.faults:
                raise UsageError(monitor.faults[0])
        self.up = sorted(monitor.node for monitor in self._monitors.values())
        check_devices(
            plan.settings.device,
            {monitor.node: monitor.inventory for monitor in self._monitors.values() if monitor.inventory},
        )

    def options(self, node: Node, gpu: bool = False) -> dict[str, Any]:
        """Ray's options for an actor on this node."""
        options: dict[str, Any] = {"num_gpus": int(gpu and (self.own.gpus > 0 or not self.embedded))}
        if not self.embedded:
            # Nothing moves a run of files, so there Ray may start an actor elsewhere once its node is dead.
            options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(node.id, not (self._plan.live or gpu))
            options["memory"] = 1  # An actor that asks for nothing goes to a random node, whatever its soft affinity.
            options["runtime_env"] = {"env_vars": ONE_THREAD}
        return options

    def check_sees(self, source: str, load: Load) -> None:
        """Refuse a file unless each node that may be asked to read it has it as this machine does."""
        for monitor in self._monitors.values():
            if (
                monitor.inventory
                and load.fits(monitor.node)
                and (theirs := monitor.inventory.files[source]) != self._here.files[source]
            ):
                fault = "has other files at" if theirs[0] else "can't see"
                raise UsageError(
                    f"The node {monitor.node.address} {fault} {source}: mount it at that path on every node, "
                    f"or give its camera `node: {self.own.address}`"
                )

    def poll(self) -> None:
        """Bring `up` up to date. It waits for no node."""
        if self.embedded or time.monotonic() - self._polled_at < timing.NODE_POLL_S:
            return
        self._polled_at, listed = time.monotonic(), _listed()
        self._monitors = {key: self._monitors.get(key) or self._monitor(node) for key, node in listed.items()}
        for monitor in self._monitors.values():
            if monitor.inventory is not None:
                monitor.listen()
            elif done(monitor.asked) and not monitor.faults:
                self._take_inventory(monitor)
                self.warnings += monitor.faults
        self.up = sorted(monitor.node for monitor in self._monitors.values() if monitor.there)

    def _monitor(self, node: Node) -> NodeMonitor:
        there = {"scheduling_strategy": NodeAffinitySchedulingStrategy(node.id, False)}
        probe = Actor("probe", Probe, lambda _: None, there)
        asked = self._plan.settings.device
        device = asked if node.gpus or asked == "cpu" else "auto"
        return NodeMonitor(
            node, probe, probe.handle.call(Probe.inventory, device, list(self._here.files)), time.monotonic()
        )

    def _take_inventory(self, monitor: NodeMonitor) -> None:
        about = f"The node {monitor.node.address}"
        try:
            [found] = ray.get([monitor.asked], timeout=0)
        except RayError as error:
            why = str(error).strip().splitlines()[-1] if done(monitor.asked) else "it does not answer"
            monitor.faults = (f"{about} can't run foveate ({why}): install it there, as it is here",)
            return
        if found.version != self._here.version:
            monitor.faults = (f"{about} has foveate {found.version}: install {self._here.version} there, as here",)
            return
        if found.fault and monitor.node.gpus:
            monitor.faults = (f"{about}: {found.fault}",)
        free = _free_gpus(monitor.node) if found.device != "cpu" else 0
        monitor.node = replace(monitor.node, device=found.device, gpus=free)
        monitor.inventory, monitor.there = found, True


def check_devices(device: str, inventories: dict[Node, Inventory]) -> None:
    """Refuse to run on the CPUs of a cluster that has a GPU, or when one was asked for."""
    if any(node.gpus for node in inventories):
        return
    for node, found in inventories.items():
        if found.fault:
            raise UsageError(f"The node {node.address}: {found.fault}")
        if found.device != "cpu":
            raise UsageError(
                f"The node {node.address} has an NVIDIA GPU, but Ray has none free there (see `ray status`): "
                "stop the job that holds it, start the node with --num-gpus, or pass --device cpu"
            )
    if device not in ("auto", "cpu"):
        raise UsageError(
            f"--device {device} needs an NVIDIA GPU and its driver, and no node of the cluster has one. "
            "To run without it, pass --device cpu"
        )


def _free_gpus(node: Node) -> int:
    """Ray's public calls give only the whole cluster's total. This is the one private name of Ray that foveate uses."""
    from ray._private.state import available_resources_per_node

    return int(available_resources_per_node().get(node.id, {}).get("GPU", 0))


def _listed() -> dict[str, Node]:
    nodes = {}
    for entry in (entry for entry in ray.nodes() if entry["Alive"]):
        address, host, resources = entry["NodeManagerAddress"], entry["NodeManagerHostname"], entry["Resources"]
        names = address, host, host.partition(".")[0], entry["Labels"].get(LABEL, address)
        nodes[entry["NodeID"]] = Node(
            address,
            entry["NodeID"],
            int(resources.get("CPU", 0)),
            frozenset(name.casefold() for name in names),
            int(resources.get("GPU", 0)),
        )
    return nodes
