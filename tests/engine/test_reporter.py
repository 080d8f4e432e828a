"""The totals, and the warnings of overload."""

import pytest

from foveate.engine.messages import Outcome
from foveate.engine.overload import PACE_SPAN_S, PaceMonitor
from foveate.engine.reporter import Reporter
from foveate.report import CameraStatus, Report
from foveate.settings import Camera
from tests.stage import MODEL


@pytest.mark.parametrize(("calls", "busy", "warned"), [(5, 0.9, 1), (5, 0.1, 0), (20, 0.9, 0)])
def test_a_detector_too_slow_for_the_budget_is_reported_once(calls, busy, warned):
    pace, report = PaceMonitor(budget=20), Report()
    for second in range(int(3 * PACE_SPAN_S) + 1):
        report.detector_calls, report.detector_seconds = calls * second, busy * second
        pace.check(report, second, 1)
    assert len(report.warnings) == warned
    assert all("5.0 calls a second of the budget's 20" in text for text in report.warnings)


@pytest.mark.parametrize(("lossy_s", "told_s"), [(range(12, 18), []), (range(10, 40), list(range(30, 50)))])
def test_dropped_frames_are_an_overload_only_while_they_last(lossy_s, told_s):
    pace, gate, told = PaceMonitor(budget=None), CameraStatus(), {}
    for second in range(70):
        report = Report(cameras={"gate": gate, "yard": CameraStatus(frames=10 * second)})
        pace.check(report, second, 1)
        told |= dict.fromkeys([second] * bool(report.overload), report.overload)
        gate.frames, gate.dropped = gate.frames + 10 - 3 * (second in lossy_s), gate.dropped + 3 * (second in lossy_s)
    assert list(told) == told_s
    assert all(texts == ["The machine is overloaded: gate loses 30% of its frames."] for texts in told.values())


def test_a_missed_revisit_is_reported_once_but_not_blamed_on_an_outage():
    reporter = Reporter(MODEL, live=True)
    reporter.add_camera(0, "gate", Camera(source="a", revisit=10), live=True)

    def step(time_s, oldest_s):
        record = {"camera": "gate", "time": time_s, "utc": "2026-01-01T00:00:00Z", "objects": []}
        reporter.add(Outcome(records=[record], gauges={0: {"size": (640, 480), "oldest_unexamined_s": oldest_s}}))
        return reporter.take().warnings

    assert not step(0, 0) and not step(100, 100) and not step(101, 0)
    assert len([text for second in range(1, 30) for text in step(101 + second, second)]) == 1
    assert reporter.cameras[0].longest_unexamined_s == 29
