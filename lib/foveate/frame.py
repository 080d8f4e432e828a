"""A decoded picture, kept as YUV 4:2:0. Only what the detector or a person sees becomes RGB."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from typing import Any, Literal, Self

import cv2
import numpy as np

from foveate.boxes import Array, Rect, Size
from foveate.pose import Pose

LUMA_WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
"""Kr and Kb of each ITU-R recommendation."""
NO_PLANES = (np.zeros((0, 0), np.uint8),) * 3
"""The planes of a frame whose picture is not needed."""

Role = Literal["stepped", "between", "kept", "unchanged"]
"""What the engine does with a frame (see engine/pacing.py). Every frame gets a record.

The cues and the tracker work on a "stepped" frame, and boxes are predicted for the frames "between". A quiet camera's
frame is either stepped and "kept", or "unchanged", so that the kept picture can stand in for it.
"""


class Need(IntEnum):
    """What the engine asks of the main stream of a camera that is watched through its sub stream."""

    NOTHING = 0
    KEY_FRAME = 1
    EVERY_FRAME = 2


@dataclass(frozen=True, slots=True)
class Pairing:
    """What the engine must know of a camera that is watched through its sub stream."""

    key_gap_s: float
    """The time between the main stream's key frames, which are cheap to decode."""
    xyxy: Rect | None
    """The part of the frame that the sub stream shows, if that is not all of it."""
    main_is_up: bool = True
    choppy: bool = False
    """The sub stream has too few frames to follow anything that moves, so its pictures are repeated."""
    fleeting: bool = False
    """This frame has the main stream's picture and the next ones will not, so it must be the last of its tick."""


