"""The papers' systems as policies, and the fixed and random foveas that they are measured against.

Each look is one foveated picture: of the whole frame, or through a 360° or fisheye lens of a 114° view.
"""

import math
from functools import partial

import cv2
import numpy as np

from foveate.attention.gaze import Cell, Gaze, Interrupt, peak_regions, sphere_regions
from foveate.attention.policy import Look, Policy
from foveate.attention.scene import Scene
from foveate.boxes import Array, Boxes
from foveate.frame import Frame
from foveate.grid import carried
from foveate.optics.foveated import Foveated
from foveate.optics.rays import RayLens
from foveate.saliency.aim import mr_aim
from foveate.saliency.cues import Cues
from foveate.saliency.fusion import WEIGHTS, Priority, Weights, lying_first
from foveate.saliency.maps import fitted, normalised
from foveate.saliency.thesis import Fusion, on_cells


class FixedFovea(Policy):
    """The middle of the frame, at most once a frame. The other policies change only `aim`."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.cells_xy = scene.grid.centres()
        self.watched = scene.coverage.weight > 0
        self._frame: Frame | None = None
        self._looked_s = scene.time_s - 1

    def aim(self, frame: Frame) -> tuple[Cell, str] | None:
        """The cell of the grid to foveate and why, or None to skip the detector on this frame."""
        return (self.scene.grid.shape[1] // 2, self.scene.grid.shape[0] // 2), "fovea"

    def observe(self, frame: Frame, cues: Cues) -> None:
        self._frame = frame

    def propose(self, price: float) -> list[Look]:
        if self._frame is None or not self.watched.any() or not (aimed := self.aim(self._frame)):
            return []
        scene, ((x, y), why) = self.scene, aimed
        view = Foveated.at(self.cells_xy[y, x], scene.lens, scene.grid.size, scene.model.size)
        return [Look(view.fovea_xyxy, view.scale, why, scene.time_s - self._looked_s, view=view)]

    def granted(self, looks: list[Look]) -> None:
        if looks:
            self._frame, self._looked_s = None, self.scene.time_s


class RandomFovea(FixedFovea):
    """Any watched place, evenly by solid angle. The frame's number is the seed, so a file repeats its result."""

    def aim(self, frame: Frame) -> tuple[Cell, str]:
        weight = self.scene.coverage.weight.astype(float)
        cell = np.random.default_rng(frame.index).choice(weight.size, p=weight.ravel() / weight.sum())
        return divmod(cell, weight.shape[1])[::-1], "fovea"


class _Gazing(FixedFovea):
    """A fovea that saliency moves, and that inhibits where it has been."""

    def __init__(self, scene: Scene, gaze: Gaze, weights: Weights, priority: Priority | None = None) -> None:
        super().__init__(scene)
        (bottom_up, motion, top_down), k = weights, scene.tuning
        self.gaze = gaze
        self.fusion = Fusion(scene.grid, (bottom_up * k.contrast, motion * k.motion, top_down * k.doubt), priority)
        self._choice: tuple[Cell, Array] | None = None
        self._saliency: Array | None = None

    def weigh(self, bottom_up: Array) -> None:
        self._saliency = self.fusion.fused(bottom_up) * self.watched
        self.gaze.add(self._saliency)

    def observe(self, frame: Frame, cues: Cues) -> None:
        super().observe(frame, cues)
        self.fusion.observe(cues)
        if (origins := self.scene.origins) is not None:
            self.gaze.move(lambda values: carried(values, origins, 0))

    def granted(self, looks: list[Look]) -> None:
        super().granted(looks)
        if looks and self._choice:
            self.gaze.fixate(*self._choice)

    def answered(self, looks: list[Look], found: Boxes, cut_off: Boxes) -> None:
        self.fusion.saw(found)

    def layers(self) -> dict[str, Array]:
        maps = {} if self._saliency is None else {"saliency": self._saliency, "evidence": self.gaze.evidence}
        return {name: cv2.convertScaleAbs(normalised(each), alpha=255) for name, each in maps.items()}


class Thesis(_Gazing):
    """Chapter 6: the detector runs only when the MSPRT chooses a region, or when fast motion interrupts it."""

    def __init__(self, scene: Scene) -> None:
        lens, grid, names = scene.lens, scene.grid, [name.casefold() for name in scene.model.names]
        gaze = Gaze(grid.shape, sphere_regions(lens, grid.centres()) if isinstance(lens, RayLens) else peak_regions)
        super().__init__(scene, gaze, WEIGHTS, lying_first(names.index("person")) if "person" in names else None)
        self._interrupt = Interrupt()
        self._alarm: tuple[Cell, Array] | None = None
        self._unseen = True

    def observe(self, frame: Frame, cues: Cues) -> None:
        super().observe(frame, cues)
        self.weigh(cues.maps["vocus2"])
        self._alarm = self._interrupt.step(self.fusion.motion * self.watched) or self._alarm

    def aim(self, frame: Frame) -> tuple[Cell, str] | None:
        # Equal regions never cross Θ, and a new view or a photo has no earlier frames to wait for.
        self._choice = self._alarm or self.gaze.decide(force=self.gaze.overdue or self._unseen)
        return self._choice and (self._choice[0], "motion" if self._alarm else "saliency")

    def granted(self, looks: list[Look]) -> None:
        super().granted(looks)
        if looks:
            self._alarm, self._unseen = None, False


class MrAim(_Gazing):
    """The fovea goes to the peak of MR-AIM as seen from the last fovea, whenever the budget allows a look.

    The motion channel, which the paper leaves open, and the inhibition of return are the thesis's.
    """

    LONGEST_SIDE = 640

    def __init__(self, scene: Scene) -> None:
        gaze = Gaze(scene.grid.shape, partial(peak_regions, count=1), math.inf, window=1)
        super().__init__(scene, gaze, (0.5, 0.5, 0))

    def aim(self, frame: Frame) -> tuple[Cell, str] | None:
        grid, size = self.scene.grid, fitted(frame.size, self.LONGEST_SIDE)
        x, y = self.cells_xy[self.gaze.fovea[::-1]] / frame.size * size
        # A 360° frame is turned until the fovea is in its middle, so that the seam is behind it.
        turn = round(size[0] / 2 - x) if grid.wraps else 0
        saliency = mr_aim(np.roll(frame.rgb(size=size), turn, axis=1), (x + turn, y))
        self.weigh(on_cells(np.roll(saliency, -turn, axis=1), grid.shape))
        self._choice = self.gaze.decide()
        return self._choice and (self._choice[0], "saliency")
