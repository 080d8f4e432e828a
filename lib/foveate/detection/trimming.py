"""Spares a CPU the empty rows at the bottom of a model input.

Looks are packed from the top, and often fill only half of the input. A convolutional network's time grows with the
number of pixels, so it runs on the filled rows alone if its graph allows that. A GPU keeps one shape.
"""

from foveate.boxes import Array

STRIDE = 32
"""Heights are multiples of this, the coarsest stride of the usual feature pyramids."""
LEAST_HEIGHT = 5 * STRIDE


def trimmed(rgb: Array, pad: int) -> Array:
    """These pictures [n, height, width, 3] without the bands at their bottom that hold only `pad`.

    >>> import numpy as np
    >>> trimmed(np.pad(np.ones((1, 200, 8, 3)), [(0, 0), (0, 216), (0, 0), (0, 0)]), pad=0).shape
    (1, 224, 8, 3)
    """
    height = rgb.shape[1]
    while height - STRIDE >= LEAST_HEIGHT and (rgb[:, height - STRIDE : height] == pad).all():
        height -= STRIDE
    return rgb[:, :height]
