import cv2
import numpy as np
import pytest

from foveate.boxes import iou, sides
from tests.stage import MODEL, SIZE, Stage, box, detect, ground, painted

GROUND = ground()


def overlap(objects, xyxy, wrap=0):
    return iou(np.reshape([one["box"] for one in objects], (-1, 4)), np.array([xyxy]), wrap).max(initial=0)


def walker(time_s):
    return box(100 + 90 * time_s, 300 + 10 * time_s)


def test_an_object_that_is_there_from_the_start_and_never_moves_is_found():
    stage = Stage().play(lambda _: painted(GROUND, box(900, 500)), 1)
    assert overlap(stage.objects(), box(900, 500)) > 0.8


def test_a_newcomer_is_found_within_half_a_second_by_its_motion():
    stage = Stage().play(lambda _: GROUND, 3).play(lambda t: painted(GROUND, walker(t)), 0.5)
    assert overlap(stage.objects(), walker(3.4)) > 0.7
    assert stage.looks(3)[0]["why"] == "motion"


@pytest.mark.parametrize("fps", [2, 10, 30])
def test_a_walker_is_one_visit_at_any_frame_rate(fps):
    stage = Stage(budget=2).play(lambda t: painted(GROUND, walker(t)), 5, fps).end()
    assert stage.kinds() == ["start", "end"]
    assert overlap(stage.objects(), walker(stage.records[-1]["time"])) > 0.7
    assert not stage.events[-1]["still"]


def test_flow_carries_a_box_between_rare_looks():
    def worst_overlap(**tuning):
        stage = Stage(budget=0.5, **tuning).play(lambda t: painted(GROUND, walker(t)), 8)
        return min(overlap(record["objects"], walker(record["time"])) for record in stage.records[50:])

    assert worst_overlap() > 0.7
    assert worst_overlap(flow=0) < 0.3


def test_a_late_answer_is_carried_to_the_present():
    stage = Stage()
    stage.delay = 4
    stage.play(lambda t: painted(GROUND, walker(t)), 4).end()
    assert min(overlap(record["objects"], walker(record["time"])) for record in stage.records[15:]) > 0.6
    assert stage.kinds() == ["start", "end"]


def test_only_a_look_that_found_nothing_ends_a_track():
    stage = Stage().play(lambda _: painted(GROUND, box(600, 300)), 1)
    stage.failing = True
    stage.play(lambda _: GROUND, 2)
    assert stage.kinds() == ["start"] and stage.looks(1)
    stage.failing = False
    assert stage.play(lambda _: GROUND, 6).kinds() == ["start", "end"]


def test_a_walker_who_leaves_the_frame_leaves_no_box_at_its_edge():
    stage = Stage().play(
        lambda t: painted(np.pad(GROUND, ((0, 0), (0, 400), (0, 0))), box(1150 + 60 * t, 300))[:, :1280], 5
    )
    assert stage.records[-1]["objects"] == []
    assert stage.kinds() == ["start", "end"]


def test_an_empty_camera_spends_only_what_revisit_needs_whatever_the_budget():
    small = ground((640, 360))
    stage = Stage({"revisit": 4}, budget=100).play(lambda _: small, 21)
    survey = sum(time_s < 1 for time_s in stage.call_times)
    assert 4 * survey <= len(stage.call_times) - survey <= 1.2 * 5 * survey


def test_every_unmasked_place_is_examined_within_revisit_and_no_masked_one():
    mask = [(0.5, 0), (1, 0), (1, 1), (0.5, 1)]
    stage = Stage({"revisit": 3, "mask": [mask]}).play(lambda t: painted(GROUND, box(900 + 30 * t, 300)), 7)
    seen_s = np.zeros(SIZE[::-1])
    for record in stage.records:
        assert record["time"] - seen_s[:, :640].min() <= 3
        for x0, y0, x1, y1 in (np.int64(look["box"]) for look in record["looks"] if look["scale"] > 0.48):
            seen_s[y0:y1, x0:x1] = record["time"]
    assert not seen_s[:, 750:].any()
    assert not any(record["objects"] for record in stage.records)


