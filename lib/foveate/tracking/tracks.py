"""What is known of each track, as one table, and how far each box can be trusted."""

import numpy as np

from foveate.boxes import Array, Size, areas, paired_areas, sides
from foveate.tracking.pairs import greatest, overlapping, touching

TRACK = np.dtype(
    [
        ("id", np.int64),
        ("label", np.int64),
        ("xyxy", np.float64, 4),
        ("velocity", np.float64, 2),  # over the ground, in pixels a second
        ("travel", np.float64, 2),  # over the ground since it was first seen, in its own lengths
        ("precision", np.float64, 2),  # of its place and of its size, in good sightings
        ("colours", np.float64, 6),  # the mean Y, U and V of its upper and its lower part
        ("belief", np.float64),  # the detector's recent scores, lowered by each look that found nothing
        ("doubt", np.float64),  # the odds that flow has lost it since the last look
        ("changed", np.float64),  # how unlike the detector's last sight of it the box looks now, from 0 to 1
        ("crowding", np.float64),  # its greatest IoU with another believed track
        ("typical", np.float64),  # below 1 if it is small for its class in this camera
        ("score", np.float64),
        ("zoom", np.float64),  # the size at which to show it, in the units of sizes.FIRST_ZOOM
        ("seen_s", np.float64),
        ("steps", np.int64),  # frames for which its speed has been measured
        ("hits", np.int64),
        ("misses", np.int64),  # in a row
        ("partial", np.bool_),  # last seen cut off by the frame's edge
        ("confirmed", np.bool_),
    ],
    align=True,
)

FIRST_TRUST = 0.8
"""Belief starts at this share of the first score."""
SURE_SCORE, SURE_HITS = 0.6, 3
NESTED = 0.7
"""The share of the smaller of two boxes that lies in the other."""
TRAVELLED = 0.5
"""An object that has gone this many of its lengths is no part of the scenery."""
BELIEVED = 0.3
# How much each of these speaks against a box. They follow a logistic fit of right and wrong boxes.
DOUBT_POWER = 0.55
CROWDING = 0.5
REPEATED = 0.55
STILLNESS = 0.18
CALIBRATION = 0.7
"""So many factors below 1 understate the chance that a box is right; this power restores it."""
BRISK = 0.5
"""Lengths a second. Most false detections stand still."""


def rescore(tracks: Array, size: Size, wrap: int) -> Array:
    """Set `crowding` and `score`: the detector's word, less what speaks against the box since.

    Returns the share of each box that is inside the frame.
    """
    xyxy, belief = np.ascontiguousarray(tracks["xyxy"]), tracks["belief"]
    rows, others, overlap = overlapping(xyxy, xyxy, wrap)
    tracks["crowding"] = greatest(rows, overlap * ((rows != others) & (belief[others] > BELIEVED)), len(tracks))
    surer = (belief[others] > belief[rows]) & (tracks["label"][others] == tracks["label"][rows])
    repeated = greatest(rows, overlap * surer, len(tracks))
    inside = paired_areas(xyxy, np.array([0, 0, size[0] + 2 * wrap, size[1]])) / areas(xyxy)
    speed = np.minimum(np.hypot(*tracks["velocity"].T) / (BRISK * sides(xyxy).max(1)), 1)
    against = CROWDING * tracks["crowding"] + REPEATED * repeated + DOUBT_POWER * np.log1p(tracks["doubt"])
    merit = belief * np.exp(-against) * inside * tracks["typical"] * (1 - STILLNESS * (1 - speed))
    tracks["score"] = merit**CALIBRATION
    return inside


def confirm(tracks: Array, seen: Array, min_score: float, still: bool, wrap: int) -> None:
    """Confirm those of the tracks just seen that deserve an event.

    One whole sighting does if it is sure, and else the running score must reach `min_score`. Video can wait for more:
    there a box that is small for its class must score higher or move, and one that lies in or around a confirmed
    object, as its upper half or a pair of them does, must part from it or be sure several times.
    """
    rows = np.flatnonzero(seen & ~tracks["confirmed"])
    new = tracks[rows]
    belief = new["belief"] if still else new["belief"] * np.where(travelled(new), 1, np.sqrt(new["typical"]))
    sure = (belief >= FIRST_TRUST * max(SURE_SCORE, min_score)) & ~new["partial"]
    earned = np.where(new["hits"] > 1, belief >= min_score, sure)
    if earned.any() and not still:
        known = tracks[tracks["confirmed"]]
        own, other, shared = touching(new["xyxy"], known["xyxy"], wrap)
        least = np.minimum(areas(new["xyxy"])[own], areas(known["xyxy"])[other])
        nested = own[(shared > NESTED * least) & (new["label"][own] == known["label"][other])]
        earned[nested] &= (new["hits"][nested] >= SURE_HITS) & (belief[nested] >= SURE_SCORE)
    tracks["confirmed"][rows] = earned


def travelled(tracks: Array) -> Array:
    return abs(tracks["travel"]).max(1) > TRAVELLED


def clearance(xyxy: Array, size: Size, wrap: int) -> Array:
    """How far each box is from the frame's nearest edge, in its own lengths."""
    gaps = (xyxy - (0, 0, *size)) * (1, 1, -1, -1)
    return (gaps[:, 1::2] if wrap else gaps).min(1) / sides(xyxy).max(1)
