"""How far a run has come, and how long it will still take."""

from dataclasses import dataclass

SETTLED_S = 2.0
"""The time left is not estimated from less work than this."""


@dataclass
class Pace:
    """Estimates the time left from the mean rate since the first frame, so that start-up does not count."""

    total: int | None
    """The frames of the whole run, as the files' headers give them. None if that is not known."""
    _first: tuple[float, int] | None = None

    def describe(self, frames: int, now_s: float) -> str:
        """Takes the frames done so far, and a clock's reading.

        >>> pace = Pace(90_000)
        >>> pace.describe(1, 100), pace.describe(9001, 130)
        ('1 of 90,000 frames', '9,001 of 90,000 frames, about 4 min left')
        """
        if self._first is None and frames:
            self._first = now_s, frames
        if not self.total or frames > self.total:
            return f"{frames:,} frames"
        text, (since_s, before) = f"{frames:,} of {self.total:,} frames", self._first or (now_s, frames)
        if now_s - since_s < SETTLED_S or frames == before:
            return text
        return f"{text}, about {_rounded((self.total - frames) * (now_s - since_s) / (frames - before))} left"


def _rounded(seconds: float) -> str:
    """
    >>> _rounded(12.3), _rounded(100), _rounded(7190)
    ('12 s', '2 min', '2 h 0 min')
    """
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{seconds:.0f} s" if seconds < 90 else f"{hours} h {minutes} min" if hours else f"{minutes} min"
