"""A live camera's two connections, as one. The sub stream's thread does the work, and the main one's fills its ring.

The streams' timestamps can't be compared, so their clocks are related by when their packets arrive. What is left is the
difference in the camera's own delays, which `Alignment` measures, and which outlasts a connection.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import NamedTuple

from foveate.frame import Frame, Need
from foveate.machine import cores
from foveate.settings import Camera
from foveate.sources.activity import Activity
from foveate.sources.alignment import REACH_S, Alignment
from foveate.sources.decoding import Decoder, new_codec
from foveate.sources.fovea import Fovea
from foveate.sources.info import Demand, Tally
from foveate.sources.pair import Pair
from foveate.sources.skimming import LONGEST_SPAN_S
from foveate.sources.stream import CORES, Connection

HELD_S = 1.5
"""The longest that a sub picture waits for the main stream's packets of its moment."""
SILENT_S, CONNECTING_S = 1.2, 8.0
"""The main stream takes over once the sub stream has been silent for the first, or has not begun within the second."""
MAIN_DOZE_S, SUB_DOZE_S = 0.25, 0.17
"""A quiet camera's streams are read this often."""
STALE_S, REPEATED_S = 0.11, 0.3
"""After a doze, a picture older than the first has a newer one behind it. It is not looked at, and the last one stands
in for it, unless that is older than the second."""
PATIENCE_S = 0.05
"""The longest that one frame waits while the main stream is decoded from its last key frame on."""
REORDERED_S = 0.2
"""A picture of a stream with B-frames comes out of the decoder up to this much later."""
FOLLOWING_SHARE = 0.6
"""A camera that overload leaves less than this share of its frames gets only the key frames of its main stream."""
KEY_FRAMES_SHARE = 0.25
"""The share of the cores for key frames that can wait. Cameras that started together would all want one at once."""
FIRST_SURVEY_S = 0.7
"""A camera's first key frame counts as this much of a core's time, for the work that it sets off in the engine."""


class Ready(NamedTuple):
    frame: Frame
    quiet: bool | None
    time_s: float
    main_s: float | None
    """Its time on the sub stream's clock, and on the main one's if that is up."""
    taken_at: float
    """When the main stream shows this moment, by `time.monotonic`."""
    age_s: float


class _Turns:
    """Key frames that can wait are decoded one at a time, so on a busy machine they come more seldom."""

    def __init__(self, least_s: float = 0.0) -> None:
        """Each turn counts as at least `least_s` of a core's time."""
        self._least_s, self._lock, self._free_at = least_s, threading.Lock(), -math.inf

    @contextmanager
    def __call__(self) -> Iterator[bool]:
        if time.monotonic() < self._free_at or not self._lock.acquire(blocking=False):
            yield False
            return
        began, cpu_s = time.monotonic(), time.thread_time()
        try:
            yield True
        finally:
            taken_s = max((time.thread_time() - cpu_s) / KEY_FRAMES_SHARE, self._least_s)
            self._free_at = began + taken_s / cores()
            self._lock.release()


_FIRST_TURNS, _LATER_TURNS = _Turns(FIRST_SURVEY_S), _Turns()


def _turn(first: bool) -> AbstractContextManager[bool]:
    """Cameras that have shown nothing yet do not wait behind the revisits of the others."""
    return _FIRST_TURNS() if first else _LATER_TURNS()


