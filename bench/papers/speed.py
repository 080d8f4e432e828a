"""Every timing, side by side in one run: CPU time on one thread, the median of interleaved rounds."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TypeVar

import cv2
import numpy as np

from bench.papers.common import DATA, SIZES, Table, detect, scene
from foveate.optics.foveation import foveate
from foveate.saliency.aim import aim, mr_aim
from foveate.saliency.vocus2 import vocus2
from foveate.sources.photo import read_rgb

Name = TypeVar("Name")


def milliseconds(jobs: Mapping[Name, Callable[[], object]], rounds: int, repeats: int = 1) -> dict[Name, float]:
    """Taking turns gives every job the same machine; the first round only warms up."""
    taken: dict[Name, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            began_s = time.process_time()
            for _ in range(repeats):
                job()
            taken[name].append((time.process_time() - began_s) * 1000 / repeats)
    return {name: float(np.median(each[1:])) for name, each in taken.items()}


def against_first(title: str, times: dict[str, float]) -> Table:
    first = next(iter(times.values()))
    return Table(title, ("ms", "ratio"), {name: [each, each / first] for name, each in times.items()})


def speed() -> Iterator[Table]:
    wide, random = next(scene("wide4k"))[0].rgb(), np.random.default_rng(0)

    def foveated(size: int) -> np.ndarray:
        return foveate(wide, random.random(2) * wide.shape[1::-1], size)[0]

    jobs: dict[str, Callable[[], object]] = {
        "bilinear cv2.resize": partial(cv2.resize, wide, (416, 416)),
        "foveate, a new fovea each time": partial(foveated, 416),
    }
    yield against_first("A 4K frame to 416²", milliseconds(jobs, 9, 200))

    jobs = {"YOLOX-Nano at 416²": partial(detect, foveated(416))}
    jobs |= {f"VOCUS2 at {w}×{h}": partial(vocus2, cv2.resize(wide, (w, h))) for w, h in ((212, 120), (768, 384))}
    yield against_first("VOCUS2 at the thesis's two working sizes", milliseconds(jobs, 9, 20))

    times = milliseconds({size: lambda size=size: detect(foveated(size)) for size in SIZES}, 5, 20)
    rates = 1000 / np.array(list(times.values()))
    yield Table("Foveating and detecting, by size", SIZES, {"frames a second": rates}, "size")
    yield Table("Frame rate relative to 416²", SIZES, {"speed-up": rates / rates[-1]}, "size")

    fisheye = cv2.resize(read_rgb(DATA / "fisheye" / "Lunch2_000001.jpg"), (1920, 1920))
    levels = range(1, 7)
    by_levels = {
        count: partial(mr_aim, fisheye, None, count) if count > 1 else partial(aim, fisheye) for count in levels
    }
    costs = np.array(list(milliseconds(by_levels, 9).values()))
    yield Table(
        "MR-AIM at 1920²; one level is plain AIM", levels, {"ms": costs, "speed-up": costs[0] / costs}, "levels"
    )
