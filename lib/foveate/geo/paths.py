"""Where each camera has been, as lines that join only the positions of one flight."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from foveate.pose import offset_m
from foveate.sources.folder import is_photo
from foveate.store.lines import unix_s

LEG_POINTS = 200
"""A flight is kept as legs of so many positions, so that a page is sent only the one that has grown."""
PAUSE_S, FASTEST_M_PER_S = 20.0, 120.0
"""A longer pause, or a faster move, ends a flight."""
NEAR_M = 5.0
"""Positions this close are always joined, as when a drone hovers, or its recording goes on in the next file."""
STRAY_DEG = 5e-6
"""How far the line that is drawn may stray from the positions: about half a metre."""

Line = Mapping[str, Any]


@dataclass(slots=True)
class Leg:
    number: int
    camera: str
    begins_flight: bool
    positions: list[list[float]]

    def fields(self) -> dict[str, Any]:
        points = np.array([self.positions[0], *self.positions])
        points[:, 0] = np.unwrap(points[:, 0], period=360)
        drawn = shapely.get_coordinates(shapely.LineString(points).simplify(STRAY_DEG)).round(7).tolist()
        return {"camera": self.camera, "begins_flight": self.begins_flight, "points": drawn}


class Paths:
    def __init__(self) -> None:
        self._last: dict[tuple[int, str], tuple[Line, Leg]] = {}
        self._legs = 0

    def add(self, run: int, line: Line) -> Leg:
        """Takes a line of a run's ground.jsonl, and returns the leg that it belongs to."""
        last, leg = self._last.get(key := (run, line["camera"]), (None, None))
        if last and leg and is_late(last, line):
            return leg
        flies_on = last is not None and _flies_on(last, line)
        if leg is None or not flies_on or len(leg.positions) >= LEG_POINTS:
            self._legs += 1
            leg = Leg(self._legs, line["camera"], not flies_on, leg.positions[-1:] if leg and flies_on else [])
        leg.positions.append(line["position"])
        self._last[key] = line, leg
        return leg


def is_late(last: Line, line: Line) -> bool:
    """Whether a line is of an earlier frame than the last, as when the detector was slow to answer."""
    return -PAUSE_S < _seconds(last, line) < 0 and last.get("origin") == line.get("origin")


def _seconds(a: Line, b: Line) -> float:
    return float(unix_s(b["utc"]) - unix_s(a["utc"]) if a.get("utc") and b.get("utc") else b["time"] - a["time"])


def _flies_on(a: Line, b: Line) -> bool:
    apart_m, seconds = math.hypot(*offset_m(*a["position"][::-1], *b["position"][::-1])), _seconds(a, b)
    # Without a date, the time of a folder runs on from one video to the next, however long the drone was down.
    new_video = a.get("origin") != b.get("origin") and not is_photo(Path(b.get("origin", "")))
    unknown_pause = new_video and not (a.get("utc") and b.get("utc"))
    return apart_m < NEAR_M or (not unknown_pause and seconds <= PAUSE_S and apart_m <= FASTEST_M_PER_S * seconds)
