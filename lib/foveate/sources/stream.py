"""One connection to a live source, and why it failed. Unlike FFmpeg's own messages, these never hold a secret."""

import errno
import ipaddress
import math
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Generator, Iterator
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import av
import psutil

from foveate.errors import LoginError, SourceError
from foveate.machine import cores
from foveate.settings import Camera
from foveate.sources.activity import Activity
from foveate.sources.address import HIDDEN, is_url, with_login
from foveate.sources.challenge import unanswerable_digest
from foveate.sources.clips import Parameters
from foveate.sources.decoding import Decoder, codec_of, open_input, packets, pixel_aspect_of, video_stream
from foveate.sources.info import Tally
from foveate.sources.ring import Coded, Player, Ring
from foveate.sources.skimming import Skimmer
from foveate.sources.telemetry.klv import is_klv
from foveate.sources.timing import Backlog, PacketClock
from foveate.tls import authorities_file, client_context

TIMEOUT_S = 5.0
"""For opening, and for each packet of video."""
_SEGMENT_S = 15.0
"""HLS is silent from one segment to the next."""
_KEY_FRAME_S = 30.0
SNAPSHOT_FPS = 2.0
"""How often an address that gives single pictures is asked, unless `fps` is set."""
LEAP_S = 2.0
"""A timestamp that gains this much on the clock in one step has jumped."""
CATCH_UP_S = 0.25
"""A picture that is older than this was held back, as by `min_stay`."""
FAR_BEHIND_S = 1.5
DRIFT = 0.002
"""The fastest that a camera's clock is taken to fall behind this machine's."""
CORES = threading.Semaphore(cores())
"""Each camera has a thread, but only one for each core decodes at a time. Dozens of busy threads would starve the one
that hands over their frames and sheds the overload, and the process would be restarted as hung, again and again."""
_ACCEPT_S = 2
"""A listener comes back this often, to see whether it was closed."""
_PROTOCOLS = "rtsp,rtsps,rtmp,rtmps,rtp,srtp,udp,tcp,tls,http,https,httpproxy,crypto"
"""Without `file`: a server's playlist must not name files on this machine."""
_UNSTAMPED = ("mpjpeg", "mjpeg", "image2", "h264", "hevc")
"""These and piped pictures carry no timestamps, and FFmpeg makes up 25 a second."""
_LOCAL_HOST = re.compile(r"[^.]*|.*[.:]\d+|.*\.(local|localhost|localdomain|lan|home|corp|internal|arpa)")
"""Addresses and names for which no public authority gives a camera a certificate."""
_NO_ROUTE = errno.ENETUNREACH, errno.EHOSTUNREACH
_REJECTED = "the user, password or token was not accepted: check them"
_REFUSED = (
    "the server refused it, and RTMP does not say why: check the user and password, the host's name and the path, "
    "and that the stream is being published"
)


def verifies(camera: Camera) -> bool:
    """Whether the server must show a trusted certificate before it gets the login. FFmpeg would not ask."""
    url = urlsplit(camera.source)
    public = not _LOCAL_HOST.fullmatch((url.hostname or "").rstrip("."))
    return url.scheme in ("rtsps", "rtmps", "https") and (public if camera.verify_tls is None else camera.verify_tls)


def listens(camera: Camera) -> bool:
    return camera.source.startswith("rtmp://") and (camera.listen or urlsplit(camera.source).hostname == "0.0.0.0")


def push_addresses(camera: Camera) -> list[str]:
    """What to type into a drone's controller: one address for each network that this camera listens on."""
    if not listens(camera):
        return []
    url = urlsplit(camera.source)
    path = url.path.replace(HIDDEN, "drone") if url.path.strip("/") else "/live"  # Any stream key is accepted.
    if url.hostname != "0.0.0.0":
        return [f"rtmp://{url.netloc}{path}"]
    hosts = [host for host in own_hosts() if not _is_loopback(host)]
    return [f"rtmp://{host}:{url.port or 1935}{path}" for host in hosts or ["127.0.0.1"]]


