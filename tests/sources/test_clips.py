import io
import re

import av
import numpy as np
import pytest

from foveate.errors import SourceError
from foveate.settings import Camera
from foveate.sources import file_clips, ring
from foveate.sources.clips import DRAFT, LiveClips, Parameters
from foveate.sources.file_clips import Recordings, clip_of_files
from foveate.sources.ring import Coded, Ring
from tests.servers import ffmpeg


def video(path, *options):
    """8 s at 10 frames a second, with a key frame each second."""
    source = "-f", "lavfi", "-i", "testsrc2=64x64:r=10:d=8", "-pix_fmt", "yuv420p", "-g", 10, "-sc_threshold", 0
    return ffmpeg(*source, *options, path)


def pictures(file):
    with av.open(file) as container:
        return [picture.to_ndarray().tobytes() for picture in container.decode(video=0)]


def in_order(mp4):
    with av.open(io.BytesIO(mp4)) as container:
        return np.diff([picture.time for picture in container.decode(video=0)]) == pytest.approx(0.1, abs=0.002)


def filled(path, keep_s, probed=True):
    """The clips of a ring that has had the whole video, from a connection that has since closed, and their warnings."""
    warnings, held = [], Ring(keep_s)
    with av.open(path) as container:
        stream = container.streams.video[0]
        parameters = Parameters.of(stream, True) if probed else Parameters("h264", "h264", None, False, False, None)
        for packet in filter(lambda packet: packet.size, container.demux()):
            held.add(Coded(packet, float((packet.pts - stream.start_time) * packet.time_base)))
            held.trim(held.end)
    (clips := LiveClips(warnings.append)).follow(held, parameters, 0)
    return clips, warnings


@pytest.mark.parametrize("seek_from_s", [0, 60])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", ["-bf", 2]),
        ("a.ts", ["-c:v", "libx264", "-bf", 2]),
        ("a.mpg", ["-c:v", "libx264", "-bf", 0]),
        ("a.h264", ["-bf", 0]),
        ("b.h264", ["-bf", 3, "-b_strategy", 0]),
        ("a.avi", ["-c:v", "libx264", "-bf", 2, "-b_strategy", 0]),
        ("a.mkv", ["-c:v", "libx265", "-x265-params", "log-level=none:open-gop=0:scenecut=0"]),
    ],
)
def test_a_files_clip_holds_its_very_pictures_from_the_key_frame_before(
    tmp_path, monkeypatch, name, options, seek_from_s
):
    monkeypatch.setattr(file_clips, "SEEK_FROM_S", seek_from_s or 3)
    path = video(tmp_path / name, *options)
    mp4, start_s = clip_of_files([(path, 100)], (103.4, 105.95))
    assert pictures(io.BytesIO(mp4)) == pictures(path)[30:60]
    assert start_s == pytest.approx(103) and in_order(mp4)
    assert re.findall(b"moov|mdat", mp4)[0] == b"moov"


def test_a_clip_runs_on_into_the_next_file_unless_that_is_of_another_kind_or_time(tmp_path):
    whole = video(tmp_path / "whole.mp4", "-bf", 0)
    (folder := tmp_path / "yard").mkdir()
    for start, name in (0, "031500"), (4, "031504"), (0, "040000"):
        ffmpeg("-ss", start, "-i", whole, "-t", 4, "-c", "copy", folder / f"20270102_{name}.mp4")
    ffmpeg("-i", whole, "-t", 4, "-s", "32x32", "-g", 10, folder / "20270102_040004.mp4")
    recordings = Recordings(Camera(source=str(folder), timezone="UTC"))
    joined = recordings.clip("20270102_031504.mp4", 54, (52.2, 59.95)).mp4
    assert pictures(io.BytesIO(joined)) == pictures(whole)[20:] and in_order(joined)
    assert pictures(io.BytesIO(recordings.clip("20270102_040000.mp4", 0, (-3, 5)).mp4)) == pictures(whole)[:40]


def test_a_codec_that_mp4_cannot_hold_gets_a_message(tmp_path):
    with pytest.raises(SourceError, match="MP4 can't hold"):
        clip_of_files([(video(tmp_path / "a.flv"), 0)], (0, 1))


@pytest.mark.parametrize(("name", "probed"), [("a.mp4", True), ("a.ts", False)])
def test_a_camera_that_went_down_still_gives_its_clip_and_old_packets_are_let_go(tmp_path, name, probed):
    """The second camera sent its parameter sets only after it was probed."""
    path = video(tmp_path / name, "-c:v", "libx264", "-bf", 2)
    clips, warnings = filled(path, 6.5, probed)
    clips.ask("long", (0, 60))
    assert clips.take() == {}
    assert pictures(io.BytesIO(clips.drafts()["long" + DRAFT])) == pictures(path)[10:] and clips.drafts() == {}
    assert pictures(io.BytesIO(clips.take(everything=True)["long"])) == pictures(path)[10:]
    assert warnings == []


def test_no_packets_are_held_without_a_rule_that_wants_them_or_past_the_limit(tmp_path, monkeypatch):
    path = video(tmp_path / "a.mp4")
    unwanted, _ = filled(path, LiveClips.keep_s(Camera(source="made", alerts={"any": {}})))
    monkeypatch.setattr(ring, "MOST_BYTES", 100)
    too_large, warnings = filled(path, 60)
    for clips in unwanted, too_large:
        clips.ask("one", (0, 60))
        assert clips.take(everything=True) == {}
    assert "no clip" in warnings[0]