@dataclass(frozen=True, slots=True)
class Frame:
    """One upright picture of one camera.

    The planes are C-contiguous, so the object store shares them without a copy, and may be wider than the
    picture: decoders pad their rows. Chroma has half the size, rounded up.

    All coordinates are in the pixels of `size`, even if the planes hold a sub stream's smaller picture.
    """

    planes: tuple[Array, Array, Array]
    size: Size
    index: int = 0
    time_s: float = 0.0
    """Seconds from the camera's first frame. It never goes back."""
    colours: str = "bt601"
    full_range: bool = True
    photo: bool = False
    """A photo: it has nothing to do with the frames before and after it."""
    after_gap: bool = False
    """The recording stopped for a while before it, so whoever was in view then is not followed any further."""
    origin: str | None = None
    """The name of the file that holds it, where the camera is a folder."""
    origin_start_s: float | None = None
    """The time of that file's first frame, where `from` may have left that frame out."""
    utc_s: float | None = None
    """When it was taken, or for a live camera decoded, as Unix time."""
    pose: Pose | None = None
    lens: str = "flat"
    """As its file's metadata says. `Camera.lens` overrides it."""
    pixel_aspect: float = 1.0
    """The width of a pixel over its height, such as 4/3 in 1440×1080 video."""
    role: Role = "stepped"
    quiet: bool | None = None
    """As its source's `Activity` judged it. None if it has not been judged yet."""
    shrunk: Size | None = None
    """The size of the picture in the planes, if it is the sub stream's. It spans the same view as `size`."""
    periphery: "Frame | None" = None
    """The sub stream's picture of the same moment, if the planes hold the main stream's."""
    pairing: Pairing | None = None

    @classmethod
    def from_rgb(cls, rgb: Array, **fields: Any) -> Self:
        """A frame with its own copy of a uint8 RGB picture of shape (height, width, 3)."""
        height, width = rgb.shape[:2]
        to_grey, to_yvu = cv2.COLOR_RGB2GRAY, cv2.COLOR_RGB2YCrCb
        if rgb.strides[2] < 0:  # OpenCV would copy `bgr[..., ::-1]`, which takes longer than all the rest.
            rgb, to_grey, to_yvu = rgb[..., ::-1], cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2YCrCb
        _, v, u = cv2.split(cv2.cvtColor(resized(rgb, ((width + 1) // 2, (height + 1) // 2)), to_yvu))
        return cls((cv2.cvtColor(rgb, to_grey), u, v), (width, height), **fields)

    @property
    def stepped(self) -> bool:
        return self.role in ("stepped", "kept")

    @property
    def fleeting(self) -> bool:
        return self.pairing is not None and self.pairing.fleeting

    @property
    def stored(self) -> Size:
        """The size of the picture in the planes."""
        return self.shrunk or self.size

    @property
    def zoom(self) -> tuple[float, float]:
        """The planes' pixels for each pixel of `size`, across and down."""
        return (self.shrunk[0] / self.size[0], self.shrunk[1] / self.size[1]) if self.shrunk else (1.0, 1.0)

    @property
    def coarse(self) -> "Frame":
        """The picture to compare with other frames' pictures. Two streams differ too much to be compared."""
        return self.with_picture_of(self.periphery) if self.periphery else self

    @property
    def luma(self) -> Array:
        width, height = self.stored
        return self.planes[0][:height, :width]

    @property
    def chroma(self) -> tuple[Array, Array]:
        width, height = (self.stored[0] + 1) // 2, (self.stored[1] + 1) // 2
        return self.planes[1][:height, :width], self.planes[2][:height, :width]

    def with_picture_of(self, other: "Frame") -> "Frame":
        look: dict[str, Any] = {"colours": other.colours, "full_range": other.full_range}
        return replace(self, planes=other.planes, shrunk=other.shrunk, periphery=other.periphery, **look)

    def copied(self) -> "Frame":
        """The frame with planes of its own."""
        luma, u, v = (plane.copy() for plane in self.planes)
        return replace(self, planes=(luma, u, v), periphery=self.periphery and self.periphery.copied())

    def rgb(self, xyxy: Rect | None = None, size: Size | None = None) -> Array:
        """The picture, or its part `snapped(xyxy)`, as RGB of the given size."""
        x0, y0, x1, y1 = snapped(xyxy or (0, 0, *self.size), self.size)
        if self.shrunk:
            return self._from_shrunk((x0, y0, x1, y1), size or (x1 - x0, y1 - y0))
        half = np.s_[y0 // 2 : (y1 + 1) // 2, x0 // 2 : (x1 + 1) // 2]
        parts = self.planes[0][y0:y1, x0:x1], self.planes[1][half], self.planes[2][half]
        return self.to_rgb([resized(part, size or (x1 - x0, y1 - y0)) for part in parts])

    def to_rgb(self, yuv: list[Array]) -> Array:
        """RGB from three equally sized samplings of this frame's planes."""
        return cv2.transform(cv2.merge(yuv), _rgb_matrix(self.colours, self.full_range))

    def _from_shrunk(self, xyxy: Rect, size: Size) -> Array:
        """The part's edges lie between the planes' pixels. Rounding them would move boxes by several pixels."""
        wanted = np.reshape(xyxy, (2, 2)) * self.zoom
        x0, y0, x1, y1 = snapped(np.add(wanted, [[-1], [2]]).ravel().tolist(), self.stored)
        step = (wanted[1] - wanted[0]) / size
        width, height = np.ceil((x1 - x0, y1 - y0) / np.maximum(step, 1)).astype(int).tolist()
        around = Frame(self.planes, self.stored, colours=self.colours, full_range=self.full_range)
        scale = width / (x1 - x0), height / (y1 - y0)
        matrix = np.column_stack([np.diag(step * scale), (wanted[0] - (x0, y0) + step / 2) * scale - 0.5])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        picture = around.rgb((x0, y0, x1, y1), (width, height))
        return cv2.warpAffine(picture, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def snapped(xyxy: Rect, size: Size) -> tuple[int, int, int, int]:
    """The nearest rectangle that can be cut from a frame: inside it, not empty, and on the chroma grid."""
    width, height = size
    x0, y0 = int(min(max(xyxy[0], 0), width - 1)) & ~1, int(min(max(xyxy[1], 0), height - 1)) & ~1
    x1, y1 = (max(round(xyxy[2]), x0 + 1) + 1) & ~1, (max(round(xyxy[3]), y0 + 1) + 1) & ~1
    return x0, y0, min(x1, width), min(y1, height)


def resized(image: Array, size: Size) -> Array:
    """Bilinear resizing that averages 16 pixels when it shrinks by more than two.

    That removes most aliasing at a fraction of the cost of INTER_AREA, whose only quick case is a halving.
    """
    if image.shape[1] > 2 * size[0] and image.shape[0] > 2 * size[1]:
        image = cv2.resize(image, (2 * size[0], 2 * size[1]))
    return cv2.resize(image, size)


@cache
def _rgb_matrix(colours: str, full_range: bool) -> Array:
    red, blue = LUMA_WEIGHTS[colours]
    green = 1 - red - blue
    from_u, from_v = 2 * (1 - blue), 2 * (1 - red)
    matrix = np.array([[1, 0, from_v], [1, -from_u * blue / green, -from_v * red / green], [1, from_u, 0]])
    black = 0 if full_range else 16
    if not full_range:
        matrix *= (255 / 219, 255 / 224, 255 / 224)
    return np.column_stack([matrix, -matrix @ (black, 128, 128)]).astype(np.float32)
