"""Moves tracks from one frame to the next, and works out how uncertain that leaves them."""

import math

import numpy as np

from foveate.boxes import Array, Size, areas, around, centres, sides
from foveate.frame import Frame
from foveate.saliency.cues import Cues
from foveate.tracking import flow
from foveate.tracking.pairs import touching
from foveate.tracking.tracks import (
    IN_VIEW,
    REST_S,
    REST_SPEED,
    SIZE_VARIANCE,
    edge_gaps,
    has_moved,
    lengths,
    went_behind,
)
from foveate.tuning import Tuning

UNCHANGED, COVERED = 0.85, 0.2
"""The correlation at which a resting object's picture is the same, and the share of its surroundings that must have
changed for something else to be in front of it."""
NEW_SPEED, SPEED_CHANGE = 6.0, 2.0
"""In lengths a second. Flow searches as far as a new object could go, or a known one stray from its velocity."""
HIDDEN_S, AWAY_S = 600.0, 60.0
"""The longest that a resting object is waited for while something covers it, and while the camera looks away."""
LONGEST_STEP_S = 1.0
"""No velocity holds for longer than this across a gap in the frames."""
MOST_GROWTH = 0.3
"""The largest share of its distance that an object may cover towards the camera in one step."""
COASTING_S = 1.0
"""An object that has been lost inside the frame for this long may have stopped, so its box goes no further."""
PAUSE_S = 0.5
"""An object that has stood for this long when it grows dark is taken to be at rest."""
GONE = 0.1
"""Below this presence, a box holds only what its object went behind, so flow no longer follows it."""
RESTING_MISMATCH = 0.35
"""The share of the usual mismatch that a resting object is allowed, or one that passes would take its box along."""
SURE_MATCH, LEAVING_SPEED = 0.9, 3 * REST_SPEED
"""A covered object has left its place if flow is this sure of it, at so many lengths a second."""
LONGEST_LESSON_S = 0.3
"""One frame renews a template by no more than this time would."""
STRAYED, NEARLY_RESTING = 0.15, 0.9
"""A box that is this many lengths from its last detection gets only this share of the way to resting."""
SIZE_DRIFT = 2.0
"""The variance of a box's log size grows this many times as fast as that of its position."""
IDLE_WEAR, UNCHANGED_WEAR = 0.2, 0.003
"""Each second wears a box as much as so many lengths of travel: as a rule, and while its picture is the same."""
LEAST_SLIP, MOST_SLIP = 0.4, 2.4
"""In lengths a second: how fast a box that flow does not follow parts from an object that stood, and a fast one."""
GROWTH_DOUBT = 0.25
"""The variance of its log size that a box gains for each unit by which that grows."""


def picture_of(frame: Frame, wrap: int) -> tuple[Array, flow.Layout]:
    """The first arguments of the flow kernels. They compile once, for read-only arrays like the object store's."""
    luma = frame.planes[0][: frame.stored[1]]
    luma.flags.writeable = False
    return luma, (frame.stored[0], bool(wrap), *frame.zoom)


def remember(frame: Frame, wrap: int, xyxy: Array, patches: Array, rows: Array, kept: Array) -> None:
    """See `flow.remember`. A resting object is compared in the sub stream, which every frame has."""
    flow.remember(*picture_of(frame, wrap), xyxy, patches, rows, kept)
    if frame.periphery:
        flow.retake(*picture_of(frame.periphery, wrap), xyxy, patches, rows)


def hidden_shares(xyxy: Array, others_xyxy: Array, wrap: int) -> Array:
    """The share of each box that lies behind the others. Of two objects, the one whose foot is lower is in front."""
    rows, others, shared = touching(xyxy, others_xyxy, wrap)
    in_front = others_xyxy[others, 3] > xyxy[rows, 3]
    return np.minimum(np.bincount(rows, shared * in_front, len(xyxy)) / np.maximum(areas(xyxy), 1), 1)


