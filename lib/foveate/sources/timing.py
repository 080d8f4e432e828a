"""From a stream's timestamps, which may start late, jump or be missing, to a time that only goes forward."""

import math

_LEAST_STEP_S = 0.001
BRIDGED_GAP_S = 10.0
"""Tracks go on across a gap in a recording of up to this long."""
MOST_REORDERED = 18
"""Encoders put at most 16 B-frames in a row."""


class Timeline:
    """Seconds from the first picture. It follows the timestamps wherever they are plausible."""

    def __init__(self, start_s: float = 0.0) -> None:
        self.time_s = start_s
        self._started = False
        self._stamp_s: float | None = None

    def advance(self, stamp_s: float | None, guess_s: float, longest_s: float = math.inf) -> float:
        """The next picture's time: `guess_s` later if its stamp is missing, goes back, or leaps over `longest_s`."""
        if self._started:
            step_s = 0.0 if stamp_s is None or self._stamp_s is None else stamp_s - self._stamp_s
            self.time_s += step_s if 0 < step_s <= longest_s else max(guess_s, _LEAST_STEP_S)
        self._started, self._stamp_s = True, stamp_s
        return round(self.time_s, 6)

    def forget_stamps(self) -> None:
        """A new connection's timestamps have nothing to do with the last one's."""
        self._stamp_s = None


class PacketClock:
    """The time at which each packet's picture is shown, known before it is decoded. It agrees with `Timeline`."""

    def __init__(self, start_s: float = 0.0) -> None:
        self._time_s = self.latest_s = start_s
        self._started = False
        self._stamp_s: float | None = None

    def advance(self, stamp_s: float | None, guess_s: float, longest_s: float, reorders: bool) -> float:
        """As `Timeline.advance`. With `reorders`, a stamp may go back a little, as those of B-frames do."""
        if self._started:
            step_s = 0.0 if stamp_s is None or self._stamp_s is None else stamp_s - self._stamp_s
            plausible = step_s != 0 and -max(MOST_REORDERED * guess_s, 1) * reorders <= step_s <= longest_s
            self._time_s = self._time_s + step_s if plausible else self.latest_s + max(guess_s, _LEAST_STEP_S)
        self._started, self._stamp_s, self.latest_s = True, stamp_s, max(self.latest_s, self._time_s)
        return round(self._time_s, 6)

    def near(self, stamp_s: float | None, reach_s: float) -> float:
        """The time of another stream's packet: by its stamp if that is within reach of the last picture's."""
        ahead_s = 0.0 if stamp_s is None or self._stamp_s is None else stamp_s - self._stamp_s
        return self._time_s + (ahead_s if abs(ahead_s) <= reach_s else 0)


class Slots:
    """Thins a recording to `fps` by keeping the first picture of each 1/`fps` seconds, within a stretch."""

    def __init__(self, fps: float | None, from_s: float, to_s: float) -> None:
        self._fps, self._from_s, self._to_s = fps, max(from_s, 0) - 1e-6, to_s - 1e-6
        self._earliest_s: dict[int, float] = {}
        self._kept = -1

    def holds(self, time_s: float) -> bool:
        return self._from_s <= time_s < self._to_s

    def may_keep(self, time_s: float) -> bool:
        """For a packet, in any order: False only if `keeps` will reject its picture."""
        if not self._fps or not self.holds(time_s):
            return self.holds(time_s)
        slot = self._slot(time_s)
        if slot not in self._earliest_s and len(self._earliest_s) > MOST_REORDERED:
            del self._earliest_s[min(self._earliest_s)]
        self._earliest_s[slot] = min(self._earliest_s.get(slot, time_s), time_s)
        return self._earliest_s[slot] == time_s

    def keeps(self, time_s: float) -> bool:
        """Whether to keep a decoded picture. Call it in order of time."""
        if not self._fps or not self.holds(time_s):
            return self.holds(time_s)
        before, self._kept = self._kept, self._slot(time_s)
        return self._kept > before

    def _slot(self, time_s: float) -> int:
        return math.floor((time_s + _LEAST_STEP_S) * (self._fps or 0))  # Matroska rounds times to milliseconds.


class Thinner:
    """Keeps at most `fps` pictures a second of a live camera, evenly.

    A picture may come almost a period early, so a camera at just that rate loses none to jitter. The
    tolerance is not a whole period, or the pictures of a camera at a multiple of the rate would sit on its edge.
    """

    def __init__(self, fps: float) -> None:
        self._period_s = 1 / fps
        self._due_s = -math.inf

    def keeps(self, time_s: float) -> bool:
        if time_s < self._due_s - 0.9 * self._period_s:
            return False
        self._due_s = max(self._due_s, time_s) + self._period_s
        return True


class Backlog:
    """Leaves out the end of each group of pictures when decoding has fallen behind, or must be shed.

    Decoding can go on only from a key frame, so the time to skip is just before the next one is expected. It counts
    only time spent decoding, so a camera's drifting clock or a network stall does not set it off.
    """

    def __init__(self, limit_s: float = 1.0) -> None:
        self.behind_s = 0.0
        self.share = 1.0
        """The fraction of the stream that may be decoded."""
        self._limit_s, self._skipping = limit_s, False
        self._gap_s, self._since_s = math.inf, -math.inf
        """The time between the last two key frames, and since the last."""
        self._debt_s = 0.0
        """What has been decoded beyond the share."""

    def skips(self, busy_s: float, step_s: float, key_frame: bool) -> bool:
        """Whether to skip a packet that is `step_s` after the last one, which took `busy_s`."""
        self.behind_s = max(self.behind_s + busy_s - step_s, 0)
        self._since_s += step_s
        if key_frame:
            self._gap_s, self._since_s, self._skipping = abs(self._since_s), 0.0, False
            self._debt_s = min(max(self._debt_s, -step_s), step_s)
        left_s = self._gap_s - self._since_s
        self._skipping |= self.behind_s > self._limit_s and left_s <= self.behind_s
        self._skipping |= self.share < 1 and self._debt_s + step_s / 2 > self.share * left_s
        self._skipping &= left_s > -self._limit_s  # The key frame is overdue: the camera must not stay blind.
        self._debt_s += ((not self._skipping) - self.share) * step_s
        return self._skipping
