from collections import Counter

import numpy as np

from bench.counts import Trial, labelled, occupancy_bounds, row


def test_the_labels_wobble_is_no_crossing_and_errors_of_two_directions_do_not_cancel():
    middles = [10, 49, 51, 49, 51, 90, 10]
    truth = labelled(np.array([[n, 1, x - 5, 0, 10, 30] for n, x in enumerate(middles)]), 100, [0.5])
    assert truth == {(0.5, "left"): 1, (0.5, "right"): 1}
    trial, runs = Trial("a", None, None, {0.5: []}, truth, [(0, 0)]), [(Counter({(0.5, "left"): 2}), [True, False])]
    assert row(trial, 5, runs) == "| a | 5 | 2/1, 0/1 | 2 of 2 (100.0%) | 50.0% |"


def test_feet_near_the_zones_edge_may_be_counted_or_not():
    truth = np.array([[frame, 1, x - 5, 470, 10, 30, 1] for frame, x in enumerate([590, 610, 630, 650], 1)])
    assert occupancy_bounds(truth, (1000, 1000), 5) == [(0, 0), (0, 1), (0, 1), (1, 1), (0, 0)]
