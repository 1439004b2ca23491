"""Estimates of the simple model's beta, and so of the chance p that a comparison is wrong.

Only the cycles of the graph say anything of p. The log likelihood of beta is the posterior's log Z,
less the sum of ``log 2 cosh(beta y)``, and its slope is the posterior mean of the *fit*
``Σ y x x'``, less the fit that this beta would give on average (Iba 1999). Each estimate here gets
one of the two in the way that suits the graph.
"""

import itertools
from typing import NamedTuple

import numpy as np

from ...chains import Chains, least_chains
from ...core.arguments import Array
from ...core.execution import current_job
from ...inference.log_partition import LogPartitionTask
from ...inference.route import is_cheaply_exact, solve
from ..comparisons import Comparisons, increasing_root
from ..draws import Draws, signs_of
from ..posterior import tree_like
from ..problem import Problem
from .model import CLEAR, Noise

PRECISE = 0.003
"""An error of p that changes no sign, and no confidence by more than the draws' own noise."""

_GRID = 24  # betas at which the likelihood is taken together
_RESOLVED = 10  # of them must be likely; otherwise the grid closes in
_FINEST = 1e-4  # span of the grid, as an angle
_EXACT_SOLVES = 3 * _GRID  # that an estimate usually takes
_COOLING_UPDATES, _COOLING_SWEEPS = 2e5, (6, 200)  # at each beta: of sites and edges; and bounds
_STANDARD_ERRORS = 3.0  # that are taken off a likelihood, since the best of the grid is chosen
PAST_GLASS = 1.05  # just cold enough for messages to grow, whatever the data are
_CLEAR_ORDER = CLEAR / 2  # noise seldom lets messages settle at all, so less is needed
_MOST_ITERATIONS = 400  # messages that have not settled by then belong to a glass
_ITERATIONS_PER_UPDATE = 3  # of beta, which costs as much as an iteration
_SETTLED_RATE = PRECISE / 30  # a step of expectation maximisation may be that much too short


class BetaPosterior(NamedTuple):
    """A posterior of beta: rising ``betas``, with ``weights`` that add up to 1."""

    betas: Array
    weights: Array

    def moments(self, data: Comparisons) -> tuple[float, float]:
        """The mean of p, and its standard deviation."""
        rates = np.array([data.noise(beta) for beta in self.betas])
        mean = float(self.weights @ rates)
        return mean, float(np.sqrt(self.weights @ (rates - mean) ** 2))

    def quantiles(self, count: int) -> list[float]:
        """That many equally likely betas."""
        below = self.weights.cumsum() - self.weights / 2
        return np.interp((np.arange(count) + 0.5) / count, below, self.betas).tolist()


def from_squares(data: Comparisons) -> tuple[float, float] | None:
    """Beta and the error of p, if the squares of a ±1 lattice give them precisely.

    The mean product round a square is ``(1 - 2p)⁴``, whatever the hidden signs are.
    """
    if data.shape is None or len(data.sizes.values) > 1:
        return None
    axes = [signs_of(axis) * (axis != 0) for axis in data.axes()]
    total = count = places = 0
    for a, b in itertools.combinations(range(len(axes)), 2):
        squares = _opposite_sides(axes[a], b, data) * _opposite_sides(axes[b], a, data)
        total += int(squares.sum(dtype=np.int64))
        count += int(np.count_nonzero(squares))
        places += squares.size
    if total <= 0:
        return None
    bias = (total / count) ** 0.25
    # A square shares each edge with 2d - 3 others, whose three further edges must be present too.
    overlapping = 4 * (2 * len(axes) - 3) * (count / places) ** 0.75
    variance = 1 - bias**8 + overlapping * (bias**6 - bias**8) + 1 / count
    stderr = float(np.sqrt(variance / count) / (8 * bias**3))
    return (data.beta((1 - bias) / 2), stderr) if stderr <= PRECISE else None


def _opposite_sides(y: Array, across: int, data: Comparisons) -> Array:
    """The product of each edge and the parallel one that follows it along the axis ``across``."""
    products = y * np.roll(y, -1, across)
    return products if data.periodic else np.delete(products, -1, across)


def _betas_between(data: Comparisons, bounds: Array) -> Array:
    """A beta for the angle midway between each two bounds.

    A typical comparison is then wrong with the chance sin²(angle). Even angles are Jeffreys' prior.
    """
    angles = (bounds[1:] + bounds[:-1]) / 2
    return np.minimum(-np.log(np.tan(angles)) / data.sizes.mean, data.certain_beta)


def _log_normaliser(data: Comparisons, beta: float) -> float:
    """The sum of ``log 2 cosh(beta y)``."""
    sizes, counts = data.sizes
    return float(counts @ np.logaddexp(beta * sizes, -beta * sizes))


def _expected_fit(data: Comparisons, beta: float) -> float:
    sizes, counts = data.sizes
    return float(counts @ (sizes * np.tanh(beta * sizes)))


def _beta_of_fit(data: Comparisons, fit: float) -> float:
    return increasing_root(lambda beta: _expected_fit(data, beta) - fit, data.certain_beta)


