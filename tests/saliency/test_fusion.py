import numpy as np
import pytest

from foveate.boxes import Boxes
from foveate.optics.foveation import foveate
from foveate.saliency.fusion import by_class, equator_biased, fuse, lying_first, rgbm, top_down


def found(xyxy, score=0.9, label=0):
    return Boxes(np.array(xyxy, float), np.full(len(xyxy), score), np.resize(label, len(xyxy)))


def test_a_detection_halves_for_five_frames_and_is_then_forgotten():
    history = [[found([[0, 0, 20, 20]])] + [Boxes.empty()] * age for age in range(7)]
    assert [top_down(each, (40, 40), (4, 4)).sum() / 4 for each in history] == [
        1,
        1 / 2,
        1 / 4,
        1 / 8,
        1 / 16,
        1 / 32,
        0,
    ]


def test_a_weak_detection_does_not_count():
    assert not top_down([found([[0, 0, 20, 20]], score=0.49)], (40, 40), (4, 4)).any()


def test_a_box_across_the_seam_continues_on_the_left():
    assert top_down([found([[30, 0, 50, 10]])], (40, 10), (4, 1)).tolist() == [[1, 0, 0, 1]]


def test_priorities_favour_a_class_or_a_person_lying_down():
    boxes = found([[0, 0, 10, 20], [10, 0, 30, 10], [30, 0, 50, 10]], label=[0, 0, 2])
    assert top_down([boxes], (50, 20), (5, 2), by_class({2: 1}))[0].tolist() == [0.5, 0.5, 0.5, 1, 1]
    assert top_down([boxes], (50, 20), (5, 2), lying_first(person=0))[0] == pytest.approx([0.3, 1, 1, 0.3, 0.3])


def test_fusion_has_the_weights_of_the_thesis():
    assert fuse(*np.eye(3)).tolist() == [0.4, 0.4, 0.2]


@pytest.mark.parametrize("rows", [96, 384])
def test_the_equator_bias_depends_on_latitude_alone(rows):
    biased = equator_biased(np.ones((rows, 8)))
    np.testing.assert_allclose(biased[[0, rows // 2, -1]], [[0.16] * 8, [1] * 8, [0.16] * 8], atol=0.01)


def test_motion_is_foveated_as_a_fourth_channel():
    motion = np.zeros((10, 20))
    motion[:, 10:] = 1
    picture, _ = foveate(rgbm(np.full((100, 200, 3), 7, np.uint8), motion), (100, 50), 32)
    assert picture[0, [0, -1]].tolist() == [[7, 7, 7, 0], [7, 7, 7, 255]]
