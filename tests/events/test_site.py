import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foveate.events.pictures import MARK
from tests.events.watch import DOOR, YARD, Watch, made, person, walk


def test_walking_to_the_pictures_right_over_a_line_drawn_downwards_is_left():
    watch = Watch(**DOOR).play(walk(400, 600) + walk(600, 400))
    assert watch.said("line", "direction", "id", "class") == [
        ("cross", "door", "left", 1, "person"),
        ("cross", "door", "right", 1, "person"),
    ]


def test_a_stay_has_its_dwell_and_is_counted_while_it_lasts():
    watch = Watch(**YARD).play(walk(405, 605))
    assert watch.camera.occupancy() == {"yard": {"person": 1}}
    watch.play(walk(605, 405))
    assert watch.said("zone", "dwell") == [("enter", "yard", None), ("leave", "yard", 2.0)]
    assert watch.camera.occupancy() == {"yard": {}}


def test_a_class_that_changes_moves_what_was_counted_before_anything_else_is():
    watch = Watch(**DOOR, **YARD).play([*walk(405, 605), person(700, label=1), []])
    assert watch.said("class") == [("enter", "person"), ("cross", "person"), ("relabel", "car"), ("leave", "car")]
    [relabel], [end] = watch.of("relabel"), watch.of("end")
    assert (relabel.fields["was"], end.fields["class"]) == ("person", "car")
    assert [one["uid"] for one in relabel.fields["counted"]] == [e.fields["uid"] for e in watch.of("enter", "cross")]


def test_a_class_that_flickers_is_not_told_and_one_that_holds_is():
    watch = Watch(**YARD).play([person(700), person(700, label=1)] * 20)
    assert (watch.said(), watch.camera.occupancy()) == ([("enter",)], {"yard": {"person": 1}})
    watch.play([person(700, label=1)] * 15)
    assert (watch.said(), watch.camera.occupancy()) == ([("enter",), ("relabel",)], {"yard": {"car": 1}})


@pytest.mark.parametrize(
    ("hidden", "now"),
    [({}, 1), ({"hidden": 0}, 0), ({"presence": 0.2}, 0), ({"in_view": 0.2}, 0), ({"xyxy": (0, 300, 40, 400)}, 0)],
)
def test_a_lost_object_keeps_its_stay_but_is_in_the_zone_now_only_if_it_is_thought_to_be_there(hidden, now):
    watch = Watch(**YARD).play([person(700)] * 3 + [person(700, shown=False, **{"hidden": 1} | hidden)] * 30)
    assert sum(watch.camera.occupancy()["yard"].values()) == now
    assert watch.play([person(700), []]).said("dwell") == [("enter", None), ("leave", 3.3)]


@pytest.mark.parametrize("confirmed", [True, False])
def test_a_fast_object_enters_the_thin_zone_that_it_jumps_even_if_it_is_confirmed_only_later(confirmed):
    strip = {"strip": [[0.5, 0], [0.51, 0], [0.51, 1], [0.5, 1]]}
    watch = Watch(zones=strip, rules={"any": {"zone": "strip"}})
    watch.play(walk(350, 800, 60, confirmed=confirmed) + walk(800, 990, 30))
    assert watch.said("dwell") == [("enter", None), ("alert", 0), ("leave", 0)]


def test_who_stops_just_past_a_line_is_counted_soon_and_only_once_however_the_box_then_sways():
    watch = Watch(**DOOR).play(walk(405, 506) + [person(505)] * 15)
    assert watch.said("direction") == [("cross", "left")]
    assert len(watch.play(([person(495)] * 20 + [person(505)] * 20) * 3 + walk(505, 600)).said()) == 1
    assert watch.play(walk(595, 490) + [person(495)] * 15).said("direction")[1:] == [("cross", "right")]


def test_a_crossing_at_the_last_moment_raises_its_alert_with_pictures():
    watch = Watch(rules={"gate": {"line": "door", "clip": True}}, **DOOR).play(walk(405, 506)).close()
    assert [event.fields["event"] for event in watch.events] == ["start", "cross", "alert", "end"]
    assert watch.events[2].pictures.keys() == {"picture", "view"} and watch.events[2].clip_s


