import math
import struct
from dataclasses import astuple
from fractions import Fraction

import av
import numpy as np
import pytest

from foveate.settings import Camera
from foveate.sources.telemetry import djmd, video_poses


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(fields):
    """Protobuf's encoding of a dict by field number. As in real files, a zero is left out."""
    data = b""
    for number, value in fields.items():
        value = message(value) if isinstance(value, dict) else value
        if isinstance(value, bytes):
            data += varint(number << 3 | 2) + varint(len(value)) + value
        elif isinstance(value, np.float32):
            data += varint(number << 3 | 5) + struct.pack("<f", value)
        elif isinstance(value, float):
            data += varint(number << 3 | 1) + struct.pack("<d", value)
        elif value:
            data += varint(number << 3) + varint(value)
    return data


def packet(n, protocol="wm265e", lat=-33.9, unit=math.radians):
    place = {2: unit(lat), 3: unit(151.2 + n * 1e-5)}
    drone = {4: {1: place, 2: 460_500}, 5: {1: np.float32(60_000)}}
    frame = {1: {1: n}, 2: {6: {1: np.float32(2)}}, 3: drone, 4: {3: {1: -455, 2: 0, 3: -1200}}}
    return message(({} if n else {1: {1: {1: f"dvtm_{protocol}.proto".encode()}}}) | {3: frame})


def film(path, packets):
    with av.open(path, "w") as file:
        video, data = file.add_stream("mpeg4", rate=25, width=64, height=36), file.add_data_stream("bin_data")
        for n, payload in enumerate(packets):
            file.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((36, 64, 3), np.uint8))))
            one = av.Packet(payload)
            one.stream, one.time_base, one.pts, one.dts, one.duration = data, Fraction(1, 25), n, n, 1
            file.mux(one)
        file.mux(video.encode())
    path.write_bytes(path.read_bytes().replace(b"gpmd", b"djmd"))
    return path


def poses(path, **settings):
    warnings = []
    return video_poses(path, Camera(source=str(path), **settings), warnings.append), warnings


def test_a_video_without_subtitles_gives_its_poses(tmp_path):
    at, warnings = poses(film(tmp_path / "DJI_0001.MP4", map(packet, range(50))), hfov=73.74)
    pose, _ = at(1)
    assert (pose.lat, pose.lon) == pytest.approx((-33.9, 151.20025), abs=1e-7)
    assert (*astuple(pose)[2:7], pose.altitude_m) == pytest.approx((60, -120, -45.5, 0, 41.11, 460.5), abs=0.01)
    assert not warnings


def test_it_gives_the_angles_that_the_subtitles_lack_and_they_give_the_focal_length(tmp_path):
    path = film(tmp_path / "DJI_0001.MP4", [packet(n, "Air3") for n in range(25)])
    cue = "1\n00:00:00,000 --> 00:00:01,000\n[focal_len: 70.00] [latitude: -33.9] [longitude: 151.2] [rel_alt: 60.0]\n"
    path.with_suffix(".SRT").write_text(cue)
    at, warnings = poses(path)
    assert astuple(at(0.4)[0])[2:7] == pytest.approx((60, -120, -45.5, 0, 28.84), abs=0.01)
    assert not warnings


@pytest.mark.parametrize(("protocol", "known"), [("Mavic4", (60, -120, -45.5)), ("Mini5Pro", (None, None, None))])
def test_the_newest_drones_write_degrees_without_saying_so(tmp_path, protocol, known):
    path = film(tmp_path / "DJI_0001.MP4", [packet(n, protocol, unit=float) for n in range(25)])
    pose, _ = poses(path, hfov=70)[0](0)
    assert (*astuple(pose)[:5], pose.altitude_m) == pytest.approx((-33.9, 151.2, *known, 460.5))
    cue = "1\n00:00:00,000 --> 00:00:01,000\n[latitude: -33.9] [longitude: 151.2] [rel_alt: 60.0]\n"
    path.with_suffix(".SRT").write_text(cue)
    assert poses(path)[0](0)[0].height_m == 60


@pytest.mark.parametrize("fields", [{"protocol": "ac203"}, {"lat": 200}])
def test_another_cameras_fields_are_not_taken_for_a_pose(tmp_path, fields):
    at, warnings = poses(film(tmp_path / "DJI_0001.MP4", [packet(n, **fields) for n in range(5)]))
    assert at(0)[0] is None
    assert "turn on video subtitles" in warnings[0]


def test_a_damaged_packet_costs_no_other():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        damaged = bytearray(packet(1))
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        readings = list(djmd.read_packets(enumerate([packet(0), bytes(damaged[: rng.integers(40, 99)]), packet(2)])))
        assert readings[-1].pose.height_m == 60
