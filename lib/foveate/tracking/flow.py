"""Carries boxes from frame to frame by block matching.

Each track keeps a small template of its object, and a weight for each template pixel that rises where the
pixel travels with the object and falls where it stays with the ground. Matching only the former keeps a box
on a walker who passes a post or another walker, where the median of Lucas-Kanade points sticks.
"""

import numpy as np
from numba import njit

from foveate.boxes import Array

ROWS, COLUMNS = 24, 16
BORDER = 6
"""Template pixels of ground kept around the object, to tell what stays behind."""
APPEARANCE = (4, ROWS + 2 * BORDER, COLUMNS + 2 * BORDER)
FOREGROUND, TEMPLATE, LAST, DETECTED = range(4)
"""The layers of an appearance. All but LAST use its top left corner."""

LEARNING, WEIGHING = 0.095, 0.13
"""How quickly the template and its weights follow what is seen, in a tenth of a second."""
OUTLIER = 40
"""Grey levels. A pixel that differs by more is hidden, and counts no further."""
SURPRISE = 0.016
"""The cost of each template row by which a match is off the expected place."""

_y, _x = ((np.arange(n) + 0.5) / n - 0.5 for n in (ROWS, COLUMNS))
WINDOW = np.exp(-0.5 * ((_x / 0.28) ** 2 + ((_y[:, None] + 0.05) / 0.33) ** 2)).astype(np.float32)


@njit(cache=True, fastmath=True)
def _sample(luma: Array, width: int, wrap: bool, xyxy: Array, out: Array) -> None:
    """Fill `out` bilinearly around the box's centre, with the box itself spanning ROWS × COLUMNS of it."""
    rows, columns = out.shape
    step_x, step_y = (xyxy[2] - xyxy[0]) / COLUMNS, (xyxy[3] - xyxy[1]) / ROWS
    left, right = np.empty(columns, np.uint32), np.empty(columns, np.uint32)
    part = np.empty(columns, np.float32)
    for i in range(columns):
        x = (xyxy[0] + xyxy[2] - 1 + (2 * i + 1 - columns) * step_x) / 2
        x = x % width if wrap else min(max(x, 0.0), width - 1.0)
        left[i], right[i], part[i] = int(x) % width, (int(x) + 1) % width, x - int(x)
    for j in range(rows):
        y = min(max((xyxy[1] + xyxy[3] - 1 + (2 * j + 1 - rows) * step_y) / 2, 0.0), len(luma) - 1.0)
        upper, lower, down = luma[int(y)], luma[min(int(y) + 1, len(luma) - 1)], np.float32(y - int(y))
        for i in range(columns):
            a, b = np.float32(upper[left[i]]), np.float32(lower[left[i]])
            a += (np.float32(upper[right[i]]) - a) * part[i]
            b += (np.float32(lower[right[i]]) - b) * part[i]
            out[j, i] = a + (b - a) * down


@njit(cache=True, fastmath=True)
def remember(luma: Array, width: int, wrap: bool, xyxy: Array, appearance: Array, fresh: bool) -> None:
    """Take one track's template from a frame, at a box that the detector gave."""
    _sample(luma, width, wrap, xyxy, appearance[LAST])
    for j in range(ROWS):
        for i in range(COLUMNS):
            appearance[TEMPLATE, j, i] = appearance[DETECTED, j, i] = appearance[LAST, j + BORDER, i + BORDER]
            appearance[FOREGROUND, j, i] = 0.5 if fresh else 0.25 + appearance[FOREGROUND, j, i] / 2


@njit(cache=True, fastmath=True)
def _vertex(before: float, at: float, after: float) -> float:
    """Where between its neighbours a V-shaped cost has its minimum."""
    return min(max((before - after) / (2 * (max(before, after) - at) + 1e-6), -0.5), 0.5)


