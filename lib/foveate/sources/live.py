"""A live camera: a thread for each of its streams, and its newest frames."""

import math
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from foveate.frame import Frame
from foveate.settings import Camera
from foveate.sources.activity import Activity
from foveate.sources.clips import LiveClips
from foveate.sources.decoding import Converter
from foveate.sources.info import Demand, Tally
from foveate.sources.link import Link
from foveate.sources.live_pair import HELD_S, LivePair, Ready
from foveate.sources.onvif import Profiles
from foveate.sources.open import Warn
from foveate.sources.stream import CATCH_UP_S, LEAP_S, Connection
from foveate.sources.telemetry import LivePoses
from foveate.sources.timing import Thinner, Timeline

Change = tuple[Literal["up", "down"], str | None]
QUEUE_FRAMES, QUEUE_SUB_FRAMES = 4, 20
"""The most frames that wait to be polled: with a main stream's picture, and in all."""
_ROOM_S = 0.25
"""How long a frame that was held back waits for room in the queue, before it displaces another."""
STARTING_S = 10.0
"""A camera that has given neither a frame nor an error for this long no longer holds up the start of others."""
LOST_S = 3.0
"""A stream's loss is told only after this long, as one always goes first when a camera goes down or comes back."""
_LOST = {
    "main": "its main stream is down, so small objects are missed and alerts have no clips until it is back",
    "sub": "its sub stream is down, so all of its main stream is decoded until it is back, which takes more CPU",
}


