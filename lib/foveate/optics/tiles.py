"""Overlapping tiles that cover a frame."""

import math

from foveate.boxes import Rect, Size

OVERLAP = 0.2
"""SAHI's default."""


def tiles(size: Size, tile_wh: tuple[float, float], wrap: bool = False) -> list[Rect]:
    """The fewest equal tiles that cover the frame and overlap by at least a fifth, row by row.

    >>> len(tiles((3840, 2160), (832, 832)))
    18
    """
    spans = []
    for length, side in zip((size[0] + wrap * OVERLAP * tile_wh[0], size[1]), tile_wh, strict=True):
        side = min(side, length)
        steps = math.ceil((length - side) / (side * (1 - OVERLAP)) - 1e-9)
        starts = [(length - side) * step / max(steps, 1) for step in range(steps + 1)]
        spans.append([(start, start + side) for start in starts])
    return [(x0, y0, x1, y1) for y0, y1 in spans[1] for x0, x1 in spans[0]]
