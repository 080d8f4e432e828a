"""A pose tells how large an object must be."""

from dataclasses import replace

import numpy as np
import pytest

from foveate.attention.survey import _overlapping
from foveate.engine.detectors import LoadedModel
from foveate.pose import Pose
from tests.stage import MODEL, Stage, detect, ground, painted

SIZE = 1920, 1080


def searched(boxes_m, name, height_m=32, true_m=None, pitch_deg=-90, classes=(), photo=True, score=0.85, **settings):
    """A stage that has seen these boxes, in metres from the middle of the view, and called each of them `name`."""

    def scored(canvases):
        return [replace(found, score=found.score * score / 0.85) for found in detect(canvases)]

    xyxy = np.array(boxes_m) * 1280 / (true_m or height_m) + np.tile(SIZE, 2) / 2
    picture, model = painted(ground(SIZE), *xyxy), replace(MODEL, names=(name, *classes))
    pose = height_m and Pose(46, 8, height_m, 0, pitch_deg, hfov_deg=73.74, from_takeoff=True)
    stage = Stage(settings, budget=None, model=LoadedModel(model, scored))
    return stage.play(lambda _: picture, 0.1 if photo else 2, photo=photo, pose=pose)


def lengths_m(stage, height_m=32):
    return sorted((one["box"][2] - one["box"][0]) * height_m / 1280 for one in stage.objects())


CARS = [(x, y, x + 4.5, y + 1.8) for x in (-21, -13, -2, 7, 16) for y in (-11, -4, 1, 9)]


@pytest.mark.parametrize("classes", [(), ("person",)])
def test_each_car_of_a_photo_is_found_whole_and_once(classes):
    assert lengths_m(searched(CARS, "car", classes=classes)) == pytest.approx([4.5] * len(CARS), abs=0.3)


def test_a_search_for_cars_alone_takes_fewer_calls():
    one_car = CARS[7:8]
    assert searched(one_car, "car").engine.calls < searched(one_car, "car", min_size=48).engine.calls


@pytest.mark.parametrize("photo", [True, False])
def test_a_windscreen_or_a_roof_is_not_confirmed_as_a_car_but_goes_to_the_review(photo):
    stage = searched([(-15, 0, -13.5, 1.4), (0, 0, 4.5, 1.8), (6, -9, 20, -1)], "car", photo=photo, min_size=48)
    assert lengths_m(stage) == pytest.approx([4.5], abs=0.3)
    assert stage.end().kinds().count("sighting") >= 2


@pytest.mark.parametrize(("name", "pitch_deg", "height_m"), [("tent", -90, 32), ("car", None, 32), ("car", -90, None)])
def test_no_size_is_impossible_for_an_unknown_class_or_pose(name, pitch_deg, height_m):
    assert len(searched([(-15, 0, -13.5, 1.4), (6, -9, 20, -1)], name, height_m, 32, pitch_deg).objects()) == 2


@pytest.mark.parametrize(("stated_m", "true_m"), [(8, 40), (2, 30), (150, 12)])
def test_a_take_off_far_above_or_below_the_search_loses_no_person(stated_m, true_m):
    assert len(searched([(0, 0, 1.7, 0.5), (-5, 2, -3.3, 2.5)], "person", stated_m, true_m).objects()) == 2


def test_a_person_as_large_as_a_house_is_not_confirmed():
    assert lengths_m(searched([(-20, -9, -8, 3), (5, 0, 6.7, 0.6)], "person")) == pytest.approx([1.7], abs=0.2)


@pytest.mark.parametrize("true_m", [20, 50])
def test_cars_are_found_on_ground_well_above_or_below_the_take_off_point(true_m):
    assert len(searched([(0, 0, 4.5, 1.8)], "car", 32, true_m).objects()) == 1


def test_a_doubtful_car_gets_the_second_look_that_confirms_it():
    stage = searched([(0, 0, 4.5, 1.8)], "car", score=0.42)
    assert len(stage.objects()) == 1 and "confirm" in [look["why"] for look in stage.looks()]


def test_overlapping_spans_hold_anything_as_long_as_their_overlap():
    rng = np.random.default_rng(0)
    for high, length, share in rng.uniform((10, 50, 0), (5000, 900, 0.5), (200, 3)):
        starts, ends = np.transpose(_overlapping(5, high, length, share * length))
        assert (starts[0], ends[-1]) == pytest.approx((5, high)) and (ends - starts <= length + 1e-6).all()
        assert (ends[:-1] - starts[1:] >= share * length - 1e-6).all()
