"""Starts a model on a GPU: in FP16 if it then finds what the CPU finds, and otherwise in FP32."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from onnx import ModelProto

from foveate.boxes import Array, Boxes, iou
from foveate.detection import devices, hub, rewrite
from foveate.detection.batching import float_graph
from foveate.detection.inference import detect_batch
from foveate.detection.model import Model
from foveate.detection.pictures import sample_pictures
from foveate.detection.session import Session, reason
from foveate.errors import UsageError

CONFIDENT, SAME_IOU, SAME_SCORE = 0.4, 0.7, 0.1
"""A box with a score from CONFIDENT up must have a match with this overlap, and a score no further off than this."""
MIN_BOXES = 5
"""A comparison of fewer confident boxes proves nothing."""
MIN_AGREEMENT = 0.9
BROKEN_AGREEMENT = 0.5
"""A GPU that agrees with the CPU less than this even in FP32 is not used."""


@dataclass(frozen=True)
class Started:
    session: Session
    precision: str
    warning: str | None = None
    """Why it is not FP16, under `precision: auto`."""


def start(model: Model, device: str, batch: int, threads: int) -> Started:
    """A warmed-up session on `device` (cuda or tensorrt), in the model's `precision`."""
    graph = float_graph(model, batch)
    if model.precision != "auto":
        return Started(_session(model, graph, device, model.precision, threads), model.precision)

    pictures = sample_pictures(model.size, model.pad)
    expected = _detect(model, Session(float_graph(model)), pictures)
    if sum((found.score >= CONFIDENT).sum() for found in expected) < MIN_BOXES:
        warning = (
            "The model runs in FP32: it finds too little in the sample street pictures to check FP16 on them. "
            "FP16 is faster; set `precision: fp16` if it finds the same objects in your footage."
        )
        return Started(_session(model, graph, device, "fp32", threads), "fp32", warning)

    try:
        session = _session(model, graph, device, "fp16", threads)
        share = agreement(_detect(model, session, pictures), expected)
        if share >= MIN_AGREEMENT:
            return Started(session, "fp16")
        fault = f"only {share:.0%} of its confident boxes match the CPU's"
        del session  # frees its memory on the GPU
    except Exception as error:  # the runtime's errors have no other base
        fault = f"it does not run ({reason(error)})"
    session = _session(model, graph, device, "fp32", threads)
    share = agreement(_detect(model, session, pictures), expected)
    if share < BROKEN_AGREEMENT:
        other = "--device cuda or --device cpu" if device == "tensorrt" else "--device cpu"
        raise UsageError(f"even in FP32, only {share:.0%} of its confident boxes match the CPU's. Try {other}")
    return Started(
        session, "fp32", f"The model runs in FP32: in FP16, {fault}. Set `precision: fp32` to skip this check."
    )


def agreement(some: list[Boxes], others: list[Boxes]) -> float:
    """Of the confident boxes that two detectors found in the same pictures, the share that the other found too."""
    matched = []
    for pair in zip(some, others, strict=True):
        for one, other in permutations(pair):
            sure = one[one.score >= CONFIDENT]
            alike = (sure.label[:, None] == other.label) & (abs(sure.score[:, None] - other.score) <= SAME_SCORE)
            matched += (alike & (iou(sure.xyxy, other.xyxy) >= SAME_IOU)).any(1).tolist()
    return sum(matched) / max(len(matched), 1)


def _detect(model: Model, session: Session, rgb: Array) -> list[Boxes]:
    batches = (rgb[first : first + session.batch] for first in range(0, len(rgb), session.batch))
    return [found for batch in batches for found in detect_batch(model, session, batch)]


def _session(model: Model, graph: ModelProto, device: str, precision: str, threads: int) -> Session:
    half = precision == "fp16"
    graph = rewrite.halved(graph) if half and device == "cuda" else graph  # TensorRT converts it by itself
    with devices.providers(device, graph.SerializeToString(), half, model.cache or hub.cache_folder()) as providers:
        session = Session(graph, providers, threads)
        session.run(np.zeros((session.batch, 3, *model.size[::-1]), np.uint8))  # kernels are chosen on the first run
    return session
