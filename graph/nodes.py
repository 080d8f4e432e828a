"""The machines of a run: what each has, and which of them are there now."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray._private.state import available_resources_per_node
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from foveate.actors.scout import Scout, Survey, survey
from foveate.errors import UsageError
from foveate.graph.cluster import ONE_THREAD
from foveate.graph.layout import Load, Node
from foveate.graph.plan import Plan
from foveate.graph.supervision import Actor, Ref, done

LABEL = "foveate"
"""`ray start --labels foveate=NAME` gives a node a name for `node:`."""
POLL_S = 0.5
SILENT_S = 5.0
"""A node that answers no ping for this long is lost. Ray takes a minute to give up on one whose cable is pulled."""
SURVEY_S = 120.0


@dataclass
class Post:
    """The scout on one node."""

    node: Node
    scout: Actor
    asked: Ref
    asked_at: float
    survey: Survey | None = None
    faults: tuple[str, ...] = ()
    there: bool = False

    def listen(self) -> None:
        """Take the answer to the last ping, if it has come, and send the next."""
        if done(self.asked):
            try:
                ray.get(self.asked)
                self.there, self.asked_at = True, time.monotonic()
            except RayError:
                self.scout.start()  # it alone may have died
            self.asked = self.scout.ping()
        self.there &= time.monotonic() - self.asked_at < SILENT_S


class Nodes:
    def __init__(self, plan: Plan) -> None:
        """Raises UsageError if a node lacks something that the run needs."""
        self._plan, self._posts, self._polled_at = plan, dict[str, Post](), -math.inf
        self.warnings: list[str] = []
        listed, own_id = _listed(), ray.get_runtime_context().get_node_id()
        self.own = listed[own_id]
        self.embedded = plan.device is not None and len(listed) == 1
        if plan.device and self.embedded:
            # Ray counts other makers' GPUs too, and misses NVIDIA's where NVML is absent.
            self.up = [replace(self.own, device=plan.device, gpus=max(self.own.gpus, 1) * (plan.device != "cpu"))]
            return
        files = [camera.source for camera, source in zip(plan.cameras, plan.sources, strict=True) if not source.live]
        self._here = survey("cpu", files)
        self._posts = {node.id: self._post(node) for node in listed.values()}
        ray.wait([post.asked for post in self._posts.values()], num_returns=len(listed), timeout=SURVEY_S)
        for post in self._posts.values():
            self._take_survey(post)
            if post.faults:
                raise UsageError(post.faults[0])
        self.up = sorted(post.node for post in self._posts.values())
        check_devices(plan.settings.device, {post.node: post.survey for post in self._posts.values() if post.survey})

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
        for post in self._posts.values():
            if (
                post.survey
                and load.fits(post.node)
                and (theirs := post.survey.files[source]) != self._here.files[source]
            ):
                fault = "has other files at" if theirs[0] else "can't see"
                raise UsageError(
                    f"The node {post.node.address} {fault} {source}: mount it at that path on every node, "
                    f"or give its camera `node: {self.own.address}`"
                )

    def poll(self) -> None:
        """Bring `up` up to date. It waits for no node."""
        if self.embedded or time.monotonic() - self._polled_at < POLL_S:
            return
        self._polled_at, listed = time.monotonic(), _listed()
        self._posts = {key: self._posts.get(key) or self._post(node) for key, node in listed.items()}
        for post in self._posts.values():
            if post.survey is not None:
                post.listen()
            elif done(post.asked) and not post.faults:
                self._take_survey(post)
                self.warnings += post.faults
        self.up = sorted(post.node for post in self._posts.values() if post.there)

    def _post(self, node: Node) -> Post:
        scout = Actor(
            Scout, lambda _: (), lambda: {"scheduling_strategy": NodeAffinitySchedulingStrategy(node.id, False)}
        )
        asked = self._plan.settings.device
        device = asked if node.gpus or asked == "cpu" else "auto"
        return Post(node, scout, scout.handle.survey.remote(device, list(self._here.files)), time.monotonic())

    def _take_survey(self, post: Post) -> None:
        about = f"The node {post.node.address}"
        try:
            [found] = ray.get([post.asked], timeout=0)
        except RayError as error:
            why = str(error).strip().splitlines()[-1] if done(post.asked) else "it does not answer"
            post.faults = (f"{about} can't run foveate ({why}): install it there, as it is here",)
            return
        if found.version != self._here.version:
            post.faults = (f"{about} has foveate {found.version}: install {self._here.version} there, as here",)
            return
        if found.fault and post.node.gpus:
            post.faults = (f"{about}: {found.fault}",)
        free = int(available_resources_per_node().get(post.node.id, {}).get("GPU", 0))
        post.node = replace(post.node, device=found.device, gpus=free * (found.device != "cpu"))
        post.survey, post.there = found, True


def check_devices(device: str, surveys: dict[Node, Survey]) -> None:
    """Refuse to run on the CPUs of a cluster that has a GPU, or when one was asked for."""
    if any(node.gpus for node in surveys):
        return
    for node, found in surveys.items():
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
