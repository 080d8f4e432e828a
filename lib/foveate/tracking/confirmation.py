"""Decides when a tentative track is an object of its own, and when it is a lost track's object come back."""

import numpy as np

from foveate.boxes import Array, Boxes, Size, areas
from foveate.tracking.association import assign, likelihood_ratios
from foveate.tracking.pairs import greatest, touching
from foveate.tracking.tracks import has_moved
from foveate.tuning import Tuning


def overlaps(tracks: Array, rows: Array, wrap: int) -> Array:
    """How far each of these rows lies in or around a surer track of its class, from 0 to 1."""
    own, others, shared = touching(tracks["xyxy"][rows], tracks["xyxy"], wrap)
    area, sureness = areas(tracks["xyxy"]), tracks["mean_score"] + tracks["confirmed"]
    surer = (sureness[others] > sureness[rows[own]]) & (tracks["shown"] | (tracks["steps"] == 0))[others]
    nested = (shared / np.minimum(area[rows[own]], area[others])) ** 2
    return greatest(own, nested * surer * (tracks["label"][others] == tracks["label"][rows[own]]), len(rows))


def confidence(tracks: Array, min_size: float, tuning: Tuning) -> Array:
    """How sure it is that each track in a video is a real object of its own, on the scale of the detector's scores.

    It is the mean score, less a share that shrinks as detections repeat. Most false detections stand still, and
    many of them are small. One that overlaps a surer track is often a part of that object, or of a pair, and
    one that the frame's edge cuts off is hard to tell.
    """
    repeated = tracks["hits"] / (tracks["hits"] + tuning.first_doubt * (1 - tracks["mean_score"]))
    smallness = np.minimum((tuning.small_share * min_size) ** 2 / areas(tracks["xyxy"]), 0.6)
    real = np.where(has_moved(tracks), 1, tuning.still_factor / (1 + smallness))
    partial = np.maximum(tracks["overlap"], tracks["at_edge"].any(1) / 2) * ~tracks["confirmed"]
    partial *= 1 - tracks["mean_score"] * repeated  # A sure detection that repeats overcomes this doubt.
    return np.minimum(tracks["mean_score"] * repeated * real * (1 - tuning.overlap_doubt * partial), 1)


def returning(
    tracks: Array, colours: Array, rows: Array, size: Size, wrap: int, tuning: Tuning
) -> tuple[Array, Array, Array]:
    """Compare these tentative rows with the confirmed tracks that have not been seen since they appeared.

    Returns the rows of such tracks, the tentative rows that are the same objects, and the young tentative rows that
    still may be. Those should wait, as an object that is just coming out of hiding does not yet look like itself.
    """
    new = tracks[rows]
    lost = np.flatnonzero(tracks["confirmed"] & (tracks["seen_s"] < new["born_s"].max()))
    found = Boxes(new["xyxy"], new["confidence"], new["label"])
    old, young, evidence = likelihood_ratios(tracks[lost], colours[lost], found, colours[rows], size, wrap, tuning)
    apart = tracks["seen_s"][lost[old]] < new["born_s"][young]
    old, young, evidence = lost[old[apart]], rows[young[apart]], evidence[apart]
    # New objects mostly come in by the frame's edge, and a track that flow still follows has not lost its object.
    evidence += tuning.rejoin_bias * ~tracks["at_edge"][young].any(1)
    evidence += np.log1p(-0.9 * tracks["presence"][old] * tracks["followed"][old])
    likely = young[evidence > -tuning.rejoin_bias]
    waiting = likely[tracks["seen_s"][likely] - tracks["born_s"][likely] < tuning.rejoin_s]
    return *assign(old, young, evidence), waiting
