"""How large the subject of a search is in a camera's pixels, from its size in metres and the distance to the ground."""

import math

import cv2
import numpy as np

from foveate.attention.sizes import VEHICLE_M, VEHICLES, height_error
from foveate.boxes import Array
from foveate.geo.ground import pixels_per_metre
from foveate.grid import Grid
from foveate.optics.view import Lens
from foveate.pose import Pose
from foveate.settings import Camera

PERSON_M = 1.2
"""The longer side of someone who sits, lies curled up, or stands and is seen steeply from above."""
LEAST_PX = 10.0
"""No zoom finds a smaller subject reliably. Someone 1.7 m tall then has 14 pixels."""
STEP = 2**0.25
"""The size changes in steps, so that a drone's small changes of height leave the plan of looks alone."""
COARSER = 2.0
"""Looks for vehicles, beside those for smaller things, are at least this much coarser, and so add few calls."""


class Subject:
    """The size in pixels that looks must find, and the cells in which the subject is smaller even than that."""

    def __init__(self, camera: Camera, classes: set[str]) -> None:
        """`classes` are the plain names of those that are reported."""
        self.min_size: float = camera.min_size
        self.vehicle_px: float | None = None
        """The length of the smallest vehicle, if vehicles are sought and the pose tells it."""
        self.too_far: Array | None = None
        """A boolean map on the grid, or None where there are no such cells."""
        self._camera, self._derived = camera, "min_size" not in camera.model_fields_set
        self._least_px = min(camera.min_size, LEAST_PX)
        self._any_vehicles, self._only_vehicles = bool(classes & VEHICLES.keys()), classes <= VEHICLES.keys()
        self._size_m = camera.subject_size_m or (VEHICLE_M if self._only_vehicles else PERSON_M)
        self._pose: Pose | None = None

    def update(self, pose: Pose | None, lens: Lens, grid: Grid) -> None:
        """Follow the pose of the next frame. Without one, as in a gap of the telemetry, the last values hold."""
        if pose is None or pose == self._pose or (measured := pixels_per_metre(pose, grid.size, lens)) is None:
            return
        self._pose, (density, least_density) = pose, measured
        size_px = self._size_m * density
        if least_density is not None:
            self._follow(pose, least_density)
        needed_px = self.min_size if self._derived else self._least_px
        self.too_far = None
        if size_px.min() < needed_px:
            at = grid.centres() / grid.size * (len(size_px) - 1)
            cells_px = cv2.remap(size_px.astype(np.float32), at.astype(np.float32), None, cv2.INTER_LINEAR)
            self.too_far = (cells_px > 0) & (cells_px < needed_px)

    def _follow(self, pose: Pose, density: float) -> None:
        """Set the sizes from the pixels that a metre has on the farthest ground."""
        usual_px = self._camera.min_size
        # Looks get coarser than usual only by what is certain: the ground may lie lower, and the pitch must be known.
        sure_density = 0 if pose.pitch_deg is None else density / (1 + height_error(pose, self._camera))
        smallest_px = min(self._size_m * density, usual_px)
        if self._only_vehicles:  # Never for people, whom a take-off from a hill would lose.
            smallest_px = max(smallest_px, self._size_m * sure_density)
        if self._derived and not self.min_size <= smallest_px < self.min_size * STEP**1.5:
            self.min_size = max(usual_px * STEP ** math.floor(math.log(smallest_px / usual_px, STEP)), self._least_px)
        if self._any_vehicles and pose.pitch_deg is not None:
            own_px, coarser_px = VEHICLE_M * density, COARSER * self.min_size
            self.vehicle_px = self.min_size if self._only_vehicles and own_px < coarser_px else max(own_px, coarser_px)
