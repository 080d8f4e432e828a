"""Which ground has been examined, when, and how closely. It stays fixed to the ground as the camera moves."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from foveate.boxes import Array, Rect
from foveate.grid import Grid, carried


@dataclass(slots=True)
class Claim:
    """The cells that an awaited answer will examine, and the weight of those that have left the view."""

    cells: Array
    gone: float = 0.0


class Coverage:
    """*Examined* means looked at, with an answer, at `scale` or finer."""

    def __init__(self, grid: Grid, weight: Array, scale: float, time_s: float) -> None:
        self.grid, self.scale = grid, scale
        self.weight = weight
        """Each cell's solid angle, and 0 where it is masked or has no picture."""
        self.finest = np.zeros(grid.shape, np.float32)
        """The finest scale at which each cell was examined, or 0."""
        self.since_s = np.full(grid.shape, time_s)
        """When each cell was last examined, or else came into view."""
        self._watched = (weight > 0).astype(np.uint8)
        self._gone, self._gone_unexamined = 0.0, 0.0
        self._claims: dict[int, Claim] = {}

    def suffices(self, scale: Any) -> Any:
        return scale >= 0.97 * self.scale  # sizes are rounded to whole pixels

    def mark(self, xyxy: Rect, scale: float, time_s: float) -> None:
        if self.suffices(scale):
            cells = self.grid.cells(xyxy, -0.25)
            self.finest[cells] = np.maximum(self.finest[cells], scale)
            self.since_s[cells] = np.maximum(self.since_s[cells], time_s)

    def claim(self, tick: int, looks: list[tuple[Rect, float]]) -> None:
        """These looks are with the detector. Ground that leaves the view before their answer comes is not missed."""
        cells = np.zeros(self.grid.shape, np.uint8)
        for xyxy, scale in looks:
            cells[self.grid.cells(xyxy, -0.25)] |= bool(self.suffices(scale))
        for earlier in self._claims.values():
            cells &= ~earlier.cells
        self._claims[tick] = Claim(cells)

    def settle(self, tick: int, answered: bool) -> None:
        if (claim := self._claims.pop(tick, None)) and answered:
            self._gone_unexamined -= claim.gone

    def move(self, origins: Array, time_s: float) -> None:
        unexamined = self._unexamined()
        for claim in self._claims.values():
            before = claim.cells & (self.finest == 0)
            claim.cells = carried(before, origins, 0)
            claim.gone += float(self.weight[before > 0].sum() - self.weight[claim.cells > 0].sum())
        self.finest, self.since_s = carried(self.finest, origins, 0), carried(self.since_s, origins, time_s)
        entered = float(self.weight[carried(np.zeros(self.grid.shape, np.uint8), origins, 1) > 0].sum())
        self._gone += entered
        self._gone_unexamined += unexamined + entered - self._unexamined()

    def oldest_s(self, time_s: float) -> float:
        return time_s - cv2.minMaxLoc(self.since_s, self._watched)[0] if self._watched.any() else 0.0

    def tally(self) -> Array:
        """The ground never examined, and all the ground seen, both in views."""
        whole = float(self.weight.sum()) or 1.0
        return np.array([max(self._gone_unexamined + self._unexamined(), 0), self._gone + whole]) / whole

    def _unexamined(self) -> float:
        return float(self.weight[self.finest == 0].sum())