def predict(
    tracks: Array, patches: Array, frame: Frame, gap_s: float, dark: Array, cues: Cues, wrap: int, tuning: Tuning
) -> None:
    """Move the tracks to this frame, in place. They have already moved with the ground.

    `dark` says which of them lie where the frame could not show an object, as in darkness or glare.
    """
    step_s, picture = min(gap_s, LONGEST_STEP_S), picture_of(frame, wrap)
    xyxy, away = np.array(tracks["xyxy"]), tracks["in_view"] < IN_VIEW / 2
    tracks["rest_s"][dark & (tracks["rest_s"] > PAUSE_S) & (tracks["rest_s"] < REST_S)] = REST_S
    length, resting = lengths(xyxy), tracks["rest_s"] >= REST_S
    hidden = np.where(dark, 1, hidden_shares(xyxy, xyxy[tracks["shown"] & tracks["confirmed"]], wrap))
    # One who stands inside the box of a parked lorry is not hidden by it, if the detector finds them there.
    just_seen, standing = frame.time_s - tracks["seen_s"] < gap_s + 1e-6, ~has_moved(tracks)
    tracks["hidden_when_seen"] = np.where(just_seen, hidden, tracks["hidden_when_seen"])
    hidden = np.where(away, 1, np.maximum(hidden - standing * tracks["hidden_when_seen"], 0))

    # A resting object stays where it is while its picture is the same, and while something else covers it.
    unchanged, covered = np.zeros(len(tracks), bool), resting & (dark | away)
    if len(rows := np.flatnonzero(resting & ~covered)):
        correlation, changed = flow.compare(*picture_of(frame.coarse, wrap), tracks["seen_xyxy"][rows], patches, rows).T
        unchanged[rows], covered[rows] = correlation > UNCHANGED, (correlation <= UNCHANGED) & (changed > COVERED)
        if cues.shift is not None:  # Parallax changes the surroundings too.
            covered[rows] &= tracks["hidden"][rows] == 1
        xyxy[unchanged] = tracks["seen_xyxy"][unchanged]

    # The track of a late answer has further to catch up, and any new track's speed is unknown.
    new, age_s = tracks["steps"] == 0, frame.time_s - tracks["born_s"]
    span_s = np.where(new, np.minimum(np.maximum(age_s, step_s), LONGEST_STEP_S), step_s)
    free = ~unchanged * bool(tuning.flow)
    # At a steady speed over the ground, an object that comes some factor nearer grows by that factor in the picture,
    # and its speed there by the square. The step itself is made at the speed halfway.
    nearer = 1 / (1 - (tracks["growth"] * step_s * tracks["followed"] * free).clip(-MOST_GROWTH, MOST_GROWTH))
    xyxy = around(centres(xyxy), sides(xyxy) * nearer[:, None])
    _speed_up(tracks, nearer)
    stopped = (tracks["lost_s"] > COASTING_S) & went_behind(tracks, frame.size, wrap)
    tracks["velocity"][stopped] = 0
    move_xy, followed = flow.follow(
        *picture,
        xyxy,
        tracks["velocity"] * (step_s * free)[:, None],
        length * span_s * np.where(new, NEW_SPEED, SPEED_CHANGE),
        (1 - hidden**4) * free * (tracks["presence"] > GONE) * ~tracks["blinded"],
        patches,
        tuning.lost_mismatch * np.where(resting, RESTING_MISMATCH, 1),
        tuning.flow_prior,
        1 - math.exp(-min(step_s, LONGEST_LESSON_S) / tuning.memory_s),
        cues.gain,
    )
    followed[unchanged] = 1
    covered &= (followed < SURE_MATCH) | (np.hypot(*move_xy.T) < LEAVING_SPEED * length * step_s)
    xyxy[covered] = tracks["seen_xyxy"][covered]
    move_xy[covered] = followed[covered] = tracks["velocity"][covered] = tracks["course"][covered] = 0

    measured = np.where(tracks["hits"][:, None] > 1, tracks["course"], tracks["velocity"])
    measured += followed[:, None] * (move_xy / span_s[:, None] - measured)
    moved = np.hypot(*move_xy.T) / length
    gain = np.maximum(1 - np.exp(-step_s / tuning.velocity_s - moved), span_s / np.maximum(age_s, span_s))
    tracks["velocity"] += gain[:, None] * (measured - tracks["velocity"])
    _speed_up(tracks, nearer)
    tracks["growth"] *= nearer
    tracks["xyxy"] = xyxy + np.tile(move_xy, 2)
    tracks["travel"] += move_xy / length[:, None]
    tracks["followed"], tracks["hidden"] = followed, np.maximum(hidden * ~unchanged, covered)
    tracks["unchanged"], tracks["blinded"] = unchanged, (tracks["blinded"] | dark) & ~unchanged
    tracks["steps"] += 1

    slow = unchanged | (np.hypot(*tracks["velocity"].T) < REST_SPEED * length * np.where(resting, 2, 1))
    tracks["rest_s"] = np.where(slow, tracks["rest_s"] + step_s * followed, tracks["rest_s"] * (1 - followed))
    # It rests only once it has been detected where it stopped.
    strayed = np.hypot(*(centres(tracks["xyxy"]) - centres(tracks["seen_xyxy"])).T) > STRAYED * length
    tracks["rest_s"] = np.minimum(tracks["rest_s"], np.where(strayed & ~resting, NEARLY_RESTING * REST_S, np.inf))
    _add_uncertainty(tracks, xyxy, moved, unchanged, gap_s, frame.size, tuning)
    if cues.shift is not None:  # A picture hardly changes with its scale, and an object may keep pace with the camera.
        zoomed = GROWTH_DOUBT * abs(math.hypot(*cues.shift[0, :2]) - 1) * unchanged
        tracks["size_variance"] += zoomed
        tracks["drift"] += zoomed

    # Time counts for little against an object that stands hidden or unchanged, and the less, the longer it has stood.
    rate = np.where(covered | unchanged, np.maximum(1 / (1 + tracks["rest_s"] ** 2), tuning.lost_s / HIDDEN_S), 1)
    tracks["unseen_s"] = np.where(unchanged, 0, tracks["unseen_s"] + rate * gap_s)
    rate += away * np.where(resting, tuning.lost_s / AWAY_S, cues.shift is None)  # One who walked out is soon given up.
    # What rests waits for the light however long that takes, and outlasts a gap in the frames until it is looked at.
    tracks["lost_s"] += np.where(resting, np.minimum(rate * gap_s, tuning.lost_s / 3) * (away | ~dark), rate * gap_s)


