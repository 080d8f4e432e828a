import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.boxes import iou
from foveate.frame import Frame, snapped

COORDINATE = st.floats(-100, 200)


@pytest.mark.parametrize("colours", ["bt601", "bt709"])
@pytest.mark.parametrize("full_range", [False, True])
def test_colours_agree_with_ffmpeg(colours, full_range):
    rgb = np.full((16, 16, 3), (200, 40, 90), np.uint8)
    space, levels = {"bt601": "ITU601", "bt709": "ITU709"}[colours], "JPEG" if full_range else "MPEG"
    yuv = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(
        format="yuv420p", dst_colorspace=space, dst_color_range=levels
    )
    planes = tuple(np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in yuv.planes)
    assert abs(Frame(planes, (16, 16), colours=colours, full_range=full_range).rgb() - rgb.astype(int)).max() <= 2


@given(st.integers(1, 99), st.integers(1, 99), st.tuples(*[COORDINATE] * 4))
def test_any_rectangle_of_any_frame_can_be_cut(width, height, xyxy):
    x0, y0, x1, y1 = snapped(xyxy, (width, height))
    assert 0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height
    assert snapped((x0, y0, x1, y1), (width, height)) == (x0, y0, x1, y1)
    assert Frame.from_rgb(np.zeros((height, width, 3), np.uint8)).rgb(xyxy, (7, 5)).shape == (5, 7, 3)


def test_boxes_overlap_across_the_seam():
    across, left = np.array([[990.0, 0, 1010, 10]]), np.array([[0.0, 0, 10, 10]])
    assert (iou(across, left)[0, 0], iou(across, left, 1000)[0, 0]) == pytest.approx((0, 0.5))


@pytest.mark.parametrize("size", [None, (30, 20), (200, 150)])
def test_a_sub_streams_picture_is_cut_at_the_main_streams_coordinates(size):
    rgb = cv2.resize(np.random.default_rng(0).integers(40, 200, (18, 32, 3), np.uint8), (960, 540))
    small = Frame.from_rgb(cv2.resize(rgb, (320, 240), interpolation=cv2.INTER_AREA))
    main, sub = Frame.from_rgb(rgb), Frame(small.planes, (960, 540), shrunk=small.size)
    for xyxy in (0, 0, 960, 540), (302, 100, 410, 182), (860, 470, 960, 540):
        assert np.abs(sub.rgb(xyxy, size).astype(int) - main.rgb(xyxy, size)).mean() < 3
