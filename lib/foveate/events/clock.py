"""The clock of stays and visits. It runs only while the camera is watched, and goes on from one run to the next."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median_high
from typing import Any

Stamp = dict[str, Any]
"""The fields that say where and when: `camera`, `time` and, if it is known, `utc`."""

OUTAGE_S, OUTAGE_GAPS, GAPS_KEPT = 3.0, 3.0, 5
"""A gap between frames is an outage if it is over so many seconds, and so many times the median of the last gaps."""
SAME_CLOCK_S = 1.0
"""Two frames have their `time` from one clock if it agrees this well with their `utc` on how far apart they are."""


@dataclass(slots=True)
class Clock:
    stamp: Stamp = field(default_factory=dict)
    """That of the last frame."""
    watched_s: float = 0.0
    """The reading at that frame."""
    real_s: float = 0.0
    """The same, with the outages."""
    gaps_s: list[float] = field(default_factory=list)
    interrupted: bool = False
    """It was taken from a memory, and has had no frame since."""

    def advance(self, stamp: Stamp, gap_s: float, quiet_s: float) -> bool:
        """Move on to a frame `gap_s` after the last, and say whether that was an outage.

        A camera with `min_stay` sends nothing for `quiet_s` while nothing changes.
        """
        outage = gap_s > OUTAGE_S + quiet_s and gap_s > OUTAGE_GAPS * median_high(self.gaps_s or [math.inf])
        self.gaps_s = [*self.gaps_s[1 - GAPS_KEPT :], gap_s] if self.stamp else []
        self.stamp, self.interrupted = stamp, False
        self.watched_s += 0 if outage else gap_s
        self.real_s += gap_s
        return outage

    def watched_until(self, stamp: Stamp) -> None:
        """Move on over frames in which nothing happened, to this one, which was the last before a break."""
        self.interrupted = True
        if self.stamp and (gap_s := stamp.get("time", -math.inf) - self.stamp["time"]) > 0:
            self.stamp, self.watched_s, self.real_s = self.stamp | stamp, self.watched_s + gap_s, self.real_s + gap_s

    def gap_to(self, stamp: Stamp) -> float:
        """The time from the last frame to this one, whose `time` may be on a new clock, as after a live restart."""
        if not self.stamp:
            return 0.0
        gap_s = stamp["time"] - self.stamp["time"]
        if self.interrupted and "utc" in stamp and "utc" in self.stamp:
            real_s = (datetime.fromisoformat(stamp["utc"]) - datetime.fromisoformat(self.stamp["utc"])).total_seconds()
            gap_s = gap_s if abs(real_s - gap_s) < SAME_CLOCK_S else real_s
        return max(gap_s, 0.0)

    def reading_at(self, time_s: float) -> float:
        """The reading at a recent frame, such as one whose looks have just been answered."""
        return self.watched_s - min(self.stamp["time"] - time_s, OUTAGE_S)
