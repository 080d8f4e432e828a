"""Which cameras' pictures the open live pages need, and the latest picture of each."""

import math
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from foveate.report import Preview

WATCHED_S = 2.0
"""An open page asks more often than this."""
EVERY_S = 0.4
MOST_A_SECOND = 16
"""With many cameras on the screen each gets fewer pictures, so that a page costs about the same at any size of site."""
WIDTHS = 320, 640, 1280


class Wish(NamedTuple):
    """What the open pages want of one camera."""

    width: int
    every_s: float


Watched = Callable[[], Mapping[str, Wish]]
"""Gives the cameras that someone is watching now, by name."""


class PreviewTimer:
    """Schedules the live page's pictures. A camera stays due until its picture is made, however rare its frames."""

    def __init__(self, watched: Watched) -> None:
        self._watched = watched
        self._made_s: dict[str, float] = {}

    def due(self) -> dict[str, int]:
        """The width of each picture that should be made now, by camera."""
        now_s, wishes = time.monotonic(), self._watched().items()
        return {name: wish.width for name, wish in wishes if now_s - self._made_s.get(name, -math.inf) >= wish.every_s}

    def made(self, cameras: Iterable[str]) -> None:
        self._made_s.update(dict.fromkeys(cameras, time.monotonic()))


class Kept(NamedTuple):
    number: int
    made_s: float
    preview: Preview


class Previews:
    """The run's thread calls `wishes` and `add`, and the server's calls the rest. Each only replaces whole dicts."""

    def __init__(self) -> None:
        self._number = 0
        self._kept: dict[str, Kept] = {}
        self._asked_s: dict[tuple[str, int], float] = {}
        """When a page last showed each camera at each width."""

    def ask(self, widths: Mapping[str, int]) -> None:
        """Note that a page shows these cameras, each this many pixels wide."""
        now_s = time.monotonic()
        sizes = {
            name: next((each for each in WIDTHS if each >= 0.8 * width), WIDTHS[-1]) for name, width in widths.items()
        }
        recent = {key: at_s for key, at_s in self._asked_s.items() if now_s - at_s < WATCHED_S}
        self._asked_s = recent | dict.fromkeys(sizes.items(), now_s)

    def wishes(self) -> dict[str, Wish]:
        """A camera that several pages show gets the largest of their widths."""
        now_s, every_s = time.monotonic(), self.every_s
        shown = sorted(key for key, at_s in self._asked_s.items() if now_s - at_s < WATCHED_S)
        return {name: Wish(width, every_s) for name, width in shown}

    @property
    def every_s(self) -> float:
        return max(EVERY_S, len({name for name, _ in self._asked_s}) / MOST_A_SECOND)

    def add(self, previews: Mapping[str, Preview]) -> None:
        if previews:
            self._number, now_s = self._number + 1, time.monotonic()
            self._kept = self._kept | {name: Kept(self._number, now_s, preview) for name, preview in previews.items()}

    def shown(self, name: str, after: int, layer: str) -> dict[str, Any] | None:
        """A camera's picture with its record, its age and one layer. None unless its number is above `after`."""
        if (kept := self._kept.get(name)) is None or kept.number <= after:
            return None
        preview = kept.preview
        shown = preview.record | {"jpeg": b64encode(preview.jpeg).decode(), "number": kept.number}
        if (values := preview.layers.get(layer)) is not None:
            shown["layer"] = {"name": layer, "shape": values.shape, "values": b64encode(values.tobytes()).decode()}
        return shown | {"age_s": time.monotonic() - kept.made_s}
