from functools import partial

import cv2
import numpy as np
import pytest
from PIL import Image

from foveate.errors import UsageError
from foveate.saliency.aim import aim, mr_aim
from foveate.saliency.fusion import rgbm
from foveate.saliency.maps import saliency_map
from foveate.saliency.vocus2 import feature_maps, vocus2

RGB = cv2.resize(np.random.default_rng(0).integers(0, 256, (8, 10, 3), np.uint8), (50, 40))
GREY = RGB[..., 0]
each_function = pytest.mark.parametrize(
    "function",
    [
        aim,
        mr_aim,
        vocus2,
        lambda image: feature_maps(image)["orientation 0"],
        partial(saliency_map, method="MR_AIM"),
        partial(rgbm, motion=np.ones((2, 2))),
    ],
)


@each_function
def test_any_usual_form_of_an_image_gives_the_result_of_its_8_bit_rgb(function):
    forms = RGB / 255, RGB.astype(np.float32), RGB.astype(int), RGB * np.uint16(257), np.dstack([RGB, GREY])
    twins = [(form, RGB) for form in forms]
    twins += [(form, np.dstack([GREY] * 3)) for form in (GREY, GREY[..., None], np.dstack([GREY, GREY[::-1]]))]
    twins += [(RGB > 99, (RGB > 99) * np.uint8(255)), (np.where(RGB > 99, 1.1, -0.1), (RGB > 99) * np.uint8(255))]
    for form, plain in twins:
        np.testing.assert_array_equal(function(form), function(plain), strict=True)


@each_function
def test_what_is_no_image_or_has_no_known_range_is_refused(function):
    for image, message in [
        ("a.jpg", "read_rgb"),
        (Image.fromarray(RGB), "NumPy array"),
        (RGB.transpose(2, 0, 1), "channels last"),
        (RGB[:0], "shape"),
        (RGB / 60 - 2, "scale them"),
        (RGB * 16.0, "scale them"),
        (RGB * np.nan, "scale them"),
    ]:
        with pytest.raises(UsageError, match=message):
            function(image)
