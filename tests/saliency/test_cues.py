import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foveate.frame import Frame
from foveate.grid import Grid, carried
from foveate.saliency.cues import CHANGE_CUES, Watcher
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
    assert last_cues(GROUND, GROUND).maps["motion"].min() == 9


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


def test_a_band_of_light_that_sweeps_over_the_view_is_no_pan():
    watcher, scene = Watcher(Camera(source="")), ground((960, 540))
    for step in range(25):
        light = 0.6 + 0.9 * np.exp(-(((np.arange(960) - 40 * step) / 120) ** 2))
        picture = (scene * light[:, None]).clip(0, 255).astype(np.uint8)
        assert watcher.watch(Frame.from_rgb(picture, time_s=step / 10)).shift is None


def test_a_visitor_who_differs_by_two_grey_levels_shows_in_a_dim_picture():
    dim = GROUND // 16 + 10
    visited = dim.copy()
    visited[300:380, 400:430] += 2
    assert last_cues(dim, visited).maps["motion"].max() >= 8
