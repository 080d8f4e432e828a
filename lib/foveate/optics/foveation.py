"""Cartesian foveation (Jaramillo-Avila, 2021, 3.2.2 and 5.2.3): keep every row and column near the fovea,
and ever fewer away from it.

The thesis stores the indexes of each possible fovea in tables. Here they are solved for on each call.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from foveate.boxes import Array, Size, areas
from foveate.errors import UsageError

REMAP_SIDE = 32767
"""cv2.remap refuses longer sides."""


def log_indexes(count: int, last: int) -> Array:
    """`count` distinct, log-spaced integers in 1..last (4.2.3).

    The thesis rounds ever more log-spaced numbers until enough of them differ. This bisects for that number.

    >>> log_indexes(10, 30).tolist()
    [1, 2, 3, 4, 5, 8, 11, 15, 21, 30]
    """
    if not 1 <= count <= last:
        raise UsageError(f"there are no {count} distinct indexes in 1..{last}: ask for 1 to {last}")
    if count in (1, last):
        return np.arange(1, count + 1)
    span = math.log(last)

    def distinct(steps: int) -> int:
        # Counting inwards, the numbers all differ until they lie one apart; from there on every integer occurs.
        rate = span / steps
        knee = max(int(math.log(last * rate) / rate), 0)
        outer = last * math.exp(-rate * knee)
        return knee + min(round(outer), 1 + round(outer * math.exp(-rate)))

    steps = bisect_left(range(math.ceil(last * span)), count, lo=count - 1, key=distinct)
    inwards = np.arange(count)
    rounded = np.rint(last * np.exp(inwards * (-span / steps))).astype(np.intp)
    return (np.minimum.accumulate(rounded + inwards) - inwards)[::-1]


def axis_indexes(length: int, foveas: Sequence[float], count: int) -> Array:
    """Which `count` of `length` rows or columns to keep, in order. A short axis is stretched evenly."""
    if count >= length:
        return (2 * np.arange(count) + 1) * length // (2 * count)
    centres = sorted({min(max(int(fovea), 0), length - 1) for fovea in foveas[:count]})
    # Each fovea covers the pixels up to half way to the next. Its left side starts one pixel out, its right side on it.
    borders = [0, *((a + b) // 2 + 1 for a, b in pairwise(centres)), length]
    flanks = [
        flank
        for centre, (start, stop) in zip(centres, pairwise(borders), strict=True)
        for flank in ((centre, -1, centre - start), (centre - 1, 1, stop - centre))
    ]
    shares = _shares([reach for *_, reach in flanks], count)
    return np.concatenate(
        [
            origin + way * log_indexes(share, reach)[::way]
            for (origin, way, reach), share in zip(flanks, shares, strict=True)
            if share
        ]
    )


def _shares(reaches: list[int], count: int) -> list[int]:
    """Split the samples among left and right flanks so that the spacing grows alike on all of them.

    With a gapless run of k pixels, a flank that reaches r > k takes k (1 + ln(r / k)) samples.
    """
    own = [0, 1] * (len(reaches) // 2)  # each fovea's own pixel
    rests = [reach - taken for reach, taken in zip(reaches, own, strict=True)]
    count -= sum(own)
    run = 1e-3
    for _ in range(6):  # Newton's method, from below on a concave curve, so it never overshoots
        slopes = [math.log(rest / run) if rest > run else 0 for rest in rests]
        wanted = [min(rest, run) + run * slope for rest, slope in zip(rests, slopes, strict=True)]
        run = max(run + (count - sum(wanted)) / sum(slopes), 1e-3)
    shares = [int(want) for want in wanted]
    while sum(shares) < count:
        roomy = (flank for flank, rest in enumerate(rests) if shares[flank] < rest)
        shares[max(roomy, key=lambda flank: wanted[flank] - shares[flank])] += 1
    return [share + taken for share, taken in zip(shares, own, strict=True)]


@dataclass(frozen=True)
class Foveation:
    """The columns and rows kept of an image of `source_size`."""

    columns: Array
    rows: Array
    source_size: Size

    @classmethod
    def at(cls, foveas_xy: ArrayLike, source_size: Size, size: int | Size, same_row: bool = False) -> Self:
        """The foveation from `source_size` to `size`, around one point or several. Points are clipped to the image.

        With `same_row`, all foveas take the first one's row: two of them are the thesis's 2×1.
        """
        points = np.asarray(foveas_xy, float)
        if points.shape[-1:] != (2,) or not points.size or not np.isfinite(points).all():
            raise UsageError(f"the fovea is {points.tolist()}: give a finite (x, y), or a list of them")
        width, height = (round(side) for side in np.broadcast_to(size, 2).tolist())
        if min(width, height, *source_size) < 1:
            raise UsageError(f"can't foveate {source_size} to {(width, height)}: each side needs at least one pixel")
        xs, ys = points.reshape(-1, 2).T.tolist()
        columns = axis_indexes(source_size[0], xs, width)
        return cls(columns, axis_indexes(source_size[1], ys[:1] if same_row else ys, height), source_size)

    @property
    def size(self) -> Size:
        return len(self.columns), len(self.rows)

    def sample(self, image: Array) -> Array:
        """The foveated picture, with the image's own channels and type."""
        if image.shape[1::-1] != tuple(self.source_size):
            raise UsageError(f"this foveation is for {self.source_size} pixels, not for {image.shape[1::-1]}")
        return gather(image, self.columns, self.rows)

    def to_source(self, view_xyxy: Array) -> Array:
        """Boxes of the foveated picture, in the image's pixels."""
        return _mapped(view_xyxy, [(np.arange(len(edges)), edges) for edges in self._edges])

    def to_view(self, source_xyxy: Array) -> Array:
        """Boxes of the image, in the foveated picture's pixels."""
        return _mapped(source_xyxy, [(edges, np.arange(len(edges))) for edges in self._edges])

    def in_fovea(self, source_xyxy: Array) -> Array:
        """The share of each box's pixels that a fovea keeps. The thesis counts an object from 0.3."""
        tables = [
            (edges, np.append(0, np.cumsum(np.minimum(np.diff(edges), 1) * _foveal(edges)))) for edges in self._edges
        ]
        return areas(_mapped(source_xyxy, tables)) / np.maximum(areas(np.asarray(source_xyxy)), 1e-9)

    def fovea_bounds(self) -> Array:
        """The box round all foveas, in the foveated picture's pixels."""
        columns, rows = (np.flatnonzero(_foveal(edges)) for edges in self._edges)
        return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])

    @cached_property
    def _edges(self) -> tuple[Array, Array]:
        return _pixel_edges(self.columns, self.source_size[0]), _pixel_edges(self.rows, self.source_size[1])


