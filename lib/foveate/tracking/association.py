"""Which detection belongs to which track."""

import numpy as np

from foveate.boxes import Array, Boxes, areas, centres, paired_areas, paired_iou, sides
from foveate.frame import Frame
from foveate.tracking.pairs import touching
from foveate.tracking.tracks import travelled

MATCH_IOU = 0.35
SAME_THING_IOU = 0.6
"""Above this, a detection of another class is still the same object: a van that was a car."""
GATE = 0.27
"""How far from its box a track is sought, in its own lengths, before doubt widens that."""
NEAR_SCORE = 0.25
REACH, EMERGED_SCORE = 2.0, 0.35
"""The same for an object that was moving and is now missed, if size and colours agree."""
OTHER_COLOURS, COLOUR_MERIT = 70.0, 0.5
"""The difference of colours, in grey levels, that makes it surely another object."""
CHROMA_WEIGHT = 3
_ACROSS, _DOWN = np.linspace(0.35, 0.65, 4), np.linspace(0.2, 0.8, 12)


def colours_of(frame: Frame, xyxy: Array) -> Array:
    """The mean Y, U and V of the upper and the lower middle of each box."""
    x = (xyxy[:, :1] + sides(xyxy)[:, :1] * _ACROSS).astype(int)[:, None] % frame.size[0]
    y = (xyxy[:, 1:2] + sides(xyxy)[:, 1:] * _DOWN).astype(int)[..., None].clip(0, frame.size[1] - 1)
    luma, *chroma = frame.planes
    samples = np.stack([luma[y, x], *(plane[y // 2, x // 2] * np.float32(CHROMA_WEIGHT) for plane in chroma)], 1)
    return samples.reshape(len(xyxy), 6, len(_ACROSS) * len(_DOWN) // 2).mean(-1)


def offsets(from_xyxy: Array, to_xyxy: Array, wrap: int) -> Array:
    """From centre to centre, the short way round a 360° frame."""
    offset = centres(to_xyxy) - centres(from_xyxy)
    if wrap:
        offset[..., 0] = (offset[..., 0] + wrap / 2) % wrap - wrap / 2
    return offset


def match(tracks: Array, xyxy: Array, examined: Array, found: Boxes, colours: Array, wrap: int) -> tuple[Array, Array]:
    """Rows of the tracks, which were at `xyxy`, and of their detections. The best pairs are made first.

    `examined` says which tracks were looked at, and `colours` are the detections' `colours_of`.
    """
    length = np.maximum(sides(xyxy).max(1), 1)
    gate = length * GATE * (1 + np.minimum(tracks["doubt"], 2) + (tracks["steps"] < 2))
    # Flow leaves a box behind where its object passes behind something. The object comes out on the other side.
    sought = tracks["confirmed"] & (examined | (tracks["misses"] > 0)) & travelled(tracks)
    reach = np.maximum(gate, REACH * length * sought)
    rows, columns, _ = touching(xyxy + np.outer(reach, (-1, -1, 1, 1)), found.xyxy, wrap)
    box, other = xyxy[rows], found[columns]

    overlap = paired_iou(box, other.xyxy, wrap)
    if (partial := tracks["partial"][rows]).any():  # What the frame's edge cut off was a part of what now holds it.
        overlap = np.maximum(overlap, partial * paired_areas(box, other.xyxy, wrap) / np.maximum(areas(box), 1) / 2)
    distance, resized = (
        np.hypot(*offsets(box, other.xyxy, wrap).T),
        abs(np.log(sides(other.xyxy).max(1) / length[rows])),
    )
    recoloured = np.sqrt(((tracks["colours"][rows] - colours[columns]) ** 2).mean(1)) / OTHER_COLOURS
    nearness = 1 - distance / gate[rows] - resized
    near = (nearness > 0) & (other.score > NEAR_SCORE)
    emerged = sought[rows] & (distance / reach[rows] + resized + recoloured < 1) & (other.score > EMERGED_SCORE)
    alike = (tracks["label"][rows] == other.label) | (overlap > SAME_THING_IOU)
    fits = alike & ((overlap > MATCH_IOU) | near | emerged)
    merit = overlap + 0.3 * (nearness + other.score + tracks["belief"][rows]) - COLOUR_MERIT * recoloured
    rows, columns, merit = rows[fits], columns[fits], merit[fits]
    order = np.argsort(-merit, kind="stable")
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return np.array(list(pairs), int), np.array(list(pairs.values()), int)
