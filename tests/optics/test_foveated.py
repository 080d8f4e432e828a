import cv2
import numpy as np
import pytest

from foveate.boxes import centres
from foveate.frame import Frame
from foveate.optics.foveated import Foveated
from foveate.optics.lenses import LENSES


@pytest.mark.parametrize("lens", ["flat", "equirect"])
@pytest.mark.parametrize(
    ("fovea", "target"), [((900, 500), (910, 490)), ((1880, 300), (1800, 330)), ((30, 700), (30, 700))]
)
def test_what_a_foveated_view_shows_maps_back_to_its_place(lens, fovea, target):
    frame = Frame.from_rgb(cv2.circle(np.zeros((960, 1920, 3), np.uint8), target, 15, (255, 0, 0), -1))
    view = Foveated.at(np.array(fovea), LENSES[lens](frame), frame.size, (224, 224))
    picture = view.cut(frame)
    ys, xs = np.nonzero(picture[..., 0] > 128)
    found = view.to_source(np.array([[xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]], float))
    assert picture.shape == (224, 224, 3) and picture[..., 1:].mean() < 2
    np.testing.assert_allclose(centres(found)[0], target, atol=4)


def test_a_sphere_is_seen_through_the_view_of_the_thesis():
    frame = Frame.from_rgb(np.zeros((1920, 3840, 3), np.uint8))
    view = Foveated.at(np.array([1920, 960]), LENSES["equirect"](frame), frame.size, (224, 224))
    (x0, _, x1, _), *_ = view.to_source(np.array([[0.0, 112, 224, 112]]))
    assert view.inner.size == (768, 384) and (x1 - x0) * 360 / 3840 == pytest.approx(114, abs=0.1)


def test_a_frame_smaller_than_the_model_is_shown_as_it_is():
    frame = Frame.from_rgb(np.random.default_rng(0).integers(0, 256, (99, 151, 1), np.uint8).repeat(3, 2))
    view = Foveated.at(np.array([10, 10]), LENSES["flat"](frame), frame.size, (416, 416))
    np.testing.assert_array_equal(view.cut(frame), frame.rgb())
    assert view.fovea_xyxy == (0, 0, 151, 99)
