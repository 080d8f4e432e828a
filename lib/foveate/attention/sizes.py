"""How long the objects of well-known classes are, and which detections a camera's pose shows to be impossible.

A drone states its height above the take-off point, and the ground may be nearer or farther. So every bound is wide.
"""

import math
from typing import NamedTuple

import numpy as np

from foveate.attention.scene import Scene
from foveate.boxes import Array, Boxes
from foveate.detection.names import plain
from foveate.geo.ground import SLOPE, lengths_m
from foveate.pose import Pose
from foveate.settings import Camera
from foveate.tracking.tracks import cut_by_edge


class Length(NamedTuple):
    """Of a box's longer side, in metres, for an object that is seen from straight above."""

    least_m: float = 0.0
    most_m: float = math.inf


VEHICLE_M, VEHICLE_FRONT_M = 3.0, 1.4
"""The length of a small car, and the longer side of its front."""
VEHICLES = {
    "car": Length(VEHICLE_M, 6.0),
    "truck": Length(VEHICLE_M, 25.0),
    "bus": Length(VEHICLE_M, 25.0),
    "train": Length(VEHICLE_M),
    "airplane": Length(VEHICLE_M),
    "boat": Length(),
}
LENGTHS = VEHICLES | {"person": Length(most_m=2.5)}
"""A person has no least length: a head in the water is a find. A class that is not listed may have any."""
HEIGHT_FACTOR = 1.5
"""The ground may be this many times nearer or farther than stated, or more if its errors say so."""
CLEARANCE_M = 10.0
"""People are sought in hills. Up a slope, a drone may be only this far above them, whatever height it states."""


def height_error(pose: Pose, camera: Camera) -> float:
    """The error of the camera's height above what it sees, as a share of that height."""
    assert pose.height_m is not None
    return math.hypot(pose.altitude_error_m, 0 if pose.terrain else camera.terrain_error_m) / pose.height_m


def impossible(scene: Scene, pose: Pose | None, found: Boxes) -> Array:
    """Which of these detections are too large or too small for their class. Without a full pose, none is."""
    camera, size = scene.camera, scene.grid.size
    if pose is None or not len(found) or (measured := lengths_m(pose, size, scene.lens, found.xyxy)) is None:
        return np.zeros(len(found), bool)
    length_m, dip = measured
    classes = np.array([plain(scene.model.names[label]) for label in found.label.tolist()])
    least_m, most_m = np.array([LENGTHS.get(name, Length()) for name in classes]).T
    least_m = np.maximum(least_m * np.sin(dip), np.minimum(least_m, VEHICLE_FRONT_M))
    least_m[cut_by_edge(found.xyxy, size, scene.lens.wrap).any(1)] = 0
    error = height_error(pose, camera)
    nearest, farthest = np.full(len(found), min(1 / HEIGHT_FACTOR, 1 - error)), max(HEIGHT_FACTOR, 1 + error)
    if pose.height_m and not (pose.terrain or camera.pose):
        nearest[classes == "person"] = min(nearest[0], CLEARANCE_M / pose.height_m)
    # Sloping ground is met sooner or later than level ground, the more so by a flat ray. A flatter one tells nothing.
    slope = SLOPE / np.maximum(np.tan(dip), SLOPE)
    too_large, too_small = length_m * nearest > most_m * (1 + slope), length_m * farthest < least_m * (1 - slope)
    return (too_large | too_small) & (slope < 1)
