"""Fits many looks into one model input."""

import numpy as np
from numba import njit

from foveate.boxes import Array

COLUMNS = 52
"""A canvas is this many slots wide, so that a row of slots is one 64-bit mask."""
FILL = 0.85
"""The share of a canvas that mixed rectangles reliably fill."""


@njit(cache=True)
def _place(taken: Array, width: int, height: int) -> tuple[int, int]:
    """Take the top-most, left-most free rectangle of slots of this size. Returns its corner, or (-1, -1)."""
    for y in range(len(taken) - height + 1):
        free = (1 << COLUMNS) - 1
        for row in range(y, y + height):
            free &= ~taken[row]
            if not free:
                break
        run = 1
        while free and run < width:  # keep the bits that start `width` free slots
            step = min(run, width - run)
            free &= free >> step
            run += step
        if free:
            x = 0
            while not (free >> x) & 1:
                x += 1
            for row in range(y, y + height):
                taken[row] |= ((1 << width) - 1) << x
            return x, y
    return -1, -1


@njit(cache=True)
def _pack(slots_wh: Array, order: Array, rows: int) -> Array:
    """Place rectangles on one canvas in the given order, passing over those that don't fit.

    Returns the corner of each in slots, or -1.
    """
    corners = np.full((len(slots_wh), 2), -1, np.int64)
    taken = np.zeros(rows, np.int64)
    too_wide = np.full(rows + 1, COLUMNS + 1)  # by height: the least width known not to fit
    for n in order:
        width, height = slots_wh[n, 0], slots_wh[n, 1]
        if width < too_wide[height]:
            corners[n, 0], corners[n, 1] = _place(taken, width, height)
            if corners[n, 0] < 0:
                for taller in range(height, rows + 1):
                    too_wide[taller] = min(too_wide[taller], width)
    return corners


@njit(cache=True)
def arrange(slots_wh: Array, rows: int) -> Array:
    """The corner of each rectangle on one canvas, or -1. They come best first, and the first always gets a place.

    As many of the best as should fit go tallest first, which packs well; the others fill the gaps.
    """
    order, area = np.arange(len(slots_wh)), 0
    for n in range(len(slots_wh)):
        area += slots_wh[n, 0] * slots_wh[n, 1]
        if area > FILL * COLUMNS * rows:
            break
        place = n
        while place and slots_wh[order[place - 1], 1] < slots_wh[n, 1]:
            order[place], place = order[place - 1], place - 1
        order[place] = n
    corners = _pack(slots_wh, order, rows)
    return corners if corners[0, 0] >= 0 else _pack(slots_wh, np.arange(len(slots_wh)), rows)


@njit(cache=True)
def merge(xyxy: Array, scale: Array, canvas_w: float, canvas_h: float) -> Array:
    """Join looks wherever one picture of both, at the finer scale, is smaller than two and fits the canvas.

    Grows `xyxy` and `scale` in place, and returns for each look the look that now holds it.
    """
    holder = np.arange(len(xyxy))
    for a in range(len(xyxy)):
        while holder[a] == a:
            best, saving = -1, 0.0
            own = (xyxy[a, 2] - xyxy[a, 0]) * (xyxy[a, 3] - xyxy[a, 1]) * scale[a] ** 2
            for b in range(len(xyxy)):
                finer = max(scale[a], scale[b])
                width = (max(xyxy[a, 2], xyxy[b, 2]) - min(xyxy[a, 0], xyxy[b, 0])) * finer
                height = (max(xyxy[a, 3], xyxy[b, 3]) - min(xyxy[a, 1], xyxy[b, 1])) * finer
                if b != a and holder[b] == b and width <= canvas_w and height <= canvas_h:
                    other = (xyxy[b, 2] - xyxy[b, 0]) * (xyxy[b, 3] - xyxy[b, 1]) * scale[b] ** 2
                    if own + other - width * height > saving:
                        best, saving = b, own + other - width * height
            if best < 0:
                break
            for side in range(2):
                xyxy[a, side] = min(xyxy[a, side], xyxy[best, side])
                xyxy[a, side + 2] = max(xyxy[a, side + 2], xyxy[best, side + 2])
            scale[a] = max(scale[a], scale[best])
            for b in range(len(xyxy)):
                if holder[b] == best:
                    holder[b] = a
    return holder


def warm_up() -> None:
    """Compile `merge`, or load it from Numba's cache, so that no frame waits for that."""
    merge(np.zeros((0, 4)), np.zeros(0), 1.0, 1.0)
