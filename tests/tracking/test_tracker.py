import json
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.boxes import Boxes, shared_areas
from foveate.frame import Frame
from foveate.saliency.cues import Cues
from foveate.tracking.association import assign
from foveate.tracking.classes import vote
from foveate.tracking.pairs import touching
from foveate.tracking.tracker import Tracker
from foveate.tracking.tracks import TRACK
from foveate.tuning import Tuning
from tests.stage import box, ground, painted

GROUND = ground()
VIEW = SimpleNamespace(
    visible=np.ones((1, 1), bool), masked=np.zeros((1, 1), bool), min_size=48, unusable=None, vehicles=()
)


class Rig:
    """A tracker whose detector looks at everything in every frame, ten times a second."""

    def __init__(self):
        self.tracker, self.time_s = Tracker(0.4, Tuning()), 0.0

    def sight(self, picture, *boxes, score=0.8, photo=False):
        """One frame later, the detector finds these boxes. Returns their ids."""
        self.time_s += 0.1
        frame, tracker = Frame.from_rgb(picture, time_s=self.time_s, photo=photo), self.tracker
        tracker.advance(frame, Cues(), VIEW)
        found = Boxes(np.reshape(boxes, (-1, 4)).astype(float), np.full(len(boxes), score), np.zeros(len(boxes), int))
        return tracker.correct(
            tracker.snapshot(frame), found, np.ones(len(tracker.tracks)), np.ones(len(found))
        ).tolist()

    def confirmed(self):
        return self.tracker.tracks["confirmed"].tolist()


def after_a_walk(step):
    """A walker who has then been hidden for a second and a half."""
    rig = Rig()
    for n in range(-12, 1):
        assert rig.sight(painted(GROUND, box(400 + step * n, 300)), box(400 + step * n, 300)) == [1]
    for _ in range(14):
        rig.sight(GROUND)
    return rig


def test_a_walker_who_comes_out_from_behind_something_keeps_the_id():
    rig = after_a_walk(6)
    assert not rig.tracker.tracks["shown"].any()
    assert rig.sight(painted(GROUND, box(490, 300)), box(490, 300)) == [1]
    assert rig.tracker.tracks["xyxy"][0] == pytest.approx(box(490, 300), abs=2)


def test_one_in_other_colours_is_someone_else():
    assert after_a_walk(6).sight(painted(GROUND, box(490, 300))[..., [1, 0, 1]].copy(), box(490, 300)) == [2]


def test_what_never_moved_is_not_taken_for_its_neighbour():
    assert after_a_walk(0).sight(painted(GROUND, box(590, 300)), box(590, 300)) == [2]


@pytest.mark.parametrize(("photo", "confirmed"), [(False, 1), (True, 2)])
def test_in_video_a_box_inside_a_known_object_is_no_second_object(photo, confirmed):
    rig, picture = Rig(), painted(GROUND, box(400, 300))
    for _ in range(2):
        rig.sight(picture, box(400, 300), photo=photo)
    rig.sight(picture, box(400, 300), (402, 300, 428, 365), score=0.7, photo=photo)
    assert sum(rig.confirmed()) == confirmed


def test_one_who_is_always_found_in_front_of_another_is_confirmed():
    rig, picture = Rig(), painted(GROUND, box(400, 300))
    for _ in range(2):
        rig.sight(picture, box(400, 300))
    for _ in range(8):
        rig.sight(picture, box(400, 300), (402, 315, 428, 380), score=0.85)
    assert rig.confirmed() == [True, True]


@pytest.mark.parametrize(("height", "score", "confirmed"), [(80, 0.6, True), (24, 0.6, False), (24, 0.9, True)])
def test_a_still_box_far_under_min_size_needs_a_higher_score(height, score, confirmed):
    rig = Rig()
    for _ in range(10):
        rig.sight(GROUND, box(800, 300, height), score=score)
    assert rig.confirmed() == [confirmed]


@pytest.mark.parametrize(("y", "height", "confirmed"), [(300, 80, True), (100, 80, False), (300, 160, False)])
def test_a_weak_box_is_confirmed_only_in_a_row_of_objects_of_its_size(y, height, confirmed):
    rig, row = Rig(), [box(x, 300) for x in (300, 400, 500, 700)]
    for _ in range(8):
        rig.sight(GROUND, *row, box(600, y, height), score=[0.8] * 4 + [0.42])
    assert rig.confirmed() == [True] * 4 + [confirmed]


