"""The formats with a few hundred rows that need no NMS: DETR, its relatives, and Ultralytics' end-to-end heads."""

from functools import partial

import numpy as np

from foveate.boxes import Array, Boxes, Size, around
from foveate.detection.format import MIN_SCORE, Format, Outputs, Pixels, Trial, are_shares, by_class, only


def _is_ranked(trial: Trial) -> bool:
    table = trial.table
    return table.shape[1] == 6 and are_shares(table[:, 4]) and not (table[:, 5] % 1).any()


def _is_relative(trial: Trial) -> bool:
    boxes = trial.table[:, :4]
    return trial.table.shape[1] > 4 and are_shares(boxes) and bool(boxes.any())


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


def _read_ranked(outputs: Outputs, size: Size, relative: bool = False) -> Boxes:
    table = only(outputs)
    xyxy = around(table[:, :2] * size, table[:, 2:4] * size) if relative else table[:, :4]
    return Boxes(xyxy, table[:, 4], table[:, 5])


def _read_relative(outputs: Outputs, size: Size) -> Boxes:
    table = only(outputs)
    return by_class(table[:, :4] * (*size, *size), table[:, 4:])


def _read_softmax(outputs: Outputs, size: Size) -> Boxes:
    logits = _logits(outputs)
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return by_class(outputs["pred_boxes"] * (*size, *size), odds[:, :-1] / odds.sum(1, keepdims=True))


def _read_sigmoid(outputs: Outputs, size: Size) -> Boxes:
    scores = (1 + np.tanh(_logits(outputs) / 2)) / 2
    return by_class(outputs["pred_boxes"] * (*size, *size), scores)


def _read_named(outputs: Outputs, size: Size) -> Boxes:
    return Boxes(outputs["boxes"], outputs["scores"], outputs["labels"])


END_TO_END = Format(fits=_is_ranked, classes=lambda trial: None, read=_read_ranked, pixels=Pixels())
ULTRALYTICS_RT_DETR = Format(
    fits=lambda trial: _is_relative(trial) and _is_ranked(trial),
    classes=lambda trial: None,
    read=partial(_read_ranked, relative=True),
    pixels=Pixels(),
)
ULTRALYTICS_RT_DETR_SCORES = Format(
    fits=lambda trial: _is_relative(trial) and len(trial.table) == 300 and are_shares(trial.table),
    classes=lambda trial: trial.table.shape[1] - 4,
    read=_read_relative,
    pixels=Pixels(),
)
DETR = Format(
    fits=partial(_is_queries, softmax=True),
    classes=lambda trial: _logits(trial.outputs).shape[1] - 1,
    read=_read_softmax,
    # Grey normalises to zero, which DETR only ever saw masked out: padding with it costs a third of its AP.
    pixels=Pixels(mean=(123.675, 116.28, 103.53), spread=(58.395, 57.12, 57.375), pad=0),
    detectable_px=40,
    calibration=((0, 0.2, 0.75, 0.9, 0.975, 1), (0, MIN_SCORE, 0.2, 0.4, 0.6, 0.9)),
    feeds={"pixel_mask": lambda size, shape: np.ones((shape[-2] or size[1], shape[-1] or size[0]))},
)
RT_DETR_LOGITS = Format(
    fits=partial(_is_queries, softmax=False),
    classes=lambda trial: _logits(trial.outputs).shape[1],
    read=_read_sigmoid,
    pixels=Pixels(pad=0),
)
RT_DETR = Format(
    fits=_is_named,
    classes=lambda trial: None,
    read=_read_named,
    pixels=Pixels(pad=0),
    feeds={"orig_target_sizes": lambda size, shape: np.array(size)},
)