class LivePair:
    def __init__(self, activity: Activity, demand: Demand, tally: Tally, warn: Callable[[str], object]) -> None:
        self._activity, self._tally = activity, tally
        self.alignment = Alignment(warn)
        self._pair = Pair(activity, demand, self.alignment, PATIENCE_S, _turn)
        self.paired, self.need, self.quiet = False, Need.NOTHING, False
        self.main: Connection | None = None
        self._sub: Connection | None = None
        self._fovea: tuple[Connection | None, Fovea | None] = None, None
        self._used: Connection | None = None
        """The main connection that the sub stream's thread last knew."""
        self._still: Ready | None = None
        """The last frame, if the camera is quiet and needs at most a key frame of its main stream."""
        self._waiting: deque[tuple[Frame, float]] = deque()
        self._silence = 0.0, 0.0, 0.0
        """When the sub stream's last packet came, when that was last looked up, and for how long it has been silent."""
        self._awaited_until = time.monotonic() + CONNECTING_S
        self._step_s, self._last_s = 1 / activity.camera.fps, -math.inf

    @property
    def keep_s(self) -> float:
        """How far back the main stream's ring must reach."""
        return REACH_S + HELD_S + min(self._activity.camera.min_stay or 0, LONGEST_SPAN_S) if self.paired else 0.0

    def set_main(self, connection: Connection | None, camera: Camera) -> None:
        def decoder() -> Decoder:
            assert connection and connection.parameters
            codec = new_codec(connection.parameters.decoder, connection.parameters.extradata, camera.hardware_decode)
            return Decoder(codec, None if camera.hardware_decode else CORES)

        fovea = Fovea(connection.ring, decoder, connection.pixel_aspect, self._tally) if connection else None
        self._fovea = connection, fovea
        self.main = connection

    def set_sub(self, connection: Connection | None) -> None:
        self._sub, self._awaited_until, self._last_s = connection, -math.inf, -math.inf
        self._waiting.clear()
        self._still = None
        self._activity.restart()
        self._pair.restart()

    def sub_leads(self) -> bool:
        """Whether the camera's frames come from the sub stream, or are about to."""
        if self.alignment.matched is False:
            return False
        if (sub := self._sub) is None:
            return time.monotonic() < self._awaited_until
        # A stall of this machine does not count, or all cameras would then add their main streams to its load.
        now, (heard_at, asked_at, silent_s) = time.monotonic(), self._silence
        silent_s = silent_s + min(now - asked_at, MAIN_DOZE_S) if sub.arrived_at == heard_at and not sub.busy else 0.0
        self._silence = sub.arrived_at, now, silent_s
        return silent_s < SILENT_S + self._step_s

    def shed(self, share: float) -> None:
        """Take the share of its frames that overload leaves to the camera."""
        self._pair.most = Need.EVERY_FRAME if share >= FOLLOWING_SHARE else Need.KEY_FRAME

    def main_doze_s(self) -> float:
        return MAIN_DOZE_S if self.quiet and self.need < Need.EVERY_FRAME and self.sub_leads() else 0.0

    def sub_doze_s(self) -> float:
        return SUB_DOZE_S if self.quiet else 0.0

    def sub_may_serve(self, failed: bool) -> bool:
        return self.paired and not failed and self.alignment.matched is not False

    def passes_over(self, time_s: float) -> bool:
        """Whether the sub stream's next picture is of no use, as it only waits for its main stream's first one."""
        waits = self.quiet and self.alignment.matched is None and self.main is not None
        return waits and time_s - self._last_s <= REPEATED_S and self._is_stale(time_s)

    def repeated(self, time_s: float) -> Ready | None:
        """The frame for the sub stream's next picture, if the last one can stand in for it."""
        last = self._still
        if last is None or time_s - last.time_s > REPEATED_S or not self._is_stale(time_s):
            return None
        later_s, self._last_s = time_s - last.time_s, time_s
        main_s = None if last.main_s is None else last.main_s + later_s
        return Ready(last.frame, True, time_s, main_s, last.taken_at + later_s, 0.0)

    def frames(self, sub: Frame, age_s: float, main_failed: bool) -> Iterator[Ready]:
        """Take the sub stream's next picture, and give the frames that are now ready."""
        assert self._sub
        main, fovea = self._fovea
        if main is not self._used:
            self._used = main
            self._pair.restart()
        if sub.time_s - self._last_s < HELD_S:
            self._step_s = sub.time_s - self._last_s
        self._last_s, sub = sub.time_s, replace(sub, quiet=self._activity.judge(sub))
        self.quiet, self._still = bool(sub.quiet), None
        shift_s = self._sub.epoch - main.epoch if main else 0.0
        if main:
            self.alignment.see_sub(sub, sub.time_s + shift_s, bool(sub.quiet))
        self._waiting.append((sub, time.monotonic() - age_s))
        # Those that waited are let go two at a time, as all at once would overflow the queue.
        for _ in range(min(len(self._waiting), 2)):
            sub, arrived_at = self._waiting[0]
            main_s = sub.time_s + shift_s - self.alignment.offset_s
            self.need = self._pair.need(sub, main_s)
            if main and self._awaits(main, sub, main_s) and time.monotonic() - arrived_at < HELD_S:
                return
            self._waiting.popleft()
            frame = self._pair.frame(sub, main_s, fovea, self._step_s)
            if frame is None and main_failed and self.alignment.matched is None:
                frame = sub  # The main stream's size is not known.
            if frame:
                taken_at = self._sub.epoch + sub.time_s - self.alignment.offset_s
                late_s = time.monotonic() - arrived_at
                ready = Ready(frame, sub.quiet, sub.time_s, main_s if main else None, taken_at, late_s)
                idle = self.need < Need.EVERY_FRAME and not (self._waiting or frame.periphery)
                self._still = ready if sub.quiet and idle else None
                yield ready

    def _is_stale(self, time_s: float) -> bool:
        return self._sub is not None and time.monotonic() - self._sub.epoch - time_s >= STALE_S

    def _awaits(self, main: Connection, sub: Frame, main_s: float) -> bool:
        """Whether the main stream's picture of this moment is needed, and its packets have yet to come."""
        if self.need < Need.KEY_FRAME + bool(sub.quiet):  # Any recent key frame shows a quiet camera's moment.
            return False
        return main.ring.latest_s < main_s + self._step_s / 2 + REORDERED_S * main.ring.reorders
