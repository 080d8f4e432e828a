"""The lines of ground.jsonl: where a camera with a pose was, and the ground that it saw and examined."""

import math
from collections.abc import Callable
from typing import Any

from foveate.boxes import Array
from foveate.frame import Frame
from foveate.geo.ground import footprint, shown_ground, unusable_ground
from foveate.optics.view import Lens
from foveate.pose import Pose, offset_m, signed_deg

EVERY_S = 1.0
STEP = 0.05
"""A line has one outline of the view, so it ends once the view has moved by this share of its width."""
MOST_LOOKS_A_POSE = 20_000

Faults = Callable[[], dict[str, Array]]
"""Gives, by cause, a map of the parts of the frame that could not show the subject."""


class GroundLog:
    """Makes a line each second, or sooner if the view moves. A fixed camera logs only newly examined ground."""

    def __init__(self) -> None:
        self._lines: list[dict[str, Any]] = []
        self._open: dict[str, Any] | None = None
        self._pose: Pose | None = None
        self._outlined: Pose | None = None
        self._looked: set[tuple[float, ...]] = set()

    def saw(self, frame: Frame, lens: Lens, stamp: dict[str, Any], faults: Faults) -> None:
        """Log the ground that a frame shows. `stamp` has the line's `camera`, `time` and `utc`."""
        if frame.pose is not None and frame.pose != self._pose:
            self._pose, self._looked = frame.pose, set()
            self._line(frame, frame.pose, lens, stamp, faults)

    def examined(self, frame: Frame, lens: Lens, stamp: dict[str, Any], faults: Faults, xyxy: Array) -> None:
        """Log the ground in these rectangles of a frame as examined."""
        self.saw(frame, lens, stamp, faults)
        fresh = sorted(set(map(tuple, xyxy.tolist())) - self._looked)
        if frame.pose is not None and fresh and len(self._looked) < MOST_LOOKS_A_POSE:
            self._looked.update(fresh)
            rings = [ring for rect in fresh for ring in shown_ground(frame.pose, frame.size, lens, rect)]
            self._line(frame, frame.pose, lens, stamp, faults)["examined"] += rings

    def take(self, time_s: float) -> list[dict[str, Any]]:
        """The lines that are complete at this time."""
        if self._open is not None and time_s > self._open["time"] + EVERY_S - 1e-3:
            self._lines.append(self._open)
            self._open = None
        lines, self._lines = self._lines, []
        return lines

    def _line(self, frame: Frame, pose: Pose, lens: Lens, stamp: dict[str, Any], faults: Faults) -> dict[str, Any]:
        self._lines = self.take(math.inf if self._outlined and _step(self._outlined, pose) > STEP else frame.time_s)
        if self._open is None:
            self._outlined = pose
            seen = footprint(pose, frame.size, lens, (0, 0, *frame.size))
            self._open = stamp | {"position": [pose.lon, pose.lat], "seen": seen, "examined": []}
            more = {"origin": frame.origin, "unusable": unusable_ground(pose, frame.size, lens, faults())}
            self._open |= {name: value for name, value in more.items() if value}
        return self._open


def _step(a: Pose, b: Pose) -> float:
    """Roughly how far the view has moved, in its own widths."""
    if not (a.height_m and a.hfov_deg and b.height_m and b.hfov_deg):
        return 0.0
    flown_m = math.hypot(*offset_m(a.lat, a.lon, b.lat, b.lon), b.height_m - a.height_m)
    turns = (a.yaw_deg, b.yaw_deg), (a.pitch_deg, b.pitch_deg), (a.hfov_deg, b.hfov_deg)
    turned_deg = max(abs(signed_deg((to or 0) - (start or 0))) for start, to in turns)
    return float(math.degrees(flown_m / abs(a.height_m)) + turned_deg) / a.hfov_deg
