"""The bottom-up cue: small things that differ from their surroundings, or whose colour is rare in the view."""

import cv2
import numpy as np

from foveate.boxes import Array

COLOUR_BINS = 32


def contrast(y: Array, u: Array, v: Array) -> Array:
    """Conspicuity from 0 to 1 of each pixel of a thumbnail in which an object is a few pixels across."""
    picture = cv2.merge([y, u, v]).astype(np.float32)
    difference = abs(cv2.blur(picture, (3, 3)) - cv2.blur(picture, (11, 11)))
    local: Array = cv2.transform(difference, np.array([[1, 3, 3]], np.float32))
    # A spot on plain ground stands out; the same spot among rubble does not.
    local /= cv2.blur(local, (21, 21)) + 6
    colour = (u // (256 // COLOUR_BINS)).astype(np.intp) * COLOUR_BINS + v // (256 // COLOUR_BINS)
    counts = np.bincount(colour.ravel(), minlength=COLOUR_BINS**2).reshape(COLOUR_BINS, -1).astype(np.float32)
    share = cv2.GaussianBlur(counts, (3, 3), 0).ravel() / colour.size
    rarity = np.clip(-np.log10(share + 1e-9) - 2.5, 0, 2)[colour]
    return np.minimum((local + cv2.blur(rarity, (2, 2)) * np.minimum(local, 1) * 3) / 6, 1)