@pytest.mark.parametrize("relight", [lambda p: p // 3, lambda p: cv2.convertScaleAbs(p, alpha=0.8, beta=12)])
def test_a_change_of_light_makes_nothing_new(relight):
    picture = painted(GROUND, box(600, 300))
    stage = Stage().play(lambda _: picture, 3).play(lambda _: relight(picture), 2)
    assert stage.kinds() == ["start"] and len(stage.objects()) == 1
    assert not [look for look in stage.looks(3) if look["why"] == "motion"]


def test_a_tree_that_never_yields_stops_drawing_looks():
    rng = np.random.default_rng(0)

    def windy(_):
        picture = GROUND.copy()
        picture[100:340, 100:340] = ground((240, 240), rng.integers(1000))
        return picture

    stage = Stage(budget=10).play(windy, 12)
    assert sum(time_s > 4 for time_s in stage.call_times) <= 3


def test_rain_leaves_budget_for_a_walker():
    rng = np.random.default_rng(0)

    def rainy(time_s):
        picture = painted(GROUND, *[box(60 * time_s, 300)] * (time_s >= 7))
        for x, y in rng.integers(0, GROUND.shape[1::-1], (400, 2)).tolist():
            cv2.line(picture, (x, y), (x + 8, y + 45), (230, 230, 230), 2)
        return picture

    stage = Stage(budget=10).play(rainy, 8.5)
    assert sum(3 < time_s <= 7 for time_s in stage.call_times) < 0.7 * 4 * 10
    assert "start" in stage.kinds()


def test_a_camera_that_pans_sees_no_motion_and_examines_all_new_ground():
    wide, still = ground((3200, 720)), box(2000, 400)
    stage = Stage(budget=None).play(lambda t: painted(wide, still)[:, round(300 * t) :][:, :1280], 6).end()
    assert sum(look["why"] == "motion" for look in stage.looks()) <= 3
    assert stage.gauges[0]["missed_share"] == 0
    assert stage.kinds() == ["start", "end"] and stage.events[-1]["still"]


@pytest.mark.parametrize("failing", [False, True])
def test_ground_that_leaves_while_its_look_is_with_the_detector_is_missed_only_if_that_fails(failing):
    wide, stage = ground((3200, 720)), Stage(budget=None)
    stage.delay, stage.failing = 3, failing
    stage.play(lambda t: wide[:, round(400 * min(t, 2)) :][:, :1280], 3).end()
    assert stage.gauges[0]["missed_share"] == pytest.approx(int(failing), abs=0.002)


def test_a_walker_before_a_blank_wall_is_not_taken_for_a_moving_camera():
    wall, coat = np.full_like(GROUND, 90), ground((200, 400))

    def walking(time_s):
        picture = wall.copy()
        picture[200:600, round(300 + 120 * time_s) :][:, :200] = coat * np.array([1, 0, 1])
        return picture

    stage = Stage().play(walking, 5).end()
    assert stage.gauges[0]["missed_share"] == 0
    assert stage.kinds() == ["start", "end"] and not stage.events[-1]["still"]


def test_a_camera_that_flies_on_over_snow_still_knows_a_lone_patch_for_the_ground():
    snow = np.full((720, 3200, 3), 200, np.uint8)
    snow[:, :700], snow[250:450, 1600:1900] = ground((700, 720)), ground((300, 200))
    stage = Stage(budget=None).play(lambda t: painted(snow, box(2000, 500))[:, round(300 * t) :][:, :1280], 5).end()
    assert stage.kinds() == ["start", "end"] and stage.events[-1]["still"]


@pytest.mark.parametrize("aspect", [2, 0.5])
def test_the_detector_is_shown_a_squeezed_frame_as_it_is_played(aspect, monkeypatch):
    shapes, stretch = [], (max(aspect, 1), max(1 / aspect, 1))

    def measuring(canvases):
        shapes.extend(sides(found.xyxy) for found in detect(canvases))
        return detect(canvases)

    monkeypatch.setattr("tests.stage.detect", measuring)
    stored = cv2.resize(painted(GROUND, box(600, 300, 120)), None, fx=1 / stretch[0], fy=1 / stretch[1])
    stage = Stage().play(lambda _: stored, 2, pixel_aspect=aspect).end()
    assert np.median(np.divide(*np.concatenate(shapes).T)) == pytest.approx(3 / 8, abs=0.1)
    assert overlap(stage.objects(), np.divide(box(600, 300, 120), stretch * 2)) > 0.8
    assert stage.gauges[0]["missed_share"] == 0


def test_a_fisheye_that_starts_in_the_dark_finds_its_circle_as_day_breaks():
    day = ground((640, 360)) * cv2.circle(np.zeros((360, 640, 3), np.uint8), (320, 180), 170, (1, 1, 1), -1)
    stage = Stage({"lens": "fisheye"}).play(lambda t: cv2.convertScaleAbs(day, alpha=min(t / 10, 1)), 14, 2)
    whole_x = [look["box"][::2] for look in stage.looks(10)]
    assert whole_x and np.min(whole_x) > 100 and np.max(whole_x) < 540


def test_the_share_reported_as_missed_is_what_the_looks_left_out():
    wide = ground((5600, 720))
    stage = Stage(budget=0.5).play(lambda t: wide[:, round(700 * t) :][:, :1280], 6).end()
    examined = np.zeros((720, round(700 * 5.9) + 1280), bool)
    for record in stage.records:
        for x0, y0, x1, y1 in (np.int64(look["box"]) for look in record["looks"] if look["scale"] > 0.48):
            examined[y0:y1, round(700 * record["time"]) :][:, x0:x1] = True
    assert 0.2 < stage.gauges[0]["missed_share"] == pytest.approx(1 - examined.mean(), abs=0.03)


def test_the_camera_with_priority_is_surveyed_first():
    stage = Stage({}, {"priority": 5}, budget=1).play(lambda _: [GROUND, GROUND], 1.5)
    low, high = (sum(look["why"] == "survey" for look in stage.looks(camera=name)) for name in ("cam0", "cam1"))
    assert high > 3 * low


def test_a_change_of_size_keeps_the_id():
    picture = painted(GROUND, box(600, 300, 120))
    stage = Stage().play(lambda _: picture, 1).play(lambda _: cv2.resize(picture, (960, 540)), 2)
    assert stage.kinds() == ["start"]
    assert overlap(stage.objects(), np.multiply(box(600, 300, 120), 0.75)) > 0.8


def test_a_track_keeps_its_id_across_the_seam():
    sphere = ground((1920, 960))
    stage = Stage({"lens": "equirect"}).play(lambda t: painted(sphere, box(1750 + 90 * t, 440)), 4).end()
    assert stage.kinds() == ["start", "end"]
    assert min(overlap(r["objects"], box(1750 + 90 * r["time"], 440), 1920) for r in stage.records[10:]) > 0.6
    assert all(0 <= one["box"][0] < 1920 for record in stage.records for one in record["objects"])


def test_a_photo_is_examined_whole_before_its_record_and_each_object_is_found_once():
    boxes = [box(x, y, 60) for x in range(30, 1250, 170) for y in range(20, 650, 115)]
    stage = Stage(budget=None).play(lambda t: painted(GROUND, *boxes) if t == 0 else GROUND, 2, 1, photo=True).end()
    assert len(stage.objects(0)) == len(boxes)
    assert min(overlap(stage.objects(0), xyxy) for xyxy in boxes) > 0.7
    assert stage.records[1]["objects"] == [] and stage.gauges[0]["missed_share"] == 0


@pytest.mark.parametrize("photo", [False, True])
def test_an_object_of_min_size_is_found_wherever_it_lies_on_the_seam_of_two_tiles(photo):
    boxes = [box(40 + 46 * n, 320 + 2 * n, 48) for n in range(26)]
    stage = Stage(budget=None).play(lambda _: painted(GROUND, *boxes), 1, 1 if photo else 10, photo=photo)
    assert min(overlap(stage.objects(), xyxy) for xyxy in boxes) > 0.6


def test_an_object_larger_than_any_tile_is_found_whole():
    stage = Stage().play(lambda _: painted(GROUND, box(500, 40, 640)), 2)
    assert len(stage.objects()) == 1 and overlap(stage.objects(), box(500, 40, 640)) > 0.85


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (33, 17), (3000, 20)])
@pytest.mark.parametrize("policy", ["attend", "slice", "motion"])
def test_any_size_of_frame_is_watched(size, policy):
    rng = np.random.default_rng(0)
    stage = Stage(policy=policy).play(lambda _: rng.integers(0, 255, (*size[::-1], 1), np.uint8).repeat(3, 2), 1)
    assert len(stage.records) == 10


