"""Decides a track's class from all its detections. A van can be a car in one look and a truck in the next."""

import numpy as np

from foveate.boxes import Array


def vote(tracks: Array, labels: Array, weights: Array) -> None:
    """Give each track one more vote, in place. A class that is new to a track takes the place of its weakest."""
    rows, known = np.arange(len(tracks)), (tracks["candidates"] == labels[:, None]) & (tracks["votes"] > 0)
    place = np.where(known.any(1), known.argmax(1), tracks["votes"].argmin(1))
    tracks["votes"][rows, place] = tracks["votes"][rows, place] * known.any(1) + weights
    tracks["candidates"][rows, place] = labels
    tracks["label"] = tracks["candidates"][rows, tracks["votes"].argmax(1)]
