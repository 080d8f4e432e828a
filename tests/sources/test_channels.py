"""A recorder's folder: its cameras, the order of its files, its snapshots, and the night that is chosen."""

import os
import shutil
from datetime import UTC, datetime

import pytest
from PIL import Image

from foveate.errors import UsageError
from foveate.pipeline.folders import with_channels
from foveate.report import utc_text
from foveate.settings import Camera
from foveate.settings.load import make_settings
from foveate.sources.open import channels_of, inspect, read_frames
from tests.sources.recordings import SIZE, read, record, record_dav


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return record(tmp_path_factory.mktemp("clip") / "a.mp4", 4, rate=2)


@pytest.fixture
def nvr(tmp_path, clip):
    def filled(*names):
        for name in names:
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", SIZE).save(path) if path.suffix == ".jpg" else shutil.copy(clip, path)
        return tmp_path

    return filled


def listed(folder, **settings):
    found = channels_of(Camera(source=str(folder), **{"timezone": "UTC"} | settings))
    return {label: [one.path.relative_to(folder).as_posix() for one in own] for label, own in found.items()}


def starts(folder, **settings):
    """Each file's name and start, in the order of reading, and the warnings."""
    frames, warnings, _ = read(folder, **settings)
    return [(frame.origin, frame.utc_s and utc_text(frame.utc_s)[5:19]) for frame in frames[::8]], warnings


@pytest.mark.parametrize(
    "cameras",
    [
        {
            "gate": ["2027-01-02/03/gate/45.00.mp4"],
            "yard": ["2027-01-02/03/yard/15.00.mp4", "2027-01-02/04/yard/00.00.mp4"],
        },
        {"ch1": ["20270102220000_ch1.mp4", "20270102220004_ch1.mp4"], "ch2": ["20270102220000_ch2.mp4"]},
        {
            "door": ["Door - 1-2-2027, 9.00.00am.mp4", "Door - 1-2-2027, 1.00.00pm.mp4"],
            "yard": ["Yard - 1-2-2027, 9.00.01am.mp4"],
        },
        {"001": ["2027-01-02/001/03.15.00.mp4", "2027-01-03/001/03.15.00.mp4"], "002": ["2027-01-02/002/03.15.00.mp4"]},
        {"f": ["2027_0102_031500_0001F.mp4", "2027_0102_031504_0003F.mp4"], "r": ["2027_0102_031500_0002R.mp4"]},
        {"nvr-01": ["NVR_01_20270102031500.mp4", "NVR_01_20270102041500.mp4"], "nvr-02": ["NVR_02_20270102031501.mp4"]},
        {"1": ["20270102_031500_1.mp4", "20270102_041500_1.mp4"], "2": ["20270102_031500_2.mp4"]},
        {"": ["b_20270102_031500.mp4", "a_20270102_031503.mp4", "c_20270102_041500.mp4", "a.mp4"]},
    ],
)
def test_a_folders_cameras_are_told_apart_and_each_is_in_order_of_time(nvr, cameras):
    folder = nvr(*(name for names in cameras.values() for name in names))
    assert listed(folder) == cameras
    for label, names in cameras.items():
        assert listed(folder, channel=label.upper()) == {label: names}
    with pytest.raises(UsageError, match=f"no channel 'shed': {'it holds only' if '' in cameras else 'choose from'}"):
        listed(folder, channel="shed")


def test_a_run_has_a_camera_for_each_channel_that_recorded_in_the_one_night_that_is_chosen(nvr):
    folder = nvr(
        "ch1_20270102_230000.mp4", "ch2_20270103_050000.mp4", "ch2_20270103_230000.mp4", "ch3_20270103_120000.mp4"
    )
    flags = {"from": "22:00", "to": "6:00", "timezone": "UTC", "alerts": {"any": {"cameras": "nvr"}}}
    settings, notices = with_channels(make_settings({"nvr": folder}, **flags))
    assert [*settings.cameras] == settings.alerts["any"].cameras == ["nvr-ch1", "nvr-ch2"]
    assert {frame.origin for frame in read_frames(settings.cameras["nvr-ch2"])} == {"ch2_20270103_050000.mp4"}
    assert "on 2 days" in notices[0] and "3 cameras: ch1, ch2, ch3" in notices[1] and "ch3 is left out" in notices[2]


def test_files_with_one_time_in_their_headers_are_cameras_if_named_so_and_else_follow_on_with_a_warning(tmp_path):
    for name in "a/cam1", "a/cam2", "b/part1", "b/part2":
        record(tmp_path / f"{name}.mp4", 4, rate=2, metadata={"creation_time": "2027-01-02T03:15:00Z"})
    assert listed(tmp_path / "a") == {"cam1": ["cam1.mp4"], "cam2": ["cam2.mp4"]}
    times, [warning] = starts(tmp_path / "b")
    assert times[1] == ("part2.mp4", "01-02T03:15:04") and "taken to go on" in warning


def test_videos_that_overlap_and_cannot_be_told_apart_keep_their_times_and_share_no_track(nvr):
    folder = nvr("20270102_031500_0001.mp4", "20270102_031500_0002.mp4")
    times, [warning] = starts(folder, timezone="UTC")
    assert [time for _, time in times] == ["01-02T03:15:00"] * 2 and "overlaps" in warning
    assert read(folder, timezone="UTC")[0][8].after_gap