@pytest.mark.parametrize(("before", "first_x", "count"), [(30, 50, 1), (0, 50, 0), (30, 300, 0)])
def test_an_arrival_crosses_a_line_at_the_edge_unless_it_was_there_at_the_start_or_appears_far_in(
    before, first_x, count
):
    watch = Watch(lines={"edge": [[0.02, 0], [0.02, 1]]}).play([[]] * before + walk(first_x, 500))
    assert watch.said("direction") == [("cross", "left")] * count


def test_a_fast_departure_crosses_a_line_at_the_edge_with_its_step_out_of_view():
    watch = Watch(lines={"edge": [[0.98, 0], [0.98, 1]]}).play(walk(700, 1000, 80))
    assert watch.play([person(1020, shown=False, in_view=0)]).said("direction") == [("cross", "left")]


@pytest.mark.parametrize("rule", [{"zone": "yard"}, {}])
def test_an_outage_is_no_dwell_but_a_pause_runs_on_through_it(rule):
    watch = Watch(rules={"loiter": rule | {"min_stay": 6}, "any": {"pause": 20}}, **YARD).play([person(700)] * 40)
    watch.index += 250
    watch.play([[person(700), person(100, id=2)]] * 30)
    assert watch.alerts("rule", "id", "time", "dwell") == [("any", 1, 0, 0), ("any", 2, 29, 0), ("loiter", 1, 31.1, 6)]
    assert watch.close().of("end")[0].fields["duration"] == 31.9


def test_a_camera_that_always_sends_a_frame_every_ten_seconds_has_no_outage():
    watch = Watch(rules={"loiter": {"min_stay": 30}})
    for _ in range(5):
        watch.play([person(700)]).index += 99
    assert watch.alerts("time") == [(30,)]


def test_who_is_not_seen_again_after_an_outage_raises_no_alert_and_is_cut_off():
    watch = Watch(rules={"loiter": {"zone": "yard", "min_stay": 4}}, **YARD).play([person(700)] * 40)
    watch.index += 250
    watch.play([person(700, shown=False)] * 10 + [[]])
    assert watch.said("cut_off", "dwell") == [("enter", None, None), ("leave", True, 3.9)]
    assert [watch.of("end")[0].fields[name] for name in ("cut_off", "duration")] == [True, 3.9]


@pytest.mark.parametrize(
    ("bicycle", "rides"),
    [
        (lambda x: x + 5, "bicycle"),
        (lambda x: x + 5 if x % 40 < 20 else None, "bicycle"),  # It is found half of the time.
        (lambda x: 500, None),  # It is parked.
        (lambda x: x // 70 * 70 + 35, None),  # A row of them is.
    ],
)
def test_a_rider_is_named_and_can_be_left_out_but_who_walks_past_parked_bicycles_is_none(bicycle, rides):
    rules = {"all": {"line": "door"}, "walkers": {"line": "door", "riders": False}}
    watch = Watch(rules=rules, **DOOR).play(walk(305, 600), bicycle)
    assert watch.alerts("rule", "rides") == [("all", rides)] + [("walkers", None)] * (not rides)
    on_foot = Watch(riders=False, **DOOR, **YARD).play(walk(305, 600), bicycle)
    assert on_foot.said() == ([] if rides else [("enter",), ("cross",)])


def test_standing_on_an_edge_raises_one_event():
    wobble = [person(500 + x) for x in np.random.default_rng(0).uniform(-12, 12, 300)]
    watch = Watch(**DOOR, **YARD).play(walk(400, 500) + wobble + walk(510, 600))
    assert watch.said() == [("enter",), ("cross",)]
    assert Watch(**DOOR).play(walk(400, 500) + wobble + walk(490, 400)).said() == []


def test_one_bad_box_is_no_exit():
    zone = {"floor": [[0, 0.75], [1, 0.75], [1, 1], [0, 1]]}
    assert Watch(zones=zone).play([person(300)] * 3 + [person(300, 340)] + [person(300)] * 5).said() == [("enter",)]


def test_who_crosses_while_hidden_is_counted_on_coming_out_and_a_hidden_guess_is_not():
    hidden = walk(450, 700, shown=False)
    watch = Watch(**DOOR).play(walk(400, 450) + hidden)
    assert watch.said() == []
    assert watch.play([person(580)]).said("direction") == [("cross", "left")]
    assert Watch(**DOOR).play(walk(400, 450) + hidden + [person(440), []]).said() == []


def test_a_crossing_waits_for_confirmation_and_is_kept_when_the_track_ends_on_the_line():
    doubted = walk(450, 600, confirmed=False)
    assert Watch(**DOOR, **YARD).play([*doubted, []]).said() == []
    assert Watch(**DOOR, **YARD).play([*doubted, person(600)]).said() == [("cross",), ("enter",)]
    assert Watch(**DOOR).play([*walk(455, 510), []]).said("direction") == [("cross", "left")]


def test_walking_round_a_lines_end_is_no_crossing():
    gate = {"gate": [[0.5, 0.7], [0.5, 0.9]]}
    path = walk(400, 600, y=300) + walk(600, 400, y=400)
    assert Watch(lines=gate).play(path).said("direction") == [("cross", "right")]


def test_feet_below_the_picture_still_cross_and_enter():
    assert Watch(**DOOR, **YARD).play(walk(405, 600, y=560)).said() == [("enter",), ("cross",)]


def test_the_seam_of_a_360_picture_is_no_line_and_a_line_on_it_counts():
    lines = DOOR["lines"] | {"seam": [[0, 0], [0, 1]]}
    path = [person(x if x < 1020 else x - 1000) for x in range(905, 1100, 10)]
    assert Watch("equirect", lines=lines).play(path).said("line", "direction") == [("cross", "seam", "left")]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 10)), max_size=12))
