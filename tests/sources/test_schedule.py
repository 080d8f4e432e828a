import shutil
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foveate.errors import UsageError
from foveate.report import utc_text
from foveate.settings import Camera
from foveate.settings.load import make_settings
from foveate.sources.feeds import Feeds
from foveate.sources.open import inspect, read_frames
from foveate.sources.schedule import Resumed
from foveate.sources.wallclock import parse_time
from tests.servers import ffmpeg
from tests.sources.recordings import assert_among, read, record

NIGHT = ["20270102_031500.mp4", "20270102_031504.mp4", "20270102_041500.mp4"]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return record(tmp_path_factory.mktemp("clip") / "a.mp4", 3)


@pytest.fixture
def night(tmp_path, clip):
    for name in NIGHT:
        shutil.copy(clip, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "header", "timezone", "utc"),
    [
        ("20270102_031500.mp4", None, "europe/berlin", "2027-01-02T02:15:00.100Z"),
        ("20270702_031500.mp4", None, "Europe/Berlin", "2027-07-02T01:15:00.100Z"),
        ("20270102_031500.mp4", "2027-02-03T10:00:00Z", "-5", "2027-01-02T08:15:00.100Z"),
        ("20270102_031500.mp4", "2027-01-01T21:45:01Z", None, "2027-01-01T21:45:01.100Z"),
        ("20270102T031500Z.mp4", None, "Asia/Tokyo", "2027-01-02T03:15:00.100Z"),
        ("a.mkv", "2027-01-02T03:15:00Z", "Asia/Tokyo", "2027-01-02T03:15:00.100Z"),
        ("a.mkv", "1970-01-01T00:01:00Z", None, None),
    ],
)
def test_wall_clock_time_comes_from_the_name_or_the_header(tmp_path, name, header, timezone, utc):
    path = record(tmp_path / name, 0.2, metadata=header and {"creation_time": header})
    frames, warnings, _ = read(path, timezone=timezone)
    assert (frames[1].utc_s and utc_text(frames[1].utc_s), warnings) == (utc, [])


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone can't be changed there")
def test_without_a_timezone_names_are_in_this_machines_and_that_is_said_once(night, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        frames, [warning], _ = read(night)
    time.tzset()
    assert utc_text(frames[0].utc_s) == "2027-01-01T18:15:00.000Z"
    assert "JST" in warning and "`timezone`" in warning


@pytest.mark.parametrize("settings", [{}, {"fps": 0.2}, {"min_stay": 2}])
def test_a_gap_between_files_is_a_gap_in_time_but_a_rounded_second_is_not(night, settings):
    frames, *_ = read(night, timezone="UTC", **settings)
    firsts = {frame.origin: (frame.index, frame.time_s) for frame in reversed(frames)}
    assert [firsts[name] for name in NIGHT] == [(0, 0), (30, 3), (60, pytest.approx(3600, abs=1))]
    assert [frame.index for frame in frames if frame.after_gap] == [60]


def test_files_are_read_in_order_of_time_and_a_gopros_chapters_follow_on(tmp_path):
    for name, minute in {"GH010001": 15, "GH020001": 15, "GH030001": 15, "GH010002": 16, "GH010003": 10}.items():
        record(tmp_path / f"{name}.MP4", 3, metadata={"creation_time": f"2027-01-02T03:{minute}:00Z"})
    frames, zero_s = read(tmp_path)[0][::30], datetime(2027, 1, 2, 3, 15, tzinfo=UTC).timestamp()
    assert [frame.time_s for frame in frames] == pytest.approx([0, 300, 303, 306, 360])
    assert [frame.utc_s - zero_s for frame in frames] == pytest.approx([-300, 0, 3, 6, 60], abs=1e-3)


@pytest.mark.parametrize(
    ("stretch", "numbers"),
    [
        ({"from_": 2, "to": 4}, range(20, 40)),
        ({"from_": "10:00"}, range(60, 90)),
        ({"to": "0:00:01.5"}, range(15)),
        ({"from_": "2027-01-02 3:15:05", "to": "20270102_041501"}, range(40, 70)),
        ({"from_": "2027-01-02T02:15:02Z", "to": "2027-01-02 04:00"}, range(20, 60)),
        ({"from_": "03:15:02", "to": "4:15:02"}, range(20, 80)),
        ({"from_": "02:00:00", "to": "03:30:00"}, range(60)),
        ({"from_": "22:00", "to": "04:00"}, range(60)),
        ({"from_": "22:00", "to": "06:00"}, range(90)),
    ],
)
def test_from_and_to_choose_a_stretch_of_a_folder(night, stretch, numbers):
    frames, _, tally = read(night, timezone="+01:00", **stretch)
    assert [frame.index for frame in frames] == list(numbers)
    assert_among(frames, every := read(night, timezone="+01:00")[0])
    assert frames[0].origin_start_s == (every[numbers[0] // 30 * 30].time_s if "from_" in stretch else None)
    assert inspect(Camera(source=str(night), timezone="+01:00", **stretch)).frames == tally.frames == len(numbers)


def test_photos_are_chosen_by_their_seconds(tmp_path):
    for number in range(5):
        Image.new("RGB", (8, 8)).save(tmp_path / f"{number}.jpg")
    assert [frame.origin for frame in read(tmp_path, from_=1, to=3)[0]] == ["1.jpg", "2.jpg"]


@pytest.mark.parametrize("settings", [{}, {"fps": 2}, {"from_": 1.5, "to": 3601}])
def test_a_stopped_run_goes_on_with_the_frames_that_it_would_have_got(night, clip, settings):
    """The first header promises more than its file holds, as the sound is longer."""
    (night / NIGHT[0]).unlink()
    ffmpeg("-i", clip, "-f", "lavfi", "-i", "sine=d=3.9", "-c:v", "copy", (night / NIGHT[0]).with_suffix(".mkv"))
    camera = Camera(source=str(night), timezone="UTC", **settings)
    every = list(read_frames(camera))
    for done in 1, len(every) // 3, len(every) // 2, len(every) - 1, len(every):
        last = every[done - 1]
        first = next(frame for frame in every if frame.origin == last.origin)
        start_s = first.time_s if first.origin_start_s is None else first.origin_start_s
        place = {"last_origin": last.origin, "last_index": last.index, "last_time_s": last.time_s}
        rest = list(read_frames(Resumed(**camera.model_dump(exclude_unset=True), **place, origin_start_s=start_s)))
        assert [(f.index, f.luma.sum()) for f in rest] == [(f.index, f.luma.sum()) for f in every[done:]]
        assert [f.time_s for f in rest] == pytest.approx([f.time_s for f in every[done:]], abs=1e-5)


def test_duration_counts_from_the_start_of_the_stretch(clip):
    feeds = Feeds({0: Camera(source=str(clip), from_=1)}, 1, 0.5, {})
    batch, news = feeds.read(99)
    assert [frame.index for frame in batch[0]] == [10, 11, 12, 13, 14]
    assert news.tallies[0].frames == pytest.approx(5, abs=1) and not feeds.read(99)[1].tallies


@pytest.mark.parametrize(
    ("source", "stretch", "said"),
    [
        ("night", {"from": "03:15"}, "write '2027-01-02 03:15:00' for the first, or 195 for the second"),
        ("night", {"from": "03:00", "to": "04:00"}, "03:00:00' and '2027-01-02 04:00:00' for .*, or 180 and 240"),
        ("night", {"from": "2027-01-03 03:15"}, "lasts 1:00:02, from 2027-01-02 03:15:00 .* to 2027-01-02 04:15:03"),
        ("clip", {"from": 5}, "nothing in it lies between `from` and `to`: it lasts 0:00:03"),
        ("clip", {"from": 2, "to": 1}, "nothing in it lies between"),
        ("clip", {"to": "2027-01-03 03:15"}, "hold no date and time"),
        ("clip", {"from": "01/02/2027"}, "from: write it as seconds"),
        ("clip", {"timezone": "Berlin"}, "not a time zone"),
        ("clip", {"timezone": "../../etc"}, "not a time zone"),
        ("live", {"to": 5}, "are for recordings"),
    ],
)
def test_a_stretch_that_is_ambiguous_or_empty_is_refused_before_the_run(night, clip, source, stretch, said):
    source = {"night": night, "clip": clip, "live": "rtsp://127.0.0.1/a"}[source]
    with pytest.raises(UsageError, match=said):
        inspect(make_settings({"a": source}, **stretch).cameras["a"])


@given(st.text("0123456789:-. TZ+_", max_size=25))
def test_any_text_is_a_moment_or_is_refused(text):
    try:
        moment = parse_time(text)
    except ValueError as error:
        assert "write it as" in str(error)
    else:
        assert (moment.timestamp() if isinstance(moment, datetime) else moment) >= 0
