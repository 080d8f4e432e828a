import re
import shutil
import subprocess
from dataclasses import astuple
from datetime import UTC, datetime
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.settings import Camera
from foveate.sources.telemetry import klv, srt, video, video_poses

MODERN = (
    "2024-06-01 14:00:{second:02}.000\n[focal_len: {focal}] [dzoom_ratio: {zoom}], [latitude: {lat}] "
    "[longitude: {lon}] [rel_alt: 60.000 abs_alt: 360.5] [gb_yaw: {yaw} gb_pitch: -45.0 gb_roll: 0.0]"
)


def cue(second=0, lat="47.100000", lon="8.500000", focal="24.00", zoom="1.00", yaw=30):
    return MODERN.format(second=second, lat=lat, lon=lon, focal=focal, zoom=zoom, yaw=yaw)


def subtitles(*texts):
    return "".join(f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{text}\n\n" for n, text in enumerate(texts))


def write_video(path, size=(64, 36), created=None, packets=()):
    with av.open(path, "w") as file:
        stream = file.add_stream("mpeg2video" if packets else "mpeg4", rate=25, width=size[0], height=size[1])
        data = file.add_data_stream("klv") if packets else None
        file.metadata.update({"creation_time": created} if created else {})
        for index in range(75):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((size[1], size[0], 3), np.uint8))))
            if index % 25 == 0 and index // 25 < len(packets):
                packet = av.Packet(packets[index // 25])
                packet.stream, packet.time_base, packet.pts, packet.dts = data, Fraction(1, 25), index, index
                file.mux(packet)
        file.mux(stream.encode())
    return path


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def flight(tmp_path, warnings):
    def poses(text, name="DJI_0001.SRT", size=(64, 36), created=None, **settings):
        path = write_video(tmp_path / "DJI_0001.MP4", size, created)
        if text is not None:
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return video_poses(path, Camera(source=str(path), **settings), warnings.append)

    return poses


@pytest.mark.parametrize(
    ("name", "time_s", "expected"),
    [
        ("MAVIC3.srt", 0, (3.41531, -3.3744, -2.4, None, None, 0, 73.74)),
        ("matrice_300.srt", 4, (36.6146, -6.112, 4.1, None, None, 0, None)),
        ("mavic_2pro_new.SRT", 0, (-35.080155, -60.286702, None, None, None, 0, 65.47)),
        ("mavic_pro.SRT", 1, (-20.2533, 149.0251, 1.9, None, None, 0, None)),
        ("mavic_pro_buggy.SRT", 546, (42.4668, -1.2217, 15.8, None, None, 0, None)),
        ("old_format.SRT", 3, (-20.2533, 149.0251, 2.0, None, None, 0, None)),
        ("p4_rtk.SRT", 1, (-34.237911, -58.85174, 85.83, 110.5, -24.4, 0, None)),
        ("broken_incomplete.SRT", 19, (-34.7383, -58.4563, 7.7, None, None, 0, None)),
    ],
)
def test_each_dialect_gives_what_it_holds_and_says_what_it_lacks(data, flight, warnings, name, time_s, expected):
    pose, _ = flight((data / "telemetry" / name).read_bytes())(time_s)
    assert astuple(pose)[:6] == pytest.approx(expected[:6], abs=1e-7)
    assert pose.hfov_deg == pytest.approx(expected[6], abs=0.01)
    assert ["camera's own position" in warning for warning in warnings] == [True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "EV 0, DZOOM 2.000, GPS (9.6850, 39.9664, 18), D 1.76m, H 22.70m, H.S 3.00m/s",
            (39.9664, 9.685, 22.7, None, 2),
        ),
        ("[focal_len : 240] [dzoom_ratio: 20000, delta:0],[latitude: 1.5] [longitude: 2.5]", (1.5, 2.5, None, 24, 2)),
        ("[latitude : 1.5] [longtitude : 2.5] [altitude: 412.3]", (1.5, 2.5, None, None, 1)),
        ("GPS(W: 70.500001, N: 20.500001, 001.01m)", (20.500001, -70.500001, None, None, 1)),
        ("GPS (-58,851745, -34,237922, 15), D 698,70m, H 85,80m, H.S 0,00m/s", (-34.237922, -58.851745, 85.8, None, 1)),
        ("GPS(149,0251,-20,2533,16) BAROMETER:1,9\n", (-20.2533, 149.0251, 1.9, None, 1)),
    ],
)
def test_other_models_fields_are_found_by_name(text, expected):
    reading = srt.read_cue(0, text)
    assert (*astuple(reading.pose)[:3], reading.focal_mm, reading.zoom) == expected


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").encode("utf-16"),
        lambda text: ("\n\n" + text.upper().replace("\n", "  \n\n").replace(": ", " :  ")).encode(),
        lambda text: text.replace(" ", "\t").encode("utf-16-le"),
        lambda text: text.replace(".", ",").encode(),
        lambda text: text.replace("30 gb_pitch", "30 ° gb_pitch").encode("cp1252"),
    ],
)
@pytest.mark.parametrize("name", ["DJI_0001.srt", "dji_0001.Srt"])
def test_a_sidecar_is_read_however_it_was_saved_and_named(flight, warnings, saved, name):
    pose, _ = flight(saved(subtitles(cue(), cue())), name)(0)
    assert astuple(pose)[:7] == pytest.approx((47.1, 8.5, 60, 30, -45, 0, 73.74), abs=0.01)
    assert not warnings


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.parametrize(("name", "codec"), [("both.mp4", "mov_text"), ("both.mkv", "srt")])
@pytest.mark.parametrize("is_telemetry", [True, False])
def test_embedded_subtitles_are_read_if_they_are_telemetry(tmp_path, warnings, name, codec, is_telemetry):
    (tmp_path / "text").write_text(subtitles(cue(), cue(lat=47.1002)) if is_telemetry else subtitles("Hello"))
    inputs = ["-i", write_video(tmp_path / "plain.mp4"), "-i", tmp_path / "text"]
    subprocess.run(["ffmpeg", "-v", "error", *inputs, "-c:v", "copy", "-c:s", codec, tmp_path / name], check=True)
    pose, _ = video_poses(tmp_path / name, Camera(source=name), warnings.append)(0.5)
    assert (pose and pose.lat) == (pytest.approx(47.1001, abs=1e-7) if is_telemetry else None)
    assert not warnings


