"""How large the subject of a search is in a camera's pixels, from its size in metres and the distance to the ground."""

import math

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.geo.ground import pixels_per_metre
from foveate.grid import Grid
from foveate.optics.view import Lens
from foveate.pose import Pose
from foveate.settings import Camera

PERSON_M = 1.2
"""The longer side of someone who sits, lies curled up, or stands and is seen steeply from above."""
VEHICLE_M, VEHICLES = 3.0, {"car", "truck", "bus", "train", "airplane", "boat"}
LEAST_PX = 10.0
"""No zoom finds a smaller subject reliably. Someone 1.7 m tall then has 14 pixels."""
STEP = 2**0.25
"""The size changes in steps, so that a drone's small changes of height leave the plan of looks alone."""


class Subject:
    """The size in pixels that looks must find, and the cells in which the subject is smaller even than that."""

    def __init__(self, camera: Camera) -> None:
        self.min_size: float = camera.min_size
        self.too_far: Array | None = None
        """A boolean map on the grid, or None where there are no such cells."""
        self._derived = "min_size" not in camera.model_fields_set
        self._largest_px, self._least_px = camera.min_size, min(camera.min_size, LEAST_PX)
        vehicles_only = camera.classes and {name.casefold() for name in camera.classes} <= VEHICLES
        self._size_m = camera.subject_size_m or (VEHICLE_M if vehicles_only else PERSON_M)
        self._pose: Pose | None = None

    def update(self, pose: Pose | None, lens: Lens, grid: Grid) -> None:
        """Follow the pose of the next frame. Without one, as in a gap of the telemetry, the last values hold."""
        if pose == self._pose or (measured := pixels_per_metre(pose, grid.size, lens)) is None:
            return
        self._pose, (density, least_density) = pose, measured
        size_px = self._size_m * density
        if self._derived and least_density is not None:
            smallest_px = self._size_m * least_density
            if not self.min_size <= smallest_px < self.min_size * STEP**1.5:
                steps = max(math.ceil(math.log(self._largest_px / smallest_px, STEP)), 0)
                self.min_size = max(self._largest_px / STEP**steps, self._least_px)
        needed_px = self.min_size if self._derived else self._least_px
        self.too_far = None
        if size_px.min() < needed_px:
            at = grid.centres() / grid.size * (len(size_px) - 1)
            cells_px = cv2.remap(size_px.astype(np.float32), at.astype(np.float32), None, cv2.INTER_LINEAR)
            self.too_far = (cells_px > 0) & (cells_px < needed_px)
