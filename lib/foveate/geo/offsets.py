"""Matches the tracks of one pass over an area with those of another.

A pass's GPS error moves all its tracks alike, often by more than people stand apart. So the nearest track of
another pass may be the wrong one, and the right one lies at the offset that the other pairs share.
"""

import numpy as np

from foveate.boxes import Array

AGREEMENT_M = 2.0
"""Offsets this close count as the same offset."""
SCATTER_M = 0.7
"""About how far a true pair's offset strays from the shared one."""


def pair_costs(pass_pairs: Array, offsets_m: Array, shares: Array) -> Array:
    """Returns a cost for each pair of tracks. The lower it is, the likelier the pair is one object.

    Each pair has a code for its two passes, its offset east and north, and its distance as a share of its 95% radius.
    """
    groups = np.unique(pass_pairs, return_inverse=True)[1]
    # 3 share² is the negative log-likelihood of a normal error with that radius.
    costs = 3 * shares**2 - 2 * np.log(_votes(groups, offsets_m))
    order = np.lexsort((costs, groups))
    shared_m = offsets_m[order[np.unique(groups[order], return_index=True)[1]]]
    for _ in range(4):  # Mean shift, from the best-supported offset of each two passes.
        weights = np.exp(-((offsets_m - shared_m[groups]) ** 2).sum(1) / (2 * AGREEMENT_M**2))
        sums = [np.bincount(groups, weights * column) for column in offsets_m.T]
        shared_m = np.column_stack(sums) / np.bincount(groups, weights)[:, None]
    # A heavy tail, since over uneven ground the offset is not the same everywhere.
    return costs + 3 * np.log1p(((offsets_m - shared_m[groups]) ** 2).sum(1) / SCATTER_M**2)


def _votes(groups: Array, offsets_m: Array) -> Array:
    """How many pairs of the same two passes have about each pair's offset, itself included."""
    votes = np.ones(len(groups))
    for shift in ((0, 0), (0, 0.5), (0.5, 0), (0.5, 0.5)):  # So that no cell's border parts two close offsets.
        cells = np.floor(offsets_m / AGREEMENT_M + shift).astype(np.int64) % 256
        codes = (groups * 256 + cells[:, 0]) * 256 + cells[:, 1]
        _, cell, counts = np.unique(codes, return_inverse=True, return_counts=True)
        votes = np.maximum(votes, counts[cell])
    return votes