def test_only_a_drones_video_without_telemetry_is_warned_of(flight, warnings, tmp_path):
    gate = write_video(tmp_path / "gate.mp4")
    assert video_poses(gate, Camera(source=str(gate)), warnings.append)(1) == flight(None)(1) == (None, None)
    assert ["DJI_0001.MP4: no .SRT" in warning for warning in warnings] == [True]


def test_a_video_without_telemetry_can_be_given_a_pose(flight, warnings):
    pose, _ = flight(None, hfov=80, pose={"lat": 1, "lon": 2, "height": 6, "yaw": 10, "pitch": -20})(1)
    assert astuple(pose)[:7] == pytest.approx((1, 2, 6, 10, -20, 0, 80))
    assert not warnings


def test_poses_between_readings_take_the_short_way_round(flight):
    at = flight(subtitles(cue(lon="179.999950", yaw=170), cue(lon="-179.999950", yaw=-170)))
    pose, _ = at(0.75)
    assert (pose.lon, pose.yaw_deg % 360) == pytest.approx((-179.999975, 185), abs=1e-7)
    assert pose.position_error_m > at(0)[0].position_error_m


@pytest.mark.parametrize(("hfov", "expected"), [(None, [73.74, 41.11, 12.68]), (70, [70, 38.59, 11.85])])
def test_each_frame_has_its_own_focal_length_and_zoom(flight, hfov, expected):
    at = flight(subtitles(cue(), cue(zoom="2.00"), cue(focal="162.00")), hfov=hfov)
    assert [at(time_s)[0].hfov_deg for time_s in (0.9, 1, 2)] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("focal", "zoom"), [("81.20", "1.16"), ("48.00", "2.00"), ("810.00", "2.00")])
def test_a_focal_length_that_includes_the_digital_zoom_is_not_multiplied_by_it(flight, focal, zoom):
    at = flight(subtitles(cue(focal=focal, zoom=zoom), cue(focal=focal)))
    assert at(0)[0].hfov_deg == pytest.approx(at(1)[0].hfov_deg)


