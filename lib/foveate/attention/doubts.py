"""The looks at tracks: at those whose box is in doubt, and at those that may or may not be real."""

import numpy as np

from foveate.attention.framing import NONE, ease, framing, regions
from foveate.attention.scene import Scene
from foveate.attention.scrutiny import close_scales
from foveate.boxes import Array, areas, around, centres, sides
from foveate.tracking.pairs import most_shared
from foveate.tracking.tracks import LIKELY_SCORE, has_moved, lengths

AWAITED_SHARE = 0.9
"""A track needs no look while this share of its box is in one that is with the detector."""
HIDDEN_WORTH = 0.2
"""What a look at a hidden object is worth, beside one at an object in plain view."""
STANDING_S, MOST_OVERLAP, MOST_LOOKS = 0.3, 0.3, 8
"""A tentative track that has stood this long, and clear of others, gets up to so many looks to earn confirmation."""
MOST_SLACK = 0.2
"""In lengths. A look is widened by the error of its track's position, up to this."""


def doubted(scene: Scene, price: float, photo: bool) -> Array:
    """A region around each track, with the value of looking there."""
    tuning, tracks = scene.tuning, scene.tracker.tracks
    if scene.awaited and len(tracks):
        awaited = most_shared(tracks["xyxy"], [xyxy for xyxy, _ in scene.awaited], scene.lens.wrap)
        tracks = tracks[awaited < AWAITED_SHARE * areas(tracks["xyxy"])]
    if not len(tracks):
        return NONE
    earned = np.minimum(tracks["confidence"] / max(scene.camera.min_score, 1e-3), 1)
    real, presence = np.where(tracks["confirmed"], 1, earned**2), tracks["presence"]
    wrong_box = tuning.doubt * tracks["drift"] / (tracks["drift"] + tuning.tolerance**2 / 2)
    value = real * presence * (wrong_box + 1 - presence) + _undecided(scene, tracks, photo)
    value *= (1 - (1 - HIDDEN_WORTH) * tracks["hidden"]) * ~tracks["mistaken"]

    length_px = lengths(tracks["xyxy"])
    scale, margin_px = framing(scene, length_px, price * ease(tracks))
    if (close := tracks["waiting"] & tracks["unchecked"]).any():
        close &= ~has_moved(tracks) & (presence > 0.5)
        scale[close], margin_px[close] = close_scales(length_px[close]), tuning.margin * length_px[close]
        value[close] = np.maximum(value[close], 1)
    margin_px += length_px * np.minimum(np.sqrt(tracks["variance"]), MOST_SLACK)
    xyxy = around(centres(tracks["xyxy"]), sides(tracks["xyxy"]) + 2 * margin_px[:, None])
    return regions(xyxy, scale, value, np.where(tracks["confirmed"], "track", "confirm"))


def _undecided(scene: Scene, tracks: Array, photo: bool) -> Array:
    """What one more look at each tentative track is worth. That falls quickly with the looks that it has had."""
    tuning = scene.tuning
    value = tuning.confirm_gain * tracks["confidence"] * 2 / (1 + tracks["looks"] ** 2)
    # What is faint and does not move is nearly always clutter.
    value *= np.where(has_moved(tracks), 1, np.minimum(tracks["mean_score"] / LIKELY_SCORE, 1) ** 2)
    # In a still scene no other call would carry the few more looks that can confirm a standing object.
    promising = (tracks["mean_score"] * tuning.still_factor > scene.camera.min_score) & (tracks["looks"] < MOST_LOOKS)
    promising &= (tracks["rest_s"] > STANDING_S) & (tracks["overlap"] < MOST_OVERLAP)
    if photo:  # These are vehicles that wait to be found twice.
        promising |= tracks["mean_score"] >= scene.camera.min_score
    value = np.maximum(value, 1.1 * tuning.least_odds * promising)  # just enough to ask for a call
    wanted = ~tracks["confirmed"] & (tracks["looks"] < (1.5 if photo else np.inf))  # In a photo, a second look decides.
    return value * tracks["presence"] * wanted
