import os
import shutil
import socket
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from foveate.errors import SourceError, UsageError
from foveate.settings import Camera
from foveate.sources import decoding
from foveate.sources.feeds import Feeds
from foveate.sources.open import inspect, read_frames
from tests.servers import ffmpeg

RGB = np.random.default_rng(0).integers(30, 226, (2, 3, 3), np.uint8).repeat(32, 0).repeat(32, 1)


def write(path, count=20, codec="libx264", pixels="yuv420p", rgb=RGB, ticks=None, rate=10, **more):
    """A video of `rgb`. `prepare` may change its stream; `sound_s`, `muxer` and `encoder` add to it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", options=more.get("muxer", {})) as container:
        stream = container.add_stream(codec, rate, more.get("encoder", {}), width=rgb.shape[1], height=rgb.shape[0])
        stream.cctx.pix_fmt = pixels
        more.get("prepare", id)(stream)
        if samples := 8000 * more.get("sound_s", 0):
            sound = av.AudioFrame.from_ndarray(np.zeros((1, samples), np.float32), "fltp", "mono")
            sound.sample_rate, sound.pts = 8000, 0
            track = container.add_stream("aac", 8000, layout="mono")
            container.mux(track.encode(sound) + track.encode())
        for tick in ticks or range(count):
            picture = av.VideoFrame.from_ndarray(rgb).reformat(format=pixels, **more.get("colours", {}))
            picture.pts, picture.time_base = tick, 1 / Fraction(rate)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def read(path, **more):
    return list(read_frames(Camera(source=str(path)), **more))


def read_until_broken(path):
    frames = []
    with pytest.raises(SourceError) as raised:
        for frame in read_frames(Camera(source=str(path))):
            frames.append(frame)
    return frames, str(raised.value)


def times_s(frames):
    return [frame.time_s for frame in frames]


def error_of(frame, rgb):
    """The largest error at the centres of the patches."""
    return np.abs(frame.rgb().astype(int) - rgb)[16::32, 16::32].max()


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("plain.mp4", {}),
        ("raw.h264", {}),
        ("raw.hevc", {"codec": "libx265", "encoder": {"x265-params": "log-level=none:pools=none"}}),
        ("b-frames.avi", {}),
        ("b-frames-mpeg4.avi", {"codec": "mpeg4", "encoder": {"bf": "2"}}),
        ("late.ts", {"ticks": range(5000, 5020)}),
        ("late.mkv", {"ticks": range(5000, 5020)}),
        ("late.mp4", {"ticks": range(5000, 5020)}),
        ("fragments.mp4", {"muxer": {"movflags": "frag_keyframe+empty_moov"}, "encoder": {"g": "5"}}),
        ("unfinished.mkv", {"muxer": {"live": "1"}}),
        *[(f"longer-sound.{suffix}", {"sound_s": 5}) for suffix in ("mp4", "mkv", "flv")],
        ("Überflug 駅 100%d.MP4", {}),
        pytest.param("rtsp:12:30.mp4", {}, marks=pytest.mark.skipif(os.name == "nt", reason="no such name there")),
    ],
)
def test_a_video_as_cameras_save_it_gives_the_clean_result(tmp_path, monkeypatch, name, more):
    write(tmp_path / name, **more)
    monkeypatch.chdir(tmp_path)
    frames = read(name)
    assert [frame.index for frame in frames] == list(range(20))
    assert times_s(frames) == pytest.approx(np.arange(20) / 10, abs=1e-3)
    assert error_of(frames[-1], RGB) <= 4
    assert inspect(Camera(source=name)).size == (96, 64)


def test_time_keeps_gaps_and_fractional_rates(tmp_path):
    assert times_s(read(write(tmp_path / "a.mp4", ticks=[0, 1, 5, 600, 601]))) == [0, 0.1, 0.5, 60, 60.1]
    film = write(tmp_path / "film.mp4", 25, rate=Fraction(24000, 1001))
    assert read(film)[-1].time_s == 1.001
    info = inspect(Camera(source=str(film)))
    assert (round(info.fps, 3), info.frames, info.codec, info.live, info.photo) == (23.976, 25, "h264", False, False)


def test_time_runs_on_where_the_clock_jumps_and_the_size_changes(tmp_path):
    parts = [(RGB, 900), (RGB[:32], 5), (RGB, 90_000)]
    data = [write(tmp_path / "part.ts", rgb=rgb, ticks=range(at, at + 10)).read_bytes() for rgb, at in parts]
    (tmp_path / "a.ts").write_bytes(b"".join(data))
    frames = read(tmp_path / "a.ts")
    assert times_s(frames) == pytest.approx(np.arange(30) / 10)
    assert [frame.size for frame in frames[::10]] == [(96, 64), (96, 32), (96, 64)]


def test_ordinary_frames_are_views_of_the_decoders_buffers_and_outlive_it(tmp_path):
    picture = av.VideoFrame.from_ndarray(RGB).reformat(format="yuv420p")
    planes = decoding.Converter()(picture).planes
    assert [plane.ctypes.data for plane in planes] == [plane.buffer_ptr for plane in picture.planes]
    path = write(tmp_path / "a.mp4")
    for one, many in zip(read(path), read(path, threads=3), strict=True):
        assert all(p.flags.c_contiguous and not p.flags.owndata and not p.flags.writeable for p in one.planes)
        assert np.array_equal(one.luma, many.luma)


def tagged(space, tag, full):
    def prepare(stream):
        stream.cctx.colorspace, stream.cctx.color_range = tag, 1 + full

    return {"prepare": prepare, "colours": {"dst_colorspace": space, "dst_color_range": 1 + full}}


@pytest.mark.parametrize(
    ("codec", "pixels", "more"),
    [
        ("libx264", "yuv420p", tagged("ITU709", 1, False)),
        ("libx264", "yuv420p", tagged("ITU709", 1, True)),
        ("ffv1", "yuv444p10le", tagged("BT2020", 9, False)),
        ("ffv1", "yuv422p", tagged("ITU709", 1, True)),
        ("mjpeg", "yuvj422p", {}),
        ("libx264rgb", "rgb24", {}),
        ("ffv1", "gbrp10le", {}),
        ("ffv1", "gray", {"rgb": RGB[..., [0, 0, 0]].copy()}),
        ("ffv1", "yuv444p", {"rgb": RGB[:63, :95].copy()}),
    ],
)
def test_every_pixel_format_keeps_its_colours(tmp_path, codec, pixels, more):
    (frame,) = read(write(tmp_path / "a.mkv", 1, codec, pixels, **more))
    assert error_of(frame, more.get("rgb", RGB)) <= 4


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_frames_are_upright_as_a_player_shows_them(tmp_path, turns, mirrored):
    path = write(tmp_path / "a.mp4", 1, prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored))
    upright = np.rot90(RGB, turns)[:, :: -1 if mirrored else 1]
    (frame,) = read(path)
    assert frame.size == inspect(Camera(source=str(path))).size == upright.shape[1::-1]
    assert error_of(frame, upright) <= 4
    assert all(plane.flags.c_contiguous for plane in frame.planes)


def test_interlaced_video_has_no_combs(tmp_path):
    combs = np.full((64, 96, 3), 40, np.uint8)
    combs[1::2] = 200
    (frame,) = read(write(tmp_path / "a.mp4", 1, rgb=combs, encoder={"x264-params": "interlaced=1"}))
    assert np.ptp(frame.luma[:-1]) < 10


@pytest.mark.parametrize("projection", ["equirectangular", "none"])
def test_spherical_metadata_gives_the_lens(tmp_path, projection):
    data = bytearray(write(tmp_path / "a.mp4", 1).read_bytes())
    fields = {"Spherical": "true", "Stitched": "true", "StitchingSoftware": "x", "ProjectionType": projection}
    xml = "".join(f"<GSpherical:{key}>{value}</GSpherical:{key}>" for key, value in fields.items()).encode()
    box = (24 + len(xml)).to_bytes(4) + b"uuid" + bytes.fromhex("ffcc8263f8554a938814587a02521fdd") + xml
    for name in b"moov", b"trak":
        at = data.index(name) - 4
        size = int.from_bytes(data[at : at + 4])
        data[at : at + 4] = (size + len(box)).to_bytes(4)
    (tmp_path / "a.mp4").write_bytes(data[: at + size] + box + data[at + size :])
    assert inspect(Camera(source=str(tmp_path / "a.mp4"))).lens == ("flat" if projection == "none" else "equirect")


@pytest.mark.parametrize(
    ("name", "muxer"),
    [
        ("a.mp4", {"movflags": "faststart"}),
        ("fragments.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", {}),
        ("a.avi", {}),
        ("a.flv", {}),
    ],
)
def test_a_cut_off_video_gives_its_good_frames_and_then_an_error(tmp_path, name, muxer):
    noise = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    path = write(tmp_path / name, 40, rgb=noise, muxer=muxer, encoder={"g": "1"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, error = read_until_broken(path)
    assert 15 <= len(frames) <= 21
    assert name in error


def test_reading_goes_on_past_damage_and_reports_it(tmp_path):
    path = write(tmp_path / "a.mp4", encoder={"g": "1"})
    with av.open(path) as container:
        position = container.streams.video[0].index_entries[7].pos
    with path.open("r+b") as file:
        file.seek(position)
        file.write(b"\xff" * 8)
    frames, error = read_until_broken(path)
    assert (len(frames), frames[-1].time_s) == (19, 1.9)
    assert "damaged" in error


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.mp4", None, "no such file"),
        ("a" * 300, None, "can't be read|no such file"),
        ("empty.mp4", b"", "is empty"),
        ("text.mp4", b"hello\n" * 500, "not a video"),
        ("notes.txt", b"hello\n" * 5000, "no video|not a video"),
        ("a.srt", b"1\n00:00:00,000 --> 00:00:01,000\nhello\n", "no video"),
        ("text.jpg", b"hello", "not a photo"),
        ("a.DNG", b"x", "export it as JPEG"),
        ("a.HEIC", b"x", "not a photo"),
        ("cut.mp4", b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\0mdat" + bytes(999), "cut off"),
        ("huge.y4m", b"YUV4MPEG2 W14000 H14000 F25:1 C420\nFRAME\n", "over the limit"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_is_no_video_is_refused_by_name(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=f"{name}: .*({message})"):
        inspect(Camera(source=str(tmp_path / name)))


def test_a_raw_stream_of_huge_pictures_is_refused_with_the_limit(tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / "a.mjpeg", "JPEG")
    path.write_bytes(path.read_bytes().replace(b"\x08\0\x40\0\x60", b"\x08\x33\0\x33\0") * 3)
    with pytest.raises(UsageError, match="over the limit"):
        inspect(Camera(source=str(path)))


def test_neither_a_playlist_on_disk_nor_inspecting_a_url_contacts_the_network(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n")
        with pytest.raises(UsageError, match="only files that are on disk"):
            inspect(Camera(source=str(tmp_path / "a.m3u8")))
        assert inspect(Camera(source=url)).live
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_card_is_read_in_natural_order_without_its_previews(tmp_path):
    video, media = write(tmp_path / "a.mp4", 3), tmp_path / "card/DCIM/100MEDIA"
    wanted = ["100MEDIA/DJI_2.MP4", "100MEDIA/DJI_10.MP4", "100MEDIA/dji_11.jpg", "101MEDIA/DJI_1.MP4"]
    previews = ["100MEDIA/DJI_2.LRF", "100MEDIA/._DJI_2.MP4", "100MEDIA/a_thumb.jpg", "../MISC/THM/a.jpg", ".x/a.mp4"]
    for name in [*wanted, *previews, "runs/1/frames.jsonl", "runs/1/video/a.mp4", "100MEDIA/dji_11.DNG", "b.nef"]:
        (path := media.parent / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(RGB).save(path) if name.endswith("jpg") else shutil.copy(video, path)
    warnings = []
    frames = read(tmp_path / "card", warn=warnings.append)
    assert list(dict.fromkeys(frame.origin for frame in frames)) == [f"DCIM/{name}" for name in wanted]
    assert times_s(frames) == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 1.5, 2.5, 2.6, 2.7]
    assert [(frame.index, frame.photo) for frame in frames] == [(i, i == 6) for i in range(10)]
    assert len(warnings) == 2 and "skipped DCIM/b.nef:" in warnings[0] and "DJI_2.MP4: no .SRT" in warnings[1]
    info = inspect(Camera(source=str(tmp_path / "card")))
    assert (info.photo, info.frames, info.duration_s) == (False, 10, pytest.approx(1.9))


def test_a_card_names_its_files_that_have_no_position_and_its_first_thermal_one(tmp_path):
    for name in "a.mp4", "b.mp4":
        write(tmp_path / name, 3)
    (tmp_path / "b.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\n[latitude: 46.5] [longitude: 8.1]\n")
    for name in "DJI_0001_T.JPG", "DJI_0002_T.JPG", "DJI_0002_W.JPG":
        Image.fromarray(RGB).save(tmp_path / name)
    warnings = []
    read(tmp_path, warn=warnings.append)
    pose, thermal, lost = warnings
    assert "b.mp4: its pose has no height" in pose and "DJI_0001_T.JPG: it is thermal" in thermal
    assert "4 of its 5 files, such as a.mp4" in lost


def test_a_transport_stream_is_read_past_a_stretch_of_zeros(tmp_path):
    part = write(tmp_path / "a.ts").read_bytes()
    (tmp_path / "a.ts").write_bytes(part + bytes(188 * 1000) + part + bytes(188 * 1000))
    frames, error = read_until_broken(tmp_path / "a.ts")
    assert len(frames) == 40 and "damaged" in error


def test_one_bad_file_does_not_stop_a_folder(tmp_path):
    with pytest.raises(UsageError, match="holds no video or photo"):
        inspect(Camera(source=str(tmp_path)))
    for name in "2.png", "4.png":
        Image.fromarray(RGB).save(tmp_path / name)
    (tmp_path / "1.jpg").touch()
    (tmp_path / "3.jpg").write_text("no")
    assert inspect(Camera(source=str(tmp_path))).photo
    frames, error = read_until_broken(tmp_path)
    assert [(frame.origin, frame.time_s) for frame in frames] == [("2.png", 0), ("4.png", 1)]
    assert error_of(frames[0], RGB) <= 2
    assert "1.jpg" in error and "3.jpg" in error


def test_each_video_of_a_folder_gets_the_poses_beside_it(tmp_path):
    for name, lat in ("a", 46.5), ("b", 47.5):
        write(tmp_path / f"{name}.mp4", 3)
        cue = f"1\n00:00:00,000 --> 00:00:01,000\n[latitude: {lat}] [longitude: 8.1] [rel_alt: 50.0 abs_alt: 900.0]\n"
        (tmp_path / f"{name}.SRT").write_text(cue)
    assert [frame.pose.lat for frame in read(tmp_path, warn=id)] == [46.5] * 3 + [47.5] * 3


def test_a_photo_gets_its_position(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (46.0, 30.0, 0.0), 3: "W", 4: (8.0, 15.0, 0.0)}
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=exif)
    (frame,) = read(tmp_path / "a.jpg", warn=id)
    assert (frame.pose.lat, frame.pose.lon, frame.photo, frame.origin) == (46.5, -8.25, True, None)


def test_a_mistyped_address_of_poses_is_refused_before_the_run():
    with pytest.raises(UsageError, match="not a MAVLink or ZeroMQ address"):
        inspect(Camera(source="rtmp://127.0.0.1/live", poses="127.0.0.1:5557"))


def test_hardware_decoding_never_falls_back_silently(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "hwdevices_available", list)
    with pytest.raises(SourceError, match="hardware_decode is set, but"):
        next(read_frames(Camera(source=str(write(tmp_path / "a.mp4")), hardware_decode=True)))


def test_every_odd_video_reads_as_its_header_says(data):
    paths = sorted((data / "odd-videos").iterdir())
    assert paths
    for path in paths:
        info, frames = inspect(Camera(source=str(path))), read(path)
        assert (len(frames), frames[-1].size) == (info.frames, info.size), path.name
        assert times_s(frames) == pytest.approx(np.arange(len(frames)) / info.fps, abs=1e-3), path.name


@pytest.mark.parametrize(("degrees", "size", "aspect"), [(0, (96, 64), 2), (90, (64, 96), 0.5)])
def test_pixels_that_are_not_square_stay_as_stored_and_the_frame_knows_their_shape(tmp_path, degrees, size, aspect):
    def squeeze(stream):
        stream.cctx.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(degrees)

    write(path := tmp_path / "dvr.mp4", count=2, prepare=squeeze)
    camera = Camera(source=str(path))
    assert [(frame.size, frame.pixel_aspect) for frame in read_frames(camera)] == [(size, aspect)] * 2


@pytest.mark.parametrize(
    ("size", "stated", "setting", "aspect"),
    [
        ((960, 1080), None, None, 2),
        ((704, 288), None, None, 0.5),
        ((960, 1080), 1, None, 1),
        ((960, 1080), 1, 2, 2),
        ((480, 540), None, None, 1),
        ((480, 540), None, 2, 2),
    ],
)
def test_a_recorders_squeezed_sizes_are_known_and_a_setting_covers_the_rest(tmp_path, size, stated, setting, aspect):
    def state(stream):
        stream.cctx.sample_aspect_ratio = Fraction(stated or 0)

    path = write(tmp_path / "dvr.mp4", 2, rgb=np.zeros((*size[::-1], 3), np.uint8), prepare=state)
    warnings = []
    frames = read_frames(Camera(source=str(path), pixel_aspect=setting), warn=warnings.append)
    assert [frame.pixel_aspect for frame in frames] == [aspect] * 2
    assert ["set `pixel_aspect: 2`" in text for text in warnings] == [True] * bool(stated and not setting)


def test_a_cover_picture_that_lost_its_mark_is_not_taken_for_the_video(tmp_path):
    Image.new("RGB", (640, 480)).save(tmp_path / "cover.jpg")
    inputs = "-i", tmp_path / "cover.jpg", "-i", write(tmp_path / "a.mp4")
    path, warnings = ffmpeg(*inputs, "-map", 0, "-map", 1, "-c", "copy", tmp_path / "a.mkv"), []
    assert [frame.size for frame in read(path, warn=warnings.append)] == [(96, 64)] * 20
    assert inspect(Camera(source=str(path))).size == (96, 64) and not warnings


def test_a_second_video_track_is_named(tmp_path):
    path = ffmpeg("-i", write(tmp_path / "a.mp4"), "-map", 0, "-map", 0, "-c", "copy", tmp_path / "a.mkv")
    warnings = []
    assert len(read(path, warn=warnings.append)) == 20
    assert len(warnings) == 1 and "2 video tracks" in warnings[0] and "-map 0:1" in warnings[0]


@pytest.mark.parametrize(("muxer", "cut"), [({}, 0), ({}, 100), ({"live": "1"}, 100)])
def test_an_mkv_whose_recorder_was_killed_gives_its_frames_and_then_an_error(tmp_path, muxer, cut):
    noise = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    with av.open(tmp_path / "a.mkv", "w", options=muxer | {"flush_packets": "1"}) as container:
        stream = container.add_stream("libx264", 10, {"g": "1", "tune": "zerolatency"}, width=96, height=64)
        for _ in range(20):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noise)))
        so_far = (tmp_path / "a.mkv").read_bytes()
    (tmp_path / "half.mkv").write_bytes(so_far[: len(so_far) - cut])
    frames, error = read_until_broken(tmp_path / "half.mkv")
    assert len(frames) >= 10 and "half.mkv: it is cut off" in error


def test_a_whole_mkv_may_have_padding_after_it(tmp_path):
    with write(tmp_path / "a.mkv").open("ab") as file:
        file.write(bytes(4096))
    assert len(read(tmp_path / "a.mkv")) == 20


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_video_of_few_bits_in_sixteen_is_not_dark(tmp_path, bits):
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=96, height=64, pix_fmt="gray16le")
        picture = av.VideoFrame.from_ndarray(RGB[..., 0].astype(np.uint16) << bits - 8, "gray16le")
        container.mux(stream.encode(picture) + stream.encode())
    assert error_of(read(tmp_path / "a.mkv")[0], RGB[..., [0, 0, 0]]) <= 2


def test_consecutive_frames_saved_as_photos_are_noticed_and_can_be_read_as_a_video(tmp_path):
    for number in range(12):
        Image.fromarray(np.roll(RGB, number // 2, 1)).save(tmp_path / f"frame{number}.jpg")
    warnings = []
    assert all(frame.photo for frame in read(tmp_path, warn=warnings.append))
    assert len(warnings) == 1 and "--sequence-fps" in warnings[0]
    camera = Camera(source=str(tmp_path), sequence_fps=25)
    frames, info = list(read_frames(camera, warn=pytest.fail)), inspect(camera)
    assert times_s(frames) == pytest.approx(np.arange(12) / 25) and not any(frame.photo for frame in frames)
    assert (info.photo, info.fps, info.frames, info.duration_s) == (False, 25, 12, pytest.approx(0.48))
    assert [frame.index for frame in read_frames(camera.model_copy(update={"fps": 5}))] == [0, 5, 10]


def test_photos_of_different_things_are_not_called_a_video(tmp_path):
    for number in range(12):
        Image.fromarray(np.roll(RGB, 32 * number, 1)).save(tmp_path / f"{number}.jpg")
    assert len(read(tmp_path, warn=pytest.fail)) == 12


@pytest.mark.skipif(os.name == "nt", reason="no such name there")
def test_escape_codes_in_a_name_never_reach_the_terminal(tmp_path):
    write(tmp_path / "a.mp4", 1)
    (bad := tmp_path / "b\x1b[2J.mp4").write_text("no")
    (tmp_path / "c\x1b]0;x\x07.dng").write_text("no")
    news = Feeds({0: Camera(source=str(tmp_path))}, 1, None, {}).read(9)[1]
    main = "from foveate.cli.main import main; main()"
    command = subprocess.run([sys.executable, "-c", main, "run", bad], capture_output=True, text=True)
    for said in *news.warnings, news.changes[-1][2], command.stderr.strip():
        assert "\\x1b" in said and said.isprintable()
