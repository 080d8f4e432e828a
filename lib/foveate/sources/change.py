"""Tells whether anything has changed in a camera's picture, from a small thumbnail of its luma."""

import math

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.frame import Frame, resized
from foveate.grid import Grid
from foveate.settings import Camera

LEAST_LEVELS, MOST_LEVELS = 6.0, 20.0
"""A cell has changed if it differs by more grey levels than this. The picture's noise decides within the range."""
NOISE_MEDIANS = 6.0
"""Four standard deviations of Gaussian noise, in medians of its absolute value."""
EDGE_SHARE = 0.1
"""This fraction of a cell's local contrast is added to its threshold, as edges flicker at key frames and in shake."""
LEAST_CELLS = 3
"""This many cells must change within a square of `min_size`, which has 16."""
LIGHT_S, MOST_GAIN = 20.0, 1.15
"""Light that changes over this long is ignored, and so is a change of exposure by up to this factor."""

CLOCK_BAND, CLOCK_AREA = 0.15, 0.015
"""A recorder's clock lies this near the top or the bottom, and its ticking digits cover at most this share."""
TICK_S, TICKING_S = 5.0, 8.0
"""A cell ticks once it has changed for `TICKING_S` with no pause of `TICK_S`."""


class ChangeDetector:
    """Compares each frame with the view at its last change, so that slow movement is noticed too.

    It ignores the camera's `mask`, sensor noise, compression, slow light, and a clock drawn into the picture.
    """

    _reference: Array
    _unmasked: Array
    _time_s: float

    def __init__(self, camera: Camera) -> None:
        self._camera, self._size = camera, (0, 0)

    def changed(self, frame: Frame) -> bool:
        """Whether something as large as `min_size` has come, gone or moved. True for the first frame of a size."""
        if frame.size != self._size:
            self._begin(frame)
            return True
        now, elapsed_s, self._time_s = self._thumbnail(frame), frame.time_s - self._time_s, frame.time_s
        gain = (cv2.mean(now)[0] + 1) / (cv2.mean(self._reference)[0] + 1)
        difference = cv2.absdiff(now, self._reference * min(max(gain, 1 / MOST_GAIN), MOST_GAIN))
        changed = cv2.norm(difference, cv2.NORM_INF) > LEAST_LEVELS and self._stands_out(difference)
        cv2.accumulateWeighted(now, self._reference, 1 if changed else -math.expm1(-max(elapsed_s, 0) / LIGHT_S))
        return changed

    def _stands_out(self, difference: Array) -> bool:
        noise = NOISE_MEDIANS * float(np.median(difference[::4, ::4]))
        edges = cv2.morphologyEx(self._reference, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        cells = (difference > EDGE_SHARE * edges + min(max(noise, LEAST_LEVELS), MOST_LEVELS)) & self._unmasked
        if not cells.any():
            return False
        cells &= ~self._clock(cells)
        return bool(cv2.boxFilter(cells.view(np.uint8), -1, (4, 4), normalize=False).max() >= LEAST_CELLS)

    def _begin(self, frame: Frame) -> None:
        grid = Grid(frame.size, 0.75 * self._camera.min_size)  # Four cells to an object, where others have three.
        self._size, self._shape, self._time_s = frame.size, grid.shape, frame.time_s
        self._unmasked = ~grid.filled(self._camera.mask)
        self._reference = self._thumbnail(frame)
        self._in_band = abs((np.arange(grid.shape[0])[:, None] + 0.5) / grid.shape[0] - 0.5) > 0.5 - CLOCK_BAND
        self._first_tick_s, self._last_tick_s = np.zeros(grid.shape), np.full(grid.shape, -np.inf)

    def _thumbnail(self, frame: Frame) -> Array:
        return resized(frame.luma, self._shape[::-1]).astype(np.float32)

    def _clock(self, cells: Array) -> Array:
        """The cells of a clock: those that keep changing, and the slower digits beside them."""
        np.copyto(self._first_tick_s, self._time_s, where=self._last_tick_s < self._time_s - TICK_S)
        np.copyto(self._last_tick_s, self._time_s, where=_grown(cells & self._in_band, 3, 3))
        ticking = self._last_tick_s - self._first_tick_s >= TICKING_S
        if not 0 < np.count_nonzero(ticking) <= CLOCK_AREA * ticking.size:
            return np.zeros_like(ticking)
        return _grown(ticking, 3, 15)


def _grown(cells: Array, rows: int, columns: int) -> Array:
    return cv2.dilate(cells.view(np.uint8), np.ones((rows, columns), np.uint8)).view(bool)
