"""Checks a GPU: python -m bench.gpu [--model MODEL] [--device DEVICE]. Exit status 1 if a check fails."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from bench.detection import fitted
from foveate.attention.bids import GRANT, Crops
from foveate.boxes import Array
from foveate.detection import devices, hub
from foveate.detection.batching import float_graph
from foveate.detection.export import MAX_BATCH
from foveate.detection.gpu import agreement
from foveate.detection.model import Model
from foveate.detection.runtime import Detector
from foveate.detection.session import CPU, Session
from foveate.errors import UsageError
from foveate.graph import cluster, layout
from foveate.pipeline.plan import Plan, make_plan
from foveate.settings.load import make_settings
from foveate.sources.samples import sample_cameras
from foveate.sources.video import video_frames

THREADS = 1
SETTLING_S = 3.0
"""The pool learns its detector's pace first."""


def samples(model: Model) -> Array:
    """Frames of the demo's street, as the model takes them, so that the check needs no labelled data."""
    with tempfile.TemporaryDirectory() as folder:
        frames = video_frames(Path(sample_cameras(Path(folder))["street"]["source"]))
        return np.stack([fitted(frame.rgb(), model)[0] for frame in islice(frames, MAX_BATCH)])


def calls_per_second(step: Callable[[], object], calls: int, seconds: float) -> float:
    step()
    began, steps = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < seconds:
        step()
        steps += 1
    return steps * calls / spent


def through_the_pool(plan: Plan, rgb: Array, seconds: float) -> tuple[float, str]:
    """One detector's calls a second when each live tick gives it all that it has room for, and its provider."""
    with cluster.connected(10**9):
        import ray

        from foveate.actors.detector import Detector as Actor
        from foveate.actors.dispatcher import Dispatcher
        from foveate.actors.timing import TICK_S
        from foveate.graph.nodes import Nodes
        from foveate.graph.pool import Pool
        from foveate.graph.supervision import Supervisor

        @cache
        def crops(calls: int) -> Crops:
            grants = np.zeros(calls, GRANT)
            grants["call"], grants["look"], grants["size"] = np.arange(calls), np.arange(calls), plan.model.size
            return Crops(grants, rgb[np.arange(calls) % len(rgb)].ravel())

        nodes, dispatcher = Nodes(plan), Dispatcher()
        pool = Pool(plan, nodes)
        pool.fill([layout.DetectorSlot(nodes.up[0], 0, nodes.up[0].device, THREADS)])
        provider, detector = pool.await_start(Supervisor(lambda: False)), pool.actors[0].handle
        dispatcher.connect({detector: nodes.up[0].device != "cpu"})
        sent, answered, began = {}, 0, time.perf_counter() + SETTLING_S
        while (now := time.perf_counter()) < began + seconds:
            finished = ray.wait(list(sent), num_returns=len(sent), timeout=0)[0] if sent else []
            answered += sum(map(sent.pop, finished)) * (now > began)
            if room := dispatcher.room():
                [(_, job)] = dispatcher.send(np.arange(room), np.zeros(room))
                sent[detector.call(Actor.look, job, crops(room))] = room
            time.sleep(max(now + TICK_S - time.perf_counter(), 0))
        return answered / seconds, provider


def check(spec: str, device: str, seconds: float) -> bool:
    plan = make_plan(make_settings("rtsp://camera.example", model=spec, device=device))  # live, and never opened
    device, model = plan.device or device, plan.model
    detector = Detector(model, device, THREADS)
    cpu = Detector(replace(model, precision="fp32"), "cpu", THREADS)
    if detector.warning:
        print(detector.warning)
    print(f"Comparing {detector.provider} with the CPU, then timing it for {3 * seconds:g} s...", flush=True)
    rgb = samples(model)
    alike = agreement(detector.detect(rgb), cpu.detect(rgb))
    planes = np.ascontiguousarray(rgb.transpose(0, 3, 1, 2))
    plain = Session(float_graph(model), [CPU if device == "cpu" else (devices.CUDA, {})], THREADS)
    own = plain.batch
    bare = calls_per_second(lambda: detector._session.run(planes[: detector.batch]), detector.batch, seconds)
    fp32 = calls_per_second(lambda: plain.run(planes[:own]), own, seconds)
    rate, provider = through_the_pool(plan, rgb, seconds)

    checks = {
        f"a GPU is in use: {provider}, {detector.precision}, batch {detector.batch}": device != "cpu",
        f"95% of the confident boxes are the same on the CPU: {alike:.1%}": alike >= 0.95,
        f"calls a second through the pool reach 90% of a bare loop's: {rate:.0f} and {bare:.0f}": rate >= 0.9 * bare,
        f"and twice those of FP32 on {plain.provider} at batch {own}: {fp32:.0f}": rate >= 2 * fp32,
    }
    for claim, holds in checks.items():
        print("ok  " if holds else "FAIL", claim)
    return all(checks.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m bench.gpu", description=__doc__)
    parser.add_argument("--model", default=hub.DEFAULT)
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda", "tensorrt"])
    parser.add_argument("--seconds", type=float, default=10, help="for each timing")
    arguments = parser.parse_args()
    try:
        sys.exit(not check(arguments.model, arguments.device, arguments.seconds))
    except UsageError as error:
        parser.exit(2, f"{error}\n")
