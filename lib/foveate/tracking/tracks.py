"""What is known of each track, as one table, and how far each box can be trusted."""

import numpy as np

from foveate.boxes import Array, Size, areas, iou, shared_areas, sides

TRACK = np.dtype(
    [
        ("id", np.int64),
        ("label", np.int64),
        ("xyxy", np.float64, 4),
        ("velocity", np.float64, 2),  # over the ground, in pixels a second
        ("travel", np.float64, 2),  # over the ground since it was first seen, in its own lengths
        ("precision", np.float64, 2),  # of its place and of its size, in good sightings
        ("belief", np.float64),  # the detector's recent scores, lowered by each look that found nothing
        ("doubt", np.float64),  # the odds that flow has lost it since the last look
        ("changed", np.float64),  # how unlike the detector's last sight of it the box looks now, from 0 to 1
        ("crowding", np.float64),  # its greatest IoU with another believed track
        ("typical", np.float64),  # below 1 if it is small for its class in this camera
        ("score", np.float64),
        ("zoom", np.float64),  # the size at which to show it, in units of the least that the model detects
        ("seen_s", np.float64),
        ("steps", np.int64),  # frames for which its speed has been measured
        ("hits", np.int64),
        ("misses", np.int64),  # in a row
        ("partial", np.bool_),  # last seen cut off by the frame's edge
        ("confirmed", np.bool_),
    ],
    align=True,
)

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
    overlap = iou(xyxy, xyxy, wrap)
    np.fill_diagonal(overlap, 0)
    tracks["crowding"] = overlap.max(1, initial=0, where=belief > BELIEVED)
    repeated = overlap.max(
        1, initial=0, where=(belief > belief[:, None]) & (tracks["label"] == tracks["label"][:, None])
    )
    inside = shared_areas(xyxy, np.array([[0, 0, size[0] + 2 * wrap, size[1]]]))[:, 0] / areas(xyxy)
    speed = np.minimum(np.hypot(*tracks["velocity"].T) / (BRISK * sides(xyxy).max(1)), 1)
    against = CROWDING * tracks["crowding"] + REPEATED * repeated + DOUBT_POWER * np.log1p(tracks["doubt"])
    merit = belief * np.exp(-against) * inside * tracks["typical"] * (1 - STILLNESS * (1 - speed))
    tracks["score"] = merit**CALIBRATION
    return inside


def clearance(xyxy: Array, size: Size, wrap: int) -> Array:
    """How far each box is from the frame's nearest edge, in its own lengths."""
    gaps = (xyxy - (0, 0, *size)) * (1, 1, -1, -1)
    return (gaps[:, 1::2] if wrap else gaps).min(1) / sides(xyxy).max(1)
