import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foveate.events.pictures import MARK
from foveate.events.site import SiteEvents
from foveate.frame import Frame
from foveate.optics.lenses import LENSES
from foveate.settings import Camera, Rule

COLUMNS = [("id", int), ("label", int), ("xyxy", float, 4), ("score", float), ("confirmed", bool), ("shown", bool)]
PLANES = Frame.from_rgb(np.full((500, 1000, 3), 90, np.uint8)).planes
DOOR = {"lines": {"door": [[0.5, 0], [0.5, 1]]}}
YARD = {"zones": {"yard": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}}


def person(x, y=400, id=1, label=0, confirmed=True, shown=True):
    """100 px tall, with the feet at x, y in a picture of 1000×500."""
    return id, label, (x - 20, y - 100, x + 20, y), 0.8, confirmed, shown


class Watch:
    def __init__(self, lens="flat", rules=None, **camera):
        self.site, self.lens, self.index, self.events = (
            SiteEvents(made(rules, **camera), ("person", "car")),
            lens,
            0,
            [],
        )

    def play(self, frames):
        """Each frame, at 10 a second, is one track or a list of them."""
        for tracks in frames:
            frame = Frame(PLANES, (1000, 500), self.index, self.index / 10)
            table = np.array(tracks if isinstance(tracks, list) else [tracks], COLUMNS)
            self.events += self.site.update(table, frame, LENSES[self.lens](frame), {"time": frame.time_s})
            self.index += 1
        return self

    def said(self, *names):
        return [tuple(event.fields.get(name) for name in ("event", *names)) for event in self.events]

    def alerts(self, *names):
        return [row[1:] for row in self.said(*names) if row[0] == "alert"]


def made(rules=None, **camera):
    return Camera(source="made", alerts={name: Rule(**rule) for name, rule in (rules or {}).items()}, **camera)


def walk(start, stop, **more):
    return [person(x, **more) for x in range(start, stop, 10 if stop > start else -10)]


def test_walking_to_the_pictures_right_over_a_line_drawn_downwards_is_left():
    watch = Watch(**DOOR).play(walk(400, 600) + walk(600, 400))
    assert watch.said("line", "direction", "id", "class") == [
        ("cross", "door", "left", 1, "person"),
        ("cross", "door", "right", 1, "person"),
    ]


def test_a_stay_has_its_dwell_and_is_counted_while_it_lasts():
    watch = Watch(**YARD).play(walk(405, 605))
    assert watch.site.occupancy() == {"yard": {"person": 1}}
    watch.play(walk(605, 405))
    assert watch.said("zone", "dwell") == [("enter", "yard", None), ("leave", "yard", 2.0)]
    assert watch.site.occupancy() == {"yard": {}}


def test_an_object_whose_class_is_corrected_leaves_as_what_it_entered():
    watch = Watch(**YARD).play([person(700), person(700, label=1), []])
    assert watch.said("class") == [("enter", "person"), ("leave", "person")]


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
    assert watch.events[-1].clip_s == pytest.approx((2.2, 8.2))


def test_two_people_together_each_get_a_picture_that_marks_them():
    watch = Watch(rules={"any": {}}).play([[person(20), person(45, id=2)]])  # At the edge, both get the same crop.
    middles = []
    for event in watch.events:
        picture = cv2.imdecode(np.frombuffer(event.pictures["picture"], np.uint8), cv2.IMREAD_COLOR_RGB)
        columns = np.nonzero(abs(picture - np.array(MARK)).max(2) < 70)[1]
        middles.append((columns.min() + columns.max()) / 2 * 150 / 192)
    assert middles == pytest.approx([20, 45], abs=3)


def test_new_settings_cut_off_only_the_stays_in_a_zone_that_changed():
    zones = YARD["zones"] | {"all": [[0, 0], [1, 0], [1, 1], [0, 1]]}
    watch = Watch(rules={"any": {"zone": "all"}}, zones=zones).play([person(700)] * 3)
    watch.events = watch.site.configure(made({"any": {"zone": "all", "pause": 1}}, zones={"all": zones["all"]}), {})
    watch.play([person(700)] * 30)
    watch.events += watch.site.close({})
    assert watch.said("zone", "cut_off") == [("leave", "yard", True), ("leave", "all", True)]
