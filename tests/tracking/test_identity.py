"""One visitor is one visit, whatever hides them, and another visitor is another."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from foveate.boxes import iou
from tests.stage import Stage, box, detect, ground, painted

GROUND = ground((640, 360))
CAR = 250, 150, 390, 210


def in_other_colours(picture, xyxy):
    """The picture with a plain, bluer object, which the detector still knows."""
    picture = picture.copy()
    x0, y0, x1, y1 = np.int64(xyxy).clip(0)
    picture[y0:y1, x0:x1] = 60, 0, 170
    return picture


def covered(picture, x0, x1):
    """Something that the detector does not know stands in front of these columns."""
    picture = picture.copy()
    x0, x1 = np.clip([round(x0), round(x1)], 0, picture.shape[1])
    picture[:, x0:x1] = ground((960, 360), 7)[:, : x1 - x0] // np.uint8([2, 1, 2])
    return picture


def starts(stage):
    return [event["id"] for event in stage.events if event["event"] == "start"]


def overlap(record, xyxy):
    return iou(np.reshape([one["box"] for one in record["objects"] if one["confirmed"]], (-1, 4)), np.array([xyxy]))


def test_a_walker_keeps_the_id_behind_a_wall_and_is_not_shown_for_long_while_hidden():
    stage = Stage().play(lambda t: covered(painted(GROUND, box(60 + 70 * t, 150)), 220, 420), 7).end()
    assert len(starts(stage)) == 1
    assert not stage.objects(48) and stage.objects(-1)


def test_two_who_cross_keep_their_own_ids():
    def crossing(t):
        return painted(in_other_colours(GROUND, box(500 - 70 * t, 140)), box(100 + 70 * t, 150))

    stage = Stage().play(crossing, 6).end()
    left_first, right_last = (
        pick(stage.objects(at), key=lambda one: one["box"][0])["id"] for pick, at in ((min, 10), (max, -1))
    )
    assert len(starts(stage)) == 2 and left_first == right_last


def test_a_parked_car_is_one_visit_though_a_lorry_hides_it_for_half_a_minute():
    def scene(t):
        left = np.interp(t, [4, 6, 36, 38], [-400, 120, 120, 640])
        return covered(painted(GROUND, CAR), left, left + 400)

    stage = Stage().play(scene, 41, 5).end()
    assert len(starts(stage)) == 1 and overlap(stage.records[-1], CAR).max() > 0.8


def test_a_passing_car_does_not_take_a_parked_ones_box():
    def scene(t):
        return in_other_colours(painted(GROUND, CAR), np.add((-150, 180, -10, 245), [220 * max(t - 3, 0), 0] * 2))

    stage = Stage().play(scene, 8).end()
    (parked,) = stage.objects(20)
    assert [one["id"] for one in stage.objects()] == [parked["id"]]
    boxes = [one["box"] for record in stage.records for one in record["objects"] if one["id"] == parked["id"]]
    assert iou(np.array(boxes), np.array([CAR])).min() > 0.45


@pytest.mark.parametrize("gain", [0.02, 30])
def test_darkness_and_glare_end_no_visit(gain):
    def scene(t):
        picture = painted(GROUND, (400, 40, 540, 100), box(60 + 50 * t, 220))
        return cv2.convertScaleAbs(picture, alpha=gain, beta=200 * (gain > 1)) if 3 < t < 5 else picture

    stage = Stage().play(scene, 7).end()
    assert len(starts(stage)) == len(stage.objects()) == 2


def test_a_parked_car_is_one_visit_through_a_long_night():
    day = painted(GROUND, CAR)
    stage = Stage().play(lambda _: day, 3).play(lambda _: day // 60, 3600, 0.02).play(lambda _: day, 2).end()
    assert stage.kinds() == ["start", "end"]


def test_a_pan_away_and_back_keeps_the_id():
    wide = painted(ground((1600, 360)), CAR)
    stage = Stage().play(lambda t: wide[:, round(np.interp(t, [3, 6, 12, 15], [0, 700, 700, 0])) :][:, :640], 17).end()
    assert stage.kinds() == ["start", "end"] and stage.objects() and not stage.objects(90)


def test_an_object_that_nears_keeps_its_id_and_its_box_grows_with_it():
    def place(t):
        return box(200 + 20 * t, 60 + 5 * t, round(50 * 1.3**t))

    stage = Stage().play(lambda t: painted(GROUND, place(t)), 6).end()
    assert stage.kinds() == ["start", "end"]
    assert min(overlap(record, place(record["time"])).max() for record in stage.records[10:]) > 0.6


def test_a_car_that_enters_at_the_edge_gets_its_whole_box():
    def place(t):
        return max(-220 + 150 * t, 0), 150, max(-20 + 150 * t, 1), 230

    stage = Stage().play(lambda t: painted(GROUND, place(t)), 3).end()
    assert len(starts(stage)) == 1
    assert min(overlap(record, place(record["time"])).max() for record in stage.records[17:]) > 0.75


@pytest.mark.parametrize(("paint", "visits"), [(painted, 1), (in_other_colours, 2)])
def test_after_an_outage_only_the_same_object_keeps_the_id(paint, visits):
    stage = Stage().play(lambda _: painted(GROUND, box(300, 150)), 3)
    stage._time_s += 20
    assert len(starts(stage.play(lambda _: paint(GROUND, box(300, 150)), 3).end())) == visits


def test_tracks_end_at_a_cut_to_another_place_even_if_a_like_object_stands_in_the_same_spot():
    stage = Stage().play(lambda _: painted(GROUND, box(300, 150)), 2)
    stage.play(lambda _: painted(ground((640, 360), 3), box(300, 150)), 2)
    assert stage.kinds() == ["start", "end", "start"] and stage.events[1]["time"] == 2


def test_a_far_object_scores_as_well_as_the_near_ones_beside_it():
    stage = Stage().play(lambda _: painted(GROUND, box(40, 20, 300), box(200, 20, 300), box(500, 100, 60)), 3)
    assert len(stage.objects()) == 3 and min(one["score"] for one in stage.objects()) > 0.65


def test_one_who_walks_into_a_mask_is_no_longer_reported():
    stage = Stage({"mask": [[(0.5, 0), (1, 0), (1, 1), (0.5, 1)]]})
    stage.play(lambda t: painted(GROUND, box(200 + 50 * t, 150)), 8)
    assert max(one["box"][0] for record in stage.records for one in record["objects"]) < 330
    assert stage.kinds() == ["start", "end"] and stage.events[-1]["duration"] < 2.6


def test_a_walkers_start_is_not_still():
    stage = Stage().play(lambda _: GROUND, 2).play(lambda t: painted(GROUND, box(70 * t, 150)), 2)
    assert [event["still"] for event in stage.events] == [False]


def test_a_parked_car_that_the_detector_misses_once_stays_one_visit():
    stage = Stage({"revisit": 5}).play(lambda _: painted(GROUND, CAR), 3)
    working, stage.engine._stages.detector = stage.engine._stages.detector, lambda pictures: detect(0 * pictures)
    stage.play(lambda _: painted(GROUND, CAR), 3)
    assert stage.looks(3)
    stage.engine._stages.detector = working
    assert stage.play(lambda _: painted(GROUND, CAR), 12).kinds() == ["start"] and stage.objects()


def test_one_who_stands_in_an_empty_scene_with_a_middling_score_is_confirmed_within_seconds():
    stage = Stage()
    stage.engine._stages.detector = lambda pictures: [replace(one, score=one.score * 0.68) for one in detect(pictures)]
    assert stage.play(lambda _: painted(GROUND, box(300, 150)), 3).kinds() == ["start"]


def test_a_late_answer_from_before_a_cut_raises_no_second_start():
    stage = Stage().play(lambda t: painted(GROUND, box(100 + 90 * t, 150)), 1)
    stage.delay = 30
    stage.play(lambda t: painted(GROUND, box(100 + 90 * t, 150)), 2.5)
    assert stage.looks(1)
    assert stage.play(lambda _: ground((640, 360), 3), 4).end().kinds() == ["start", "end"]


@pytest.mark.parametrize(("paint", "visits"), [(painted, 1), (in_other_colours, 2)])
@pytest.mark.parametrize("way_out", [100, 560])
def test_one_who_pauses_behind_something_comes_out_as_the_same_visit_unless_they_look_different(paint, visits, way_out):
    def scene(t):
        xyxy = box(np.interp(t, [0, 3, 8, 11], [80, 300, 300, way_out]), 150)
        return covered((painted if t < 5 else paint)(GROUND, xyxy), 260, 370)

    assert len(starts(Stage().play(scene, 11).end())) == visits


@pytest.mark.parametrize(("paint", "visits"), [(painted, 1), (in_other_colours, 2)])
def test_one_who_stands_in_the_same_place_after_a_blackout_is_known_by_their_looks(paint, visits):
    stage = Stage().play(lambda _: painted(GROUND, box(300, 150)), 4).play(lambda _: GROUND // 60, 3)
    assert len(starts(stage.play(lambda _: paint(GROUND, box(302, 150)), 4).end())) == visits


@pytest.mark.parametrize("gain", [0.4, 3])
def test_one_who_stands_there_while_the_exposure_settles_after_a_blackout_is_the_same_visit(gain):
    def scene(t):
        x = 300 if t < 4 else 303
        picture = painted(GROUND // 2, box(x, 150))
        picture[154:226, x + 5 : x + 25] = 70  # a grey coat
        return picture // 60 if 4 < t < 5 else cv2.convertScaleAbs(picture, alpha=gain if 5 <= t < 7 else 1)

    assert len(starts(Stage().play(scene, 10).end())) == 1


@pytest.mark.parametrize(("hidden", "entered"), [("at once", ["near"]), ("in steps", ["near"]), ("", ["far", "near"])])
def test_feet_stay_where_they_are_behind_a_parked_car_but_follow_one_who_walks_away(hidden, entered):
    def scene(t):
        if not hidden:
            return painted(GROUND, box(300, 100, round(160 / (1 + 0.3 * t))))
        picture = painted(GROUND, box(np.interp(t, [0, 4, 6, 9], [40, 300, 300, 540]), 100, 160))
        picture[200:, 220:440] = ground((220, 160), 7)
        if hidden == "in steps":  # as by a bonnet, and then a windscreen
            picture[238:, 100:220], picture[218:, 160:220] = ground((120, 122), 8), ground((60, 142), 9)
        return picture

    zones = {"far": [(0, 0), (1, 0), (1, 0.6), (0, 0.6)], "near": [(0, 0.6), (1, 0.6), (1, 1), (0, 1)]}
    stage = Stage({"zones": zones}).play(scene, 9 if hidden else 4).end()
    assert sorted(event["zone"] for event in stage.events if event["event"] == "enter") == entered
