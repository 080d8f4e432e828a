import os
import re

import pytest

from tests.graph.ray_run import ON_RAY
from tests.servers import Foveate, alive, ffmpeg, unended, wait_for

posix = pytest.mark.skipif(os.name == "nt", reason="it finds actors by their process titles")


@pytest.fixture(scope="module")
def settings(tmp_path_factory, data):
    small = "-vf", "scale=384:-2", "-preset", "ultrafast", tmp_path_factory.mktemp("clip") / "plaza.mp4"
    clip = ffmpeg("-i", data / "scenes/plaza/video.mp4", *small)
    return {"cameras": {"plaza": clip}, "model": data / "models/yolox_nano.onnx", "classes": ["person"], "budget": 5}


@posix
def test_a_run_of_files_outlives_its_actors_and_owns_up_to_lost_frames(tmp_path, settings):
    with Foveate(tmp_path, prelude=ON_RAY, **settings) as run:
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
    [
        ("ray::Reader", "Failed: plaza: .*reading it died"),
        ("raylet", "foveate: Ray's raylet ended"),
        ("driver_main", "foveate: The run's driver ended"),
    ],
)
def test_a_run_that_cannot_go_on_ends_with_status_1_and_keeps_its_results(tmp_path, settings, name, message):
    with Foveate(tmp_path, prelude=ON_RAY, **settings) as run:
        run.until(lambda: run.lines("events"))
        next(p for p in run.family()[1:] if p.name().startswith(name) or f"foveate.graph.{name}" in p.cmdline()).kill()
        assert run.process.wait(60) == 1, run.said()
        wait_for(lambda: not alive(run.seen))
    assert re.search(message, run.said()) and "Traceback" not in run.said()
    assert run.summary()["finished"] == (name == "ray::Reader")
    assert run.summary()["closed"] and 0 < run.summary()["frames"] == len(run.lines("frames"))
    # A run that can be resumed leaves its visits open.
    assert bool(unended(run.lines("events"))) != run.summary()["finished"]
