"""What is known of a source before it is read, and how large its pictures may be."""

from dataclasses import dataclass
from typing import Literal

from foveate.boxes import Size
from foveate.errors import SourceError

MAX_PIXELS = 150_000_000
MAX_SIDE = 32_000  # OpenCV's remap takes less than 32,767.
TOO_LARGE = f"its pictures are over the limit of {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels a side"


@dataclass(frozen=True, slots=True)
class SourceInfo:
    live: bool = False
    still: bool = False
    """It holds only photos."""
    size: Size | None = None
    """Of its first picture, upright."""
    fps: float | None = None
    duration_s: float | None = None
    frames: int | None = None
    """As the header says or implies: good for a progress bar, but not exact."""
    codec: str | None = None
    lens: Literal["flat", "equirect"] = "flat"
    """As the metadata says. `Camera.lens` overrides it."""


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise SourceError(f"{TOO_LARGE} ({width}×{height}): scale them down")
