"""The coarse grid of places over a camera's view, on which cues, evidence and coverage are kept."""

import math
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from foveate.boxes import Array, Rect, Size

CELLS_PER_OBJECT = 3
MOST_CELLS = 40_000


class Grid:
    """Cells over a frame of `size`, about three to an object of `min_size`. `wrap` is a 360° frame's width, or 0."""

    def __init__(self, size: Size, min_size: float, wrap: int = 0) -> None:
        side = max(min_size / CELLS_PER_OBJECT, math.sqrt(size[0] * size[1] / MOST_CELLS), 2)
        self.size, self.wraps = size, bool(wrap)
        self.shape = math.ceil(size[1] / side), math.ceil(size[0] / side)
        self.cell_wh = size[0] / self.shape[1], size[1] / self.shape[0]
        self._rounding: Array | float = 0.00137  # not 0, or a move of half a cell would be a rounding tie in every cell

    @cached_property
    def _centres(self) -> Array:
        return np.ascontiguousarray((np.indices(self.shape)[::-1].transpose(1, 2, 0) + 0.5) * self.cell_wh)

    def centres(self) -> Array:
        """The centre of every cell in the frame's pixels: rows, columns, xy."""
        return self._centres.astype(np.float32)

    def cells(self, xyxy: Rect, reach: float = 0.0) -> tuple[slice, Any]:
        """An index of the cells whose centre is in the rectangle grown by `reach` cells.

        A reach of 0.5 gives the cells that it touches, and -0.5 those that it holds whole.
        """
        (width, height), columns = self.cell_wh, self.shape[1]
        x0, x1 = math.ceil(xyxy[0] / width - 0.5 - reach), math.floor(xyxy[2] / width + 0.5 + reach)
        y0, y1 = math.ceil(xyxy[1] / height - 0.5 - reach), math.floor(xyxy[3] / height + 0.5 + reach)
        rows = slice(max(y0, 0), max(y1, 0))
        if self.wraps and (x0 < 0 or x1 > columns):
            return rows, np.arange(x0, x1) % columns
        return rows, slice(max(x0, 0), max(x1, 0))

    def filled(self, polygons: list[list[tuple[float, float]]]) -> Array:
        """Which cells lie wholly in these polygons, whose corners are fractions of the frame."""
        fine = np.zeros((4 * self.shape[0], 4 * self.shape[1]), np.uint8)
        for polygon in polygons:
            cv2.fillPoly(fine, [np.round(np.multiply(polygon, fine.shape[::-1])).astype(np.int32)], 255)
        return cv2.resize(fine, self.shape[::-1], interpolation=cv2.INTER_AREA) == 255

    def leaving(self, move_xy: Array) -> Array:
        """Which cells this move of the ground would take out of the view."""
        x, y = (
            (np.arange(n) + 0.5) * side + move
            for n, side, move in zip(self.shape[::-1], self.cell_wh, move_xy, strict=True)
        )
        return ((y < 0) | (y > self.size[1]))[:, None] | ((x < 0) | (x > self.size[0])) & (not self.wraps)

    def origins(self, shift: Array) -> Array:
        """For each cell, the cell that held its ground before the camera moved; see `carried`.

        Maps move by whole cells, so they never blur. The rounding error is added to the next move.
        """
        before = cv2.transform(self._centres, cv2.invertAffineTransform(shift)) / self.cell_wh - 0.5 + self._rounding
        nearest = np.round(before)
        self._rounding = before - nearest
        if self.wraps:
            nearest[..., 0] %= self.shape[1]
        return nearest.astype(np.float32)


def carried(values: Array, origins: Array, new: float) -> Array:
    """A map of cells, moved by `Grid.origins`. Ground that has just come into view gets the value `new`."""
    return cv2.remap(values, origins, None, cv2.INTER_NEAREST, borderValue=new)
