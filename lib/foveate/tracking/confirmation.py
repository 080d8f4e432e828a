"""Decides when a tentative track is an object of its own, and when it is a lost track's object come back."""

import numpy as np

from foveate.boxes import Array, Boxes, Size, areas, paired_iou
from foveate.tracking.association import CHANCE_IOU, FLOW_TRUST, assign, likelihood_ratios
from foveate.tracking.pairs import greatest, touching
from foveate.tracking.tracks import IN_VIEW, has_moved
from foveate.tuning import Tuning

NEAR_HEIGHTS = 8
"""How far to the side a neighbour may stand, in the object's own heights."""
HEIGHT_SPREAD, FOOT_SPREAD = 0.2, 0.3
"""The standard deviations of the log height, and of the level of the feet in heights, among objects side by side."""
MOST_SMALLNESS, JITTER = 0.6, 3.0
"""The most doubt that smallness brings, and its weight against a first sign of movement, which may be jitter."""
FAR_LENGTHS, FAR_GAIN = 3.0, 0.3
"""A track that has been detected again and again along this much of a way gains this share of confidence."""
EDGE_OVERLAP = 0.5
"""Being cut off by the frame's edge counts as much against a track as this overlap with a surer one."""
TAKEN_OVER = 5.0
"""The evidence, for each unit of IoU, that a new track has taken the object of one that flow follows and looks miss."""
CHECK_S = 1.5
"""A track waits this long for its close look, which a tight budget may never grant."""


def overlaps(tracks: Array, rows: Array, wrap: int) -> Array:
    """How far each of these rows lies in or around a surer track of its class, from 0 to 1."""
    own, others, shared = touching(tracks["xyxy"][rows], tracks["xyxy"], wrap)
    area = areas(tracks["xyxy"])
    sureness = tracks["mean_score"] + tracks["confirmed"] + 1e-12 * area  # Of equal scores, the larger box wins.
    surer = (sureness[others] > sureness[rows[own]]) & (tracks["shown"] | (tracks["steps"] == 0))[others]
    nested = (shared / np.minimum(area[rows[own]], area[others])) ** 2
    return greatest(own, nested * surer * (tracks["label"][others] == tracks["label"][rows[own]]), len(rows))


def neighbours(tracks: Array, rows: Array, wrap: int) -> Array:
    """For each of these rows, about how many confirmed tracks of its class stand beside it.

    Objects at the same distance from the camera are about equally tall, and their feet are level.
    """
    xyxy, known = tracks["xyxy"][rows], np.flatnonzero(tracks["confirmed"])
    height = xyxy[:, 3] - xyxy[:, 1]
    near_xyxy = xyxy + np.outer(height, (-NEAR_HEIGHTS, 0, NEAR_HEIGHTS, 1))
    own, others, _ = touching(near_xyxy, tracks["xyxy"][known], wrap)
    others = known[others]
    _, top, _, foot = tracks["xyxy"][others].T
    taller, lower = np.log((foot - top) / height[own]), (foot - xyxy[own, 3]) / height[own]
    level = np.exp(-((taller / HEIGHT_SPREAD) ** 2 + (lower / FOOT_SPREAD) ** 2) / 2)
    alike = (tracks["label"][others] == tracks["label"][rows[own]]) & (others != rows[own])
    return np.bincount(own, alike * level, len(rows))


def support(tracks: Array, tuning: Tuning) -> Array:
    """The factor, from 1 up, by which its neighbours, or the way that it has come, raise a track's confidence."""
    travelled = np.minimum(np.hypot(*tracks["travel"].T) / FAR_LENGTHS, 1) ** 2 * (tracks["hits"] > 2)
    alone = 1 - tracks["overlap"]
    return np.maximum((1 + tracks["neighbours"] * alone) ** tuning.neighbour_gain, 1 + FAR_GAIN * travelled * alone)


