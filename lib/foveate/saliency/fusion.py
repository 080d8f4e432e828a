"""Top-down saliency from detections, and its fusion with the other maps (Jaramillo-Avila, 2021, 4.2 and 6.2)."""

from collections.abc import Callable, Mapping, Sequence

import cv2
import numpy as np

from foveate.boxes import Array, Boxes, Size, sides
from foveate.saliency.pictures import as_rgb

Weights = tuple[float, float, float]
WEIGHTS = (0.4, 0.4, 0.2)
"""The weights of bottom-up, motion and top-down saliency (6.4). Equation 4.1 is (β, 0, 1 − β)."""
MIN_SCORE = 0.5
MEMORY_FRAMES = 5
EQUATOR_BIAS = 5e-5
"""The λ of the equator bias, per squared row of a map 384 rows high (6.2.1)."""

Priority = Callable[[Boxes], Array]
"""A weight for each detection."""


def by_class(weights: Mapping[int, float], others: float = 0.5) -> Priority:
    """The thesis's γ (4.2): a weight for some labels, and one for the rest."""
    return lambda boxes: np.array([weights.get(label, others) for label in boxes.label.tolist()])


def lying_first(person: int, others: float = 0.3) -> Priority:
    """1 for a person lying down (6.10), where the model has no such class: a person whose box is wider than tall."""

    def priority(boxes: Boxes) -> Array:
        width, height = sides(boxes.xyxy).T
        return np.where((boxes.label == person) & (width > height), 1, others)

    return priority


def top_down(history: Sequence[Boxes], source_size: Size, size: Size, priority: Priority | None = None) -> Array:
    """Confident detections as filled boxes, halved for each frame of age (6.3). `history` ends with the newest.

    Boxes are in pixels of `source_size`; one across a 360° seam continues at the left edge.
    """
    width, height = size
    saliency = np.zeros((height, 2 * width), np.float32)
    scale = np.tile(np.divide(size, source_size), 2)
    for age, boxes in zip(range(MEMORY_FRAMES + 1), reversed(history), strict=False):
        boxes = boxes[boxes.score >= MIN_SCORE]
        weights = (priority(boxes) if priority else np.ones(len(boxes))) / 2**age
        cells = np.maximum(boxes.xyxy * scale, 0)
        starts, stops = cells[:, :2].astype(int), np.ceil(cells[:, 2:] - 1e-6).astype(int)
        for (x0, y0), (x1, y1), weight in zip(starts, stops, weights, strict=True):
            saliency[y0:y1, x0:x1] += weight
    return saliency[:, :width] + saliency[:, width:]


def fuse(bottom_up: Array, motion: Array, top_down: Array, weights: Weights = WEIGHTS) -> Array:
    """The weighted sum of three maps of one size (6.4)."""
    return weights[0] * bottom_up + weights[1] * motion + weights[2] * top_down


def equator_biased(saliency: Array, bias: float = EQUATOR_BIAS) -> Array:
    """An equirectangular map, faded towards the poles as VOCUS2 fades from the centre: by exp(−λ d²)."""
    rows = ((np.arange(len(saliency), dtype=np.float32) + 0.5) / len(saliency) - 0.5) * 384
    return saliency * np.exp(-bias * rows**2)[:, None]


def rgbm(rgb: Array, motion: Array) -> Array:
    """RGB-M (5.2.4): a motion map in 0..1, of any size, as a fourth 8-bit channel. `foveate` keeps all four."""
    rgb = as_rgb(rgb)
    return np.dstack([rgb, cv2.convertScaleAbs(cv2.resize(motion.astype(np.float32), rgb.shape[1::-1]), alpha=255)])
