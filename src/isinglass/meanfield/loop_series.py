"""log Z of a dense, hot model without a field, from the cycles of its high-temperature series.

With t = tanh(beta J), Z is 2^n Π cosh(beta J) times a sum over closed graphs of products of t.
Among many weak couplings the cycles are nearly independent (Aizenman, Lebowitz and Ruelle 1987),
and the Ihara–Bass formula sums them as the determinant of the Bethe Hessian M.

The determinant takes the spins for Gaussian variables, and so diverges with the softest mode of M.
Real spins have a fixed length. Imposing that on their sum of squares, as in the spherical model
(Kosterlitz, Thouless and Jones 1976), replaces the determinant by one integral over a shift of M.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..core.arguments import Array, require_memory
from ..core.errors import InputError, NotConverged
from ..core.execution import checkpoint
from ..core.model import Ising
from ..core.results import LogPartition
from ..core.solver import Solver
from ..core.task import Need
from . import theory

_ENTRIES_AT_ONCE = 2**17  # of J; their temporaries then stay in the cache
_CUBE_COST = 0.005  # for each of the n³ operations that factor and invert M
# The error grows as 1 / (n (1 - v)³), for v = beta² in the SK model. At this limit it is near 0.1.
_CRITICAL_WINDOW = 3.0
_SHIFT = 4.0  # times n^(-2/3), the scale on which the lowest eigenvalue of M varies by chance
_SOFT_MODES = 24  # that are treated one by one, which at 1000 spins does as well as all
_FULL_SPECTRUM = 500  # spins, up to which a full eigendecomposition beats Lanczos' method
_EIGENVALUE_TOLERANCE = 1e-3  # relative, for the soft modes
_MOST_UNEVENNESS = 0.1  # the error is about 1.5 times it, on Hopfield and Wishart couplings
_CONTOUR = np.linspace(-60, 60, 1201)  # in standard deviations; one soft mode leaves a long tail


class _EdgeSums(NamedTuple):
    """``hessian`` is M; the others are sums over the edges."""

    hessian: Array
    log_cosh: float
    squares: float


class _Spectrum(NamedTuple):
    """Eigenvalues of the inverse of M, and how many times each counts."""

    values: Array
    counts: Array

    def trace(self, power: int) -> float:
        return float(self.counts @ self.values**power)


@dataclass(frozen=True)
class LoopSeries(Solver):
    """An approximation to log Z for SK-like couplings, without a field, above the transition."""

    name: ClassVar[str] = "loop-series"

    def cost(self, model: Ising, need: Need) -> float:
        if model.h.any():
            raise InputError("the loop series takes no fields, and no fixed spins")
        theory.require_mean_field(model)
        _require_hot(model.n, theory.reaction(model, need.betas[-1]))
        require_memory(4 * model.n**2, "the loop series")
        return _CUBE_COST * model.n**3

    def log_partition(self, model: Ising, beta: float, rng: np.random.Generator) -> LogPartition:
        n = model.n
        _require_hot(n, theory.reaction(model, beta))
        hessian, log_cosh, squares = _edge_sums(model, beta)
        v = 2 * squares / n  # a spin's sum of t², which is near beta² in the SK model
        shift = _SHIFT * n ** (-2 / 3)  # the integral does not depend on it, but M must be positive
        log_determinant, inverse = _inverted(hessian, shift)
        spectrum = _spectrum(inverse)
        constraint = _spherical_integral(spectrum, n, v) + n * shift / 2
        if _unevenness(inverse.diagonal(), spectrum, v) > _MOST_UNEVENNESS:
            raise NotConverged(
                "the loop series does not hold at this beta: the couplings have more structure "
                "than SK's, such as short cycles or a ferromagnetic part"
            )
        # As 1 - t² = 1 / cosh², the Ihara–Bass factor Π (1 - t²)^(-1/2) is a second Π cosh.
        cycles = log_cosh - log_determinant / 2 + constraint
        repeats = (math.log1p(-v) + v + v**2 / 2) / 2  # no closed graph runs a cycle twice
        value = n * math.log(2) + log_cosh + cycles + repeats
        return LogPartition(value=value, stderr=None, beta=beta)


def _require_hot(n: int, reaction: float) -> None:
    if n * (1 - reaction) ** 3 < min(_CRITICAL_WINDOW, n / 2):
        coldest = 1 - min(_CRITICAL_WINDOW / n, 1 / 2) ** (1 / 3)
        raise NotConverged(
            f"the loop series holds only above the glass transition: with {n:,} spins, beta² times "
            f"a spin's sum of J² must be below {coldest:.3g}, and it is {reaction:.3g}"
        )


def _edge_sums(model: Ising, beta: float) -> _EdgeSums:
    """Single precision halves the time and the memory, and moves log Z by less than 1e-3."""
    n, J = model.n, model.J
    hessian = np.empty((n, n), np.float32)
    log_cosh = squares = 0.0
    step = max(1, _ENTRIES_AT_ONCE // n)
    for start in range(0, n, step):
        rows = J[start : start + step]
        t = np.tanh(beta * (rows if isinstance(rows, np.ndarray) else rows.toarray()))
        sech2 = 1 - t * t
        weights = t / sech2
        hessian[start : start + step] = -weights
        sites = np.arange(start, start + len(t))
        hessian[sites, sites] = 1 + np.einsum("ij,ij->i", t, weights)
        log_cosh -= np.log(sech2).sum() / 4  # each edge comes up twice
        squares += np.einsum("ij,ij->", t, t) / 2
        checkpoint()
    return _EdgeSums(hessian, log_cosh, squares)


def _inverted(hessian: Array, shift: float) -> tuple[float, Array]:
    """The log determinant of ``hessian + shift``, and its inverse's lower triangle, in place."""
    from scipy.linalg.lapack import spotrf, spotri

    np.fill_diagonal(hessian, hessian.diagonal() + shift)
    factor, failed = spotrf(hessian.T, lower=True, overwrite_a=True)
    if failed:
        raise NotConverged("the loop series diverges: the model has ordered at this beta")
    log_determinant = 2 * np.log(factor.diagonal(), dtype=float).sum()
    checkpoint(_CUBE_COST * len(hessian) ** 3 / 3)
    return float(log_determinant), spotri(factor, lower=True, overwrite_c=True)[0]