@pytest.mark.parametrize("score", [[0.99, 0.95], [0.85, 0.85], [1.0, 1.0]])
def test_a_sure_duplicate_is_not_confirmed_by_one_detection(score):
    rig = Rig()
    rig.sight(GROUND, box(400, 300), (404, 300, 426, 350), score=score)
    assert rig.confirmed() == [True, False]


def test_a_track_whose_object_was_found_twice_and_then_only_by_the_other_box_raises_no_second_id():
    rig, whole, part = Rig(), box(400, 300), (400, 300, 430, 345)
    for found in [[whole]] * 3 + [[whole, part]] + [[part]] * 15:
        rig.sight(painted(GROUND, whole), *found, score=[0.8, 0.6][-len(found) :])
    tracks = rig.tracker.tracks
    assert tracks["id"][tracks["confirmed"]].tolist() == [1]


def test_a_box_that_suddenly_takes_in_a_shadow_counts_for_little():
    def width_after(xyxy):
        rig, picture = Rig(), painted(GROUND, box(400, 300))
        for found in box(400, 300), xyxy:
            rig.sight(picture, found)
        return np.ptp(rig.tracker.tracks["xyxy"][0, ::2])

    assert width_after((400, 300, 460, 380)) < 38
    assert width_after((400, 300, 420, 380)) < 26


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.floats(-2, 5)), unique_by=lambda pair: pair[:2]))
def test_the_assignment_has_the_greatest_merit_of_any(pairs):
    rows, columns, merit = np.reshape(pairs, (-1, 3)).T
    table = np.zeros((4, 4))
    table[rows.astype(int), columns.astype(int)] = merit.clip(0)
    chosen = assign(rows.astype(int), columns.astype(int), merit)
    assert (table[chosen] > 0).all() and all(len(set(each)) == len(each) for each in chosen)
    assert table[chosen].sum() == pytest.approx(max(table[range(4), each].sum() for each in permutations(range(4))))


BOXES = st.lists(st.tuples(*[st.integers(0, 99)] * 2, *[st.integers(1, 30)] * 2), max_size=8).map(
    lambda rows: np.reshape([(x, y, x + w, y + h) for x, y, w, h in rows], (-1, 4))
)


@given(BOXES, BOXES, st.sampled_from([0, 100]))
def test_the_pairs_that_touch_are_all_those_that_share_an_area(a, b, wrap):
    rows, columns, shared = touching(a, b, wrap)
    table = np.zeros((len(a), len(b)))
    table[rows, columns] = shared
    assert (table == shared_areas(a, b, wrap)).all() and shared.all()


def restored(rig, away_s, names=("person",), wanted=(True,)):
    """A new rig with this one's memory, which has been through JSON, on a clock that starts again."""
    new = Rig()
    new.tracker.restore(json.loads(json.dumps(rig.tracker.memory(["person"]))), names, np.array(wanted), 0.1, away_s)
    return new


@pytest.mark.parametrize(("step", "away_s", "same"), [(6, 0.1, True), (6, 600, False), (0, 0.1, True), (0, 600, True)])
def test_a_walker_is_remembered_through_a_moment_and_one_who_stands_through_any_break(step, away_s, same):
    rig = Rig()
    for n in range(-25, 0):
        rig.sight(painted(GROUND, box(400 + step * n, 300)), box(400 + step * n, 300))
    assert restored(rig, away_s).sight(painted(GROUND, box(400, 300)), box(400, 300)) == [1 if same else 2]


def test_a_memory_follows_its_classes_by_name_and_an_empty_one_opens():
    rig = Rig()
    assert not len(restored(rig, 0.1).tracker.tracks)
    rig.sight(painted(GROUND, box(400, 300)), box(400, 300))
    assert restored(rig, 0.1, ("car", "person"), (True, True)).tracker.tracks["label"].tolist() == [1]
    assert not len(restored(rig, 0.1, ("car", "person"), (True, False)).tracker.tracks)
    assert not len(restored(rig, 0.1, ("car",)).tracker.tracks)


def test_a_class_is_decided_by_all_detections_and_clear_ones_count_most():
    tracks = np.zeros(1, TRACK)
    for label, weight in [(2, 0.1)] * 5 + [(7, 0.4), (5, 0.45), (7, 0.4), (2, 0.1), (9, 0.2)]:
        vote(tracks, np.array([label]), np.array([weight]))
    assert tracks["label"].tolist() == [7]
