"""The colours of an object, by which it is known again after it was hidden."""

import numpy as np
from numba import njit

from foveate.boxes import Array
from foveate.frame import Frame

STRIPES, LUMA_BINS, CHROMA_BINS, CHROMA_STEP = 4, 8, 5, 6
"""A histogram of Y, U and V for each horizontal stripe of the box. Chroma bins are this many levels apart."""
BINS = STRIPES * LUMA_BINS * CHROMA_BINS**2
ACROSS, DOWN = 10, 28
"""The pixels that are sampled, from the middle of the box."""
LIGHT_SAMPLES = 24
"""A picture's light is measured on about this many pixels each way."""
LIGHT_FLOORS, OTHER_LIGHT = (8.0, 1.0), 1.5
"""The brightness and the colourfulness that are noise, and the factor by which either differs in another light."""


@njit(cache=True, fastmath=True)
def _split(value: float, bins: int) -> tuple[int, float]:
    """The lower of the two bins that share a value, and the upper one's share."""
    value = min(max(value, 0.0), bins - 1.001)
    return int(value), value - int(value)


@njit(cache=True, fastmath=True)
def _histograms(luma: Array, blue: Array, red: Array, width: int, height: int, xyxy: Array) -> Array:
    counts = np.zeros((len(xyxy), STRIPES, LUMA_BINS, CHROMA_BINS, CHROMA_BINS), np.float32)
    for n in range(len(xyxy)):
        x0, y0, x1, y1 = xyxy[n]
        for j in range(DOWN):
            row = min(max(int(y0 + (y1 - y0) * (0.08 + 0.84 * j / (DOWN - 1))), 0), height - 1)
            for i in range(ACROSS):
                column = int(x0 + (x1 - x0) * (0.22 + 0.56 * i / (ACROSS - 1))) % width
                y, dy = _split((np.sqrt(luma[row, column]) - 4) / 11 * (LUMA_BINS - 1), LUMA_BINS)
                u, du = _split((blue[row // 2, column // 2] - 128.0) / CHROMA_STEP + CHROMA_BINS // 2, CHROMA_BINS)
                v, dv = _split((red[row // 2, column // 2] - 128.0) / CHROMA_STEP + CHROMA_BINS // 2, CHROMA_BINS)
                for corner in range(8):
                    a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
                    share = (dy if a else 1 - dy) * (du if b else 1 - du) * (dv if c else 1 - dv)
                    counts[n, j * STRIPES // DOWN, y + a, u + b, v + c] += share / (ACROSS * DOWN)
    return counts


def colours_of(frame: Frame, xyxy: Array) -> Array:
    """For each box, the square roots of its histograms: a row of BINS values, of length 1."""
    planes = [plane.view() for plane in frame.planes]
    for plane in planes:  # Numba then compiles once, as the arrays of the object store are read-only
        plane.flags.writeable = False
    stored_xyxy = np.array(xyxy * (frame.zoom * 2), np.float64, order="C")
    counts = _histograms(planes[0], planes[1], planes[2], *frame.stored, stored_xyxy)
    return np.sqrt(counts.reshape(-1, BINS))


@njit(cache=True, fastmath=True)
def colour_distances(a: Array, rows: Array, b: Array, columns: Array) -> Array:
    """The Hellinger distance, from 0 to 1, between each of these rows of `a` and its counterpart of `b`."""
    distances = np.empty(len(rows))
    for n in range(len(rows)):
        first, second, shared = a[rows[n]], b[columns[n]], np.float32(0)
        for i in range(BINS):
            shared += first[i] * second[i]
        distances[n] = np.sqrt(np.maximum(1 - shared, 0))
    return distances


def blended(old: Array, new: Array, share: Array) -> Array:
    """Colours that have taken in this share of a new sighting."""
    return np.sqrt(old**2 + share[:, None] * (new**2 - old**2))


def light_of(frame: Frame) -> Array:
    """The logarithms of the whole picture's brightness and colourfulness."""
    luma, blue, red = (
        plane[:: len(plane) // LIGHT_SAMPLES + 1, :: plane.shape[1] // LIGHT_SAMPLES + 1] for plane in frame.planes
    )
    return np.log(np.add((luma.mean(), np.hypot(blue - 128.0, red - 128.0).mean()), LIGHT_FLOORS))


def in_other_light(lights: Array, light: Array) -> Array:
    """Which of these lights differ too much from this one to compare colours: by exposure, a lamp or infrared."""
    return (abs(lights - light) > np.log(OTHER_LIGHT)).any(1)


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache, so that no frame waits for that."""
    colours, rows = colours_of(Frame.from_rgb(np.zeros((4, 4, 3), np.uint8)), np.zeros((1, 4))), np.zeros(1, np.int64)
    colour_distances(colours, rows, colours, rows)
