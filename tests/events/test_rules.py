"""What a rule leaves out: other hours, still and ignored objects, and the time in which it is disarmed."""

import pytest

from foveate.errors import UsageError
from foveate.settings.load import make_settings
from foveate.settings.rules import rules_of
from tests.events.watch import DOOR, YARD, Watch, made, person, walk

STATUE = person(700, id=2, travel=(0, 0))


def test_someone_who_is_there_when_the_hours_begin_raises_the_alert_then():
    watch = Watch(rules={"night": {"hours": "22:00-06:00"}}, timezone="Asia/Tokyo")
    watch.play([person(600)] * 3, utc="2027-01-04T12:59:59.900Z")
    assert not watch.alerts()
    assert watch.play([person(600)] * 3, utc="2027-01-04T13:00:00.000Z").alerts("time") == [(0.3,)]


def test_moving_leaves_out_an_object_until_it_has_moved():
    watch = Watch(rules={"yard": {"zone": "yard", "moving": True}}, **YARD).play([STATUE] * 5)
    assert not watch.alerts()
    assert watch.play(walk(700, 800, id=2)).alerts("id") == [(2,)]


def test_an_ignored_statue_raises_nothing_and_whoever_stops_in_front_of_it_does():
    watch = Watch(rules={"yard": {"zone": "yard", "min_stay": 1}}, ignore=[[0.72, 0.8], [0.68, 0.6]], **YARD)
    watch.play([[STATUE, walker] for walker in [*walk(640, 700), *[person(700)] * 10]])
    assert {event.fields["id"] for event in watch.events} == {1}
    assert (watch.alerts("id"), watch.camera.occupancy()) == ([(1,)], {"yard": {"person": 1}})


def test_a_disarmed_rule_starts_no_pause_and_alerts_on_whoever_is_there_when_it_is_armed():
    watch = Watch(rules={"all": {"pause": 600, "armed": False}}).play(walk(100, 150))
    assert not watch.alerts()
    watch.camera.configure(made({"all": {"pause": 600}}))
    assert watch.play(walk(150, 200)).alerts("time") == [(0.5,)]


def test_a_lines_directions_can_be_named_and_a_rule_can_use_the_name():
    gate = {"source": "a.mp4", "directions": {"door": {"Left": "in", "right": "out"}}, **DOOR}
    settings = make_settings({"gate": gate}, alerts={"entry": {"line": "door", "direction": "IN"}})
    rules = rules_of("gate", settings.cameras["gate"], settings.alerts, list)
    watch = Watch(rules={"entry": rules["entry"].model_dump(exclude_unset=True)}, directions=gate["directions"], **DOOR)
    assert watch.play(walk(400, 600) + walk(600, 400)).said("direction", "direction_name") == [
        ("cross", "left", "in"),
        ("alert", "left", "in"),
        ("cross", "right", "out"),
    ]
    with pytest.raises(UsageError, match="choose from left, right, in, out"):
        make_settings({"gate": gate}, alerts={"entry": {"line": "door", "direction": "up"}})
    with pytest.raises(UsageError, match="two different names"):
        make_settings({"gate": gate | {"directions": {"door": {"left": "in", "right": "In"}}}})
