"""Random-scan Glauber dynamics of a small model, as a sparse matrix on all its states.

A function of the state is a vector over `states`, in their order.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..core.arguments import Array, count, real, real_array
from ..core.errors import InputError
from ..core.model import Ising, checked_model
from .enumeration import all_states

MAX_SPINS = 20
_DENSE_STATES = 256  # up to here, a full eigendecomposition beats Lanczos' method
Function = ArrayLike | Callable[[Array], ArrayLike]


def states(model: Ising) -> Array:
    """All states of a small model, in the order that the other functions here use.

    Parameters
    ----------
    model : Ising
        A model of 1 to 20 spins, none of them fixed.

    Returns
    -------
    array of shape (2**n, n)
        One state in each row. Spin k is +1 if bit k of the row's number is set.

    Raises
    ------
    InputError
        If the model is larger, or has fixed spins.

    Examples
    --------
    >>> ig.mixing.states(ig.Ising([[0, 1], [1, 0]])).tolist()
    [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]]
    """
    if not 0 < checked_model(model).n <= MAX_SPINS or model.pinned.any():
        raise InputError(
            f"mixing analysis takes 1 to {MAX_SPINS} free spins, not {model.n}; "
            "see autocorrelation_time"
        )
    return all_states(model.n)


def gibbs_law(model: Ising, beta: float) -> Array:
    """The Boltzmann probability of every state.

    Parameters
    ----------
    model : Ising
        A model of up to 20 spins.
    beta : float
        The inverse temperature.

    Returns
    -------
    array of shape (2**n,)
        In the order of `states`.

    Examples
    --------
    >>> ig.mixing.gibbs_law(ig.Ising([[0, 1], [1, 0]]), 1.0).round(2)
    array([0.44, 0.06, 0.06, 0.44])
    """
    energies = model.interaction(states(model))
    weights = np.exp(-real(beta, "beta", least=0) * (energies - energies.min()))
    return weights / weights.sum()


def glauber_matrix(model: Ising, beta: float) -> sparse.csr_array:
    """The transition matrix of one heat-bath update, at a site that is chosen at random.

    Parameters
    ----------
    model : Ising
        A model of up to 20 spins.
    beta : float
        The inverse temperature.

    Returns
    -------
    scipy.sparse.csr_array of shape (2**n, 2**n)
        ``P[a, b]`` is the probability of going from row a of `states` to row b.

    Examples
    --------
    >>> ig.mixing.glauber_matrix(ig.Ising([[0, 1], [1, 0]]), 0.0).toarray()[0]
    array([0.5 , 0.25, 0.25, 0.  ])
    """
    x, n = states(model), model.n
    log_odds = 2 * real(beta, "beta", least=0) * x * model.local_fields(x)  # of staying
    flips = np.exp(-np.logaddexp(0, log_odds)) / n
    targets = np.arange(len(x))[:, None] ^ np.append(1 << np.arange(n), 0)
    chances = np.column_stack([flips, 1 - flips.sum(axis=1)])
    bounds = np.arange(len(x) + 1) * (n + 1)
    return sparse.csr_array((chances.ravel(), targets.ravel(), bounds))


def spectral_gap(model: Ising, beta: float) -> float:
    """One minus the second largest eigenvalue of `glauber_matrix`.

    Parameters
    ----------
    model : Ising
        A model of up to 20 spins.
    beta : float
        The inverse temperature.

    Returns
    -------
    float
        Its inverse is the relaxation time, in updates of single spins.

    Examples
    --------
    >>> round(ig.mixing.spectral_gap(ig.models.sk(4, rng=0), 0.0), 6)
    0.25
    """
    from scipy.sparse.linalg import LinearOperator, eigsh

    P, root = glauber_matrix(model, beta), np.sqrt(gibbs_law(model, beta))
    moves = P - sparse.diags_array(P.diagonal())
    symmetric = moves.multiply(moves.T).sqrt() + sparse.diags_array(P.diagonal())
    if len(root) <= _DENSE_STATES:
        return float(1 - np.linalg.eigvalsh(symmetric.toarray())[-2])
    deflated = LinearOperator(P.shape, lambda v: symmetric @ v - root * (root @ v), dtype=float)
    start = np.random.default_rng(0).normal(size=len(root))
    (second,) = eigsh(deflated, 1, which="LA", v0=start, return_eigenvectors=False)
    return float(1 - second)


def _values(model: Ising, f: Function) -> Array:
    values = real_array(f(states(model)) if callable(f) else f, "f")
    if values.shape != (2**model.n,):
        raise InputError(
            f"f has shape {values.shape}; it needs a value for each of {2**model.n} states"
        )
    return values


def dirichlet_form(model: Ising, beta: float, f: Function) -> float:
    """How much a function of the state varies under one Glauber update.

    Parameters
    ----------
    model : Ising
        A model of up to 20 spins.
    beta : float
        The inverse temperature.
    f : array of shape (2**n,), or callable
        A value for each of `states`, or a function that takes that matrix and gives them.

    Returns
    -------
    float
        The expected variance of f given all spins but one, averaged over that spin.

    Examples
    --------
    >>> ig.mixing.dirichlet_form(ig.models.sk(4, rng=0), 0.0, lambda x: x[:, 0])
    0.25
    """
    values, P = _values(model, f), glauber_matrix(model, beta).tocoo()
    flows = gibbs_law(model, beta)[P.row] * P.data
    changes = values[P.row] - values[P.col]
    return float(flows @ changes**2 / 2)


def weak_poincare_constant(model: Ising, beta: float, f: Function, epsilon: float) -> float:
    """The least constant with which one function satisfies a weak Poincaré inequality.

    Parameters
    ----------
    model, beta, f
        As for `dirichlet_form`.
    epsilon : float
        The slack. With 0, it is the ordinary Poincaré inequality.

    Returns
    -------
    float
        The least C for which ``Var f <= C * dirichlet_form(f) + epsilon * (max f - min f)**2``.

    Examples
    --------
    >>> model = ig.models.sk(4, rng=0)
    >>> ig.mixing.weak_poincare_constant(model, 0.0, lambda x: x[:, 0], epsilon=0.0)
    4.0
    """
    values, law = _values(model, f), gibbs_law(model, beta)
    variance, oscillation = law @ (values - law @ values) ** 2, np.ptp(values)
    excess = variance - real(epsilon, "epsilon", least=0) * oscillation**2
    if excess <= 0 or not oscillation:
        return 0.0
    return float(excess / dirichlet_form(model, beta, values))


def stage_betas(n: int, beta: float) -> Array:
    """Algorithm 1's schedule, beta_0 = 0 to beta_L = beta, with L = ceil(beta n)."""
    # A product such as 0.28 * 25 must not gain a stage by rounding.
    return np.linspace(0, beta, math.ceil(beta * n * (1 - 1e-15)) + 1)


