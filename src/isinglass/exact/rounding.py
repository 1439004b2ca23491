"""When sums of energies in double precision lose what matters, and a split that keeps it.

Beside a frustrated coupling of 1e16, a sum cannot hold a coupling of 1, nor the entropy of equally
low states. Each term is then split into a coarse part, a multiple of a power of two so large that
all their sums are exact, and the fine rest. The two are summed apart.
"""

import math

import numpy as np

from ..core.arguments import Array
from ..core.errors import NotConverged
from ..core.solver import ROUNDING

_HARMLESS = 1e-7  # an error in a log probability, or in an energy as a share of the weakest term
_EXACT_BITS = 50  # of a double's 53, which leaves room for differences of doubled sums
_FAR = 1e-11  # a term this much smaller than another keeps few digits in their sum
_RESOLVED = 1e6  # roundings that a term must exceed for its effect on a choice to be sure


def blurs(terms: Array, beta: float | None) -> bool:
    """Whether plain sums of these terms would spoil the law at beta or, for None, the minimum."""
    sizes = np.abs(terms)
    if beta is not None:
        return bool(beta * ROUNDING * sizes.sum() > _HARMLESS)
    weakest = sizes.min(initial=math.inf, where=sizes > 0)
    return bool(weakest < _HARMLESS * sizes.max(initial=0))


def spans_far(terms: Array, largest: float | Array) -> bool:
    """Whether a sum with the ``largest`` term would all but swallow one of these."""
    small = _FAR * largest
    return bool(((-small < terms) & (terms < small) & (terms != 0)).any())


def coarse_part(terms: Array) -> Array:
    """The terms, rounded so far that all their sums are exact."""
    _, exponent = math.frexp(np.abs(terms).sum())
    quantum = max(2.0 ** (exponent - _EXACT_BITS), math.ulp(0.0))
    return quantum * np.rint(terms / quantum)


def split(terms: Array, beta: float | None) -> tuple[Array, Array]:
    """The coarse and the fine part of each term; or a refusal, if two parts are not enough."""
    coarse = coarse_part(terms)
    fine = terms - coarse
    error = ROUNDING * np.abs(fine).sum()
    if beta is None or beta * error > _HARMLESS:
        # The errors decide only between states that are equal in all the larger terms.
        sizes = np.abs(terms[fine != 0])
        may_tie = beta is not None and len(np.unique(sizes)) < len(sizes)
        if may_tie or (sizes < _RESOLVED * error).any():
            raise NotConverged(
                "the terms span more orders of magnitude, or beta is larger, than elimination "
                "can hold in twice double precision"
            )
    return coarse, fine
