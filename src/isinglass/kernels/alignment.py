"""Counting over samples that are stored by site, as ``words[site, word]``."""

from typing import Any

import numpy as np

from .jit import kernel
from .vector import count_bits, full, masked, to_word


@kernel
def align(words: Any, sites: Any, bounds: Any, reference: Any) -> None:
    """In each set of ``sites``, flip each sample that opposes the reference on balance."""
    for part in range(len(bounds) - 1):
        own = sites[bounds[part] : bounds[part + 1]]
        half = 0.0
        for site in own:
            half += reference[site] / 2
        for word in range(words.shape[1]):
            up = full(64, np.float64(0))
            for site in own:
                up += masked(words[site, word], full(64, reference[site]))
            flip = to_word(half - up > 0)
            if flip:
                for site in own:
                    words[site, word] ^= flip


@kernel
def count_unlike(words: Any, i: Any, j: Any, mask: Any, counts: Any) -> None:
    """For each pair of sites, the samples within ``mask`` in which they differ."""
    for pair in range(len(counts)):
        a, b, count = words[i[pair]], words[j[pair]], 0
        for word in range(len(mask)):
            count += count_bits((a[word] ^ b[word]) & mask[word])
        counts[pair] = count
