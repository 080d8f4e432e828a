"""Live groups tick by themselves, and still share one budget and one detector. The tests share one run."""

import os
import time
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

from tests.graph.ray_run import in_groups, in_the_driver
from tests.servers import Foveate, Listener, MediaServer, ffmpeg, free_port, publish

pytestmark = pytest.mark.skipif(os.name == "nt", reason="it freezes processes")
CAMERAS, BUDGET = ("a", "b", "c"), 4


@pytest.fixture(scope="module")
def site(tmp_path_factory, data):
    folder, address = tmp_path_factory.mktemp("groups"), f"tcp://127.0.0.1:{free_port()}"
    coding = "-t", 20, "-s", "384x288", "-preset", "ultrafast", "-g", 5, folder / "plaza.mp4"
    clip = ffmpeg("-i", data / "scenes/plaza/video.mp4", *coding)
    with ExitStack() as stack:
        server, listener = stack.enter_context(MediaServer(folder)), stack.enter_context(Listener(address))
        stack.enter_context(publish(clip, server.url("plaza")))
        settings = {"model": data / "models/yolox_nano.onnx", "classes": ["person"], "budget": BUDGET}
        settings |= {"cameras": dict.fromkeys(CAMERAS, server.url("plaza")), "outputs": {"zmq": address}}
        run = stack.enter_context(Foveate(folder, prelude=in_the_driver(in_groups(len(CAMERAS))), **settings))
        run.until(lambda: {event["camera"] for event in run.lines("events") if "id" in event} == set(CAMERAS), 90)
        yield SimpleNamespace(run=run, listener=listener)


def delays_s(site, seconds):
    """By camera, how late the records came of the frames of the next seconds. A camera with none is left out."""
    began = time.time()
    time.sleep(seconds + 0.5)
    delays = {}
    for at, record in list(site.listener.records):
        if began < (taken := Listener.decoded_at(record)) < began + seconds:
            delays.setdefault(record["camera"], []).append(at - taken)
    return delays


@pytest.mark.parametrize("kind", ["reader", "saliency", "arbiter"])
def test_a_frozen_actor_holds_up_only_its_own_group(site, kind):
    usual_s = np.percentile(np.concatenate([*delays_s(site, 1.5).values()]), 90)
    (victim := site.run.actor(kind)).suspend()
    try:
        others = delays_s(site, 2)
    finally:
        victim.resume()
    assert len(others) == len(CAMERAS) - 1 and all(len(own) >= 18 for own in others.values())
    assert max(map(max, others.values())) < usual_s + 0.2


def test_the_groups_share_calls_and_keep_to_one_budget(site):
    assert site.run.stop()[0] == 0
    summary = site.run.summary()
    calls = [camera["calls"] for camera in summary["cameras"].values()]
    stream_s = max(camera["time_s"] for camera in summary["cameras"].values())
    assert sum(calls) == pytest.approx(summary["detector_calls"], abs=1) and not summary["restarts"]
    assert 0.6 * BUDGET * stream_s < sum(calls) < BUDGET * (stream_s + 3)
    assert min(calls) > 0.15 * sum(calls)
    assert any(abs(own - round(own)) > 1e-3 for own in calls)  # A call that one group has to itself counts as 1.
    assert summary["frames"] == len(site.run.lines("frames"))
