"""Watches one camera cheaply, on a thumbnail, and gives the cues of each frame."""

from dataclasses import dataclass, field
from functools import reduce

import cv2
import numpy as np

from foveate.boxes import Array, chained
from foveate.frame import Frame, resized
from foveate.grid import Grid
from foveate.saliency.egomotion import Egomotion, rescaled
from foveate.saliency.motion import gain_of, motion, noise_of, relighting, relit
from foveate.settings import Camera

MOTION_SPAN_S = 0.075
"""Frames closer in time than this show too little movement to compare."""

CHANGE_CUES = [motion]
"""Each takes two grey thumbnails and the camera's movement between them, and gives what changed, in grey levels."""


@dataclass(slots=True)
class Cues:
    new_view: bool = False
    """Nothing links this frame to the last: it is the first, a photo, of another size, or after a cut or a gap."""
    shift: Array | None = None
    """The ground's movement since the last frame, as a 2×3 matrix in source pixels. None if the camera is still."""
    light: tuple[float, float] | None = None
    """The gain and offset of brightness since the last frame, if the light changed."""
    gain: float = 1.0
    """How much more a difference of grey means in this picture, if it is dim."""
    noise: float = 0.0
    """The grey levels of change that are all over a still camera's thumbnail, as in rain or snow."""
    maps: dict[str, Array] = field(default_factory=dict)
    """Maps over the whole frame, each present only when it was renewed.

    "motion" is the strongest of the change cues: uint8, on the camera's `Grid`.
    """


class Watcher:
    """The cues of `attend`. A policy that needs other maps extends `watch`."""

    _grid: Grid
    _egomotion: Egomotion
    _last: Array
    """The last thumbnail. `_before` is the one that motion is measured from, and `_since` the shift since then."""
    _before: Array
    _since: Array | None

    def __init__(self, camera: Camera) -> None:
        self._min_size, self._size = camera.min_size, (0, 0)
        self._fixed = camera.pose is not None
        self._before_s = 0.0

    def watch(self, frame: Frame) -> Cues:
        resumed = frame.size == self._size and not (frame.photo or frame.after_gap)
        self._size = (0, 0) if frame.photo else frame.size
        if not resumed:
            self._grid = Grid(frame.size, self._min_size)
        rows, columns = self._grid.shape
        grey = resized(frame.luma, (2 * columns, 2 * rows))
        cues = self._compare(grey, frame.time_s) if resumed else Cues(new_view=True)
        if not resumed:
            self._egomotion = Egomotion(grey, frame.time_s, frame.pose is not None and not self._fixed)
        self._last = grey
        if cues.new_view or "motion" in cues.maps:
            self._before, self._before_s, self._since = grey, frame.time_s, None
        return cues

    def _compare(self, grey: Array, time_s: float) -> Cues:
        shift, lost = self._egomotion.step(grey, time_s)
        cues, self._since = (
            Cues(lost, light=relighting(self._last, grey), gain=gain_of(grey)),
            chained(self._since, shift),
        )
        if shift is not None:
            cues.shift = rescaled(shift, np.divide(self._grid.cell_wh, 2))
        if not lost and time_s - self._before_s >= MOTION_SPAN_S:
            light = cues.light if self._before is self._last else relighting(self._before, grey)
            before = relit(self._before, light)
            cues.noise = noise_of(cv2.absdiff(before, grey)) if shift is None else 0.0
            cues.maps["motion"] = _strongest([cue(before, grey, self._since) for cue in CHANGE_CUES])
        return cues


def _strongest(thumbnails: list[Array]) -> Array:
    """The greatest of each cell's four pixels, in any of them."""
    thumbnail = reduce(np.maximum, thumbnails)
    return cv2.max(*cv2.split(cv2.max(thumbnail[::2], thumbnail[1::2]).reshape(len(thumbnail) // 2, -1, 2)))
