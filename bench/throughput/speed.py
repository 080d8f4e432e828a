"""CPU, wall time and memory of the real command, beside decoding alone."""

import math
import time
from itertools import islice
from typing import Any

import av

from bench.papers.common import Table
from bench.throughput.meter import COMMAND, INTERFACE, time_foveate
from bench.throughput.scenes import Scene
from bench.throughput.study import Findings, Result, Study

COSTS = {
    "decoding_ms": "decoding alone, CPU ms/frame",
    "outside_ms": "outside the detector, CPU ms/frame",
    "over_decoding": "× decoding",
    "cpu_ms": "in all, CPU ms/frame",
    "real_time": "× real time",
    "cameras_held": "cameras held in real time",
}
MEMORY = {"pss_mb": "peak PSS, MB", "rss_mb": "peak summed RSS, MB"}
TIMES = {"first_record_s": "first record, s", "steady_s": "first to last record, s", "total_s": "whole run, s"}


def speed(study: Study) -> Findings:
    scenes, costs = study.scenes("site", "wide4k", "sphere", "plaza"), {}
    for scene in scenes:
        name = f"{scene.title} at {study.budget(scene):g}"
        costs[name] = _beside_decoding(study, scene, scene.sources())
        if any(each.about.lens == "equirect" for each in scene.cameras.values()):
            flat = {camera: source | {"lens": "flat"} for camera, source in scene.sources().items()}
            costs[f"{name}, as flat"] = _beside_decoding(study, scene, flat)

    by_size, ways = sorted(scenes, key=_pixels), {}
    for scene in by_size[:1] + by_size[1:][-1:]:
        ways[f"{scene.title}, the command"] = costs[f"{scene.title} at {study.budget(scene):g}"]
        for way, entry, video in ("`foveate.run`", INTERFACE, False), ("`--video`", COMMAND, True):
            reading = time_foveate(scene.sources(), entry, video=video, **_settings(study, scene))
            ways[f"{scene.title}, {way}"] = reading.figures()
    tables = [
        tabled("CPU and wall time, from the first record to the last", COSTS, costs),
        tabled("Memory of all processes, and start-up", MEMORY | TIMES, costs),
        tabled("Each way to run, on the smallest and the largest input", TIMES | MEMORY, ways),
    ]
    return Findings(tables, named(costs | ways))


def tabled(title: str, columns: dict[str, str], runs: dict[str, Result]) -> Table:
    return Table(title, list(columns.values()), {name: [run[key] for key in columns] for name, run in runs.items()})


def named(runs: dict[str, Result]) -> list[Result]:
    return [{"name": name} | run for name, run in runs.items()]


def _settings(study: Study, scene: Scene) -> dict[str, Any]:
    return {"model": study.model, "budget": study.budget(scene), "duration": study.duration_s}


def _pixels(scene: Scene) -> int:
    return sum(each.about.width * each.about.height * each.about.frames for each in scene.cameras.values())


def _beside_decoding(study: Study, scene: Scene, sources: dict[str, Any]) -> Result:
    """Decoding is timed before and after, as a machine's speed drifts."""
    seconds = study.capped(scene.seconds)
    before_ms = _decoding_ms(scene, seconds)
    run = time_foveate(sources, **_settings(study, scene)).figures()
    decoding_ms, real_time = (before_ms + _decoding_ms(scene, seconds)) / 2, seconds / run["steady_s"]
    return run | {
        "decoding_ms": decoding_ms,
        "over_decoding": run["outside_ms"] / decoding_ms,
        "real_time": real_time,
        "cameras_held": real_time * len(sources),
    }


def _decoding_ms(scene: Scene, seconds: float) -> float:
    """CPU for each frame: PyAV on one thread, with no conversion. Like a run's, it starts after the first frame."""
    cpu_s, frames = 0.0, 0
    for footage in scene.cameras.values():
        with av.open(str(footage.video)) as container:
            container.streams.video[0].thread_count = 1
            pictures = container.decode(video=0)
            next(pictures)
            began_s = time.process_time()
            frames += sum(1 for _ in islice(pictures, math.ceil(seconds * footage.about.fps) - 1))
            cpu_s += time.process_time() - began_s
    return 1000 * cpu_s / max(frames, 1)
