"""One camera's tracks: carried by flow between looks, and corrected by the detector's answers."""

from dataclasses import dataclass

import cv2
import numpy as np

from foveate.boxes import Array, Boxes, areas, around, centres, clipped, paired_iou, shifted, sides
from foveate.frame import Frame
from foveate.saliency.cues import Cues
from foveate.tracking import flow
from foveate.tracking.association import colours_of, match, offsets
from foveate.tracking.pairs import most_shared
from foveate.tracking.sizes import Sizes, rezoomed
from foveate.tracking.tracks import BELIEVED, FIRST_TRUST, TRACK, clearance, confirm, rescore

MOST_TRACKS = 2000

# A track's life.
BIRTH_SCORE, FAINTEST = 0.08, 0.02
RISE, FALL = 0.6, 0.22
"""Belief follows later scores up quickly and down slowly."""
MISSED, MISSED_WITH_EXCUSE, UNCHANGED = 0.6, 0.75, 0.12
"""A miss counts for less behind another object, or where the picture is the one in which it was found."""
LIVES, CONFIRMED_LIVES = 3, 6

# What adds to doubt: each length moved (more so in a crowd), each second, and looking unlike the template.
DOUBT_A_LENGTH, DOUBT_IN_CROWD, DOUBT_A_SECOND = 0.23, 0.18, 0.03
DOUBT_BY_MISMATCH, USUAL_MISMATCH = 2.2, np.array([0.28, 0.36])
DOUBT_WHEN_GONE, GONE_DOUBT = 0.5, 1.2
AFTER_A_CUT = 0.2
"""A box that has changed this much with the view fades at once, and ends unless a look soon finds its object."""
SPEED_GAIN, COLOUR_RATE = 0.27, 0.3

# The Kalman filter's process noise, in the variance of a good sighting.
PLACE_NOISE, SIZE_NOISE, LEAST_NOISE, LOST_NOISE = 8.5, 2.0, 0.05, 2.8
GOOD_SCORE = 0.7
GROWN, ALONE = 0.35, 0.02
LOST_IOU, APART_IOU = 0.43, 0.15
AT_EDGE, PARTIAL_PRECISION = 0.06, 0.2


@dataclass(slots=True)
class Moment:
    """The frame that looks were cut from and the tracks as they were then, kept until the answer comes."""

    frame: Frame
    ids: Array
    xyxy: Array
    hits: Array
    shift: Array | None = None
    """The ground's movement since."""


