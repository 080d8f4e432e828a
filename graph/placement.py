"""Which cameras share a group of actors, and how many threads each actor gets."""

from dataclasses import dataclass

import ray

from foveate.graph.plan import Plan

CORES_PER_GROUP = 2
"""A reader keeps one core busy, and its saliency and arbiter actors another."""
USUAL_PIXEL_RATE = 1920 * 1080 * 10


@dataclass(frozen=True)
class Layout:
    groups: list[list[int]]
    """Camera numbers. The count of processes follows the cores, not the cameras."""
    decode_threads: int
    gpus: int
    detector_threads: int


def lay_out(plan: Plan) -> Layout:
    resources = ray.cluster_resources()
    cores = int(resources.get("CPU", 1))
    gpus = 0 if plan.settings.device == "cpu" else int(resources.get("GPU", 0))
    loads = [s.size[0] * s.size[1] * (s.fps or 1) if s.size else USUAL_PIXEL_RATE for s in plan.sources]
    for_cameras = cores if gpus else cores / 2
    groups = spread(loads, max(int(for_cameras // CORES_PER_GROUP), 1))
    return Layout(groups, max(min(int(for_cameras // len(groups)), 8), 1), gpus, max(cores // 2, 1))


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
