"""Which node reads each camera, and how many processes and threads it runs. Nothing here touches Ray."""

import math
from collections import defaultdict
from dataclasses import dataclass

from foveate.machine import MOST_THREADS

CORES_PER_GROUP = 2
"""A reader keeps one core busy, and its saliency and arbiter actors another."""
MOST_GROUPS = 16
"""The limit for a run, except that each node gets one. The more there are, the longer results wait to be collected."""


@dataclass(frozen=True, order=True)
class Node:
    address: str
    id: str
    cores: int
    names: frozenset[str] = frozenset()
    """What `node:` may call it, in lower case."""
    gpus: int = 0
    """Those that this run can use."""
    device: str = "cpu"


@dataclass(frozen=True)
class Load:
    """What one camera asks of a node."""

    pixels_per_s: float
    pin: str | None = None

    def fits(self, node: Node) -> bool:
        return node.cores > 0 if self.pin is None else self.pin in node.names


@dataclass(frozen=True)
class DetectorSlot:
    """Where one detector runs."""

    node: Node
    number: int
    device: str
    threads: int


def detector_slots(nodes: list[Node], on_gpus: bool) -> list[DetectorSlot]:
    """A detector for each GPU, or else CPU detectors on half of each node's cores."""
    if on_gpus:
        return [DetectorSlot(node, number, node.device, 1) for node in nodes for number in range(node.gpus)]
    halves = {node: max(node.cores // 2, 1) for node in nodes if node.cores}
    counts = {node: math.ceil(half / MOST_THREADS) for node, half in halves.items()}
    return [DetectorSlot(node, n, "cpu", halves[node] // count) for node, count in counts.items() for n in range(count)]


def share_out(loads: dict[int, Load], carried: dict[Node, float]) -> dict[Node, list[int]]:
    """Returns the cameras to add to each node, given its present load in `carried`. One that fits none is left out.

    Pinned cameras go first, then the heaviest, each to the node that then has the least load per core.
    """
    carried, taken = dict(carried), defaultdict(list)
    for number, load in sorted(loads.items(), key=lambda item: (item[1].pin is None, -item[1].pixels_per_s, item[0])):
        strains = [(strain(node, own + load.pixels_per_s), node) for node, own in carried.items() if load.fits(node)]
        if strains:
            _, node = min(strains)
            carried[node] += load.pixels_per_s
            taken[node].append(number)
    return dict(taken)


def strain(node: Node, pixels_per_s: float) -> float:
    return pixels_per_s / max(node.cores, 1)


def spread(loads: dict[int, Load], count: int) -> list[list[int]]:
    """At most `count` groups of about equal load.

    >>> spread(dict(enumerate(map(Load, [4, 1, 1, 1, 1]))), 2)
    [[0], [1, 2, 3, 4]]
    """
    groups: list[list[int]] = [[] for _ in range(min(count, len(loads)))]
    totals = [0.0] * len(groups)
    for number in sorted(loads, key=lambda n: -loads[n].pixels_per_s):
        lightest = totals.index(min(totals))
        groups[lightest].append(number)
        totals[lightest] += loads[number].pixels_per_s
    return [sorted(group) for group in groups]


def group_cameras(loads: dict[int, Load], cores: float, share: float = 1) -> tuple[list[list[int]], int]:
    """The groups that these cameras form, and the threads of each decoder. `cores` are a `share` of the cluster's."""
    groups = spread(loads, max(int(min(cores // CORES_PER_GROUP, MOST_GROUPS * share)), 1))
    # A lone camera's decoder would set the pace and leave the other cores idle, so it may use theirs too.
    return groups, max(min(int(max(cores / len(groups), 2 * cores / len(loads))), MOST_THREADS), 1)


def to_move(groups: dict[Node, list[dict[int, Load]]], joined: set[Node]) -> list[dict[int, Load]]:
    """Returns the groups whose cameras should be placed again, so that the nodes that joined get their share.

    A moved camera is down for some seconds. So groups are taken from the most loaded nodes first, and only as long
    as that gives the new nodes more work.
    """
    carried = {node: sum(map(total, own)) for node, own in groups.items()}
    room = sum(carried.values()) * sum(node.cores for node in joined) / max(sum(node.cores for node in groups), 1)
    spare = {
        node: sorted(
            (group for group in own if any(load.fits(n) for load in group.values() for n in joined)), key=total
        )
        for node, own in groups.items()
        if node not in joined and sum(map(len, own)) > 1
    }
    chosen: list[dict[int, Load]] = []
    freed: dict[int, Load] = {}
    useful, moved = 0, 0
    while total(freed) + sum(carried[node] for node in joined) < room and any(spare.values()):
        node = max((node for node in spare if spare[node]), key=lambda node: strain(node, carried[node]))
        chosen.append(group := spare[node].pop(0))
        carried[node] -= total(group)
        freed |= group
        taken = share_out(freed, carried)
        if (now := sum(len(taken.get(node, ())) for node in joined)) > moved:
            useful, moved = len(chosen), now
    return chosen[:useful]


def total(loads: dict[int, Load]) -> float:
    return sum(load.pixels_per_s for load in loads.values())