class Picture(NamedTuple):
    decoded: av.VideoFrame
    time_s: float
    """On its connection's own clock."""
    age_s: float = 0.0
    """How long ago it arrived, if it was held back."""


class Connection:
    """Iterating connects, and yields each picture. It raises SourceError when the stream ends or `closed` is true."""

    def __init__(
        self,
        camera: Camera,
        threads: int,
        closed: Callable[[], bool],
        skipped: Callable[[float], Any] = id,
        warn: Callable[[str], object] = id,
        tally: Tally | None = None,
        activity: Activity | None = None,
    ):
        """`skipped` gets the duration of each picture that overload leaves out. `activity` is for `min_stay`."""
        self._camera, self._threads, self._closed, self._skipped = camera, threads, closed, skipped
        self._warn, self._tally, self._activity = warn, tally or Tally(), activity
        self._url = camera.secret_url.get_secret_value() if camera.secret_url else camera.source
        hls = urlsplit(self._url).path.lower().endswith(".m3u8")
        self._timeout_s = max(_SEGMENT_S if hls else TIMEOUT_S, 2 / camera.fps)
        self._frozen = f"the stream froze: no picture for {self._timeout_s:g} s"
        self.codec: str | None = None
        """None until it has connected."""
        self.parameters: Parameters | None = None
        self.backlog, self.ring, self._clock = Backlog(), Ring(), PacketClock()
        self.arrived_at = time.monotonic()
        self.busy = False
        """Whether it is at work on a packet, and so is not waiting for the next."""
        self.epoch = math.inf
        """The moment, by `time.monotonic`, at which a packet of time 0 would have arrived if nothing held it up."""
        self.small = False
        """Waiting for one of `CORES` takes longer than decoding its pictures, so it does only when it is far behind."""
        self.quick = False
        """Whether to open it without decoding a picture."""
        self.stands_by: Callable[[], bool] = lambda: False
        """While this is true, packets are only put into the ring."""
        self.doze_s: Callable[[], float] = lambda: 0.0
        """How long it may now leave packets to pile up. Waking for each one costs as much as reading it."""
        self.pixel_aspect: Callable[[], float] = lambda: 1.0
        self.take_klv: Callable[[float, bytes], None] = lambda time_s, data: None
        """It gets each packet of KLV, with its time on the pictures' clock."""
        self.login_worked = False
        """Whether the login worked before. A refusal with no reason then does not count as a rejected login."""
        self.in_bursts = False
        """Its pictures come a segment at a time, faster than they were taken."""

    def __iter__(self) -> Generator[Picture]:
        fault = None
        while fault is None:
            began, count = time.monotonic(), 0
            try:
                with self._open() as container:
                    stream = video_stream(container, self._threads, at_once=True)
                    kind = container.format.name
                    stamped = kind not in _UNSTAMPED and not kind.endswith("_pipe")
                    self.codec, self.in_bursts = codec_of(stream), stamped and self._camera.source.startswith("http")
                    for picture in self._pictures(container, stream, stamped):
                        count += 1
                        self._tally.decoded += 1
                        yield picture
            except av.FFmpegError as error:
                fault = self._explain(error, time.monotonic() - began)
            else:
                if count != 1 or stamped or not self._await_snapshot(began):
                    fault = "the stream ended"
        login = fault == _REJECTED or (fault.startswith(_REFUSED) and not self.login_worked)
        if fault == _REJECTED and (digest := unanswerable_digest(self._url, self._tls(), TIMEOUT_S)):
            fault = (
                f"it asks for {digest} digest authentication, and FFmpeg can answer only MD5: "
                "in the camera's security settings, set the digest algorithm to MD5 alone"
            )
        # Outside `except`, so that FFmpeg's error, with its URL, is not chained to it.
        raise (LoginError if login else SourceError)(fault)

    def played(self, closed: threading.Event) -> Iterator[Picture]:
        """Its pictures, with bursts played out, a little fast so as to catch up. Most would be dropped otherwise."""
        due, last_s = -math.inf, 0.0
        for picture in self:
            if self.in_bursts and picture.age_s <= CATCH_UP_S:
                due = max(due + 0.95 * (picture.time_s - last_s), time.monotonic() - 0.1)
                closed.wait(due - time.monotonic())
            last_s = picture.time_s
            yield picture

    def _await_snapshot(self, last_at: float) -> bool:
        """Waits until the next single picture is due. Returns False if it was closed meanwhile."""
        self.codec = None
        due = last_at + 1 / (self._camera.file_fps or SNAPSHOT_FPS)
        while (left_s := due - time.monotonic()) > 0 and not self._closed():
            time.sleep(min(left_s, 0.1))
        return not self._closed()

    def _tls(self) -> ssl.SSLContext:
        context = client_context()
        if not verifies(self._camera):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def _open(self) -> av.container.InputContainer:
        camera = self._camera
        # Probe briefly, and don't let FFmpeg hold packets back to work out missing timestamps.
        options = {"analyzeduration": "100000", "fpsprobesize": "0", "fflags": "-genpts"}
        timeout = (TIMEOUT_S + (_ACCEPT_S if listens(camera) else 0), self._timeout_s)
        if not is_url(camera.source):
            return open_input(camera.source, options, camera.hardware_decode, format="v4l2", timeout=timeout)
        url = self._url
        scheme, host = urlsplit(url).scheme, urlsplit(url).hostname or ""
        options["protocol_whitelist"] = _PROTOCOLS
        if listens(camera):
            options |= {"rtmp_listen": "1", "timeout": str(_ACCEPT_S)}
        elif scheme == "udp":
            options |= {"overrun_nonfatal": "1", "buffer_size": str(4 << 20)}
            if _is_loopback(host) or host in own_hosts():  # FFmpeg would listen on every interface.
                options["localaddr"] = host
        else:
            url = with_login(url, camera.user, camera.password.get_secret_value() if camera.password else None)
            options |= {"rtsp_transport": "tcp", "allowed_media_types": "video"} if "rtsp" in scheme else {}
            options |= {"live_start_index": "-1", "tcp_nodelay": "1", "tls_verify": str(int(verifies(camera)))}
            if verifies(camera):
                options["ca_file"] = authorities_file()
        return open_input(url, options, camera.hardware_decode, self.quick, timeout=timeout)

    def _pictures(self, container: Any, stream: av.VideoStream, stamped: bool) -> Iterator[Picture]:
        decoder = Decoder(stream.cctx)
        skimmer = Skimmer(Player(decoder, stamped), self.ring, self._activity, self._warn)
        self.parameters, tick_s = self.parameters or Parameters.of(stream, stamped), float(stream.time_base or 0)
        self.pixel_aspect = cache(partial(pixel_aspect_of, stream, self._camera, self._warn))
        busy_s, decoding_s, held = 0.0, None, False
        packet_at = picture_at = time.monotonic()
        # All streams: sound alone would keep FFmpeg's timeout from ever noticing that the picture froze.
        for packet in packets(container):
            now = time.monotonic()
            if self._closed():
                return
            # At its timeout FFmpeg first gives the packet that its parser held back, and would then wait again.
            if now - packet_at - busy_s > self._timeout_s:
                raise SourceError(self._frozen)
            if packet.stream is not stream:
                if is_klv(packet.stream):
                    stamp_s = None if packet.pts is None else float(packet.pts * packet.time_base)
                    self.take_klv(self._clock.near(stamp_s, LEAP_S), bytes(packet))
                continue
            if now - picture_at > _KEY_FRAME_S + self._timeout_s:
                raise SourceError("it sends video that can't be decoded, or no key frames: check its encoder settings")
            step_s, pts, dts = now - packet_at - busy_s, packet.pts, packet.dts  # The wait for this packet.
            if stamped and dts is not None:
                last_s, decoding_s = decoding_s, dts * tick_s
                step_s = step_s if last_s is None or not 0 < decoding_s - last_s < LEAP_S else decoding_s - last_s
            stamp_s = pts * tick_s if stamped and pts is not None else None
            coded = Coded(packet, self._timed(stamp_s, now, pts != dts or decoder.reorders or self.quick))
            self._tally.frames += 1
            self.busy = True
            skips = self.backlog.skips(busy_s, step_s, packet.is_keyframe)
            at_once = self._camera.hardware_decode or (self.small and self.backlog.behind_s < FAR_BEHIND_S)
            decoder.turns = None if at_once else CORES
            if standing_by := self.stands_by():
                picture_at = now if packet.is_keyframe else picture_at
            elif skips:
                self._skipped(step_s)
            coded.wanted, caught_up = not (skips or standing_by), False
            for picture, own in skimmer.decode(coded):
                age_s = self._clock.latest_s - own.time_s + time.monotonic() - now if held else 0.0
                picture_at, caught_up = now, caught_up or age_s > CATCH_UP_S
                yield Picture(picture, own.time_s, age_s)
            held, packet_at = self._activity is not None or not coded.wanted, time.monotonic()
            # Going back to the last key frame takes a moment, and is no sign that the machine is too slow.
            packet_at, busy_s = (packet_at, 0.0) if caught_up else (now, packet_at - now)
            # Once what piled up in the last doze has been read, the next packet is still on its way.
            if now - self.epoch - self._clock.latest_s < step_s and (doze_s := self.doze_s()):
                time.sleep(doze_s)
            self.busy = False

    def _timed(self, stamp_s: float | None, now: float, reorders: bool) -> float:
        """The time of a packet that has just arrived."""
        waited_s, self.arrived_at = now - self.arrived_at, now
        time_s = self._clock.advance(stamp_s, waited_s, waited_s + LEAP_S, reorders)
        self.epoch = min(self.epoch + DRIFT * waited_s, now - self._clock.latest_s)
        return time_s

    def _explain(self, error: av.FFmpegError, lasted_s: float) -> str:
        silent = isinstance(error, av.ExitError | TimeoutError)
        if self.codec:
            return self._frozen if silent else f"the connection was lost: {error.strerror}"
        silent |= lasted_s >= TIMEOUT_S  # RTSP reports its timeout as invalid data.
        if silent and listens(self._camera):
            return f"waiting for a push to {' or '.join(push_addresses(self._camera))}"
        if silent and self._camera.source.startswith("udp"):
            return f"nothing arrived in {TIMEOUT_S:g} s: check where the camera sends its stream, and the firewall"
        if silent:
            return f"no answer in {TIMEOUT_S:g} s: check that the camera is on, and its address and port"
        if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            if self._camera.password or self._camera.secret_url:
                return _REJECTED
            return "it asks for a user and password: set `user` and `password`"
        if isinstance(error, av.HTTPNotFoundError | av.HTTPBadRequestError):
            return "the server has no stream at this path: check the path, and that the stream is being published"
        if isinstance(error, ConnectionRefusedError):
            return "the connection was refused: check the port, and that the camera's streaming is switched on"
        if isinstance(error, av.InvalidDataError):
            return "what answers is not a video stream: check the scheme, port and path"
        if listens(self._camera) or not self._camera.source.startswith(("rt", "http")):
            return f"it can't be opened: {error.strerror}"
        # FFmpeg has one code for a name that does not resolve, a bad certificate and any refusal by an RTMP server.
        trust = ". If it signs its own certificate, set `verify_tls: false`" * verifies(self._camera)
        has_login = self._camera.password or urlsplit(self._camera.source).query
        if self._camera.source.startswith("rtmp") and has_login and error.errno not in _NO_ROUTE:
            return _REFUSED + trust
        return f"it can't be opened ({error.strerror}): check the host's name, the path and the login{trust}"


def own_hosts() -> list[str]:
    return [one.address for card in psutil.net_if_addrs().values() for one in card if one.family == socket.AF_INET]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
