from itertools import pairwise

import pytest

from foveate.errors import SourceError
from foveate.settings import Camera
from foveate.sources import decoding, video
from foveate.sources.open import read_frames
from tests.sources.recordings import assert_among, read, record

VISIT_S = 8.7, 19.1
KINDS = {
    "b-frames.mkv": {"bf": "3", "b_strategy": "0"},
    "open-gop.mp4": {"bf": "2", "b_strategy": "0", "x264-params": "open-gop=1"},
    "late.ts": {"first_tick": 5000, "bf": "2"},
    "raw.h264": {},
    "hevc.mp4": {"codec": "libx265", "preset": "ultrafast", "x265-params": "log-level=none:pools=none:bframes=2"},
    "short-gop.mp4": {"g": "5"},
    "mjpeg.avi": {"codec": "mjpeg", "qmax": "4"},
}


@pytest.fixture(scope="module", params=KINDS)
def recording(request, tmp_path_factory):
    path = record(tmp_path_factory.mktemp("yard") / request.param, 29, VISIT_S, **KINDS[request.param])
    return path, read(path)[0]


@pytest.fixture
def decoded(monkeypatch):
    """Gets an entry for each picture that is decoded."""
    pictures, decode = [], decoding.Decoder.decode

    def counting(*arguments, **more):
        new = decode(*arguments, **more)
        pictures.extend([None] * len(new))
        return new

    monkeypatch.setattr(decoding.Decoder, "decode", counting)
    return pictures


def test_min_stay_decodes_every_frame_of_an_arrival_and_a_departure_and_little_else(recording, decoded):
    path, every = recording
    frames, warnings, tally = read(path, 3, min_stay=2)
    numbers = [frame.index for frame in frames]
    assert_among(frames, every)
    assert {*range(87, 100), *range(188, 200)} <= set(numbers)
    assert max(b - a for a, b in pairwise(numbers)) <= 20
    for quiet in range(30, 70), range(145, 175), range(245, 275):
        assert len(set(quiet) & set(numbers)) <= 2
    assert (tally.frames, tally.decoded, warnings) == (290, len(frames), [])
    assert len(decoded) <= len(frames) + 10


@pytest.mark.parametrize("fps", [0.25, 2])
def test_fps_thins_a_file_evenly(recording, fps):
    path, every = recording
    frames, _, tally = read(path, 2, fps=fps)
    assert [frame.index for frame in frames] == list(range(0, 290, round(10 / fps)))
    assert_among(frames, every)
    assert tally.frames == 290


@pytest.mark.parametrize("seek_from_s", [0, 60])
def test_from_and_to_give_the_frames_of_their_stretch_and_decode_few_others(
    recording, decoded, monkeypatch, seek_from_s
):
    monkeypatch.setattr(video, "SEEK_FROM_S", seek_from_s)
    path, every = recording
    frames, _, tally = read(path, from_="15.85", to="0:20")
    assert [frame.index for frame in frames] == list(range(159, 200))
    assert_among(frames, every)
    assert tally.frames == 41 and len(decoded) < 75


def test_thinning_skips_what_decoding_it_can(tmp_path, decoded):
    plain, layered = (record(tmp_path / f"{bf}.mp4", 10, bf=bf, b_strategy="0") for bf in "03")
    for path, fps, most in (plain, 0.5, 7), (plain, 1, 57), (layered, 2.5, 60):
        decoded.clear()
        assert len(read(path, fps=fps)[0]) == 10 * fps
        assert len(decoded) <= most


def test_whoever_stays_as_long_as_min_stay_is_seen_whenever_they_come(tmp_path):
    for first in 41, 60:
        frames, *_ = read(record(tmp_path / "a.mp4", 10, (first / 10, first / 10 + 2)), min_stay=2)
        assert set(range(first, first + 20)) <= {frame.index for frame in frames}


def test_key_frames_that_stop_coming_hide_nobody(tmp_path):
    parts = [record(tmp_path / f"{g}.ts", 10, visit_s, g=g) for g, visit_s in (("10", (0, 0)), ("200", (4, 6)))]
    (path := tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames, *_ = read(path, min_stay=2)
    assert set(range(140, 160)) <= {frame.index for frame in frames} and len(frames) < 140
    assert_among(frames, read(path)[0])


@pytest.mark.parametrize(
    ("name", "encoder", "said"),
    [
        ("a.mp4", {"g": "25"}, "are 2.5 s apart, so `min_stay` can't skip anything: use a `min_stay` of 2.5, or"),
        ("a.avi", {"bf": "2"}, "B-frames but no timestamps"),
        ("a.mpg", {"codec": "mpeg2video", "bf": "2"}, "B-frames but no timestamps"),
        ("a.mkv", {"x264-params": "intra-refresh=1"}, None),
    ],
)
def test_where_key_frames_will_not_do_every_frame_is_decoded(tmp_path, name, encoder, said):
    frames, warnings, _ = read(path := record(tmp_path / name, 10, **encoder), min_stay=2)
    assert len(frames) == 100
    assert_among(frames, read(path)[0])
    assert [said in warning for warning in warnings] == [True] * bool(said)


def test_min_stay_and_fps_work_together(tmp_path):
    frames, *_ = read(record(tmp_path / "a.mp4", 16, (8.7, 99)), min_stay=2, fps=2)
    assert [frame.time_s for frame in frames if 2 <= frame.time_s <= 10] == [2, 4, 6, 8, 8.5, 9, 9.5, 10]


@pytest.mark.parametrize("settings", [{"min_stay": 2}, {"fps": 0.5}])
def test_a_cut_off_file_is_still_reported(tmp_path, settings):
    path = record(tmp_path / "a.mkv", 10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SourceError, match="cut off"):
        list(read_frames(Camera(source=str(path), **settings)))
