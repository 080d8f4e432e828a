import os
import re
from types import SimpleNamespace

import pytest

from foveate.attention.bids import Outcome
from foveate.graph.ledger import PACE_SPAN_S, Ledger
from foveate.report import Event
from foveate.settings import Camera
from foveate.sources.info import SourceInfo
from tests.servers import Foveate, alive, ffmpeg, unended, wait_for

posix = pytest.mark.skipif(os.name == "nt", reason="it finds actors by their process titles")


@pytest.fixture(scope="module")
def settings(tmp_path_factory, data):
    small = "-vf", "scale=384:-2", "-preset", "ultrafast", tmp_path_factory.mktemp("clip") / "plaza.mp4"
    clip = ffmpeg("-i", data / "scenes/plaza/video.mp4", *small)
    return {"cameras": {"plaza": clip}, "model": data / "models/yolox_nano.onnx", "classes": ["person"], "budget": 5}


@posix
def test_a_run_of_files_outlives_its_actors_and_owns_up_to_lost_frames(tmp_path, settings):
    with Foveate(tmp_path, **settings) as run:
        run.until(lambda: run.lines("events"))
        for victim in [run.actor(kind) for kind in ("saliency", "arbiter", "scheduler", "detector")]:
            victim.kill()
        assert run.process.wait(120) == 1, run.said()
    summary, records = run.summary(), run.lines("frames")
    assert summary["restarts"] == {"saliency": 1, "arbiter": 1, "scheduler": 1, "detector": 1}
    assert 0 < summary["dropped"] < 10 and summary["dropped"] + len(records) == 400
    assert f"Failed: plaza: {summary['dropped']} frames have no record" in run.said()
    assert records[-1]["objects"] and not unended(run.lines("events"))


@posix
@pytest.mark.parametrize(
    ("name", "message"),
    [("ray::Reader", "Failed: plaza: .*reading it died"), ("raylet", "foveate: Ray's raylet ended")],
)
def test_a_run_that_cannot_go_on_ends_with_status_1_and_keeps_its_results(tmp_path, settings, name, message):
    with Foveate(tmp_path, **settings) as run:
        run.until(lambda: run.lines("events"))
        next(process for process in run.family() if process.name().startswith(name)).kill()
        assert run.process.wait(60) == 1, run.said()
        wait_for(lambda: not alive(run.seen))
    assert re.search(message, run.said()) and "Traceback" not in run.said()
    assert run.summary()["finished"] and 0 < run.summary()["frames"] == len(run.lines("frames"))
    assert not unended(run.lines("events"))


@pytest.fixture
def ledger():
    model = SimpleNamespace(size=(416, 416), detectable_px=24)
    live = {"live": True, "sources": [SourceInfo(live=True)], "settings": SimpleNamespace(budget=20)}
    return Ledger(SimpleNamespace(names=["gate"], cameras=[Camera(source="a", revisit=10)], model=model, **live))


@pytest.mark.parametrize(("calls", "busy", "warned"), [(5, 0.9, 1), (5, 0.1, 0), (20, 0.9, 0)])
def test_a_detector_too_slow_for_the_budget_is_reported_once(ledger, calls, busy, warned):
    for second in range(int(3 * PACE_SPAN_S) + 1):
        ledger.report.detector_calls, ledger.report.detector_seconds = calls * second, busy * second
        ledger.check_pace(second, 1)
    assert len(ledger.report.warnings) == warned
    assert all("5.0 calls a second of the budget's 20" in text for text in ledger.report.warnings)


def test_a_missed_revisit_is_reported_once_but_not_blamed_on_an_outage(ledger):
    def step(time_s, oldest_s):
        record = {"camera": "gate", "time": time_s, "utc": "2026-01-01T00:00:00Z", "objects": []}
        ledger.add(Outcome(records=[record], gauges={0: {"size": (640, 480), "oldest_unexamined_s": oldest_s}}))
        return ledger.take().warnings

    assert not step(0, 0) and not step(100, 100) and not step(101, 0)
    assert len([text for second in range(1, 30) for text in step(101 + second, second)]) == 1
    assert ledger.cameras[0].longest_unexamined_s == 29


def test_an_end_whose_start_was_never_told_is_a_sighting(ledger):
    ledger.add(Outcome(events=[Event({"event": "end", "camera": "gate", "id": 4})]))
    assert [event.fields["event"] for event in ledger.take().events] == ["sighting"]


def test_a_visit_that_a_restart_ends_lasts_from_its_first_sighting(ledger):
    for time_s in range(3, 10):
        objects = [{"id": 4, "unseen": 0.5}]
        record = {"camera": "gate", "time": time_s, "utc": "2026-01-01T00:00:00Z", "objects": objects}
        start = [Event({"event": "start", "camera": "gate", "id": 4, "class": "person", "time": 6})] * (time_s == 6)
        ledger.add(Outcome(records=[record], events=start, gauges={0: {"size": (640, 480)}}))
    ledger.end_visits([0])
    assert ledger.take().events[-1].fields["duration"] == 6.5
