"""What a model format is: how to recognise it, prepare its input and decode its outputs. See formats.py."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from foveate.boxes import Array, Boxes, Size, around

MIN_SCORE = 0.05
Outputs = Mapping[str, Array]
"""A model's outputs for one picture, by name, without the batch axis."""
Feed = Callable[[Size, list[int | None]], Array]
"""The value of an input for one picture, given the picture's size and the input's declared shape."""


@dataclass(frozen=True)
class Trial:
    """A model's outputs for a blank picture. Shapes alone can't tell all layouts apart, and are often not declared."""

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
    """The model's number of classes, or None if the outputs don't show it."""
    read: Callable[[Outputs, Size], Boxes]
    """The boxes of every class, from about MIN_SCORE up, in the input's pixels."""
    pixels: Pixels
    detectable_px: float = 24
    """The smallest object that it detects reliably, in model pixels. The default was measured for YOLOX."""
    nms_iou: float | None = None
    calibration: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """Points that map its scores linearly onto a YOLO's: its own scores, then the YOLO scores of equal precision."""
    any_height: bool = False
    """Whether `read` also works for a picture that is less tall than the model's input. See trimming.py."""
    feeds: Mapping[str, Feed] = field(default_factory=dict)
    """The inputs, other than the picture, that its exports may ask for."""


def by_class(cxcywh: Array, scores: Array) -> Boxes:
    """Boxes from centres and sizes. `scores` has a column per class, and a box comes once for each likely one."""
    rows, labels = np.divmod(np.flatnonzero(scores >= MIN_SCORE), scores.shape[1])
    return Boxes(around(cxcywh[rows, :2], cxcywh[rows, 2:4]), scores[rows, labels], labels)


def only(outputs: Outputs) -> Array:
    """The output of a model that has just one."""
    return next(iter(outputs.values()))


def are_shares(values: Array) -> bool:
    """Whether all values are from 0 to 1."""
    return bool(((values >= 0) & (values <= 1)).all())
