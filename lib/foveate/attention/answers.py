"""Reads the detector's answer to one camera's looks: the boxes in the frame, and which tracks the looks showed."""

from dataclasses import dataclass

import numpy as np

from foveate.attention.policy import Look
from foveate.attention.scene import Scene
from foveate.boxes import Array, Boxes, areas, centres, clipped, sides
from foveate.frame import Frame
from foveate.optics.view import View
from foveate.tracking.pairs import greatest, overlapping, touching
from foveate.tracking.tracker import Snapshot
from foveate.tracking.tracks import detection_probability, lengths

EDGE_PX = 1.5
"""A box this near its look's edge is cut off by it."""
REPEAT_IOU, OTHER_CLASS_IOU = 0.61, 0.75
"""Two detections that overlap by more than this are one object: if they have one class, and if they have two."""
OTHER_SCORE = 0.2
"""A weaker detection of a class that was not asked for tells nothing."""


@dataclass(slots=True)
class Request:
    """The looks of one tick, while the detector has them."""

    snapshot: Snapshot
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
    others: Boxes
    """The whole detections of classes that were not asked for."""


def detection_chances(
    scene: Scene, tracks_xyxy: Array, found: Boxes, looks_xyxy: Array, scale: Array, cut_off: Boxes
) -> tuple[Array, Array]:
    """The probability that one of these looks would find an unhidden object: at each track, and at each detection."""
    wrap = scene.lens.wrap
    xyxy = clipped(np.concatenate([tracks_xyxy, found.xyxy]), scene.grid.size, wrap)
    rows, looks, shared = touching(xyxy, looks_xyxy, wrap)
    whole = (shared > 0.95 * areas(xyxy)[rows]) | ((rows >= len(tracks_xyxy)) & (shared > 0.7 * areas(xyxy)[rows]))
    chance = detection_probability(
        lengths(xyxy) * greatest(rows, scale[looks] * whole, len(xyxy)), scene.model.detectable_px
    )
    rows, _, overlap = overlapping(tracks_xyxy, cut_off.xyxy, wrap)
    chance[rows[overlap > 0.5]] = 0  # A look's edge cut that detection off, so the object was not missed.
    return chance[: len(tracks_xyxy)], chance[len(tracks_xyxy) :]


def in_frame_pixels(scene: Scene, request: Request, rows: Array, wanted: Array) -> tuple[Boxes, Boxes, Boxes]:
    """The detections in the frame's pixels. `wanted` says for each label whether it was asked for.

    Returns those of such labels that are whole, each once, those that a look's edge cut off, and the other whole ones.
    """
    rows = rows[wanted[rows["label"]] | (rows["score"] >= OTHER_SCORE)]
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
    asked = wanted[boxes.label]
    whole = boxes[real & asked & ~cut]
    first, second, overlap = overlapping(whole.xyxy, whole.xyxy, wrap)
    limit = np.where(whole.label[first] == whole.label[second], REPEAT_IOU, OTHER_CLASS_IOU)
    repeats = second[(first < second) & (overlap > limit)]
    return (
        whole[np.bincount(repeats, minlength=len(whole)) == 0],
        boxes[real & asked & cut],
        boxes[real & ~asked & ~cut],
    )
