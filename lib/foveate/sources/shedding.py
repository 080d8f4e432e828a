"""Load shedding: when the machine can't keep up with its live cameras, those of low priority lose frames first."""

SPAN_S = 1.0
LEAST_TICKS = 3
"""One long tick, as when an actor is restarted, is no overload."""
LEAST_SHARE = 0.05
FALL, RISE = 0.7, 1.05


class Shedder:
    """Finds the share of each camera's frames that can be taken, in proportion to its priority.

    The shares fall quickly while late ticks take most of the time, and rise slowly while they take hardly any.
    """

    def __init__(self, priorities: dict[int, float]) -> None:
        self._most = self._level = 1.0
        self.configure(priorities)
        self._last_s: float | None = None
        self._ticks: list[tuple[float, bool]] = []

    def configure(self, priorities: dict[int, float]) -> None:
        """Set the cameras' priorities, by camera number. Any shedding in progress continues."""
        self._priorities, shedding = priorities, self.shedding
        self._most = 1 / min(priorities.values(), default=1)
        self._least = LEAST_SHARE / max(priorities.values(), default=1)
        self._level = min(self._level, self._most) if shedding else self._most

    @property
    def shedding(self) -> bool:
        return self._level < self._most

    def share(self, number: int) -> float:
        """The fraction of this camera's frames to keep."""
        return max(min(self._level * self._priorities[number], 1), LEAST_SHARE) if self.shedding else 1

    def tick(self, time_s: float, late: bool) -> None:
        """Note whether a tick was late. Ticks are weighted by their length, as those with no frames are quick."""
        self._ticks.append((0.0 if self._last_s is None else time_s - self._last_s, late))
        self._last_s, span_s = time_s, sum(length_s for length_s, _ in self._ticks)
        if span_s >= SPAN_S and len(self._ticks) >= LEAST_TICKS:
            late_s, self._ticks = [length_s for length_s, was_late in self._ticks if was_late], []
            late_share = sum(late_s) / span_s
            step = FALL if late_share > 0.7 and len(late_s) >= LEAST_TICKS else RISE if late_share < 0.2 else 1
            self._level = min(max(self._level * step, self._least), self._most)
