"""Paints packed looks onto model inputs, and hands each detection back to the look that it came from."""

from collections.abc import Callable, Sequence

import numpy as np

from foveate.attention.bids import FOUND, Crops, joined
from foveate.boxes import Array, Boxes, Size, areas, shared_areas

BATCH = 32
OWN_SHARE = 0.75
"""A detection needs this share of its area in one look. One that spans several is an artefact of the mosaic."""


def detect_crops(parts: Sequence[Crops], size: Size, pad: int, detect: Callable[[Array], list[Boxes]]) -> Array:
    """Paint the crops into inputs of this `size` and `pad` grey, run `detect`, and return its boxes as FOUND rows."""
    grants = np.concatenate([part.grants for part in parts])
    pictures = [p for part in parts for p in np.split(part.pixels, 3 * part.grants["size"].prod(1).cumsum())[:-1]]
    places = np.column_stack([grants["xy"], grants["xy"] + grants["size"]])
    calls = [np.flatnonzero(grants["call"] == call) for call in np.unique(grants["call"])]
    results = [np.zeros(0, FOUND)]
    for first in range(0, len(calls), BATCH):
        batch = calls[first : first + BATCH]
        canvases = np.full((len(batch), size[1], size[0], 3), pad, np.uint8)
        for canvas, rows in zip(canvases, batch, strict=True):
            for row, (x0, y0, x1, y1) in zip(rows.tolist(), places[rows].tolist(), strict=True):
                canvas[y0:y1, x0:x1] = pictures[row].reshape(y1 - y0, x1 - x0, 3)
        for boxes, rows in zip(detect(canvases), batch, strict=True):
            looks, own = np.nonzero(
                shared_areas(places[rows], boxes.xyxy) > OWN_SHARE * np.maximum(areas(boxes.xyxy), 1)
            )
            source, found = grants[rows[looks]], np.zeros(len(own), FOUND)
            found["camera"], found["look"] = source["camera"], source["look"]
            found["xyxy"] = boxes.xyxy[own] - np.tile(source["xy"], 2)
            found["score"], found["label"] = boxes.score[own], boxes.label[own]
            results.append(found)
    return joined(results)
