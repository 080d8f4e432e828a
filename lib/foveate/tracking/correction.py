"""What a detection teaches the track that it belongs to."""

import numpy as np

from foveate.boxes import Array, Boxes, Size, around, centres, sides
from foveate.tracking import legs
from foveate.tracking.association import box_variance, offsets
from foveate.tracking.classes import vote
from foveate.tracking.tracks import SIZE_VARIANCE, TRACK, cut_by_edge, lengths, visible_parts
from foveate.tuning import Tuning

CLEAR_PX = 100.0
"""An object shows what it is better the more pixels it has, up to this length."""
CUT_VOTE = 0.25
"""The share of its vote that is left to a detection which the frame's edge cuts off."""
LEAST_WEIGHT = 0.3
"""A first detection counts as this share of a look, however small it was shown."""
OUTLYING = 4.0
"""An error of over this many times a detection's variance is put down to flow."""
JUMP_LENGTHS = 0.5
"""A resting object that is detected this far away has not been resting."""
GROWTH_S, GROWTH_KEPT_S, MOST_GROWTH = 1.5, 4.0, 4.0
"""A slow object's growth is measured over the first time, and fades over the second. It is at most the third."""
FULL_SCORE = 0.4
"""A weaker detection lifts only a part of the doubt that an object is still there."""


def new_tracks(found: Boxes, chance: Array, time_s: float, size: Size, wrap: int, tuning: Tuning) -> Array:
    """A tentative track for each detection, without its id."""
    new = np.zeros(len(found), TRACK)
    new["xyxy"] = new["seen_xyxy"] = found.xyxy
    new["at_edge"] = cut_by_edge(found.xyxy, size, wrap)
    new["candidates"] = found.label[:, None]
    vote(new, found.label, _clarity(found, chance, new["at_edge"]))
    new["variance"] = box_variance(found.score, tuning)
    new["size_variance"] = SIZE_VARIANCE * new["variance"]
    new["mean_score"] = found.score
    new["born_s"] = new["seen_s"] = time_s
    new["looks"] = new["weight"] = np.maximum(chance, LEAST_WEIGHT)
    new["presence"] = new["hits"] = 1
    return new


def corrected(
    tracks: Array, found: Boxes, chance: Array, time_s: float, size: Size, wrap: int, tuning: Tuning
) -> Array:
    """These tracks after a Kalman update of position and size, each with its own detection."""
    xyxy, at_edge = visible_parts(tracks["xyxy"], size, wrap), cut_by_edge(found.xyxy, size, wrap)
    length, noise = lengths(xyxy), box_variance(found.score, tuning)
    offset_xy, resized = offsets(xyxy, found.xyxy, wrap), np.log(sides(found.xyxy) / sides(xyxy))
    gone = np.hypot(*offsets(tracks["seen_xyxy"], xyxy, wrap).T) / length
    sudden = (legs.lost_height(tracks, xyxy, found.xyxy) != 0) & ~at_edge.any(1)
    cut: Array = (at_edge | tracks["at_edge"]).any(1)

    # A detection far from the box means that flow lost the object. The frame's edge explains any change of size.
    variance = tracks["variance"] + np.maximum((offset_xy**2).sum(1) / length**2 / OUTLYING - noise, 0)
    size_variance = tracks["size_variance"] + cut * (resized**2).sum(1)
    gain, size_gain = variance / (variance + noise), size_variance / (size_variance + SIZE_VARIANCE * noise)
    xyxy = around(centres(xyxy) + gain[:, None] * offset_xy, sides(xyxy) * np.exp(size_gain[:, None] * resized))
    tracks["variance"], tracks["size_variance"] = variance * (1 - gain), size_variance * (1 - size_gain)
    tracks["hidden_legs"] = legs.hidden_after(tracks, -size_gain * resized[:, 1] * sudden, gone)

    # What is known of a fast object goes out of date by the way that it has gone, and not by the time.
    since_s = np.maximum(time_s - tracks["seen_s"], 1e-3)
    age_s = np.maximum(time_s - tracks["born_s"], since_s)
    course = offsets(tracks["seen_xyxy"], xyxy, wrap) / since_s[:, None]
    course = np.where(cut[:, None] & (tracks["followed"][:, None] > 0.5), tracks["velocity"], course)
    share = np.maximum(1 - np.exp(-since_s / tuning.memory_s - gone / 2), since_s / age_s) * (since_s > 1e-3)
    tracks["course"] += share[:, None] * (course - tracks["course"])
    tracks["travel"] += offset_xy * (gain / length)[:, None]
    tracks["rest_s"] *= np.hypot(*offset_xy.T) < JUMP_LENGTHS * length
    plain = ~(cut | sudden) * (1 - tracks["hidden"]) ** 4  # An object that comes out from behind another grows too.
    grown = size_gain * resized[:, 1] * plain / np.maximum(since_s, GROWTH_S / (1 + gone / since_s))
    tracks["growth"] = (tracks["growth"] * np.exp(-since_s / GROWTH_KEPT_S) + grown).clip(-MOST_GROWTH, MOST_GROWTH)

    vote(tracks, found.label, _clarity(found, chance, at_edge) * (1 - tracks["hidden"] / 2))
    weight = np.maximum(chance, found.score)
    tracks["weight"] = tracks["weight"] * tuning.memory**weight + weight
    tracks["mean_score"] += weight / tracks["weight"] * (found.score - tracks["mean_score"])
    tracks["looks"] += weight
    tracks["xyxy"] = tracks["seen_xyxy"] = xyxy
    tracks["at_edge"], tracks["seen_s"], tracks["unseen_s"] = at_edge, time_s, 0
    tracks["presence"] += (1 - tracks["presence"]) * np.minimum(found.score / FULL_SCORE, 1)
    tracks["drift"] *= 1 - chance
    tracks["hits"] += 1
    tracks["blinded"] = False
    return tracks


def _clarity(found: Boxes, chance: Array, at_edge: Array) -> Array:
    """The weight of each detection's vote for its class. One that is sure, large and whole counts most."""
    pixels = np.minimum(lengths(found.xyxy) / CLEAR_PX, 1)
    return found.score**2 * np.maximum(chance, found.score) * pixels * np.where(at_edge.any(1), CUT_VOTE, 1)
