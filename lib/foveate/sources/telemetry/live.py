"""The poses of a live camera: fixed in the config, in its stream as KLV, or sent by MAVLink or ZeroMQ."""

import functools
import importlib.util
import math
import re
import threading
import time
from bisect import insort
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgpack
import zmq

from foveate.errors import UsageError
from foveate.pose import Pose, is_fix
from foveate.sources.telemetry import klv
from foveate.sources.telemetry.readings import Reading, Warn, completed, fixed_pose, reading_at
from foveate.sources.telemetry.udp import Listener

if TYPE_CHECKING:
    from foveate.settings import Camera

REACH_S = 2.0
"""A pose holds for this long."""
LAG_S = 0.5
"""A frame is stamped when it is decoded, which is about this long after it was taken."""
PATIENCE_S = 5.0
KEPT = 2000
MAX_MESSAGE_BYTES = 65536
_OPTIONAL = ("height", "yaw", "pitch", "roll", "hfov", "altitude")
_NO_TELEMETRY = (
    "live video carries no telemetry, so finds get the camera's name, UTC and video time but no position; "
    "to place them, set `poses` or `pose`"
)
_ZEROMQ = re.compile(r"tcp://[\w.:\[\]-]+:\d+|ipc://.+")
_MAVLINK = re.compile(r"mavlink://([\w.-]+|\[[\w:]+\]):(\d{1,5})/?(?:\?system=(\d{1,3}))?", re.IGNORECASE)


def check_address(poses: str) -> None:
    """Raises UsageError unless poses can be read from this address."""
    if _ZEROMQ.fullmatch(poses.strip()):
        return
    mavlink = _MAVLINK.fullmatch(poses.strip())
    if not (mavlink and 0 < int(mavlink[2]) < 2**16 and 0 < int(mavlink[3] or 1) < 2**8):
        raise UsageError(
            f"poses: {poses} is not a MAVLink or ZeroMQ address: write it like mavlink://0.0.0.0:14550, "
            "mavlink://0.0.0.0:14550?system=2 or tcp://127.0.0.1:5557"
        )
    if importlib.util.find_spec("pymavlink") is None:
        raise UsageError(f"poses: {poses} needs pymavlink: run `pip install 'foveate[mavlink]'`.")


