"""Whether two close-ups can show the same object, judged by their colours.

Two drones see an object from different sides and with different exposures, so neither its shape nor its place in the
picture is compared. The test is only whether the colours of each object occur anywhere in the other picture.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from foveate.boxes import Array

SIDE = 16
"""A close-up is reduced to this many cells each way."""
CORE = 0.45
"""The share of a close-up's side that is taken as the object. Its box covers two thirds, with ground in the corners."""
LIGHTNESS_WEIGHT = 0.5
"""Exposure changes lightness more than it changes hue."""
ODD_SHARE, ODD_DISTANCE = 0.15, 8.0
"""Objects differ if this share of one's cells is this far, in CIELAB units, from every colour in the other picture."""


class Colours(NamedTuple):
    """Rows of CIELAB colours: those of the object, and those of its whole close-up."""

    core: Array
    whole: Array


def colours(jpeg: bytes, box: Sequence[float]) -> Colours | None:
    """The colours of a close-up, whose object has this xyxy box in its frame. None if it is not a picture."""
    bgr = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_REDUCED_COLOR_4) if jpeg else None
    if bgr is None:
        return None
    small = cv2.resize(bgr, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    lab = (cv2.cvtColor(small, cv2.COLOR_BGR2Lab) * (LIGHTNESS_WEIGHT * 100 / 255, 1, 1)).astype(np.float16)
    sides = max(box[2] - box[0], 1), max(box[3] - box[1], 1)
    left, top = (SIDE // 2 - max(round(CORE * SIDE / 2 * side / max(sides)), 1) for side in sides)
    return Colours(lab[top : SIDE - top, left : SIDE - left].reshape(-1, 3), lab.reshape(-1, 3))


def look_different(a: Colours | None, b: Colours | None) -> bool:
    """Whether the pictures show two objects. A missing picture is no evidence of that."""
    if a is None or b is None:
        return False
    return _odd_share(a.core, b.whole) >= ODD_SHARE or _odd_share(b.core, a.whole) >= ODD_SHARE


def _odd_share(core: Array, whole: Array) -> float:
    from scipy.spatial.distance import cdist

    return float((cdist(core, whole, "sqeuclidean").min(1) > ODD_DISTANCE**2).mean())
