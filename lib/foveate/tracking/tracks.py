"""What is known of each track, as one table."""

import numpy as np

from foveate.boxes import Array, Size, areas, clipped, sides

TRACK = np.dtype(
    [
        ("id", np.int64),
        ("label", np.int64),
        ("candidates", np.int64, 3),  # the labels that its detections had
        ("votes", np.float64, 3),  # for each of those
        ("xyxy", np.float64, 4),
        ("hidden_legs", np.float64),  # the logarithm of its whole height over that of its box (see legs.py)
        ("velocity", np.float64, 2),  # over the ground lately, in pixels a second
        ("course", np.float64, 2),  # the same, from detection to detection over a longer time
        ("growth", np.float64),  # of the logarithm of its size, a second
        ("travel", np.float64, 2),  # over the ground since it was first seen, in its own lengths
        ("seen_xyxy", np.float64, 4),  # its box at the last detection, moved with the ground since
        ("variance", np.float64),  # of its position, in square lengths
        ("size_variance", np.float64),  # of the logarithm of its size
        ("drift", np.float64),  # what both variances have gained since the last look
        ("followed", np.float64),  # the probability that block matching had the object in the last frame
        ("hidden", np.float64),  # the share of it that cannot be seen
        ("hidden_when_seen", np.float64),  # the share that seemed hidden though the detector found it
        ("unchanged", np.bool_),  # it rests, and its picture is that of its last detection
        ("blinded", np.bool_),  # since then the camera has been dark or away, so another may stand in its place
        ("light", np.float64, 2),  # of the pictures in which its colours were learnt (see colours.py)
        ("relit", np.bool_),  # the light is now another, so its colours say nothing
        ("mean_score", np.float64),  # of its detections, with older ones counting less
        ("weight", np.float64),  # of that mean, in detections
        ("looks", np.float64),  # that found it, or should have
        ("overlap", np.float64),  # with a surer track at its last detection, from 0 to 1
        ("neighbours", np.float64),  # the confirmed tracks of its class and size that stood near it then
        ("confidence", np.float64),  # that it is a real object
        ("presence", np.float64),  # the probability that it is still there, after the looks that missed it
        ("in_view", np.float64),  # the share of its box that lies in the frame
        ("score", np.float64),  # the probability that its box is right
        ("born_s", np.float64),
        ("seen_s", np.float64),
        ("unseen_s", np.float64),  # the time since then, without most of the time for which it stood hidden
        ("lost_s", np.float64),  # the part of that for which it has not been shown
        ("rest_s", np.float64),  # for how long it has been seen to stand still
        ("hits", np.int64),
        ("steps", np.int64),  # the frames through which it has been carried
        ("at_edge", np.bool_, 4),  # which sides of its last detection the frame's edge cut off
        ("waiting", np.bool_),  # it has earned its confirmation, which one of the next two holds up
        ("returning", np.bool_),  # it may be a lost track's object
        ("unchecked", np.bool_),  # no close look has shown it yet
        ("waited_s", np.float64),
        ("mistaken", np.bool_),  # a close look showed it to be of a class that was not asked for
        ("confirmed", np.bool_),
        ("shown", np.bool_),  # False while it is lost, masked or out of view
    ],
    align=True,
)
IN_VIEW = 0.5
"""The share of a box that must lie in the frame for it to be shown."""
REST_S, REST_SPEED = 1.8, 0.07
"""An object is at rest after this long at under so many lengths a second."""
EDGE = 0.04
"""A side of a box this near the frame's edge, in the box's lengths, is taken to be cut off."""
LIKELY_SCORE = 0.3
"""A track or a detection with this score is more likely real than not, if nothing speaks against it."""
MOVED_LENGTHS = 0.5
"""An object has moved once it has gone this far, or if it goes this far each second."""
SIZE_VARIANCE = 4.0
"""An error of one side of a box gives its log size this many times the variance that it gives its centre."""
INSIDE = 0.25
"""A box is well inside the frame if it is this share of its longer side from every edge."""
SLIVER = 0.1
"""A box with under this share in the frame has left it."""


def lengths(xyxy: Array) -> Array:
    """The square root of each box's area, and at least one pixel."""
    return np.sqrt(np.maximum(areas(xyxy), 1))


def edge_gaps(xyxy: Array, size: Size, wrap: int) -> Array:
    """The distance in pixels from each side of each box to the frame's edge. A 360° frame has no left or right edge."""
    gaps = (xyxy - (0, 0, *size)) * (1, 1, -1, -1)
    if wrap:
        gaps[:, ::2] = np.inf
    return gaps


def cut_by_edge(xyxy: Array, size: Size, wrap: int) -> Array:
    """Which of the four sides of each box the frame's edge cuts off."""
    return edge_gaps(xyxy, size, wrap) < EDGE * lengths(xyxy)[:, None]


def visible_parts(xyxy: Array, size: Size, wrap: int) -> Array:
    """The part of each box that lies in the frame. A box that has all but left the frame stays as it is."""
    inside = clipped(xyxy, size, wrap)
    return np.where((areas(inside) > SLIVER * areas(xyxy))[:, None], inside, xyxy)


def clearance(xyxy: Array, size: Size, wrap: int) -> Array:
    """How far each box is from the frame's nearest edge, as a share of its longer side."""
    return edge_gaps(xyxy, size, wrap).min(1) / sides(xyxy).max(1)


def went_behind(tracks: Array, size: Size, wrap: int) -> Array:
    """Which tracks, if they are lost, have walked behind something: confirmed, on the move, well inside the frame."""
    walked = (np.hypot(*tracks["course"].T) > 2 * REST_SPEED * lengths(tracks["xyxy"])) & (tracks["rest_s"] < REST_S)
    return tracks["confirmed"] & walked & ~tracks["at_edge"].any(1) & (clearance(tracks["xyxy"], size, wrap) > INSIDE)


def rests_hidden(tracks: Array) -> Array:
    """Which tracks are confirmed objects that stood still until something covered them, or it grew dark."""
    return tracks["confirmed"] & (tracks["rest_s"] >= REST_S) & (tracks["hidden"] == 1)


def has_moved(tracks: Array) -> Array:
    """Which tracks have gone some way over the ground, or are on their way."""
    velocity = np.where(tracks["hits"][:, None] > 1, tracks["course"], tracks["velocity"])
    on_its_way = (np.hypot(*velocity.T) > MOVED_LENGTHS * lengths(tracks["xyxy"])) & (tracks["followed"] > 0.5)
    return on_its_way | (np.hypot(*tracks["travel"].T) > MOVED_LENGTHS)


def detection_probability(shown_px: Array, detectable_px: float) -> Array:
    """The chance that the detector finds an object whose length in the model's input is `shown_px`.

    The curve follows YOLOX-Nano's recall on crops of labelled people and cars, which is a half near `detectable_px`.
    """
    return 1 / (1 + (detectable_px / np.maximum(shown_px, 1e-3)) ** 4)
