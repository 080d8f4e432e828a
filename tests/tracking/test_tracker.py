import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.boxes import Boxes, shared_areas
from foveate.frame import Frame
from foveate.saliency.cues import Cues
from foveate.tracking.pairs import touching
from foveate.tracking.tracker import Tracker
from tests.stage import box, ground, painted

GROUND = ground()


def sight(tracker, picture, *boxes, score=0.8, still=False):
    """One frame later, a look at everything finds these boxes. Returns their ids."""
    frame = Frame.from_rgb(picture, time_s=tracker.tracks["seen_s"].max(initial=0) + 0.1, still=still)
    tracker.advance(frame, Cues())
    found = Boxes(np.reshape(boxes, (-1, 4)).astype(float), np.full(len(boxes), score), np.zeros(len(boxes), int))
    return tracker.correct(tracker.moment(frame), found, np.ones(len(tracker.tracks), bool)).tolist()


def after_a_walk(step):
    tracker = Tracker(0.4)
    for n in range(-12, 1):
        assert sight(tracker, painted(GROUND, box(400 + step * n, 300)), box(400 + step * n, 300)) == [1]
    sight(tracker, GROUND)
    return tracker


def test_a_walker_who_comes_out_from_behind_something_keeps_the_id():
    tracker = after_a_walk(6)
    assert sight(tracker, painted(GROUND, box(490, 300)), box(490, 300)) == [1]
    assert tracker.tracks["xyxy"][0] == pytest.approx(box(490, 300), abs=2)


def test_one_in_other_colours_is_someone_else():
    assert sight(after_a_walk(6), painted(GROUND, box(490, 300))[..., [1, 0, 1]].copy(), box(490, 300)) == [2]


def test_what_never_moved_is_not_taken_for_its_neighbour():
    assert sight(after_a_walk(0), painted(GROUND, box(490, 300)), box(490, 300)) == [2]


@pytest.mark.parametrize(("still", "confirmed"), [(False, 1), (True, 2)])
def test_in_video_a_box_inside_a_known_object_is_no_second_object(still, confirmed):
    tracker, picture = Tracker(0.4), painted(GROUND, box(400, 300))
    sight(tracker, picture, box(400, 300), still=still)
    sight(tracker, picture, box(400, 300), (402, 300, 428, 365), score=0.7, still=still)
    assert np.count_nonzero(tracker.tracks["confirmed"]) == confirmed


def test_one_who_is_always_found_in_front_of_another_is_confirmed():
    tracker, picture = Tracker(0.4), painted(GROUND, box(400, 300))
    sight(tracker, picture, box(400, 300))
    for _ in range(3):
        sight(tracker, picture, box(400, 300), (402, 315, 428, 380))
    assert tracker.tracks["confirmed"].tolist() == [True, True]


@pytest.mark.parametrize(("height", "score", "confirmed"), [(80, 0.5, True), (30, 0.5, False), (30, 0.75, True)])
def test_a_still_box_that_is_small_for_its_class_needs_a_higher_score(height, score, confirmed):
    tracker = Tracker(0.4)
    sight(tracker, GROUND, box(400, 300))
    for _ in range(5):
        sight(tracker, GROUND, box(400, 300), box(800, 300, height), score=score)
    assert tracker.tracks["confirmed"].tolist() == [True, confirmed]


def test_a_box_that_suddenly_takes_in_a_shadow_counts_for_little():
    def width_after(xyxy):
        tracker, picture = Tracker(0.4), painted(GROUND, box(400, 300))
        for found in box(400, 300), xyxy:
            sight(tracker, picture, found)
        return np.ptp(tracker.tracks["xyxy"][0, ::2])

    assert width_after((400, 300, 460, 380)) < 38
    assert width_after((400, 300, 420, 380)) < 26


BOXES = st.lists(st.tuples(*[st.integers(0, 99)] * 2, *[st.integers(1, 30)] * 2), max_size=8).map(
    lambda rows: np.reshape([(x, y, x + w, y + h) for x, y, w, h in rows], (-1, 4))
)


@given(BOXES, BOXES, st.sampled_from([0, 100]))
def test_the_pairs_that_touch_are_all_those_that_share_an_area(a, b, wrap):
    rows, columns, shared = touching(a, b, wrap)
    table = np.zeros((len(a), len(b)))
    table[rows, columns] = shared
    assert (table == shared_areas(a, b, wrap)).all() and shared.all()
