"""Makes a camera's frames out of its two streams: the sub stream's picture always, and the main one's when needed."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from foveate.frame import Frame, Need, Pairing
from foveate.sources.activity import QUIET_AFTER_S, Activity
from foveate.sources.alignment import Alignment
from foveate.sources.fovea import Fovea
from foveate.sources.info import Demand

Turn = Callable[[bool], AbstractContextManager[bool]]
"""Is entered to decode a picture that could as well wait, and says whether to do so now. It is told whether
that is the camera's first."""


class Pair:
    """Times are on the main stream's clock, except those of the sub stream's frames and of `activity`."""

    def __init__(
        self,
        activity: Activity,
        demand: Demand,
        alignment: Alignment,
        patience_s: float = math.inf,
        turn: Turn = lambda _: nullcontext(True),
    ) -> None:
        """One frame waits at most `patience_s` while the main stream is decoded from its last key frame on."""
        self.alignment, self._activity, self._demand = alignment, activity, demand
        self._patience_s, self._turn = patience_s, turn
        self.most = Need.EVERY_FRAME
        """What may be decoded of the main stream."""
        self._sharp_s = -math.inf
        """The time of the last main picture."""
        self._began_s = math.inf
        """The time of the sub stream's first frame."""
        self._pairing: tuple[object, Pairing] | None = None
        activity.place, demand.alignment = alignment.placed, alignment

    def restart(self) -> None:
        """One of the streams has connected again."""
        self._sharp_s, self._began_s = -math.inf, math.inf
        self.alignment.restart()

    def need(self, sub: Frame, time_s: float) -> Need:
        """Until the streams are known to be in step, whatever moves is seen in the main stream.

        So is the start of a file, and all of it until the streams are known to match. Live, many cameras start
        together, and a main stream that does not match has its own thread.
        """
        is_file = self._patience_s == math.inf
        moves = sub.time_s - (self._activity.changed_s if is_file else self._activity.moved_s) < QUIET_AFTER_S
        if (moves and not self.alignment.in_step(time_s)) if self.alignment.matched else is_file:
            return self.most
        return min(max(self._demand.need, Need(self.alignment.wants_picture(time_s))), self.most)

    def frame(
        self, sub: Frame, time_s: float, fovea: Fovea | None, step_s: float, choppy: bool = False
    ) -> Frame | None:
        """The frame of this time, or None if the sub stream is not known to show the main one's scene.

        `sub` has been judged by `activity`, and frames are `step_s` apart. There is no `fovea` while the main
        stream is down.
        """
        main, need, self._began_s = None, self.need(sub, time_s), min(self._began_s, sub.time_s)
        if fovea and (need == Need.EVERY_FRAME or (need and not fovea.keys_stand_alone)):
            if main := fovea.at(time_s, self._patience_s):
                self.alignment.see_main(main, sub, bool(sub.quiet))
        elif fovea:
            fovea.idle(time_s)
            main = self._key_frame(sub, time_s, fovea, step_s) if need else None
        self._sharp_s = main.time_s if main else self._sharp_s
        if not self.alignment.matched:
            return None
        fleeting = main is not None and need < Need.EVERY_FRAME
        pairing = self._paired(round(fovea.ring.key_gap_s, 1) if fovea else 0.0, fovea is not None, choppy, fleeting)
        coarse = self.alignment.placed(sub)
        if main is None:
            return replace(coarse, pairing=pairing)
        return replace(main, quiet=sub.quiet, periphery=coarse, pairing=pairing)

    def _key_frame(self, sub: Frame, time_s: float, fovea: Fovea, step_s: float) -> Frame | None:
        """The main stream's last key frame, if it is new and shows this moment: it does if nothing has moved since."""
        key = fovea.ring.key_before(time_s + step_s / 2)
        if key is None or key.time_s <= self._sharp_s:
            return None
        age_s = time_s - key.time_s
        still = sub.time_s - age_s >= max(self._activity.moved_s + QUIET_AFTER_S, self._began_s)
        if not still and age_s > step_s / 2 + 1e-3:
            return None
        with self._turn(self.alignment.matched is None) if still else nullcontext(True) as now:
            if now and (main := fovea.key_frame(key)):
                self.alignment.see_main(main, sub, still)
                return main
        return None

    def _paired(self, key_gap_s: float, main_is_up: bool, choppy: bool, fleeting: bool) -> Pairing:
        """The same object while nothing changes, as most frames are nothing but this and a time."""
        facts = key_gap_s, main_is_up, choppy, fleeting, self.alignment.span, self.alignment.size
        if self._pairing is None or self._pairing[0] != facts:
            self._pairing = facts, Pairing(key_gap_s, self.alignment.xyxy, main_is_up, choppy, fleeting)
        return self._pairing[1]
