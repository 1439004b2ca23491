"""Spins as bits (1 is up): by site, a word holds 64 chains; by chain, it holds 64 sites.

The sweep kernels share their first two arguments. In
``state = (bits, streams, free, n_chains, metropolis)``, the array ``bits[group, site, word]`` has
its sites padded with zeros to a multiple of 64. In
``task = (first, last, betas, factors, energies)``, groups ``first`` to ``last`` take one step for
each beta, which is multiplied by each chain's factor. If ``energies`` has rows, the energy after
each step is added to ``energies[step, chain]``.
"""

from typing import Any

import numpy as np

from .jit import helper, inline, kernel
from .vector import interleave, load, stack, store

ONE = np.uint64(1)


@inline
def bit(word: Any, position: Any) -> Any:
    return (word >> np.uint64(position)) & ONE


@inline
def words_in_use(state: Any, group: int) -> Any:
    """The group's first chain, and how many of its words hold a chain."""
    bits, _, _, n_chains, _ = state
    words = bits.shape[2]
    first = 64 * words * group
    return first, min(words, (n_chains - first + 63) // 64)


@helper
def transpose(square: Any) -> None:
    """Transpose 64 words as a matrix of bits, in place."""
    # Each turn swaps quadrants between the two halves, then shuffles the next pairs into place.
    width, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
    for _ in range(6):
        upper, lower = load(square, 0, 32), load(square, 32, 32)
        swap = ((upper >> width) ^ lower) & mask
        store(square, 0, interleave(upper ^ (swap << width), lower ^ swap))
        width >>= ONE
        mask ^= mask << width


@kernel
def convert(bits: Any, rows: Any, to_rows: bool) -> None:
    """Copy between ``bits[group, site, word]`` and ``rows[chain, word]``."""
    square = stack(64, np.uint64)
    groups, _, words = bits.shape
    for group in range(groups):
        for block in range(rows.shape[1]):
            for word in range(words):
                first = 64 * (group * words + word)
                by_site = bits[group, 64 * block : 64 * block + 64, word]
                by_chain = rows[first : first + 64, block]
                source, target = (by_site, by_chain) if to_rows else (by_chain, by_site)
                for k in range(64):
                    square[k] = source[k] if k < len(source) else np.uint64(0)
                transpose(square)
                for k in range(len(target)):
                    target[k] = square[k]
