"""From a stream's timestamps, which may start late, jump or be missing, to a time that only goes forward."""

import math

_LEAST_STEP_S = 0.001
_MOST_CREDIT_S = 10.0


class Timeline:
    """Seconds from the first picture. It follows the timestamps wherever they can be believed."""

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


class Thinner:
    """Keeps at most `fps` pictures a second, evenly.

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
    """Skips to a later key frame when decoding has fallen behind, or a slow machine would lag ever more.

    It counts only time spent decoding, so a camera's drifting clock or a network stall does not set it off.
    """

    def __init__(self, limit_s: float = 1.0) -> None:
        self.behind_s = 0.0
        self.share = 1.0
        """Of the stream that may be decoded. What is left out is the end of each group of pictures."""
        self._limit_s = limit_s
        self._credit_s = 0.0
        self._skipping = False

    def skips(self, busy_s: float, step_s: float, key_frame: bool) -> bool:
        """Whether to skip a packet that is `step_s` after the last one, which took `busy_s`."""
        self.behind_s = max(self.behind_s + busy_s - step_s, 0)
        if self.share >= 1:
            self._credit_s = 0.0
        if key_frame:
            self._skipping = self.behind_s > self._limit_s
        self._skipping |= self._credit_s < 0
        self._credit_s = min(self._credit_s + (self.share - (not self._skipping)) * step_s, _MOST_CREDIT_S)
        return self._skipping
