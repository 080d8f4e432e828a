"""What a detector on every whole frame would get right, `attend` gets right too."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from foveate.boxes import iou, sides
from foveate.engine.detectors import LoadedModel
from tests.stage import MODEL, Stage, box, detect, ground, painted

GROUND = ground((640, 360))


def overlap(record, xyxy):
    boxes = [one["box"] for one in record["objects"] if one["confirmed"]]
    return iou(np.reshape(boxes, (-1, 4)), np.array([xyxy])).max(initial=0)


@pytest.mark.parametrize(("tuning", "found"), [({}, True), ({"periphery": 0}, False)])
def test_a_large_object_that_no_cue_points_at_is_found_from_a_moving_camera(tuning, found):
    wide, near = ground((1600, 720)), (300, 80, 700, 640)

    def swaying(t):
        picture = wide[:, 160 + round(100 * np.sin(2 * t)) :][:, :1280]
        return painted(picture, *[near] * (t >= 4))

    stage = Stage(budget=None, motion=0, arrivals=0, **tuning).play(swaying, 6)
    assert (overlap(stage.records[-1], near) > 0.7) == found


def test_the_whole_frame_is_looked_at_only_while_something_moves():
    stage = Stage().play(lambda _: GROUND, 5)
    assert not stage.looks(1)
    stage.play(lambda t: painted(GROUND, box(100 + 60 * (t - 5), 150)), 5)
    assert sum(look["box"] == [0, 0, 640, 360] for look in stage.looks(5)) >= 2


def mistaking(canvases):
    """Takes an object for a person while it is shown small, and else for a hydrant."""
    return [replace(found, label=(sides(found.xyxy)[:, 1] > 90).astype(int)) for found in detect(canvases)]


@pytest.mark.parametrize(("speed", "kinds"), [(0, []), (60, ["start", "end"])])
def test_what_has_never_moved_is_not_reported_if_a_close_look_finds_a_better_class(speed, kinds):
    model = LoadedModel(replace(MODEL, names=("person", "hydrant")), mistaking)
    stage = Stage({"classes": ["person"], "revisit": 2}, model=model)
    assert stage.play(lambda t: painted(GROUND, box(100 + speed * t, 150, 52)), 6).end().kinds() == kinds
    assert bool(stage.records[-1]["objects"]) == bool(kinds)


def test_the_box_of_a_fast_approaching_car_keeps_up_with_it():
    floor = ground((960, 720))

    def car(t):
        metres = 50 - 25 * t
        return np.array([-1, 5.5, 1, 7]) * 900 / metres + (480, -80, 480, -80)

    stage = Stage(budget=5).play(lambda t: painted(floor, car(t)), 1.7).end()
    assert stage.kinds() == ["start", "end"]
    assert min(overlap(record, car(record["time"])) for record in stage.records[6:]) > 0.5


def test_one_who_walks_ahead_of_the_camera_is_not_taken_for_the_ground():
    far, ahead = cv2.resize(ground((3840, 2160)), (1280, 720)) // 32 * 32, box(305, 140)

    def advancing(t):
        matrix = cv2.getRotationMatrix2D((640, 360), 0, np.exp(0.12 * t)) - [[0, 0, 320], [0, 0, 180]]
        return painted(cv2.warpAffine(far, matrix, (640, 360)), ahead)

    stage = Stage(budget=None).play(advancing, 9).end()
    assert stage.kinds() == ["start", "end"]
    assert min(overlap(record, ahead) for record in stage.records[10:]) > 0.7