class LivePoses:
    """Call it with a frame's Unix time to get its pose. It never blocks: each call reads the messages that came.

    The constructor raises UsageError if `camera.poses` is not a valid address.
    """

    def __init__(self, camera: "Camera", warn: Warn) -> None:
        self._camera, self._warn = camera, functools.cache(lambda message: warn(f"{camera.source}: {message}"))
        self._fixed = completed(Reading(0, fixed_pose(camera)), camera, self._warn)
        self._readings: list[Reading] = []
        self._posed_s: float | None = None
        self._lock = threading.Lock()
        self._socket: zmq.Socket[bytes] | None = None
        self._listener: Listener | None = None
        self._home: Pose | None = None
        self._klv, self._had_klv = klv.Parser(), False
        if camera.poses and not camera.pose:
            check_address(camera.poses)
            if mavlink := _MAVLINK.fullmatch(camera.poses.strip()):
                self._listen(mavlink[1].strip("[]"), int(mavlink[2]), int(mavlink[3]) if mavlink[3] else None)
            else:
                self._subscribe(camera.poses.strip())
        elif not camera.pose and camera.source.lower().startswith("rtmp"):  # as a drone's controller pushes it
            self._warn(_NO_TELEMETRY)

    def __call__(self, utc_s: float, stream_s: float = 0.0) -> Pose | None:
        """`stream_s` is the frame's time on its connection's own clock, by which KLV is timed."""
        if self._camera.pose:
            return self._fixed
        reading = self._sent_at(utc_s) if self._camera.poses else reading_at(self._klv.readings, stream_s, REACH_S)
        if (reading and reading.pose) or self._posed_s is None:
            self._posed_s = utc_s
        elif utc_s - self._posed_s > PATIENCE_S and not (reading and self._camera.poses):
            self._tell_silence()
        return reading and completed(reading, self._camera, self._warn, first=self._home)

    def new_stream(self) -> Callable[[float, bytes], None]:
        """For each new connection, whose clock starts anew. Returns what takes its timed KLV packets."""
        self._klv = klv.Parser()
        return self._take_klv

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        with self._lock:
            if self._socket is not None:
                self._socket.context.destroy(0)
                self._socket = None

    def _take_klv(self, stream_s: float, data: bytes) -> None:
        self._had_klv = True
        self._klv.take(stream_s, data)
        del self._klv.readings[:-KEPT]

    def _sent_at(self, utc_s: float) -> Reading | None:
        with self._lock:
            for _ in range(KEPT):
                if self._socket is None or not self._socket.poll(0):
                    break
                self._take(self._socket.recv_multipart()[-1])
            return reading_at(self._readings, utc_s, REACH_S, LAG_S)

    def _tell_silence(self) -> None:
        camera = self._camera
        if camera.poses:
            stopped = "the poses have stopped" + (", or their `time` is not Unix time" if self._socket else "")
            self._tell(f"{stopped if self._readings else 'no pose has come'}, so finds get no position")
        elif self._had_klv:
            self._warn("its KLV has stopped or holds no GPS position, so finds get no position")
        elif camera.lens != "fisheye" and (camera.pitch is not None or camera.hfov is not None):
            self._warn(_NO_TELEMETRY)  # A site's hundred cameras, which set neither, should not each be warned about.

    def _tell(self, message: str) -> None:
        self._warn(f"{self._camera.poses}: {message}")

    def _listen(self, host: str, port: int, system: int | None) -> None:
        from foveate.sources.telemetry.mavlink import Drone  # pymavlink is an extra.

        drone = Drone(system, self._tell)

        def take(datagram: bytes) -> None:
            for reading in drone.readings(datagram, time.time()):
                with self._lock:
                    self._home = drone.home
                    self._add(reading)

        self._listener = Listener(host, port, system is not None, take, self._tell)

    def _subscribe(self, address: str) -> None:
        self._socket = zmq.Context().socket(zmq.SUB)
        self._socket.maxmsgsize, self._socket.ipv6 = MAX_MESSAGE_BYTES, "[" in address
        self._socket.subscribe(b"")
        try:
            self._socket.connect(address)
        except zmq.ZMQError:
            self.close()
            raise UsageError(f"poses: {address} is not a ZeroMQ address: write it like tcp://127.0.0.1:5557") from None

    def _take(self, message: bytes) -> None:
        try:
            reading = _reading(message)
        except (ValueError, TypeError, KeyError):
            self._tell("a pose was left out: send a msgpack map of numbers with time, lat, lon")
        else:
            self._add(reading)

    def _add(self, reading: Reading) -> None:
        if reading.pose is None:
            self._warn("some poses have no GPS fix, so those frames get no position")
        insort(self._readings, reading, key=lambda each: each.time_s)
        if len(self._readings) > KEPT:
            # Drop from the end that is further from this one, or a wrong clock's poses would crowd out all others.
            first, last = self._readings[0].time_s, self._readings[-1].time_s
            del self._readings[0 if reading.time_s - first >= last - reading.time_s else -1]


def _reading(message: bytes) -> Reading:
    fields = msgpack.unpackb(message)
    time_s, lat, lon = (float(fields[name]) for name in ("time", "lat", "lon"))
    if not math.isfinite(time_s):
        raise ValueError(time_s)
    # Autopilots send NaN for what they don't know.
    numbers = (math.nan if fields.get(name) is None else float(fields[name]) for name in _OPTIONAL)
    height_m, yaw_deg, pitch_deg, roll_deg, hfov_deg, altitude_m = (n if abs(n) < 1e6 else None for n in numbers)
    pose = Pose(lat, lon, height_m, yaw_deg, pitch_deg, roll_deg or 0, hfov_deg, altitude_m=altitude_m)
    return Reading(time_s, pose if is_fix(lat, lon) else None)
