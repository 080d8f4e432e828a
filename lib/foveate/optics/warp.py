"""Cutting a picture from the YUV planes along any smooth map, for little more than a crop costs."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from foveate.boxes import Array, Size
from foveate.frame import Frame, resized

PixelMap = Callable[[Array, Array], tuple[Array, Array]]
"""From x and y in the picture, which broadcast together, to x and y in the frame; both on pixel edges."""

COARSEST_STEP = 16
TOLERANCE_PX = 0.25
"""The largest error of the interpolated map against the exact one."""
SHARP_STRIDE = 1.5
"""Bilinear sampling starts to skip pixels at about this many source pixels to a sample."""


def warp(frame: Frame, to_frame: PixelMap, size: Size, wrap: int = 0) -> Array:
    """The picture as RGB. With `wrap`, x may run off either side of the frame."""
    if frame.shrunk:
        (across, down), in_size = frame.zoom, to_frame

        def to_frame(x: Array, y: Array) -> tuple[Array, Array]:
            x, y = in_size(x, y)
            return x * across, y * down

    step = COARSEST_STEP
    grid = _grid(to_frame, size, step)
    stride = np.maximum(_strides(grid) / step, 1e-3)
    # Linear interpolation errs by an eighth of the second difference, which falls with the square of the step.
    bend = max(np.abs(grid[:, 2:] + grid[:, :-2] - 2 * grid[:, 1:-1]).max(), np.abs(np.diff(grid, 2)).max())
    excess = bend / (8 * TOLERANCE_PX * max(stride.min(), 1))
    if excess > 1:
        # Beside a pole the map jumps, so it is computed for every pixel.
        step = 1 if bend > frame.stored[0] / 8 else max(step >> math.ceil(math.log(excess, 4)), 1)
        grid = _grid(to_frame, size, step)

    (luma,) = _sample([frame.luma], grid, step, size, stride, bool(wrap))
    if step == 1:
        return frame.to_rgb([luma, *_sample(list(frame.chroma), grid / 2, 1, size, stride / 2, bool(wrap))])
    half = ((size[0] + 1) // 2, (size[1] + 1) // 2)
    chroma = _sample(list(frame.chroma), grid / 2, step // 2, half, stride, bool(wrap))
    return frame.to_rgb([luma, *(cv2.resize(plane, None, fx=2, fy=2)[: size[1], : size[0]] for plane in chroma)])


def _grid(to_frame: PixelMap, size: Size, step: int) -> Array:
    """The map as [x or y, row, column], at the centres of cells of `step` pixels, with one more all round."""
    x, y = ((np.arange(-(-side // step) + 2, dtype=np.float32) - 0.5) * step for side in size)
    grid = np.empty((2, len(y), len(x)), np.float32)
    grid[0], grid[1] = to_frame(x[None], y[:, None])
    return grid


def _strides(grid: Array) -> Array:
    """How far x and y of the frame move in one cell at the middle of the grid, where a view is coarsest."""
    row, column = grid.shape[1] // 2, grid.shape[2] // 2
    middle = grid[:, row, column]
    strides = np.hypot(middle - grid[:, row - 1, column], middle - grid[:, row, column - 1])
    # Next to a pole x changes very fast, which must not blur the rest of the view.
    return np.minimum(strides, 2 * strides.min())


def _sample(planes: list[Array], grid: Array, step: int, size: Size, stride: Array, wraps: bool) -> list[Array]:
    height, width = planes[0].shape
    (x0, y0), (x1, y1) = (grid.min((1, 2)) - 1).astype(int).tolist(), (grid.max((1, 2)) + 2).astype(int).tolist()
    y0, y1 = _within(y0, y1, height)
    if not wraps:
        x0, x1 = _within(x0, x1, width)
    parts = [_columns(plane[y0:y1], x0, x1) for plane in planes]
    spans = x1 - x0, y1 - y0
    if stride.max() > SHARP_STRIDE:
        shrunk = np.ceil(spans / np.maximum(stride / 1.2, 1)).astype(int).tolist()
        parts = [resized(part, (shrunk[0], shrunk[1])) for part in parts]
    maps = []
    for nodes, origin, span, side in zip(grid, (x0, y0), spans, parts[0].shape[::-1], strict=True):
        nodes = nodes * (side / span) - (origin * side / span + 0.5)
        maps.append(cv2.resize(nodes, None, fx=step, fy=step)[step : step + size[1], step : step + size[0]])
    return [cv2.remap(part, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for part in parts]


def _within(start: int, stop: int, length: int) -> tuple[int, int]:
    start = min(max(start, 0), length - 1)
    return start, min(max(stop, start + 1), length)


def _columns(plane: Array, x0: int, x1: int) -> Array:
    """Columns of a plane that wraps around. Joining them is several times quicker than remap's BORDER_WRAP."""
    width = plane.shape[1]
    pieces = [plane[:, max(x0 - start, 0) : x1 - start] for start in range(x0 // width * width, x1, width)]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)
