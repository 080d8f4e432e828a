"""`Engine`, a run in one process and the graph agree, and `foveate.run` takes the user's function in both."""

import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest

import foveate
from foveate.pipeline import backlog
from foveate.pipeline.plan import make_plan
from foveate.pipeline.session import Session
from foveate.settings import Camera
from foveate.settings.load import make_settings
from foveate.sources.open import read_frames
from foveate.store.folder import read_lines
from tests.detection.exports import export
from tests.servers import MediaServer, publish, unended
from tests.stage import find_magenta

OWN = {"class_names": ["person"], "budget": 5}


def comparable(events):
    return [{k: v for k, v in event.items() if k not in ("uid", "picture", "view")} for event in events]


def test_the_engine_one_process_and_the_graph_give_the_same_records_and_events(clip_with_a_pause, tmp_path):
    clip, threads, callers = clip_with_a_pause, set(threading.enumerate()), set()

    def detect(pictures):
        callers.add(os.getpid())
        return find_magenta(pictures)

    single = list(foveate.run(clip, model=detect, input_size=416, out=tmp_path / "single", **OWN))
    assert set(threading.enumerate()) <= threads
    plan = make_plan(make_settings(clip, out=tmp_path / "graph", **OWN), detect, 416)
    reports = list(Session(replace(plan, on_ray=True)).reports())
    graph = [record for report in reports for record in report.records]
    engine = foveate.Engine(detect, input_size=416, **OWN)
    steps = [engine.step({"gate": frame}, frame.time_s)["gate"] for frame in read_frames(Camera(source=str(clip)))]
    events = [event for tracks in steps for event in tracks.events] + engine.close()

    assert len(single) == 250 and single == graph and callers == {os.getpid()}
    # A run knows which frame is its last, and steps and looks once more there.
    assert [tracks.record for tracks in steps][:-1] == single[:-1]
    assert steps[-1].xyxy.ravel() == pytest.approx([v for one in single[-1]["objects"] for v in one["box"]], abs=2)
    stored = [comparable(read_lines(tmp_path / way / "events.jsonl")) for way in ("single", "graph")]
    assert stored[0] == stored[1] and [(e["event"], e["id"]) for e in events] == [
        (e["event"], e["id"]) for e in stored[0]
    ]
    assert sum(event["event"] == "start" for event in events) == 3


def test_a_function_that_fails_ends_a_run_of_files_with_its_own_error_and_whole_results(clip, tmp_path):
    calls = []

    def detect(pictures):
        calls.append(1)
        return find_magenta(pictures) if len(calls) < 4 else 1 / 0

    with pytest.raises(foveate.DetectorError, match="ZeroDivisionError") as raised:
        list(foveate.run(clip, model=detect, input_size=416, out=tmp_path, **OWN))
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    events = list(read_lines(tmp_path / "events.jsonl"))
    assert events and not unended(events) and '"finished": false' in (tmp_path / "summary.json").read_text()


def test_one_file_runs_without_ray_and_writes_its_video(clip, tmp_path):
    without_ray = "import sys; sys.modules['ray'] = None; from foveate.cli.main import main; main()"
    flags = "--model", export(tmp_path, "yolov8"), "--video", "--budget", "2", "--out", tmp_path / "run"
    done = subprocess.run([sys.executable, "-c", without_ray, "run", clip, *flags], capture_output=True, text=True)
    assert done.returncode == 0 and "Ray" not in done.stderr, done.stderr
    assert sum(1 for _ in read_frames(Camera(source=str(tmp_path / "run/video/gate.mp4")))) == 75


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="it needs the test servers")
def test_a_slow_loop_holds_up_no_live_camera_and_is_named_in_the_warning(clip, tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "RECORDS_PER_CAMERA", 5)
    with MediaServer(tmp_path) as server, publish(clip, url := server.url("gate")), pytest.warns() as warned:
        records = foveate.run(url, model=find_magenta, input_size=416, out=tmp_path / "run", **OWN)
        before = next(record for record in records if record["objects"])
        time.sleep(3)
        stored = [record["frame"] for record in read_lines(tmp_path / "run/frames.jsonl")]
        after = next(records)
        records.close()
    assert stored[-1] > before["frame"] + 10 and after["frame"] > before["frame"] + 5
    assert any("Your loop" in str(warning.message) for warning in warned)
    assert all(kinds == ["start"] for kinds in unended(read_lines(tmp_path / "run/events.jsonl")).values())
