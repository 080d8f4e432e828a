"""Which ground has been examined, when, and how closely. It stays fixed to the ground as the camera moves."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from foveate.boxes import Array, Rect
from foveate.grid import Grid, carried

ROUNDING = 0.97
"""Looks are rounded to whole pixels, so their scale may fall this short."""
CAUSES = ("budget", "dark", "glare", "covered", "blurred", "thermal", "too far", "bars")
"""Why ground may go unexamined. The first is that no look came to it; the others, that it could not show the subject.
Black bars beside the picture are no ground at all."""


@dataclass(slots=True)
class Claim:
    """The looks of one tick that are close enough to examine ground, while the detector has them."""

    close: Array
    """Which of the tick's looks those are."""
    examined_xyxy: Array
    """The parts of them that could show the subject, in the pixels of their own frame."""
    faults: Array
    """For each cell, why it could not show the subject in that frame, or 0."""
    cells: Array
    """The cells that the answer will examine."""
    gone: float = 0.0
    """The weight of those that have left the view."""


class Coverage:
    """*Examined* means looked at, with an answer, at `scale` or finer, in a picture that could show the subject.

    Policies plan by `finest` and `since_s`. A look at unusable ground sets those too, so that such ground costs no more
    looks than any other. When the ground becomes usable, it is new to them again.
    """

    def __init__(self, grid: Grid, weight: Array, scale: float, time_s: float) -> None:
        self.grid, self.scale = grid, scale
        self.weight = weight
        """Each cell's solid angle, and 0 where it is masked or has no picture."""
        self.finest = np.zeros(grid.shape, np.float32)
        """The finest scale at which each cell was looked at, or 0."""
        self.since_s = np.full(grid.shape, time_s)
        """When each cell was last looked at closely enough, or else came into view."""
        self.examined = np.zeros(grid.shape, np.uint8)
        """1 for each cell that has been examined."""
        self._faults, self._usable = np.zeros(grid.shape, np.uint8), np.ones(grid.shape, np.uint8)
        self._in_vain = np.zeros(grid.shape, np.uint8)
        """For each cell whose last look could not have shown the subject, the cause."""
        self._watched = (weight > 0).astype(np.uint8)
        self._gone, self._gone_unexamined = 0.0, np.zeros(len(CAUSES))
        self._claims: dict[int, Claim] = {}

    def unusable(self) -> dict[str, Array]:
        """By cause, the cells that could not show the subject in the current frame."""
        return {CAUSES[n]: self._faults == n for n in np.flatnonzero(np.bincount(self._faults.ravel())) if n}

    def suffices(self, scale: Any) -> Any:
        return scale >= ROUNDING * self.scale

    def expose(self, faults: Array) -> None:
        """Take the current frame's map of why each cell could not show the subject: an index of `CAUSES`, or 0."""
        if faults is not self._faults:
            self._faults, self._usable = faults, (faults == 0).view(np.uint8)
        if cv2.hasNonZero(self._in_vain):
            self.finest[self._in_vain * self._usable > 0] = 0
            self._in_vain *= 1 - self._usable

    def claim(self, tick: int, looks: list[tuple[Rect, float]]) -> None:
        """These looks are with the detector. Ground that leaves the view before their answer comes is not missed."""
        cells = np.zeros(self.grid.shape, np.uint8)
        close, parts = self.suffices(np.array([scale for _, scale in looks])), []
        for (xyxy, _), is_close in zip(looks, close.tolist(), strict=True):
            if is_close:
                cells[self.grid.cells(xyxy, -0.25)] = 1
                parts += self._usable_parts(xyxy)
        cells &= self._usable
        for earlier in self._claims.values():
            cells &= ~earlier.cells
        self._claims[tick] = Claim(close, np.reshape(parts, (-1, 4)), self._faults, cells)

    def settle(self, tick: int, looks: list[tuple[Rect, float]] | None, time_s: float) -> Array:
        """Take the answer to a tick's looks, which were cut at `time_s`, and return the rectangles that it examined.

        `looks` are the claimed ones, where the camera's movement has since put them, or None if the detector failed.
        """
        if (claim := self._claims.pop(tick, None)) is None or looks is None:
            return np.zeros((0, 4))
        self._gone_unexamined[0] -= claim.gone
        for (xyxy, scale), is_close in zip(looks, claim.close.tolist(), strict=True):
            if is_close:
                cells = self.grid.cells(xyxy, -0.25)
                self.finest[cells] = np.maximum(self.finest[cells], scale)
                self.since_s[cells] = np.maximum(self.since_s[cells], time_s)
                self.examined[cells] |= claim.faults[cells] == 0
                self._in_vain[cells] = claim.faults[cells]
        return claim.examined_xyxy

    def move(self, origins: Array, time_s: float) -> None:
        before, faults = self._unexamined(self._faults), carried(self._faults, origins, 0)
        for claim in self._claims.values():
            claimed = claim.cells & ~self.examined
            claim.cells = carried(claimed, origins, 0)
            claim.gone += float(self.weight[claimed > 0].sum() - self.weight[claim.cells > 0].sum())
            if claim.faults.any():
                claim.faults = carried(claim.faults, origins, 1)
        self.finest, self.since_s = carried(self.finest, origins, 0), carried(self.since_s, origins, time_s)
        self.examined, self._in_vain = carried(self.examined, origins, 0), carried(self._in_vain, origins, 0)
        entered = float(self.weight[carried(np.zeros(self.grid.shape, np.uint8), origins, 1) > 0].sum())
        self._gone += entered
        self._gone_unexamined += before - self._unexamined(faults)
        self._gone_unexamined[0] += entered

    def oldest_s(self, time_s: float) -> float:
        return time_s - cv2.minMaxLoc(self.since_s, self._watched)[0] if self._watched.any() else 0.0

    def tally(self) -> Array:
        """The ground never examined for each of `CAUSES`, and last all the ground seen, in views."""
        whole = float(self.weight.sum()) or 1.0
        missed = np.maximum(self._gone_unexamined + self._unexamined(self._faults), 0)
        return np.append(missed, self._gone + whole) / whole

    def _unexamined(self, faults: Array) -> Array:
        cells = self.examined == 0
        return np.bincount(faults[cells], self.weight[cells], len(CAUSES))

    def _usable_parts(self, xyxy: Rect) -> list[Rect]:
        """Rectangles that cover the usable, unmasked cells of a look. Equal rows of cells share theirs."""
        cells = self.grid.cells(xyxy, 0.5)
        usable = self._usable[cells] & self._watched[cells]
        if usable.all():
            return [xyxy]
        (width, height), (rows, columns) = self.grid.cell_wh, usable.shape
        left = max(np.ceil(xyxy[0] / width - 1), -np.inf if self.grid.wraps else 0)
        top = max(np.ceil(xyxy[1] / height - 1), 0)
        x = ((left + np.arange(columns + 1)) * width).clip(xyxy[0], xyxy[2]).tolist()
        y = ((top + np.arange(rows + 1)) * height).clip(xyxy[1], xyxy[3]).tolist()
        bands = [0, *(np.flatnonzero(np.diff(usable, axis=0).any(1)) + 1).tolist(), rows]
        parts = [
            (x[start], y[first], x[end], y[last])
            for first, last in pairwise(bands)
            for start, end in np.flatnonzero(np.diff(usable[first], prepend=0, append=0)).reshape(-1, 2).tolist()
        ]
        return [part for part in parts if part[0] < part[2] and part[1] < part[3]]
