import numpy as np
import pytest

from foveate.errors import UsageError
from foveate.saliency.metrics import auc, cc, duration_distances, kl, nss

RAMP = np.arange(4.0)[None]


def test_auc_counts_the_pixels_outranked_and_half_of_the_ties():
    assert auc(RAMP, np.array([[3, 0], [2, 0]])) == (3.5 + 2.5) / 8
    assert auc(RAMP, np.array([[2, 0]]), others_xy=np.array([[3, 0], [3, 0], [0, 0], [2, 0]])) == 1.5 / 4


def test_nss_cc_and_kl_have_their_textbook_values():
    assert nss(RAMP, np.array([[3, 0]])) == pytest.approx(1.5 / 1.25**0.5)
    assert cc(RAMP, 5 - 2 * RAMP) == pytest.approx(-1)
    assert kl(np.array([[1, 3]]), np.array([[1, 1]])) == pytest.approx(0.5 * np.log(2) + 0.5 * np.log(2 / 3))


def test_a_flat_map_scores_as_chance():
    flat, fixated = np.zeros((1, 4)), np.array([[1, 0]])
    assert (auc(flat, fixated), nss(flat, fixated), cc(flat, RAMP)) == (0.5, 0, 0)
    assert kl(flat, np.array([[0, 1, 0, 0]])) == pytest.approx(np.log(4))


def test_duration_distances_compare_histograms():
    assert duration_distances(np.array([1, 2]), np.array([2, 2, 1, 1])) == (0, 0)
    assert duration_distances(np.array([1, 2]), np.array([2, 99])) == pytest.approx((0.5, 1))


def test_fixations_may_be_lists_of_fractions_but_must_be_on_the_map():
    assert auc(RAMP, [(3.7, 0.2), (2.0, 0)]) == auc(RAMP, np.array([[3, 0], [2, 0]]))
    for points in [(-1, 0)], [(4, 0)], [(np.nan, 0)], [(1, 0, 250)], np.zeros((0, 2)):
        with pytest.raises(UsageError, match="inside the map, which is 4×1"):
            nss(RAMP, points)


def test_maps_that_cannot_be_compared_are_refused():
    for measure, other, message in (cc, RAMP.T, "resize"), (kl, RAMP.T, "resize"), (kl, RAMP - 1, "negative"):
        with pytest.raises(UsageError, match=message):
            measure(RAMP, other)