@njit(cache=True, fastmath=True)
def follow(
    luma: Array, width: int, wrap: bool, xyxy: Array, expected: Array, reach: Array, appearance: Array, pace: float
) -> Array:
    """Find each box's object near where it is expected, and learn its appearance there.

    `expected` is each box's move over the ground in pixels, and `reach` the radius of its search in template
    rows. `pace` is 1 for frames a tenth of a second apart. Moves the boxes in place. Returns each one's mismatch,
    from 0 to 1, with its template and with what the detector last saw.
    """
    learning, weight_rate, cap = LEARNING * pace, WEIGHING * pace, np.float32(OUTLIER)
    mismatch = np.zeros((len(xyxy), 2))
    for n in range(len(xyxy)):
        box, foreground, template = xyxy[n], appearance[n, FOREGROUND], appearance[n, TEMPLATE]
        last, detected = appearance[n, LAST], appearance[n, DETECTED]
        step_x, step_y = (box[2] - box[0]) / COLUMNS, (box[3] - box[1]) / ROWS
        reach_y = reach[n]
        across = 16 * ((reach_y + 3) // 4)  # whole SIMD vectors of candidates
        reach_x = across // 2
        for side in range(4):
            box[side] += expected[n, side % 2]
        search = np.empty((ROWS + 2 * reach_y, COLUMNS + across), np.float32)
        _sample(luma, width, wrap, box, search)

        cost, total = np.zeros((2 * reach_y + 1, across), np.float32), 0.0
        for j in range(ROWS):
            for i in range(COLUMNS):
                weight, wanted = WINDOW[j, i] * foreground[j, i] ** 2, template[j, i]
                total += weight
                if weight > 0.02:
                    for dy in range(2 * reach_y + 1):
                        row, costs = search[j + dy, i:], cost[dy]
                        for dx in range(across):
                            costs[dx] += weight * min(abs(row[dx] - wanted), cap)
        best, best_y, best_x = np.inf, reach_y, reach_x
        for dy in range(1, 2 * reach_y):
            for dx in range(1, across - 1):
                away = np.sqrt((dy - reach_y) ** 2 + (0.75 * (dx - reach_x)) ** 2) * 4 / reach_y
                value = cost[dy, dx] / (total * cap + 1e-6) + SURPRISE * away
                if value < best:
                    best, best_y, best_x = value, dy, dx
        at = cost[best_y, best_x]
        mismatch[n, 0] = at / (total * cap + 1e-6)
        found_x = (best_x - reach_x + _vertex(cost[best_y, best_x - 1], at, cost[best_y, best_x + 1])) * step_x
        found_y = (best_y - reach_y + _vertex(cost[best_y - 1, best_x], at, cost[best_y + 1, best_x])) * step_y
        for side in range(4):
            box[side] += found_y if side % 2 else found_x

        now = np.empty(last.shape, np.float32)
        _sample(luma, width, wrap, box, now)
        moved_x = BORDER + round(min(max((expected[n, 0] + found_x) / step_x, -BORDER), BORDER))
        moved_y = BORDER + round(min(max((expected[n, 1] + found_y) / step_y, -BORDER), BORDER))
        for j in range(ROWS):
            for i in range(COLUMNS):
                seen = now[j + BORDER, i + BORDER]
                weight = WINDOW[j, i] * foreground[j, i] ** 2
                mismatch[n, 1] += weight * min(abs(seen - detected[j, i]), 2 * cap) / (2 * total * cap + 1e-6)
                as_ground = min(abs(seen - last[j + moved_y, i + moved_x]), cap)
                lead = (as_ground - min(abs(seen - template[j, i]), cap)) / cap * 3
                foreground[j, i] += weight_rate * (0.5 + 0.6 * lead / (1 + abs(lead)) - foreground[j, i])
                template[j, i] += learning * (seen - template[j, i])
        for j in range(len(last)):
            for i in range(last.shape[1]):
                last[j, i] = now[j, i]
    return mismatch


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache, so that no frame waits for that."""
    luma, appearance = np.zeros((2, 2), np.uint8), np.zeros((1, *APPEARANCE), np.float32)
    luma.flags.writeable = False
    xyxy = np.array([[0.0, 0, 2, 2]])
    remember(luma, 2, False, xyxy[0], appearance[0], True)
    follow(luma, 2, False, xyxy, np.zeros((1, 2)), np.array([4]), appearance, 1.0)
