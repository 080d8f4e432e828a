"""A user's own function as the detector: what it is given, and the checks on what it returns."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from foveate.boxes import Array, Boxes, Size
from foveate.detection.format import MIN_SCORE
from foveate.detection.formats import FORMATS
from foveate.detection.model import Model
from foveate.detection.names import typed
from foveate.errors import DetectorError, UsageError

DetectFunction = Callable[[Array], Iterable[Any]]
"""Takes uint8 RGB pictures of shape (n, height, width, 3). Returns, for each picture, rows of
x0, y0, x1, y1, score, label in that picture's pixels, or a supervision `Detections`."""
Detect = Callable[[Array], list[Boxes]]
"""The same inside foveate: checked, and best first."""

PROVIDER = "your function"
INPUT_PX = 32, 4096
MOST_BOXES = 300
"""Of one picture. The best are kept."""
SHARES_REACH = 2
"""If no coordinate of the first boxes reaches this, they are shares of the picture. Those may overshoot 1 a little."""
LIKE = "yolov8"
"""Nothing was measured of a user's function, so it is taken to see what an export of this format sees."""
_ROWS = "return, for each picture, rows of x0, y0, x1, y1, score, label, or a supervision Detections"


@dataclass(frozen=True)
class LoadedModel:
    """A model with its detector running, which several engines can share."""

    model: Model
    detect: Detect


def function_model(input_size: int | Size | None, class_names: Sequence[str] | None) -> Model:
    """What the engine needs to know of a function. Raises UsageError if that is missing or wrong."""
    if input_size is None or not class_names:
        raise UsageError(
            "With a function as the detector, give input_size (the side of the pictures that it takes, or their "
            "width and height) and class_names (the name of each label that it returns, in order)"
        )
    try:
        width, height = map(operator.index, np.broadcast_to(input_size, 2))
    except (TypeError, ValueError):
        raise UsageError(f"input_size is {input_size!r}: give a whole number of pixels, or (width, height)") from None
    if min(width, height) < INPUT_PX[0] or max(width, height) > INPUT_PX[1]:
        raise UsageError(f"input_size is {width}×{height}: each side must be {INPUT_PX[0]} to {INPUT_PX[1]} pixels")
    like = FORMATS[LIKE]
    return Model(Path(), LIKE, (width, height), typed(list(class_names)), like.pixels.pad, like.detectable_px)


def checked(function: DetectFunction, classes: int) -> Detect:
    """The function as a `Detect`. That raises DetectorError if the function raises, or returns something else."""

    gives_pixels = False

    def detect(pictures: Array) -> list[Boxes]:
        nonlocal gives_pixels
        try:
            returned = function(pictures)
            # One `Detections` is iterable too, by box.
            many = isinstance(returned, Iterable) and not hasattr(returned, "xyxy")
            results = list(returned) if many else None
        except Exception as error:
            raise DetectorError(f"The detector raised {type(error).__name__}: {error}") from error
        if results is None or len(results) != len(pictures):
            what = f"one {type(returned).__name__}" if results is None else f"{len(results)} results"
            raise DetectorError(f"The detector returned {what} for a batch of {len(pictures)}: {_ROWS}, in a list")
        found = [_boxes(_rows(result), classes) for result in results]
        if not gives_pixels and (some := [boxes.xyxy for boxes in found if len(boxes)]):
            if max(xyxy.max() for xyxy in some) < SHARES_REACH:
                box = ", ".join(f"{value:.3g}" for value in some[0][0])
                raise DetectorError(
                    f"The detector returned coordinates from 0 to 1, such as {box}: "
                    "multiply them by the picture's width and height, to get pixels"
                )
            gives_pixels = True
        return found

    return detect


def _rows(result: Any) -> Array:
    try:
        if not hasattr(result, "xyxy"):
            rows = np.asarray(result, np.float32)
        elif not len(result.xyxy):
            rows = np.zeros((0, 6), np.float32)
        elif result.confidence is None or result.class_id is None:
            raise ValueError("it has no confidence or no class_id")
        else:
            rows = np.column_stack([result.xyxy, result.confidence, result.class_id]).astype(np.float32)
    except Exception as error:  # A tensor on a GPU, or one with gradients, raises its library's own error.
        raise DetectorError(f"The detector's {type(result).__name__} can't be read ({error}): {_ROWS}") from error
    if rows.ndim and not len(rows):
        return np.zeros((0, 6), np.float32)
    if rows.ndim != 2 or rows.shape[1] != 6:
        what = "None" if result is None else f"shape {rows.shape}"
        raise DetectorError(f"The detector returned {what} for a picture, not shape (n, 6): {_ROWS}")
    return rows


def _boxes(rows: Array, classes: int) -> Boxes:
    xyxy, score, label = rows[:, :4], rows[:, 4], rows[:, 5]
    _refuse(rows, ~np.isfinite(rows.sum(1)), "NaN or infinity")
    _refuse(rows, (score < 0) | (score > 1), "a score outside 0 to 1")
    real = score >= MIN_SCORE  # Rows that pad a fixed number of boxes may hold any label.
    unknown = (label < 0) | (label >= classes) | (label % 1 != 0)
    _refuse(rows, real & unknown, f"a label that is not an index into its {classes} class_names")
    extent = (xyxy[:, 2:] - xyxy[:, :2]).min(1)
    _refuse(rows, real & (extent < 0), "a box that ends before it starts, as a width and height would")
    kept = np.flatnonzero(real & (extent > 0))
    kept = kept[np.argsort(-score[kept], kind="stable")][:MOST_BOXES]
    return Boxes(xyxy[kept], score[kept], label[kept].astype(int))


def _refuse(rows: Array, wrong: Array, fault: str) -> None:
    if wrong.any():
        row = ", ".join(f"{value:g}" for value in rows[wrong.argmax()])
        raise DetectorError(f"The detector returned {fault}: x0, y0, x1, y1, score, label are {row}")
