"""Which detection belongs to which track."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from foveate.boxes import Array, Boxes, Size, areas, centres, paired_iou, sides
from foveate.detection.format import MIN_SCORE
from foveate.tracking import legs
from foveate.tracking.colours import colour_distances
from foveate.tracking.pairs import touching
from foveate.tracking.tracks import REST_S, SIZE_VARIANCE, cut_by_edge, lengths, rests_hidden, visible_parts
from foveate.tuning import Tuning

TAILS = 5
"""Errors follow Student's t with this many degrees of freedom, as detectors and flow both have outliers."""
OTHER_LABEL = 2.0
"""What another class counts against a pair, in nats. A van can be a car in one look and a truck in the next."""
CHANCE_IOU = 0.3
"""Neighbours often overlap by this much, so it speaks neither for nor against a pair."""
NEAREST, DEVIATIONS, FARTHEST = 0.3, 2.5, 5.0
"""A track is sought within so many lengths plus so many standard deviations, but no further than the last."""
PARTLY_HIDDEN = 1.0
"""What it counts against a pair that one of the two boxes shows only a part of the object."""
LEVEL, WIDER = 0.1, 1.6
"""Two sides are level within this share of the box's height. An emerging object grows by at least this factor."""
FLOW_TRUST = 0.9
"""The probability that flow still holds an object that no look has missed."""
IDLE_SPEED, SPEED_SHARE, UNKNOWN_SPEED = 0.3, 0.5, 4.0
"""In lengths a second. An object strays by the first plus this share of its speed, or by the last if it is new."""
PAUSED, PAUSED_VARIANCE = 0.25, 1.0
"""The probability that a hidden object has stopped, and then the variance of where it comes out, in square lengths."""
SIDE_WEIGHTS, OPEN_WEIGHT = (0.5, 1.5), 0.1
"""Widths vary more than heights, as with a walker's stride. A side that the frame's edge cuts says almost nothing."""
MOST_SIZE_VARIANCE = 0.1
"""However long an object was away, it comes back at about its size."""
ABSENT_S = 2.0
"""After this long out of sight, an object may look different by `fading`, but by no more than `other_colours`."""
GLIMPSE_INSIDE, GLIMPSE_AREA = 0.7, 0.92
"""A detection may be a part of a box if this share of it lies inside, and it has under this share of its area."""


def offsets(from_xyxy: Array, to_xyxy: Array, wrap: int) -> Array:
    """From centre to centre, the short way round a 360° frame."""
    offset = centres(to_xyxy) - centres(from_xyxy)
    if wrap:
        offset[..., 0] = (offset[..., 0] + wrap / 2) % wrap - wrap / 2
    return offset


def box_variance(score: Array, tuning: Tuning) -> Array:
    """The variance of a detection's position, in square lengths."""
    return tuning.box_noise**2 / np.maximum(score, MIN_SCORE)


def _log_density(squared: Array, variance: Array) -> Array:
    """Of an error in two dimensions, up to a constant."""
    return -(TAILS + 2) / 2 * np.log1p(squared / (TAILS * variance)) - np.log(variance)


