"""The pictures that go with an event: a close-up and a wider view, each with its subject marked."""

import cv2
import numpy as np

from foveate.boxes import Array, around, centres, sides
from foveate.frame import Frame
from foveate.optics.view import Lens

MARK = 255, 214, 10
PICTURES = {"picture": (1.5, (192, 192)), "view": (5.0, (480, 272))}
"""For each picture: its height as a multiple of the box's longer side, and its size in pixels."""
BRACKET_GAP_PX, BRACKET_PX = 4, 10


def pictures_of(frame: Frame, lens: Lens, xyxy: Array) -> dict[str, bytes]:
    """Returns the JPEGs of the object in this box, by the names in `PICTURES`."""
    pictures = {}
    for name, (lengths, size) in PICTURES.items():
        wanted = np.minimum(np.divide(size, size[1]) * lengths * max(sides(xyxy).max(), 1), frame.size)
        low, high = wanted / 2, frame.size - wanted / 2
        if lens.wrap:
            low[0], high[0] = -np.inf, np.inf
        rect = around(np.clip(centres(xyxy), low, high), wanted)
        extent = np.maximum(lens.extents(rect[None])[0], 1)
        width, height = np.maximum(extent * (size / extent).min(), 1).round().astype(int).tolist()
        picture = lens.view(tuple(rect.tolist()), (width, height)).cut(frame)
        centre = (centres(xyxy) - rect[:2]) / wanted * (width, height)
        shown = lens.extents(xyxy[None])[0] * height / extent[1]
        if name == "view":
            cv2.circle(picture, centre.round().astype(int).tolist(), round(0.75 * shown.max()), MARK, 2, cv2.LINE_AA)
        else:
            _bracket(picture, around(centre, shown + 2 * BRACKET_GAP_PX))
        pictures[name] = jpeg(picture)
    return pictures


def jpeg(rgb: Array) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 82))[1].tobytes()


def _bracket(picture: Array, xyxy: Array) -> None:
    """Marks only the corners, which hides nothing that a reviewer needs to see."""
    x0, y0, x1, y1 = xyxy.clip(1, np.tile(picture.shape[1::-1], 2) - 2).round().astype(int).tolist()
    corners = [
        [(x + dx, y), (x, y), (x, y + dy)]
        for x, dx in ((x0, BRACKET_PX), (x1, -BRACKET_PX))
        for y, dy in ((y0, BRACKET_PX), (y1, -BRACKET_PX))
    ]
    cv2.polylines(picture, list(np.array(corners, np.int32)), False, MARK, 2)
