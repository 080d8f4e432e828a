"""A run of files that was stopped says what it did not read, and the same command goes on with it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from foveate.pipeline.plan import make_plan
from foveate.pipeline.session import Session
from foveate.settings.load import make_settings
from foveate.store.folder import read_lines
from foveate.store.results import Results
from foveate.store.verdicts import VerdictChange
from tests.graph.flight import FRAMES, ROUTES, disc_detector, film
from tests.pipeline.stops import FAULTS
from tests.servers import Foveate, unended
from tests.stage import box, find_magenta, ground, painted


def start(sources, out, detect=find_magenta, on_ray=False, **settings):
    plan = make_plan(make_settings(sources, out=out, class_names=["person"], **settings), detect, 416)
    return Session(replace(plan, on_ray=on_ray), resumable=True)


def run(sources, out, frames=None, **settings):
    """Runs to the end, or stops once so many frames in all have a record."""
    session = start(sources, out, **settings)
    for report in session.reports():
        if frames is not None and sum(camera.frames for camera in report.cameras.values()) >= frames:
            session.stop.set()
    return session


def places(folder):
    return sorted((r["camera"], r["frame"], r["time"], r.get("origin")) for r in read_lines(folder / "frames.jsonl"))


@pytest.fixture
def card(clip, tmp_path):
    (card := tmp_path / "card").mkdir()
    for name in "a.mp4", "b.mp4":
        shutil.copy(clip, card / name)
    return card


@pytest.mark.parametrize("settings", [{}, {"duration": 5}, {"from_": 1, "to": 5.5, "duration": 60}])
def test_a_run_that_is_stopped_twice_has_each_record_once(card, tmp_path, settings):
    whole = run(card, tmp_path / "whole", **settings).summary
    for share in 0.3, 0.8:
        stopped = run(card, tmp_path / "run", share * whole["frames"], **settings).summary
        assert not stopped["finished"] and "card was not read after" in stopped["unread"][0]
    summary = run(card, tmp_path / "run", **settings).summary
    assert (summary["finished"], summary["unread"], summary["frames"]) == (True, [], whole["frames"])
    assert places(tmp_path / "run") == places(tmp_path / "whole") and summary["started"] == stopped["started"]
    events = list(read_lines(tmp_path / "run/events.jsonl"))
    assert not unended(events) and summary["found"] == Counter(e["class"] for e in events if e["event"] == "start")
    starts = {event["origin"]: event["origin_start"] for event in read_lines(tmp_path / "whole/events.jsonl")}
    assert all(event["origin_start"] == starts[event["origin"]] for event in events)


def test_on_the_graph_a_camera_that_had_ended_is_not_read_again(clip, card, tmp_path):
    cameras = {"short": clip, "long": card}
    stopped = run(cameras, tmp_path / "run", 180).summary
    assert [line.split()[0] for line in stopped["unread"]] == ["long"]
    summary = run(cameras, tmp_path / "run", on_ray=True).summary
    assert summary["finished"] and {n: c["frames"] for n, c in summary["cameras"].items()} == {"short": 75, "long": 150}
    assert len(set(places(tmp_path / "run"))) == 225 and not unended(read_lines(tmp_path / "run/events.jsonl"))


def test_the_finds_of_a_stopped_run_have_their_best_pictures_zones_and_lengths_so_far(tmp_path):
    """One person walks into a zone and comes nearer, and is still there at the stop."""
    field, path = ground((640, 360)), tmp_path / "gate.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast"}, width=640, height=360)
        for n in range(60):
            near = [100 + 5 * n, 100, 130 + 5.6 * n, 160 + 1.2 * n]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(painted(field, np.int32(near)), "rgb24")))
        container.mux(stream.encode())
    camera = {"source": str(path), "zones": {"door": [[0.4, 0], [1, 0], [1, 1], [0.4, 1]]}}
    out = run({"gate": camera}, tmp_path / "run", 50).publisher.folder
    (start,) = (one for one in read_lines(out / "events.jsonl") if one["event"] in ("start", "end"))
    (find,) = (one for one in Results.of(out).shown()["finds"] if one["group"] != "sighting")
    assert (start["zones"], find["zones"], find["cut_off"]) == ([], ["door"], True) and 1.8 < find["left_s"] < 2.4
    assert find["frames"][0] > start["frame"] + 20 and find["picture"] in (out / "finds.csv").read_text("utf-8")
    assert cv2.imread(out / find["picture"]).size > cv2.imread(out / start["picture"]).size


def test_a_photo_that_a_stop_interrupts_is_looked_at_again(tmp_path):
    (card := tmp_path / "card").mkdir()
    for n in range(3):
        Image.fromarray(painted(ground(), box(200 + 300 * n, 300))).save(card / f"{n}.png")

    session, asked = start(card, tmp_path / "run"), []
    # The stop comes after the second photo has been read, and before its first call.
    session.stop.is_set = lambda: bool(asked) and (asked.pop() if len(asked) > 1 else True)
    for _ in session.reports():
        asked[:] = True, False
    assert session.summary["frames"] == 1 and session.summary["detector_calls"] > 0
    summary = run(card, tmp_path / "run").summary
    records = list(read_lines(tmp_path / "run/frames.jsonl"))
    assert [(record["origin"], len(record["objects"])) for record in records] == [(f"{n}.png", 1) for n in range(3)]
    assert summary["found"] == {"person": 3} and summary["cameras"]["card"]["missed_share"] == 0


def test_a_run_that_wrote_no_report_has_only_that_left_to_do(clip, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Results, "publish", lambda _: 1 / 0)
        assert run(clip, tmp_path).failures()
    again = run(clip, tmp_path)
    assert (again.publisher.folder, again.summary["finished"], again.summary["frames"]) == (tmp_path, True, 75)


def test_only_the_same_footage_and_settings_resume_and_only_a_run_that_is_not_going(card, clip, tmp_path):
    out = tmp_path / "run"
    going = start(card, out)
    next(reports := going.reports())
    assert run(card, out, 1, budget=3).publisher.folder != out
    twin = run(card, out, 1).publisher.folder
    assert twin != out
    shutil.rmtree(twin)
    reports.close()
    shutil.copy(clip, card / "c.mp4")
    assert run(card, out, 1).publisher.folder != out
    (card / "c.mp4").unlink()
    assert run(card, out).publisher.folder == out
    assert run(card, out, 1).publisher.folder != out  # It had finished.


def test_without_out_the_stopped_run_is_found_under_runs(clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(clip, None, 20).publisher.folder == run(clip, None).publisher.folder


def test_a_search_that_is_stopped_and_then_killed_ends_with_the_finds_of_an_unbroken_one(tmp_path):
    """Through the command. Each stop comes while the run waits for the test, so it can't finish first."""
    shots = next(iter(ROUTES.values()))
    config = {"cameras": {"card": film(tmp_path / "card", shots)}, "model": disc_detector(tmp_path), "video": True}
    config["defaults"] = {"min_size": 24}
    pause = """
import time, pathlib
from foveate.cli.console import Console
def show(console, report):
    while report.cameras["card"].frames >= %d and not console._session.stop.is_set():
        pathlib.Path("waiting").touch(), time.sleep(0.05)
Console.show = show
"""

    def stopped(frames, number):
        with Foveate(tmp_path, prelude=pause % frames, **config) as run:
            run.until(lambda: (tmp_path / "waiting").exists() and len(run.lines("frames")) >= frames)
            run.stop(number)
        (tmp_path / "waiting").unlink()
        return run

    first = stopped(FRAMES // 3, signal.SIGTERM)
    (unread,) = first.summary()["unread"]
    assert f"about {FRAMES - first.summary()['frames']} of its {FRAMES} frames" in unread
    assert not first.summary()["finished"] and unread in first.said() and "same command" in first.said()
    for name in "report.html", "finds.geojson", "finds.kml", "ground.geojson", "ground.kml":
        assert "card was not read after" in (first.out / name).read_text("utf-8")
    judged = Results.of(first.out).finds()[0].find
    assert Results.of(first.out).judge(
        VerdictChange(run="", id="1", reviewer="a", keys=[judged.key], verdict="confirmed")
    )

    killed = stopped(2 * FRAMES // 3, signal.SIGKILL)
    assert killed.summary()["unread"] and "Resuming" in killed.said()
    for log in "frames", "events", "ground":
        with (killed.out / f"{log}.jsonl").open("ab") as file:
            file.write(b'{"camera": "ca')
    with Foveate(tmp_path, **config) as resumed, Foveate(tmp_path / "whole", **config) as whole:
        assert (resumed.process.wait(120), whole.process.wait(120)) == (0, 0), resumed.said()
    assert resumed.summary()["finished"] and places(resumed.out) == places(whole.out)
    assert not unended(resumed.lines("events")) and "not read" not in (resumed.out / "finds.kml").read_text("utf-8")
    finds = Results.of(resumed.out).finds()
    assert len(finds) == len(Results.of(whole.out).finds()) and [find.verdict for find in finds].count("confirmed") == 1
    assert sorted(path.name for path in (resumed.out / "video").iterdir()) == ["card.mp4", "card~2.mp4", "card~3.mp4"]


@pytest.mark.skipif(os.name == "nt", reason="it forks")
def test_a_run_that_is_stopped_at_random_by_sigterm_kill_9_and_a_full_disk_ends_as_an_unbroken_one(tmp_path):
    """Four discs cross a line and a zone one after another, and a fifth rests in the zone."""
    field, path = np.full((180, 320, 3), 110, np.uint8), tmp_path / "gate.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"g": "10", "bf": "0"}, width=320, height=180)
        for n in range(120):
            picture = field.copy()
            for place in [(250, 150), *((25 + 6 * (n - 22 * k), 30 + 70 * (k % 2)) for k in range(4))]:
                cv2.circle(picture, place, 16, (255, 0, 255), cv2.FILLED) if 25 <= place[0] < 340 else None
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    camera = {"source": path, "min_size": 24, "lines": {"door": [[0.4, 0], [0.4, 1]]}}
    camera["zones"] = {"yard": [[0.6, 0], [0.9, 0], [0.9, 1], [0.6, 1]]}
    alerts = {"inside": {"zone": "yard", "clip": True}, "resting": {"zone": "yard", "min_stay": 6}}
    config = {"cameras": {"gate": camera}, "alerts": alerts, "model": disc_detector(tmp_path), "device": "cpu"}
    (tmp_path / "config.yaml").write_text(json.dumps(config, default=str))
    command = [sys.executable, "-m", "tests.pipeline.stops", tmp_path / "config.yaml", tmp_path, "3", "4"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    unbroken, stopped = json.loads(done.stdout).values()
    assert unbroken["start"] == 5 and unbroken.keys() >= {"cross left", "alert inside", "alert resting"}
    assert {fault for each in stopped for fault in each["faults"]} == set(FAULTS)
    for events in (each["events"] for each in stopped):
        assert events["start"] == unbroken["start"]
        assert all(abs(events[kind] - unbroken[kind]) <= 1 for kind in unbroken.keys() - {"sighting"}), events
