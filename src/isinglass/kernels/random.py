"""The one generator, and the one rule that updates a spin.

A spin in the local field f is up with probability 1 / (1 + exp(-2 beta f)), which is the chance
that 2 beta f exceeds a standard logistic variable. That variable does not depend on the state, so
it is drawn a vector at a time, and no beta or field can make it overflow.

Metropolis' rule, which finds low states sooner, is the same comparison with other noise: a spin
flips unless 2 beta f, taken along the spin, exceeds a standard exponential variable.
"""

from typing import Any

import numpy as np

from .jit import REGISTER_BYTES, helper, inline
from .vector import load, masked, minimum, store, to_real, to_word, view, zeros_like

WORDS = REGISTER_BYTES // 8
STREAM = 2 * WORDS  # generators side by side: two registers of them hide the latency
_LOG2_PER_UNIT = float(np.log(2) / 2**23)  # per unit of a float32's bits


@inline
def sfc64(state: Any) -> Any:
    """One step of Doty-Humphrey's SFC64, on words or on vectors of words."""
    a, b, c, count = state
    word = a + count + b
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    a, b = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3))
    return word, (a, b, rotated + word, count + np.uint64(1))


@inline
def open_stream(saved: Any, lanes: int) -> Any:
    """The first ``lanes`` generators in ``saved``, of shape (4, STREAM), to keep in registers."""
    a, b = load(saved, 0, lanes), load(saved, STREAM, lanes)
    return a, b, load(saved, 2 * STREAM, lanes), load(saved, 3 * STREAM, lanes)


@inline
def close_stream(saved: Any, state: Any) -> None:
    store(saved, 0, state[0])
    store(saved, STREAM, state[1])
    store(saved, 2 * STREAM, state[2])
    store(saved, 3 * STREAM, state[3])


@inline
def _noise(words: Any, metropolis: bool) -> Any:
    """log(u / (1 - u)), or log(u) for Metropolis, to 1e-6, for a uniform u from each half word."""
    odd = (view(words, np.int32) & (2**31 - 1)) | 1
    u, rest = to_real(odd, np.float32), to_real(odd ^ (2**31 - 2), np.float32)  # 2**31 - odd
    if metropolis:
        rest = zeros_like(u) + 2.0**31
    # Take out the power of two nearest to u / rest; what is left is 2 atanh(z), with |z| <= 1/5.
    power = (view(u, np.int32) - view(rest, np.int32) + 2**22) & -(2**23)
    near = view(view(rest, np.int32) + power, np.float32)
    z = (u - near) / (u + near)
    square = z * z
    series = (square * 0.42087731 + 0.66624230) * square + 2.00000214
    return to_real(power, np.float32) * _LOG2_PER_UNIT + z * series


@helper
def draw_noise(noise: Any, count: int, stream: Any, metropolis: bool) -> None:
    """Fill ``noise[:count]``, rounded up to a multiple of 32 at most, with logistic variables."""
    state = open_stream(stream, STREAM)
    for start in range(0, count, 2 * STREAM):
        words, state = sfc64(state)
        store(noise, start, _noise(words, metropolis))
    close_stream(stream, state)


@inline
def mean_spin(field: Any, two_beta: Any) -> Any:
    """tanh(beta f) to 1e-6, for a vector: the mean of the spin that the rule picks."""
    x = field * two_beta
    x = minimum(0 - minimum(0 - x, 24), 24) * (1 / 32)
    # exp(32 x) - 1, doubled up from its series; the small values keep their relative precision.
    grown = x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(5):
        grown = grown * (grown + 2)
    return grown / (grown + 2)


@inline
def is_up(field: Any, two_beta: Any, logistic: Any) -> Any:
    """The heat-bath rule, for numbers or vectors."""
    return field * two_beta > logistic


@inline
def new_spins(field: Any, two_beta: Any, noise: Any, start: Any, turned: Any) -> Any:
    """New spins for 64 chains, as a word's bits. For Metropolis, ``turned`` is the old word."""
    thresholds = load(noise, start, 64)
    if turned:
        thresholds += masked(turned, thresholds * -2)
    return to_word(is_up(field, two_beta, to_real(thresholds, field)))


@inline
def heat_bath(field: Any, two_beta: Any, noise: Any, stream: Any) -> Any:
    """As `new_spins`, with one draw of logistic noise into ``noise``."""
    draw_noise(noise, np.int64(64), stream, np.bool_(False))
    return new_spins(field, two_beta, noise, np.int64(0), np.uint64(0))
