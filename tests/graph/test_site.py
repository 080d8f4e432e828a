"""One live site with a real RTSP server, broker and web receiver. The tests share it, and go in order."""

import io
import json
import os
import signal
import time
from contextlib import ExitStack, closing
from datetime import datetime
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from tests.made import fetch
from tests.servers import (
    MOSQUITTO,
    Foveate,
    MediaServer,
    Mosquitto,
    WebReceiver,
    ffmpeg,
    free_port,
    publish,
    unended,
    wait_for,
)
from tests.stage import ground

pytestmark = pytest.mark.skipif(os.name == "nt" or not MOSQUITTO, reason="it needs SIGHUP and mosquitto")
WIDTH, HEIGHT, APPEARS, ENTERS, FRAMES = 480, 270, 25, 45, 65
"""The walker's feet pass the middle of the picture in frame ENTERS."""
RIGHT, ALL = [[0.5, 0], [1, 0], [1, 1], [0.5, 1]], [[0, 0], [1, 0], [1, 1], [0, 1]]
VISIT = "start", "enter", "alert", "leave", "end"


def filmed(path, person, places):
    """A video at 10 frames a second of a real person's picture, whose middle is at each of these x in turn."""
    floor = cv2.copyMakeBorder(ground((WIDTH, HEIGHT)) // 4 + 100, 0, 0, WIDTH, WIDTH, cv2.BORDER_REFLECT)
    for index, x in enumerate(places):
        picture, left = floor.copy(), WIDTH + x - person.shape[1] // 2
        picture[100 : 100 + len(person), left : left + person.shape[1]] = person
        cv2.imwrite(str(path.with_suffix(f".{index}.bmp")), picture[:, WIDTH:-WIDTH, ::-1])
    return ffmpeg("-r", 10, "-i", path.with_suffix(".%d.bmp"), "-g", 5, "-bf", 0, "-pix_fmt", "yuv420p", path)


def play(video, url):
    """Sends the video as a camera would. Returns the Unix time at which each frame left."""
    sent = []
    with av.open(video) as source, av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as camera:
        stream, began = camera.add_stream_from_template(source.streams.video[0]), time.time()
        for packet in (packet for packet in source.demux() if packet.size):
            time.sleep(max(began + len(sent) / 10 - time.time(), 0))
            sent.append(time.time())
            packet.stream = stream
            camera.mux(packet)
    return sent


def lumas(file):
    with av.open(file) as container:
        return [picture.to_ndarray()[:HEIGHT] for picture in container.decode(video=0)]


@pytest.fixture(scope="module")
def site(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("site")
    with av.open(data / "scenes/plaza/video.mp4") as plaza:
        first = next(plaza.decode(video=0)).to_ndarray(format="rgb24")
    labels = np.loadtxt(data / "scenes/plaza/gt.txt", delimiter=",")
    x, y, width, height = max(labels[labels[:, 0] == 1][:, 2:6], key=lambda box: box[3]).astype(int)
    person = cv2.resize(first[y - 4 : y + height + 4, x - 4 : x + width + 4], None, fx=1.4, fy=1.4)
    places = [WIDTH // 2 + 6 + 12 * (index - ENTERS) if index >= APPEARS else -100 for index in range(FRAMES)]
    walking, standing = filmed(folder / "walk.mp4", person, places), filmed(folder / "stand.mp4", person, [100] * 20)
    with ExitStack() as stack:
        server, receiver = stack.enter_context(MediaServer(folder)), stack.enter_context(WebReceiver())
        broker = stack.enter_context(closing(Mosquitto(folder)))
        broker.start()
        heard = broker.subscribe()
        stack.enter_context(publish(standing, server.url("yard")))
        config = {
            "cameras": {
                "gate": {"source": server.url("gate"), "zones": {"inside": RIGHT}},
                "yard": {"source": server.url("yard"), "fps": 5},
            },
            "alerts": {"intruder": {"zone": "inside", "clip": True, "clip_before": 1, "clip_after": 1}},
            "outputs": {"webhook": receiver.url, **broker.outputs},
        }
        config |= {"model": str(data / "models/yolox_nano.onnx"), "classes": ["person"], "budget": 10}
        config |= {"serve": free_port(), "token": "sesame"}
        prelude = "from foveate.pipeline import reloading; reloading.POLL_S = 0.05"
        run = stack.enter_context(Foveate(folder, prelude=prelude, **config))
        run.until(lambda: events(run, "yard", "start"), 120)
        path = folder / "config.yaml"
        yield SimpleNamespace(run=run, server=server, receiver=receiver, heard=heard, walking=walking, config=path)


def events(run, camera, *kinds):
    return [event for event in run.lines("events") if event["camera"] == camera and event["event"] in kinds]


def save(site, change):
    """Edits the config, and waits until the run has read it."""
    config, before = json.loads(site.config.read_text()), site.run.said().count("eloaded")
    change(config)
    site.config.write_text(json.dumps(config, indent=1))
    site.run.until(lambda: site.run.said().count("eloaded") > before)


def memory_mb(run):
    return sum(process.memory_full_info().uss for process in run.family()) / 1e6


def test_a_walker_raises_an_alert_within_a_second_whose_clip_starts_before_they_enter(site):
    sent = play(site.walking, site.server.url("gate"))
    (post,) = wait_for(lambda: site.receiver.posts)
    assert -0.3 < post.at - sent[ENTERS] < 1  # A box may lead its walker by a little.
    assert (post.alert["rule"], post.alert["zone"], post.alert["class"]) == ("intruder", "inside", "person")
    assert json.loads(wait_for(lambda: dict(list(site.heard)).get("foveate/gate/alerts"))) == post.alert
    status, mp4 = fetch(post.alert["clip_url"])
    clip, video = lumas(io.BytesIO(mp4)), lumas(site.walking)
    (start,) = (index for index, picture in enumerate(video) if np.array_equal(picture, clip[0]))
    assert status == 200 and start <= ENTERS - 5 and start + len(clip) >= ENTERS + 8
    assert fetch(post.alert["picture_url"])[0] == 200
    assert fetch(post.alert["clip_url"].partition("?")[0])[0] == 401


def test_a_camera_is_down_from_its_last_frame(site):
    down = site.run.until(lambda: [event for event in events(site.run, "gate", "down") if event["time"]])[0]
    last = [record for record in site.run.lines("frames") if record["camera"] == "gate"][-1]
    assert (down["time"], down["utc"]) == (last["time"], last["utc"])


def test_a_bad_config_is_reported_and_sighup_reads_it_again_and_the_old_one_stays(site):
    run = site.run
    save(site, lambda config: config["alerts"].update(typo={"zone": "insid"}))
    assert "line" in run.said().splitlines()[-1] and "did you mean 'inside'" in run.said()
    os.killpg(run.process.pid, signal.SIGHUP)
    run.until(lambda: run.said().count("was not reloaded") == 2)
    save(site, lambda config: config["alerts"].pop("typo") and config.update(budget=11))
    run.until(lambda: "budget takes effect only when" in run.said())
    run.until(lambda: (warnings := str(run.summary()["warnings"])).count("budget") and "not reloaded" not in warnings)


def test_twenty_reloads_cost_an_unchanged_camera_no_frame_and_no_track(site):
    run, source = site.run, site.server.url("yard")
    steps = [
        {"source": source, "fps": 5, "zones": {"inside": ALL}},
        {"source": source, "fps": 5, "zones": {"inside": ALL}, "lines": {"door": [[0.5, 0], [0.5, 1]]}},
        {"source": source, "fps": 5, "mask": RIGHT},
        {"source": source, "fps": 4},
        None,
    ]

    def put(config, camera):
        config["cameras"].pop("dock", None)
        config["cameras"] |= {"dock": camera} if camera else {}

    def records_of(camera):
        return [record for record in run.lines("frames") if record["camera"] == camera]

    def tracked(count):
        return sum(one["confirmed"] for record in records_of("dock")[count:] for one in record["objects"]) >= 4

    before, memory = len(records_of("yard")), []
    for turn in range(4):
        for place, camera in enumerate(steps):
            # The first round waits for the track at each step, and the others for the connection.
            ups = len(events(run, "dock", "up"))
            save(site, lambda config, camera=camera: put(config, camera))
            count = len(records_of("dock"))
            if camera and not turn:
                run.until(lambda count=count: tracked(count))
            elif not place:
                run.until(lambda ups=ups: len(events(run, "dock", "up")) > ups)
        memory.append(memory_mb(run))
    assert memory[-1] < 1.05 * memory[0]
    records = records_of("yard")[before:]
    assert [record["frame"] for record in records] == list(range(records[0]["frame"], records[-1]["frame"] + 1))
    assert len(events(run, "yard", "start", "end", "down")) == 1
    kinds = [(event["event"], event.get("cut_off")) for event in events(run, "dock", "start", "alert", "leave", "end")]
    assert kinds[:4] == [("start", None), ("alert", None), ("leave", True), ("end", True)]
    assert events(run, "dock", "end")[0]["duration"] > 2.5  # It lasted through all the changes of the first round.
    wait_for(lambda: dict(list(site.heard))["foveate/dock/status"] == b"")


def await_sightings(run, camera):
    """Waits until the detector has found the camera's object again, and some more frames have passed."""
    count = len(run.lines("frames"))

    def seen():
        records = [record for record in run.lines("frames")[count:] if record["camera"] == camera]
        return sum(one["confirmed"] and one["unseen"] < 1 for record in records[2:] for one in record["objects"]) >= 3

    run.until(seen)


def test_who_stands_in_a_zone_keeps_their_stay_through_a_reload_and_a_dead_arbiter(site):
    run = site.run

    def guard(config):
        config["cameras"]["yard"]["zones"] = {"whole": ALL}
        config["alerts"]["present"] = {"zone": "whole"}

    save(site, guard)
    run.until(lambda: events(run, "yard", "alert"))
    save(site, lambda config: config["cameras"]["yard"].update(mask=RIGHT, revisit=1))
    await_sightings(run, "yard")
    run.actor("arbiter").kill()
    run.until(lambda: "The arbiter died" in run.said())
    await_sightings(run, "yard")
    assert [event["event"] for event in events(run, "yard", *VISIT)] == ["start", "enter", "alert"]


def test_a_stop_leaves_the_visits_open_for_the_next_run(site):
    assert site.run.stop()[0] == 0, site.run.said()
    everything, summary = site.run.lines("events"), site.run.summary()
    assert len({event["uid"] for event in everything}) == len(everything)
    assert {key[0]: kinds for key, kinds in unended(everything).items()} == {"gate": ["start"], "yard": ["start"]}
    assert (summary["cameras"]["dock"]["state"], summary["restarts"]) == ("removed", {"arbiter": 1})
    assert summary["cameras"]["gate"]["counts"]["zones"]["inside"]["person"]["in"] == 1
    assert all((site.run.out / event["clip"]).exists() for event in everything if "clip" in event)


def test_the_stay_goes_on_after_a_restart_and_the_downtime_is_no_part_of_it(site):
    with Foveate(site.config.parent, **json.loads(site.config.read_text()) | {"duration": 3}) as run:
        assert run.process.wait(120) == 0, run.said()
    story = events(run, "yard", *VISIT)
    assert [event["event"] for event in story] == list(VISIT) and len({event["id"] for event in story}) == 1
    entered, left = (datetime.fromisoformat(story[n]["utc"]) for n in (1, 3))
    assert 3 < story[3]["dwell"] < (left - entered).total_seconds() - 2
    assert run.summary()["cameras"]["yard"]["counts"]["zones"]["whole"]["person"]["in"] == 1