class Tracker:
    def __init__(self, min_score: float, first_id: int = 1, flows: bool = True) -> None:
        self.tracks = np.zeros(0, TRACK)
        self.sizes = Sizes()
        self.wrap = 0
        self._appearance = np.zeros((0, *flow.APPEARANCE), np.float32)
        self._min_score, self._next_id, self._flows = min_score, first_id, flows
        self._size, self._time_s = (0, 0), 0.0

    def moment(self, frame: Frame) -> Moment:
        return Moment(frame, self.tracks["id"].copy(), self.tracks["xyxy"].copy(), self.tracks["hits"].copy())

    def advance(self, frame: Frame, cues: Cues) -> None:
        """Move every track to this frame."""
        gap_s, last_size = frame.time_s - self._time_s, self._size
        self._size, self._time_s = frame.size, frame.time_s
        if frame.still:
            self._keep(np.zeros(len(self.tracks), bool))
        if not len(tracks := self.tracks):
            return
        if cues.new_view:  # Perhaps only the lamp or the resolution changed: a look decides.
            tracks["xyxy"] *= np.tile(np.divide(frame.size, last_size), 2)
            tracks["doubt"] += 3
            tracks["misses"] = 1
        if cues.light:
            self._appearance[:, flow.TEMPLATE :] = self._appearance[:, flow.TEMPLATE :] * cues.light[0] + cues.light[1]
        xyxy = np.array(shifted(tracks["xyxy"], cues.shift))
        start, length, elapsed_s = xyxy[:, :2].copy(), sides(xyxy).max(1), min(gap_s, 1.0)
        if self._flows and elapsed_s > 0:
            expected, pace = tracks["velocity"] * elapsed_s, 2 * (1 - 0.5 ** (elapsed_s / 0.1))
            # A track born of a late answer has further to catch up. The search widens with that, and while a
            # track's speed is unknown.
            newborn = (tracks["steps"] == 0) & (tracks["hits"] == 1)
            span_s = np.where(newborn, np.clip(frame.time_s - tracks["seen_s"], elapsed_s, 1), elapsed_s)
            reach = np.where(tracks["steps"] < 2, 2, 1) * np.round(40 * span_s).clip(3, 12).astype(np.int64)
            mismatch = flow.follow(*self._picture(frame), xyxy, expected, reach, self._appearance, pace)
            tracks["steps"] += 1
            gain = np.maximum(SPEED_GAIN * pace, 1 / tracks["steps"])[:, None]
            tracks["velocity"] += gain * (xyxy[:, :2] - start - expected) / span_s[:, None]
            tracks["doubt"] += DOUBT_BY_MISMATCH * elapsed_s * np.maximum(mismatch - USUAL_MISMATCH, 0).sum(1)
            tracks["changed"] = mismatch[:, 1]
            if cues.new_view:
                tracks["belief"][tracks["changed"] > AFTER_A_CUT] *= 0.12
            tracks["doubt"] += DOUBT_WHEN_GONE * elapsed_s * ((tracks["misses"] > 0) & (tracks["changed"] > UNCHANGED))
        move = (xyxy[:, :2] - start) / length[:, None]
        tracks["travel"] += move
        tracks["doubt"] += np.hypot(*move.T) * (DOUBT_A_LENGTH + DOUBT_IN_CROWD * tracks["crowding"])
        tracks["doubt"] += min(DOUBT_A_SECOND * gap_s, 1)
        tracks["xyxy"] = xyxy
        self._settle()

    def correct(self, moment: Moment, found: Boxes, examined: Array) -> Array:
        """Apply the detections of an earlier moment, and return the id that each one went to (0 for none).

        `examined` says which of the moment's tracks were looked at well enough that not finding them counts.
        """
        tracks = self.tracks
        # Tracks born since that moment may be the same objects, so they take part where they would have been.
        back = None if moment.shift is None else cv2.invertAffineTransform(moment.shift)
        then, missed = np.array(shifted(tracks["xyxy"], back)), np.zeros(len(tracks), bool)
        then -= np.tile(tracks["velocity"], 2) * (self._time_s - moment.frame.time_s)
        _, rows, earlier = np.intersect1d(tracks["id"], moment.ids, assume_unique=True, return_indices=True)
        missed[rows] = examined[earlier]
        # So do those that another answer has corrected since, or that correction would be made twice.
        same = tracks["hits"][rows] == moment.hits[earlier]
        then[rows[same]] = moment.xyxy[earlier[same]]

        colours = colours_of(moment.frame, found.xyxy)
        rows, matches = match(tracks, clipped(then, self._size, self.wrap), missed, found, colours, self.wrap)
        ids, missed[rows] = np.zeros(len(found), np.int64), False
        ids[matches] = tracks["id"][rows]
        if len(rows):
            self._hit(moment, rows, then[rows], found[matches])
            tracks["colours"][rows] += COLOUR_RATE * (colours[matches] - tracks["colours"][rows])
        if missed.any():
            covered = most_shared(then[missed], found.xyxy[found.score > BELIEVED], self.wrap)
            excused = (covered > 0.3 * areas(then[missed])) | (tracks["changed"][missed] < UNCHANGED)
            tracks["belief"][missed] *= np.where(excused, MISSED_WITH_EXCUSE, MISSED)
            tracks["doubt"][missed] *= 0.7
            tracks["misses"][missed] += 1
        if len(new := np.flatnonzero((ids == 0) & (found.score >= BIRTH_SCORE))[: MOST_TRACKS - len(tracks)]):
            ids[new] = self._start(moment, found[new])
            self.tracks["colours"][-len(new) :] = colours[new]

        tracks = self.tracks
        self.sizes.measure(found)
        tracks["typical"], seen = self.sizes.typical(tracks), tracks["seen_s"] == moment.frame.time_s
        confirm(tracks, seen, self._min_score, moment.frame.still, self.wrap)
        believed = (tracks["hits"] > 1) & (tracks["belief"] >= self._min_score)  # though perhaps small for its class
        self.sizes.learn(tracks[seen & (tracks["confirmed"] | believed)])
        if moment.frame.still:  # no later frame will
            self._settle()
        return ids

    def _hit(self, moment: Moment, rows: Array, then: Array, found: Boxes) -> None:
        tracks = self.tracks[rows]
        # A Kalman update of place and size: precision adds up over sightings, and doubt wears it down.
        overlap = paired_iou(then, found.xyxy, self.wrap)
        lost = overlap < LOST_IOU
        noise = np.outer(tracks["doubt"], (PLACE_NOISE, SIZE_NOISE)) + np.outer(lost, (LOST_NOISE, 0)) + LEAST_NOISE
        noise[overlap < APART_IOU, 0] = 100  # The box says nothing of where the object is.
        # A box that suddenly grows, where nothing was hiding its object, has more often taken in a shadow.
        unhidden = ~tracks["partial"] & (tracks["crowding"] < ALONE)
        grown = np.maximum(np.log(areas(found.xyxy) / areas(then)), 0) * unhidden
        tracks["partial"], precision = self._weigh(found)
        precision = precision / (1 + (grown[:, None] / GROWN) ** 2)
        tracks["precision"] = 1 / (1 / tracks["precision"] + noise) + precision
        gain = precision / tracks["precision"]
        centre = centres(then) + gain[:, :1] * offsets(then, found.xyxy, self.wrap)
        corrected = around(centre, sides(then) + gain[:, 1:] * (sides(found.xyxy) - sides(then)))
        tracks["xyxy"] = around(
            centres(tracks["xyxy"]) + centre - centres(then), sides(tracks["xyxy"]) * sides(corrected) / sides(then)
        )
        better = found.score > tracks["belief"]
        tracks["label"] = np.where(better, found.label, tracks["label"])
        tracks["belief"] += np.where(better, RISE, FALL) * (found.score - tracks["belief"])
        tracks["zoom"] = rezoomed(tracks["zoom"], found.score)
        tracks["steps"][lost] = 0
        tracks["hits"] += 1
        tracks["doubt"], tracks["misses"], tracks["seen_s"] = 0, 0, moment.frame.time_s
        self.tracks[rows] = tracks
        picture = self._picture(moment.frame)
        for row, xyxy, fresh in zip(rows.tolist(), corrected, lost.tolist(), strict=True):
            flow.remember(*picture, xyxy, self._appearance[row], fresh)

    def _start(self, moment: Moment, found: Boxes) -> Array:
        new, appearance = np.zeros(len(found), TRACK), np.zeros((len(found), *flow.APPEARANCE), np.float32)
        new["id"], new["label"] = self._next_id + np.arange(len(found)), found.label
        new["xyxy"], (new["partial"], new["precision"]) = shifted(found.xyxy, moment.shift), self._weigh(found)
        new["belief"] = FIRST_TRUST * found.score
        new["zoom"], new["seen_s"], new["hits"] = rezoomed(self.sizes.zoom, found.score), moment.frame.time_s, 1
        picture = self._picture(moment.frame)
        for xyxy, one in zip(found.xyxy, appearance, strict=True):
            flow.remember(*picture, xyxy, one, True)
        self._next_id += len(found)
        self.tracks, self._appearance = np.append(self.tracks, new), np.concatenate([self._appearance, appearance])
        return new["id"]

    def _weigh(self, found: Boxes) -> tuple[Array, Array]:
        """Which detections the frame's edge cuts off, and the precision of each one's place and size."""
        partial = clearance(found.xyxy, self._size, self.wrap) < AT_EDGE
        return partial, (found.score[:, None] / GOOD_SCORE) ** 2 * np.where(partial[:, None], PARTIAL_PRECISION, 1)

    def _picture(self, frame: Frame) -> tuple[Array, int, bool]:
        """The arguments for flow. Numba compiles once, for read-only arrays, as those of the object store are."""
        luma = frame.planes[0][: frame.size[1]]
        luma.flags.writeable = False
        return luma, frame.size[0], bool(self.wrap)

    def _settle(self) -> None:
        """Score the tracks, and end those that have left the frame or faded."""
        tracks = self.tracks
        if self.wrap:
            tracks["xyxy"][:, ::2] -= tracks["xyxy"][:, :1] // self.wrap * self.wrap
        inside = rescore(tracks, self._size, self.wrap)
        lives = np.where(tracks["confirmed"], CONFIRMED_LIVES, LIVES)
        gone = (tracks["misses"] >= lives) | ((tracks["misses"] > 1) & (tracks["doubt"] > GONE_DOUBT))
        self._keep((inside > 0.05) & ~gone & (tracks["belief"] > FAINTEST * (1 + tracks["doubt"])))

    def _keep(self, rows: Array) -> None:
        if not rows.all():
            self.tracks, self._appearance = self.tracks[rows], self._appearance[rows]