def _spectrum(inverse: Array) -> _Spectrum:
    """The soft modes, and for the others one value that has their sum and sum of squares."""
    from scipy.linalg.blas import ssymv
    from scipy.sparse.linalg import LinearOperator, eigsh

    n = len(inverse)
    if n <= _FULL_SPECTRUM:
        return _Spectrum(np.linalg.eigvalsh(inverse.astype(float)), np.ones(n))

    def times(vector: Array) -> Array:
        checkpoint()
        return ssymv(1.0, inverse, vector, lower=True)

    operator = LinearOperator((n, n), times, dtype=np.float32)
    start = np.random.default_rng(0).normal(size=n).astype(np.float32)
    options = {"v0": start, "tol": _EIGENVALUE_TOLERANCE, "return_eigenvectors": False}
    soft = eigsh(operator, _SOFT_MODES, which="LA", **options).astype(float)
    diagonal = inverse.diagonal().astype(float)
    triangle = np.einsum("ij,ij->j", inverse, inverse).sum(dtype=float)
    rest = diagonal.sum() - soft.sum()
    rest_squared = 2 * triangle - diagonal @ diagonal - soft @ soft
    value = rest_squared / rest
    return _Spectrum(np.append(soft, value), np.append(np.ones(len(soft)), rest / value))


def _spherical_integral(spectrum: _Spectrum, n: int, v: float) -> float:
    """log ∫ dz exp(n z / 2) det(1 + z G)^(-1/2), less its value for a typical SK instance.

    G is the inverse of M. The contour runs parallel to the imaginary axis, through the saddle.
    """
    from scipy.optimize import brentq

    stiffness, counts = 1 / spectrum.values, spectrum.counts
    softest = stiffness.min()
    saddle = brentq(lambda z: counts @ (1 / (stiffness + z)) - n, 0.5 / n - softest, 2.0)
    shifted = stiffness + saddle
    at_saddle = n * saddle / 2 - counts @ np.log(shifted / stiffness) / 2
    heights = _CONTOUR * math.sqrt(2 / (counts @ shifted**-2))
    exponents = 1j * n * heights / 2 - np.log1p(1j * heights[:, None] / shifted) @ counts / 2
    width = np.trapezoid(np.exp(exponents).real, heights)
    typical_width = math.sqrt(4 * math.pi * (1 - v) / n)
    return at_saddle + math.log(width / typical_width)


def _unevenness(diagonal: Array, spectrum: _Spectrum, v: float) -> float:
    """The second-order cost in log Z of fixing only the sum of the squared spins, and not each one.

    It vanishes if the diagonal of G varies as it does for eigenvectors in random directions.
    """
    n = len(diagonal)
    mean, mean_square = spectrum.trace(1) / n, spectrum.trace(2) / n
    step = v * mean**2  # the mean squared weight that one more edge gives the walks from a site
    random = 2 * (mean_square - mean**2 * (1 + step + step**2))  # no cycle has one edge, or two
    return abs(n * diagonal.var(dtype=float) - random) / (4 * mean_square)
