import math
import time

import msgpack
import pytest
import zmq

from foveate.errors import UsageError
from foveate.settings import Camera
from foveate.sources.telemetry import LivePoses

RTMP = "rtmp://127.0.0.1/live"
POSE = {"time": 1000.0, "lat": -20.0, "lon": 30.0, "height": 50, "yaw": 10, "pitch": -60}


@pytest.fixture
def link():
    """A live camera's poses, a way to publish to them, and their warnings."""
    with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
        publisher.rcvtimeo, publisher.linger, warnings = 10_000, 0, []
        port = publisher.bind_to_random_port("tcp://127.0.0.1")
        poses = LivePoses(Camera(source=RTMP, poses=f"tcp://127.0.0.1:{port}", hfov=70), warnings.append)
        publisher.recv()

        def send(*messages):
            for message in (*messages, POSE | {"time": 9000.0}):
                publisher.send_multipart([b"pose", message if isinstance(message, bytes) else msgpack.packb(message)])
            deadline = time.monotonic() + 10
            while poses(9000.0) is None and time.monotonic() < deadline:
                time.sleep(0.005)

        yield poses, send, warnings
        poses.close()


def test_a_frame_gets_the_pose_of_its_own_time_even_from_late_or_early_messages(link):
    poses, send, warnings = link
    send(POSE | {"time": 1001.0, "lat": -20.0001}, POSE)
    assert [poses(t).lat for t in (1000.5, 1001.5)] == pytest.approx([-20.00005, -20.00015], abs=1e-8)
    assert (poses(1000).hfov_deg, poses(1000).height_m, warnings) == (pytest.approx(70), 50, [])
    assert poses(1000).position_error_m > 7  # it flies at 11 m/s, and video comes late


def test_old_poses_are_not_used_and_their_stopping_is_told_once(link):
    poses, send, warnings = link
    send(POSE)
    assert [poses(t) is None for t in (1001, 1004, 1010, 1020)] == [False, True, True, True]
    assert ["stopped" in warning for warning in warnings] == [True]


def test_bad_messages_are_left_out_with_one_warning(link):
    poses, send, warnings = link
    send(b"{}", b"", b"\xc1", [1, 2], "text", {"lat": 1}, POSE | {"lon": "east"}, POSE | {"time": math.nan})
    assert poses(1000) is None
    assert ["msgpack map" in warning for warning in warnings] == [True]


def test_no_fix_and_unknown_angles_are_not_guessed(link):
    poses, send, warnings = link
    send(POSE | {"lat": 0, "lon": 0}, POSE | {"time": 1003.0, "yaw": math.nan})
    assert (poses(1000), poses(1003).yaw_deg, len(warnings)) == (None, None, 2)


@pytest.mark.parametrize(("source", "count"), [(RTMP, 1), ("rtsp://127.0.0.1/gate", 0), ("udp://@:5000", 0)])
def test_a_drones_stream_without_poses_says_so_at_the_start(source, count):
    warnings = []
    assert LivePoses(Camera(source=source), warnings.append)(1000) is None
    assert sum("no telemetry" in warning for warning in warnings) == len(warnings) == count


def test_a_fixed_camera_always_has_its_pose():
    camera = Camera(source=RTMP, lens="equirect", pose={"lat": 1, "lon": 2, "height": 6, "yaw": 10, "pitch": 0})
    assert LivePoses(camera, pytest.fail)(5).height_m == 6


def test_a_wrong_address_is_refused():
    with pytest.raises(UsageError, match="write it like"):
        LivePoses(Camera(source=RTMP, poses="5557"), pytest.fail)
