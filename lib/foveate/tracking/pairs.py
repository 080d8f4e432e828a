"""The pairs of boxes that touch. In a crowd they are few beside all pairs, so work on them grows with the crowd."""

import numpy as np
from numba import njit

from foveate.boxes import Array, areas


@njit(cache=True)
def _touching(a: Array, b: Array, wrap: int) -> tuple[Array, Array, Array]:
    pairs = [(0, 0, 0.0)][:0]  # Numba needs to see its type
    for i in range(len(a)):
        for j in range(len(b)):
            height = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
            if height > 0:
                shift = np.rint((a[i, 0] + a[i, 2] - b[j, 0] - b[j, 2]) / (2 * wrap)) * wrap if wrap else 0.0
                width = min(a[i, 2] - shift, b[j, 2]) - max(a[i, 0] - shift, b[j, 0])
                if width > 0:
                    pairs.append((i, j, width * height))
    rows, columns, shared = np.empty(len(pairs), np.int64), np.empty(len(pairs), np.int64), np.empty(len(pairs))
    for n, pair in enumerate(pairs):
        rows[n], columns[n], shared[n] = pair
    return rows, columns, shared


def touching(a_xyxy: Array, b_xyxy: Array | list, wrap: int = 0) -> tuple[Array, Array, Array]:
    """For each such pair: its row of a, its row of b, and the area that they share.

    >>> touching(np.array([[0, 0, 2, 2], [9, 0, 11, 2]]), [(0, 1, 3, 3)], wrap=10)
    (array([0, 1]), array([0, 0]), array([2., 1.]))
    """
    a, b = (np.array(xyxy, np.float64, order="C").reshape(-1, 4) for xyxy in (a_xyxy, b_xyxy))
    return _touching(a, b, wrap)


def greatest(rows: Array, values: Array, count: int) -> Array:
    """The greatest value of each of `count` rows, or 0."""
    most = np.zeros(count)
    np.maximum.at(most, rows, values)
    return most


def most_shared(xyxy: Array, others_xyxy: Array | list, wrap: int = 0) -> Array:
    """The largest area that each box shares with one of the others."""
    rows, _, shared = touching(xyxy, others_xyxy, wrap)
    return greatest(rows, shared, len(xyxy))


def overlapping(a_xyxy: Array, b_xyxy: Array, wrap: int = 0) -> tuple[Array, Array, Array]:
    """As `touching`, with each pair's IoU."""
    rows, columns, shared = touching(a_xyxy, b_xyxy, wrap)
    return rows, columns, shared / (areas(a_xyxy)[rows] + areas(b_xyxy)[columns] - shared)


def warm_up() -> None:
    """Compile the kernel, or load it from Numba's cache, so that no frame waits for that."""
    touching(np.zeros(4), [])