def confidence(tracks: Array, min_size: float, tuning: Tuning) -> Array:
    """How sure it is that each track in a video is a real object of its own, on the scale of the detector's scores.

    It is the mean score, less a share that shrinks as detections repeat. Most false detections stand still, and
    many of them are small. One that overlaps a surer track is often a part of that object, or of a pair, and
    one that the frame's edge cuts off is hard to tell. One that has come a long way, or has confirmed
    neighbours, is more often real.
    """
    repeated = tracks["hits"] / (tracks["hits"] + tuning.first_doubt * (1 - tracks["mean_score"]))
    smallness = np.minimum((tuning.small_share * min_size) ** 2 / areas(tracks["xyxy"]), MOST_SMALLNESS)
    moving, still = 1 / (1 + JITTER * smallness**2 / tracks["hits"]), tuning.still_factor / (1 + smallness)
    real = np.where(has_moved(tracks), moving, still)
    real *= support(tracks, tuning)
    partial = np.maximum(tracks["overlap"], tracks["at_edge"].any(1) * EDGE_OVERLAP) * ~tracks["confirmed"]
    # A sure detection overcomes this doubt only by repeating, as some detectors are sure of their duplicates too.
    partial *= 1 - tracks["mean_score"] * repeated * (1 - 1 / tracks["hits"])
    return np.minimum(tracks["mean_score"] * repeated * real * (1 - tuning.overlap_doubt * partial), 1)


def photo_confidence(tracks: Array, vehicles: Array, wrap: int, tuning: Tuning) -> Array:
    """The same in a photo: the mean score, but for the rows that are `vehicles` seen from a known pose.

    Benches, roofs and pairs of cars pass for one. So it must be sure or be found twice, and lie clear of surer ones.
    """
    score, rows = tracks["mean_score"].copy(), np.flatnonzero(vehicles & ~tracks["confirmed"])
    if len(rows):
        score[rows] /= 1 + (tracks["hits"][rows] == 1) * tuning.first_doubt * (1 - score[rows])
        score[rows] *= 1 - tuning.overlap_doubt * overlaps(tracks, rows, wrap)
    return score


def released(tracks: Array, time_s: float, tuning: Tuning) -> Array:
    """Which waiting tracks are confirmed now: those that nothing holds up any longer, and those that leave the view."""
    overdue = (time_s - tracks["born_s"] > 2 * tuning.rejoin_s) & tracks["shown"]
    checked = ~tracks["unchecked"] | has_moved(tracks) | (tracks["waited_s"] > CHECK_S)
    free = checked & (overdue | ~tracks["returning"])
    leaves = (tracks["in_view"] < IN_VIEW) & (tracks["presence"] > 0.5) & (tracks["lost_s"] == 0)
    return tracks["waiting"] & ~tracks["mistaken"] & (free | leaves)


def returning(
    tracks: Array, colours: Array, rows: Array, size: Size, wrap: int, tuning: Tuning
) -> tuple[Array, Array, Array]:
    """Compare these tentative rows with the confirmed tracks that they may have replaced.

    Those are the ones not seen since the rows appeared, and those that lie under them and that looks now miss.

    Returns the rows of such tracks, the tentative rows that are the same objects, and the young tentative rows that
    still may be. Those should wait, as an object that is just coming out of hiding does not yet look like itself.
    """
    new = tracks[rows]
    missed = tracks["presence"] < 0.5
    lost = np.flatnonzero(tracks["confirmed"] & (missed | (tracks["seen_s"] < new["born_s"].max())))
    found = Boxes(new["xyxy"], new["confidence"], new["label"])
    old, young, evidence = likelihood_ratios(tracks[lost], colours[lost], found, colours[rows], size, wrap, tuning)
    apart = tracks["seen_s"][lost[old]] < new["born_s"][young]
    overlap = paired_iou(tracks["xyxy"][lost[old]], new["xyxy"][young], wrap)
    apart |= missed[lost[old]] & (overlap > CHANCE_IOU)
    # The looks that missed such a track may have found its object, and given it to the new one.
    evidence += TAKEN_OVER * overlap * tracks["followed"][lost[old]] * (1 - tracks["presence"][lost[old]])
    old, young, evidence = lost[old[apart]], rows[young[apart]], evidence[apart]
    # New objects mostly come in by the frame's edge, and a track that flow still follows has not lost its object.
    evidence += tuning.rejoin_bias * ~tracks["at_edge"][young].any(1)
    evidence += np.log1p(-FLOW_TRUST * tracks["presence"][old] * tracks["followed"][old])
    likely = young[evidence > -tuning.rejoin_bias]
    waiting = likely[tracks["seen_s"][likely] - tracks["born_s"][likely] < tuning.rejoin_s]
    return *assign(old, young, evidence), waiting
