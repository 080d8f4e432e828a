import cv2
import numpy as np
import pytest

from foveate.frame import Frame
from foveate.settings import Camera
from foveate.sources.change import ChangeDetector
from tests.sources.recordings import yard

SIZE = 960, 540
GROUND = yard(SIZE)
GRAIN = np.random.default_rng(1).normal(0, 1, (SIZE[1] + 64, SIZE[0])).astype(np.float32)


def changes(draw, seconds=20, noise=4, **settings):
    """When a change was seen, in pictures 2 s apart. `draw` changes the picture of a given time."""
    detector, times = ChangeDetector(Camera(source="", **settings)), []
    for time_s in range(0, seconds, 2):
        luma = GROUND + noise * GRAIN[5 * time_s % 63 :][: SIZE[1]]
        draw(luma, time_s)
        plane = luma.clip(0, 255).astype(np.uint8)
        times += [time_s] * detector.changed(Frame((plane, plane, plane), SIZE, time_s=time_s))
    return times


def visitor(x, y, contrast=-30, height=48, stay_s=(6, 12)):
    def draw(luma, time_s):
        luma[y : y + height, x : x + round(height * 0.35)] += contrast * (stay_s[0] <= time_s < stay_s[1])

    return draw


def clock(luma, time_s):
    text = f"2027-01-02 03:15:{time_s % 60:02}"
    cv2.putText(digits := np.zeros(luma.shape, np.uint8), text, (30, 50), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
    np.maximum(luma, digits, out=luma)


@pytest.mark.parametrize("noise", [0, 4, 15])
def test_noise_is_no_change(noise):
    assert changes(lambda *_: None, noise=noise) == [0]


@pytest.mark.parametrize("min_size", [24, 48, 96])
def test_a_faint_visitor_of_the_least_size_is_seen_to_come_and_go_anywhere(min_size):
    for x, y in np.random.default_rng(0).integers(0, np.subtract(SIZE, min_size), (8, 2)):
        assert changes(visitor(x, y, height=min_size), 14, min_size=min_size) == [0, 6, 12], (x, y)


def test_slow_light_exposure_and_blur_are_no_change_but_a_light_switch_is():
    def dusk(luma, time_s):
        luma *= 1 - time_s / 400
        luma[:, :300] -= time_s / 8

    def exposure(luma, time_s):
        luma *= 1.1 if time_s > 5 else 1

    def pumping(luma, time_s):
        luma[:] = cv2.GaussianBlur(luma, (0, 0), 1) if time_s % 4 else luma

    def switch(luma, time_s):
        luma *= 0.5 if time_s > 5 else 1

    assert [changes(dusk, 120), changes(exposure), changes(pumping), changes(switch)] == [[0], [0], [0], [0, 6]]


def test_a_crawl_adds_up():
    assert len(changes(lambda luma, time_s: visitor(400 + time_s // 2, 300, -60, 48, (0, 99))(luma, time_s))) > 1


def test_the_mask_is_ignored():
    assert changes(visitor(100, 300), mask=[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]) == [0]


def test_a_clock_in_the_picture_is_learnt_and_hides_no_visitor():
    def both(luma, time_s):
        clock(luma, time_s)
        visitor(700, 20, stay_s=(30, 40))(luma, time_s)

    assert len(changes(clock)) > 1
    assert [time_s for time_s in changes(both, 58) if time_s > 14] == [30, 40]


@pytest.mark.parametrize(("gain", "black", "lamp"), [(0.08, 8, False), (0.08, 8, True), (0.1, 120, False)])
def test_a_visitor_is_seen_in_a_dark_or_hazy_picture_and_its_noise_is_not(gain, black, lamp):
    def dim(luma, time_s):
        visitor(400, 300, -45)(luma, time_s)
        luma[:] = gain * luma + black + 1.5 * GRAIN[time_s:][: SIZE[1]]
        luma[:200, :300] = 230 if lamp else luma[:200, :300]

    assert changes(dim, noise=0) == [0, 6, 12]


@pytest.mark.parametrize("corner", [(370, 15), (300, 62), (345, 40)])
def test_a_visitor_is_seen_right_beside_the_clock(corner):
    def both(luma, time_s):
        visitor(*corner, stay_s=(30, 40))(luma, time_s)
        clock(luma, time_s)

    assert [time_s for time_s in changes(both, 58) if time_s > 14] == [30, 40]


def test_what_keeps_moving_elsewhere_is_never_taken_for_a_clock():
    assert len(changes(lambda luma, time_s: visitor(400, 300, 30 * (time_s % 4), 48, (0, 99))(luma, time_s), 40)) == 20
