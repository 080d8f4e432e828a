"""The metadata of a source and its files, the counts of frames read, and the limits on a picture's size."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from foveate.boxes import Size
from foveate.errors import SourceError
from foveate.frame import Need

if TYPE_CHECKING:
    from foveate.sources.alignment import Alignment

MAX_PIXELS = 150_000_000
MAX_SIDE = 32_000  # OpenCV's remap takes less than 32,767.
TOO_LARGE = f"its pictures are over the limit of {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels a side"


@dataclass(frozen=True, slots=True)
class SourceInfo:
    live: bool = False
    photo: bool = False
    """It holds only photos."""
    size: Size | None = None
    """The upright size of its first picture."""
    fps: float | None = None
    duration_s: float | None = None
    frames: int | None = None
    """As the header says or implies: good for a progress bar, but not exact."""
    codec: str | None = None
    lens: Literal["flat", "equirect"] = "flat"
    """As the metadata says. `Camera.lens` overrides it."""
    created_s: float | None = None
    """The Unix time in a video's header."""
    clock: datetime | None = None
    """The recorder's local time at the first frame, where its frames carry that."""
    span_utc_s: tuple[float, float] | None = None
    """The Unix times between which it is read, where its files are dated. Not all of that need have been recorded."""
    stretch: str | None = None
    """A sentence for the user on what will be read, if it is dated or cut."""
    telemetry: bool = False
    """Its first video may have poses, as a drone's does."""
    paired: bool = False
    """Some of its files have a sub stream."""


@dataclass(slots=True)
class Part:
    """One file of a camera. Its length is the header's estimate until it has been read."""

    path: Path
    frames: int = 0
    length_s: float = 0.0
    last_s: float = 0.0
    """The time of its last frame, from its first."""
    photo: bool = False
    index: int = 0
    start_s: float = 0.0
    utc_s: float | None = None
    """The number, the camera's time and the Unix time of its first frame."""
    after_gap: bool = False
    from_s: float = -math.inf
    to_s: float = math.inf
    """The stretch that is wanted, in seconds from its first frame."""


@dataclass(slots=True)
class Tally:
    """How many of a camera's frames have gone by, and how many of those were decoded."""

    frames: int = 0
    decoded: int = 0
    _told: tuple[int, int] = field(default=(0, 0), init=False, repr=False, compare=False)

    def news(self) -> "Tally":
        """What has been added since the last call. Another thread may be counting meanwhile."""
        before, self._told = self._told, (self.frames, self.decoded)
        return Tally(self._told[0] - before[0], self._told[1] - before[1])


@dataclass(slots=True)
class Demand:
    """Through this, the engine steers the reading of a camera that has two streams."""

    need: Need = Need.NOTHING
    alignment: "Alignment | None" = None
    """Its reader's latest, for `foveate check`."""


def check_size(width: int, height: int) -> None:
    """Raises SourceError if a picture of this size is over the limits."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise SourceError(f"{TOO_LARGE} ({width}×{height}): scale them down")


def used_bits(brightest: int) -> int:
    """How many bits a sensor filled of a 16-bit picture, going by its brightest sample.

    >>> used_bits(200), used_bits(1023), used_bits(3000), used_bits(40_000)
    (8, 10, 12, 16)
    """
    return max((brightest.bit_length() + 1) // 2 * 2, 8)