def annealing_law(model: Ising, beta: float, updates: int) -> Array:
    """The exact distribution of the samples that `GlauberAnnealing` draws.

    Parameters
    ----------
    model : Ising
        A model of up to 20 spins.
    beta : float
        The last inverse temperature, which is reached from 0 in ``ceil(beta * n)`` equal stages.
    updates : int
        The number of single-spin updates in each stage.

    Returns
    -------
    array of shape (2**n,)
        The probability of each of `states`.

    Examples
    --------
    >>> ig.mixing.annealing_law(ig.Ising([[0, 1], [1, 0]]), 1.0, updates=10).round(2)
    array([0.44, 0.06, 0.06, 0.44])
    """
    law = gibbs_law(model, 0.0)
    for stage in stage_betas(model.n, real(beta, "beta", least=0))[1:]:
        P = glauber_matrix(model, stage).T.tocsr()
        for _ in range(count(updates, "updates", least=0)):
            law = P @ law
    return law


def annealing_distance(model: Ising, beta: float, updates: int) -> float:
    """How far the samples of `GlauberAnnealing` are from the Boltzmann distribution.

    Parameters
    ----------
    model, beta, updates
        As for `annealing_law`.

    Returns
    -------
    float
        The total-variation distance between `annealing_law` and `gibbs_law`, from 0 to 1.

    Examples
    --------
    >>> ig.mixing.annealing_distance(ig.models.sk(6, rng=0), 0.5, updates=100) < 1e-3
    True
    """
    return float(np.abs(annealing_law(model, beta, updates) - gibbs_law(model, beta)).sum() / 2)


def annealing_bound(model: Ising, beta: float, updates: ArrayLike) -> Array:
    """An upper bound on `annealing_distance`, from each stage's spectral gap.

    This is Lemma 6.7 of the SK paper with delta = 0, and with the true gap of each stage and the
    true ratio of its probabilities to those of the stage before.

    Parameters
    ----------
    model, beta
        As for `annealing_law`.
    updates : int or array
        The number of single-spin updates in each stage, or several such numbers.

    Returns
    -------
    float or array
        The bound, in the shape of ``updates``.

    Examples
    --------
    >>> model = ig.models.sk(6, rng=0)
    >>> bound = ig.mixing.annealing_bound(model, 0.5, updates=20)
    >>> bool(ig.mixing.annealing_distance(model, 0.5, updates=20) < bound)
    True
    """
    betas = stage_betas(model.n, real(beta, "beta", least=0))
    bound = np.zeros(np.shape(updates))
    for before, stage in pairwise(betas):
        warmness = (gibbs_law(model, before) / gibbs_law(model, stage)).max()
        decay = np.exp(-np.multiply(updates, spectral_gap(model, stage)))
        bound += np.sqrt(decay * max(warmness - 1, 0)) / 2
    return bound[()]
