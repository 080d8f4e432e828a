"""A camera costs by the second and not by the frame, and a quiet one costs little."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate import Engine
from foveate.engine.detectors import LoadedModel
from foveate.engine.pacing import Pacers, Turns
from foveate.frame import Frame
from foveate.pose import Pose
from foveate.settings import Camera
from tests.stage import MODEL, Stage, box, detect, ground, painted

GROUND = ground((640, 360))
EMPTY = Frame.from_rgb(GROUND)


def paced(frames, policy="attend", each=1, **settings):
    pacers = Pacers(policy, {0: Camera(source="gate.mp4", **settings)})
    return [frame for n in range(0, len(frames), each) for frame in pacers.pace({0: frames[n : n + each]})[0]]


def empty(seconds, fps, **fields):
    return [Frame(EMPTY.planes, EMPTY.size, n, n / fps, **fields) for n in range(seconds * fps)]


def watch(scene, seconds, fps, **settings):
    """The `Tracks` of each frame."""
    with Engine(LoadedModel(MODEL, detect), **settings) as engine:
        return [engine.step({"gate": scene(n / fps)}, n / fps)["gate"] for n in range(round(seconds * fps))]


@pytest.mark.parametrize("fps", [5, 10, 25, 30, 60])
def test_at_most_ten_frames_a_second_are_stepped_and_only_those_keep_their_pixels(fps):
    frames = paced(empty(3, fps), "whole")
    assert len(frames) == 3 * fps and sum(frame.stepped for frame in frames[1 : 2 * fps + 1]) == 2 * min(fps, 10)
    assert all(bool(frame.luma.size) == frame.stepped for frame in frames)


def test_a_batch_that_has_a_stepped_frame_ends_with_one():
    roles = [frame.stepped for frame in paced(empty(2, 30), "whole", each=2)]
    assert all(last or not first for first, last in zip(roles[::2], roles[1::2], strict=True)) and not all(roles)


@pytest.mark.parametrize("fields", [{"photo": True}, {"after_gap": True}, {"size": (320, 180)}])
def test_a_frame_that_begins_a_view_is_always_stepped(fields):
    frames = empty(4, 30)
    frames[100] = Frame(**{"planes": EMPTY.planes, "size": EMPTY.size, "time_s": 100 / 30} | fields)
    assert [frame.stepped for frame in paced(frames)[99:101]] == [False, True]


def test_a_quiet_camera_passes_on_one_picture_in_two_seconds_unless_it_flies_or_its_subject_may_be_tiny():
    frames = paced(empty(8, 25))[76:]
    assert [frame.time_s for frame in frames if frame.stepped] == [4, 6]
    assert len(pickle.dumps([frame for frame in frames if not frame.stepped])) < 100 * len(frames)
    flying = [Frame(EMPTY.planes, EMPTY.size, n, n / 10, pose=Pose(50 + n / 1e5, 8)) for n in range(50)]
    assert all(frame.stepped for frame in paced(flying, min_size=48))
    assert all(frame.stepped for frame in paced(empty(5, 10, pose=Pose(50, 8))))
    assert not all(frame.stepped for frame in paced(empty(5, 10, pose=Pose(50, 8)), min_size=48))


def test_live_a_quiet_cameras_frames_come_in_bursts_that_end_with_their_step_and_an_arrival_at_once():
    frames = empty(9, 10)
    frames[82] = Frame(Frame.from_rgb(painted(GROUND, box(300, 100))).planes, EMPTY.size, 82, 8.2)
    pacers = Pacers("attend", {0: Camera(source="rtsp://gate")})
    ticks = [
        (pacers.hold({0: [frame]}) or pacers.release(() if frame.index % 5 < 4 else None, stepped=True)).get(0, [])
        for frame in frames
    ]
    assert [frame.index for tick in ticks for frame in tick] == list(range(90)) and ticks[82][-1].role == "stepped"
    bursts = [[frame.role for frame in tick] for tick in ticks[30:80] if tick]
    assert {len(roles) for roles in bursts} == {5} and not any("kept" in roles[:-1] for roles in bursts)
    assert sum(roles[-1] == "kept" for roles in bursts) in (2, 3)


@pytest.mark.parametrize(("walk", "pan"), [(150, 0), (0, 120), (150, 120)])
def test_boxes_keep_up_between_steps(walk, pan):
    wide = ground((1000, 360))
    steps = watch(lambda t: painted(wide, box(300 + walk * t, 100))[:, round(pan * t) :][:, :640], 2, 30)
    errors = [abs(steps[n].xyxy[0, 0] - 300 - (walk - pan) * n / 30) for n in range(30, 60)]
    moves = np.diff([tracks.xyxy[0, 0] for tracks in steps[30:]])
    assert np.mean(errors) < 2.5 and np.median(moves) == pytest.approx((walk - pan) / 30, abs=0.6)


def test_an_answer_shows_in_the_very_next_frame_and_only_stepped_pictures_are_converted(monkeypatch):
    converted, from_rgb = [], Frame.from_rgb
    monkeypatch.setattr(Frame, "from_rgb", lambda rgb: converted.append(rgb.shape) or from_rgb(rgb))
    steps = watch(lambda t: painted(GROUND, box(300, 100)), 1, 30)
    assert [len(tracks) for tracks in steps[:3]] == [0, 1, 1] and converted.count(GROUND.shape) == 10


@pytest.mark.parametrize("arrival_s", [4.08, 4.44, 4.96])
def test_a_newcomer_is_found_as_promptly_when_the_camera_was_quiet(arrival_s, monkeypatch):
    def found_s():
        steps = watch(lambda t: GROUND if t < arrival_s else painted(GROUND, box(300 + 60 * (t - 4), 100)), 6, 25)
        return next(tracks.record["time"] for tracks in steps if tracks.confirmed.any())

    quiet_s = found_s()
    monkeypatch.setattr("foveate.engine.pacing.QUIET_AFTER_S", 100)
    assert quiet_s <= found_s() < arrival_s + 1


def test_quiet_cameras_keep_revisit_and_a_still_visit_on_a_budget_that_is_only_just_enough():
    pictures = [painted(ground(seed=n), box(300, 100)) for n in range(3)]
    stage = Stage(*[{"revisit": 10}] * 3, budget=3).play(lambda t: pictures, 24, fps=5)
    assert all(gauges["longest_unexamined_s"] <= 10 for gauges in stage.gauges.values())
    assert stage.kinds() == ["start"] * 3 and all(len(record["objects"]) == 1 for record in stage.records[60:])


def test_a_quiet_camera_has_a_picture_for_the_live_page_and_needs_no_frame_that_was_lost():
    engine, frames = Engine(LoadedModel(MODEL, detect), cameras={"gate": {}}), paced(empty(5, 10))
    shown = []
    for frame in frames[32:]:  # as for an arbiter that was restarted
        engine._ticker.step(({0: [frame]}, engine._watchers.watch({0: [frame]})), frame.time_s, previewed={"gate": 320})
        report = engine._reporter.take()
        assert [record["frame"] for record in report.records] == [frame.index]
        shown += [frame.index] * len(report.previews)
    assert shown == list(range(40, 50))


@given(st.sampled_from([2, 7, 10, 12.5, 24000 / 1001, 25, 30000 / 1001, 30, 60]), st.sampled_from([0.1, 0.2]))
def test_at_a_steady_rate_the_engine_bids_at_the_last_frame_of_each_tick_as_a_run_does(fps, tick_s):
    times, turns = np.round(np.arange(1200) / fps, 6), Turns(tick_s)
    ticks = np.ceil((times - 1e-6) / tick_s)
    assert [turns.due(time_s) for time_s in times[:-1].tolist()] == (np.diff(ticks) > 0).tolist()


@given(st.lists(st.floats(0.001, 0.3), min_size=5, max_size=60))
def test_at_any_rate_no_two_ticks_in_a_row_go_without_a_turn(gaps_s):
    times, turns = np.cumsum([0, *gaps_s]), Turns(0.2)
    ticks, due = np.ceil((times - 1e-5) / 0.2), np.array([turns.due(time_s) for time_s in times.tolist()])
    served = [due[ticks == tick].any() for tick in np.unique(ticks)]
    assert all(a or b for a, b in pairwise(served))
