"""Files with a sub stream: what is decoded, how the two are registered, and what a run then finds."""

import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from foveate.errors import UsageError
from foveate.frame import Need
from foveate.settings import Camera
from foveate.settings.load import make_settings
from foveate.sources.info import Demand, Tally
from foveate.sources.open import inspect, read_frames
from tests.sources.recordings import yard

SIZE = 640, 360
GROUND = yard(SIZE)


def walker(time_s):
    """Someone walks from 2 s to 5 s, and stands from then on."""
    luma, x = GROUND.copy(), round(100 * min(time_s, 5))
    luma[150:230, x : x + 30] = 30 if time_s >= 2 else luma[150:230, x : x + 30]
    return luma


def film(path, draw, seconds, rate, size=SIZE, late_s=lambda _: 0.0, span=(0, 0, 1, 1), **encoder):
    """A video of this span of what `draw` shows at each time. Key frames are 2 s apart."""
    planes = np.full((size[1] * 3 // 2, size[0]), 128, np.uint8)
    options = {"g": str(2 * rate), "sc_threshold": "0", "bf": "0", "preset": "superfast", "threads": "1"} | encoder
    with av.open(str(path), "w", "mp4") as container:
        stream = container.add_stream("libx264", rate, options, width=size[0], height=size[1])
        for tick in range(round(seconds * rate)):
            luma = draw(tick / rate - late_s(tick / rate))
            x0, y0, x1, y1 = np.multiply(span, luma.shape[::-1] * 2).round().astype(int)
            planes[: size[1]] = cv2.resize(luma[y0:y1, x0:x1], size, interpolation=cv2.INTER_AREA)
            picture = av.VideoFrame.from_ndarray(planes, "yuv420p")
            picture.pts, picture.time_base = tick, 1 / Fraction(rate)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def main(tmp_path_factory):
    return film(tmp_path_factory.mktemp("twins") / "main.mp4", walker, 10, 20, bf="2")


@pytest.fixture(scope="module")
def every(main):
    return list(read_frames(Camera(source=str(main))))


def read(source, need=lambda _: Need.NOTHING, **settings):
    """The frames, the warnings, the tally and the alignment. `need` is given the time of each frame."""
    frames, warnings, tally, demand = [], [], Tally(), Demand()
    for frame in read_frames(Camera(source=str(source), **settings), 1, warnings.append, tally, demand):
        frames.append(frame)
        demand.need = need(frame.time_s)
    return frames, warnings, tally, demand.alignment


def left_edge(frame):
    """Of the walker, in the main stream's pixels."""
    return np.argmax(frame.rgb((0, 170, SIZE[0], 210))[..., 1].mean(0) < 55)


@pytest.mark.parametrize(
    ("rate", "size", "late_s", "span"),
    [
        (15, (320, 180), 0.3, (0, 0, 1, 1)),
        (12, (240, 180), -0.6, (0, 0, 1, 1)),
        (20, (240, 180), 1.0, (0.125, 0, 0.875, 1)),
        (10, (288, 176), 0.0, (0.02, 0.03, 0.97, 1)),
    ],
)
def test_a_squeezed_cropped_late_or_early_sub_stream_is_put_in_its_place(
    main, every, tmp_path, rate, size, late_s, span
):
    sub = film(tmp_path / "sub.mp4", walker, 11, rate, size, lambda _: late_s, span)
    frames, warnings, tally, alignment = read(main, substream=str(sub))
    assert [(frame.index, frame.time_s, frame.size) for frame in frames] == [(f.index, f.time_s, SIZE) for f in every]
    assert alignment.offset_s == pytest.approx(late_s, abs=0.04) and alignment.span == pytest.approx(span, abs=0.004)
    moving = [frame for frame in frames[80:] if frame.shrunk]
    assert len(moving) > 80 and max(abs(left_edge(one) - left_edge(every[one.index])) for one in moving) <= 8
    assert warnings == [] and tally.frames == 200 and tally.decoded < 100


def test_an_offset_that_drifts_is_followed(tmp_path):
    def pacing(time_s):
        return walker(3.5 + 1.4 * np.sin(time_s / 1.3))

    main = film(tmp_path / "main.mp4", pacing, 20, 10)
    sub = film(tmp_path / "sub.mp4", pacing, 21, 10, (320, 180), lambda time_s: 0.02 * time_s)
    assert read(main, lambda _: Need.KEY_FRAME, substream=str(sub))[3].offset_s == pytest.approx(0.34, abs=0.06)


@pytest.mark.parametrize("need", [Need.KEY_FRAME, Need.EVERY_FRAME])
def test_the_main_streams_own_pictures_come_when_they_are_asked_for_and_only_then(main, every, tmp_path, need):
    sub = film(tmp_path / "sub.mp4", walker, 10, 10, (320, 180))
    before = read(main, substream=str(sub))[2].decoded
    frames, _, tally, _ = read(main, lambda time_s: need * (4.5 <= time_s < 6.5), substream=str(sub))
    sharp = [frame for frame in frames[85:] if not frame.shrunk]
    assert [frame.index for frame in sharp] == ([120] if need == Need.KEY_FRAME else list(range(91, 131)))
    assert all(np.array_equal(frame.luma, every[frame.index].luma) and frame.coarse.shrunk for frame in sharp)
    assert tally.decoded - before <= (1 if need == Need.KEY_FRAME else 55)


@pytest.mark.parametrize("fault", ["another scene", "too short", "broken"])
def test_a_sub_stream_that_is_of_no_use_costs_no_frame(main, every, tmp_path, fault):
    other = yard(SIZE, seed=1)
    sub = film(
        tmp_path / "sub.mp4", *((lambda _: other, 10) if fault == "another scene" else (walker, 1)), 10, (320, 180)
    )
    if fault == "broken":
        sub.write_bytes(sub.read_bytes()[:2000])
    frames, warnings, tally, _ = read(main, substream=str(sub))
    assert tally.decoded <= 201
    assert len(frames) == 200 and all(np.array_equal(f.luma, every[f.index].luma) for f in frames[25:])
    said = {"another scene": ["shows another scene"], "too short": [], "broken": ["without its sub stream"]}[fault]
    assert len(warnings) == len(said) and all(text in warning for text, warning in zip(said, warnings, strict=True))


@pytest.mark.parametrize(
    ("video", "twin", "late_s"),
    [
        ("DJI_0001.MP4", "DJI_0001.LRF", 0),
        ("GX010001.MP4", "GL010001.LRV", 0),
        ("RecM02_20270102_031502_031512_6D28808_1A4B.mp4", "RecS02_20270102_031500_031512_6D28808_2C3.mp4", 2.4),
    ],
)
def test_a_twin_in_a_folder_is_the_sub_stream_and_no_video_of_its_own(main, tmp_path, video, twin, late_s):
    shutil.copy(main, tmp_path / video)
    film(tmp_path / twin, walker, 10 + late_s, 10, (320, 180), lambda _: late_s)
    frames, _, tally, alignment = read(tmp_path, timezone="UTC")
    assert len(frames) == 200 and tally.decoded < 90 and alignment.offset_s == pytest.approx(late_s, abs=0.04)
    assert inspect(Camera(source=str(tmp_path))).paired
    assert read(tmp_path, timezone="UTC", substream=False)[2].decoded == 200


def test_min_stay_from_and_fps_keep_their_meaning(main, every, tmp_path):
    sub = str(film(tmp_path / "sub.mp4", walker, 10, 10, (320, 180), g="10"))
    frames, _, tally, _ = read(main, substream=sub, from_="3", to="4", fps=5)
    assert [frame.index for frame in frames] == [60, 64, 68, 72, 76] and tally.decoded < 45
    numbers = [frame.index for frame in read(main, substream=sub, min_stay=1)[0]]
    assert set(range(40, 100)) <= set(numbers) and len(set(range(161, 180)) & set(numbers)) < 3


def test_a_substreams_secrets_are_hidden_and_the_login_goes_to_no_other_host():
    def camera(substream):
        return make_settings({"a": {"source": "rtsp://me:hunter2@gate/main", "substream": substream}}).cameras["a"]

    assert camera("rtsp://gate:8554/sub").sub.password.get_secret_value() == "hunter2"
    assert camera("rtsp://relay/sub").sub.password is None
    own = camera("rtsp://you:s3cret@relay/sub?token=s3cret")
    assert (own.sub.user, own.sub.password.get_secret_value()) == ("you", "s3cret")
    assert own.sub.secret_url.get_secret_value() == "rtsp://relay/sub?token=s3cret"
    assert "s3cret" not in repr(own) + own.model_dump_json() + repr(own.sub)
    assert camera("Off").substream is False
    with pytest.raises(UsageError, match="two URLs, or two files"):
        camera("sub.mp4")