def test_a_video_whose_gimbal_angles_are_always_zero_takes_the_configs_pitch_and_its_course(flight):
    cues = [re.sub(r"(gb_\w+): [-\d.]+", r"\1: 0.0", cue(lon=f"8.500{n}00")) for n in range(3)]
    pose, _ = flight(subtitles(*cues), pitch=-90)(1)
    assert (pose.yaw_deg, pose.pitch_deg) == pytest.approx((90, -90))


def test_the_configs_hfov_is_not_applied_to_a_file_from_the_tele_lens(flight):
    assert flight(subtitles(cue(focal="162.00")), hfov=70)(0)[0].hfov_deg == pytest.approx(12.68, abs=0.01)


def test_what_all_the_videos_of_a_card_lack_is_said_once(flight, warnings):
    for _ in range(2):
        flight(subtitles("GPS(8.5000,47.1000,16) BAROMETER:50.0"))(0)
    assert len(warnings) == 1


def test_upright_video_is_narrower(flight):
    assert flight(subtitles(cue()), size=(36, 64))(0)[0].hfov_deg == pytest.approx(45.75, abs=0.01)


def test_without_gimbal_angles_the_configs_pitch_and_the_course_are_taken_and_said(flight, warnings):
    east = [f"GPS({8.5 + min(n, 3) * 1e-4:.4f},47.1000,16) BAROMETER:50.0" for n in range(8)]
    at = flight(subtitles(*east), pitch=-90, hfov=70)
    for pose in (at(1)[0], at(7)[0]):
        assert (pose.yaw_deg, pose.pitch_deg, pose.yaw_error_deg) == pytest.approx((90, -90, 180))
        assert pose.position_error_m > 9  # four decimals
    assert ["nose first" in warning for warning in warnings] == [True]


@pytest.mark.parametrize(
    ("text", "placed"),
    [
        (subtitles(cue(lat="0.0", lon="0.0"), cue(lat="0.0", lon="0.0"), cue()), [False, False, True]),
        (subtitles(cue(), "GPS(N/A,N/A,4) BAROMETER:0.0", cue(lat=91)), [True, False, False]),
        (subtitles(cue()), [True, False, False]),
        (subtitles(cue(), cue()).rpartition("00000]")[0], [True, False, False]),
        (subtitles(cue(lat="0.0", lon="0.0")), [False] * 3),
        ("", [False] * 3),
        (bytes(range(256)), [False] * 3),
    ],
)
def test_broken_telemetry_gives_no_pose_there_and_one_warning(flight, warnings, text, placed):
    at = flight(text)
    poses = [at(time_s)[0] for time_s in (0.5, 1.5, 2.5)]
    assert [pose and pose.lat for pose in poses] == [47.1 if known else None for known in placed]
    assert len(warnings) == 1
    assert "DJI_0001" in warnings[0]


@pytest.mark.parametrize(
    ("created", "lon", "hour"),
    [("12:00:01", 8.5, 12), ("21:00:00", -120.5, 21), ("14:00:00", -120.5, None), ("12:07:00", 8.5, None)],
)
def test_utc_is_given_only_where_the_zone_of_the_drones_clock_can_be_told(flight, created, lon, hour):
    _, utc_s = flight(subtitles(cue(lon=lon), cue(1, lon=lon)), created=f"2024-06-01T{created}Z")(1.5)
    assert utc_s == (hour and datetime(2024, 6, 1, hour, tzinfo=UTC).timestamp() + 1.5)


@pytest.mark.parametrize("point", ".,")
def test_a_cue_cut_off_anywhere_never_gives_a_wrong_number(point):
    whole = cue(lat="47.123456", lon="8.654321", yaw=123.4).replace(".", point)
    wanted = astuple(srt.read_cue(0, whole).pose)
    for pose in filter(None, (srt.read_cue(0, whole[:length]).pose for length in range(len(whole)))):
        assert all(got in (None, want) for got, want in zip(astuple(pose), wanted, strict=True))


