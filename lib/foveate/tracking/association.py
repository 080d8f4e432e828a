"""Which detection belongs to which track."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from foveate.boxes import Array, Boxes, Size, areas, centres, paired_iou, sides
from foveate.tracking.colours import colour_distances
from foveate.tracking.pairs import touching
from foveate.tracking.tracks import cut_by_edge, lengths, rests_hidden, visible_parts
from foveate.tuning import Tuning

TAILS = 5
"""Errors follow Student's t with this many degrees of freedom, as detectors and flow both have outliers."""
OTHER_LABEL = 2.0
"""What another class counts against a pair, in nats. A van can be a car in one look and a truck in the next."""
CHANCE_IOU = 0.3
"""Neighbours often overlap by this much, so it speaks neither for nor against a pair."""
FARTHEST = 5.0
"""In lengths. No track is sought further than this from where it is expected."""


def offsets(from_xyxy: Array, to_xyxy: Array, wrap: int) -> Array:
    """From centre to centre, the short way round a 360° frame."""
    offset = centres(to_xyxy) - centres(from_xyxy)
    if wrap:
        offset[..., 0] = (offset[..., 0] + wrap / 2) % wrap - wrap / 2
    return offset


def box_variance(score: Array, tuning: Tuning) -> Array:
    """The variance of a detection's position, in square lengths. The logarithm of its size has four times as much."""
    return tuning.box_noise**2 / np.maximum(score, 0.05)


def _log_density(squared: Array, variance: Array) -> Array:
    """Of an error in two dimensions, up to a constant."""
    return -(TAILS + 2) / 2 * np.log1p(squared / (TAILS * variance)) - np.log(variance)


def likelihood_ratios(
    tracks: Array, colours: Array, found: Boxes, found_colours: Array, size: Size, wrap: int, tuning: Tuning
) -> tuple[Array, Array, Array]:
    """The pairs that are near enough, as rows of `tracks` and of `found`, and the evidence that each is one object.

    The evidence is a log likelihood ratio against a new object. An object is either where flow has carried its box,
    or, if flow lost it, where its course has taken it since its last detection.
    """
    length, unseen_s = lengths(tracks["xyxy"]), tracks["unseen_s"]
    carried = visible_parts(tracks["xyxy"], size, wrap)
    coasted = visible_parts(tracks["seen_xyxy"] + np.tile(tracks["course"] * unseen_s[:, None], 2), size, wrap)
    speed = np.hypot(*tracks["course"].T) / length
    wander = tuning.wander * unseen_s * np.where(tracks["hits"] > 1, 0.3 + 0.5 * speed, 4)
    coasted_variance = tuning.box_noise**2 + wander**2
    reach = length * np.minimum(0.3 + 2.5 * np.sqrt(np.maximum(tracks["variance"], coasted_variance)), FARTHEST)
    around_both = np.hstack([np.minimum(carried, coasted)[:, :2], np.maximum(carried, coasted)[:, 2:]])
    rows, columns, _ = touching(around_both + np.outer(reach, (-1, -1, 1, 1)), found.xyxy, wrap)

    own, box, noise = tracks[rows], found.xyxy[columns], box_variance(found.score[columns], tuning)
    # Along an axis on which the frame's edge cuts a box off, the object may be longer, and its centre elsewhere.
    at_edge = own["at_edge"] | cut_by_edge(found.xyxy, size, wrap)[columns]
    open_ended = at_edge[:, :2] | at_edge[:, 2:]
    slack = open_ended * abs(sides(box) - sides(carried[rows])) / 2
    squared = [
        (np.maximum(abs(offsets(at[rows], box, wrap)) - slack, 0) ** 2).sum(1) / length[rows] ** 2
        for at in (carried, coasted)
    ]
    trust = 0.9 * own["presence"]
    place = np.logaddexp(
        _log_density(squared[0], own["variance"] + noise) + np.log(trust + 1e-9),
        _log_density(squared[1], coasted_variance[rows] + noise) + np.log(1 - trust),
    )
    weights = np.where(open_ended, 0.1, 1) * (0.5, 1.5)  # Widths vary more than heights, as with a walker's stride.
    resized = (np.log(sides(box) / np.maximum(sides(own["xyxy"]), 1)) ** 2 * weights).sum(1)
    size_variance = own["size_variance"] + 4 * noise
    shape = -(TAILS + 2) / 2 * np.log1p(resized / (TAILS * size_variance))
    alike = tuning.colour_weight * (tuning.same_colours - colour_distances(colours, rows, found_colours, columns))
    overlap = tuning.iou_weight * own["followed"] * (paired_iou(carried[rows], box, wrap) - CHANCE_IOU)
    evidence = place + shape + overlap + alike - OTHER_LABEL * (own["label"] != found.label[columns])
    return rows, columns, evidence


def glimpses(tracks: Array, found: Boxes, wrap: int) -> Array:
    """Which detections may be only the visible part of an object that rests behind something."""
    covered = tracks[rests_hidden(tracks)]
    rows, columns, shared = touching(covered["seen_xyxy"], found.xyxy, wrap)
    area = areas(found.xyxy)[columns]
    part = (shared > 0.7 * area) & (area < 0.92 * areas(covered["seen_xyxy"])[rows])
    return np.isin(np.arange(len(found)), columns[part & (covered["label"][rows] == found.label[columns])])


def assign(rows: Array, columns: Array, merit: Array) -> tuple[Array, Array]:
    """The pairs with the greatest total merit in which no row and no column occurs twice. None has a merit below 0."""
    good = merit > 0
    (own_rows, row), (own_columns, column) = (np.unique(each[good], return_inverse=True) for each in (rows, columns))
    table = np.zeros((len(own_rows), len(own_columns)))
    table[row, column] = merit[good]
    row, column = linear_sum_assignment(table, maximize=True)
    paired = table[row, column] > 0
    return own_rows[row[paired]], own_columns[column[paired]]
