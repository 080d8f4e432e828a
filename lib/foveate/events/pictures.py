"""The pictures that go with an event: a close-up, and a wider view in which its subject is circled."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from pydantic import BeforeValidator, PlainSerializer, SerializationInfo, ValidationInfo

from foveate.boxes import Array, Size, around, centres, sides
from foveate.frame import Frame
from foveate.optics.view import Lens

MARK = 255, 214, 10
CLOSE_UP_LENGTHS, VIEW_LENGTHS = 1.5, 5.0
"""The height that each picture shows, as a multiple of the box's longer side."""
VIEW_ASPECT = 30 / 17
CIRCLE_LENGTHS, BRACKET_GAP_PX, BRACKET_PX = 0.75, 4, 10
JPEG_QUALITY = 82


@dataclass(frozen=True, slots=True)
class Style:
    """Each picture has the source's resolution, unless its height in pixels would then lie outside its range."""

    close_up_px: tuple[int, int]
    view_px: tuple[int, int]
    marked: bool = False
    """Whether the box is drawn in the close-up."""


CONFIRMED = Style((96, 1280), (136, 272))
TENTATIVE = Style((96, 128), (136, 136))
"""Most tracks stay tentative, so their pictures must be cheap. Those that matter are of small objects."""
ALERT = Style((192, 1280), (272, 272), marked=True)
"""These go to phones, where no page draws the box."""


def _set_aside(jpeg: bytes, info: SerializationInfo[dict[str, bytes]]) -> str:
    info.context[name := f"{hash(jpeg) % 2**64:016x}"] = jpeg
    return name


def _fetch(name: str, info: ValidationInfo[dict[str, bytes]]) -> bytes:
    return info.context[name]


Jpeg = Annotated[bytes, PlainSerializer(_set_aside), BeforeValidator(_fetch)]
"""In a camera's memory, a name stands for it. Its bytes are kept in the dict that pydantic is given as its context."""


@dataclass(slots=True)
class Shot:
    """The pictures of one object in one frame."""

    jpegs: dict[str, Jpeg]
    """By the event's field: `picture` and `view`."""
    picture_box: list[float]
    """Where the object is in the close-up, as fractions of it."""


def shot_of(frame: Frame, lens: Lens, xyxy: Array, style: Style) -> Shot:
    source_px = (lens.extents(xyxy[None]) * frame.zoom).max()
    side = int(np.clip(CLOSE_UP_LENGTHS * source_px, *style.close_up_px))
    close_up, box = _cut(frame, lens, xyxy, CLOSE_UP_LENGTHS, (side, side))
    if style.marked:
        _bracket(close_up, around(centres(box), sides(box) + 2 * BRACKET_GAP_PX))
    height = int(np.clip(VIEW_LENGTHS * source_px, *style.view_px))
    view, small = _cut(frame, lens, xyxy, VIEW_LENGTHS, (round(height * VIEW_ASPECT), height))
    radius = round(CIRCLE_LENGTHS * sides(small).max())
    cv2.circle(view, centres(small).round().astype(int).tolist(), radius, MARK, 2, cv2.LINE_AA)
    shares = (box / np.tile(close_up.shape[1::-1], 2)).clip(0, 1)
    return Shot({"picture": jpeg(close_up), "view": jpeg(view)}, shares.round(3).tolist())


def jpeg(rgb: Array) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1].tobytes()


def _cut(frame: Frame, lens: Lens, xyxy: Array, lengths: float, size: Size) -> tuple[Array, Array]:
    """An upright RGB picture around the box that fits in `size`, and the box in that picture's pixels."""
    wanted = np.minimum(np.divide(size, size[1]) * lengths * max(sides(xyxy).max(), 1), frame.size)
    low, high = wanted / 2, frame.size - wanted / 2
    if lens.wrap:
        low[0], high[0] = -np.inf, np.inf
    rect = around(np.clip(centres(xyxy), low, high), wanted)
    extent = np.maximum(lens.extents(rect[None])[0], 1)
    width, height = np.maximum(extent * (size / extent).min(), 1).round().astype(int).tolist()
    picture = lens.view(tuple(rect.tolist()), (width, height)).cut(frame)
    centre = (centres(xyxy) - rect[:2]) / wanted * (width, height)
    return picture, around(centre, lens.extents(xyxy[None])[0] * height / extent[1])


def _bracket(picture: Array, xyxy: Array) -> None:
    """Marks only the corners, which hides nothing that a reviewer needs to see."""
    x0, y0, x1, y1 = xyxy.clip(1, np.tile(picture.shape[1::-1], 2) - 2).round().astype(int).tolist()
    corners = [
        [(x + dx, y), (x, y), (x, y + dy)]
        for x, dx in ((x0, BRACKET_PX), (x1, -BRACKET_PX))
        for y, dy in ((y0, BRACKET_PX), (y1, -BRACKET_PX))
    ]
    cv2.polylines(picture, list(np.array(corners, np.int32)), False, MARK, 2)
