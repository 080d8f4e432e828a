"""How Ray is started, and how a caller's own Ray is joined."""

import subprocess
import sys

import pytest

from tests.servers import program


def printed(code, *arguments, cwd):
    """The words that this Python prints, in a network namespace with no route out."""
    if subprocess.run([program("unshare"), "-n", "true"], capture_output=True).returncode:
        pytest.skip("it needs a network namespace")
    isolated = "unshare", "-n", "sh", "-c", f'{program("ip")} link set lo up && exec "$@"', "sh"
    done = subprocess.run([*isolated, sys.executable, "-c", code, *arguments], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


DASHBOARDS = """
import socket, time
from foveate.graph import head

class Released(socket.socket):
    def getsockname(self):
        with self:
            return super().getsockname()

for socket.socket in socket.socket, Released:
    with head.running(home := head.make_home(), "0" * 64, 100_000_000) as process:
        while not head.address(home) and process.poll() is None:
            time.sleep(0.1)
        print(sum("dashboard.py" in " ".join(one.cmdline()) for one in head.processes(home)))
"""


def test_ray_starts_a_dashboard_that_is_turned_off_unless_its_port_is_taken(tmp_path):
    """If there is none with the port free either, Ray has mended this: delete the workaround in graph/head.py."""
    assert printed(DASHBOARDS, cwd=tmp_path) == ["0", "1"]


OWN_RAY = """
import sys, foveate
from foveate.graph import cluster
with cluster.connected(300_000_000):
    import psutil, ray
    for record in foveate.run({"a": sys.argv[1], "b": sys.argv[1]}, model=sys.argv[2], duration=1, out="run"):
        if record["frame"] == 0:
            raylets = [one for one in psutil.Process().children(recursive=True) if one.name() == "raylet"]
    print(record["frame"], len(raylets), ray.get(ray.remote(lambda: "alive").remote()))
"""


def test_a_caller_who_has_started_ray_gets_no_second_one(data, tmp_path):
    files = data / "scenes/plaza/video.mp4", data / "models/yolox_nano.onnx"
    assert printed(OWN_RAY, *files, cwd=tmp_path)[-3:] == ["9", "1", "alive"]
