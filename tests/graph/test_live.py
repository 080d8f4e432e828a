"""One live run, with good cameras beside bad ones. The tests share it, and go in order."""

import os
import signal
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from foveate.sources.feeds import LATE_TICK_S
from tests.graph.ray_run import in_the_driver
from tests.servers import PASSWORD, USER, Foveate, MediaServer, ffmpeg, free_port, publish, unended, wait_for

pytestmark = pytest.mark.skipif(os.name == "nt", reason="it freezes processes")
IMPATIENT = in_the_driver("from foveate.actors import timing as t; t.PATIENCE_S, t.DETECTOR_PATIENCE_S = 2.5, 3.5")
ACTORS = "reader", "saliency", "arbiter", "scheduler", "detector", "recorder"


@pytest.fixture(scope="module")
def site(tmp_path_factory, data):
    folder, plaza = tmp_path_factory.mktemp("site"), data / "scenes/plaza/video.mp4"
    encoding = "-t", 10, "-r", 10, "-preset", "ultrafast", "-g", 5, "-pix_fmt", "yuv420p"
    walking = ffmpeg("-i", plaza, "-vf", "scale=512:-2", *encoding, folder / "walking.mp4")
    photo = ffmpeg("-i", plaza, "-frames:v", 1, folder / "standing.png")
    standing = ffmpeg("-loop", 1, "-i", photo, *encoding, folder / "standing.mp4")
    with ExitStack() as stack:
        server = stack.enter_context(MediaServer(folder))
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.enter_context(publish(walking, server.url("private")))
        yard = stack.enter_context(publish(standing, server.url("yard")))
        cameras = {
            "gate": {"source": server.url("private"), "user": USER, "password": PASSWORD, "priority": 20},
            "yard": server.url("yard"),
            "locked": server.url("private").replace("//", f"//{USER}:hunter2@"),
            "offline": f"rtsp://127.0.0.1:{free_port()}/a?token=hunter2",
            "silent": f"rtsp://127.0.0.1:{silent.getsockname()[1]}/a",
        }
        settings = {"model": data / "models/yolox_nano.onnx", "classes": ["person"], "budget": 5, "video": True}
        run = stack.enter_context(Foveate(folder, prelude=IMPATIENT, cameras=cameras, **settings))
        run.until(lambda: confirmed(run, "gate", 0) and confirmed(run, "yard", 0))
        yield SimpleNamespace(run=run, yard=yard)


def records(run, camera, start=0):
    return [record for record in run.lines("frames") if record["camera"] == camera][start:]


def confirmed(run, camera, start):
    """The ids that the detector has just confirmed, in this camera's records from the one at `start` on."""
    objects = [one for record in records(run, camera, start) for one in record["objects"]]
    return {one["id"] for one in objects if one["confirmed"] and one["unseen"] < 0.5}


def outages(run, camera):
    return [event for event in run.lines("events") if event["camera"] == camera and "id" not in event]


def test_an_outage_is_one_event_and_people_who_stand_still_keep_their_ids(site):
    run = site.run
    site.yard.stop()
    run.until(lambda: "yard is down: the server has no stream" in run.said())  # its second reason
    count = len(records(run, "yard"))
    before = {one["id"] for one in records(run, "yard")[-1]["objects"] if one["confirmed"]}
    site.yard.start()
    run.until(lambda: len(records(run, "yard", count)) > 10)
    assert before and before <= {one["id"] for one in records(run, "yard")[-1]["objects"]}
    assert [event["event"] for event in outages(run, "yard")][-3:] == ["up", "down", "up"]


def test_each_bad_camera_has_its_own_reason_and_harms_no_other(site):
    site.run.until(lambda: outages(site.run, "silent"))
    for camera, reason in {"locked": "was not accepted", "offline": "was refused", "silent": "no answer"}.items():
        (event,) = outages(site.run, camera)
        assert event["event"] == "down" and reason in event["reason"]
    assert outages(site.run, "gate")[-1]["event"] == "up"


def test_a_slow_arbiter_sheds_frames_by_priority_and_says_so(site):
    run, arbiter = site.run, site.run.actor("arbiter")

    def slowly():
        arbiter.suspend()
        time.sleep(LATE_TICK_S + 0.02)
        arbiter.resume()
        time.sleep(0.02)
        return "Warning: Tracking is overloaded" in run.said()

    wait_for(slowly, 30)
    for _ in range(8):
        slowly()
    counts = {camera: len(records(run, camera)) for camera in ("gate", "yard")}
    run.until(lambda: len(records(run, "gate", counts["gate"])) >= 20)
    gate, yard = (records(run, camera, start) for camera, start in counts.items())
    assert len(yard) < 0.75 * len(gate)
    run.until(lambda: run.summary()["cameras"]["yard"]["dropped"] > run.summary()["cameras"]["gate"]["dropped"])


@pytest.mark.parametrize(("act", "fault"), [("kill", "died"), ("suspend", "hung")])
def test_every_kind_of_actor_is_restarted(site, act, fault):
    """Killed ones go all at once, and frozen ones too: each must be found, whatever else is broken."""
    run, said = site.run, len(site.run.said())
    victims = [wait_for(lambda kind=kind: run.actor(kind)) for kind in ACTORS]
    for victim in victims:
        getattr(victim, act)()
    run.until(lambda: all(f"The {kind} {fault}, and was restarted" in run.said()[said:] for kind in ACTORS), 90)
    count = len(records(run, "gate"))
    run.until(lambda: confirmed(run, "gate", count + 10) and not set(victims) & set(run.family()))


def test_no_secret_is_shown_and_ids_never_repeat(site):
    run, shown = site.run, []
    for process in run.family():
        with suppress(psutil.Error):
            shown += [*process.cmdline(), *process.environ().values()]
            if home := process.name() == "raylet" and process.environ()["HOME"]:
                shown += [log.read_text(errors="replace") for log in Path(home).glob("session_2*/logs/**/*.*")]
    status, took_s = run.stop(signal.SIGTERM)
    assert (status, took_s < 5) == (0, True), run.said()
    shown += [run.said(), *(path.read_text(errors="replace") for path in run.out.glob("*.*"))]
    assert not [text for text in shown if "hunter2" in text or PASSWORD in text]
    assert all(line.startswith("Warning: The") for line in run.said().splitlines() if "died" in line)
    assert all(kinds == ["start"] for kinds in unended(run.lines("events")).values())  # The next run takes them up.
    for camera in ("gate", "yard"):
        own = records(run, camera)
        for key in ("frame", "time"):
            assert [record[key] for record in own] == sorted({record[key] for record in own})
        ends = [e for e in run.lines("events") if e["camera"] == camera and e["event"] in ("end", "sighting")]
        ended_s = {event["id"]: event["time"] for event in ends}
        assert 0 < len(ends) == len(ended_s)
        for record in own:
            assert all(record["time"] <= ended_s.get(one["id"], record["time"]) for one in record["objects"])
