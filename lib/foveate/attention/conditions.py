"""Keeps a scene's viewing conditions current: the size that must be found, and where a frame could show it."""

import numpy as np

from foveate.attention.coverage import CAUSES
from foveate.attention.scene import Scene
from foveate.attention.sizes import VEHICLES
from foveate.attention.subject import Subject
from foveate.attention.visibility import Visibility
from foveate.boxes import Array
from foveate.detection.model import Model
from foveate.detection.names import plain
from foveate.frame import Frame
from foveate.settings import Camera
from foveate.sources.thermal import is_thermal

UNUSABLE_SHARE = 0.5
"""A camera's status names the cause once this share of its view could not show the subject."""


class Conditions:
    def __init__(self, camera: Camera, model: Model) -> None:
        self._camera, self._visibility = camera, Visibility()
        self._classes = {plain(model.names[label]) for label in model.labels(camera.classes)}
        self._vehicles = tuple(label for label, name in enumerate(model.names) if plain(name) in VEHICLES)
        self._subject = Subject(camera, self._classes)
        self._faults: dict[str, Array] = {}
        self._too_far: Array | None = None
        self._causes: Array = np.zeros(0, np.uint8)

    def update(self, scene: Scene, frame: Frame, new_view: bool) -> None:
        """Set the scene's `min_size`, `visible` and `unusable` for this frame, and tell its coverage."""
        camera = self._camera
        if new_view:
            self._subject = Subject(camera, self._classes)
        self._subject.update(frame.pose, scene.lens, scene.grid)
        scene.min_size, scene.vehicle_px = self._subject.min_size, self._subject.vehicle_px
        scene.vehicles = self._vehicles if scene.vehicle_px else ()
        scene.coverage.scale = scene.model.detectable_px / scene.min_size

        if not camera.thermal_model and is_thermal(frame.origin or camera.source):
            faults = (
                self._faults if "thermal" in self._faults and not new_view else {"thermal": np.ones_like(scene.visible)}
            )
        else:
            moving = scene.origins is not None or (frame.pose is not None and camera.pose is None)
            faults = self._visibility.faults(frame, scene.grid, scene.min_size, new_view, moving)
        if new_view or faults is not self._faults or self._subject.too_far is not self._too_far:
            self._faults, self._too_far = faults, self._subject.too_far
            self._apply(scene)
        scene.coverage.expose(self._causes)

    def _apply(self, scene: Scene) -> None:
        scene.visible, scene.unusable = np.ones(scene.grid.shape, bool), None
        for cells in self._faults.values():
            scene.visible &= ~cells
        causes = self._faults if self._too_far is None else {"too far": self._too_far} | self._faults
        self._causes = np.zeros(scene.grid.shape, np.uint8)
        for cause, cells in causes.items():
            self._causes[cells] = CAUSES.index(cause)
        if causes:
            usable, *faulty, _bars = np.bincount(self._causes.ravel(), scene.coverage.weight.ravel(), len(CAUSES))
            if sum(faulty) > UNUSABLE_SHARE * (usable + sum(faulty)):
                scene.unusable = CAUSES[1 + int(np.argmax(faulty))]
