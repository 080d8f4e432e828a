"""Learns, for one camera, how much each kind of look really finds."""

import math
from collections import defaultdict

RATE, REGAIN_S = 0.15, 30.0
LEAST, MOST = -4.0, 1.0
"""The limits of a correction, in nats."""


class Yields:
    """Corrects the expectations of a kind of look until they match its finds, by gradient ascent on their likelihood.

    A kind that is no longer tried teaches nothing, so its correction fades, and it is tried again.
    """

    def __init__(self, time_s: float) -> None:
        self._logs: dict[str | int, float] = defaultdict(float)
        self._time_s = time_s

    def factor(self, kind: str | int) -> float:
        return math.exp(self._logs[kind])

    def learn(self, kind: str | int, expected: float, found: int) -> None:
        self._logs[kind] = min(max(self._logs[kind] + RATE * (found - expected), LEAST), MOST)

    def advance(self, time_s: float) -> None:
        kept, self._time_s = math.exp((self._time_s - time_s) / REGAIN_S), time_s
        for kind in self._logs:
            self._logs[kind] *= kept