def likelihood_ratios(
    tracks: Array, colours: Array, found: Boxes, found_colours: Array, size: Size, wrap: int, tuning: Tuning
) -> tuple[Array, Array, Array]:
    """The pairs that are near enough, as rows of `tracks` and of `found`, and the evidence that each is one object.

    The evidence is a log likelihood ratio against a new object. An object is either where flow has carried its box,
    or, if flow lost it, where its course has taken it since its last detection, or still near there.
    """
    length, unseen_s = lengths(tracks["xyxy"]), tracks["unseen_s"]
    carried = visible_parts(tracks["xyxy"], size, wrap)
    coasted = visible_parts(tracks["seen_xyxy"] + np.tile(tracks["course"] * unseen_s[:, None], 2), size, wrap)
    speed = np.hypot(*tracks["course"].T) / length
    wander = tuning.wander * unseen_s * np.where(tracks["hits"] > 1, IDLE_SPEED + SPEED_SHARE * speed, UNKNOWN_SPEED)
    coasted_variance = tuning.box_noise**2 + wander**2
    spread = np.sqrt(np.maximum(tracks["variance"], coasted_variance))
    reach = length * np.minimum(NEAREST + DEVIATIONS * spread, FARTHEST)
    around_both = np.hstack([np.minimum(carried, coasted)[:, :2], np.maximum(carried, coasted)[:, 2:]])
    rows, columns, _ = touching(around_both + np.outer(reach, (-1, -1, 1, 1)), found.xyxy, wrap)

    own, box, noise = tracks[rows], found.xyxy[columns], box_variance(found.score[columns], tuning)
    short = legs.lost_height(own, carried[rows], box) > 0
    box[short, 3] = carried[rows[short], 3]
    # Along an axis on which the frame's edge cuts a box off, the object may be longer, and its centre elsewhere.
    at_edge = own["at_edge"] | cut_by_edge(found.xyxy, size, wrap)[columns]
    open_ended = at_edge[:, :2] | at_edge[:, 2:]
    # So it may if it is coming out from behind something: it has grown wider, on one side only.
    level = abs(box - carried[rows]) < LEVEL * sides(box)[:, 1:]
    emerging = (
        level[:, 1] & level[:, 3] & level[:, ::2].any(1) & (sides(box)[:, 0] > WIDER * sides(carried[rows])[:, 0])
    )
    emerging &= own["presence"] < 0.5  # Otherwise it has taken in a shadow or a neighbour.
    open_ended[:, 0] |= emerging
    slack = open_ended * abs(sides(box) - sides(carried[rows])) / 2
    squared = [
        (np.maximum(abs(offsets(at[rows], box, wrap)) - slack, 0) ** 2).sum(1) / length[rows] ** 2
        for at in (carried, coasted, tracks["seen_xyxy"])
    ]
    trust, variance = FLOW_TRUST * own["presence"], coasted_variance[rows]
    priors = trust + 1e-9, (1 - trust) * (1 - PAUSED), (1 - trust) * PAUSED
    variances = own["variance"], variance, np.minimum(variance, PAUSED_VARIANCE)
    place = np.logaddexp.reduce(_log_density(np.array(squared), variances + noise) + np.log(priors))
    weights = np.where(open_ended, OPEN_WEIGHT, 1) * SIDE_WEIGHTS
    resized = (np.log(sides(box) / np.maximum(sides(own["xyxy"]), 1)) ** 2 * weights).sum(1)
    size_variance = np.minimum(own["size_variance"], MOST_SIZE_VARIANCE) + SIZE_VARIANCE * noise
    shape = -(TAILS + 2) / 2 * np.log1p(resized / (TAILS * size_variance))
    alike = _likeness(own, colour_distances(colours, rows, found_colours, columns), tuning)
    alike -= PARTLY_HIDDEN * (short | emerging)
    overlap = tuning.iou_weight * own["followed"] * (paired_iou(carried[rows], box, wrap) - CHANCE_IOU)
    evidence = place + shape + overlap + alike - OTHER_LABEL * (own["label"] != found.label[columns])
    return rows, columns, evidence


def _likeness(tracks: Array, distance: Array, tuning: Tuning) -> Array:
    """The evidence from the distance between colours. No place can make up for colours that are clearly others."""
    absent = np.minimum(tracks["unseen_s"] / ABSENT_S, 1) * (1 - tracks["presence"])
    limit = np.where(tracks["rest_s"] >= REST_S, tuning.same_colours + tuning.fading, tuning.other_colours)
    another = (tracks["blinded"] | (tracks["lost_s"] > ABSENT_S)) & (distance > limit)
    evidence = tuning.colour_weight * (tuning.same_colours + tuning.fading * absent - distance)
    return np.select([tracks["relit"], another], [0, -np.inf], evidence)


def glimpses(tracks: Array, found: Boxes, wrap: int) -> Array:
    """Which detections may be only the visible part of an object that rests behind something."""
    covered = tracks[rests_hidden(tracks)]
    rows, columns, shared = touching(covered["seen_xyxy"], found.xyxy, wrap)
    area = areas(found.xyxy)[columns]
    part = (shared > GLIMPSE_INSIDE * area) & (area < GLIMPSE_AREA * areas(covered["seen_xyxy"])[rows])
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
