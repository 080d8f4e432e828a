"""Real servers for tests and benchmarks, on loopback: mediamtx, ffmpeg as a camera, mosquitto, ntfy and foveate."""

import getpass
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import msgpack
import psutil
import pytest
import zmq
from paho.mqtt.client import CallbackAPIVersion, Client

from foveate.machine import CpuTimes
from foveate.store.folder import read_lines

MOSQUITTO = shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
USER, PASSWORD = "viewer", "p#ss@w-rd!"
"""What the path `private` asks of its readers. Every other path is open."""


def parts(folder, name):
    """The files of one log, oldest first. Archived frame records may be compressed."""
    archived = {path.parent: path for suffix in ("", ".gz") for path in folder.glob(f"archive/*/{name}{suffix}")}
    return [*sorted(archived.values()), folder / name]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def free_port(kind=socket.SOCK_STREAM):
    """From below the range that the system hands out, so that Ray does not take it before it is used."""
    while True:
        with socket.socket(type=kind) as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 20000 + secrets.randbelow(12000)))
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


def certificate(folder):
    """Writes ca.pem, a certificate for loopback that signs itself, and key.pem."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem -subj /CN=test"
    names = "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"
    subprocess.run([program("openssl"), *request.split(), *names], cwd=folder, check=True, capture_output=True)
    return Path(folder, "ca.pem")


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

    def __init__(self, folder, tls=False):
        """With `tls` it serves RTSPS too, with the `certificate` in `folder`."""
        self.ports = {name: free_port() for name in ("rtsp", "rtmp", "hls", *["rtsps"] * tls)}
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
        if tls:
            config |= {"rtspEncryption": "optional", "rtspServerCert": str(certificate(folder))}
            config["rtspServerKey"] = str(Path(folder, "key.pem"))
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


class Mosquitto:
    def __init__(self, folder):
        self.folder, self.port, self.process, self.clients = folder, free_port(), None, []
        self.outputs = {"mqtt": f"mqtt://127.0.0.1:{self.port}"}

    def start(self, *more):
        """`more` describes a second listener."""
        config = [f"user {getpass.getuser()}", "per_listener_settings true", "max_queued_messages 0"]
        config += ["persistence true", f"persistence_location {self.folder}/"]
        config += [f"listener {self.port} 127.0.0.1", "allow_anonymous true", *more]
        (self.folder / "mosquitto.conf").write_text("\n".join(config))
        self.process = subprocess.Popen([MOSQUITTO, "-c", self.folder / "mosquitto.conf"], stderr=subprocess.DEVNULL)
        wait_for(self.listens)

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def subscribe(self, topics="foveate/#"):
        """A subscriber whose session outlasts the broker, and the list that its messages are added to."""
        heard, ready = [], []
        client = Client(CallbackAPIVersion.VERSION2, f"test{len(self.clients)}", clean_session=False)
        client.on_message = lambda _client, _data, message: heard.append((message.topic, message.payload))
        client.on_subscribe = lambda *_: ready.append(True)
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topics, qos=1)
        client.loop_start()
        self.clients.append(client)
        wait_for(lambda: ready)
        return heard

    def close(self):
        for client in self.clients:
            client.disconnect()
            client.loop_stop()
        if self.process:
            self.process.kill()
            self.process.wait()


class Ntfy(Process):
    def __init__(self, folder, topic="site", pictures=True):
        self.host, self.topic = f"127.0.0.1:{free_port()}", topic
        self.address = f"ntfy://{self.host}/{topic}"
        (config := Path(folder, "ntfy.yml")).write_text("log-level: error")
        files = ["--base-url", f"http://{self.host}", "--attachment-cache-dir", Path(folder, "ntfy")] * pictures
        unlimited = "--visitor-request-limit-exempt-hosts", "127.0.0.1"
        super().__init__("ntfy", "serve", "--config", config, "--listen-http", self.host, *unlimited, *files)

    def start(self):
        super().start()
        wait_for(lambda: self.messages() is not None)
        return self

    def messages(self):
        """None while it does not answer."""
        with suppress(OSError), urlopen(f"http://{self.host}/{self.topic}/json?poll=1") as answer:
            return [json.loads(line) for line in answer]


class WebReceiver:
    """A webhook's receiver, inside a `with` block. It keeps each post, and answers only while `answering` is set."""

    def __init__(self, port=0):
        self.posts, self.status, self.answering = [], lambda alert: 200, threading.Event()
        self.answering.set()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(request):
                body = request.rfile.read(int(request.headers["Content-Length"]))
                post = SimpleNamespace(at=time.time(), path=request.path, headers=request.headers, body=body)
                post.alert = json.loads(body)
                status = self.status(post.alert)
                self.posts.append(post)
                self.answering.wait()
                with suppress(OSError):
                    request.send_response(status)
                    request.end_headers()

            def log_message(*_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()


class Listener:
    """A ZeroMQ subscriber, inside a `with` block. `records` holds the newest, each with the Unix time that it came."""

    def __init__(self, address, keep=None):
        self.records, self._address, self._done = deque(maxlen=keep), address, threading.Event()
        self._thread = threading.Thread(target=self._listen)

    def _listen(self):
        with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
            subscriber.subscribe(b"frames/")
            subscriber.connect(self._address)
            while not self._done.is_set():
                if subscriber.poll(100):
                    record = msgpack.unpackb(subscriber.recv_multipart()[1])
                    self.records.append((time.time(), record))

    @staticmethod
    def decoded_at(record):
        return datetime.fromisoformat(record["utc"]).timestamp()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()


def alive(processes):
    """Those that still run. A container may never reap the others."""
    living = []
    for process in processes:
        with suppress(psutil.Error):
            living += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return living


class Foveate:
    """`foveate run` with this config, in a process group of its own as a shell would start it.

    `prelude` is Python that runs first.
    """

    def __init__(self, folder, env=None, prelude="", **config):
        (folder := Path(folder).absolute()).mkdir(parents=True, exist_ok=True)
        self.out, self._log, self.seen = Path(folder, "run"), Path(folder, "said.txt"), set()
        self.cpu = CpuTimes()
        Path(folder, "config.yaml").write_text(json.dumps({"out": self.out, "device": "cpu"} | config, default=str))
        command = [sys.executable, "-c", f"{prelude}\nfrom foveate.cli.main import main; main()", "run", "config.yaml"]
        with self._log.open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = psutil.Popen(
                command, cwd=folder, env=os.environ | (env or {}), start_new_session=True, **streams
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.family()
        for process in alive(self.seen):
            with suppress(psutil.Error):
                if "foveate.graph.driver_main" not in process.cmdline():  # It has Ray's folder to remove.
                    process.kill()
        self.process.wait()

    def family(self):
        """The command and all its processes. `seen` keeps every one that was ever listed."""
        family = []
        with suppress(psutil.Error):
            family = alive([self.process, *self.process.children(recursive=True)])
        self.seen.update(family)
        return family

    def cpu_s(self):
        """The CPU time of all its processes so far."""
        return self.cpu.read(self.family())

    def actor(self, kind):
        """The newest process that has this kind of actor, or None."""
        found = []
        for process in self.family():
            with suppress(psutil.Error):
                found += [process] * "".join(process.cmdline()).lower().startswith(f"ray::{kind}")
        return max(found, key=psutil.Process.create_time, default=None)

    def said(self):
        return self._log.read_text(errors="replace")

    def lines(self, name):
        return [line for path in parts(self.out, f"{name}.jsonl") for line in read_lines(path)]

    def summary(self):
        return json.loads((self.out / "summary.json").read_bytes())

    def until(self, condition, seconds=60):
        """As `wait_for`, but it fails at once, with what the command said, if that has ended."""

        def met():
            ended, result = self.process.poll() is not None, condition()
            assert result or not ended, self.said()
            return result or time.sleep(0.1)

        return wait_for(met, seconds)

    def stop(self, number=signal.SIGINT):
        """Signal the whole group, as a terminal does. Returns the exit status and the seconds that it took."""
        self.family()
        began = time.monotonic()
        os.killpg(self.process.pid, number)
        return self.process.wait(60), time.monotonic() - began


def unended(events):
    """The visits that break the rule: one start, then one end, and an id that no other track of the camera has."""
    visits = {}
    for event in events:
        if event["event"] in ("start", "end", "sighting"):
            visits.setdefault((event["camera"], event["id"]), []).append(event["event"])
    return {key: kinds for key, kinds in visits.items() if kinds not in (["start", "end"], ["sighting"])}
