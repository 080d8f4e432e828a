import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foveate.frame import Frame
from foveate.grid import Grid, carried
from foveate.saliency.cues import CHANGE_CUES, STILL_CUES, Watcher
from foveate.settings import Camera
from tests.stage import box, ground, painted

GROUND = ground((1920, 1080))


def last_cues(*pictures):
    watcher = Watcher(Camera(source="made"))
    return [watcher.watch(Frame.from_rgb(picture, time_s=n / 10)) for n, picture in enumerate(pictures)][-1]


@settings(max_examples=12)
@given(st.floats(-2, 2), st.floats(0.97, 1.03), st.integers(5, 40), st.integers(-40, 40))
def test_panning_turning_and_zoom_are_measured_and_are_no_motion(degrees, zoom, x, y):
    shift = cv2.getRotationMatrix2D((960, 540), degrees, zoom) + np.array([[0, 0, x], [0, 0, y]])
    cues = last_cues(GROUND, cv2.warpAffine(GROUND, shift, (1920, 1080), borderMode=cv2.BORDER_REFLECT))
    corners = np.array([[0, 0, 1], [1920, 1080, 1]]).T
    assert abs((cues.shift - shift) @ corners).max() < 2.5
    assert (cues.maps["motion"] > 8).mean() < 0.002


def test_motion_is_where_the_walker_is():
    cues = last_cues(painted(GROUND, box(800, 400)), painted(GROUND, box(812, 400)))
    rows, columns = np.nonzero(cues.maps["motion"])
    assert cues.shift is None and not cues.new_view
    assert (columns.mean() * 16, rows.mean() * 16) == pytest.approx((815, 432), abs=16)


def test_a_cut_is_a_new_view():
    assert last_cues(GROUND, ground((1920, 1080), seed=1)).new_view


def test_a_lying_person_in_a_rare_colour_is_the_most_conspicuous_thing():
    contrast = last_cues(painted(GROUND, (1200, 700, 1250, 720))).maps["contrast"]
    rows, columns = np.nonzero(contrast == contrast.max())
    assert (columns.mean() * 16, rows.mean() * 16) == pytest.approx((1217, 702), abs=24)


@given(st.floats(-7, 7), st.floats(-7, 7))
def test_a_map_follows_the_ground_even_in_steps_smaller_than_a_cell(x, y):
    grid = Grid((1600, 1600), 48)
    values = np.zeros(grid.shape, np.float32)
    values[50, 50] = 1
    for _ in range(40):
        values = carried(values, grid.origins(np.array([[1, 0, x], [0, 1, y]])), 0)
    assert np.argwhere(values).mean(0) == pytest.approx((50 + 40 * y / 16, 50 + 40 * x / 16), abs=0.51)


def test_a_cue_added_to_the_table_shows_in_its_map(monkeypatch):
    assert last_cues(GROUND, GROUND).maps["motion"].max() == 0
    monkeypatch.setattr(
        "foveate.saliency.cues.CHANGE_CUES", [*CHANGE_CUES, lambda before, after, shift: np.full_like(after, 9)]
    )
    monkeypatch.setattr("foveate.saliency.cues.STILL_CUES", [*STILL_CUES, lambda y, u, v: np.ones(y.shape)])
    assert last_cues(GROUND, GROUND).maps["motion"].min() == 9
    assert last_cues(GROUND).maps["contrast"].min() == 255


def test_heavy_rain_is_told_as_noise_and_seldom_as_a_movement_of_the_camera():
    random, watcher, cues = np.random.default_rng(0), Watcher(Camera(source="yard")), []
    yard = ground((960, 540)) // 3 + 40
    for index in range(40):
        drops = np.zeros_like(yard)
        for x, y, length, light in random.integers([0, -40, 15, 40], [960, 540, 70, 160], (250, 4)).tolist():
            cv2.line(drops, (x, y), (x + length // 5, y + length), (light,) * 3, 2)
        cues.append(watcher.watch(Frame.from_rgb(cv2.add(yard, drops), time_s=index / 10)))
    assert np.mean([each.shift is None for each in cues]) > 0.8
    assert np.median([each.noise for each in cues]) > 20