def exactly(problem: Problem, rng: np.random.Generator) -> BetaPosterior | None:
    """The exact posterior of beta, on a grid that closes in on it; None if that is not cheap."""
    data = problem.data

    def task(beta: float) -> LogPartitionTask:
        return LogPartitionTask(*problem.model(Noise.simple(beta)))

    if not is_cheaply_exact(task(1.0), _EXACT_SOLVES, rng):
        return None
    high, low = np.pi / 4, 0.0
    while True:
        bounds = np.linspace(high, low, _GRID + 1)
        betas = _betas_between(data, bounds).tolist()
        log_z = [solve(task(beta), "exact", rng).value for beta in betas]
        likelihood = np.subtract(log_z, [_log_normaliser(data, beta) for beta in betas])
        likely = np.flatnonzero(likelihood > likelihood.max() - CLEAR)
        if len(likely) >= _RESOLVED or high - low < _FINEST:
            return _posterior(np.array(betas), likelihood)
        high, low = bounds[max(likely[0] - 1, 0)], bounds[min(likely[-1] + 2, _GRID)]


def _posterior(betas: Array, log_likelihood: Array) -> BetaPosterior:
    weights = np.exp(log_likelihood - log_likelihood.max())
    return BetaPosterior(betas, weights / weights.sum())


def by_cooling(problem: Problem, rng: np.random.Generator) -> tuple[BetaPosterior, bool]:
    """A rough posterior of beta, and whether it rules out pure noise.

    Chains are cooled, and the likelihood's slope is added up on the way: thermodynamic integration.
    Chains that are stuck in domains fit too badly, which errs towards more noise.
    """
    data = problem.data
    i, j, y, *_ = problem.verdicts
    betas = _betas_between(data, np.linspace(np.pi / 4, 0, _GRID + 1))
    model, _ = problem.model(Noise.simple(float(betas[0])))
    chains = Chains(model, least_chains(model), rng=rng)
    sweeps = int(np.clip(_COOLING_UPDATES / (data.n + len(y)), *_COOLING_SWEEPS))
    current_job().begin("estimating the noise", 0)
    fits = []
    for beta in betas.tolist():
        model, at = problem.model(Noise.simple(beta))
        chains.set_model(model)
        chains.sweep(at, sweeps)
        fit = problem.expand(Draws(chains.by_site())).sums(i, j, y)
        fits.append(fit - _expected_fit(data, beta))
    slopes, steps = np.mean(fits, axis=1), np.diff(betas, prepend=0)
    likelihood = np.cumsum(steps * (slopes + np.append(0, slopes[:-1])) / 2)
    errors = np.sqrt(np.cumsum(steps**2 * np.var(fits, axis=1) / chains.n_chains))
    least_gain = np.max(likelihood - _STANDARD_ERRORS * errors)
    if least_gain > CLEAR:
        return _posterior(betas, likelihood), True
    # Differences within the chains' noise are not to be believed.
    ceiling = likelihood.max() - _STANDARD_ERRORS * errors[np.argmax(likelihood)]
    return _posterior(betas, np.minimum(likelihood, max(ceiling, 0.0))), False


def branching(problem: Problem) -> float:
    """The mean number of further comparisons at the end of one."""
    degrees = np.bincount(np.append(problem.verdicts.i, problem.verdicts.j)).astype(float)
    return float(degrees @ (degrees - 1) / max(degrees.sum(), 1))


def glass_beta(problem: Problem) -> float:
    """A little past where random signs on a tree of these degrees freeze; 0 if they never do."""
    data, onward = problem.data, branching(problem)
    if onward <= PAST_GLASS:
        return 0.0

    def excess(beta: float) -> float:
        return onward * data.sizes.average(np.tanh(beta * data.sizes.values) ** 2) - 1

    return PAST_GLASS * increasing_root(excess, data.certain_beta)


def by_propagation(problem: Problem, rng: np.random.Generator) -> float | None:
    """Expectation maximisation with belief propagation; None if it finds no order.

    On a tree-like graph the likelihood is flat until order sets in, so the search starts colder
    than that (Decelle et al. 2011).
    """
    data, model = problem.data, problem.unweighted
    beta = glass_beta(problem)
    if not beta or not model.couplings.n_edges:
        return None
    messages, w = tree_like.seeded(model, beta, rng), model.edges[2]
    for done in range(1, _MOST_ITERATIONS + 1):
        is_settled = tree_like.step(messages)
        if is_settled or done % _ITERATIONS_PER_UPDATE == 0:
            before, beta = beta, _beta_of_fit(data, float(w @ messages.edge_products()))
            messages.set_beta(beta, model.h)
            if is_settled and abs(data.noise(beta) - data.noise(before)) < _SETTLED_RATE:
                break
    else:
        return None
    pure_noise = data.n * np.log(2) - _log_normaliser(data, 0.0)
    gain = messages.fixed_point(done).log_z - _log_normaliser(data, beta) - pure_noise
    return beta if gain > _CLEAR_ORDER else None
