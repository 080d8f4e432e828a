"""The multihypothesis sequential probability ratio test (Baum and Veeravalli, 1994).

Callers accumulate the evidence y, each in its own way; the test itself is here once.
"""

import numpy as np

from foveate.boxes import Array


def surprisals(evidence: Array) -> Array:
    """O_i = −y_i + log Σ exp y_j: minus the log posterior of each hypothesis. It fires below a threshold.

    >>> np.exp(-surprisals(np.log([1.0, 3.0])))
    array([0.25, 0.75])
    """
    return np.logaddexp.reduce(evidence, axis=-1, keepdims=True) - evidence
