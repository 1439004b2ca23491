"""The TAP free energy of the SK paper's section 3.4, and the range in which it holds.

The Onsager term assumes couplings of variance 1/n, so it is scaled by the model's own variance.
With ``q`` given, the overlap is held fixed as in the paper, which suits the planted model; without
it, the overlap is ``|m|²/n``, and minus the free energy approximates log Z.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Array
from ..core.errors import InputError, NotConverged
from ..core.model import Ising, per_model
from .approximation import fields

_DENSE_SPINS = 64  # below it, a full eigendecomposition beats Lanczos' method
_EIGENVALUE_TOLERANCE = 1e-2  # only the sign is wanted
_PROBED_ROWS = 8  # of J, which stand for all in the test of whether the couplings are mean-field
_MANY_COUPLINGS, _COMPARABLE_COUPLINGS = 16, 6  # of a spin, for its field to be nearly normal
_SPINS_PER_COMPARABLE = 8  # in a small model
# The coefficient of variation of the rows' squared norms. By chance, SK's is about sqrt(2 / n).
_UNEVENNESS, _UNEVENNESS_BY_CHANCE = 0.15, 1.5
_TINY = 1e-300  # keeps a log or a quotient finite


@per_model
def _row_norms(model: Ising) -> Array:
    return model.couplings.row_norms(model.scale)


def reaction(model: Ising, beta: float) -> float:
    """The factor of Onsager's reaction term: beta² n times a coupling's variance, or SK's beta²."""
    return float((beta * model.scale) ** 2 * np.mean(_row_norms(model) ** 2))


def _overlap(m: Array, q: float | None) -> Array | float:
    return np.mean(m * m, axis=-1, keepdims=True) if q is None else q


def cavity_field(
    model: Ising, beta: float, m: Array, earlier: Array, y: Array, q: float | None = None
) -> Array:
    """``beta A m + y - beta² (1 - q) earlier``."""
    onsager = reaction(model, beta) * (1 - _overlap(m, q)) * earlier
    return beta * model.couplings.times(m) + y - onsager


def tap_free_energy(
    model: Ising, beta: float, m: ArrayLike, y: ArrayLike | None = None, *, q: float | None = None
) -> Array:
    """The TAP free energy, times beta, as a function of the spins' means.

    Parameters
    ----------
    model : Ising
        A model with many weak, random couplings.
    beta : float
        The inverse temperature.
    m : array of shape (n,) or (rows, n)
        The means, each between -1 and 1.
    y : array of shape (n,) or (rows, n), optional
        The fields, already multiplied by beta; ``beta * model.h`` by default.
    q : float, optional
        Holds the overlap in the reaction term fixed; by default it is the mean of ``m**2``.

    Returns
    -------
    float or array of shape (rows,)
        The total over all spins, without the model's offset. Without ``q``, minus its minimum
        approximates log Z.

    Examples
    --------
    >>> model = ig.models.sk(20, rng=0)
    >>> round(-float(ig.meanfield.tap_free_energy(model, 0.3, np.zeros(20))), 1)
    14.3
    >>> round(ig.log_partition(model, 0.3).value, 1)
    14.3
    """
    m, c = np.asarray(m, float), reaction(model, beta)
    chances = np.stack([1 + m, 1 - m]) / 2
    entropy = -(chances * np.log(np.maximum(chances, _TINY))).sum(axis=0)
    energy = -m * (beta * model.couplings.times(m) / 2 + fields(model, beta, y))
    plain = (energy - entropy).sum(axis=-1)
    if q is None:
        return plain - model.n * c * (1 - np.mean(m * m, axis=-1)) ** 2 / 4
    return plain + c * (1 - q) * (m * m).sum(axis=-1) / 2


def tap_residual(
    model: Ising, beta: float, m: ArrayLike, y: ArrayLike | None = None, *, q: float | None = None
) -> Array:
    """The gradient of `tap_free_energy`, which is zero where the TAP equations hold.

    Parameters
    ----------
    model, beta, m, y, q
        As for `tap_free_energy`.

    Returns
    -------
    array
        ``artanh(m)`` less each spin's cavity field, in the shape of ``m``.

    Examples
    --------
    >>> ig.meanfield.tap_residual(ig.models.sk(3, h=1.0, rng=0), 0.5, np.zeros(3))
    array([-0.5, -0.5, -0.5])
    """
    m = np.asarray(m, float)
    return np.arctanh(m) - cavity_field(model, beta, m, m, fields(model, beta, y), q)


