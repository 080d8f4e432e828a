import io
import os
import signal
import socket
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from io import BytesIO
from socketserver import StreamRequestHandler, TCPServer

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from foveate.errors import SourceError
from foveate.settings import Camera
from foveate.sources import link, live, stream
from foveate.sources.live import QUEUE_FRAMES, LiveSource
from foveate.sources.probe import probe
from foveate.sources.stream import push_addresses
from tests.servers import PASSWORD, USER, MediaServer, ffmpeg, free_port, publish, wait_for
from tests.sources.recordings import record


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")

    def clip(rate=10, size="160x120", codec="libx264", *options):
        path = folder / f"{rate}-{size}-{codec}-{len(options)}.mp4"
        source = ["-f", "lavfi", "-i", f"testsrc2={size}:r={rate}:d=10"]
        return path if path.exists() else ffmpeg(*source, *options, "-c:v", codec, "-g", rate // 2, "-bf", 0, path)

    return clip


@pytest.fixture(scope="module")
def server(tmp_path_factory, clip):
    with (
        MediaServer(tmp_path_factory.mktemp("server")) as server,
        publish(clip(), server.url("ten")),
        publish(clip(30), server.url("private")),
    ):
        server.wait_until_published("ten")
        server.wait_until_published("private")
        yield server


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(stream, "TIMEOUT_S", 1.0)


class Watched(LiveSource):
    """A source that keeps all that polling it has given."""

    def __init__(self, url, index=0, time_s=0.0, **settings):
        self.frames, self.changes, self.dropped = [], [], 0
        super().__init__(Camera(source=url, **settings), index=index, time_s=time_s, warn=id)

    def until(self, condition):
        def polled():
            frames, changes, dropped = self.poll()
            self.frames += frames
            self.changes += changes
            self.dropped += dropped
            return condition()

        wait_for(polled)

    def take(self, count):
        wanted = len(self.frames) + count
        self.until(lambda: len(self.frames) >= wanted)
        return self.frames[-count:]

    def reason(self):
        self.until(lambda: self.changes and self.changes[-1][0] == "down")
        return self.changes[-1][1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def steps_s(frames):
    return np.diff([frame.time_s for frame in frames])


@pytest.mark.parametrize("protocol", ["rtsp", "rtmp", "hls"])
def test_a_camera_at_the_wanted_rate_loses_no_frame(server, protocol):
    with Watched(server.url("ten", protocol), index=70, time_s=7.0) as source:
        first = source.take(8)[-1]  # Past the burst that probing leaves.
        dropped, frames = source.dropped, source.take(15)
    assert source.changes[-1] == ("up", None)
    assert 70 < first.index < 90 and first.time_s == pytest.approx(first.index / 10, abs=0.3)
    assert steps_s(frames) == pytest.approx(0.1, abs=0.002)
    assert source.dropped == dropped
    assert time.time() - frames[-1].utc_s < 1


def test_a_faster_camera_is_thinned_and_a_slow_reader_gets_the_newest_frames(server):
    with Watched(server.url("private").replace("//", f"//{USER}:{PASSWORD}@")) as source:
        frames = source.take(14)[-8:]
        assert steps_s(frames) == pytest.approx(0.1, abs=0.002)
        dropped = source.dropped
        time.sleep(1)
        newest = source.take(QUEUE_FRAMES)
    assert source.dropped - dropped == newest[0].index - frames[-1].index - 1 > 0


def test_live_frames_carry_their_cameras_pose(server):
    with Watched(server.url("ten"), pose={"lat": 46, "lon": 8, "height": 9, "yaw": 0, "pitch": -30}) as source:
        assert source.take(1)[0].pose.height_m == 9


def test_a_live_frame_knows_of_pixels_that_are_not_square(server, clip):
    squeezed = clip(10, "160x120", "libx264", "-vf", "setsar=2")
    with publish(squeezed, server.url("dvr")), Watched(server.url("dvr")) as source:
        assert source.take(1)[0].pixel_aspect == 2


def test_udp_is_received_on_loopback_alone(clip):
    port = free_port(socket.SOCK_DGRAM)
    with publish(clip(), f"udp://127.0.0.1:{port}?pkt_size=1316"), Watched(f"udp://@127.0.0.1:{port}") as source:
        assert steps_s(source.take(10)[-5:]) == pytest.approx(0.1, abs=0.002)
        assert [c.laddr.ip for c in psutil.Process().net_connections("udp") if c.laddr.port == port] == ["127.0.0.1"]


def test_mjpeg_has_no_timestamps_so_it_is_timed_by_its_arrival(clip):
    url = f"http://127.0.0.1:{free_port()}/video"
    with publish(clip(10, "160x120", "mjpeg"), url, "-listen", 1), Watched(url) as source:
        frames = source.take(14)[-10:]
    assert steps_s(frames).mean() == pytest.approx(0.1, abs=0.03)
    assert frames[0].full_range


def test_a_controller_can_push_to_the_address_shown_and_push_again(clip):
    url = f"rtmp://127.0.0.1:{free_port()}/live/hunter2"
    (address,) = push_addresses(Camera(source=url, listen=True))
    with Watched(url, listen=True) as source:
        assert source.reason() == f"waiting for a push to {address}"
        with publish(clip(), address):
            source.take(3)
        source.reason()
        with publish(clip(10, "320x180", "libx264", "-f", "lavfi", "-i", "sine=d=10"), address):
            assert source.take(3)[-1].size == (320, 180)
    assert "hunter2" not in address


def test_a_listener_on_every_network_shows_real_addresses():
    addresses = push_addresses(Camera(source="rtmp://0.0.0.0"))
    assert addresses and all(address.endswith(":1935/live") and "0.0.0.0" not in address for address in addresses)
    assert push_addresses(Camera(source="rtmp://127.0.0.1/live")) == []


def test_each_failure_has_its_own_message_and_none_shows_a_secret(server, capfd):
    def fault(url):
        with pytest.raises(SourceError) as raised:
            probe(Camera(source=url.replace("LOGIN", f"{USER}:hunter2#@")))
        assert raised.value.__context__ is None
        return "".join(traceback.format_exception(raised.value, limit=0))

    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(8) as pool:
        expected = {
            server.url("private").replace("//", "//LOGIN"): "password or token was not accepted",
            server.url("private"): "asks for a user and password",
            server.url("nothing?key=hunter2"): "no stream at this path",
            server.url("nothing/hunter2", "rtmp"): "check the host's name, the path and the login",
            f"rtsp://LOGIN127.0.0.1:{free_port()}/a": "connection was refused",
            f"rtsp://LOGIN127.0.0.1:{silent.getsockname()[1]}/a": "no answer in 5 s",
            f"http://LOGIN127.0.0.1:{silent.getsockname()[1]}/a": "no answer in 5 s",
            f"udp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}": "nothing arrived",
        }
        for message, said in zip(expected.values(), pool.map(fault, expected), strict=True):
            assert message in said
            assert "hunter2" not in said
    assert "hunter2" not in "".join(capfd.readouterr())


def test_probing_gives_the_codec_size_rate_and_a_frame(server, clip):
    for camera in Camera(source=server.url("private"), user=USER, password=PASSWORD), Camera(source=str(clip(30))):
        info, frame = probe(camera)
        assert (info.codec, info.size, frame.size, round(info.fps)) == ("h264", (160, 120), (160, 120), 30)


def test_time_runs_on_while_the_server_restarts_and_the_size_changes(tmp_path, clip):
    with MediaServer(tmp_path) as server, Watched(server.url("gate")) as source:
        with publish(clip(), server.url("gate")):
            before = source.take(8)[-1]
        server.stop()
        source.until(lambda: "refused" in str(source.changes[-1]))
        server.start()
        with publish(clip(10, "320x180"), server.url("gate")):
            server.wait_until_published("gate")
            back_at = time.time()
            source.until(lambda: source.frames[-1].size == (320, 180))
    after = next(frame for frame in source.frames if frame.size == (320, 180))
    assert after.utc_s - back_at < 5
    assert after.time_s - before.time_s == pytest.approx(after.utc_s - before.utc_s, abs=0.5)
    assert (steps_s(source.frames) > 0).all()
    assert [state for state, _ in source.changes].count("up") == 2


@pytest.mark.skipif(os.name == "nt", reason="it freezes the camera with SIGSTOP")
def test_a_frozen_stream_goes_down_and_comes_back(server, clip, impatient):
    with publish(clip(), server.url("yard")) as camera, Watched(server.url("yard")) as source:
        source.take(3)
        camera.process.send_signal(signal.SIGSTOP)
        assert "froze" in source.reason()
        camera.process.send_signal(signal.SIGCONT)
        source.until(lambda: source.changes[-1] == ("up", None))


def test_sound_does_not_hide_a_frozen_picture(tmp_path, impatient):
    inputs = ["-f", "lavfi", "-i", "testsrc2=160x120:r=10:d=2", "-f", "lavfi", "-i", "sine=d=30"]
    video, url = ffmpeg(*inputs, "-g", 5, tmp_path / "a.mp4"), f"udp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    with publish(video, url, "-max_interleave_delta", 1), Watched(url) as source:
        source.take(1)
        assert "froze" in source.reason()


def test_a_decoder_that_is_too_slow_skips_ahead_and_counts_it(server, monkeypatch):
    convert = live.Converter()
    monkeypatch.setattr(live, "Converter", lambda: lambda *a, **k: time.sleep(0.35) or convert(*a, **k))
    with Watched(server.url("ten")) as source:
        source.until(lambda: source.frames and steps_s(source.frames).max(initial=0) > 0.5)
    assert source.dropped >= 4


@pytest.mark.parametrize("protocol", ["rtsp", "rtmp"])
def test_only_a_rejected_login_is_tried_seldom_so_that_the_account_is_not_locked(server, monkeypatch, protocol):
    tried, connect = [], live.Connection
    monkeypatch.setattr(live, "Connection", lambda camera, *more: tried.append(camera.user) or connect(camera, *more))
    monkeypatch.setattr(link, "_LONGEST_RETRY_S", 0.25)
    private, absent = server.url("private", protocol), server.url("absent", protocol)
    with Watched(private, user=USER, password="wrong") as locked, Watched(absent):
        assert {"rtsp": "not accepted", "rtmp": "check the user and password"}[protocol] in locked.reason()
        others = tried.count(None)
        wait_for(lambda: tried.count(None) > others + 4)
    assert tried.count(USER) == 1


@pytest.mark.parametrize("protocol", ["rtsp", "rtmp"])
def test_a_clip_holds_the_cameras_own_pictures_from_before_it_was_asked_for(server, protocol):
    with Watched(server.url("ten", protocol), alerts={"any": {"clip": True}}) as source:
        moment = source.take(12)[-1]
        source.clips.ask("one", (moment.time_s - 0.6, moment.time_s + 0.4))
        assert not source.finished_clips()
        clips = {}
        source.until(lambda: clips.update(source.finished_clips()) or clips)
    with av.open(io.BytesIO(clips["one"])) as container:
        pictures = list(container.decode(video=0))
    (at,) = (one.time for one in pictures if (one.to_ndarray()[:120] == moment.luma).all())
    assert 0.55 < at < 1.15  # It starts at a key frame, and there are two a second.
    assert pictures[-1].time - at == pytest.approx(0.4, abs=0.11)


def test_reconnecting_leaks_nothing_and_closing_is_quick(server, monkeypatch):
    def readers():
        return [thread for thread in threading.enumerate() if thread.name.startswith("live ")]

    monkeypatch.setattr(link, "_FIRST_RETRY_S", 0.001)
    monkeypatch.setattr(link, "_LONGEST_RETRY_S", 0.001)
    wait_for(lambda: not readers())
    process, attempts = psutil.Process(), lambda: server.log.read_text().count("'absent'")
    held = len(process.net_connections("all")), process.num_threads()
    with closing(LiveSource(Camera(source=server.url("absent")))) as failing, Watched(server.url("ten")) as working:
        wait_for(lambda: attempts() > 50)
        working.take(1)
        started = time.monotonic()
    assert time.monotonic() - started < 0.2
    assert len(failing.poll()[1]) == 1
    wait_for(lambda: len(process.net_connections("all")) <= held[0] and process.num_threads() <= held[1], 3)


@pytest.mark.parametrize(
    ("source", "verified"),
    [
        *((source, True) for source in ("https://cams.example.com/a", "RTSPS://nvr.example.org.:322", "rtmps://a.tv")),
        *((f"rtsps://{host}/a", False) for host in ("192.168.1.4", "[fd00::a]", "nvr", "Gate.local", "a.home.arpa")),
        ("rtsp://cams.example.com/a", False),
    ],
)
def test_a_name_on_the_internet_must_show_a_trusted_certificate(source, verified):
    assert stream.verifies(Camera(source=source)) is verified
    assert not stream.verifies(Camera(source=source, verify_tls=False))


def test_a_certificate_that_is_checked_must_come_from_a_trusted_authority(tmp_path, clip, monkeypatch):
    with MediaServer(tmp_path, tls=True) as server, publish(clip(), server.url("ten")):
        server.wait_until_published("ten")
        source = server.url("ten", "rtsps").replace("127.0.0.1", "localhost")
        assert probe(Camera(source=source))[0].size == (160, 120)
        with pytest.raises(SourceError, match="verify_tls: false"):
            probe(Camera(source=source, verify_tls=True))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert probe(Camera(source=source, verify_tls=True))[0].size == (160, 120)


@contextmanager
def answering(status, headers, body=b""):
    """A camera that gives every request this answer. Yields its HOST:PORT."""

    class Camera(StreamRequestHandler):
        def handle(self):
            while request := b"".join(iter(lambda: self.rfile.readline().strip(b"\n") or b"\r", b"\r")).decode():
                echoed = [line for line in request.split("\r") if line.startswith("CSeq")]
                lines = [status, *echoed, *headers, f"Content-Length: {len(body)}", "", ""]
                self.wfile.write("\r\n".join(lines).encode() + body)

    with TCPServer(("127.0.0.1", 0), Camera) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield "{}:{}".format(*server.server_address)
        finally:
            server.shutdown()


@pytest.mark.parametrize(("kind", "path"), [("jpeg", "snapshot.jpg"), ("jpeg", "snap.cgi?ch=1"), ("png", "picture")])
def test_an_address_that_gives_single_pictures_is_polled(kind, path):
    Image.effect_noise((64, 48), 30).convert("RGB").save(picture := BytesIO(), kind)
    with answering("HTTP/1.1 200 OK", [f"Content-Type: image/{kind}"], picture.getvalue()) as address:
        with Watched(f"http://{address}/{path}", fps=8) as source:
            frames = source.take(6)
        assert source.changes == [("up", None)]
        assert 0.12 <= steps_s(frames).mean() < 0.3
        assert probe(Camera(source=f"http://{address}/{path}", fps=50))[0].size == (64, 48)


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
@pytest.mark.parametrize(
    ("algorithms", "said"),
    [(["SHA-256"], "asks for SHA-256"), (["MD5", "SHA-256"], "asks for SHA-256"), (["SHA-256", "MD5"], "not accepted")],
)
def test_a_digest_that_ffmpeg_cannot_answer_is_not_called_a_wrong_password(scheme, algorithms, said):
    challenges = [f'WWW-Authenticate: Digest realm="a", nonce="b", algorithm="{name}"' for name in algorithms]
    version = "RTSP/1.0" if scheme == "rtsp" else "HTTP/1.1"
    with answering(f"{version} 401 Unauthorized", challenges) as address, pytest.raises(SourceError, match=said):
        probe(Camera(source=f"{scheme}://admin:hunter2@{address}/main"))


def test_min_stay_works_live_and_loses_no_frame_of_the_arrival(server, tmp_path):
    video = record(tmp_path / "a.mp4", 12, (6.3, 12), g="10")
    with publish(video, server.url("quiet")), Watched(server.url("quiet"), min_stay=1) as source:
        source.until(lambda: source.frames and source.frames[-1].luma[70:118, 100:118].mean() < 50)
    seen = [frame.luma[75:115, :118].min() < 50 for frame in source.frames]
    arrival = seen.index(True)
    assert source.frames[arrival].luma[70:118, :18].mean() < 50
    assert steps_s(source.frames[arrival - 3 :]) == pytest.approx(0.1, abs=0.002)
    assert steps_s(source.frames[: arrival - 2])[-1] == pytest.approx(1, abs=0.002)
    recent = source.frames[arrival - 4 :]
    assert np.diff([frame.utc_s for frame in recent]) == pytest.approx(steps_s(recent), abs=0.25)
    assert source.tally.decoded < source.tally.frames - 15