class LiveSource:
    """Connects at once, and again after every fault, until it is closed.

    `index` and `time_s` are those of its first frame, for carrying on from an earlier reader of the camera.
    `warn` may be called from its threads.
    """

    def __init__(
        self, camera: Camera, threads: int = 1, index: int = 0, time_s: float = 0.0, warn: Warn = warnings.warn
    ) -> None:
        self._camera, self._threads, self._index = camera, threads, index
        self._timeline, self._thinner = Timeline(time_s), Thinner(camera.fps)
        self._shares, self._credit = (1.0, 1.0), 0.0
        self._pose_at = LivePoses(camera, warn)
        self._warn, self._told = warn, set[str]()
        self.tally, self.demand, self.clips = Tally(), Demand(), LiveClips(self._tell)
        self._activity = Activity(camera)
        self._pair = LivePair(self._activity, self.demand, self.tally, self._tell)
        self._leader: Connection | None = None
        """The connection that gave the last frame."""
        self._taken_at, self._leading = -math.inf, threading.Lock()
        self._faults: dict[str, str] = {}
        """By stream, why it is down."""
        self._reported: set[str] | None = set()
        """The reasons that were reported since the camera went down. None while it is up."""
        self._lost: str | None = None
        """The stream whose loss was reported."""
        self._opened_at, self._up_at = time.monotonic(), math.inf
        self._lock = threading.Condition()
        self._frames: deque[Frame] = deque()
        self._changes: deque[Change] = deque(maxlen=100)
        self._dropped, self._late_at = 0.0, -math.inf
        self._closed = threading.Event()
        self._profiles = Profiles(camera)
        self._links = {"main": Link(camera.source, self._read_main, lambda why: self._down("main", why), self._closed)}
        if self._profiles.may_have_sub:
            self._links["sub"] = Link(camera.source, self._read_sub, lambda why: self._down("sub", why), self._closed)
        self._pair.paired = self._profiles.may_have_sub
        for link in self._links.values():
            link.start()

    def configure(self, camera: Camera) -> None:
        """Take settings that need no new connection."""
        with self._leading:
            self._camera = camera
            self._activity.configure(camera)
        if main := self._pair.main:
            main.ring.keep_s = max(main.ring.keep_s, self._keep_s())  # A rule that is gone may still await its clip.

    def poll(self) -> tuple[list[Frame], list[Change], int]:
        """What is new since the last call: frames, changes of state, and the number of frames dropped.

        "up" comes with the first frame after an outage, and again with a reason while one of two streams is down.
        "down" comes again in one outage only for a new reason. Those change the camera's status, but are no new event.
        """
        with self._lock:
            frames: list[Frame] = []
            while self._frames and not (frames and frames[-1].fleeting):
                frames.append(self._frames.popleft())
            news = frames, list(self._changes), int(self._dropped)
            self._changes.clear()
            self._dropped %= 1
            self._lock.notify()
        return news

    def position(self) -> tuple[int, float]:
        """The number and the time that a frame would have now."""
        return self._index, self._timeline.time_s + (time.monotonic() - self._taken_at if self._leader else 0.0)

    def finished_clips(self, everything: bool = False) -> dict[str, bytes]:
        """The clips that were asked of `clips` and are complete. While the main stream is down, all end early."""
        return self.clips.take(everything or "main" in self._faults)

    @property
    def starting(self) -> bool:
        """Whether it is on the way to its first frame."""
        return not (self._leader or self._reported) and time.monotonic() - self._opened_at < STARTING_S

    @property
    def behind_s(self) -> float:
        """How far decoding has fallen behind the camera."""
        return self._leader.backlog.behind_s if self._leader and self._reported is None else 0.0

    @property
    def quiet(self) -> bool:
        """Whether it has a sub stream in which nothing happens."""
        return self._pair.quiet

    @property
    def active(self) -> bool:
        """Whether it is up, and its frames go on to the later stages with their pixels."""
        return self._reported is None and not self.quiet

    def shed(self, decoded: float, kept: float) -> None:
        """From now on, decode only the fraction `decoded` of the frames, and pass on at most the fraction `kept`."""
        self._shares = decoded, min(kept / decoded, 1)
        self._pair.shed(min(decoded, kept))

    def close(self) -> None:
        """Returns at once. A thread ends with its next packet, or at its timeout: PyAV can't be interrupted."""
        self._closed.set()
        self._pose_at.close()

    def _connection(self, stream: str, camera: Camera, skims: bool) -> Connection:
        tally, activity = (
            self.tally if stream == "main" else None,
            self._activity if skims and camera.min_stay else None,
        )
        connection = Connection(camera, self._threads, self._closed.is_set, self._skipped, self._tell, tally, activity)
        connection.login_worked = self._links[stream].worked
        return connection

    def _keep_s(self) -> float:
        return max(self.clips.keep_s(self._camera), self._pair.keep_s)

    def _read_main(self) -> None:
        main, sub = self._profiles.streams()
        self._pair.paired = sub is not None
        connection, convert = self._connection("main", main, skims=sub is None), Converter()
        connection.ring.keep_s = self._keep_s()
        if sub is None:
            self._activity.restart()
            connection.take_klv = self._pose_at.new_stream()
        else:
            connection.stands_by = lambda: self._main_is_up(connection) and self._pair.sub_leads()
            connection.doze_s, connection.quick = self._pair.main_doze_s, True
        try:
            for picture, time_s, age_s in connection.played(self._closed):
                self._main_is_up(connection)
                with self._leading:
                    taken_at = time.monotonic() - age_s
                    if timing := self._timed(connection, time_s, taken_at, time_s):
                        frame = convert(picture, None, connection.pixel_aspect(), time_s=time_s)
                        self._put(frame, self._judged(frame), *timing, age_s)
        finally:
            self._pair.set_main(None, main)

    def _main_is_up(self, connection: Connection) -> bool:
        if self._pair.main is not connection and connection.ring.end:
            self._pair.set_main(connection, self._camera)
            self._up("main")
        return True

    def _read_sub(self) -> None:
        if (sub := self._profiles.streams()[1]) is None:
            self._closed.wait()
            return
        connection, convert, thinner = self._connection("sub", sub, skims=True), Converter(), Thinner(self._camera.fps)
        first, connection.small, connection.doze_s = True, True, self._pair.sub_doze_s
        for picture, time_s, age_s in connection.played(self._closed):
            if first:
                first = False
                self._pair.set_sub(connection)
                self._up("sub")
            connection.backlog.share = self._shares[0]  # also while it waits for its main stream's first picture
            if not thinner.keeps(time_s) or self._pair.passes_over(time_s):
                continue
            if repeated := self._pair.repeated(time_s):
                readies: Iterable[Ready] = [repeated]
            else:
                frame = convert(picture, None, connection.pixel_aspect(), time_s=time_s)
                readies = self._pair.frames(frame, age_s, "main" in self._faults)
            for ready in readies:
                with self._leading:
                    if timing := self._timed(connection, ready.time_s, ready.taken_at, ready.main_s, ready):
                        self._put(ready.frame, ready.quiet, *timing, ready.age_s)

    def _judged(self, frame: Frame) -> bool | None:
        """A main stream that stands in for its sub stream is judged later, as it has another clock and picture."""
        return None if self._pair.paired else self._activity.judge(frame)

    def _timed(
        self, connection: Connection, own_s: float, taken_at: float, main_s: float | None, paired: Ready | None = None
    ) -> tuple[int, float] | None:
        """The number and the camera's time of a connection's picture, or None if it is left out.

        A `paired` frame has been thinned already. It is never shed if it has a lone key frame, which a look waits for,
        or if it is quiet, as it then costs the later stages next to nothing.
        """
        waited_s = taken_at - self._taken_at
        if connection is not self._leader:
            if waited_s <= 0:  # The other stream has shown this moment.
                return None
            self._timeline.forget_stamps()
            self._leader = connection
        connection.backlog.share, self._taken_at = self._shares[0], taken_at
        # A stream that comes in bursts may skip as far as `min_stay` in no time.
        time_s = self._timeline.advance(own_s, waited_s, waited_s + LEAP_S + HELD_S + (self._camera.min_stay or 0))
        if main_s is not None and (main := self._pair.main):
            self.clips.follow(main.ring, main.parameters, main_s - time_s)
        if not (paired or self._thinner.keeps(time_s)):
            return None
        self._index += 1
        kept, self._credit = divmod(self._credit + self._shares[1], 1)
        if kept or (paired and (paired.quiet or paired.frame.fleeting)):
            return self._index - 1, time_s
        self._skipped(math.inf)
        return None

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._warn(f"{self._camera.source}: {message}")

    def _put(self, frame: Frame, quiet: bool | None, index: int, time_s: float, age_s: float) -> None:
        utc_s = time.time() - age_s
        pose = self._pose_at(utc_s, frame.time_s)
        frame = replace(frame, quiet=quiet, index=index, time_s=time_s, utc_s=utc_s, pose=pose)
        with self._lock:
            # The frames since the last key frame come all at once, and they show the arrival. The last few of
            # them are not late, but find the queue just as full.
            self._late_at = time.monotonic() if age_s > CATCH_UP_S else self._late_at
            if time.monotonic() - self._late_at < 2 * _ROOM_S:
                self._lock.wait_for(lambda: not self._is_full(), _ROOM_S)
            if self._reported is not None:
                self._changes.append(("up", None))
                self._reported, self._lost, self._up_at = None, None, time.monotonic()
            self._tell_loss()
            while self._is_full():
                self._frames.popleft()
                self._dropped += 1
            self._frames.append(frame)

    def _is_full(self) -> bool:
        if len(self._frames) < QUEUE_FRAMES:
            return False
        return len(self._frames) >= QUEUE_SUB_FRAMES or sum(not one.shrunk for one in self._frames) >= QUEUE_FRAMES

    def _skipped(self, step_s: float) -> None:
        with self._lock:
            self._dropped += min(step_s * self._camera.fps, 1)  # Thinning would have taken the rest.

    def _tell_loss(self) -> None:
        """A frame has come, so the camera is up. Say what is lost if one of its streams is not."""
        lost = next(iter(self._faults), None)
        lost_s = min(self._links[lost].down_s, time.monotonic() - self._up_at) if lost else math.inf
        if lost != self._lost and lost_s > LOST_S:
            self._lost, text = lost, lost and f"{_LOST[lost]} ({self._faults[lost]})"
            self._changes.append(("up", text))
            if text:
                self._warn(f"{self._camera.source}: {text}")

    def _up(self, stream: str) -> None:
        self._links[stream].is_up()
        with self._lock:
            self._faults.pop(stream, None)

    def _down(self, stream: str, reason: str) -> None:
        if stream == "sub":
            self._pair.set_sub(None)
        with self._lock:
            self._faults[stream] = reason
            if "main" in self._faults and not self._pair.sub_may_serve(failed="sub" in self._faults):
                self._reported, reason = self._reported or set(), self._faults["main"]
                if reason not in self._reported and not self._closed.is_set():
                    self._reported.add(reason)
                    self._changes.append(("down", reason))
