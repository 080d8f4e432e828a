"""The multihypothesis sequential probability ratio test (Baum and Veeravalli, 1994).

Callers accumulate the evidence y, each in its own way; the test itself is here once.
"""

import numpy as np

from foveate.boxes import Array


def surprisals(evidence: Array) -> Array:
    """O_i = −y_i + log Σ exp y_j: minus the log posterior of each hypothesis. The test accepts one whose O_i is
    below a threshold.

    >>> np.exp(-surprisals(np.log([1.0, 3.0])))
    array([0.25, 0.75])
    """
    return np.logaddexp.reduce(evidence, axis=-1, keepdims=True) - evidence


def select(evidence: Array, threshold: float) -> Array:
    """A mask of the regions that pass the test, given each one's log likelihood ratio against "nothing new".

    Equal regions share the posterior, so in a crowd no single one would ever pass. One call can look at many, so
    the test is on the leading regions together: the fewest whose joint surprisal is below the threshold.

    >>> select(np.array([6.0, -3.0, 1.0]), 0.1)
    array([ True, False, False])
    >>> select(np.array([6.0, -3.0, 6.0, 6.0]), 0.1)
    array([ True, False,  True,  True])
    """
    order = np.argsort(-evidence, kind="stable")
    joint = -np.logaddexp.accumulate(-surprisals(np.append(evidence[order], 0.0))[:-1])
    crossed = np.zeros(len(evidence), bool)
    if (joint < threshold).any():
        crossed[order[: np.argmax(joint < threshold) + 1]] = True
    return crossed