def _speed_up(tracks: Array, factor: Array) -> None:
    for name in "velocity", "course":
        tracks[name] *= factor[:, None]


def _add_uncertainty(
    tracks: Array, before_xyxy: Array, moved: Array, unchanged: Array, gap_s: float, size: Size, tuning: Tuning
) -> None:
    """Flow drifts with each length that it has `moved`, and slips for as long as it does not follow its object."""
    step_s = min(gap_s, LONGEST_STEP_S)
    wear = moved + step_s * np.where(unchanged, UNCHANGED_WEAR, IDLE_WEAR)
    slip = gap_s * (1 - tracks["followed"]) * np.minimum(LEAST_SLIP + moved / step_s, MOST_SLIP)
    drift = tuning.drift * wear + tuning.slip * slip
    unmeasured = (tracks["hits"] == 1) * moved  # It takes two detections to know how fast an object grows.
    size_drift = SIZE_DRIFT * tuning.drift * (wear + 2 * unmeasured)
    size_drift += GROWTH_DOUBT * abs(tracks["growth"]) * step_s * ~unchanged
    if len(rows := np.flatnonzero(tracks["at_edge"].any(1))):  # As it leaves the edge, more of it comes into view.
        share = tracks["at_edge"][rows] / np.tile(sides(before_xyxy[rows]), 2)
        before, after = (
            (edge_gaps(at[rows], size, 0) * share).max(1).clip(0, 1) for at in (before_xyxy, tracks["xyxy"])
        )
        revealed = np.maximum(after**2 - before**2, 0)
        drift[rows] += revealed / SIZE_VARIANCE
        size_drift[rows] += revealed
    tracks["variance"] = np.minimum(tracks["variance"] + drift, np.where(unchanged, tuning.box_noise**2, np.inf))
    tracks["size_variance"] += size_drift
    tracks["drift"] += drift + size_drift / SIZE_VARIANCE
