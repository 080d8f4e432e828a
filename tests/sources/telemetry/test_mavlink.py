import math
import socket
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from pymavlink.dialects.v20 import common

from foveate.errors import UsageError
from foveate.optics.rays import rotation
from foveate.pose import Pose
from foveate.settings import Camera
from foveate.sources.telemetry import LivePoses, check_address
from foveate.sources.telemetry.mavlink import Drone
from tests.drones import SimulatedDrone, field_of_view, free_udp_port, gimbal, packed, position

POSE = Pose(-20.0, 30.0, 50, 100, -60, hfov_deg=64)
LOCK, VEHICLE, EARTH = 16, 32, 64


def pose_after(*messages, heading_deg=100):
    data = b"".join(map(packed, (*messages, position(POSE, heading_deg))))
    [reading] = Drone(None, pytest.fail).readings(data, 1000)
    return reading.pose


def camera_poses(address, warn):
    return closing(LivePoses(Camera(source="rtmp://127.0.0.1/live", poses=address), warn))


def soon(get):
    deadline = time.monotonic() + 10
    while not (got := get()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert got
    return got


@pytest.mark.parametrize(
    ("flags", "yaw_deg"), [(VEHICLE, 130), (EARTH, 30), (0, 130), (LOCK, 30), (LOCK | VEHICLE, 130), (128, 130)]
)
def test_a_gimbals_yaw_is_from_north_or_from_the_heading_as_its_flags_say(flags, yaw_deg):
    pose = pose_after(gimbal(30, -40, 5, flags))
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == pytest.approx((yaw_deg, -40, 5), abs=1e-3)
    assert (pose.lat, pose.lon, pose.height_m, pose.altitude_m, pose.from_takeoff) == (-20, 30, 50, 450, True)


def test_any_attitude_gives_the_same_axes_even_straight_down():
    rng = np.random.default_rng(0)
    for pitch in (-90, -89.999, -90.5, 90, *rng.uniform(-90, 90, 50)):
        yaw, roll = rng.uniform(-180, 180, 2)
        pose = pose_after(gimbal(yaw, pitch, roll))
        seen = rotation(pose.yaw_deg, pose.pitch_deg, pose.roll_deg)
        assert seen == pytest.approx(rotation(yaw + 100, pitch, roll), abs=1e-3)
    down = pose_after(gimbal(30, -90))
    assert (down.yaw_deg, down.roll_deg) == pytest.approx((130, 0), abs=1e-3)


@pytest.mark.parametrize(("yaw", "absolute", "expected"), [(30, 200, 200), (30, math.nan, 130), (30, 0, 130)])
def test_an_older_mount_gives_the_angles_too(yaw, absolute, expected):
    pose = pose_after(common.MAVLink_mount_orientation_message(0, 2, -45, yaw, absolute))
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == (expected, -45, 2)


def test_the_field_of_view_is_the_visible_cameras_and_unknown_values_are_not_used():
    def stream(number, flags, hfov):
        return common.MAVLink_video_stream_status_message(number, flags, 30, 1920, 1080, 0, 0, hfov)

    aim = gimbal(0, -60)
    assert pose_after(aim, field_of_view(math.nan), stream(1, 1, 0)).hfov_deg is None
    assert pose_after(aim, stream(1, 3, 30), stream(2, 1, 80)).hfov_deg == 80
    assert pose_after(aim, field_of_view(41.5), stream(1, 1, 80)).hfov_deg == 41.5
    assert pose_after(aim, heading_deg=None).yaw_deg is None
    assert pose_after(aim, common.MAVLink_gps_raw_int_message(0, common.GPS_FIX_TYPE_NO_FIX, *[0] * 8)) is None


def test_no_gimbal_means_the_drones_heading_but_a_silent_one_means_no_heading():
    bare, silent = Drone(None, pytest.fail), Drone(None, pytest.fail)
    assert not list(bare.readings(packed(position(POSE, 100), version_1=True), 0))
    assert not list(silent.readings(packed(gimbal(90, -60)), 0))
    poses = [next(drone.readings(packed(position(POSE, 100, 4)), 4)).pose for drone in (bare, silent)]
    assert [(pose.yaw_deg, pose.pitch_deg) for pose in poses] == [(100, None), (None, None)]


def test_a_burst_keeps_the_drones_own_spacing_and_a_restart_sets_its_clock_again():
    drone, arrivals = Drone(None, pytest.fail), [(50, 1000), (50.2, 1000.6), (50.4, 1000.6), (50.6, 1000.6), (1, 1030)]
    sent = [(packed(gimbal(0, -60)) + packed(position(POSE, 0, boot_s)), now_s) for boot_s, now_s in arrivals]
    times = [reading.time_s for each in sent for reading in drone.readings(*each)]
    assert times == pytest.approx([1000, 1000.2, 1000.4, 1000.6, 1030], abs=0.01)


def test_damaged_datagrams_give_no_wrong_pose_and_harm_no_later_one():
    rng, drone = np.random.default_rng(0), Drone(None, pytest.fail)
    whole = packed(gimbal(0, -60)) + packed(position(POSE, 100))
    for _ in range(300):
        damaged = bytearray(whole[: rng.integers(1, len(whole) + 1)])
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        for datagram in bytes(damaged), rng.bytes(80), b"":
            assert all(reading.pose.lat == -20 for reading in drone.readings(datagram, 0))
        assert len(list(drone.readings(whole, 0))) == 1


def test_drones_that_share_a_port_each_reach_their_camera_even_when_the_first_camera_goes():
    port, warnings = free_udp_port(), []
    with ExitStack() as stack:
        cameras = {}
        for system in 1, 2, 3:
            stack.enter_context(SimulatedDrone(port, lambda lat=system: replace(POSE, lat=lat), system))
            address = f"mavlink://127.0.0.1:{port}?system={system}"
            cameras[system] = stack.enter_context(camera_poses(address, warnings.append))
            pose = soon(lambda system=system: cameras[system](time.time()))
            assert (pose.lat, pose.yaw_deg, pose.hfov_deg) == pytest.approx((system, 100, 64))
        cameras.pop(1).close()
        later_s = time.time() + 2.5
        assert [soon(lambda poses=poses: poses(later_s)).lat for poses in cameras.values()] == [2, 3]
    assert not warnings


def test_two_drones_are_never_mixed_into_one_camera():
    warnings = []
    drone = Drone(None, warnings.append)
    sent = [packed(gimbal(0, -60), system) + packed(position(POSE, 0), system) for system in (1, 7, 1, 7)]
    assert [len(list(drone.readings(data, 0))) for data in sent] == [1, 0, 0, 0]
    assert "systems 1, 7" in warnings[0] and "?system=" in warnings[0]


def test_a_port_that_is_taken_is_told_and_used_once_it_is_free():
    warnings = []
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        port = other.getsockname()[1]
        with camera_poses(f"MAVLink://127.0.0.1:{port}/", warnings.append) as poses, SimulatedDrone(port, lambda: POSE):
            assert "a free port" in soon(lambda: warnings)[0]
            other.close()
            assert soon(lambda: poses(time.time())).height_m == 50


@pytest.mark.parametrize("address", ["mavlink://host", "mavlink://h:70000", "mavlink://h:1?system=0", "udp://h:14550"])
def test_a_wrong_address_is_refused_with_an_example(address):
    with pytest.raises(UsageError, match="write it like mavlink://"):
        check_address(address)
