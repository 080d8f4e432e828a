"""The close look that something which has never moved gets before it is confirmed.

A detector can be sure that a hydrant is a person while it is small, and just as sure of the hydrant when it is large.
"""

import numpy as np

from foveate.attention.answers import shown_lengths
from foveate.attention.scene import Scene
from foveate.boxes import Array, Boxes, clipped
from foveate.tracking.pairs import greatest, overlapping
from foveate.tracking.tracks import lengths

CLOSE_PX, CLOSEST = 84.0, 3.0
"""A close look shows its object at this length in model pixels, but enlarges it by no more than this factor."""
PLAIN_PX = 48.0
"""An object that has this length, both in the frame and in a look, needs no closer one."""
NEARLY = 0.8
"""A look that comes this near to the zoom of a close one will do."""
SAME_IOU = 0.6
"""A detection that overlaps a track by this much says what the track is."""


def close_scales(length_px: Array) -> Array:
    return np.minimum(CLOSE_PX / length_px, CLOSEST)


def verdicts(
    scene: Scene, xyxy: Array, looks_xyxy: Array, scale: Array, found: Boxes, others: Boxes
) -> tuple[Array, Array]:
    """Which of these boxes the looks showed closely, and which of those are rather one of the `others`."""
    length = lengths(clipped(xyxy, scene.grid.size, scene.lens.wrap))
    needed_px = np.where(length < PLAIN_PX, NEARLY * length * close_scales(length), PLAIN_PX)
    close = shown_lengths(scene, xyxy, looks_xyxy, scale) >= needed_px
    own, other = (_best_scores(xyxy, each, scene.lens.wrap) for each in (found, others))
    return close, close & (other > np.maximum(own, scene.camera.min_score))


def _best_scores(xyxy: Array, found: Boxes, wrap: int) -> Array:
    rows, columns, overlap = overlapping(xyxy, found.xyxy, wrap)
    return greatest(rows, found.score[columns] * (overlap > SAME_IOU), len(xyxy))