def test_an_srt_over_the_limit_is_not_read(tmp_path, warnings):
    with (tmp_path / "a.srt").open("wb") as file:
        file.truncate(video.MAX_SRT_BYTES + 1)
    assert video_poses(write_video(tmp_path / "a.mp4"), Camera(source="a"), warnings.append)(0) == (None, None)
    assert ["over the limit of 200 MB" in warning for warning in warnings] == [True]


def local_set(**items):
    values = b"".join(bytes([int(tag[1:]), len(value)]) + value for tag, value in items.items())
    return klv.KEY + bytes([0x81, len(values)]) + values


def scaled(value, length, high):
    return round(value / high * (256**length - 1)).to_bytes(length)


def signed(value, length, high):
    return round(value / high * (256**length // 2 - 1)).to_bytes(length, signed=True)


def test_klv_in_a_transport_stream_gives_poses_and_utc(tmp_path, warnings):
    place = {"t13": signed(-20, 4, 90), "t14": signed(30, 4, 180), "t16": scaled(40, 2, 180)}
    heights = {"t15": scaled(900 + 500, 2, 19900), "t25": scaled(900 + 380, 2, 19900)}
    # Banked right by 10°, a sensor that looks out to the right looks 10° lower.
    angles = {"t5": scaled(20, 2, 360), "t7": signed(10, 2, 50), "t18": scaled(90, 4, 360), "t19": signed(-30, 4, 180)}
    later = local_set(t2=(1_700_000_001_000_000).to_bytes(8), t13=signed(-20.0002, 4, 90))
    packets = [local_set(**place, **heights, **angles), later, local_set(t13=b"\x80\0\0\0")]
    at = video_poses(write_video(tmp_path / "a.ts", packets=packets), Camera(source="a.ts"), warnings.append)
    pose, utc_s = at(1.2)
    assert astuple(pose)[2:7] == pytest.approx((120, 110, -40, 0, 40), abs=0.31)  # heights step by 0.3 m
    assert (at(0.5)[0].lat, pose.lon) == pytest.approx((-20.0001, 30), abs=1e-5)
    assert utc_s == pytest.approx(1_700_000_001.2, abs=0.05)
    assert not warnings
    assert at(2.5)[0] is None


@pytest.mark.parametrize("name", ["DynamicConstant", "DynamicOnly"])
def test_published_sample_packets_give_their_known_values(data, name):
    (reading,) = klv.read_packets([(0, (data / "telemetry" / f"{name}MISMMSPacketData.bin").read_bytes())])
    assert astuple(reading.pose)[:2] == pytest.approx((60.1768229669783, 128.426759042045))
    assert (reading.pose.height_m, reading.pose.hfov_deg) == pytest.approx((14190.72 - 3216.04, 144.5713), abs=0.01)
    assert reading.clock_s == pytest.approx(1231798102, abs=1e-3)


def test_a_set_that_fails_its_checksum_is_left_out(data):
    good = (data / "telemetry" / "DynamicOnlyMISMMSPacketData.bin").read_bytes()
    at = good.index(bytes([13, 4])) + 2  # The latitude.
    bad = good[:at] + b"\x11" + good[at + 1 :]
    readings = klv.read_packets([(0, bad), (1, good + good), (2, bad)])
    assert [(reading.time_s, round(reading.pose.lat)) for reading in readings] == [(1, 60)] * 2


def test_a_tilt_that_is_out_of_range_is_not_taken_as_level():
    items = {"t13": signed(10, 4, 90), "t14": signed(30, 4, 180), "t5": bytes(2), "t18": bytes(4), "t19": bytes(4)}
    packets = [local_set(**items), local_set(t6=b"\x80\0"), local_set(t90=signed(-25, 4, 90))]
    pitches = [reading.pose.pitch_deg for reading in klv.read_packets(enumerate(packets))]
    assert pitches == [0, None, pytest.approx(-25)]


@given(st.binary(max_size=60))
def test_damaged_klv_is_skipped(noise):
    good = local_set(t13=signed(10, 4, 90), t14=signed(30, 4, 180))
    *_, last = klv.read_packets([(0, klv.KEY + noise), (1, good[:-1]), (2, good)])
    assert (last.time_s, last.pose.lat) == pytest.approx((2, 10))