def test_on_any_path_crossings_of_a_bent_line_alternate_and_add_up_to_where_it_ended(places):
    bent = {"bent": [[0.5, 0], [0.6, 0.5], [0.4, 0.8], [0.5, 1]]}
    path = [person(50), *(person(50 * x, 50 * y) for x, y in places), person(950)]
    directions = [row[1] for row in Watch(lines=bent).play(path).said("direction")]
    assert directions == ["left", "right"] * (len(directions) // 2) + ["left"]


def test_a_rule_waits_for_the_least_stay_and_fires_once_a_stay_for_its_classes():
    watch = Watch(rules={"loiter": {"zone": "yard", "min_stay": 2, "classes": ["person"]}}, **YARD)
    watch.play([[person(700), person(800, id=2, label=1)]] * 50)
    assert watch.alerts("rule", "id", "time", "dwell", "zone") == [("loiter", 1, 2.0, 2.0, "yard")]
    watch.play([person(300)] * 5 + [person(700)] * 15 + [person(300)] * 30)
    assert len(watch.alerts()) == 1
    assert len(watch.play([person(700)] * 25).alerts()) == 2


def test_a_pause_delays_the_alert_of_someone_who_stays():
    watch = Watch(rules={"any": {"pause": 3}}).play([[person(100), person(200, id=2)]] * 50)
    assert watch.alerts("id", "time") == [(1, 0.0), (2, 3.0)]


def test_a_rule_on_a_line_heeds_the_direction_and_asks_for_its_clip():
    watch = Watch(rules={"out": {"line": "door", "direction": "right", "clip": True, "clip_before": 1}}, **DOOR)
    watch.play(walk(400, 600) + walk(600, 400))
    assert watch.alerts("direction", "time") == [("right", 3.2)]
    assert watch.events[-1].clip_s == pytest.approx((2.1, 8.2))


def test_two_people_together_each_get_a_picture_that_marks_them():
    watch = Watch(rules={"any": {}}).play([[person(20), person(45, id=2)]])  # At the edge, both get the same crop.
    middles = []
    for event in watch.of("alert"):
        picture = cv2.imdecode(np.frombuffer(event.pictures["picture"], np.uint8), cv2.IMREAD_COLOR_RGB)
        columns = np.nonzero(abs(picture - np.array(MARK)).max(2) < 70)[1]
        middles.append((columns.min() + columns.max()) / 2 * 150 / 192)
    assert middles == pytest.approx([20, 45], abs=3)


def test_new_settings_cut_off_only_the_stays_in_a_zone_that_changed():
    zones = YARD["zones"] | {"all": [[0, 0], [1, 0], [1, 1], [0, 1]]}
    watch = Watch(rules={"any": {"zone": "all"}}, zones=zones).play([person(700)] * 3)
    watch.events = watch.camera.configure(made({"any": {"zone": "all", "pause": 1}}, zones={"all": zones["all"]}))
    watch.play([person(700)] * 30).close()
    assert watch.said("zone", "cut_off") == [("leave", "yard", True), ("leave", "all", True)]
