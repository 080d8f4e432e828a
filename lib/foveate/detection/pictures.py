"""Real pictures that every install has, for checking a GPU and for calibrating the int8 graph."""

from itertools import cycle

import cv2
import numpy as np

from foveate.boxes import Array, Size
from foveate.sources.samples import clip_pictures

_FRAMES = {
    "bikes.mp4": (20, 35, 85, 120, 150, 165, 195, 240),
    "bigbuckbunny.mp4": (0, 20),
    "carphone_pristine.mp4": (0,),
}
_GRIDS = (1, 1, 2, 2, 3, 3, 4, 4)
_EMPTY_SHARE = 0.15


def sample_pictures(size: Size, pad: int) -> Array:
    """Eight model inputs with people, cars and bicycles in them, as uint8 RGB [8, height, width, 3].

    Like a run's inputs, they are mosaics of crops at several scales, with some cells left in the grey level `pad`.
    They are cut from the demo's clips, and are the same on every call.
    """
    frames = [frame for name, numbers in _FRAMES.items() for frame in clip_pictures(name, numbers)]
    sources, rng = cycle(frames[2:] + frames[:2]), np.random.default_rng(0)
    pictures = np.full((len(_GRIDS), size[1], size[0], 3), pad, np.uint8)
    for picture, grid in zip(pictures, _GRIDS, strict=True):
        width, height = max(size[0] // grid, 1), max(size[1] // grid, 1)
        for row, column in np.ndindex(grid, grid):
            if grid > 2 and rng.random() < _EMPTY_SHARE:
                continue
            frame, cell = next(sources), picture[row * height :, column * width :][:height, :width]
            left = rng.integers(frame.shape[1] - len(frame))
            square = frame[:, left : left + len(frame)]
            cell[:] = cv2.resize(square, (width, height), interpolation=cv2.INTER_AREA)
    return pictures