@pytest.mark.parametrize(
    ("video", "snapshot", "others"),
    [
        ("Yard_00_20270102031500.mp4", "Yard_00_20270102031503.jpg", ["Yard_00_20270102031509.jpg"]),
        ("record/MDalarm_20270102_031500.mp4", "snap/MDAlarm_20270102-031501.jpg", ["snap/Gate_20270102-031501.jpg"]),
        ("2027-01-02/001/dav/03/03.15.00-03.15.04[M].mp4", "2027-01-02/001/jpg/03/15/02[M].jpg", []),
        ("clip.mp4", "clip.jpg", ["other.jpg"]),
    ],
)
def test_a_snapshot_of_what_a_video_shows_is_left_out(nvr, video, snapshot, others):
    assert listed(nvr(video, snapshot, *others)) == {"": [video, *others]}


def test_a_snapshot_between_videos_has_the_time_in_its_name(nvr):
    frames = read(nvr("b_20270102031500.mp4", "a_20270102041500.jpg"), timezone="UTC")[0]
    assert utc_text(frames[-1].utc_s) == "2027-01-02T04:15:00.000Z"


@pytest.mark.parametrize("evidence", ["header", "change", None])
def test_in_the_hour_that_repeats_the_header_or_the_last_change_tells_the_pass(tmp_path, evidence):
    truth = {"20261025_025000.mp4": "10-25T00:50:00", "20261025_021000.mp4": "10-25T01:10:00"}
    for name, utc in truth.items():
        record(tmp_path / name, 4, rate=2, metadata={"creation_time": f"2026-{utc}Z"} if evidence == "header" else None)
        if evidence == "change":
            os.utime(tmp_path / name, (datetime.fromisoformat(f"2026-{utc}Z").timestamp() + 4,) * 2)
    times, warnings = starts(tmp_path, timezone="Europe/Berlin")
    if evidence:
        assert (times, warnings) == (list(truth.items()), [])
    else:
        assert len(warnings) == 1 and "ambiguous" in warnings[0]


def test_a_header_settles_day_and_month_and_without_one_the_doubt_is_named(tmp_path, nvr):
    times, [warning] = starts(nvr("a/02-01-2027_03-15-00.mp4") / "a", timezone="UTC")
    assert times[0][1] is None and "may be 2027-01-02 or 2027-02-01" in warning
    record(tmp_path / "a/03-01-2027_03-15-00.mp4", 4, rate=2, metadata={"creation_time": "2027-01-04T09:00:00Z"})
    assert [time for _, time in starts(tmp_path / "a", timezone="UTC")[0]] == ["01-02T03:15:00", "01-03T03:15:00"]


def test_a_video_without_a_time_among_dated_ones_is_named_and_read_last(nvr):
    times, [warning] = starts(nvr("0.mp4", "20270102_031500.mp4"), timezone="UTC")
    assert times == [("20270102_031500.mp4", "01-02T03:15:00"), ("0.mp4", None)]
    assert "0.mp4: its time is unknown" in warning


@pytest.mark.parametrize("settings", [{}, {"min_stay": 2}, {"fps": 2}, {"from_": "2027-01-02 03:15:02"}])
def test_a_pause_inside_a_dav_is_a_gap_in_time(tmp_path, settings):
    start = datetime(2027, 1, 2, 3, 15, tzinfo=UTC)
    path = record_dav(tmp_path / "export.dav", start, [tick / 10 + 600 * (tick >= 40) for tick in range(60)])
    frames, warnings, _ = read(path, timezone="+01:00", **settings)
    assert [utc_text(frame.utc_s) for frame in frames if frame.after_gap] == ["2027-01-02T02:25:04.000Z"]
    assert not warnings


def test_a_jump_in_a_dated_transport_stream_may_have_been_a_pause_and_that_is_said(tmp_path):
    pieces = [record(tmp_path / "a.ts", 2, first_tick=first).read_bytes() for first in (0, 6020)]
    (path := tmp_path / "20270102_031500.ts").write_bytes(b"".join(pieces))
    [warning] = read(path, timezone="UTC")[1]
    assert "jump by 600 s" in warning


@pytest.mark.parametrize(
    ("times", "stretch", "read_from"),
    [
        (["02_230000", "03_030000", "03_223000"], ("22:00", "06:00"), "02 22:00:00 UTC to 2027-01-03 06:00:00 UTC: 2"),
        (["02_053000", "03_030000", "03_080000"], ("22:00", "06:00"), "02 22:00:00 UTC to 2027-01-03 06:00:00 UTC: 1"),
        (["02_220003", "03_230000", "05_080000"], ("22:00", "06:00"), "02 22:00:00 UTC to 2027-01-03 06:00:00 UTC: 1"),
        (["02_120000", "03_230000", "05_080000"], ("22:00", "06:00"), "03 22:00:00 UTC to 2027-01-04 06:00:00 UTC: 1"),
        (
            ["02_230000", "03_030000", "03_223000"],
            ("2027-01-03 22:00", None),
            "03 22:00:00 UTC to 2027-01-03 22:30:04 UTC: 1",
        ),
        (
            ["02_230000", "03_030000"],
            (None, None),
            "02 23:00:00 UTC to 2027-01-03 03:00:04 UTC: 2 files, covering 0:00:08",
        ),
    ],
)
def test_the_night_that_was_recorded_is_chosen_and_named(nvr, times, stretch, read_from):
    folder = nvr(*(f"202701{time}.mp4" for time in times))
    camera = Camera(source=str(folder), timezone="UTC", from_=stretch[0], to=stretch[1])
    assert inspect(camera).stretch.startswith(f"reading 2027-01-{read_from}")