def _hessian_times(model: Ising, beta: float, m: Array, q: float | None, vectors: Array) -> Array:
    """The Hessian, less the entropy's diagonal, times each row of ``vectors``."""
    c = reaction(model, beta)
    product = c * (1 - _overlap(m, q)) * vectors - beta * model.couplings.times(vectors)
    if q is None:  # the overlap then changes with m too
        product -= 2 * c / model.n * np.multiply.outer(vectors @ m, m)
    return product


def tap_hessian(model: Ising, beta: float, m: ArrayLike, *, q: float | None = None) -> Array:
    """The matrix of second derivatives of `tap_free_energy`.

    Parameters
    ----------
    model, beta, q
        As for `tap_free_energy`.
    m : array of shape (n,)
        The means, each between -1 and 1.

    Returns
    -------
    array of shape (n, n)
        At a minimum, its inverse approximates the spins' covariance.

    Examples
    --------
    >>> hessian = ig.meanfield.tap_hessian(ig.models.sk(100, rng=0), 0.5, np.zeros(100))
    >>> bool(np.linalg.eigvalsh(hessian).min() > 0)
    True
    """
    m = np.asarray(m, float)
    return np.diag(1 / (1 - m * m)) + _hessian_times(model, beta, m, q, np.eye(model.n))


def require_convex(model: Ising, beta: float, m: Array) -> None:
    """The Hessian must be positive; it is scaled to a unit entropy term, which keeps its signs."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    root = np.sqrt(1 - m * m)

    def times(v: Array) -> Array:
        return v.ravel() + root * _hessian_times(model, beta, m, None, root * v.ravel())

    if model.n < _DENSE_SPINS:
        lowest = np.linalg.eigvalsh(np.array([times(row) for row in np.eye(model.n)]))[0]
    else:
        operator = LinearOperator((model.n,) * 2, times, dtype=float)
        start = np.random.default_rng(0).normal(size=model.n)
        lowest = eigsh(
            operator, 1, which="SA", v0=start, tol=_EIGENVALUE_TOLERANCE, return_eigenvectors=False
        )[0]
    if lowest <= 0:
        raise NotConverged("the TAP free energy is not locally convex at this beta")


def require_stable(model: Ising, beta: float, m: Array) -> None:
    """The de Almeida–Thouless condition, which for SK without a field is beta < 1."""
    if (worst := reaction(model, beta) * np.mean((1 - m * m) ** 2, axis=-1).max()) >= 1:
        raise NotConverged(
            "the model is a spin glass at this beta (beta² times the mean of (1 - m²)² is "
            f"{worst:.3g}), where the TAP free energy has no convex basin to trust"
        )


def require_in_range(model: Ising, beta: float) -> None:
    """What can be told before iterating. Without a field, the means stay at zero."""
    require_mean_field(model)
    if not model.h.any():
        require_stable(model, beta, np.zeros(model.n))


@per_model
def require_mean_field(model: Ising) -> None:
    """Each spin must feel many comparable couplings, and about as strongly as any other spin."""
    squares, n = _row_norms(model) ** 2, model.n
    if not squares.any():
        return
    sites = np.linspace(0, n - 1, min(n, _PROBED_ROWS)).astype(int)
    probes = (sites[:, None] == np.arange(n)).astype(float)
    rows = (model.couplings.times(probes) / model.scale) ** 2
    are_many = np.count_nonzero(rows) / len(rows) >= min((n - 1) / 2, _MANY_COUPLINGS)
    # The participation ratio of a row is the number of its couplings that count.
    participation = np.mean(rows.sum(axis=1) ** 2 / np.maximum((rows**2).sum(axis=1), _TINY))
    are_comparable = participation >= min(n / _SPINS_PER_COMPARABLE, _COMPARABLE_COUPLINGS)
    allowed = _UNEVENNESS + _UNEVENNESS_BY_CHANCE / np.sqrt(max(participation, 1))
    are_even = squares.std() / squares.mean() <= allowed
    if not (are_many and are_comparable and are_even):
        raise InputError(
            "the couplings are not mean-field, that is many, weak and alike for every spin; "
            "method='bp' suits a sparse graph"
        )
