from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.sources.timing import Backlog, Thinner, Timeline


def test_time_follows_believable_stamps_and_steps_over_the_rest():
    timeline = Timeline()
    stamps = [900.0, 900.5, 3.0, 3.25, 3.25, None, 5000.0, 5001.0, 9000.0]
    assert [timeline.advance(s, 0.1, 10) for s in stamps] == [0, 0.5, 0.6, 0.85, 0.95, 1.05, 1.15, 2.15, 2.25]


@given(st.lists(st.none() | st.integers(-(10**9), 10**9).map(lambda ticks: ticks / 90_000)))
def test_time_always_goes_forward(stamps):
    timeline = Timeline()
    assert all(a < b for a, b in pairwise(timeline.advance(stamp, 0) for stamp in stamps))


def test_a_camera_at_the_wanted_rate_loses_nothing_to_jitter():
    times_s = np.arange(10_000) / 10 + np.random.default_rng(0).uniform(-0.04, 0.04, 10_000)
    assert all(map(Thinner(10).keeps, times_s))


@pytest.mark.parametrize("rate", [12, 15, 20, 25, 29.97, 30, 60])
def test_a_faster_camera_is_thinned_evenly(rate):
    kept = list(filter(Thinner(10).keeps, np.arange(round(100 * rate)) / rate))
    assert len(kept) == pytest.approx(1000, abs=1)
    assert np.diff(kept[1:]) == pytest.approx(0.1, abs=1 / rate)


@pytest.mark.parametrize(("decode_s", "skipped_share"), [(0.09, 0), (0.2, 0.5), (0.5, 0.8)])
def test_a_slow_decoder_skips_just_enough_to_keep_up(decode_s, skipped_share):
    backlog, skips = Backlog(), [True]
    for index in range(5000):
        skips.append(backlog.skips(0 if skips[-1] else decode_s, 0.1, index % 10 == 0))
    assert np.mean(skips[1:]) == pytest.approx(skipped_share, abs=0.01)
