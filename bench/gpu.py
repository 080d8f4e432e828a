"""Checks a GPU: python -m bench.gpu [--model MODEL] [--device auto|cuda|tensorrt]. Exit status 1 if a check fails."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from foveate.detection import devices, hub, rewrite
from foveate.detection.formats import FORMATS
from foveate.detection.model import load_model
from foveate.detection.runtime import Detector, choose_device
from foveate.detection.session import CPU, Session
from foveate.errors import UsageError
from tests.detection.measure import coco_ap50, labelled_frames, mosaic

DATA = Path(os.environ.get("FOVEATE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def calls_per_second(step: Callable[[], object], calls: int, seconds: float) -> float:
    step()
    began, steps = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < seconds:
        step()
        steps += 1
    return steps * calls / spent


def check(spec: str, device: str, seconds: float) -> bool:
    device, model = choose_device(device), load_model(spec)
    detector, cpu = (Detector(model, each, 0, model.labels(None)) for each in (device, "cpu"))
    ap50, cpu_ap50 = (coco_ap50(DATA, model, each) for each in (detector, cpu))

    frames, rng = labelled_frames(DATA / "scenes" / "plaza"), np.random.default_rng(0)
    rgb = np.stack([mosaic(frames, model, 2 * model.detectable_px, rng)[0] for _ in range(4 * detector.batch)])
    planes = np.ascontiguousarray(rgb.transpose(0, 3, 1, 2))
    graph, own = onnx.load(model.path), model.batch or 1
    rewrite.take_planes(graph, FORMATS[model.format].pixels, model.size, own)
    plain = Session(graph, [CPU if device == "cpu" else (devices.CUDA, {})])
    rate = calls_per_second(lambda: detector.detect(rgb), len(rgb), seconds)
    bare = calls_per_second(lambda: detector._session.run(planes[: detector.batch]), detector.batch, seconds)
    fp32 = calls_per_second(lambda: plain.run(planes[:own]), own, seconds)

    checks = {
        f"a GPU is in use: {detector.provider}, batch {detector.batch}": device != "cpu",
        f"AP50 is within 0.01 of the CPU's: {ap50:.3f} and {cpu_ap50:.3f}": abs(ap50 - cpu_ap50) <= 0.01,
        f"calls a second reach 90% of a bare runtime loop: {rate:.0f} and {bare:.0f}": rate >= 0.9 * bare,
        f"and twice those of FP32 on {plain.provider} at batch {own}: {fp32:.0f}": rate >= 2 * fp32,
    }
    for claim, holds in checks.items():
        print("ok  " if holds else "FAIL", claim)
    return all(checks.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=hub.DEFAULT)
    parser.add_argument("--device", default="auto", choices=["auto", "cuda", "tensorrt"])
    parser.add_argument("--seconds", type=float, default=10, help="for each timing")
    arguments = parser.parse_args()
    try:
        sys.exit(not check(arguments.model, arguments.device, arguments.seconds))
    except UsageError as error:
        parser.exit(2, f"{error}\n")
