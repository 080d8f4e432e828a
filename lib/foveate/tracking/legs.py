"""Where an object's feet are while something, such as a parked car, hides its lower part.

A detector boxes only what it sees. So a box that suddenly loses height while its top stays has lost sight of the legs.
"""

import numpy as np

from foveate.boxes import Array, sides

SUDDEN, MOST = 0.12, 1.2
"""The least and the greatest loss of the logarithm of a box's height that is put down to its legs."""
HIDDEN = 0.08
"""Once a box has lost this much, any further change is put down to them too, as it shrinks only little by little."""
SAME_TOP = 0.12
"""How far its top may move meanwhile, as a share of its height."""
FORGOTTEN_LENGTHS = 12.0
"""What is hidden is forgotten over this much of the object's way, in case it was a mistake."""


def lost_height(tracks: Array, xyxy: Array, found_xyxy: Array) -> Array:
    """For pairs of tracks' boxes and detections: the log height that was suddenly lost at the bottom, or regained."""
    height, found_height = sides(xyxy)[:, 1], sides(found_xyxy)[:, 1]
    lost = np.log(height / found_height)
    in_place = abs(found_xyxy[:, 1] - xyxy[:, 1]) < SAME_TOP * np.maximum(height, found_height)
    known = tracks["confirmed"] & (tracks["lost_s"] == 0) & ~tracks["at_edge"].any(1)
    by_legs = (lost > SUDDEN) | (tracks["hidden_legs"] > HIDDEN)
    return lost * (known & in_place & by_legs & (abs(lost) < MOST))


def hidden_after(tracks: Array, shrunk: Array, gone: Array) -> Array:
    """`hidden_legs`, once each box has lost this log height to its legs, and its object has gone so many lengths."""
    return tracks["hidden_legs"] * np.exp(-gone / FORGOTTEN_LENGTHS) + shrunk


def feet_y(tracks: Array) -> Array:
    """The row on which each track's object stands."""
    xyxy = tracks["xyxy"]
    return xyxy[:, 1] + sides(xyxy)[:, 1] * np.exp(tracks["hidden_legs"].clip(0, MOST))
