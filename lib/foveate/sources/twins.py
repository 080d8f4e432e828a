"""Reads a video through its small twin: a file's `substream`, DJI's .LRF, GoPro's .LRV or Reolink's RecS.

The frames keep the numbers and times of the video's own.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.sources.activity import Activity
from foveate.sources.alignment import Alignment
from foveate.sources.decoding import Decoder
from foveate.sources.fovea import Fovea
from foveate.sources.info import Demand, Tally
from foveate.sources.pair import Pair
from foveate.sources.ring import Ring

CHOPPY_S = 0.13
"""A twin whose frames are further apart than this can't follow what moves."""
LONGEST_STEP_S = 1.1
"""A longer time between two of its frames is a hole in it."""


class Twin:
    _fovea: Fovea

    def __init__(
        self,
        subs: Iterator[Frame],
        activity: Activity,
        demand: Demand,
        alignment: Alignment,
        warn: Callable[[str], object],
    ) -> None:
        """`subs` are the twin's frames."""
        self._subs, self._activity, self.alignment, self._warn = subs, activity, alignment, warn
        self._pair = Pair(activity, demand, self.alignment)
        self._before: Frame | None = None
        self._after: Frame | None = None
        """The twin's two frames around the last time that was asked for."""
        self._step_s, self._period_s, self._ended = 0.0, 0.0, False

    def begin(self, decoder: Decoder, aspect: Callable[[], float], tally: Tally, step_s: float) -> Fovea:
        """Take the video's decoder, and the time between its frames. The caller fills the ring of what it returns."""
        self._fovea, self._step_s = Fovea(Ring(), lambda: decoder, aspect, tally), step_s
        return self._fovea

    def frame_at(self, time_s: float) -> Frame | None:
        """The frame for the video's picture of this time. None if `min_stay` skips it, or it can't be decoded."""
        while not self._ended and (self._after is None or self._after.time_s < time_s + self.alignment.offset_s):
            self._advance()
        own_s = time_s + self.alignment.offset_s
        before, after = self._before, self._after
        sub = min(filter(None, (before, after)), key=lambda sub: abs(sub.time_s - own_s), default=None)
        away_s = abs(sub.time_s - own_s) if sub else math.inf
        skipped = before and after and after.index > before.index + 1
        if skipped and self.alignment.matched and away_s > self._step_s / 2 + 1e-3:
            return None
        if sub and away_s <= max(self._period_s, self._step_s):
            choppy = self._period_s > max(CHOPPY_S, 1.5 * self._step_s)
            if frame := self._pair.frame(sub, time_s, self._fovea, self._step_s, choppy):
                return frame
        return self._fovea.at(time_s)

    def _advance(self) -> None:
        try:
            sub = next(self._subs, None)
        except SourceError as error:
            sub = None
            self._warn(f"the rest of it is read without its sub stream: {error}")
        if sub:
            sub = replace(sub, quiet=self._activity.judge(sub))
            self.alignment.see_sub(sub, sub.time_s, bool(sub.quiet))
            if (last := self._after) and sub.index == last.index + 1 and sub.time_s - last.time_s < LONGEST_STEP_S:
                self._period_s = sub.time_s - last.time_s
        self._before, self._after, self._ended = self._after, sub, sub is None
