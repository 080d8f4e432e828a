"""Notices when a run can't do what its settings ask. Each monitor speaks once for each spell of overload."""

import math

import numpy as np

from foveate.report import CameraStatus, Report

OUTAGE_S = 2.0
PACE_SPAN_S = 10.0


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
    """Watches whether the detectors of a live run are too slow to spend the budget."""

    def __init__(self, budget: float | None) -> None:
        self._budget, self._last, self._slow = budget, np.zeros(3), False

    def check(self, report: Report, time_s: float, detectors: int) -> None:
        """Add a warning to the report if they have just become so."""
        now = np.array([time_s, report.detector_calls, report.detector_seconds])
        span_s, calls, busy_s = now - self._last
        if span_s < PACE_SPAN_S or not (budget := self._budget):
            return
        slow = busy_s > 0.6 * span_s * detectors and calls < 0.8 * budget * span_s
        if slow and not self._slow:
            report.warnings.append(
                f"The detector is overloaded: it makes {calls / span_s:.1f} calls a second of the budget's {budget:g}. "
                "Cameras of higher priority come first. A GPU or a smaller model makes more."
            )
        self._last, self._slow = now, slow
