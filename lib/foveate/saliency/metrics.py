"""How well a saliency map predicts fixations (Bylinskii et al., 2019), and how alike two sets of durations are.

Points are (x, y) rows in the map's pixels, from 0. A flat map scores as chance does, never NaN.
"""

import numpy as np

from foveate.boxes import Array
from foveate.errors import UsageError

EPSILON = 1e-12


def auc(saliency: Array, fixated_xy: Array, others_xy: Array | None = None) -> float:
    """The chance that a fixated pixel outranks any pixel, ties counting half.

    With the fixations of other images as `others_xy` this is the shuffled AUC, which gives no credit for a centre bias.
    """
    hits = _at(saliency, fixated_xy)
    others = np.sort(saliency.ravel() if others_xy is None else _at(saliency, others_xy))
    ranks = np.searchsorted(others, hits, "left") + np.searchsorted(others, hits, "right")
    return float(ranks.mean() / (2 * len(others)))


def nss(saliency: Array, fixated_xy: Array) -> float:
    """Normalised scanpath saliency: the mean z-score at the fixations."""
    return float(_at(_standardised(saliency), fixated_xy).mean())


def cc(saliency: Array, density: Array) -> float:
    """Pearson's correlation with the density of fixations."""
    _same_size(saliency, density)
    return float((_standardised(saliency) * _standardised(density)).mean())


def kl(saliency: Array, density: Array) -> float:
    """The Kullback-Leibler divergence of the map from the density, in nats. Lower is better."""
    _same_size(saliency, density)
    if min(saliency.min(), density.min()) < 0:
        raise UsageError("KL takes maps as probabilities, and one has negative values: subtract its minimum")
    said, true = ((each + EPSILON) / (each + EPSILON).sum() for each in (saliency.astype(float), density.astype(float)))
    return float((true * np.log(true / said)).sum())


def duration_distances(a_frames: Array, b_frames: Array, bins: int = 45) -> tuple[float, float]:
    """K-S and χ² between histograms of whole frames (the thesis's 6.11 and 6.12). Longer ones go in the last bin."""
    a, b = (
        np.bincount(np.clip(np.rint(frames), 1, bins).astype(int), minlength=bins + 1) / len(frames)
        for frames in (a_frames, b_frames)
    )
    return float(np.abs(np.cumsum(a - b)).max()), float(((a - b) ** 2 / (a + b + EPSILON)).sum())


def _at(saliency: Array, xy: Array) -> Array:
    points, (height, width) = np.atleast_2d(xy), saliency.shape
    if points.shape[1:] != (2,) or not len(points) or not ((points >= 0) & (points < (width, height))).all():
        raise UsageError(f"fixations must be one or more (x, y) rows inside the map, which is {width}×{height}")
    columns, rows = points.astype(int).T
    return saliency[rows, columns]


def _same_size(saliency: Array, density: Array) -> None:
    if saliency.shape != density.shape:
        raise UsageError(f"the map has the shape {saliency.shape}, and the density {density.shape}: resize one")


def _standardised(values: Array) -> Array:
    values = values.astype(float)
    return (values - values.mean()) / (values.std() + EPSILON)
