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


def select(evidence: Array, threshold: Array | float) -> Array:
    """Which regions cross, given each one's log likelihood ratio against "nothing new".

    A region crosses when its surprisal is below its threshold. It is then inhibited, and the test repeats among
    the weaker ones. Equal regions share the posterior and would never cross, so all that are stronger than a
    region that crosses cross with it: a crowd can't deadlock the test.

    >>> select(np.array([6.0, -3.0, 6.0, 6.0]), 0.1)
    array([ True, False,  True,  True])
    """
    order = np.argsort(evidence, kind="stable")
    rivals = np.logaddexp.accumulate(np.append(0.0, evidence[order]))[:-1]
    surprisal = surprisals(np.column_stack([evidence[order], rivals]))[:, 0]
    crossed = np.zeros(len(evidence), bool)
    crossed[order] = np.logical_or.accumulate(surprisal < np.broadcast_to(threshold, len(evidence))[order])
    return crossed
