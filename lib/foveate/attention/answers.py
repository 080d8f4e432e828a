"""Reads the detector's answer to one camera's looks: the boxes in the frame, and which tracks the looks showed."""

from dataclasses import dataclass

import numpy as np

from foveate.attention.policy import Look
from foveate.attention.scene import Scene
from foveate.boxes import Array, Boxes, areas, centres, clipped, sides
from foveate.frame import Frame
from foveate.optics.view import View
from foveate.tracking.pairs import greatest, overlapping, touching
from foveate.tracking.tracker import Moment

EDGE_PX = 1.5
"""A box this near its look's edge is cut off by it."""
SEEN_ZOOM = 1.2
"""A track that was shown smaller than this many times the least detectable size was not really looked at."""
REPEAT_IOU, OTHER_CLASS_IOU = 0.61, 0.75


@dataclass(slots=True)
class Request:
    """The looks of one tick, while the detector has them."""

    moment: Moment
    looks: dict[int, Look]
    views: dict[int, View]
    stale: bool = False
    """They were cut from an earlier view."""


@dataclass(frozen=True, slots=True)
class Sightings:
    """What an answer taught: the detections in their frame, the tracks that they went to, the places examined."""

    frame: Frame
    found: Boxes
    ids: Array
    examined_xyxy: Array


def examined_tracks(scene: Scene, tracks_xyxy: Array, looks_xyxy: Array, scale: Array, cut_off: Boxes) -> Array:
    """Which tracks these looks showed whole and large enough, so that not finding them counts."""
    wrap = scene.lens.wrap
    in_frame = clipped(tracks_xyxy, scene.grid.size, wrap)
    rows, looks, shared = touching(in_frame, looks_xyxy, wrap)
    shown_px = sides(tracks_xyxy).max(1) * greatest(
        rows, scale[looks] * (shared > 0.95 * areas(in_frame)[rows]), len(in_frame)
    )
    rows, _, overlap = overlapping(tracks_xyxy, cut_off.xyxy, wrap)
    glimpsed = greatest(rows, overlap, len(in_frame)) > 0.3
    return (shown_px > SEEN_ZOOM * scene.model.detectable_px) & ~glimpsed


def in_frame_pixels(scene: Scene, request: Request, rows: Array) -> tuple[Boxes, Boxes]:
    """The detections in the frame's pixels: the whole ones, each once, and those cut off by a look's edge."""
    size, wrap = scene.grid.size, scene.lens.wrap
    rows = rows[np.argsort(-rows["score"], kind="stable")]
    xyxy, limits, slack = np.zeros((len(rows), 4)), np.zeros((len(rows), 4)), np.zeros((len(rows), 1))
    for n in np.unique(rows["look"]).tolist():
        own, view = rows["look"] == n, request.views[n]
        limits[own, 2:], slack[own] = view.size, 3 * EDGE_PX / request.looks[n].scale
        xyxy[own] = view.to_source(rows["xyxy"][own].clip(0, view.size * 2))
    at_edge = (rows["xyxy"] - limits) * (1, 1, -1, -1) < EDGE_PX
    at_border = (xyxy - (0, 0, *size)) * (1, 1, -1, -1) < slack
    at_border[:, ::2] &= not wrap
    cut = (at_edge & ~at_border).any(1)
    column, row = (centres(xyxy) / scene.grid.cell_wh).astype(int).T
    shape = scene.masked.shape
    real = (sides(xyxy) >= 1).all(1) & ~scene.masked[row.clip(0, shape[0] - 1), column % shape[1]]
    boxes = Boxes(xyxy, rows["score"].astype(float), rows["label"].astype(np.int64))
    whole = boxes[real & ~cut]
    first, second, overlap = overlapping(whole.xyxy, whole.xyxy, wrap)
    limit = np.where(whole.label[first] == whole.label[second], REPEAT_IOU, OTHER_CLASS_IOU)
    repeats = second[(first < second) & (overlap > limit)]
    return whole[np.bincount(repeats, minlength=len(whole)) == 0], boxes[real & cut]
