"""A finished saliency map of a whole image, by the method's name: what `foveate saliency` writes."""

from collections.abc import Callable

import cv2
import numpy as np

from foveate.boxes import Array, Size
from foveate.errors import UsageError
from foveate.saliency.aim import aim, mr_aim
from foveate.saliency.pictures import as_rgb
from foveate.saliency.vocus2 import vocus2

METHODS: dict[str, tuple[Callable[[Array], Array], int]] = {
    "vocus2": (vocus2, 212),  # the thesis's 848×480 over four
    "aim": (aim, 600),
    "mr-aim": (mr_aim, 1920),
}
"""Each method, and the longest side that it works at: its filters have a fixed size in pixels."""

BLUR = 0.02
"""Sigma as a share of the longer side, since people fixate near a feature, not on it."""
FLAT = 1e-5
"""A map whose range is smaller holds only rounding errors."""


def saliency_map(rgb: Array, method: str = "vocus2") -> Array:
    """Smooth saliency in 0..1 at the image's size. An image with no contrast gives all 0."""
    if (name := method.lower().replace("_", "-")) not in METHODS:
        raise UsageError(f"there is no saliency method {method!r}: use {', '.join(METHODS)}")
    function, longest = METHODS[name]
    saliency = shrunk(function(shrunk(as_rgb(rgb), longest)), 256)
    smooth = cv2.GaussianBlur(saliency, (0, 0), BLUR * max(saliency.shape))
    return normalised(cv2.resize(smooth, rgb.shape[1::-1]))


def normalised(saliency: Array) -> Array:
    """Stretched to 0..1; a flat map becomes 0."""
    span = np.ptp(saliency)
    return (saliency - saliency.min()) / span if span > FLAT else np.zeros_like(saliency)


def fitted(size: Size, longest: int) -> Size:
    """The size of the same shape whose longer side is at most `longest`."""
    scale = min(longest / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def shrunk(image: Array, longest: int) -> Array:
    return cv2.resize(image, fitted((image.shape[1], image.shape[0]), longest), interpolation=cv2.INTER_AREA)
