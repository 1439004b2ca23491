"""States as rows of bits: 64 spins to a word, 1 for up, padded with zeros."""

import numpy as np

from ..core.arguments import Array


def pack(spins: Array) -> Array:
    rows = np.zeros((len(spins), 8 * -(-spins.shape[1] // 64)), np.uint8)
    rows[:, : -(-spins.shape[1] // 8)] = np.packbits(spins > 0, axis=1, bitorder="little")
    return rows.view(np.uint64)


def unpack(rows: Array, n: int) -> Array:
    spins = np.unpackbits(rows.view(np.uint8), axis=1, count=n, bitorder="little").view(np.int8)
    spins += spins
    spins -= 1
    return spins


def overlap(a: Array, b: Array, n: int) -> Array:
    """The mean product of the spins of ``a`` and ``b``, row by row."""
    return 1 - 2 * np.bitwise_count(a ^ b).sum(axis=-1, dtype=np.int64) / max(n, 1)


def magnetisation(rows: Array, n: int) -> Array:
    return -overlap(rows, np.zeros(1, np.uint64), n)
