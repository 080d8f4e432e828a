import socket
import time
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest

from foveate.settings import Camera
from foveate.sources.live import LiveSource
from foveate.sources.telemetry import LivePoses
from tests.servers import free_port
from tests.sources.telemetry.test_video_poses import local_set, scaled, signed

STEP_DEG = 1e-5
"""How far north the drone goes in a frame. Each frame's brightness tells its number."""
FIXED = {"t14": signed(30, 4, 180), "t16": scaled(40, 2, 180), "t15": scaled(1400, 2, 19900)}
FIXED |= {"t25": scaled(1280, 2, 19900), "t5": bytes(2), "t18": bytes(4), "t19": signed(-60, 4, 180)}


def test_klv_in_a_live_stream_gives_each_frame_its_own_pose():
    port, warnings, frames = free_port(socket.SOCK_DGRAM), [], []
    url = f"udp://127.0.0.1:{port}"
    with (
        closing(LiveSource(Camera(source=url, fps=30, hfov=70), warn=warnings.append)) as source,
        av.open(f"{url}?pkt_size=1316&localaddr=127.0.0.1", "w", format="mpegts") as sender,
    ):
        video = sender.add_stream("libx264", rate=25, width=64, height=48, options={"g": "5", "tune": "zerolatency"})
        data = sender.add_data_stream("klv")
        for n in range(200):
            picture = av.VideoFrame.from_ndarray(np.full((72, 64), 20 + n, np.uint8), "yuv420p")
            picture.pts, picture.time_base = 5000 + n, Fraction(1, 25)
            sender.mux(video.encode(picture))
            if n % 5 == 0:
                packet = av.Packet(local_set(t13=signed(10 + n * STEP_DEG, 4, 90), **FIXED))
                packet.stream, packet.time_base, packet.pts, packet.dts = data, Fraction(1, 25), 5000 + n, 5000 + n
                sender.mux(packet)
            time.sleep(0.04)
            if len(frames := frames + source.poll()[0]) >= 40:
                break
    later = frames[15:]
    assert len(later) > 10 and not warnings
    numbers = [frame.luma.mean() - 20 for frame in later]
    assert [(frame.pose.lat - 10) / STEP_DEG for frame in later] == pytest.approx(numbers, abs=1.1)
    pose = later[-1].pose
    assert (pose.height_m, pose.pitch_deg, pose.hfov_deg) == pytest.approx((120, -60, 40), abs=0.31)


def test_a_new_connection_keeps_no_pose_of_the_last_and_silence_is_told():
    warnings = []
    poses = LivePoses(Camera(source="udp://127.0.0.1:5000"), warnings.append)
    poses.new_stream()(0.0, local_set(t13=signed(10, 4, 90), **FIXED))
    assert poses(1000, 0.0).lat == pytest.approx(10)
    poses.new_stream()
    assert (poses(1010, 0.0), ["KLV has stopped" in warning for warning in warnings]) == (None, [True])


def test_an_aimed_camera_is_told_of_missing_telemetry_only_once_klv_has_had_its_chance():
    warnings = []
    poses = LivePoses(Camera(source="udp://127.0.0.1:5000", hfov=70), warnings.append)
    assert (poses(1000), warnings) == (None, [])
    assert (poses(1010), ["no telemetry" in warning for warning in warnings]) == (None, [True])
