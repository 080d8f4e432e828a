from collections import Counter

import numpy as np

from bench.counts import Trial, occupancy_bounds, row


def test_each_run_is_set_against_the_crossings_that_it_could_see():
    trial = Trial("a", None, None, {"x": []}, lambda skipped: Counter({("x", "left"): 2 - skipped}), [(0, 0)])
    runs = [(Counter({("x", "left"): 2}), [True, False]), (Counter({("x", "left"): 1}), [True, False])]
    assert row(trial, 5, runs) == "| a | 5 | 1.5/1.5, 0/0 | 0 of 1.5 (0.0%) | 50.0% |"
    assert "| 1 of 1.5 (66.7%) |" in row(trial, 5, runs[::-1])


def test_feet_near_the_zones_edge_may_be_counted_or_not():
    truth = np.array([[frame, 1, x - 5, 470, 10, 30, 1] for frame, x in enumerate([590, 610, 630, 650], 1)])
    assert occupancy_bounds(truth, (1000, 1000), 5) == [(0, 0), (0, 1), (0, 1), (1, 1), (0, 0)]
