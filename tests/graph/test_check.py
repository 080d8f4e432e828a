import json
import re
import subprocess
import sys

import cv2
import pytest

from foveate.graph.capacity import Costs
from tests.servers import PASSWORD, USER, MediaServer, ffmpeg, free_port, publish

QUICK = "from foveate.graph import capacity, cli; capacity.TRIAL_S = 6; cli.main()"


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
        outputs = {"mqtt": f"mqtt://127.0.0.1:{free_port()}"}
        done = check(tmp_path, cameras=cameras, model=data / "models/yolox_nano.onnx", outputs=outputs)
    assert (done.returncode, done.stderr) == (1, "")
    assert "gate: h264, 640×360, 15 fps" in done.stdout
    assert "locked: FAILED: the user, password or token was not accepted" in done.stdout
    assert re.search("card: FAILED: .*no such file", done.stdout)
    assert re.search(r"holds about [1-9]\d* such cameras, limited by the", done.stdout), done.stdout
    assert "hunter2" not in done.stdout and "MQTT" not in done.stdout and not (tmp_path / "runs").exists()
    picture = cv2.imread(str(tmp_path / "snapshots/gate.jpg")).astype(int)
    redness = picture[..., 2] - picture[..., 0]
    assert redness[180, 80] > 60 and abs(redness[180, 240]) < 5 and redness[36, 448] < -60


def test_a_drone_that_is_not_flying_yet_is_no_failure(tmp_path, data):
    address = f"rtmp://127.0.0.1:{free_port()}/live"
    done = check(tmp_path, cameras={"uav": {"source": address, "listen": True}}, model=data / "models/yolox_nano.onnx")
    assert done.returncode == 0
    assert f"uav: waiting for a push to {address}" in done.stdout and "needs no network" in done.stdout


@pytest.mark.parametrize(
    ("call_s", "call_cpu_s", "spare_bytes", "limits"),
    [(0.01, 0.01, 8e9, [10, 40, 106]), (0.2, 0, 1e9, [12, 2, 13])],
)
def test_each_resource_sets_its_own_limit(call_s, call_cpu_s, spare_bytes, limits):
    costs = Costs(0.35, 0.1, 60e6, calls=2, call_s=call_s, call_cpu_s=call_cpu_s)
    assert list(costs.limits(2, 1, spare_bytes).values()) == limits
