"""Decides when a camera that is watched through its sub stream needs the pixels of its main stream.

A key frame is cheap, and does for whatever can wait. Any other picture needs all those since the last key frame, so
that is asked for only to follow a small object, and now and then on the chance of finding one.
"""

import math
from dataclasses import replace

import numpy as np

from foveate.attention.bids import Urgency
from foveate.attention.policy import Look
from foveate.attention.scene import Scene
from foveate.boxes import Array, centres
from foveate.frame import Frame, Need, Pairing
from foveate.tracking.tracks import LIKELY_SCORE, REST_S, has_moved, lengths

SMALL = 1.5
"""An object is small if its length in the sub stream is under this many times the least that the model detects."""
ENOUGH, MOST_ENLARGED = 1.5, 2.5
"""A look at something that may move asks for the main stream if it would enlarge the sub stream by more than the
first, and waits for it if by more than the second. Any other look waits if it would enlarge it at all."""
URGENT = "track", "confirm", "motion", "edge"
HOLD_S = 1.0
"""The main stream is followed for this long after it was last needed, as going back to a key frame costs more."""
CHANCE_SHARE, CHANCE_S = 0.03, 3.0
"""The share of the main stream that may be decoded on a chance, and the seconds of it that may be saved up."""
GLANCE_S = 3.0
"""Once those are spent, as by a tree in the wind, motion gets a key frame at most this often."""
LATE_S = 2.5
"""This long before its `revisit` is up, a place no longer waits for a key frame."""


class Focus:
    def __init__(self, always: bool) -> None:
        """With `always`, the main stream is always asked for, as the policies that are there to compare with do."""
        self._always, self._wants_key = always, False
        self._time_s = self._until_s = self._sharp_s = -math.inf
        self._credit_s, self._overdue = CHANCE_S, False
        self._pictured: set[int] = set()
        """The confirmed tracks that have been in a main picture."""

    @property
    def need(self) -> Need:
        if self._always or self._overdue or self._time_s < self._until_s:
            return Need.EVERY_FRAME
        return Need(self._wants_key)

    def step(self, frame: Frame, scene: Scene) -> Array | None:
        """Take a stepped frame. Returns the tracks whose picture should be taken from it, if it is a lone sharp one."""
        elapsed_s, self._time_s = min(frame.time_s - self._time_s, 1e6), frame.time_s
        if (pairing := frame.pairing) is None:
            return None
        self._credit_s = min(self._credit_s + CHANCE_SHARE * elapsed_s, CHANCE_S)
        sharp, was_sharp = not frame.shrunk, self._sharp_s >= frame.time_s - elapsed_s - 1e-6
        if sharp:
            self._sharp_s, self._wants_key = frame.time_s, False
        if not len(tracks := scene.tracker.tracks):
            return None
        real = tracks["confirmed"] | (tracks["mean_score"] > LIKELY_SCORE)
        restless = tracks[real & tracks["shown"] & (tracks["rest_s"] < REST_S)]
        small = lengths(restless["xyxy"]) * _detail(frame) < SMALL * scene.model.detectable_px
        small |= _outside(restless["xyxy"], pairing) | pairing.choppy
        if scene.origins is None:
            # Until it rests, a small object is followed by flow, which would lose it in the sub stream.
            moves = has_moved(restless) | (restless["confirmed"] & (frame.time_s < self._until_s))
        else:  # From a camera that moves, only detections tell an object's own movement.
            fast = np.hypot(*restless["course"].T) > lengths(restless["xyxy"]) / 2
            known = frame.time_s - restless["born_s"] > 2 * pairing.key_gap_s  # It has been in three key frames.
            moves = restless["confirmed"] & known & fast & (np.hypot(*restless["travel"].T) > 1)
        moving = restless[moves]
        if (small & moves).any():
            self._until_s = frame.time_s + HOLD_S
        shown = tracks[tracks["confirmed"] & tracks["shown"]]
        if unpictured := set(shown["id"].tolist()) - self._pictured:
            walks = np.isin(moving["id"], list(unpictured)).any()
            self._credit_s = CHANCE_S if walks else self._credit_s
            if sharp:
                self._pictured = (self._pictured & set(tracks["id"].tolist())) | unpictured
            elif pairing.key_gap_s > GLANCE_S and walks:
                self._until_s = frame.time_s + HOLD_S  # It might leave before the next key frame.
            else:
                self._wants_key = True
        if not sharp or (was_sharp and not unpictured):
            return None
        return shown[(shown["followed"] > 0.5) & ((shown["unseen_s"] < HOLD_S) | shown["unchanged"])]

    def sift(self, frame: Frame, scene: Scene, bids: Array, offered: list[Look]) -> Array:
        """The bids that this frame has the pixels for. The main stream is asked for on behalf of the others."""
        self._overdue = False
        if (pairing := frame.pairing) is None or not len(bids):
            return bids
        looks = [offered[n] for n in bids["look"].tolist()]
        why, asks = np.array([look.why for look in looks]), bids["urgency"] > Urgency.RIDER
        enlarged = np.array([look.scale for look in looks]) / _detail(frame)
        enlarged[_outside(np.array([look.xyxy for look in looks]), pairing)] = np.inf
        urgent = np.isin(why, URGENT)
        wanting = (enlarged > np.where(urgent, ENOUGH, 1)) & (asks | (urgent & asks.any()))
        # From a camera that moves, most motion is parallax, and new ground is searched at each key frame anyway.
        if (wanting & (why == "motion")).any() and not frame.quiet and scene.origins is None:
            self._take_chance(pairing)
        if not frame.shrunk:
            return bids
        glances = frame.time_s - self._sharp_s > GLANCE_S
        self._wants_key |= bool((wanting & asks & ((why != "motion") | glances)).any())
        if (wanting & (bids["urgency"] == Urgency.DUE)).any():
            self._overdue = scene.coverage.oldest_s(frame.time_s) > scene.camera.revisit - LATE_S
        comes = pairing.main_is_up and self.need == Need.EVERY_FRAME
        # A look examines no more closely than its pixels allow. Its size in the mosaic stays.
        offered[:] = [replace(look, scale=min(look.scale, _detail(frame))) for look in offered]
        return bids[enlarged <= np.where(urgent, MOST_ENLARGED if comes else 2 * MOST_ENLARGED, 1)]

    def _take_chance(self, pairing: Pairing) -> None:
        """Follow the main stream for a moment, if that can be paid for."""
        if self._credit_s > 0:
            going_back_s = pairing.key_gap_s / 2 if self._time_s >= self._until_s else 0.0
            self._credit_s -= going_back_s + self._time_s + HOLD_S - max(self._until_s, self._time_s)
            self._until_s = self._time_s + HOLD_S


def _detail(frame: Frame) -> float:
    """The sub stream's pixels for each of the main stream's."""
    return min((frame.periphery or frame).zoom)


def _outside(xyxy: Array, pairing: Pairing) -> Array:
    """Which boxes have their middle where the sub stream does not show."""
    if pairing.xyxy is None:
        return np.zeros(len(xyxy), bool)
    return np.logical_or.reduce((centres(xyxy) < pairing.xyxy[:2]) | (centres(xyxy) > pairing.xyxy[2:]), axis=1)
