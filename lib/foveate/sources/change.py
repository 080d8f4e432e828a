"""Tells whether anything has changed in a camera's picture, from a small thumbnail of its luma."""

import math

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.frame import Frame
from foveate.grid import Grid
from foveate.settings import Camera

DIM_LEVELS, LEAST_LEVELS, MOST_LEVELS = 1.5, 6.0, 20.0
"""A cell has changed if it differs by more grey levels than a threshold, which the picture's noise sets between the
last two. Where the picture is dark or hazy, a visitor differs by less, so there it may fall to the first."""
USUAL_GREY, USUAL_SPREAD = 64.0, 24.0
"""A place is dark below this grey level, and a picture hazy below this standard deviation."""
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
DIGITS_CELLS = 7
"""Its slower digits lie in the rows of the ticking ones, up to this far to their left."""
TICK_S, TICKING_S = 5.0, 8.0
"""A cell ticks once it has changed for `TICKING_S` with no pause of `TICK_S`."""


class ChangeDetector:
    """Compares each frame with the view at its last change, so that slow movement is noticed too.

    It ignores the camera's `mask`, sensor noise, compression, slow light, and a clock drawn into the picture.
    """

    _reference: Array
    _unmasked: Array
    _edges: Array
    _least: Array
    _judged_s: float
    _time_s: float

    def __init__(self, camera: Camera) -> None:
        self._camera, self.size = camera, (0, 0)

    def changed(self, frame: Frame) -> bool:
        """Whether something as large as `min_size` has come, gone or moved. True for the first frame of a size."""
        if frame.size != self.size:
            self._begin(frame)
            return True
        now, elapsed_s, self._time_s = self._thumbnail(frame), frame.time_s - self._time_s, frame.time_s
        gain = (cv2.mean(now)[0] + 1) / (cv2.mean(self._reference)[0] + 1)
        difference = cv2.absdiff(now, self._reference * min(max(gain, 1 / MOST_GAIN), MOST_GAIN))
        changed = bool((difference > self._least).any()) and self._stands_out(difference)
        cv2.accumulateWeighted(now, self._reference, 1 if changed else -math.expm1(-max(elapsed_s, 0) / LIGHT_S))
        if changed or self._time_s - self._judged_s > LIGHT_S / 4:
            self._judge_view()
        return changed

    def _judge_view(self) -> None:
        """Work out each cell's threshold in a picture without noise."""
        self._edges = cv2.morphologyEx(self._reference, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        share = np.minimum(
            self._reference / USUAL_GREY, float(cv2.meanStdDev(self._reference)[1].item()) / USUAL_SPREAD
        )
        floor = (LEAST_LEVELS * share).clip(DIM_LEVELS, LEAST_LEVELS)
        self._least = np.where(self._unmasked, floor + EDGE_SHARE * self._edges, np.float32(np.inf))
        self._judged_s = self._time_s

    def _stands_out(self, difference: Array) -> bool:
        noise = min(NOISE_MEDIANS * float(np.median(difference[::4, ::4])), MOST_LEVELS)
        cells = difference > np.maximum(self._least, noise + EDGE_SHARE * self._edges)
        if not cells.any():
            return False
        cells &= ~self._clock(cells)
        return bool(cv2.boxFilter(cells.view(np.uint8), -1, (4, 4), normalize=False).max() >= LEAST_CELLS)

    def _begin(self, frame: Frame) -> None:
        grid = Grid(frame.size, 0.75 * self._camera.min_size)  # Four cells to an object, where others have three.
        self.size, self._shape, self._time_s = frame.size, grid.shape, frame.time_s
        self._unmasked = ~grid.filled(self._camera.mask)
        self._reference = self._thumbnail(frame)
        self._judge_view()
        self._in_band = abs((np.arange(grid.shape[0])[:, None] + 0.5) / grid.shape[0] - 0.5) > 0.5 - CLOCK_BAND
        self._first_tick_s, self._last_tick_s = np.zeros(grid.shape), np.full(grid.shape, -np.inf)

    def _thumbnail(self, frame: Frame) -> Array:
        """Each cell is the mean of 16 pixels. It is not rounded, as a dim visitor differs by only a few levels."""
        rows, columns = self._shape
        return cv2.resize(cv2.resize(frame.luma, (2 * columns, 2 * rows)).astype(np.float32), (columns, rows))

    def _clock(self, cells: Array) -> Array:
        """The cells of a clock: those that keep changing, and the slower digits beside them."""
        np.copyto(self._first_tick_s, self._time_s, where=self._last_tick_s < self._time_s - TICK_S)
        np.copyto(self._last_tick_s, self._time_s, where=_grown(cells & self._in_band, 3, 3))
        ticking = self._last_tick_s - self._first_tick_s >= TICKING_S
        if not 0 < np.count_nonzero(ticking) <= CLOCK_AREA * ticking.size:
            return np.zeros_like(ticking)
        digits = np.ones((1, DIGITS_CELLS + 2), np.uint8)
        return cv2.dilate(ticking.view(np.uint8), digits, anchor=(1, 0)).view(bool)


def _grown(cells: Array, rows: int, columns: int) -> Array:
    return cv2.dilate(cells.view(np.uint8), np.ones((rows, columns), np.uint8)).view(bool)
