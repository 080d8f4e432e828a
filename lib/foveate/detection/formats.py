"""The output layouts of detectors. A format is one row of FORMATS: how to know it, feed it and read it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from foveate.boxes import Array, Boxes, Size, around

MIN_SCORE = 0.05
Outputs = Mapping[str, Array]
"""A model's outputs for one picture, by name, without the batch axis."""

_PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))


@dataclass(frozen=True)
class Trial:
    """What a model said of a blank picture. Shapes alone can't tell all layouts apart, and are often not declared."""

    size: Size
    inputs: frozenset[str]
    outputs: Outputs
    family: str | None
    """The `model_type` of a Hugging Face export."""

    @property
    def table(self) -> Array:
        """The output, if it is a single table; else an empty one."""
        first, *others = self.outputs.values()
        return first if first.ndim == 2 and not others else np.zeros((0, 0))


@dataclass(frozen=True)
class Pixels:
    """The input that a model was trained on: (0..255 − mean) / spread, and the grey of its padding."""

    mean: tuple[float, float, float] = (0, 0, 0)
    spread: tuple[float, float, float] = (255, 255, 255)
    bgr: bool = False
    pad: int = 114


@dataclass(frozen=True)
class Format:
    fits: Callable[[Trial], bool]
    classes: Callable[[Trial], int | None]
    """How many it has, where the outputs tell."""
    read: Callable[[Outputs, Size, Array], Boxes]
    """The boxes of these labels, from about MIN_SCORE up, in the input's pixels."""
    pixels: Pixels
    detectable_px: float
    nms_iou: float | None = None
    calibration: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """Scores of the model, and the scores of a YOLO that are right as often; linear between."""


