import json
import re
import socket
import subprocess
import sys
from contextlib import closing

import cv2
import psutil
import pytest

from foveate.cli.capacity import Costs, _cpu_s
from foveate.cli.check import _try_outputs
from foveate.machine import CpuTimes
from foveate.settings.load import make_settings
from tests.servers import MOSQUITTO, PASSWORD, USER, MediaServer, Mosquitto, ffmpeg, free_port, publish

QUICK = "from foveate.cli import capacity, main; capacity.TRIAL_S = 6; main.main()"


def check(folder, **config):
    (folder / "site.yaml").write_text(json.dumps(config, default=str))
    command = [sys.executable, "-c", QUICK, "check", "site.yaml"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=180)


def test_it_tells_of_each_camera_draws_its_polygons_and_sizes_up_the_machine(tmp_path, data):
    clip = ffmpeg("-f", "lavfi", "-i", "color=gray:640x360:r=15:d=10", "-g", 5, "-bf", 0, tmp_path / "grey.mp4")
    polygons = {"mask": [[0, 0], [0.25, 0], [0.25, 1], [0, 1]], "zones": {"door": [[0.5, 0.1], [0.9, 0.1], [0.9, 0.9]]}}
    with MediaServer(tmp_path) as server, publish(clip, server.url("private")):
        server.wait_until_published("private")
        cameras = {
            "gate": {"source": server.url("private"), "user": USER, "password": PASSWORD, **polygons},
            "locked": {"source": server.url("private"), "user": USER, "password": "hunter2"},
            "card": "missing.mp4",
        }
        done = check(tmp_path, cameras=cameras, model=data / "models/yolox_nano.onnx")
    assert (done.returncode, done.stderr) == (1, "")
    assert "gate: h264, 640×360, 15 fps, its mask ignores 25%" in done.stdout
    assert "locked: FAILED: the user, password or token was not accepted" in done.stdout
    assert re.search("card: FAILED: .*no such file", done.stdout)
    assert re.search(r"can run about [1-9]\d* of these cameras, limited by the", done.stdout), done.stdout
    assert "a day's results take" in done.stdout and "keep_days" in done.stdout
    assert "hunter2" not in done.stdout and not (tmp_path / "runs").exists()
    picture = cv2.imread(str(tmp_path / "snapshots/gate.jpg")).astype(int)
    redness = picture[..., 2] - picture[..., 0]
    assert redness[180, 80] > 60 and abs(redness[180, 240]) < 5 and redness[36, 448] < -60


def test_a_drone_that_is_not_flying_yet_is_no_failure(tmp_path, data):
    address = f"rtmp://127.0.0.1:{free_port()}/live"
    done = check(tmp_path, cameras={"uav": {"source": address, "listen": True}}, model=data / "models/yolox_nano.onnx")
    assert done.returncode == 0
    assert f"uav: waiting for a push to {address}" in done.stdout and "needs no network" in done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps a command line as it was typed")
def test_a_password_on_the_command_line_leaves_the_process_list(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"rtsp://me:hunter2@127.0.0.1:{silent.getsockname()[1]}/main"
        with psutil.Popen([sys.executable, "-c", QUICK, "check", url], cwd=tmp_path, stdout=subprocess.PIPE) as process:
            said, listed = process.stdout.readline(), " ".join(process.cmdline())
            process.kill()
    assert said.startswith(b"Trying") and listed.strip() == "foveate"


@pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")
def test_it_tries_the_broker_and_the_ports_and_publishes_nothing(tmp_path, capsys):
    with closing(Mosquitto(tmp_path)) as broker:
        broker.start(f"listener {(locked := free_port())} 127.0.0.1", "allow_anonymous false")
        heard = broker.subscribe("#")
        zmq, taken = f"tcp://127.0.0.1:{free_port()}", f"127.0.0.1:{broker.port}"
        assert not _try_outputs(make_settings("a.mp4", **broker.outputs, zmq=zmq, serve=free_port()))
        assert capsys.readouterr().out.count("\n") == 3
        assert _try_outputs(make_settings("a.mp4", mqtt=f"mqtt://me:hunter2@127.0.0.1:{locked}", zmq=f"tcp://{taken}"))
        assert _try_outputs(make_settings("a.mp4", serve=taken))
    said = capsys.readouterr().out
    assert re.fullmatch("MQTT: FAILED: .*Not authorized.*\nZeroMQ: FAILED: .*in use.*\nLive page: .*in use.*\n", said)
    assert "hunter2" not in said and not heard


@pytest.mark.parametrize(
    ("call_s", "call_cpu_s", "spare_bytes", "limits"),
    [(0.01, 0.01, 8e9, [10, 40, 106]), (0.2, 0, 1e9, [12, 2, 13])],
)
def test_each_resource_sets_its_own_limit(call_s, call_cpu_s, spare_bytes, limits):
    costs = Costs(0.35, 0.1, 60e6, calls=2, call_s=call_s, call_cpu_s=call_cpu_s)
    assert list(costs.limits(2, 1, spare_bytes).values()) == limits


def test_the_cpu_time_of_a_process_that_has_ended_still_counts():
    times, parts = CpuTimes(), {}
    busy = "sum(range(10**7)); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", busy], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        before = _cpu_s(times, parts)["cameras"]
        process.communicate(b"\n")
    assert 0 < before <= _cpu_s(times, parts)["cameras"]
