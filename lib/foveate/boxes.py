"""The one column-wise type for boxes, and the geometry that every part shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rect = tuple[float, float, float, float]
"""x0, y0, x1, y1, on pixel edges: a whole 640×480 frame is (0, 0, 640, 480)."""
Size = tuple[int, int]
"""Width, height."""


@dataclass(frozen=True, slots=True)
class Boxes:
    """Detections, one to a row. `label` indexes the model's class names."""

    xyxy: Array
    score: Array
    label: Array

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, xyxy=self.xyxy[rows], score=self.score[rows], label=self.label[rows])

    def at(self, xyxy: Array) -> Self:
        """The same detections with other coordinates."""
        return replace(self, xyxy=xyxy)

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64))

    @classmethod
    def join(cls, parts: Sequence["Boxes"]) -> Self:
        if not parts:
            return cls.empty()
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("xyxy", "score", "label")))


def centres(xyxy: Array) -> Array:
    """The (x, y) centre of each xyxy box."""
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def sides(xyxy: Array) -> Array:
    """The (width, height) of each xyxy box."""
    return xyxy[..., 2:] - xyxy[..., :2]


def areas(xyxy: Array) -> Array:
    """The area of each xyxy box."""
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def around(centre_xy: Array, size_wh: Array) -> Array:
    """The xyxy boxes of these centres and sizes."""
    return np.concatenate([centre_xy - size_wh / 2, centre_xy + size_wh / 2], axis=-1)


def paired_areas(a: Array, b: Array, wrap: int = 0) -> Array:
    """The area that each xyxy box of a shares with the same row of b. `wrap` is a 360° frame's width, or 0."""
    shift = np.round((a[..., 0] + a[..., 2] - b[..., 0] - b[..., 2]) / (2 * wrap)) * wrap if wrap else 0
    width = np.minimum(a[..., 2] - shift, b[..., 2]) - np.maximum(a[..., 0] - shift, b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def paired_iou(a_xyxy: Array, b_xyxy: Array, wrap: int = 0) -> Array:
    """Intersection over union of each box of a with the same row of b."""
    shared = paired_areas(a_xyxy, b_xyxy, wrap)
    return shared / (areas(a_xyxy) + areas(b_xyxy) - shared + 1e-9)


def shared_areas(a_xyxy: Array, b_xyxy: Array, wrap: int = 0) -> Array:
    """The area that each box of a shares with each box of b, as a (len(a), len(b)) array."""
    return paired_areas(a_xyxy[:, None], b_xyxy[None], wrap)


def iou(a_xyxy: Array, b_xyxy: Array, wrap: int = 0) -> Array:
    """The intersection over union of each box of a with each box of b, as a (len(a), len(b)) array."""
    return paired_iou(a_xyxy[:, None], b_xyxy[None], wrap)


def shifted(xyxy: Array, shift: Array | None) -> Array:
    """The boxes moved by a 2×3 affine matrix, or unmoved for None. They stay upright, and scale with the zoom."""
    if shift is None:
        return xyxy
    return around(centres(xyxy) @ shift[:, :2].T + shift[:, 2], sides(xyxy) * np.hypot(shift[0, :2], shift[1, :2]))


def chained(first: Array | None, then: Array | None) -> Array | None:
    """One 2×3 affine matrix that applies `first` and then `then`. None stands for no movement."""
    if first is None or then is None:
        return then if first is None else first
    return then @ np.vstack([first, (0, 0, 1)])


def clipped(xyxy: Array, size: Size, wrap: int = 0) -> Array:
    """The boxes clipped to a frame of this size. With `wrap` (a 360° frame), only y is clipped."""
    reach = np.inf if wrap else 0
    return xyxy.clip((-reach, 0, -reach, 0), (size[0] + reach, size[1]) * 2)
