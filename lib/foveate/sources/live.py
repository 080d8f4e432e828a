"""A live camera: a thread that stays connected to it, and keeps its newest frames."""

import math
import statistics
import threading
import time
import warnings
from collections import deque
from contextlib import closing
from itertools import pairwise
from typing import Literal

from foveate.errors import LoginError, SourceError, UsageError
from foveate.frame import Frame
from foveate.settings import Camera
from foveate.sources.address import is_live
from foveate.sources.clips import ClipBuffer
from foveate.sources.decoding import Converter, lens_of
from foveate.sources.info import SourceInfo, Tally
from foveate.sources.open import Warn, inspect, read_frames
from foveate.sources.stream import CATCH_UP_S, LEAP_S, Connection
from foveate.sources.telemetry import LivePoses
from foveate.sources.timing import Backlog, Thinner, Timeline

Change = tuple[Literal["up", "down"], str | None]
QUEUE_FRAMES = 4
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.25, 2.0
_LOGIN_RETRY_S = 60.0
_ROOM_S = 0.25
"""How long a frame that `min_stay` held back waits for room in the queue, before it displaces another."""


class LiveSource:
    """Connects at once, and again after every fault, until it is closed.

    `index` and `time_s` are those of its first frame, for carrying on from an earlier reader of the camera.
    `warn` may be called from its thread.
    """

    def __init__(
        self, camera: Camera, threads: int = 1, index: int = 0, time_s: float = 0.0, warn: Warn = warnings.warn
    ) -> None:
        self._camera, self._threads, self._index = camera, threads, index
        self._timeline, self._thinner = Timeline(time_s), Thinner(camera.fps)
        self._backlog, self._share, self._credit = Backlog(), 1.0, 0.0
        self._pose_at = LivePoses(camera, warn)
        self.clips = ClipBuffer(camera, warn)
        self._warn, self._told, self.tally = warn, set[str](), Tally()
        self._arrived_at, self._login_worked = time.monotonic(), False
        self._reasons: set[str] | None = set()
        """The reasons that were reported since it went down. None while it is up."""
        self._lock = threading.Condition()
        self._frames: deque[Frame] = deque(maxlen=QUEUE_FRAMES)
        self._changes: deque[Change] = deque(maxlen=100)
        self._dropped, self._late_at = 0.0, -math.inf
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"live {camera.source}", daemon=True)
        self._thread.start()

    def poll(self) -> tuple[list[Frame], list[Change], int]:
        """What is new since the last call: frames, changes of state, and the number of frames dropped.

        "up" comes with the first frame of a connection. "down" comes again in one outage only for a new reason,
        which changes the camera's status but is no new event.
        """
        with self._lock:
            news = list(self._frames), list(self._changes), int(self._dropped)
            self._frames.clear()
            self._changes.clear()
            self._dropped %= 1
            self._lock.notify()
        return news

    def finished_clips(self, everything: bool = False) -> dict[str, bytes]:
        """The clips that were asked of `clips` and are complete. While the camera is down, all end early."""
        return self.clips.take(everything or self._reasons is not None)

    @property
    def behind_s(self) -> float:
        """How far decoding has fallen behind the camera."""
        return self._backlog.behind_s if self._reasons is None else 0.0

    def shed(self, decoded: float, kept: float) -> None:
        """From now on, decode only the fraction `decoded` of the frames, and pass on at most the fraction `kept`."""
        self._backlog.share, self._share = decoded, min(kept / decoded, 1)

    def close(self) -> None:
        """Returns at once. The thread ends with its next packet, or at its timeout: PyAV can't be interrupted."""
        self._closed.set()
        self._pose_at.close()

    def _run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while not self._closed.is_set():
            began = time.monotonic()
            try:
                closed = self._closed.is_set
                self._read(Connection(self._camera, self._threads, closed, self._skipped, self._tell, self.tally))
            except SourceError as error:
                self._down(str(error))
                retry_s = _LOGIN_RETRY_S if isinstance(error, LoginError) else retry_s
            except Exception as error:  # The thread must outlive anything. The error's text may hold the URL.
                self._down(f"reading it failed: {type(error).__name__}")
            # The wait counts from the attempt's start, so a stream that ran, or a listener, goes again at once.
            lasted_s = time.monotonic() - began
            self._closed.wait(retry_s - lasted_s)
            retry_s = _FIRST_RETRY_S if lasted_s > _LONGEST_RETRY_S else min(2 * retry_s, _LONGEST_RETRY_S)

    def _read(self, connection: Connection) -> None:
        convert, due = Converter(), -math.inf
        self._timeline.forget_stamps()
        self._backlog, connection.clips, connection.login_worked = connection.backlog, self.clips, self._login_worked
        for picture, stamp_s, age_s in connection:
            waited_s, last_s = time.monotonic() - age_s - self._arrived_at, self._timeline.time_s
            # A stream that comes in bursts may skip as far as `min_stay` in no time.
            time_s = self._timeline.advance(stamp_s, waited_s, waited_s + LEAP_S + (self._camera.min_stay or 0))
            self.clips.shown(time_s, stamp_s)
            late = age_s > CATCH_UP_S
            # Play bursts out, a little fast so as to catch up, or most of their frames would be dropped.
            if connection.in_bursts and not late:
                due = max(due + 0.95 * (time_s - last_s), time.monotonic() - 0.1)
                self._closed.wait(due - time.monotonic())
            self._arrived_at, self._login_worked = time.monotonic() - age_s, True
            if self._thinner.keeps(time_s) and not self._sheds():
                utc_s = time.time() - age_s
                pose, aspect = self._pose_at(utc_s), connection.pixel_aspect
                self._put(convert(picture, pose, aspect, index=self._index, time_s=time_s, utc_s=utc_s), late)
                self._index += 1

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._warn(f"{self._camera.source}: {message}")

    def _sheds(self) -> bool:
        kept, self._credit = divmod(self._credit + self._share, 1)
        if not kept:
            self._index += 1
            with self._lock:
                self._dropped += 1
        return not kept

    def _put(self, frame: Frame, late: bool) -> None:
        with self._lock:
            # The frames since the last key frame come all at once, and they show the arrival. The last few of
            # them are not late, but find the queue just as full.
            self._late_at = time.monotonic() if late else self._late_at
            if time.monotonic() - self._late_at < 2 * _ROOM_S:
                self._lock.wait_for(lambda: len(self._frames) < QUEUE_FRAMES, _ROOM_S)
            if self._reasons is not None:
                self._changes.append(("up", None))
                self._reasons = None
            self._dropped += len(self._frames) == QUEUE_FRAMES
            self._frames.append(frame)

    def _skipped(self, step_s: float) -> None:
        with self._lock:
            self._dropped += min(step_s * self._camera.fps, 1)  # Thinning would have taken the rest.

    def _down(self, reason: str) -> None:
        with self._lock:
            self._reasons = self._reasons or set()
            if reason not in self._reasons and not self._closed.is_set():
                self._reasons.add(reason)
                self._changes.append(("down", reason))


