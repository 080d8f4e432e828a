import io

import av
import numpy as np
import pytest

from foveate.frame import Frame
from foveate.pages import palette
from foveate.sinks.video import Recorder
from tests.made import record

NOTHING = {"objects": [], "looks": []}


def plain(width, height, time_s=0.0, **fields):
    return Frame.from_rgb(np.full((height, width, 3), (40, 60, 160), np.uint8), time_s=time_s, **fields)


def played(frames, record=NOTHING, closed=True):
    recorder = Recorder(show_looks=True)
    data = b"".join(recorder.add(frame, record) for frame in frames)
    last = recorder.close()
    with av.open(io.BytesIO(data + last if closed else data)) as container:
        return list(container.decode(video=0))


def nearest(pixels, colour):
    return np.abs(pixels.astype(int) - list(bytes.fromhex(colour[1:]))).max(axis=-1).min()


def test_frames_keep_their_times_and_colours():
    times = [0, 0.04, 0.5, 3.25, 3.3]
    frames = played(plain(160, 120, time_s) for time_s in times)
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert frames[0].to_ndarray(format="rgb24")[60, 80] == pytest.approx((40, 60, 160), abs=4)


def test_a_repeated_time_and_a_camera_that_was_down_for_days_lose_no_frame():
    frames = played(plain(64, 64, time_s) for time_s in (0, 0, 1, 500_000, 500_001))
    assert [frame.time for frame in frames] == pytest.approx([0, 0, 1, 3601, 3602], abs=0.001)


@pytest.mark.parametrize(
    ("source", "video"),
    [((3840, 2160), (1920, 1080)), ((321, 241), (320, 240)), ((1, 1), (64, 64)), ((9000, 3), (1920, 64))],
)
def test_any_size_is_recorded(source, video):
    (frame,) = played([plain(*source)])
    assert (frame.width, frame.height) == video


def test_a_photo_of_another_shape_is_fitted_in():
    frames = played([plain(320, 240, photo=True), plain(300, 600, 1, photo=True)])
    rgb = frames[1].to_ndarray(format="rgb24")
    assert rgb[120, 160] == pytest.approx((40, 60, 160), abs=4)
    assert rgb[120, 50].max() < 5


def test_a_box_across_the_seam_is_drawn_at_both_edges_and_a_look_in_its_reasons_colour():
    found = {"id": 7, "class": "person", "box": [600, 100, 680, 200], "confirmed": True}
    record = {"objects": [found], "looks": [{"box": [200, 50, 400, 250], "why": "motion"}]}
    rgb = played([plain(640, 320)], record)[0].to_ndarray(format="rgb24")
    assert nearest(rgb[150, 595:605], palette.CONFIRMED) < 60
    assert nearest(rgb[150, 35:45], palette.CONFIRMED) < 60
    assert nearest(rgb[50:60, 200:230], palette.REASONS["motion"]) < 30


def test_a_video_that_was_never_closed_plays_up_to_its_last_fragment():
    assert len(played((plain(64, 64, n / 10) for n in range(50)), closed=False)) == 40


def test_a_recorder_without_frames_writes_nothing():
    assert Recorder().close() == b""


def test_looks_are_drawn_only_if_they_are_asked_for():
    def encoded(made, **options):
        recorder = Recorder(**options)
        return recorder.add(Frame.from_rgb(np.zeros((360, 640, 3), np.uint8)), made) + recorder.close()

    assert encoded(record()) == encoded(record() | {"looks": []}) != encoded(record(), show_looks=True)