@cache
def _cells(size: Size, count: int) -> Array | None:
    """Column, row and stride of each cell of the feature pyramid that has so many cells."""
    for strides in _PYRAMIDS:
        levels = [(-(-size[0] // stride), -(-size[1] // stride), stride) for stride in strides]
        if sum(columns * rows for columns, rows, _ in levels) == count:
            cells = [(x, y, stride) for columns, rows, stride in levels for y in range(rows) for x in range(columns)]
            return np.array(cells, np.float32)
    return None


def _dense(table: Array, size: Size, anchors: int = 1, columns: int = 6) -> bool:
    count, rest = divmod(len(table), anchors)
    return table.shape[1] >= columns and not rest and _cells(size, count) is not None


def _is_yolox(trial: Trial, decoded: bool) -> bool:
    table = trial.table
    # Undecoded centres are a few cells at most. YOLOv6 has this shape and other inputs: its objectness is always 1.
    return _dense(table, trial.size) and bool((table[:, :2].max() > 16) == decoded and table[:, 4].min() < 1)


def _is_ranked(trial: Trial) -> bool:
    table = trial.table
    return table.shape[1] == 6 and _are_shares(table[:, 4]) and not (table[:, 5] % 1).any()


def _is_relative(trial: Trial) -> bool:
    boxes = trial.table[:, :4]
    return trial.table.shape[1] > 4 and _are_shares(boxes) and bool(boxes.any())


def _are_shares(values: Array) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def _is_named(trial: Trial) -> bool:
    ranks = [np.ndim(trial.outputs.get(name, 0)) for name in ("labels", "boxes", "scores")]
    return "orig_target_sizes" in trial.inputs and ranks == [1, 2, 1]


def _logits(outputs: Outputs) -> Array:
    return outputs.get("logits", outputs.get("pred_logits", np.zeros(0)))


def _is_queries(trial: Trial, softmax: bool) -> bool:
    logits = _logits(trial.outputs)
    if logits.ndim != 2 or np.shape(trial.outputs.get("pred_boxes", 0)) != (len(logits), 4):
        return False
    if trial.family is not None:
        return trial.family in (("detr",) if softmax else ("rt_detr", "rt_detr_v2", "d_fine"))
    # On a blank picture DETR is sure of its last class, "no object"; a model with a sigmoid is sure of none.
    if np.median(logits[:, -1]) >= 0:
        return softmax
    return not softmax and "pixel_mask" not in trial.inputs  # Deformable and Conditional DETR take other inputs


def _best(cxcywh: Array, scores: Array, labels: Array, weight: Array | float = 1) -> Boxes:
    """Each box with the best of the asked labels, from the scores of all classes."""
    asked = scores if len(labels) == scores.shape[1] else scores[:, labels]
    best = asked.argmax(1)
    return Boxes(around(cxcywh[:, :2], cxcywh[:, 2:4]), asked[np.arange(len(best)), best] * weight, labels[best])


def _only(outputs: Outputs) -> Array:
    return next(iter(outputs.values()))


def _read_objectness(outputs: Outputs, size: Size, labels: Array, decoded: bool = True) -> Boxes:
    table = _only(outputs)
    likely = np.flatnonzero(table[:, 4] >= MIN_SCORE)
    rows = table.take(likely, 0)
    cxcywh = rows[:, :4]
    if not decoded and (cells := _cells(size, len(table))) is not None:
        cells, raw = cells.take(likely, 0).T, cxcywh.T.copy()  # NumPy is slow along a short last axis
        cxcywh = (np.concatenate([raw[:2] + cells[:2], np.exp(raw[2:])]) * cells[2]).T
    return _best(cxcywh, rows[:, 5:], labels, rows[:, 4])


def _read_columns(outputs: Outputs, size: Size, labels: Array) -> Boxes:
    table = _only(outputs)
    scores = table[4:] if len(labels) == len(table) - 4 else table[4 + labels]
    rows = table[:, scores.max(0) >= MIN_SCORE].T
    return _best(rows, rows[:, 4:], labels)


def _read_ranked(outputs: Outputs, size: Size, labels: Array, relative: bool = False) -> Boxes:
    table = _only(outputs)
    xyxy = around(table[:, :2] * size, table[:, 2:4] * size) if relative else table[:, :4]
    return Boxes(xyxy, table[:, 4], table[:, 5])[np.isin(table[:, 5], labels)]


def _read_relative(outputs: Outputs, size: Size, labels: Array) -> Boxes:
    table = _only(outputs)
    return _best(table[:, :4] * (*size, *size), table[:, 4:], labels)


def _read_softmax(outputs: Outputs, size: Size, labels: Array) -> Boxes:
    logits = _logits(outputs)
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return _best(outputs["pred_boxes"] * (*size, *size), odds, labels, 1 / odds.sum(1))


def _read_sigmoid(outputs: Outputs, size: Size, labels: Array) -> Boxes:
    scores = (1 + np.tanh(_logits(outputs) / 2)) / 2
    return _best(outputs["pred_boxes"] * (*size, *size), scores, labels)


def _read_named(outputs: Outputs, size: Size, labels: Array) -> Boxes:
    return Boxes(outputs["boxes"], outputs["scores"], outputs["labels"])[np.isin(outputs["labels"], labels)]


_YOLOX = Pixels(spread=(1, 1, 1), bgr=True)
_ULTRALYTICS = Pixels()
_RT_DETR = Pixels(pad=0)
# Grey normalises to zero, which DETR only ever saw masked out: padding with it costs a third of its AP.
_IMAGENET = Pixels(mean=(123.675, 116.28, 103.53), spread=(58.395, 57.12, 57.375), pad=0)

# The first row that fits is taken.
FORMATS = {
    "yolox": Format(
        lambda trial: _is_yolox(trial, decoded=False),
        lambda trial: trial.table.shape[1] - 5,
        lambda outputs, size, labels: _read_objectness(outputs, size, labels, decoded=False),
        _YOLOX,
        detectable_px=24,
        nms_iou=0.5,
    ),
    "yolox-decoded": Format(
        lambda trial: _is_yolox(trial, decoded=True),
        lambda trial: trial.table.shape[1] - 5,
        _read_objectness,
        _YOLOX,
        detectable_px=24,
        nms_iou=0.5,
    ),
    "yolov5": Format(
        lambda trial: _dense(trial.table, trial.size, anchors=3),
        lambda trial: trial.table.shape[1] - 5,
        _read_objectness,
        _ULTRALYTICS,
        detectable_px=24,
        nms_iou=0.5,
    ),
    "yolov8": Format(
        lambda trial: _dense(trial.table.T, trial.size, columns=5) and _are_shares(trial.table[4:]),
        lambda trial: len(trial.table) - 4,
        _read_columns,
        _ULTRALYTICS,
        detectable_px=24,
        nms_iou=0.5,
    ),
    "ultralytics-rt-detr": Format(
        lambda trial: _is_relative(trial) and _is_ranked(trial),
        lambda trial: None,
        lambda outputs, size, labels: _read_ranked(outputs, size, labels, relative=True),
        _ULTRALYTICS,
        detectable_px=24,
    ),
    "ultralytics-rt-detr-scores": Format(
        lambda trial: _is_relative(trial) and len(trial.table) == 300 and _are_shares(trial.table),
        lambda trial: trial.table.shape[1] - 4,
        _read_relative,
        _ULTRALYTICS,
        detectable_px=24,
    ),
    "end-to-end": Format(_is_ranked, lambda trial: None, _read_ranked, _ULTRALYTICS, detectable_px=24),
    "detr": Format(
        lambda trial: _is_queries(trial, softmax=True),
        lambda trial: _logits(trial.outputs).shape[1] - 1,
        _read_softmax,
        _IMAGENET,
        detectable_px=40,
        calibration=((0, 0.2, 0.7, 0.85, 0.96, 1), (0, MIN_SCORE, 0.2, 0.4, 0.6, 1)),
    ),
    "rt-detr-logits": Format(
        lambda trial: _is_queries(trial, softmax=False),
        lambda trial: _logits(trial.outputs).shape[1],
        _read_sigmoid,
        _RT_DETR,
        detectable_px=24,
    ),
    "rt-detr": Format(
        _is_named,
        lambda trial: None,
        _read_named,
        _RT_DETR,
        detectable_px=24,
    ),
}
