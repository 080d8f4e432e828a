import cv2
import numpy as np
import pytest

from foveate.saliency.vocus2 import feature_maps, vocus2


def test_the_map_is_the_mean_of_four_conspicuity_maps():
    rgb = np.random.default_rng(0).integers(0, 256, (45, 61, 3), np.uint8)
    maps = feature_maps(rgb)
    kinds = ("intensity", "red-green", "blue-yellow", "orientation")
    conspicuity = [np.mean([each for name, each in maps.items() if name.startswith(kind)], axis=0) for kind in kinds]
    assert len(maps) == 10
    np.testing.assert_allclose(vocus2(rgb), np.mean(conspicuity, axis=0), atol=1e-6)


@pytest.mark.parametrize(
    ("colour", "feature"),
    [
        ((200, 200, 200), "intensity on-off"),
        ((50, 50, 50), "intensity off-on"),
        ((178, 78, 128), "red-green on-off"),
        ((78, 178, 128), "red-green off-on"),
        ((98, 98, 188), "blue-yellow on-off"),
        ((158, 158, 68), "blue-yellow off-on"),
    ],
)
def test_a_spot_excites_its_own_feature_most(colour, feature):
    maps = feature_maps(cv2.circle(np.full((64, 64, 3), 128, np.uint8), (32, 32), 3, colour, -1))
    assert max(maps, key=lambda name: maps[name][32, 32]) == feature


@pytest.mark.parametrize("angle", [0, 45, 90, 135])
def test_stripes_excite_the_orientation_of_their_normal(angle):
    y, x = np.mgrid[:96, :96]
    wave = np.cos((x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle))) * 2 * np.pi / 10)
    maps = feature_maps(np.dstack([128 + 100 * wave] * 3).astype(np.uint8))
    oriented = {name: each[32:64, 32:64].mean() for name, each in maps.items() if name.startswith("orientation")}
    assert max(oriented, key=oriented.get) == f"orientation {angle}"
