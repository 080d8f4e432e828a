"""VOCUS2 (Frintrop, Werner and García, 2015) with the settings of the thesis (Jaramillo-Avila, 2021, 4.2.1)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.saliency.pictures import as_rgb

LAYERS = 4
CENTRE_SIGMA, SURROUND_SIGMA = 1.0, 2.0
GABOR_SIGMA = 2.0
GABOR_WAVELENGTH = 10.0
"""The thesis prints 0.5 pixels, which is below the Nyquist limit. VOCUS2's own source has 10."""

OPPONENTS = {"intensity": (1 / 3, 1 / 3, 1 / 3), "red-green": (1, -1, 0), "blue-yellow": (-1 / 2, -1 / 2, 1)}


def vocus2(rgb: Array) -> Array:
    """Bottom-up saliency at the image's size: the mean of four conspicuity maps. Flat colour gives 0."""
    # Every fusion is a mean, so each layer can be fused while it is small. On-off plus off-on is |contrast|.
    totals: dict[int, Array] = {}
    for name, layer, response in _responses(rgb):
        if layer not in totals:
            totals[layer] = np.zeros_like(response)
        cv2.scaleAdd(np.abs(response), 1 / 8 if name in OPPONENTS else 1 / 16, totals[layer], totals[layer])
    return _across_layers(list(totals.values()))


def feature_maps(rgb: Array) -> dict[str, Array]:
    """The ten maps behind `vocus2`: on-off and off-on for each of OPPONENTS, and the four orientations."""
    pyramids = defaultdict(list)
    for name, _, response in _responses(rgb):
        if name in OPPONENTS:
            pyramids[f"{name} on-off"].append(np.maximum(response, 0))
            pyramids[f"{name} off-on"].append(np.maximum(-response, 0))
        else:
            pyramids[name].append(np.abs(response))
    return {name: _across_layers(layers) for name, layers in pyramids.items()}


def _responses(rgb: Array) -> Iterator[tuple[str, int, Array]]:
    """Centre minus surround of the twin pyramids, and the Gabor responses: name, layer and signed map.

    One plane at a time stays in the cache, and needs no fresh memory.
    """
    red, green, blue = cv2.split(as_rgb(rgb))
    for name, weights in OPPONENTS.items():
        image = cv2.addWeighted(red, weights[0] / 255, green, weights[1] / 255, 0, dtype=cv2.CV_32F)
        cv2.scaleAdd(blue.astype(np.float32), weights[2] / 255, image, image)
        for layer in range(LAYERS):
            contrast = _blurred(image, CENTRE_SIGMA)
            image = cv2.resize(contrast, ((image.shape[1] + 1) // 2, (image.shape[0] + 1) // 2))
            contrast -= _blurred(contrast, (SURROUND_SIGMA**2 - CENTRE_SIGMA**2) ** 0.5)
            yield name, layer, contrast
            if name == "intensity":
                yield from ((f"orientation {angle}", layer, response) for angle, response in _gabor(contrast))


def _blurred(image: Array, sigma: float) -> Array:
    side = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma, borderType=cv2.BORDER_REPLICATE)


def _gabor(band: Array) -> Iterator[tuple[int, Array]]:
    """Responses by angle in degrees. A round envelope makes them separable: cos(a ± b) = cos cos ∓ sin sin."""
    x = np.arange(-5, 6)
    envelope = cv2.getGaussianKernel(len(x), GABOR_SIGMA).ravel()
    phase = 2 * np.pi * x / GABOR_WAVELENGTH
    wave, cos, sin = (envelope * each for each in (np.cos(phase), np.cos(phase / 2**0.5), np.sin(phase / 2**0.5)))
    filtered = partial(cv2.sepFilter2D, band, -1, borderType=cv2.BORDER_REPLICATE)
    yield 0, filtered(wave, envelope)
    yield 90, filtered(envelope, wave)
    even, odd = filtered(cos, cos), filtered(sin, sin)
    yield 45, even - odd
    yield 135, even + odd


def _across_layers(layers: Sequence[Array]) -> Array:
    total = layers[-1]
    for layer in layers[-2::-1]:
        total = layer + cv2.resize(total, layer.shape[::-1])
    return total / len(layers)
