"""When the machine can't keep up with its live cameras, those of low priority give way first."""

SPAN_S = 1.0
LEAST_TICKS = 3
"""One long tick, as when an actor is restarted, is no overload."""
LEAST_SHARE = 0.05
FALL, RISE = 0.7, 1.05


class Shedder:
    """Finds the share of each camera's frames that can be taken, in proportion to its priority.

    The shares fall quickly while most ticks are late, and rise slowly while hardly any is.
    """

    def __init__(self, priorities: dict[int, float]) -> None:
        self._priorities = priorities
        self._most = self._level = 1 / min(priorities.values(), default=1)
        self._least = LEAST_SHARE / max(priorities.values(), default=1)
        self._since_s, self._late = 0.0, list[bool]()

    @property
    def shedding(self) -> bool:
        return self._level < self._most

    def share(self, number: int) -> float:
        return max(min(self._level * self._priorities[number], 1), LEAST_SHARE) if self.shedding else 1

    def tick(self, time_s: float, late: bool) -> None:
        if not self._late:
            self._since_s = time_s
        self._late.append(late)
        if time_s - self._since_s >= SPAN_S and len(self._late) >= LEAST_TICKS:
            late_share, self._late = sum(self._late) / len(self._late), []
            step = FALL if late_share > 0.7 else RISE if late_share < 0.2 else 1
            self._level = min(max(self._level * step, self._least), self._most)
