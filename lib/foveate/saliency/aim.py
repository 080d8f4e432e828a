"""Attention by information maximisation (Bruce and Tsotsos, 2006), and its multi-resolution form (Advani et al.)."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foveate.boxes import Array
from foveate.errors import UsageError
from foveate.saliency.pictures import as_rgb

BASIS_FILE = Path(__file__).with_name("ica_basis.npy")
PATCH = 21
BINS = 256
STRIDE = 3
"""The filters hold at most three cycles per patch, so sampling every third pixel loses almost nothing."""
NARROWEST_RANGE = 1.0
"""A histogram spans at least one standard deviation of its feature in photographs, so rounding noise is not salient."""


@cache
def basis() -> Array:
    """The ICA filters, as (feature, y, x, RGB). bench/papers/learn_basis.py makes them."""
    return np.load(BASIS_FILE)


def aim(rgb: Array, stride: int = STRIDE) -> Array:
    """The self-information of the patch around each pixel, in nats above that of the image's commonest patch."""
    features = _features(as_rgb(rgb), stride)
    information = np.zeros(features.shape[1:], np.float32)
    for feature in features:
        low, high = cv2.minMaxLoc(feature)[:2]
        gain = (BINS - 1) / max(high - low, NARROWEST_RANGE)
        bins = cv2.convertScaleAbs(feature, alpha=gain, beta=-low * gain)
        counts = cv2.calcHist([bins], [0], None, [BINS], [0, BINS])
        information += cv2.LUT(bins, np.log(bins.size / np.maximum(counts, 1)))
    information -= information.min()
    return cv2.resize(information, None, fx=stride, fy=stride)[: rgb.shape[0], : rgb.shape[1]]


def mr_aim(rgb: Array, fovea_xy: tuple[float, float] | None = None, levels: int = 3) -> Array:
    """AIM on a Gaussian pyramid, from a sharp window at the fovea (default: the centre) out to the whole view.

    Each level sees twice the area of the one before at half its resolution, and weighs (level + 1) / levels.
    A window that would cross the image's edge stops there.
    """
    rgb = as_rgb(rgb)
    size = np.array(rgb.shape[1::-1])
    fovea = size / 2 if fovea_xy is None else np.asarray(fovea_xy, float)
    if levels < 1 or fovea.shape != (2,) or not np.isfinite(fovea).all():
        raise UsageError(f"MR-AIM needs a finite fovea (x, y) and at least one level, not {fovea_xy} and {levels}")
    pyramid = [rgb]
    for _ in range(levels - 1):
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    total = np.zeros(pyramid[-1].shape[:2], np.float32)
    for level, image in reversed(list(enumerate(pyramid))):
        here = np.array(image.shape[1::-1])
        window = np.ceil(here * 2 ** ((level + 1 - levels) / 2)).astype(int)
        x, y = np.clip(fovea * here / size - window / 2, 0, here - window).round().astype(int)
        part = np.s_[y : y + window[1], x : x + window[0]]
        total = np.asarray(cv2.resize(total, image.shape[1::-1]), np.float32)
        total[part] += (level + 1) / levels * aim(image[part])
    return total


def _features(rgb: Array, stride: int) -> Array:
    """Each filter's response at the centre of each stride × stride cell, as (feature, y, x)."""
    filters = basis().reshape(len(basis()), -1) / 255
    rows, columns = (-(-side // stride) for side in rgb.shape[:2])
    before, after = PATCH // 2 - stride // 2, PATCH // 2 + stride
    padded = cv2.copyMakeBorder(rgb, before, after, before, after, cv2.BORDER_REFLECT).astype(np.float32)
    patches = sliding_window_view(padded, (PATCH, PATCH, 3))[::stride, ::stride, 0][:rows, :columns]
    features = np.empty((rows, len(filters), columns), np.float32)
    for row in range(rows):  # a row of patches fits in the cache; all of them would take gigabytes
        np.matmul(filters, patches[row].reshape(columns, -1).T, out=features[row])
    return features.transpose(1, 0, 2)
