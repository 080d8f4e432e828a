"""The formats with a row for each cell of a feature pyramid: YOLOX, YOLOv5 and Ultralytics' later heads."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from foveate.boxes import Array, Boxes, Size
from foveate.detection.format import MIN_SCORE, Format, Outputs, Pixels, Trial, are_shares, by_class, only

_PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))


@cache
def _cells(size: Size, count: int) -> Array | None:
    """Column, row and stride of each cell of the feature pyramid that has `count` cells, or None if none has."""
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


def _read_objectness(outputs: Outputs, size: Size, decoded: bool = True) -> Boxes:
    table = only(outputs)
    likely = np.flatnonzero(table[:, 4] >= MIN_SCORE)
    rows = table[likely]
    cxcywh = rows[:, :4]
    if not decoded and (cells := _cells(size, len(table))) is not None:
        cells, raw = cells.take(likely, 0).T, cxcywh.T.copy()  # NumPy is slow along a short last axis
        cxcywh = (np.concatenate([raw[:2] + cells[:2], np.exp(raw[2:])]) * cells[2]).T
    return by_class(cxcywh, rows[:, 5:] * rows[:, 4:5])


def _read_columns(outputs: Outputs, size: Size) -> Boxes:
    table = only(outputs)
    rows = table[:, table[4:].max(0) >= MIN_SCORE].T
    return by_class(rows, rows[:, 4:])


V5 = Format(
    fits=lambda trial: _dense(trial.table, trial.size, anchors=3),
    classes=lambda trial: trial.table.shape[1] - 5,
    read=_read_objectness,
    pixels=Pixels(),
    nms_iou=0.5,
    any_height=True,
)
X_DECODED = replace(V5, fits=partial(_is_yolox, decoded=True), pixels=Pixels(spread=(1, 1, 1), bgr=True))
X = replace(X_DECODED, fits=partial(_is_yolox, decoded=False), read=partial(_read_objectness, decoded=False))
V8 = Format(
    fits=lambda trial: _dense(trial.table.T, trial.size, columns=5) and are_shares(trial.table[4:]),
    classes=lambda trial: len(trial.table) - 4,
    read=_read_columns,
    pixels=Pixels(),
    nms_iou=0.5,
    any_height=True,
)
