"""Converts images of the usual types to the 8-bit RGB that the saliency functions take."""

import numpy as np

from foveate.boxes import Array
from foveate.errors import UsageError

OVERSHOOT = 0.25
"""Cubic resizing or added noise takes a float image a little past 0..1."""


def as_rgb(image: Array) -> Array:
    """The image as uint8 RGB. It may be grey or RGB, with or without alpha, in uint8, uint16, 0..1 or 0..255."""
    if not isinstance(image, np.ndarray):
        raise UsageError(f"the image is a {type(image).__name__}: give a NumPy array, such as read_rgb(path) makes")
    pixels = image[..., None] if image.ndim == 2 else image
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise UsageError(f"the image has the shape {image.shape}: give (height, width), or with 1 to 4 channels last")
    colours = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, 2)
    return _eight_bits(colours)


def _eight_bits(values: Array) -> Array:
    if values.dtype == np.uint8:
        return values
    if values.dtype == np.uint16:
        return (values >> 8).astype(np.uint8)
    low, high = float(values.min()), float(values.max())
    if values.dtype.kind in "bf" and low >= -OVERSHOOT and high <= 1 + OVERSHOOT:
        values = values.clip(0, 1) * 255.0
    elif not (low > -0.5 and high < 255.5):
        raise UsageError(f"the image's values run from {low:g} to {high:g}: scale them to 0..1 or 0..255")
    return values.round().astype(np.uint8)
