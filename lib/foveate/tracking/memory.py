"""A tracker's tables as plain data, which JSON can hold and later releases can read.

Columns are stored by name. One that a later release adds starts at zero, and one that it drops is ignored.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np

from foveate.boxes import Array
from foveate.tracking import flow
from foveate.tracking.colours import BINS
from foveate.tracking.tracks import TRACK

Memory = dict[str, Any]
_TEMPLATE = np.s_[:, flow.BORDER : -flow.BORDER, flow.BORDER : -flow.BORDER]


def packed(tracks: Array, patches: Array, colours: Array, class_names: Sequence[str]) -> Memory:
    """Of each track's patches, only the picture of its last detection is kept."""
    return {
        "columns": {name: tracks[name].tolist() for name in TRACK.names or ()},
        "classes": {str(label): class_names[label] for label in np.unique(tracks["candidates"]).tolist()},
        "pictures": _text(patches[:, flow.DETECTED]),
        "colours": _text(255 * colours),
    }


def unpacked(memory: Memory, class_names: Sequence[str]) -> tuple[Array, Array, Array]:
    """The tracks, their patches and their colours. A class that the model no longer has gets the label -1."""
    tracks = np.zeros(len(memory["columns"]["id"]), TRACK)
    for name in memory["columns"].keys() & set(TRACK.names or ()) if len(tracks) else ():
        tracks[name] = memory["columns"][name]
    labels = {
        int(old): class_names.index(name) if name in class_names else -1 for old, name in memory["classes"].items()
    }
    for name in "label", "candidates":
        tracks[name] = np.vectorize(labels.get, [int])(tracks[name])
    tracks["votes"] *= tracks["candidates"] >= 0
    pictures = _bytes(memory["pictures"]).reshape(-1, *flow.PATCHES[1:])
    patches = np.full((len(tracks), *flow.PATCHES), flow.EVEN_WEIGHT, np.float32)
    patches[:, flow.DETECTED] = patches[:, flow.LAST] = pictures
    patches[:, flow.TEMPLATE, : flow.SIDE, : flow.SIDE] = pictures[_TEMPLATE]
    return tracks, patches, _bytes(memory["colours"]).reshape(-1, BINS) / np.float32(255)


def _text(values: Array) -> str:
    return b64encode(np.rint(values).clip(0, 255).astype(np.uint8).tobytes()).decode()


def _bytes(text: str) -> Array:
    return np.frombuffer(b64decode(text), np.uint8)
