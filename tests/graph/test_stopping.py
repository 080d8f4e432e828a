import json
import os
import signal
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import av
import pytest

from foveate.graph import head
from tests.graph.ray_run import ON_RAY
from tests.graph.traced import run_on_loopback
from tests.servers import Foveate, alive, ffmpeg, unended, wait_for

pytestmark = pytest.mark.skipif(os.name == "nt", reason="it signals process groups")


@pytest.fixture
def plaza(data):
    model = data / "models/yolox_nano.onnx"
    return {"cameras": {"plaza": data / "scenes/plaza/video.mp4"}, "model": model, "classes": ["person"], "budget": 5}


def stops(run, number=signal.SIGINT):
    status, took_s = run.stop(number)
    assert status == 0 and "Traceback" not in run.said() and "SIGTERM" not in run.said(), run.said()
    assert took_s < 5
    wait_for(lambda: not alive(run.seen), 10)


def named(run, name):
    return [process for process in run.family() if process.name() == name]


def rays_folder(run):
    (driver,) = [process for process in run.process.children() if "foveate.graph.driver_main" in process.cmdline()]
    return Path(driver.cmdline()[-1])


@pytest.mark.parametrize("moment", ["imports", "Ray's start", "the actors' start"])
def test_ctrl_c_during_start_up_is_a_clean_stop(tmp_path, plaza, moment):
    come = {
        "imports": lambda run: run.process.memory_info().rss > 40e6,
        "Ray's start": lambda run: named(run, "gcs_server"),
        "the actors' start": lambda run: any(len(raylet.children()) > 2 for raylet in named(run, "raylet")),
    }
    plaza["cameras"]["twin"] = plaza["cameras"]["plaza"]
    with Foveate(tmp_path, **plaza) as run:
        run.until(lambda: come[moment](run))
        stops(run)
    assert not run.lines("frames")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_download_that_hangs_can_be_stopped(tmp_path, plaza, number):
    del plaza["model"]
    with socket.create_server(("127.0.0.1", 0)) as hub:
        hub.settimeout(60)
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "HF_HUB_OFFLINE": "0", "no_proxy": "*"}
        env |= dict.fromkeys(("HF_HOME", "HF_HUB_CACHE", "FOVEATE_CACHE"), str(tmp_path / "cache"))
        with Foveate(tmp_path, env, **plaza) as run, hub.accept()[0]:
            stops(run, number)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_leaves_whole_records_a_playable_video_and_nothing_else(tmp_path, plaza, number):
    """Ctrl-C comes in a batch that never ends. SIGTERM goes to Ray's processes too, as it does from systemd."""
    late = "from foveate.sinks.publisher import Publisher as P\nclose = P.close\n"
    late += "P.close = lambda self: (self._troubles.begin('late', 'Said while closing.'), close(self))[1]"
    with Foveate(tmp_path, prelude=ON_RAY + late, video=True, **plaza) as run:
        run.until(lambda: len(run.lines("frames")) > 40)
        folder = rays_folder(run)
        if number == signal.SIGINT:
            run.actor("detector").suspend()
            time.sleep(1)
        else:
            for process in run.family()[1:]:
                process.terminate()
        stops(run, number)
    records = [json.loads(line) for line in (run.out / "frames.jsonl").read_text().splitlines()]
    assert [record["frame"] for record in records] == list(range(len(records)))
    assert (run.summary()["finished"], run.summary()["frames"], run.summary()["restarts"]) == (False, len(records), {})
    assert run.lines("events") and all(kinds == ["start"] for kinds in unended(run.lines("events")).values())
    with av.open(run.out / "video/plaza.mp4") as video:
        assert len(records) - 3 <= len(list(video.decode(video=0))) <= len(records)
    assert "Warning: Said while closing." in run.said()
    assert not folder.exists()


def test_kill_9_leaves_no_process_and_no_folder_even_with_a_long_tmpdir(tmp_path, plaza):
    (long := tmp_path / ("x" * 60)).mkdir()
    with Foveate(tmp_path, {"TMPDIR": str(long)}, ON_RAY, **plaza) as run:
        run.until(lambda: run.lines("events") and (run.out / "summary.json").exists())
        folder = rays_folder(run)
        run.actor("detector").suspend()
        run.process.kill()
        wait_for(lambda: not alive(run.seen), 10)
    assert not folder.exists()
    assert run.lines("frames") and not run.summary()["finished"]


CALLER = """
import os, signal, sys, psutil
import cv2, foveate
video, photos, model = sys.argv[1:]
signal.signal(signal.SIGTERM, lambda *_: print("our handler ran"))
state = lambda: (dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM))
before = state()
for record in foveate.run(video, model=model, out="left"):
    assert state() == before
    os.kill(os.getpid(), signal.SIGTERM)
    break
assert not psutil.Process().children(recursive=True) and not ray.is_initialized()
held = foveate.run(video, model=model, out="held")
next(held)
print([record["origin"] for record in foveate.run(photos, model=model, out="beside")])
assert state() == before and next(held)["frame"] == 1
"""


def test_python_callers_keep_their_environment_and_stay_on_loopback(tmp_path, plaza):
    """The caller imports Ray first, leaves a loop early, overlaps two runs, and exits with one still open."""
    (photos := tmp_path / os.fsdecode(b"kart\xe9")).mkdir()
    ffmpeg("-i", video := plaza["cameras"]["plaza"], "-frames:v", 1, photos / os.fsdecode(b"caf\xe9.jpg"))
    ffmpeg("-i", video, "-frames:v", 1, photos / os.fsdecode(b"d\xe9j\xe0.mp4"))
    command = sys.executable, "-c", "import ray\n" + ON_RAY + CALLER, video, photos, plaza["model"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    done, folder = run_on_loopback(command, tmp_path, "connect,bind", env=env)
    assert done.stderr == ""
    assert done.stdout.splitlines() == ["our handler ran", str([r"caf\xe9.jpg", r"d\xe9j\xe0.mp4"])]
    for name in ("left", "held", "beside"):
        assert json.loads((folder / name / "summary.json").read_bytes())["finished"] == (name == "beside")
    assert len((folder / "beside/frames.jsonl").read_bytes().splitlines()) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps frames in /dev/shm")
def test_too_little_shared_memory_is_reported_with_the_size_to_give(monkeypatch):
    warnings = []
    monkeypatch.setattr(head.shutil, "disk_usage", lambda _: SimpleNamespace(free=64e6))
    assert head.store_size(50_000_000, warnings) == 50_000_000 and not warnings
    head.store_size(400_000_000, warnings)
    assert "64 MB free" in warnings[0] and "--shm-size=445m" in warnings[0]


def test_the_logs_of_long_dead_actors_are_deleted(tmp_path):
    (logs := tmp_path / "session_2027/logs").mkdir(parents=True)
    names = ["raylet.out", *(f"python-core-worker-{n}.log" for n in range(head.KEPT_WORKER_LOGS + 50))]
    for age, name in enumerate(names):
        (logs / name).touch()
        os.utime(logs / name, (age, age))
    head.prune_logs(tmp_path)
    assert {log.name for log in logs.iterdir()} == {"raylet.out", *names[51:]}
