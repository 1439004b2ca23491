"""Estimates of beta, and so of the noise p, from the data."""

import itertools
from collections.abc import Callable

import numpy as np

from ..chains import Chains
from ..core.arguments import Array
from .comparisons import Comparisons, increasing_root
from .draws import Draws
from .problem import Problem

_CLEAR = 10.0  # a gain in log likelihood that chance does not give
_PRECISE = 0.002  # the error in p at which the squares' estimate needs no refining


def from_squares(data: Comparisons) -> float | None:
    """On a ±1 lattice the mean product round a square is (1 - 2p)⁴. None if that is too noisy."""
    if data.shape is None or len(data.sizes[0]) > 1:
        return None
    axes, total, count = [np.sign(axis).astype(np.int8) for axis in data.axes()], 0, 0
    for a, b in itertools.combinations(range(len(axes)), 2):
        sides = []
        for y, along in (axes[a], b), (axes[b], a):
            sides.append(
                (y * np.roll(y, -1, along))[
                    (slice(None),) * along + (slice(None if data.periodic else -1),)
                ]
            )
        squares = sides[0] * sides[1]
        total += int(squares.sum(dtype=np.int64))
        count += int(np.count_nonzero(squares))
    mean = total / max(count, 1)
    if mean <= 0 or np.sqrt((1.01 - mean**2) / count) / (8 * mean**0.75) > _PRECISE:
        return None
    return data.beta((1 - mean**0.25) / 2)


def _betas(data: Comparisons, angles: Array) -> Array:
    """Betas for p = sin²(angle) in a typical comparison; even angles are Jeffreys' prior."""
    sizes, counts = data.sizes
    return np.minimum(
        -np.log(np.tan(angles)) / np.average(sizes, weights=counts + 1e-300), data.certain_beta
    )


def posterior(problem: Problem, log_z: Callable[[float], float]) -> tuple[Array, Array]:
    """Betas and their posterior weights, on a grid that closes in on where the weight is."""
    low, high = 0.0, np.pi / 4
    while True:
        edges = np.linspace(low, high, 25)
        betas = _betas(problem.data, (edges[1:] + edges[:-1]) / 2)
        likelihood = np.array([log_z(beta) - problem.log_normaliser(beta) for beta in betas])
        likely = np.flatnonzero(likelihood > likelihood.max() - 8)
        if len(likely) >= 10 or high - low < 1e-4:
            weights = np.exp(likelihood - likelihood.max())
            return betas, weights / weights.sum()
        low, high = edges[max(likely[0] - 1, 0)], edges[min(likely[-1] + 2, 24)]


def fit(problem: Problem, words: Array) -> float:
    """The mean of Σ y θθ' over samples of the free signs."""
    i, j, y = problem.present
    return float(y @ Draws(problem.expand(words)).products(i, j))


def improved(problem: Problem, words: Array) -> float:
    """One step of expectation maximisation."""
    found = fit(problem, words)
    return increasing_root(
        lambda beta: problem.expected_fit(beta) - found, problem.data.certain_beta
    )


def from_cooling(problem: Problem, rng: np.random.Generator) -> float:
    """A first estimate: the likelihood's slope is the fit less its expectation, so cool and add up.

    Chains that are stuck in domains fit too badly, which errs towards more noise.
    """
    betas = _betas(problem.data, np.linspace(np.pi / 4, 0, 26)[1:-1])
    chains, slopes = Chains(problem.model(betas[0])[0], 64, rng=rng), []
    for beta in betas:
        model, at = problem.model(beta)
        chains.set_model(model)
        chains.sweep(at, int(np.clip(2e5 / (model.n + model.couplings.n_edges), 6, 200)))
        slopes.append(fit(problem, chains.words()) - problem.expected_fit(beta))
    likelihood = np.cumsum(np.diff(betas, prepend=0) * (np.add(slopes, [0, *slopes[:-1]]) / 2))
    return float(betas[np.argmax(likelihood)])


def glass_beta(problem: Problem) -> float:
    """A little past where random signs on a tree of these degrees freeze; 0 if they never do."""
    (i, j, _), (sizes, counts) = problem.present, problem.data.sizes
    degrees = np.bincount(np.append(i, j)).astype(float)
    branching = degrees @ (degrees - 1) / max(degrees.sum(), 1)

    def excess(beta: float) -> float:
        return float(
            branching * np.average(np.tanh(beta * sizes) ** 2, weights=counts + 1e-300) - 1
        )

    return 1.05 * increasing_root(excess, problem.data.certain_beta) if branching > 1.05 else 0.0


def better_exponent(problem: Problem, words: Array) -> float:
    """The power of the sizes that the log odds follow, if the samples clearly reject 1.

    Ratings show it: a 10 is surer than a 1, but far from ten times as sure.
    """
    stride = max(1, len(problem.present[0]) // 2**16)
    i, j, y = (column[::stride] for column in problem.present)
    agreed = np.sign(y) * Draws(problem.expand(words)).products(i, j)
    sizes = np.abs(y) / np.abs(y).mean()

    def likelihood(exponent: float) -> float:
        x = sizes**exponent
        odds = x * increasing_root(lambda c: x @ (np.tanh(c * x) - agreed), 100.0)
        return float(odds @ agreed - np.logaddexp(odds, -odds).sum())

    gains = {exponent: likelihood(exponent) for exponent in (1.0, 0.5, 0.0)}
    best = max(gains, key=gains.__getitem__)
    return best if gains[best] > gains[1.0] + _CLEAR else 1.0
