"""A simulated drone that sends MAVLink by UDP to a port on loopback, as a ground station forwards it.

with SimulatedDrone(port, lambda: Pose(46.5, 8.0, 60, yaw_deg=90, pitch_deg=-90, hfov_deg=70)):
    ...  # a camera with `poses: mavlink://127.0.0.1:PORT` now has that pose
"""

import math
import socket
import threading
import time

from pymavlink.dialects.v20 import common
from scipy.spatial.transform import Rotation

TAKEOFF_ALTITUDE_M = 400


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def packed(message, system=1, component=common.MAV_COMP_ID_AUTOPILOT1, version_1=False):
    return message.pack(common.MAVLink(None, system, component), force_mavlink1=version_1)


def position(pose, heading_deg, since_boot_s=0.0):
    place, height_mm = (round(pose.lat * 1e7), round(pose.lon * 1e7)), round(pose.height_m * 1000)
    heights = TAKEOFF_ALTITUDE_M * 1000 + height_mm, height_mm
    heading = 0xFFFF if heading_deg is None else round(heading_deg * 100) % 36000
    return common.MAVLink_global_position_int_message(round(since_boot_s * 1000), *place, *heights, 0, 0, 0, heading)


def gimbal(yaw_deg, pitch_deg, roll_deg=0, flags=common.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME):
    q = Rotation.from_euler("ZYX", [yaw_deg, pitch_deg, roll_deg], degrees=True).as_quat(scalar_first=True)
    return common.MAVLink_gimbal_device_attitude_status_message(0, 0, 0, flags, q, 0, 0, 0, 0, math.nan, math.nan)


def field_of_view(hfov_deg):
    return common.MAVLink_camera_fov_status_message(0, *[2**31 - 1] * 6, [1, 0, 0, 0], hfov_deg, math.nan)


class SimulatedDrone:
    """Inside `with`, it sends `pose_now()` ten times a second, unless that is None. Or call `send` yourself."""

    def __init__(self, port, pose_now=lambda: None, system=1):
        self._port, self._pose_now, self._system = port, pose_now, system
        self._booted_at, self._landed = time.monotonic(), threading.Event()
        self._thread = threading.Thread(target=self._fly, daemon=True)

    def send(self, pose):
        """The drone heads the way that its camera does. An `hfov_deg` of None is not sent."""
        parts = [(gimbal(0, pose.pitch_deg, pose.roll_deg), common.MAV_COMP_ID_GIMBAL)]
        if pose.hfov_deg:
            parts.append((field_of_view(pose.hfov_deg), common.MAV_COMP_ID_CAMERA))
        parts.append((position(pose, pose.yaw_deg, time.monotonic() - self._booted_at), common.MAV_COMP_ID_AUTOPILOT1))
        with socket.socket(type=socket.SOCK_DGRAM) as radio:
            radio.bind(("127.0.0.1", 0))
            for message, component in parts:
                radio.sendto(packed(message, self._system, component), ("127.0.0.1", self._port))

    def _fly(self):
        while not self._landed.wait(0.1):
            if pose := self._pose_now():
                self.send(pose)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._landed.set()
        self._thread.join()