def probe(camera: Camera) -> tuple[SourceInfo, Frame]:
    """Returns a camera's metadata and one frame, or raises SourceError. A live one is read for about a second."""
    if not is_live(camera.source):
        try:
            info = inspect(camera)
        except UsageError as error:
            raise SourceError(str(error)) from None
        with closing(read_frames(camera, warn=lambda _: None)) as frames:
            return info, next(frames)
    camera = camera.model_copy(update={"min_stay": None})
    connection, times_s = Connection(camera, 1, lambda: False, lambda _: None), []
    with closing(iter(connection)) as pictures:
        for picture, stamp_s, _ in pictures:
            times_s.append((stamp_s, time.monotonic()))
            if len(times_s) > 2 and (times_s[-1][1] - times_s[0][1] > 1 or len(times_s) > 30):
                frame = Converter()(picture, None, connection.pixel_aspect, utc_s=time.time())
                break
    # The first pictures may lack a timestamp, and come in a burst.
    steps_s = [b[1] - a[1] if a[0] is None or b[0] is None else b[0] - a[0] for a, b in pairwise(times_s)]
    step_s = statistics.fmean(steps_s[len(steps_s) // 2 :])
    fps = round(1 / step_s, 2) if step_s > 0 else None
    return SourceInfo(True, False, frame.size, fps, None, None, connection.codec, lens_of(picture)), frame
