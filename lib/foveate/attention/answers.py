"""Reads the detector's answer to one camera's looks: the boxes in the frame, and which tracks the looks showed."""

from dataclasses import dataclass

import numpy as np

from foveate.attention.policy import Look
from foveate.attention.scene import Scene
from foveate.attention.sizes import impossible
from foveate.boxes import Array, Boxes, areas, centres, clipped, sides
from foveate.frame import Frame
from foveate.optics.view import View
from foveate.tracking.pairs import greatest, overlapping, touching
from foveate.tracking.tracker import Snapshot
from foveate.tracking.tracks import detection_probability, lengths

EDGE_PX, BORDER_PX = 1.5, 4.5
"""In model pixels. A box this near its look's edge is cut off by it, unless it is within the second of the frame's."""
COARSE, FINER, ROOM = 1.9, 1.3, 0.1
"""A detection under this many times the size that the model detects is dropped if another look showed the same place,
with this share of its length around it, and so many times closer. Coarse boxes join neighbours and split people."""
REPEAT_IOU, OTHER_CLASS_IOU = 0.61, 0.75
"""Two detections that overlap by more than this are one object: if they have one class, and if they have two."""
HELD, FOUND_HELD = 0.95, 0.7
"""The share of a box that a look must hold to show its object: of a track's box, and of one that the look found."""
OTHER_SCORE = 0.2
"""A weaker detection of a class that was not asked for tells nothing."""
IMPOSSIBLE_SHARE = 0.65
"""A box of an impossible size scores at most this share of `min_score`: too little to be confirmed, but at the default
enough to go to the review, in case the pose is wrong."""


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


def shown_lengths(scene: Scene, xyxy: Array, looks_xyxy: Array, scale: Array, held: Array | float = HELD) -> Array:
    """Each box's length in model pixels, in the closest of these looks that holds this share of it. Else 0."""
    xyxy = clipped(xyxy, scene.grid.size, scene.lens.wrap)
    rows, looks, shared = touching(xyxy, looks_xyxy, scene.lens.wrap)
    return lengths(xyxy) * greatest(rows, scale[looks] * (shared > (held * areas(xyxy))[rows]), len(xyxy))


def detection_chances(
    scene: Scene, tracks_xyxy: Array, found: Boxes, looks_xyxy: Array, scale: Array, cut_off: Boxes
) -> tuple[Array, Array]:
    """The probability that one of these looks would find an unhidden object: at each track, and at each detection."""
    wrap, held = scene.lens.wrap, np.repeat((HELD, FOUND_HELD), (len(tracks_xyxy), len(found)))
    shown_px = shown_lengths(scene, np.concatenate([tracks_xyxy, found.xyxy]), looks_xyxy, scale, held)
    chance = detection_probability(shown_px, scene.model.detectable_px)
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
    xyxy, limits, scale = np.zeros((len(rows), 4)), np.zeros((len(rows), 4)), np.zeros(len(rows))
    for n in np.unique(rows["look"]).tolist():
        own, view = rows["look"] == n, request.views[n]
        limits[own, 2:], scale[own] = view.size, request.looks[n].scale
        xyxy[own] = view.to_source(rows["xyxy"][own].clip(0, view.size * 2))
    at_edge = (rows["xyxy"] - limits) * (1, 1, -1, -1) < EDGE_PX
    at_border = (xyxy - (0, 0, *size)) * (1, 1, -1, -1) < BORDER_PX / scale[:, None]
    at_border[:, ::2] &= not wrap
    cut = (at_edge & ~at_border).any(1)
    column, row = (centres(xyxy) / scene.grid.cell_wh).astype(int).T
    shape = scene.masked.shape
    real = (sides(xyxy) >= 1).all(1) & ~scene.masked[row.clip(0, shape[0] - 1), column % shape[1]]
    boxes = Boxes(xyxy, rows["score"].astype(float), rows["label"].astype(np.int64))
    asked = wanted[boxes.label]
    real &= ~_seen_better(scene, xyxy, scale, list(request.looks.values()))
    whole = boxes[real & asked & ~cut]
    if (wrong := impossible(scene, request.snapshot.frame.pose, whole)).any():
        whole.score[wrong] = np.minimum(whole.score[wrong], IMPOSSIBLE_SHARE * scene.camera.min_score)
        whole = whole[np.argsort(-whole.score, kind="stable")]
    first, second, overlap = overlapping(whole.xyxy, whole.xyxy, wrap)
    limit = np.where(whole.label[first] == whole.label[second], REPEAT_IOU, OTHER_CLASS_IOU)
    repeats = second[(first < second) & (overlap > limit)]
    return (
        whole[np.bincount(repeats, minlength=len(whole)) == 0],
        boxes[real & asked & cut],
        boxes[real & ~asked & ~cut],
    )


def _seen_better(scene: Scene, xyxy: Array, scale: Array, looks: list[Look]) -> Array:
    """Which of these detections, each made at its own scale, a closer look overrules."""
    length, wrap = lengths(xyxy), scene.lens.wrap
    with_room = clipped(xyxy + ROOM * np.outer(length, (-1, -1, 1, 1)), scene.grid.size, wrap)
    rows, holders, shared = touching(with_room, [look.xyxy for look in looks], wrap)
    holders_scale = np.array([look.scale for look in looks])[holders] * (shared > 0.99 * areas(with_room)[rows])
    closest = greatest(rows, holders_scale, len(xyxy))
    return (length * scale < COARSE * scene.model.detectable_px) & (closest > FINER * scale)
