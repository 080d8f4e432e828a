"""Keeps a camera's two streams registered, in place and in time, for as long as it is read."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foveate.boxes import Array, Rect, Size
from foveate.frame import Frame, resized
from foveate.sources.registration import SAME_SCENE, WHOLE, fitted, likeness, moment, thumbnail

REACH_S = 1.3
"""A main picture is sought among the sub pictures this far before and after its expected time."""
SEEKING_S, CHECK_S, MISMATCHED_S = 0.3, 2.0, 10.0
"""The least time between two checks: while the offset is unknown, once it is known, and if the scenes differ."""
STALE_S = 120.0
"""An offset that was measured longer ago is measured again before it is trusted."""
MOST_TRIES, RETRY_S = 8, 60.0
"""Movement that can't be timed in this many checks, such as a flicker, is left alone for this long."""
DRIFT_S = 0.15
"""An offset that differs by more from the last ones counts only once it has been measured again."""
MOST_FAILURES = 3
"""Streams that have matched show different scenes only after this many checks, as a lamp or a lorry may spoil one."""
WORSE = 0.05
"""The span is fitted again when its likeness has fallen by this much."""


class Alignment:
    """Sub pictures are timed on the main stream's clock, as if they were not late."""

    def __init__(self, warn: Callable[[str], object], offset_s: float = 0.0, trusted: bool = False) -> None:
        """`offset_s` is a first guess. Unless it is `trusted`, it must be measured once something moves."""
        self.matched: bool | None = None
        """Whether the streams show the same scene. None until that is known."""
        self.span: Rect = WHOLE
        self.offset_s = offset_s
        """By how much the sub stream is late."""
        self.measured = False
        """Whether `offset_s` has been seen in the pictures."""
        self.size: Size | None = None
        """Of the main stream."""
        self._warn, self._aspect, self._likeness = warn, 1.0, math.inf
        self._backdrop: list[Array] = []
        """The main stream's last picture, for the margins that the sub stream does not show."""
        self._subs: deque[tuple[float, Array]] = deque()
        self._checks: deque[tuple[float, Array]] = deque()
        """Main thumbnails that wait for the sub pictures after them."""
        self._offsets_s: deque[float] = deque(maxlen=3)
        self._checked_s, self._trusted_until_s = -math.inf, math.inf if trusted else -math.inf
        self._tries = self._failures = 0

    @property
    def xyxy(self) -> Rect | None:
        """The part of the main stream's picture that the sub stream shows, if that is not all of it."""
        if self.span == WHOLE:
            return None
        x0, y0, x1, y1 = (np.clip(self.span, 0, 1) * ((self.size or (0, 0)) * 2)).tolist()
        return x0, y0, x1, y1

    def in_step(self, time_s: float) -> bool:
        """Whether the offset can be trusted."""
        return time_s < self._trusted_until_s

    def wants_picture(self, time_s: float) -> bool:
        """Whether it needs a main picture to find out if the streams match."""
        return (not self.matched or self._failures > 0) and not self._checks and self._is_due(time_s)

    def restart(self) -> None:
        """One of the streams has connected again, perhaps with another delay or view."""
        self._subs.clear()
        self._checks.clear()
        self._offsets_s.clear()
        self._checked_s = self._trusted_until_s = -math.inf
        self._failures = 1

    def see_sub(self, sub: Frame, time_s: float, quiet: bool) -> None:
        if quiet and not self._checks:  # All its pictures are alike.
            self._subs.clear()
            return
        self._subs.append((time_s, thumbnail(sub)))
        while self._checks and time_s >= self._checks[0][0] + self.offset_s + REACH_S:
            self._conclude(*self._checks.popleft())
        while self._subs[0][0] < time_s - 2 * REACH_S - SEEKING_S:
            self._subs.popleft()

    def see_main(self, main: Frame, sub: Frame, quiet: bool) -> None:
        """Take a main picture, with the sub picture that is thought to show the same."""
        resized_view, self.size, self._aspect = main.size != self.size, main.size, main.pixel_aspect
        if resized_view or self._is_due(main.time_s):
            self._checked_s, picture = main.time_s, thumbnail(main)
            at_once = (quiet or not self.matched) and self._compare(picture, thumbnail(sub))
            if not (at_once and quiet):
                self._checks.append((main.time_s, picture))
        if self.span != WHOLE:
            self._keep_backdrop(main, sub)

    def placed(self, sub: Frame) -> Frame:
        """A sub picture in the main stream's view. It is moved by whole pixels, and never resampled."""
        if self.size is None:
            return sub
        if self.span == WHOLE:
            return replace(sub, size=self.size, shrunk=sub.size, pixel_aspect=self._aspect)
        shrunk, planes = self._canvas(sub), []
        for n, source in enumerate((sub.luma, *sub.chroma)):
            width, height = shrunk if n == 0 else _halved(shrunk)
            plane = resized(self._backdrop[n], (width, height))
            x, y = round(self.span[0] * width), round(self.span[1] * height)
            part = plane[max(y, 0) : y + source.shape[0], max(x, 0) : x + source.shape[1]]
            part[:] = source[max(-y, 0) :, max(-x, 0) :][: part.shape[0], : part.shape[1]]
            planes.append(plane)
        y_u_v = planes[0], planes[1], planes[2]
        return replace(sub, planes=y_u_v, size=self.size, shrunk=shrunk, pixel_aspect=self._aspect)

    def _canvas(self, sub: Frame) -> Size:
        """The size of the main stream's view, in the sub stream's pixels."""
        x0, y0, x1, y1 = self.span
        return round(sub.size[0] / (x1 - x0)), round(sub.size[1] / (y1 - y0))

    def _keep_backdrop(self, main: Frame, sub: Frame) -> None:
        size = self._canvas(sub)
        self._backdrop = [resized(main.luma, size), *(resized(plane, _halved(size)) for plane in main.chroma)]

    def _is_due(self, time_s: float) -> bool:
        wait_s = MISMATCHED_S if self.matched is False else CHECK_S if self.in_step(time_s) else SEEKING_S
        return time_s - self._checked_s >= wait_s

    def _compare(self, main: Array, sub: Array) -> bool:
        """Whether these thumbnails show the same scene. If so, the span is brought up to date."""
        score = likeness(main, sub, self.span)
        if score is not None and score < max(self._likeness - WORSE, SAME_SCENE):
            span, score = fitted(main, sub, self.span)
            if score < SAME_SCENE:
                return False
            self.span, self._likeness = span, score
            self._backdrop = self._backdrop or [main, *[np.full((2, 2), 128, np.uint8)] * 2]
        elif score is None and self.matched is False:
            return False
        self.matched, self._failures = True, 0
        return True

    def _conclude(self, main_s: float, main: Array) -> None:
        near = [one for one in self._subs if abs(one[0] - main_s - self.offset_s) <= REACH_S] or [self._subs[-1]]
        times_s, subs = [time_s for time_s, _ in near], [sub for _, sub in near]
        # From a camera that moves, a span that was fitted at the wrong moment would confirm that moment.
        found = {span: moment(main, subs, times_s, span) for span in {WHOLE, self.span}}
        if len(found) > 1:
            self.span = max(found, key=lambda span: likeness(main, subs[found[span][0]], span) or span == self.span)
        best, sub_s = found[self.span]
        if not self._compare(main, subs[best]):
            self._failures += 1
            if self.matched is None or (self.matched and self._failures >= MOST_FAILURES):
                self.matched = False
                self._warn("its sub stream shows another scene, so all of the main stream is decoded instead")
        elif sub_s is not None:
            self._offsets_s.append(sub_s - main_s)
            usual_s = sorted(self._offsets_s)[1] if len(self._offsets_s) == 3 else self._offsets_s[0]
            self.offset_s = self._offsets_s[-1] if abs(self._offsets_s[-1] - usual_s) < DRIFT_S else usual_s
            self.measured = True
            self._trusted_until_s, self._tries = max(main_s + STALE_S, self._trusted_until_s), 0
        elif not self.in_step(main_s):
            self._tries += 1
            if self._tries >= MOST_TRIES:
                self._trusted_until_s, self._tries = main_s + RETRY_S, 0


def _halved(size: Size) -> Size:
    return (size[0] + 1) // 2, (size[1] + 1) // 2
