"""Real servers for tests and benchmarks, on loopback: mediamtx, and ffmpeg as a camera."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

USER, PASSWORD = "viewer", "p#ss@w-rd!"
"""What the path `private` asks of its readers. Every other path is open."""


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=15):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return result


def ffmpeg(*args):
    """Runs ffmpeg to its end. Returns the last argument, the file that it wrote."""
    subprocess.run([program("ffmpeg"), "-nostdin", "-v", "error", "-y", *map(str, args)], check=True)
    return args[-1]


class Process:
    """A program that runs inside a `with` block, and can be stopped and started again there."""

    def __init__(self, *command):
        self.command = [program(command[0]), *map(str, command[1:])]
        self.process = None

    def start(self):
        self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


def publish(video, url, *options, loop=True):
    """A camera that sends `video` to `url` in real time, without re-encoding it. Use it in a `with` block."""
    formats = {"rtsp": ["rtsp", "-rtsp_transport", "tcp"], "rtmp": ["flv"], "udp": ["mpegts"], "http": ["mpjpeg"]}
    source = ["-re", "-stream_loop", -1 if loop else 0, "-i", video]
    output = ["-c", "copy", "-f", *formats[url.partition(":")[0]], *options, url]
    return Process("ffmpeg", "-nostdin", "-v", "fatal", *source, *output)


class MediaServer(Process):
    """mediamtx, serving RTSP, RTMP and HLS. Its config and log go in `folder`."""

    def __init__(self, folder):
        self.ports = {name: free_port() for name in ("rtsp", "rtmp", "hls")}
        self.log = Path(folder, "mediamtx.log")
        everyone = [{"action": "publish"}, {"action": "read", "path": "~^([^p]|p[^r])"}]
        config = {
            **{f"{name}Address": f"127.0.0.1:{port}" for name, port in self.ports.items()},
            "rtspTransports": ["tcp"],
            "webrtc": False,
            "srt": False,
            "hlsVariant": "mpegts",
            "logDestinations": ["file"],
            "logFile": str(self.log),
            "authInternalUsers": [
                {"user": "any", "permissions": everyone},
                {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        Path(folder, "mediamtx.yml").write_text(json.dumps(config))
        super().__init__("mediamtx", Path(folder, "mediamtx.yml"))

    def start(self):
        self.log.write_text("")
        super().start()
        wait_for(lambda: self.log.read_text().count("listener opened") >= len(self.ports))
        return self

    def url(self, path, protocol="rtsp"):
        address = f"127.0.0.1:{self.ports[protocol]}/{path}"
        return f"http://{address}/index.m3u8" if protocol == "hls" else f"{protocol}://{address}"

    def wait_until_published(self, path):
        wait_for(lambda: f"is publishing to path '{path}'" in self.log.read_text())
