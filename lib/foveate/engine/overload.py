"""Notices when a run can't do what its settings ask. Each monitor speaks once for each spell of overload."""

import math

import numpy as np

from foveate.report import CameraStatus, Report

OUTAGE_S = 2.0
PACE_SPAN_S = 10.0
BUSY_SHARE, SPENT_SHARE = 0.6, 0.8
"""Detectors are too slow if they work for more than this share of the time, and spend less of the budget than this."""
DROPPED_SHARE = 0.05


class RevisitMonitor:
    """Watches how long the places of one camera wait for a look."""

    def __init__(self) -> None:
        self._back_at_s = -math.inf
        self._overdue = False

    def note_gap(self, last_s: float, time_s: float) -> None:
        """Take the times of two successive frames. The budget is not to blame for a camera's outage."""
        if time_s - last_s > OUTAGE_S:
            self._back_at_s = time_s

    def becomes_overdue(self, status: CameraStatus, revisit_s: float) -> bool:
        """Update the status's longest wait, and say whether a place has just begun to wait too long."""
        waited_s = min(status.oldest_unexamined_s, round(status.time_s - self._back_at_s, 2))
        status.longest_unexamined_s = max(status.longest_unexamined_s, waited_s)
        before = self._overdue
        self._overdue = waited_s > (revisit_s / 2 if before else revisit_s + 1)
        return self._overdue and not before


class PaceMonitor:
    """Watches whether a live run keeps up: whether its detectors can spend the budget, and its cameras lose frames."""

    def __init__(self, budget: float | None) -> None:
        self._budget, self._last = budget, np.zeros(3)
        self._slow: str | None = None
        self._counts: dict[str, tuple[int, int]] = {}
        self._losing: set[str] = set()
        self._dropping: str | None = None

    def check(self, report: Report, time_s: float, detectors: int) -> None:
        """Set the report's `overload`, and warn if the detectors have just become too slow."""
        now = np.array([time_s, report.detector_calls, report.detector_seconds])
        span_s, calls, busy_s = now - self._last
        if span_s >= PACE_SPAN_S:
            self._last, was_slow, self._slow = now, self._slow, None
            if (
                self._budget
                and busy_s > BUSY_SHARE * span_s * detectors
                and calls < SPENT_SHARE * self._budget * span_s
            ):
                self._slow = (
                    f"The detector is overloaded: it makes {calls / span_s:.1f} calls a second of the budget's "
                    f"{self._budget:g}. Cameras of higher priority come first. A GPU or a smaller model makes more."
                )
                report.warnings += [] if was_slow else [self._slow]
            self._check_frames(report.cameras)
        report.overload = [text for text in (self._slow, self._dropping) if text]

    def _check_frames(self, cameras: dict[str, CameraStatus]) -> None:
        """One span is not enough: a restarted actor costs some frames too."""
        before, self._counts = self._counts, {name: (own.frames, own.dropped) for name, own in cameras.items()}
        spans = {name: np.subtract(now, before.get(name, 0)) for name, now in self._counts.items()}
        shares = {name: lost / (kept + lost) for name, (kept, lost) in spans.items() if is_overloaded(kept, lost)}
        lasting, self._losing = {name: shares[name] for name in self._losing & shares.keys()}, set(shares)
        self._dropping = None
        if lasting:
            worst = max(sorted(lasting), key=lasting.__getitem__)
            others = f", and {len(lasting) - 1} more cameras lose some" if len(lasting) > 1 else ""
            self._dropping = f"The machine is overloaded: {worst} loses {lasting[worst]:.0%} of its frames{others}."


def is_overloaded(frames: int, dropped: int) -> bool:
    """Whether so many frames were dropped, beside those that got a record, that the results can't be relied on."""
    return dropped > DROPPED_SHARE * (frames + dropped)
