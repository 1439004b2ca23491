"""Finds rows that only repeat others, and so are no further evidence.

An undirected graph is often saved with a row for (i, j) and one for (j, i). Taken as two
observations, each pair would seem to confirm itself, and pure noise would look like clean data.
Two independent verdicts on a pair sometimes contradict each other, and copies never do.
"""

import numpy as np

from ..core.arguments import Array

_MIRRORED = 0.8  # the share of the rows that must have a mirror image, so that a few may be lost


def pair_numbers(i: Array, j: Array) -> Array:
    """One number for each unordered pair."""
    return (np.minimum(i, j).astype(np.int64) << 32) + np.maximum(i, j)


def repeats(i: Array, j: Array, y: Array) -> Array:
    """The rows whose pair and verdict an earlier row has too."""
    pairs = pair_numbers(i, j)
    order = np.lexsort([y, pairs])
    is_repeat = (np.diff(pairs[order]) == 0) & (np.diff(y[order]) == 0) & (y[order[1:]] != 0)
    return order[1:][is_repeat]


def mirror_copies(i: Array, j: Array, y: Array, source: Array | None) -> Array:
    """The rows that only repeat another in the opposite direction; none unless most rows do."""
    present = np.flatnonzero(y)
    none = present[:0]
    i, j, y = i[present], j[present], y[present]
    n = max(i.max(initial=0), j.max(initial=0)) + 1
    without_image = np.abs(np.bincount(i, minlength=n) - np.bincount(j, minlength=n)).sum() / 2
    if not len(y) or without_image > (1 - _MIRRORED) * len(y):  # a lower bound, which is quick
        return none
    is_reversed = i > j
    pairs = pair_numbers(i, j)
    if len(np.unique(pairs)) > (1 - _MIRRORED / 2) * len(y):
        return none
    keys = [pairs] if source is None else [pairs, source[present]]
    order = np.lexsort([is_reversed, y, *keys[::-1]])
    is_reversed = is_reversed[order]
    new_pair = np.any([np.diff(key[order], prepend=-1) != 0 for key in keys], axis=0)
    starts = np.flatnonzero(new_pair | (np.diff(y[order], prepend=np.nan) != 0))
    # Each run of equal verdicts on a pair has its forward rows first.
    lengths = np.diff(starts, append=len(y))
    backward = np.add.reduceat(is_reversed, starts, dtype=np.int64)
    forward = lengths - backward
    matched = np.minimum(forward, backward)
    pair = new_pair.cumsum()[starts]
    # A pair with unmatched verdicts in both directions was judged twice.
    contradicts = np.bincount(pair, forward - matched) * np.bincount(pair, backward - matched)
    if 2 * matched.sum() < _MIRRORED * len(y) or contradicts.any():
        return none
    from_end = (starts + lengths).repeat(lengths) - np.arange(len(y))
    return present[order[from_end <= matched.repeat(lengths)]]