def foveate(image: Array, foveas_xy: ArrayLike, size: int | Size, same_row: bool = False) -> tuple[Array, Foveation]:
    """Returns the image at exactly this size, sharp at the foveas, and the Foveation that maps boxes both ways."""
    if not isinstance(image, np.ndarray) or image.ndim < 2:
        raise UsageError("the image must be a NumPy array of (height, width, ...), such as read_rgb(path) makes")
    foveation = Foveation.at(foveas_xy, (image.shape[1], image.shape[0]), size, same_row)
    return foveation.sample(image), foveation


def gather(image: Array, columns: Array, rows: Array) -> Array:
    """image[rows][:, columns], several times faster than NumPy for 8-bit pictures."""
    plain = image.dtype == np.uint8 and image.shape[2:] in ((), (1,), (2,), (3,), (4,))
    if not plain or max(*image.shape, len(columns), len(rows)) >= REMAP_SIDE:
        return image[np.ix_(rows, columns)]
    # OpenCV reads float maps faster than its own integer ones.
    x = columns.astype(np.float32)[None].repeat(len(rows), 0)
    y = np.broadcast_to(rows.astype(np.float32)[:, None], x.shape).copy()
    return cv2.remap(image, x, y, cv2.INTER_NEAREST).reshape(*x.shape, *image.shape[2:])


def _pixel_edges(indexes: Array, length: int) -> Array:
    """Where each kept pixel's stretch of the source begins, and the last one ends: half way to its neighbours."""
    if len(indexes) >= length:
        return np.linspace(0, length, len(indexes) + 1)
    return np.concatenate([[0], (indexes[:-1] + indexes[1:] + 1) / 2, [length]])


def _foveal(edges: Array) -> Array:
    """The kept rows or columns that stand for at most 1.5 source pixels, or else the finest that there are."""
    widths = np.diff(edges)
    return widths <= max(widths.min(), 1.5)


def _mapped(xyxy: Array, tables: Sequence[tuple[Array, Array]]) -> Array:
    xyxy = np.asarray(xyxy)
    return np.stack([np.interp(xyxy[..., side], *tables[side % 2]) for side in range(4)], axis=-1)
