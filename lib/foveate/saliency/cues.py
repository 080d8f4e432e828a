"""Watches one camera cheaply, on a thumbnail, and gives the cues of each frame."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from foveate.boxes import Array, chained
from foveate.frame import Frame, resized
from foveate.grid import Grid
from foveate.saliency.contrast import contrast
from foveate.saliency.egomotion import Egomotion, rescaled
from foveate.saliency.motion import motion, relighting, relit
from foveate.settings import Camera

MOTION_SPAN_S = 0.075
"""Frames closer in time than this show too little movement to compare."""
CONTRAST_REFRESH = 0.1
"""The share of the view's side that the camera moves before contrast is worked out again."""


@dataclass(slots=True)
class Cues:
    new_view: bool = False
    """Nothing links this frame to the last: it is the first, a photo, of another size, or after a cut."""
    shift: Array | None = None
    """The ground's movement since the last frame, as a 2×3 matrix in source pixels. None if the camera is still."""
    light: tuple[float, float] | None = None
    """The gain and offset of brightness since the last frame, if the light changed."""
    maps: dict[str, Array] = field(default_factory=dict)
    """Maps over the whole frame, each present only when it was renewed.

    "motion" and "contrast" are uint8, on the camera's `Grid`.
    """


class Watcher:
    """The cues of `attend`. A policy that needs other maps extends `watch`."""

    def __init__(self, camera: Camera) -> None:
        self._min_size = camera.min_size
        self._grid: Grid | None = None

    def watch(self, frame: Frame) -> Cues:
        resumed = self._grid is not None and self._grid.size == frame.size and not frame.still
        grid = self._grid = self._grid if self._grid and resumed else Grid(frame.size, self._min_size)
        rows, columns = grid.shape
        grey = resized(frame.luma, (2 * columns, 2 * rows))
        cues = Cues(new_view=not resumed)
        if resumed:
            shift, cues.new_view = self._egomotion.step(grey, frame.time_s)
            cues.light = relighting(self._last, grey)
            self._since = chained(self._since, shift)
            if shift is not None:
                cues.shift = rescaled(shift, np.divide(grid.cell_wh, 2))
                self._travel += abs(shift - np.eye(2, 3)).dot((columns, rows, 1)).max() / (2 * min(rows, columns))
        else:
            self._egomotion: Egomotion = Egomotion(grey, frame.time_s)
        self._last: Array = grey

        if cues.new_view or self._travel > CONTRAST_REFRESH:
            self._travel: float = 0.0
            colour = (resized(plane, (2 * columns, 2 * rows)) for plane in frame.chroma)
            cues.maps["contrast"] = _strongest((contrast(grey, *colour) * 255).astype(np.uint8))
        if not cues.new_view and frame.time_s - self._before_s < MOTION_SPAN_S:
            return cues
        if not cues.new_view:
            before = relit(self._before, relighting(self._before, grey))
            cues.maps["motion"] = _strongest(motion(before, grey, self._since))
        self._before: Array = grey
        self._before_s: float = frame.time_s
        self._since: Array | None = None
        return cues


def _strongest(thumbnail: Array) -> Array:
    """The greatest of each cell's four pixels."""
    return cv2.max(*cv2.split(cv2.max(thumbnail[::2], thumbnail[1::2]).reshape(len(thumbnail) // 2, -1, 2)))
