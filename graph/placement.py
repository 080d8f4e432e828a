"""Which cameras share a group of actors, and how many threads each actor gets."""

import ray

from foveate.graph.crew import Crew
from foveate.graph.ledger import Ledger
from foveate.graph.plan import Plan
from foveate.graph.pool import Pool
from foveate.graph.supervision import Supervisor

CORES_PER_GROUP = 2
"""A reader keeps one core busy, and its saliency and arbiter actors another."""
USUAL_PIXEL_RATE = 1920 * 1080 * 10


class Placement:
    def __init__(self, plan: Plan, supervisor: Supervisor, ledger: Ledger) -> None:
        resources = ray.cluster_resources()
        cores = int(resources.get("CPU", 1))
        gpus = 0 if plan.settings.device == "cpu" else int(resources.get("GPU", 0))
        loads = [s.size[0] * s.size[1] * (s.fps or 1) if s.size else USUAL_PIXEL_RATE for s in plan.sources]
        for_cameras = cores if gpus else cores / 2
        groups = spread(loads, max(int(for_cameras // CORES_PER_GROUP), 1))
        threads = max(min(int(for_cameras // len(groups)), 8), 1)
        self.crews = [Crew(numbers, plan, threads, ledger) for numbers in groups]
        self.pool = Pool(plan, gpus, max(cores // 2, 1), supervisor, ledger)

    def tend(self) -> None:
        """Called once a live tick, to follow the nodes that come and go."""


def spread(loads: list[float], count: int) -> list[list[int]]:
    """At most `count` groups of about equal load.

    >>> spread([4, 1, 1, 1, 1], 2)
    [[0], [1, 2, 3, 4]]
    """
    groups: list[list[int]] = [[] for _ in range(min(count, len(loads)))]
    totals = [0.0] * len(groups)
    for number in sorted(range(len(loads)), key=lambda n: -loads[n]):
        lightest = totals.index(min(totals))
        groups[lightest].append(number)
        totals[lightest] += loads[number]
    return [sorted(group) for group in groups]
