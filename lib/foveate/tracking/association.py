"""Which detection belongs to which track."""

import numpy as np

from foveate.boxes import Array, Boxes, areas, centres, iou, shared_areas, sides

MATCH_IOU = 0.35
SAME_THING_IOU = 0.6
"""Above this, a detection of another class is still the same object: a van that was a car."""
GATE = 0.27
"""How far from its box a track is sought, in its own lengths, before doubt widens that."""
NEAR_SCORE = 0.25


def offsets(from_xyxy: Array, to_xyxy: Array, wrap: int) -> Array:
    """From centre to centre, the short way round a 360° frame."""
    offset = centres(to_xyxy) - centres(from_xyxy)
    if wrap:
        offset[..., 0] = (offset[..., 0] + wrap / 2) % wrap - wrap / 2
    return offset


def match(tracks: Array, xyxy: Array, found: Boxes, wrap: int) -> tuple[Array, Array]:
    """Rows of the tracks, which were at `xyxy`, and of their detections. The best pairs are made first."""
    overlap, offset = iou(xyxy, found.xyxy, wrap), offsets(xyxy[:, None], found.xyxy[None], wrap)
    if (partial := tracks["partial"]).any():  # What the frame's edge cut off was a part of the box that now holds it.
        held = shared_areas(xyxy[partial], found.xyxy, wrap) / np.maximum(areas(xyxy[partial]), 1)[:, None]
        overlap[partial] = np.maximum(overlap[partial], held / 2)
    length = np.maximum(sides(xyxy).max(1), 1)[:, None]
    gate = length * GATE * (1 + np.minimum(tracks["doubt"], 2) + (tracks["steps"] < 2))[:, None]
    nearness = 1 - np.hypot(offset[..., 0], offset[..., 1]) / gate - abs(np.log(sides(found.xyxy).max(1) / length))
    alike = (tracks["label"][:, None] == found.label) | (overlap > SAME_THING_IOU)
    rows, columns = np.nonzero(alike & ((overlap > MATCH_IOU) | ((nearness > 0) & (found.score > NEAR_SCORE))))
    merit = overlap[rows, columns] + 0.3 * (nearness[rows, columns] + found.score[columns] + tracks["belief"][rows])
    order = np.argsort(-merit, kind="stable")
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return np.array(list(pairs), int), np.array(list(pairs.values()), int)
