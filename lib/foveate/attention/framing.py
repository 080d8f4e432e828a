"""How a look shows its objects: at which zoom, with how much around them, and which of them share one picture."""

import numpy as np

from foveate.attention.bids import Urgency
from foveate.attention.policy import Look
from foveate.attention.scene import Scene
from foveate.attention.survey import LEAST_VALUE, MOST_SCALE
from foveate.boxes import Array, clipped, sides
from foveate.optics.packing import merge

REGION = np.dtype(
    [
        ("xyxy", np.float64, 4),
        ("scale", np.float64),
        ("value", np.float64),  # the errors that a look is expected to remove
        ("why", "U8"),
    ]
)
NONE = np.zeros(0, REGION)
MOST_REGIONS = 300
LEAST_SHOWN = 1.05
"""No object is shown smaller than this many times the size that the model can detect."""
ENLARGED = 4 / 3
"""Enlarging blurs, which lowers scores. So an object is enlarged only up to this many times that size."""
HARD_SCORE, EASY_SCORE, LEAST_EASE = 0.58, 0.78, 0.1
"""A track is the easier to detect the higher its mean score lies between these two."""


def regions(xyxy: Array, scale: Array | float, value: Array | float, why: Array | str) -> Array:
    table = np.empty(len(xyxy), REGION)
    table["xyxy"], table["scale"], table["value"], table["why"] = xyxy, scale, value, why
    return table


def ease(tracks: Array) -> Array:
    """How easy each track is to detect, from 0 to 1. One that is tentative, scores low or is partly hidden is hard."""
    sure = tracks["confirmed"] * (tracks["mean_score"] - HARD_SCORE) / (EASY_SCORE - HARD_SCORE)
    return sure.clip(LEAST_EASE, 1) * (1 - tracks["hidden"]) ** 2


def framing(scene: Scene, length_px: Array, price: Array | float) -> tuple[Array, Array]:
    """The scale at which to show objects of these lengths, and the context on each side of them in frame pixels.

    `price` is that of a call times each object's ease, as an easy object is shown smaller while calls are dear.
    """
    tuning, detectable_px = scene.tuning, scene.model.detectable_px
    wanted_px = np.maximum(tuning.shown_px / (1 + tuning.thrift * price), LEAST_SHOWN * detectable_px)
    shown_px = np.minimum(wanted_px, np.maximum(length_px, ENLARGED * detectable_px))
    scale = np.minimum(shown_px / length_px, MOST_SCALE)
    # The context shrinks more slowly than the object, as the detector needs some number of pixels of it.
    return scale, tuning.margin * np.sqrt(tuning.shown_px * shown_px) / scale


def looks_at(scene: Scene, wanted: Array) -> list[Look]:
    """A look for each of the best of these regions. Neighbours share one."""
    value = wanted["value"]
    best = np.argsort(-value, kind="stable")[: min(np.count_nonzero(value > LEAST_VALUE / 3), MOST_REGIONS)]
    xyxy = clipped(wanted["xyxy"][best], scene.grid.size, scene.lens.wrap)
    inside = (sides(xyxy) >= 1).all(1)
    wanted, xyxy = wanted[best][inside], xyxy[inside]
    scale = wanted["scale"].copy()
    if not scene.tuning.zoom:
        scale[:] = scene.coverage.scale
    holder = merge(xyxy, scale, float(scene.model.size[0]), float(scene.model.size[1]))
    kept = np.flatnonzero(holder == np.arange(len(holder)))
    columns = xyxy, scale, wanted["why"], np.bincount(holder, wanted["value"])
    return [
        Look(tuple(rect), at, why, total, Urgency.RIDER)
        for rect, at, why, total in zip(*(column[kept].tolist() for column in columns), strict=True)
    ]
