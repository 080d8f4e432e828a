import numpy as np
import pytest

from foveate.evaluation.identity import TrackScorer
from foveate.evaluation.truth import About, Labels, Truth


def square(frames=range(10), counted_from=0, fps=10):
    """The labels of a square that crosses the view in ten frames."""
    rows = np.array([[frame + 1, 1, 12 * frame, 24, 24, 24, frame >= counted_from, 0] for frame in frames], float)
    return Labels(About(192, 96, fps, 10, "flat", ["person"]), rows)


def track_scores(labels, track_of, shift=0, first=0):
    """The scores of a box on the square in each frame for which `track_of` gives an id, beside an unconfirmed one."""
    scorer = TrackScorer(Truth({"square": labels}, first=first))
    for frame in range(10):
        box = [12 * frame + shift, 24, 12 * frame + 24 + shift, 48]
        objects = [{"box": box, "class": "Person", "id": track_of(frame), "confirmed": track_of(frame) is not None}]
        objects.append({"box": [0, 60, 9, 69], "class": "person", "id": 99, "confirmed": False})
        scorer.add([{"camera": "square", "frame": frame, "objects": objects}])
    return scorer.scores()


@pytest.mark.parametrize(
    "track_of, shift, expected",
    [
        (lambda frame: 7, 0, {"hota": 1, "visit_f1": 1, "repeated": 0, "false": 0}),
        (lambda frame: frame // 5, 0, {"hota": 0.5**0.5, "visit_f1": 2 / 3, "repeated": 1}),
        (lambda frame: 7 if frame >= 4 else None, 0, {"hota": 0.6, "visit_f1": 1}),
        (lambda frame: 7, 5, {"hota": 13 / 19, "visit_f1": 1}),  # An IoU of 19/29 passes 13 of the 19 thresholds.
        (lambda frame: 7, 30, {"hota": 0, "visit_f1": 0, "false": 1}),
        (lambda frame: None, 0, {"hota": 0, "visit_f1": 0, "visits": 1, "alerted": 0}),
    ],
)
def test_hota_and_visit_f1_are_as_worked_out_by_hand(track_of, shift, expected):
    scores = track_scores(square(), track_of, shift)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_dropped_frames_and_uncounted_labels_are_not_scored():
    assert track_scores(square(), lambda frame: frame < 4, first=4)["hota"] == pytest.approx(1)
    assert track_scores(square(counted_from=4), lambda frame: frame < 4)["hota"] == pytest.approx(1)


def test_an_object_that_comes_back_after_two_seconds_is_owed_a_second_alert():
    scores = track_scores(square([0, 1, 3, 8, 9], fps=1), lambda frame: 7)
    assert (scores["visits"], scores["alerted"], scores["visit_f1"]) == (2, 1, pytest.approx(2 / 3))
