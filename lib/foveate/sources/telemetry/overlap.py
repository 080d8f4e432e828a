"""Checks a photo's pose against its neighbours' pictures. A viewer may have turned it, and left its tags.

Features that two photos share are put on the ground by each photo's pose, in each quarter turn of each photo. The
turns that bring them together are the true ones.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.errors import UsageError
from foveate.frame import Frame
from foveate.geo.ground import locate
from foveate.optics.flat import Flat
from foveate.pose import GPS_ERROR_M, Pose, offset_m
from foveate.sources.photo import read_small
from foveate.sources.telemetry.readings import Warn

NEIGHBOURS = 2
"""A photo is compared with this many before it, and as many after."""
SIDE_PX, FEATURES = 640, 1500
CLEARLY_NEAREST, LEAST_MATCHES, MATCH_PX = 0.8, 20, 4.0
"""Lowe's ratio, how many features must fit one homography, and how well."""
LOCATED = 24
"""So many of the shared features are put on the ground."""
AS_GOOD = 2.0
"""Turns are plausible if their misfit is at most this many times the best, plus the GPS's error."""
TURNS_DEG = 0, 90, 180, 270


@dataclass(frozen=True, slots=True)
class View:
    """A small picture's features, and its pose."""

    pose: Pose
    frame: Frame
    xy: Array
    descriptors: Array


@dataclass(frozen=True, slots=True)
class Fit:
    """What one neighbour says of a photo."""

    turns_deg: set[int]
    """Those that are plausible. It is empty if none makes the two agree."""
    misfit_m: float
    """How far apart their stated poses put the same ground, or 0 if those are plausible."""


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
        return judged(pose, [fit for other in views if (fit := fit_of(own, other, self._terrain_error_m))], tell)

    def _read_view(self, path: Path) -> View | None:
        with suppress(UsageError):  # Reading reports it.
            if (pose := self._pose_of(path)) and None not in (
                pose.yaw_deg,
                pose.pitch_deg,
                pose.height_m,
                pose.hfov_deg,
            ):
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
        return _turned(pose, turn_deg)
    tell("its position or heading does not fit the pictures that it overlaps, so its finds' positions are unsure")
    return replace(pose, yaw_error_deg=180.0, position_error_m=math.hypot(pose.position_error_m, misfit_m))


def fit_of(own: View, other: View, terrain_error_m: float) -> Fit | None:
    """None if they share no ground."""
    if (shared := _shared(own, other)) is None:
        return None
    ours, theirs = (
        {turn: _on_ground(view, turn, xy, own.pose, terrain_error_m) for turn in TURNS_DEG}
        for view, xy in zip((own, other), shared, strict=True)
    )
    pairs = itertools.product(TURNS_DEG, repeat=2)
    misfits_m = {(a, b): float(np.median(np.linalg.norm((ours[a] - theirs[b])[:, :2], axis=1))) for a, b in pairs}
    if math.isnan(stated_m := misfits_m[0, 0]):  # What they share is near the horizon.
        return None
    best_m = np.nanmin([*misfits_m.values()])
    allowed_m = np.median(np.hypot(ours[0][:, 2], theirs[0][:, 2]))
    plausible = {pair for pair, own_m in misfits_m.items() if own_m <= min(AS_GOOD * best_m + GPS_ERROR_M, allowed_m)}
    if (0, 0) in plausible:
        return Fit({turn for turn, _ in plausible}, 0)
    # A turn that merely fits best, as with a compass that is 60° out, corrects nothing.
    if best_m > _spread_m(ours[0]) / 4 + GPS_ERROR_M:
        return Fit(set(), stated_m if stated_m > allowed_m else 0)
    return Fit({turn for turn, _ in plausible}, stated_m)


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


def _on_ground(view: View, turn_deg: int, xy: Array, origin: Pose, terrain_error_m: float) -> Array:
    """For each point, the metres east and north of `origin` and its error, or NaN."""
    places = locate(_turned(view.pose, turn_deg), view.frame.size, Flat(view.frame), np.tile(xy, 2), terrain_error_m)
    rows = np.array([[geo[key] if geo else np.nan for key in ("lat", "lon", "error_m")] for geo in places])
    return np.column_stack([*offset_m(origin.lat, origin.lon, rows[:, 0], rows[:, 1]), rows[:, 2]])


def _spread_m(points_m: Array) -> float:
    return float(np.linalg.norm(points_m[:, :2].std(0)))


def _turned(pose: Pose, turn_deg: int) -> Pose:
    return replace(pose, roll_deg=pose.roll_deg + turn_deg)