@pytest.mark.parametrize("policy", ["whole", "slice", "sweep", "motion"])
def test_each_baseline_follows_a_walker_with_whole_calls(policy):
    stage = Stage(policy=policy).play(lambda t: painted(GROUND, walker(t)), 3)
    assert overlap(stage.objects(), walker(2.9)) > 0.7
    assert len(stage.looks()) == len(stage.call_times) <= 5 * (2.9 + 1)
    assert all(max(np.subtract(k["box"][2:], k["box"][:2])) * k["scale"] > 0.99 * MODEL.size[0] for k in stage.looks())


def test_zones_are_counted_and_named_in_the_events():
    zones = {"left": [(0, 0), (0.2, 0), (0.2, 1), (0, 1)], "far": [(0.9, 0), (1, 0), (1, 1)]}
    stage = Stage({"zones": zones}).play(lambda t: painted(GROUND, walker(t)), 1)
    assert stage.gauges[0]["zones"] == {"left": {"person": 1}, "far": {}}
    stage.play(lambda t: painted(GROUND, walker(t)), 2)
    assert stage.gauges[0]["zones"] == {"left": {}, "far": {}}
    assert stage.end().events[-1]["zones"] == ["left"]


def test_an_object_below_min_score_is_a_sighting_and_raises_no_start():
    assert Stage({"min_score": 0.95}).play(lambda _: painted(GROUND, box(600, 300)), 1).end().kinds() == ["sighting"]


def test_one_who_leaves_by_an_edge_is_not_counted_at_the_other():
    wide = np.pad(GROUND, ((0, 0), (200, 0), (0, 0)))
    stage = Stage({"zones": {"right": [(0.8, 0), (1, 0), (1, 1), (0.8, 1)]}})
    stage.play(lambda t: painted(wide, box(250 - 25 * t, 300))[:, 200:], 4).end()
    assert stage.events and not any(event["zones"] for event in stage.events)


def test_one_who_is_found_only_in_the_last_frame_is_a_visit():
    small = painted(ground((640, 360)), box(300, 100))
    assert Stage().play(lambda _: small, 0.1).end().kinds() == ["start", "end"]


def test_an_answer_that_comes_after_a_cut_still_tells_who_was_there():
    stage = Stage()
    stage.delay = 3
    stage.play(lambda _: painted(ground((640, 360)), box(300, 100)), 0.2).play(lambda _: ground((640, 360), 1), 1)
    assert stage.end().kinds() == ["start", "end"]
