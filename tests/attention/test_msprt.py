import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.attention.msprt import select, surprisals

EVIDENCE = st.lists(st.floats(-30, 30), min_size=1, max_size=50).map(np.array)


@given(EVIDENCE)
def test_the_posteriors_add_up_to_one(evidence):
    assert np.exp(-surprisals(evidence)).sum() == pytest.approx(1)


@given(EVIDENCE, st.floats(0.01, 3))
def test_the_fewest_leading_regions_that_reach_the_threshold_cross(evidence, threshold):
    crossed, posterior = select(evidence, threshold), np.exp(evidence) / (1 + np.exp(evidence).sum())
    if crossed.any():
        assert evidence[crossed].min() >= evidence[~crossed].max(initial=-np.inf)
        assert posterior[crossed].sum() + 1e-9 > np.exp(-threshold) > np.sort(posterior[crossed])[1:].sum() - 1e-9
    else:
        assert posterior.sum() < np.exp(-threshold) + 1e-9


def test_a_crowd_of_equals_does_not_deadlock_the_test():
    assert select(np.full(200, 3.0), 0.1).sum() > 150


def test_nothing_crosses_while_nothing_new_is_likelier():
    assert not select(np.full(3, -4.0), 0.7).any()
