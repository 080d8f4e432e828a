import cv2
import numpy as np
import pytest

from foveate.errors import UsageError
from foveate.saliency.aim import aim, basis, mr_aim


def dots(points, side=480):
    rgb = np.zeros((side, side, 3), np.uint8)
    for point in points:
        cv2.circle(rgb, point, 6, (255, 0, 0), -1)
    return rgb


def peak(saliency, x, y):
    return saliency[y - 12 : y + 12, x - 12 : x + 12].max()


def test_the_map_is_the_summed_self_information_of_each_filter():
    rgb = cv2.resize(np.random.default_rng(0).integers(0, 256, (20, 25, 3), np.uint8), (100, 80))
    expected = np.zeros(rgb.shape[:2])
    for kernel in basis():
        response = sum(
            cv2.filter2D(rgb[..., c] / 255, -1, kernel[..., c], borderType=cv2.BORDER_REFLECT) for c in range(3)
        )
        bins = np.rint((response - response.min()) / max(np.ptp(response), 1) * 255).astype(int)
        expected -= np.log(np.bincount(bins.ravel())[bins] / bins.size)
    assert basis().shape == (25, 21, 21, 3)
    assert np.abs(aim(rgb, stride=1) - (expected - expected.min())).mean() < 0.05


def test_the_stride_barely_changes_the_map(data):
    rgb = cv2.resize(cv2.imread(str(data / "gaze/images/1001.jpg"), cv2.IMREAD_COLOR_RGB), (400, 300))
    assert np.corrcoef(aim(rgb).ravel(), aim(rgb, stride=1).ravel())[0, 1] > 0.97


def test_the_one_dot_of_another_colour_is_the_most_surprising():
    rgb = cv2.circle(
        dots([(x, y) for x in range(30, 480, 60) for y in range(30, 480, 60)]), (90, 330), 6, (0, 255, 0), -1
    )
    assert cv2.minMaxLoc(aim(rgb))[3] == pytest.approx((90, 330), abs=12)


def test_equal_dots_fade_away_from_the_fovea_wherever_it_is():
    points = [(240, 240), (385, 240), (450, 240), (30, 240)]
    near, middle, far, _ = (peak(mr_aim(dots(points)), *point) for point in points)
    assert near > middle > far
    moved = mr_aim(dots(points), fovea_xy=(-50, 240))
    assert peak(moved, 30, 240) > 1.5 * peak(moved, 450, 240)


def test_one_level_is_plain_aim_and_none_is_refused():
    rgb = dots([(40, 40)], 100)
    np.testing.assert_array_equal(mr_aim(rgb, levels=1), aim(rgb))
    with pytest.raises(UsageError, match="at least one level"):
        mr_aim(rgb, levels=0)
