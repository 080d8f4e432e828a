"""Ground is examined only if the picture could have shown the subject."""

import pickle
from functools import cache

import cv2
import numpy as np
import pytest
import shapely

from foveate.attention.coverage import Coverage
from foveate.attention.subject import LEAST_PX, Subject
from foveate.attention.visibility import Visibility
from foveate.frame import Frame
from foveate.grid import Grid
from foveate.optics.flat import Flat
from foveate.pose import Pose
from foveate.settings import Camera
from foveate.settings.load import make_settings
from tests.stage import Stage, painted

SIZE = WIDTH, HEIGHT = 960, 540


def rgb(grey):
    return cv2.cvtColor(np.clip(grey, 0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def grain(strength, seed=0):
    return np.random.default_rng(seed).normal(0, strength, (HEIGHT, WIDTH))


@cache
def yard():
    """Overlapping discs of every size, which have the statistics of a natural picture."""
    rng, grey = np.random.default_rng(0), np.full((HEIGHT, WIDTH), 120, np.uint8)
    for radius in sorted(3 / rng.uniform(0.001, 1, 4000) ** 0.5, reverse=True):
        cv2.circle(grey, rng.integers(SIZE).tolist(), int(radius), int(rng.integers(40, 215)), -1, cv2.LINE_AA)
    return rgb(grey)


def buildings():
    roofs = np.random.default_rng(0).uniform(20, 180, (6, 10))
    return rgb(cv2.resize(roofs, SIZE, interpolation=cv2.INTER_NEAREST) + 0.3 * yard()[..., 0])


def smooth(level, shading, strength):
    waves = cv2.resize(np.random.default_rng(1).uniform(-1, 1, (4, 7)), SIZE, interpolation=cv2.INTER_CUBIC)
    return rgb(level + shading * waves + grain(strength))


def with_clock(picture):
    return cv2.putText(picture, "2025-03-01 23:30:00", (10, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,) * 3, 2)


def left_half(picture):
    return np.hstack([picture[:, : WIDTH // 2], yard()[:, WIDTH // 2 :]])


UNUSABLE = {
    "black": ("dark", lambda: rgb(0 * grain(1))),
    "night with a clock": ("dark", lambda: with_clock(rgb(0.04 * yard()[..., 0] + 3 + grain(3)))),
    "washed out": ("glare", lambda: rgb(255 + 0 * grain(1))),
    "under a cloth": ("covered", lambda: with_clock(rgb(30 + grain(1)))),
    "in cloud": ("covered", lambda: rgb(170 + 0 * grain(1))),
    "out of focus": ("blurred", lambda: cv2.GaussianBlur(buildings(), (0, 0), 7)),
    "an even texture out of focus": ("blurred", lambda: cv2.GaussianBlur(yard(), (0, 0), 15)),
    "noisy and out of focus": ("blurred", lambda: rgb(cv2.GaussianBlur(buildings(), (0, 0), 10)[..., 0] + grain(2))),
    "far out of focus": ("blurred", lambda: cv2.GaussianBlur(yard(), (0, 0), 30)),
    "shaken": ("blurred", lambda: cv2.blur(yard(), (40, 1))),
}
USABLE = {
    "yard": yard,
    "slightly soft": lambda: cv2.GaussianBlur(yard(), (0, 0), 2),
    "infrared": lambda: rgb(0.3 * yard()[..., 0] + grain(3)),
    "snow": lambda: smooth(232, 8, 1),
    "flat snow": lambda: smooth(235, 0, 1.5),
    "sand": lambda: smooth(180, 20, 3),
    "water without grain": lambda: smooth(60, 8, 0),
    "a black car": lambda: cv2.rectangle(yard().copy(), (300, 200), (520, 290), (0, 0, 0), -1),
}


def faults(picture, **fields):
    frame = Frame.from_rgb(picture, **fields)
    return Visibility().faults(frame, Grid(frame.size, 48), 48, new_view=True, moving=False)


def scene_of(stage):
    return stage.engine._stages.group._cameras[0]._arbiter.scene


def missed(stage):
    return stage.end().gauges[0]["missed_share"]


@pytest.mark.parametrize("name", UNUSABLE)
def test_footage_that_could_not_show_the_subject_is_missed_and_says_why(name):
    cause, picture = UNUSABLE[name][0], UNUSABLE[name][1]()
    stage = Stage(budget=None).play(lambda _: picture, 0.5)
    assert missed(stage) > 0.95
    assert stage.gauges[0]["unusable"] == cause


@pytest.mark.parametrize("name", USABLE)
def test_smooth_or_grey_ground_in_a_good_picture_is_usable(name):
    assert not faults(USABLE[name]())


def test_a_soft_texture_is_blurred_once_the_camera_has_shown_that_it_can_be_sharp():
    soft = cv2.GaussianBlur(yard(), (0, 0), 7)
    stage = Stage().play(lambda _: soft, 0.1)
    assert stage.gauges[0]["unusable"] is None
    assert stage.play(lambda _: yard(), 0.1).play(lambda _: soft, 0.1).gauges[0]["unusable"] == "blurred"


def test_black_is_judged_by_the_videos_own_range():
    assert faults(rgb(22 + grain(1)), full_range=False)["dark"].all()


@pytest.mark.parametrize("name", ["black", "washed out", "out of focus"])
def test_only_the_unusable_part_is_missed(name):
    picture = left_half(UNUSABLE[name][1]())
    stage = Stage(budget=None).play(lambda _: picture, 0.5)
    visible = scene_of(stage).visible
    assert visible[:, 33:].all()
    assert visible[:, :27].mean() < 0.1
    assert missed(stage) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("part", [lambda picture: picture, left_half])
def test_a_fixed_camera_notices_a_bright_cover_until_it_is_taken_off(part):
    cover = part(smooth(150, 5, 1))
    stage = Stage().play(lambda _: yard(), 0.3).play(lambda _: cover, 30, fps=1)
    assert not scene_of(stage).visible[:, :27].any()
    assert scene_of(stage.play(lambda _: yard(), 0.1)).visible.all()


def test_dark_ground_draws_no_more_looks_than_any_other_and_is_examined_when_the_light_comes():
    night = rgb(0.03 * yard()[..., 0])
    dark, lit = (Stage(budget=None).play(lambda _, picture=picture: picture, 5, fps=4) for picture in (night, yard()))
    assert len(dark.call_times) <= len(lit.call_times)
    assert dark.gauges[0]["missed_share"] == 1
    assert missed(dark.play(lambda _: yard(), 2)) == 0


@pytest.mark.parametrize(
    ("origin", "settings", "share"),
    [("DJI_0001_T.JPG", {}, 1), ("DJI_0001_T.JPG", {"thermal_model": True}, 0), ("DJI_0001_W.JPG", {}, 0)],
)
def test_thermal_files_are_examined_only_by_a_thermal_model(origin, settings, share):
    assert missed(Stage(settings, budget=None).play(lambda _: yard(), 0.1, photo=True, origin=origin)) == share


def test_the_examined_rectangles_are_the_usable_and_unmasked_part_of_the_looks():
    rng = np.random.default_rng(0)
    for _ in range(30):
        grid = Grid((320, 192), 48)
        usable, unmasked = rng.random((2, *grid.shape)) < 0.8
        coverage = Coverage(grid, unmasked.astype(float), 1, 0)
        coverage.expose((~usable).view(np.uint8))
        corner = rng.integers(0, 100, 2)
        looks = [((*corner, *(corner + rng.integers(5, 90, 2))), 1.0)]
        coverage.claim(1, looks)
        parts = shapely.box(*coverage.settle(1, looks, 0).T)
        y, x = 16 * np.array(np.nonzero(usable & unmasked))
        expected = shapely.union_all(shapely.box(x, y, x + 16, y + 16)) & shapely.box(*looks[0][0])
        assert (shapely.union_all(parts) ^ expected).area == pytest.approx(0)


def from_above(height_m, pitch_deg=-90):
    return Pose(46, 8, height_m, 0, pitch_deg, hfov_deg=73.74)


def subject(pose, size=(1920, 1080), camera=None, classes=("person",)):
    frame = Frame.from_rgb(np.zeros((size[1], size[0], 3), np.uint8))
    found = Subject(camera or Camera(source="made"), set(classes))
    found.update(pose, Flat(frame), Grid(size, 48))
    return found


def test_small_people_seen_from_high_up_are_all_found_without_a_setting():
    people = [(x, y, x + 8, y + 20) for x in range(70, WIDTH, 160) for y in range(50, HEIGHT, 170)]
    picture = painted(yard(), *people)
    stage = Stage(budget=None).play(lambda _: picture, 0.1, photo=True, pose=from_above(50))
    assert len(stage.objects()) == len(people)
    assert missed(stage) == 0


@pytest.mark.parametrize("settings", [{}, {"min_size": 48}])
def test_ground_whose_pixels_cannot_show_a_person_is_missed(settings):
    small = yard()[:180, :320]
    stage = Stage(settings, budget=None).play(lambda _: small, 0.1, photo=True, pose=from_above(50))
    assert (missed(stage), stage.gauges[0]["unusable"]) == (1, "too far")


def test_an_oblique_view_misses_only_its_far_ground():
    found = subject(from_above(60, -30))
    far_rows = np.flatnonzero(found.too_far[:, 60])
    # In the middle column a metre has (focal length × sine + rows below the centre × cosine) / height pixels.
    limit_y = 540 + (LEAST_PX / 1.2 * 60 - 1280 * 0.5) / np.cos(np.radians(30))
    assert found.min_size == LEAST_PX
    assert far_rows.tolist() == pytest.approx(range(round(limit_y / 15.9)), abs=1)


def test_the_size_is_never_above_the_subjects_and_holds_through_small_changes_of_height():
    rng, frame = np.random.default_rng(0), Frame.from_rgb(np.zeros((1080, 1920, 3), np.uint8))
    found, sizes = Subject(Camera(source="made"), {"person"}), []
    for height_m in np.linspace(20, 140, 200) + rng.normal(0, 0.5, 200):
        found.update(from_above(height_m), Flat(frame), Grid(frame.size, 48))
        true_px = min(1.2 * 1280 / height_m, 48)
        assert 0.75 * true_px <= found.min_size <= 1.25 * true_px
        assert found.too_far is None
        sizes.append(found.min_size)
    assert sizes == sorted(sizes, reverse=True)


def test_what_the_user_set_wins_however_the_settings_are_copied():
    def size(**flags):
        camera = make_settings("clip.mp4", **flags).cameras["clip"].model_copy(update={"lens": "flat"})
        return subject(from_above(100), camera=pickle.loads(pickle.dumps(camera))).min_size

    assert size() == pytest.approx(14.3, abs=0.1)
    assert size(min_size=48) == 48
    assert size(subject_size_m=2.4) == pytest.approx(2 * size())
    assert subject(from_above(100), classes=["car"]).min_size > 30


def missed_shares(picture, **options):
    stage = Stage(**{"budget": None} | options).play(lambda _: picture, 0.5)
    return stage.end().gauges[0]["missed_causes"]


def test_what_was_never_examined_has_its_true_cause():
    sky = yard().copy()
    sky[:120] = 255
    assert missed_shares(sky) == {"glare": pytest.approx(120 / HEIGHT, abs=0.03)}
    assert missed_shares(yard(), budget=0.1) == {"budget": 1}


@pytest.mark.parametrize("bars", [np.s_[:, np.r_[:120, -120:0]], np.s_[np.r_[:40, -40:0]]])
def test_black_bars_are_no_ground(bars):
    picture = yard().copy()
    picture[bars] = 0
    assert missed_shares(picture) == {}
