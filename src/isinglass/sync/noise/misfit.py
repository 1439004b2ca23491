"""Tests whether two groups and independent errors can explain the data at all.

If the model is right, a posterior draw is as good as the hidden signs, and what it leaves
unexplained in the verdicts is independent noise (Johnson 2007). A third group, repeated rows, or
items that belong to neither group all leave a pattern in those residuals, and so raise the leading
eigenvalue of their matrix (Lei 2016). It is compared with that of fresh noise on the same graph.
Items that are hard to judge leave a simpler trace: the errors gather at them.
"""

from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from ...core.arguments import Array
from ...core.execution import checkpoint
from ..draws import Draws
from ..problem import Problem
from .items import robust_sureness
from .model import Noise

Misfit: TypeAlias = Literal["pattern", "uneven items"] | None

_PLAIN = 1.1  # times the largest eigenvalue of fresh noise; less would not change many signs
_SIMULATED_VERDICTS = 3e5  # in all simulations together, since large ones vary little
_SIMULATIONS = 2, 19  # the least and the most; 19 make a test at the level of 5%
_LATTICE_ITEMS = 2**15  # a slab of a lattice is like the rest of it
_POWER_STEPS = 32  # in which a plain pattern outgrows the noise of a million items
_CAP = 2.5  # times the root-mean-square entry, so that a few unlucky items make no pattern
_STANDARD_ERRORS = 5.0  # a sum of products has a long tail where errors are rare
_PLAIN_CORRELATION = 0.02  # of two errors at one item; less leaves confidence within 0.03
_PRIOR_VERDICTS = 2  # with the overall rate, that are added to each item's own


def find_misfit(problem: Problem, noise: Noise, state: Array, rng: np.random.Generator) -> Misfit:
    """``state`` is one draw from the posterior under ``noise``."""
    i, j, _, signs, *_ = verdicts = problem.verdicts
    chances = noise.says_same(verdicts, state[i] == state[j])
    n = min(problem.data.n, _LATTICE_ITEMS) if problem.data.shape else problem.data.n
    kept = np.flatnonzero((i < n) & (j < n))
    if not len(kept):
        return None
    i, j, chances = i[kept], j[kept], chances[kept]
    residuals: Array = (signs[kept] > 0) - chances
    if _has_pattern(_ResidualMatrix(n, i, j), residuals, chances, rng):
        return "pattern"
    luck = residuals * state[i] * state[j]
    return "uneven items" if _errors_gather(i, j, luck) else None


def _has_pattern(
    matrix: "_ResidualMatrix", residuals: Array, chances: Array, rng: np.random.Generator
) -> bool:
    found = matrix.eigenvalue(residuals, rng)
    simulations = int(np.clip(_SIMULATED_VERDICTS / (len(chances) + matrix.n), *_SIMULATIONS))
    fresh = (rng.random(len(chances)) < chances for _ in range(simulations))
    return all(found > _PLAIN * matrix.eigenvalue(says - chances, rng) for says in fresh)


def _errors_gather(i: Array, j: Array, luck: Array) -> bool:
    """Whether comparisons that share an item are plainly correlated in being right or wrong.

    ``luck`` is 1 for a right verdict and 0 for a wrong one, less its mean. Each item has the
    weight of its comparisons, and not that of their pairs, so that one hub does not decide.
    """
    ends, luck = np.append(i, j), np.tile(luck, 2)
    sums, squares, fourths = (np.bincount(ends, luck**power) for power in (1, 2, 4))
    weights = 1 / np.maximum(np.bincount(ends) - 1, 1)
    covariance = weights @ (sums**2 - squares)
    stderr = np.sqrt(2 * weights**2 @ np.maximum(squares**2 - fourths, 0))
    return bool(covariance > max(_STANDARD_ERRORS * stderr, _PLAIN_CORRELATION * squares.sum()))


class _ResidualMatrix:
    """A value for each comparison, over the roots of its items' degrees (Qin and Rohe 2013)."""

    def __init__(self, n: int, i: Array, j: Array) -> None:
        self.n, self._ends = n, (i, j)
        degrees = np.bincount(np.append(i, j), minlength=n)
        scales = (degrees + degrees.mean()) ** -0.5
        self._scales = (scales[i] * scales[j]).astype(np.float32)

    def eigenvalue(self, residuals: Array, rng: np.random.Generator) -> float:
        """The growth of a vector in the power method, with each entry capped."""
        values = residuals.astype(np.float32) * self._scales
        half = sparse.csr_array((values, self._ends), (self.n, self.n))
        matrix, vector = half + half.T, rng.standard_normal(self.n, np.float32)
        growths = []
        for _ in range(_POWER_STEPS):
            if not (size := np.linalg.norm(vector)):
                return 0.0
            vector = np.clip(vector * np.float32(self.n**0.5 / size), -_CAP, _CAP)
            before, vector = np.linalg.norm(vector), matrix @ vector
            growths.append(np.linalg.norm(vector) / before)
            checkpoint()
        return float(np.sqrt(growths[-1] * growths[-2]))


def trust(problem: Problem, noise: Noise, misfit: Misfit, draws: Draws, means: Array) -> Array:
    """The factor on each item's mean and correlations, for data that do not fit their model.

    Under a pattern no model is left, and an item is at most as sure as its verdicts are explained.
    """
    is_uneven = misfit == "uneven items"
    most = robust_sureness(problem, noise, means) if is_uneven else _explained(problem, draws)
    sureness = np.abs(means)
    is_capped = (most < sureness) & (problem.pinned == 0)
    return np.divide(most, sureness, out=np.ones(len(means)), where=is_capped)


def _explained(problem: Problem, draws: Draws) -> Array:
    """For each item, the share of its comparisons that the draws agree with, less the rest."""
    i, j, _, signs, *_ = problem.verdicts
    right, ends = signs * draws.products(i, j), np.append(i, j)
    sums = np.bincount(ends, np.tile(right, 2), draws.n) + _PRIOR_VERDICTS * right.mean()
    counts = np.bincount(ends, minlength=draws.n) + _PRIOR_VERDICTS
    return np.maximum(sums / counts, 0)
