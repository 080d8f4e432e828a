"""VOCUS2 (Frintrop, Werner and García, 2015) with the settings of the thesis (Jaramillo-Avila, 2021, 4.2.1)."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from foveate.boxes import Array

LAYERS = 4
CENTRE_SIGMA, SURROUND_SIGMA = 1.0, 2.0
GABOR_SIGMA = 2.0
GABOR_WAVELENGTH = 10.0
"""The thesis prints 0.5 pixels, which no grid can hold. VOCUS2's own source has 10."""

OPPONENTS = {"intensity": (1 / 3, 1 / 3, 1 / 3), "red-green": (1, -1, 0), "blue-yellow": (-1 / 2, -1 / 2, 1)}
ANGLES_DEG = (0, 45, 90, 135)


def vocus2(rgb: Array) -> Array:
    """Bottom-up saliency of 8-bit RGB, at its size: the mean of four conspicuity maps. Flat colour gives 0."""
    # Every fusion is a mean, so each layer can be fused while it is small. On-off plus off-on is |contrast|.
    halves = np.full((1, 3), 1 / 2, np.float32)
    layers = [
        (cv2.transform(np.abs(contrast), halves) + sum(oriented) / len(oriented)) / 4
        for contrast, oriented in _layers(rgb)
    ]
    return _across_layers(layers)


def feature_maps(rgb: Array) -> dict[str, Array]:
    """The ten maps behind `vocus2`: on-off and off-on for each of OPPONENTS, and the four orientations."""
    contrasts, orientations = zip(*_layers(rgb), strict=True)
    maps = {
        f"{name} {polarity}": _across_layers([np.maximum(sign * layer[..., channel], 0) for layer in contrasts])
        for channel, name in enumerate(OPPONENTS)
        for polarity, sign in (("on-off", 1), ("off-on", -1))
    }
    by_angle = zip(ANGLES_DEG, zip(*orientations, strict=True), strict=True)
    return maps | {f"orientation {angle}": _across_layers(layers) for angle, layers in by_angle}


def _layers(rgb: Array) -> Iterator[tuple[Array, list[Array]]]:
    """Centre minus surround of the twin pyramids, and the Gabor responses, from fine to coarse."""
    image = cv2.transform(rgb.astype(np.float32), np.array(list(OPPONENTS.values()), np.float32) / 255)
    for _ in range(LAYERS):
        centre = _blurred(image, CENTRE_SIGMA)
        contrast = centre - _blurred(centre, (SURROUND_SIGMA**2 - CENTRE_SIGMA**2) ** 0.5)
        yield contrast, _gabor(cv2.extractChannel(contrast, 0))
        image = cv2.resize(centre, ((centre.shape[1] + 1) // 2, (centre.shape[0] + 1) // 2))


def _blurred(image: Array, sigma: float) -> Array:
    side = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma, borderType=cv2.BORDER_REPLICATE)


def _gabor(band: Array) -> list[Array]:
    """|response| at ANGLES_DEG. A round envelope makes each filter separable: cos(a ± b) = cos cos ∓ sin sin."""
    x = np.arange(-5, 6)
    envelope = cv2.getGaussianKernel(len(x), GABOR_SIGMA).ravel()
    phase = 2 * np.pi * x / GABOR_WAVELENGTH
    wave, cos, sin = (envelope * each for each in (np.cos(phase), np.cos(phase / 2**0.5), np.sin(phase / 2**0.5)))
    across, down, even, odd = (
        cv2.sepFilter2D(band, -1, *kernels, borderType=cv2.BORDER_REPLICATE)
        for kernels in ((wave, envelope), (envelope, wave), (cos, cos), (sin, sin))
    )
    return [np.abs(across), np.abs(even - odd), np.abs(down), np.abs(even + odd)]


def _across_layers(layers: Sequence[Array]) -> Array:
    total = layers[-1]
    for layer in layers[-2::-1]:
        total = layer + cv2.resize(total, layer.shape[::-1])
    return total / len(layers)
