import io

import av
import pytest

from foveate.errors import SourceError
from foveate.settings import Camera
from foveate.sources import clips
from foveate.sources.clips import ClipBuffer, clip_of_file
from tests.servers import ffmpeg


def video(path, *options):
    """8 s at 10 frames a second, with a key frame each second."""
    source = "-f", "lavfi", "-i", "testsrc2=64x64:r=10:d=8", "-pix_fmt", "yuv420p", "-g", 10, "-sc_threshold", 0
    return ffmpeg(*source, *options, path)


def pictures(file):
    with av.open(file) as container:
        return [picture.to_ndarray().tobytes() for picture in container.decode(video=0)]


def filled(path, stamped=True, **rule):
    """A buffer that has had the whole video, from a connection that has since closed, and its warnings."""
    warnings = []
    buffer = ClipBuffer(Camera(source="made", alerts={"any": rule}), warnings.append)
    with av.open(path) as container:
        buffer.begin(container.streams.video[0])
        for packet in container.demux():
            if packet.size:
                buffer.add(packet, float(packet.pts * packet.time_base) if stamped else None)
            for picture in packet.decode():
                buffer.shown(picture.time, picture.time if stamped else None)
    return buffer, warnings


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", ["-bf", 2]),
        ("a.ts", ["-c:v", "libx264", "-bf", 2]),
        ("a.h264", ["-bf", 0]),
        ("a.mkv", ["-c:v", "libx265", "-x265-params", "log-level=none:open-gop=0:scenecut=0"]),
    ],
)
def test_a_files_clip_holds_its_very_pictures_from_the_key_frame_before(tmp_path, name, options):
    path = video(tmp_path / name, *options)
    clip = pictures(io.BytesIO(clip_of_file(path, (3.4, 5.95))))
    assert clip == pictures(path)[30:60]


def test_a_codec_that_mp4_cannot_hold_gets_a_message(tmp_path):
    with pytest.raises(SourceError, match="MP4 can't hold"):
        clip_of_file(video(tmp_path / "a.flv"), (0, 1))


@pytest.mark.parametrize(("options", "stamped"), [(["-bf", 2], True), (["-bf", 0], False)])
def test_a_camera_that_went_down_still_gives_its_clip_and_old_packets_are_let_go(tmp_path, options, stamped):
    path = video(tmp_path / "a.mp4", *options)
    buffer, warnings = filled(path, stamped, clip=True, clip_before=1, clip_after=0.5)
    buffer.ask("long", (0, 60))
    assert buffer.take() == {}
    assert pictures(io.BytesIO(buffer.take(everything=True)["long"])) == pictures(path)[10:]
    assert warnings == []


def test_no_packets_are_held_without_a_rule_that_wants_them_or_past_the_limit(tmp_path, monkeypatch):
    path = video(tmp_path / "a.mp4")
    unwanted, _ = filled(path)
    monkeypatch.setattr(clips, "MOST_BYTES", 100)
    too_large, warnings = filled(path, clip=True)
    for buffer in unwanted, too_large:
        buffer.ask("one", (0, 60))
        assert buffer.take(everything=True) == {}
    assert "no clip" in warnings[0]
