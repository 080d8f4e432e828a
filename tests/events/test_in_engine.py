from itertools import count

import pytest

from foveate import Engine
from foveate.engine.detectors import LoadedModel
from foveate.errors import UsageError
from tests.stage import MODEL, box, detect, ground, painted

SIZE = 640, 360
GATE = {"zones": {"yard": [[0.6, 0], [1, 0], [1, 1], [0.6, 1]]}, "lines": {"door": [[0.5, 0], [0.5, 1]]}}


def walked(pause_at=None):
    """The events of a walk over the line and into the zone. At `pause_at` the camera sends nothing for 20 steps."""
    alerts = {"inside": {"zone": "yard", "classes": "Person", "min_stay": 0.5}}
    engine, events = Engine(LoadedModel(MODEL, detect), cameras={"gate": GATE}, alerts=alerts, budget=10), []
    floor, steps = ground(SIZE), count()
    for x in range(200, 480, 8):
        events += engine.step({"gate": painted(floor, box(x, 150))}, next(steps) / 10)["gate"].events
        for _ in range(20 if x == pause_at else 0):
            engine.step({"other": floor}, next(steps) / 10)
    return events + engine.close()


def test_a_walker_crosses_enters_and_raises_an_alert_and_is_cut_off_by_the_end():
    events = walked()
    assert [(event["event"], event.get("cut_off", False)) for event in events] == [
        *((kind, False) for kind in ("start", "cross", "enter", "alert")),
        *((kind, True) for kind in ("leave", "end")),
    ]
    assert (events[1]["direction"], events[3]["rule"], events[-1]["zones"]) == ("left", "inside", ["yard"])
    assert len({event["id"] for event in events}) == 1
    assert len({event["uid"] for event in events + walked()}) == 12


@pytest.mark.parametrize("pause_at", [200, 312])
def test_a_camera_that_sends_nothing_for_a_while_loses_no_event(pause_at):
    assert [event["event"] for event in walked(pause_at)] == ["start", "cross", "enter", "alert", "leave", "end"]


@pytest.mark.parametrize(("rule", "words"), [({"zone": "yart"}, "'yard'"), ({"classes": ["dog"]}, "no class 'dog'")])
def test_an_engine_refuses_a_rule_that_could_never_fire(rule, words):
    with pytest.raises(UsageError, match=words):
        Engine(LoadedModel(MODEL, detect), cameras={"gate": GATE}, alerts={"bad": rule})


def test_a_pictures_time_is_on_the_callers_clock_and_crops_take_a_margin():
    with Engine(LoadedModel(MODEL, detect), budget=10) as engine:
        for step in range(10):
            tracks = engine.step({"gate": painted(ground(SIZE), box(4, 150))}, 5000 + step / 10)["gate"]
        [end] = engine.close()
    assert 5000 <= end["first_time"] <= end["picture_time"] < 5001
    assert tracks.crops()[0].shape == pytest.approx((80, 30, 3), abs=3)
    assert tracks.crops(margin=0.5)[0].shape == pytest.approx((160, 49, 3), abs=5)  # The frame ends on its left.
