import os
import subprocess
import sys
from pathlib import Path

import pytest

from foveate.errors import LoginError, SourceError
from foveate.settings import Camera
from foveate.settings.load import make_settings
from foveate.sources.onvif import Profiles, chosen
from foveate.sources.probe import probe, probe_sub
from tests.servers import PASSWORD, USER, MediaServer, free_port, program, publish
from tests.sources import onvif_camera
from tests.sources.test_twins import film, walker


def profiles(*sizes):
    return [
        {
            "token": f"{sensor}{height}",
            "video_source": {"source_token": sensor},
            "video_encoder": {"width": width, "height": height},
        }
        for sensor, width, height in sizes
    ]


def test_the_largest_profile_is_the_main_stream_and_the_smallest_useful_one_the_sub_stream():
    assert chosen(profiles(("a", 320, 180), ("a", 1280, 720), ("a", 3840, 2160), ("a", 640, 360)), None) == (
        "a2160",
        "a360",
    )
    assert chosen([{"token": "sound"}, *profiles(("a", 1920, 1080), ("a", 1600, 900))], None) == ("a1080", None)
    recorder = profiles(("a", 1920, 1080), ("a", 704, 576), ("b", 1920, 1080), ("b", 352, 240))
    assert chosen(recorder, "02") == ("b1080", "b240")
    for channel in None, "3":
        with pytest.raises(SourceError, match="set `channel` to a number from 1 to 2"):
            chosen(recorder, channel)


def test_a_camera_is_discovered_and_its_config_finds_both_streams(tmp_path):
    if subprocess.run([program("unshare"), "-n", "true"], capture_output=True).returncode:
        pytest.skip("making a network namespace needs root")
    program("mediamtx")
    isolated = "unshare", "-n", "sh", "-c", f'{program("ip")} link set lo up multicast on && exec "$@"', "sh"
    command = [*isolated, sys.executable, "-m", __name__, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2], timeout=90)
    assert done.returncode == 0, done.stderr


def in_a_namespace(folder):
    def discovered():
        command = sys.executable, "-m", "foveate", "discover", "--seconds", "0.3"
        return subprocess.run(command, capture_output=True, text=True)

    nothing = discovered()
    assert (nothing.returncode, nothing.stdout) == (1, "") and "No ONVIF camera answered" in nothing.stderr
    main = film(folder / "main.mp4", lambda time_s: walker(2 + time_s), 3, 10, g="5")
    sub = film(folder / "sub.mp4", lambda time_s: walker(2 + time_s), 3, 10, (320, 180), g="5")
    with MediaServer(folder) as server, publish(main, server.url("private")), publish(sub, server.url("private-sub")):
        server.wait_until_published("private-sub")
        port = onvif_camera.start(server.ports["rtsp"])
        (config := folder / "site.yaml").write_text(discovered().stdout.replace("admin", USER))
        os.environ |= {"CAMERA_PASSWORD": PASSWORD, "HTTP_PROXY": f"http://127.0.0.1:{free_port()}"}
        settings = make_settings([config])
        ((name, camera),) = settings.cameras.items()
        assert (name, camera.source, settings.out) == ("Front-gate", f"onvif://127.0.0.1:{port}", None)
        found = probe_sub(camera)
        assert (probe(camera)[0].size, found.info.size, found.matched) == ((640, 360), (320, 180), True)

    wrong = Profiles(Camera(source=camera.source, user=USER, password="hunter2"))
    for _ in range(3):
        with pytest.raises(LoginError, match="not accepted by ONVIF"):
            wrong.streams()
    assert 0 < onvif_camera.OnvifCamera.refused <= 2
    onvif_camera.OnvifCamera.strict = True
    with pytest.raises(LoginError, match="asks for a user and password"):
        Profiles(Camera(source=camera.source)).streams()
    with pytest.raises(SourceError, match="no ONVIF service answers"):
        probe(Camera(source=f"onvif://127.0.0.1:{free_port()}"))


if __name__ == "__main__":
    in_a_namespace(Path(sys.argv[1]))
