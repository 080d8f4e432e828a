"""How other systems spend a detector, as policies with the same tracker as `attend`. Each look is a whole call."""

import cv2
import numpy as np

from foveate.attention.bids import Urgency
from foveate.attention.policy import Look, Policy
from foveate.attention.scene import Scene
from foveate.boxes import Rect, centres, sides
from foveate.frame import Frame
from foveate.optics.rays import plain_view
from foveate.optics.tiles import tiles
from foveate.saliency.cues import Cues


class Whole(Policy):
    """The whole frame, shrunk to the model's size, as often as the budget allows."""

    urgency = Urgency.DUE

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.frame_xyxy: Rect = (0, 0, *scene.grid.size)
        self.tile_wh = scene.tuning.tile * scene.model.size[0], scene.tuning.tile * scene.model.size[1]
        self._looked_s: dict[Rect, float] = {}
        self._fresh = False

    def observe(self, frame: Frame, cues: Cues) -> None:
        self._fresh = True

    def places(self) -> list[tuple[Rect, str]]:
        return [(self.frame_xyxy, "whole")]

    def waited_s(self, xyxy: Rect) -> float:
        return self.scene.time_s - self._looked_s.get(xyxy, -1.0)

    def propose(self, price: float) -> list[Look]:
        places = self.places() if self._fresh else []
        return [self._look(xyxy, why) for xyxy, why in places]

    def _look(self, xyxy: Rect, why: str) -> Look:
        """A plain crop. A rectilinear view of a whole tile of a 360° frame would shrink what is in its middle."""
        scene, width, height = self.scene, xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]
        scale = min(scene.model.size[0] / width, scene.model.size[1] / height)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        view = plain_view(xyxy, size, scene.grid.size, scene.lens.wrap)
        return Look(xyxy, scale, why, self.waited_s(xyxy), self.urgency, view=view)

    def granted(self, looks: list[Look]) -> None:
        self._fresh = False
        self._looked_s |= {look.xyxy: self.scene.time_s for look in looks}


class Sweep(Whole):
    """One tile after another, and the whole frame, the longest unseen first."""

    def places(self) -> list[tuple[Rect, str]]:
        sliced = tiles(self.scene.grid.size, self.tile_wh, self.scene.grid.wraps)
        return super().places() + [(xyxy, "slice") for xyxy in sliced if len(sliced) > 1]


class Slice(Sweep):
    """Every tile of one frame at once, as SAHI does, whenever the budget has saved up for them."""

    urgency = Urgency.TOGETHER


class Motion(Whole):
    """A tile around each moving blob and each track, as Frigate does, those that have waited longest first."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._moving = np.zeros(scene.grid.shape, np.uint8)
        self._cell_looked_s = np.full(scene.grid.shape, -1.0)

    def observe(self, frame: Frame, cues: Cues) -> None:
        super().observe(frame, cues)
        self._moving = cues.maps.get("motion", self._moving)

    def places(self) -> list[tuple[Rect, str]]:
        grid = self.scene.grid
        _, _, stats, _ = cv2.connectedComponentsWithStats((self._moving > 8).astype(np.uint8))
        blobs = np.column_stack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]]) * np.tile(grid.cell_wh, 2)
        tracks = self.scene.tracker.tracks
        subjects = np.concatenate(
            [blobs[stats[1:, cv2.CC_STAT_AREA] > 1], tracks["xyxy"][tracks["shown"] & (tracks["score"] > 0.3)]]
        )
        regions: list[tuple[Rect, str]] = []
        while len(subjects):
            size = np.minimum(np.maximum(self.tile_wh, 1.35 * sides(subjects[0]).max()), grid.size)
            near = subjects[(abs(centres(subjects) - centres(subjects[0])) < 0.35 * size).all(1)]
            middle = (near[:, :2].min(0) + near[:, 2:].max(0)) / 2
            corner = np.clip(middle - size / 2, 0, np.subtract(grid.size, size))
            regions.append(((*corner, *(corner + size)), "motion"))
            held = (subjects[:, :2] >= corner).all(1) & (subjects[:, 2:] <= corner + size).all(1)
            subjects = subjects[1:][~held[1:]]
        return regions

    def waited_s(self, xyxy: Rect) -> float:
        return self.scene.time_s - float(self._cell_looked_s[self.scene.grid.cells(xyxy, 0.5)].mean())

    def granted(self, looks: list[Look]) -> None:
        self._fresh = False
        for look in looks:
            self._cell_looked_s[self.scene.grid.cells(look.xyxy, 0.5)] = self.scene.time_s
