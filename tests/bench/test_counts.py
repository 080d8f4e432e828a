from collections import Counter

import numpy as np

from bench.counts import labelled, row


def test_the_labels_wobble_is_no_crossing_and_errors_of_two_directions_do_not_cancel():
    middles = [10, 49, 51, 49, 51, 90, 10]
    truth = labelled(np.array([[n, 1, x - 5, 0, 10, 30] for n, x in enumerate(middles)]), 100, [0.5])
    assert truth == {(0.5, "left"): 1, (0.5, "right"): 1}
    assert row("a", 5, truth, Counter({(0.5, "left"): 2}), [0.5]) == "| a | 5 | 2/1, 0/1 | 2 of 2 (100%) |"
