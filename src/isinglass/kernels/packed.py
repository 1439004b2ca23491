"""Heat-bath sweeps for ±J couplings with no field, by bitwise logic on a register of chains.

A bit-sliced adder counts the neighbours' votes. The spin follows the majority unless a uniform
number falls below 1 / (1 + exp(2 beta |field|)). Each chain has its own uniform number, drawn a
bit at a time from the top, and only until every chain's comparison is decided.
"""

from typing import Any

import numpy as np

from .bits import ONE, bit
from .jit import inline, kernel
from .random import WORDS, close_stream, open_stream, sfc64
from .vector import any_set, full, load, masked, stack, store, zeros_like

MAX_DEGREE = 7  # the adder has three bits
_DIGITS = 32  # of a probability
_TABLE = 2 * 4 * _DIGITS
_SURE = 12  # digits drawn before the first look at whether any chain is undecided
_COUNTER = 64 * WORDS
_ZERO = np.uint64(0)


@inline
def _fill_table(table: Any, beta: float, metropolis: bool) -> None:
    """For each parity of the degree, and each digit: that digit as a function of the margin.

    The field is ``2 margin + parity``. The four entries, all zeros or all ones, are the
    coefficients of the digit as a polynomial over GF(2) in the margin's two bits.
    """
    for parity in range(2):
        for margin in range(4):
            odds = np.exp(-2 * beta * (2 * margin + parity))
            chance = np.uint64(
                min(2.0**_DIGITS * (odds if metropolis else odds / (1 + odds)), 2.0**_DIGITS - 1)
            )
            for digit in range(_DIGITS):
                table[4 * (_DIGITS * parity + digit) + margin] = -bit(chance, _DIGITS - 1 - digit)
    for at in range(0, _TABLE, 4):
        table[at + 3] ^= table[at] ^ table[at + 1] ^ table[at + 2]
        table[at + 2] ^= table[at]
        table[at + 1] ^= table[at]


@inline
def _add(a: Any, b: Any, c: Any) -> Any:
    return a ^ b ^ c, (a & b) | (c & (a | b))


@inline
def _vote(spins: Any, graph: Any, edge: Any) -> Any:
    _, neighbours, negative = graph
    return load(spins, WORDS * np.int64(neighbours[edge]), WORDS) ^ np.int64(negative[edge])


@inline
def _count_votes(spins: Any, graph: Any, start: Any, stop: Any) -> Any:
    """The majority, and the two bits of its margin."""
    degree = stop - start
    odd, zero = -(degree & ONE), full(WORDS, _ZERO)
    initial = np.uint64(4) - ((degree + ONE) >> ONE)  # a majority, or a tie, reaches 4
    ones, twos, fours = zero - bit(initial, 0), zero - bit(initial, 1), zero - bit(initial, 2)
    while start < stop:
        second = _vote(spins, graph, start + ONE) if start + ONE < stop else zero
        ones, carry = _add(ones, _vote(spins, graph, start), second)
        twos, fours = twos ^ carry, fours | (twos & carry)
        start += np.uint64(2)
    down = fours ^ -1
    return fours, ones ^ (down & odd), twos ^ (down & (ones | odd))


@inline
def _rebels(low: Any, high: Any, table: Any, at: int, stream: Any) -> Any:
    """The chains whose spin goes against the majority."""
    below = zeros_like(low)
    undecided, digit, stop = below ^ -1, 0, _SURE
    while True:
        while digit < stop:
            k = at + 4 * digit
            chance = (
                table[k] ^ (low & table[k + 1]) ^ (high & (table[k + 2] ^ (low & table[k + 3])))
            )
            uniform, stream = sfc64(stream)
            below |= undecided & chance & uniform
            undecided &= chance ^ uniform
            digit += 1
        if digit == _DIGITS or not any_set(undecided):
            return below, stream
        stop += 4


@inline
def _record(energies: Any, spins: Any, graph: Any, n: int) -> None:
    """Add the energies: twice the broken bonds, less all bonds."""
    # A binary counter for each chain. A word waits at its level until a second one arrives.
    sums, waiting = stack(_COUNTER, np.uint64), stack(_COUNTER, np.uint64)
    store(sums, 0, full(_COUNTER, _ZERO))
    bounds, edges = graph[0], _ZERO
    for site in range(n):
        own = load(spins, WORDS * site, WORDS)
        for edge in range(np.uint64(bounds[2 * site]), np.uint64(bounds[2 * site + 1])):
            carry, at, rest = own ^ _vote(spins, graph, edge), 0, edges
            while rest & ONE:
                kept, carry = _add(load(sums, at, WORDS), load(waiting, at, WORDS), carry)
                store(sums, at, kept)
                at, rest = at + WORDS, rest >> ONE
            store(waiting, at, carry)
            edges += ONE
    for word in range(WORDS):
        energy, level = load(energies, 64 * word, 64) - edges, 0
        while edges >> np.uint64(level):
            worth, at = full(64, np.float64(2 << level)), WORDS * level + word
            energy += masked(sums[at], worth) + masked(waiting[at] & -bit(edges, level), worth)
            level += 1
        store(energies, 64 * word, energy)


@kernel
def sweep(state: Any, task: Any, graph: Any) -> None:
    """Sweep with ``graph = (bounds, neighbours, -1 where J is negative)``; factors are unused."""
    bits, streams, free, _, metropolis = state
    first_group, last_group, betas, _, energies = task
    table, bounds = stack(_TABLE, np.uint64), graph[0]
    for group in range(first_group, last_group):
        spins, stream = bits[group], open_stream(streams[group], WORDS)
        for step in range(len(betas)):
            if step == 0 or betas[step] != betas[step - 1]:
                _fill_table(table, betas[step], metropolis)
            for k in range(len(free)):
                site = np.uint64(k)
                if free[site]:
                    start = np.uint64(bounds[site + site])
                    stop = np.uint64(bounds[site + site + np.uint64(2)])
                    majority, low, high = _count_votes(spins, graph, start, stop)
                    at = 4 * _DIGITS * np.int64((stop - start) & ONE)
                    rebels, stream = _rebels(low, high, table, at, stream)
                    if metropolis:  # a spin that was against the majority always joins it
                        rebels &= load(spins, WORDS * k, WORDS) ^ majority ^ -1
                    store(spins, WORDS * k, majority ^ rebels)
            if len(energies):
                _record(energies[step, 64 * WORDS * group :], spins, graph, len(free))
        close_stream(streams[group], stream)
