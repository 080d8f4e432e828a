from collections import Counter

import numpy as np

from foveate.evaluation.crossings import labelled, miscounted
from foveate.evaluation.truth import About, Labels

DOWN, ACROSS = {"a": [[0.5, 0], [0.5, 1]]}, {"a": [[0, 0.5], [1, 0.5]]}


def walk(places, frames=None):
    """Feet that move along the diagonal of a picture of 100 × 100."""
    rows = [[n, 1, at - 5, at - 30, 10, 30, 1, 0] for n, at in zip(frames or range(1, 99), places, strict=False)]
    return Labels(About(100, 100, 10, 50, "flat", ["person"]), np.array(rows, float))


def test_the_labels_wobble_is_no_crossing_and_errors_of_two_directions_do_not_cancel():
    truth = labelled(walk([10, 49, 51, 49, 51, 90, 10]), DOWN)
    assert truth == {("a", "left"): 1, ("a", "right"): 1}
    assert miscounted(truth, Counter({("a", "left"): 2})) == 2


def test_going_down_across_a_line_that_is_drawn_to_the_right_is_to_its_right():
    assert +labelled(walk([10, 90]), ACROSS) == {("a", "right"): 1}


def test_no_crossing_is_expected_in_dropped_frames_or_after_the_end_but_a_hidden_one_is():
    assert [labelled(walk([10, 20, 80, 90]), DOWN, first).total() for first in range(5)] == [1, 1, 0, 0, 0]
    assert [labelled(walk([10, 90], frames), DOWN).total() for frames in ([49, 50], [50, 51], [1, 40])] == [1, 0, 1]
