"""A break in a camera's life changes none of its results."""

from pathlib import Path

import pytest

from foveate.engine.memory import blank, ended
from foveate.frame import Frame
from foveate.report import Memory
from foveate.settings import Camera, Rule
from tests.engine.breaks import Life
from tests.stage import box, ground, painted

FLOOR = ground((480, 272))
CAMERA = Camera(
    source="made",
    zones={"yard": [[0.6, 0], [1, 0], [1, 1], [0.6, 1]]},
    lines={"door": [[0.5, 0], [0.5, 1]]},
    alerts={"in": Rule(line="door"), "loiter": Rule(zone="yard", min_stay=5), "any": Rule(pause=600)},
)
STORY = ["start", "alert", "cross", "alert", "enter", "alert", "leave", "end"]


def frames(first, last, clock_from=0, utc_s=None):
    """Someone crosses the door at 1.3 s, enters the yard at 1.9 s, and stands there from 2.5 s on."""
    for n in range(first, last):
        picture, time_s = painted(FLOOR, box(min(120 + 8 * n, 320), 100)), round((n - clock_from) / 10, 6)
        yield Frame.from_rgb(picture, index=n - clock_from, time_s=time_s, utc_s=utc_s and utc_s + time_s)


def empty(count, utc_s):
    return (Frame.from_rgb(FLOOR, index=n, time_s=n / 10, utc_s=utc_s + n / 10) for n in range(count))


@pytest.fixture(scope="module")
def unbroken():
    return Life(CAMERA).play(frames(0, 80)).stop(continued=False)


@pytest.mark.parametrize("at", [1, 12, 14, 21, 63])
@pytest.mark.parametrize("how", ["stop", "kill", "reload"])
def test_a_break_at_any_moment_leaves_the_events_as_they_were(unbroken, at, how):
    life = Life(CAMERA).play(frames(0, at))
    {"stop": lambda: life.stop().start(), "kill": life.start, "reload": lambda: life.reload(revisit=20)}[how]()
    life.play(frames(at, 80)).stop(continued=False)
    assert [kind for (kind,) in life.said()] == STORY
    assert len({track_id for _, track_id in life.said("id")}) == 1
    for name in "time", "dwell", "duration":
        values, wanted = ([event.fields.get(name, 0) for event in one.events] for one in (life, unbroken))
        assert values == pytest.approx(wanted, abs=0.41)


def test_who_stands_through_a_restart_on_a_new_clock_enters_once_and_the_downtime_is_no_dwell():
    life = Life(CAMERA).play(frames(0, 60, utc_s=1e9)).stop().start()
    life.play(frames(60, 80, clock_from=60, utc_s=1e9 + 3600)).stop(continued=False)
    assert [kind for (kind,) in life.said()] == STORY
    loiter, leave, end = (event.fields for event in life.events[-3:])
    assert (loiter["time"], loiter["dwell"], leave["dwell"]) == pytest.approx((1, 5, 5.9), abs=0.21)
    assert end["first_time"] == pytest.approx(-3600, abs=0.21)
    assert end["picture_time"] == pytest.approx(-3600, abs=6)


def test_who_went_during_a_restart_is_cut_off_and_the_next_has_a_new_id_and_waits_out_the_pause():
    life = Life(CAMERA).play(frames(0, 30, utc_s=1e9)).start().play(empty(200, 1e9 + 60))
    assert life.said("cut_off")[-2:] == [("leave", True), ("end", True)]
    assert life.events[-2].fields["dwell"] == pytest.approx(1, abs=0.21)
    before = len(life.events)
    life.stop().start().play(frames(0, 10, utc_s=1e9 + 120))
    [(kind, track_id)] = life.said("id")[before:]
    assert kind == "start" and track_id > life.events[0].fields["id"]


def test_a_camera_at_rest_sends_no_memory_and_its_last_one_still_has_the_whole_stay():
    life = Life(CAMERA).play(frames(0, 80))
    sent = len(life.memories)
    assert len(life.play(frames(80, 200)).memories) == sent
    (leave, end), left = ended(life.memories[-1].until(life.records[-1]))
    assert (leave.fields["dwell"], end.fields["time"]) == pytest.approx((18, 19.9), abs=0.21)
    assert ended(left)[0] == []


def test_a_crossing_and_its_pictures_wait_in_the_memory():
    life = Life(CAMERA).play(frames(0, 15))
    (cross, alert, end), _ = ended(life.stop().memories[-1], CAMERA)
    assert (cross.fields["event"], alert.fields["rule"], end.fields["event"]) == ("cross", "in", "end")
    assert alert.pictures["picture"].startswith(b"\xff\xd8")


def test_a_blank_memory_gives_the_first_id():
    life = Life(CAMERA)
    life.memories, life.records = [blank(41)], [{"time": 0}]
    assert life.start().play(frames(0, 10)).said("id")[0] == ("start", 41)


def test_a_memory_of_version_1_is_taken_up():
    """It was made by a stop at frame 60. Never make it again: later releases must read it as it is."""
    life = Life(CAMERA)
    life.memories, life.records = [Memory(Path(__file__).with_name("memory-1.json").read_bytes())], [{"time": 5.9}]
    life.start().play(frames(60, 80)).stop(continued=False)
    assert life.said("id", "rule") == [("alert", 1, "loiter"), ("leave", 1, None), ("end", 1, None)]
