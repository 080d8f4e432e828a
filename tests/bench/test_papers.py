import numpy as np
import pytest

from bench.papers import common, saliency
from bench.papers.policies import measure
from foveate.boxes import Boxes


def boxes(lefts, scores):
    return Boxes(np.array([[x, 0, x + 10, 10] for x in lefts], float), np.array(scores), np.zeros(len(lefts), int))


def test_average_precision_punishes_repeats_and_skips_uncounted_objects():
    precision, truth = common.Precision(), boxes([0, 20, 40, 60], [1, 1, 1, 0])
    precision.add(boxes([0, 1, 60, 20], [0.9, 0.8, 0.7, 0.6]), truth, truth.score > 0)
    assert precision.average() == pytest.approx((1 + 2 / 3) / 3)


def test_the_detector_finds_the_same_people_at_another_size(data):
    frame, truth = next(common.scene("plaza"))
    x0, y0 = truth.xyxy[0, :2].astype(int) // 2 * 2 - 50
    found = common.people(common.detect(frame.rgb((x0, y0, x0 + 160, y0 + 160))))
    assert 0 in common.matches(found.at(found.xyxy + np.tile((x0, y0), 2)), truth)


def test_vocus2_and_aim_predict_fixations_better_than_colour_contrast(data):
    (table,) = saliency.gaze(("centre blob", "vocus2", "aim"))
    shuffled_auc = {method: row[0] for method, row in table.rows.items()}
    assert shuffled_auc["centre blob"] == pytest.approx(0.5, abs=0.01)
    assert shuffled_auc["vocus2"] >= 0.66 and shuffled_auc["aim"] >= 0.66


@pytest.mark.parametrize("policy", ["thesis", "mr-aim"])
def test_each_paper_finds_the_people_of_plaza_on_the_graph(data, policy):
    ap50, found, calls = measure("plaza", policy, 10 if policy == "thesis" else 2)
    assert ap50 > 0.7 and found >= 0.5 and calls < 200
