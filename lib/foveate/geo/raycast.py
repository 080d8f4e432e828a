"""Follows rays from a camera until they meet the ground of an elevation model."""

import math

import numpy as np
from numba import njit

from foveate.boxes import Array
from foveate.geo.elevation import Patch

LONGEST_M = 10_000.0


def cast(patch: Patch, lat: float, lon: float, altitude_m: float, rays: Array, shift_m: Array) -> tuple[Array, Array]:
    """How far each ray goes, and whether the model has data where it ends. A ray that meets no ground goes to inf.

    `rays` are unit vectors, and `shift_m` the offsets of their starts from the camera, both as east, down and north.
    Where the model has no data, the ground is taken to stay at the last elevation that the ray passed over.
    """
    column, row = patch.cell_of(lat, lon)
    to_grid = np.array([1 / patch.cell_m, -1, -1 / patch.cell_m])
    starts = np.broadcast_to(np.array([column, altitude_m, row]) + shift_m * to_grid, rays.shape).reshape(-1, 3).copy()
    lengths_m, known = _march(patch.elevations_m, patch.cell_m, patch.steepest, starts, (rays * to_grid).reshape(-1, 3))
    return lengths_m.reshape(rays.shape[:-1]), known.reshape(rays.shape[:-1])


@njit(cache=True)
def _march(grid: Array, cell_m: float, steepest: float, starts: Array, steps: Array) -> tuple[Array, Array]:
    """Starts and steps are column, altitude and row. Each stride is too short to skip the steepest ground."""
    lengths_m, known = np.full(len(starts), np.inf), np.zeros(len(starts), np.bool_)
    for n in range(len(starts)):
        (column, altitude_m, row), (right, up, down) = starts[n], steps[n]
        closing = max(steepest * math.hypot(right, down) * cell_m - up, 1e-6)
        length_m, last_m, last_gap_m, ground_m = 0.0, 0.0, 0.0, np.nan
        while length_m < LONGEST_M:
            here_m = _sample(grid, column + right * length_m, row + down * length_m)
            known[n] = not math.isnan(here_m)
            ground_m = here_m if known[n] else ground_m
            gap_m = altitude_m + up * length_m - ground_m
            if gap_m <= 0:
                lengths_m[n] = last_m + (length_m - last_m) * last_gap_m / max(last_gap_m - gap_m, 1e-9)
                break
            last_m, last_gap_m = length_m, 0.0 if math.isnan(gap_m) else gap_m
            length_m += max(last_gap_m / closing, cell_m / 2)
    return lengths_m, known


@njit(cache=True)
def _sample(grid: Array, column: float, row: float) -> float:
    if not (0 <= column < grid.shape[1] - 1 and 0 <= row < grid.shape[0] - 1):
        return np.nan
    x, y = int(column), int(row)
    right, down = column - x, row - y
    top, bottom = (
        grid[y, x] * (1 - right) + grid[y, x + 1] * right,
        grid[y + 1, x] * (1 - right) + grid[y + 1, x + 1] * right,
    )
    return float(top * (1 - down) + bottom * down)
