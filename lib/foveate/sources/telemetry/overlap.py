"""Checks a photo's pose against its neighbours' pictures. A viewer may have turned it, and left its tags."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.errors import UsageError
from foveate.frame import Frame
from foveate.geo.agreement import TURNS_DEG, Fit, Shot, fit_of, is_complete, turned, unsure
from foveate.optics.flat import Flat
from foveate.pose import Pose
from foveate.sources.photo import read_small
from foveate.sources.telemetry.readings import Warn

NEIGHBOURS = 2
"""A photo is compared with this many before it, and as many after."""
SIDE_PX, FEATURES = 640, 1500
CLEARLY_NEAREST, LEAST_MATCHES, MATCH_PX = 0.8, 20, 4.0
"""Lowe's ratio, how many features must fit one homography, and how well."""
LOCATED = 24
"""So many of the shared features are put on the ground."""


@dataclass(frozen=True, slots=True)
class View:
    """A small picture's features, and its pose."""

    pose: Pose
    frame: Frame
    xy: Array
    descriptors: Array


class OverlapCheck:
    """A photo's result depends only on the list of photos, so a resumed run gets the same."""

    def __init__(self, photos: Sequence[Path], pose_of: Callable[[Path], Pose | None], terrain_error_m: float) -> None:
        self._photos, self._places = photos, {path: place for place, path in enumerate(photos)}
        self._pose_of, self._terrain_error_m = pose_of, terrain_error_m
        self._view = lru_cache(2 * NEIGHBOURS + 1)(self._read_view)

    def checked(self, path: Path, pose: Pose, tell: Warn) -> Pose:
        """The pose, corrected if that is certain, or with a wider error if the pictures contradict it."""
        place = self._places[path]
        others = [other for other in self._photos[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS + 1] if other != path]
        if not others or not (own := self._view(path)):
            return pose
        views = filter(None, map(self._view, others))
        return judged(pose, [fit for other in views if (fit := _fit(own, other, self._terrain_error_m))], tell)

    def _read_view(self, path: Path) -> View | None:
        with suppress(UsageError):  # Reading reports it.
            if (pose := self._pose_of(path)) and is_complete(pose):
                return view_of(Frame.from_rgb(read_small(path, SIDE_PX)), pose)
        return None


def view_of(frame: Frame, pose: Pose) -> View | None:
    points, descriptors = cv2.ORB.create(FEATURES, fastThreshold=8).detectAndCompute(frame.luma, None)
    return View(pose, frame, np.array([one.pt for one in points]), descriptors) if len(points) > LEAST_MATCHES else None


def judged(pose: Pose, fits: list[Fit], tell: Warn) -> Pose:
    if not (misfit_m := max((fit.misfit_m for fit in fits), default=0)):
        return pose
    turns_deg = set(TURNS_DEG).intersection(*(fit.turns_deg for fit in fits if fit.turns_deg))
    if turns_deg == {0}:  # The fault is a neighbour's.
        return pose
    if len(turns_deg) == 1:
        [turn_deg] = turns_deg
        tell(f"its picture was turned by {turn_deg}° after it was taken, as its neighbours show. That is allowed for")
        return turned(pose, turn_deg)
    tell("its position or heading does not fit the pictures that it overlaps, so its finds' positions are unsure")
    return unsure(pose, misfit_m)


def _fit(own: View, other: View, terrain_error_m: float) -> Fit | None:
    """None if they share no ground."""
    if (shared := _shared(own, other)) is None:
        return None
    views = zip((own, other), shared, strict=True)
    ours, theirs = (Shot(view.pose, view.frame.size, Flat(view.frame), xy) for view, xy in views)
    return fit_of(ours, theirs, itertools.product(TURNS_DEG, TURNS_DEG), terrain_error_m)


def _shared(own: View, other: View) -> tuple[Array, Array] | None:
    """Where the same points of the ground lie in each picture."""
    nearest = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(own.descriptors, other.descriptors, 2)
    pairs = [(a.queryIdx, a.trainIdx) for a, b in nearest if a.distance < CLEARLY_NEAREST * b.distance]
    if len(pairs) < LEAST_MATCHES:
        return None
    here, there = own.xy[[a for a, _ in pairs]], other.xy[[b for _, b in pairs]]
    fitting = np.flatnonzero(cv2.findHomography(here, there, cv2.RANSAC, MATCH_PX)[1])
    if len(np.unique(there[fitting], axis=0)) < LEAST_MATCHES:
        return None
    chosen = fitting[:: math.ceil(len(fitting) / LOCATED)]
    return here[chosen], there[chosen]
