"""Maximum likelihood: the model whose means, and correlations along its edges, are the data's.

It starts from the pseudo-likelihood's estimate. Where log Z and its gradient are cheap to compute
exactly, L-BFGS maximises it. Elsewhere persistent chains estimate the gradient. Nothing shows that
those have mixed, so `marginals`, which checks itself, then has to confirm that the moments match.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from ..chains import Chains, rows
from ..core.arguments import Array
from ..core.errors import NotConverged
from ..core.execution import checkpoint
from ..core.model import Ising
from ..inference.log_partition import LogPartitionTask
from ..inference.marginals import MarginalsTask
from ..inference.route import is_cheaply_exact, solve
from ..inference.sample import SampleTask
from .metric import Metric
from .missing import Imputation
from .network import Network, edge_keys
from .training import train

# Mismatches and tolerances are in units of the data's own sampling error.
_EXACT_TOLERANCE = 1e-3
_CHECK_TOLERANCE = 0.25  # the standard error of the moments that confirm a fit
_CHECK_SLACK = 3  # such standard errors that a mismatch may have beyond 1
_EXACT_SOLVES = 20  # that must be cheap together; L-BFGS takes a few times as many
_REMEMBERED_STEPS = 30  # by L-BFGS; more than its default, since they cost little beside a solve
_MOST_ROUNDS = 7  # the last has 64 times the sweeps of the first
_LEAST_ROUNDS_WITH_GAPS = 3  # of expectation maximisation; each leaves the missing share to do

_LEAST_CHAINS, _MOST_CHAINS = 1024, 2**16  # between these, one for each row of the data
_SETTLING, _AVERAGED = 60, 100  # steps; the chains' noise is then about a tenth of the data's
_FIRST_SWEEPS = 2
_FIRST_DRAWS = 128  # from the starting model, for the preconditioner
_RATE = 0.25  # of a Newton step, which is stable while the chains lag by a few steps
_LONGEST_MOVE = 0.25  # the standard deviation of a step's change of the states' log probabilities

_DRAWS_PER_ROW = 10  # that show which correlations off the edges are missed
_LEAST_PAIRS = 10  # for their bound, which is then over two standard errors
_DRAWN_AT_ONCE = 2**25  # spins


def maximum_likelihood(
    imputation: Imputation, network: Network, rng: np.random.Generator
) -> tuple[Network, str]:
    """The estimate on the network's edges, and where its gradients came from."""
    first_draws = _draws(network.model(), _FIRST_DRAWS, rng)
    metric = Metric(imputation.table, network, first_draws, rng)
    target = _Target.of(imputation, network)
    is_exact = is_cheaply_exact(_moments_task(network, math.inf), _EXACT_SOLVES, rng)
    least_rounds = _LEAST_ROUNDS_WITH_GAPS if imputation.is_needed else 1
    for number in range(_MOST_ROUNDS):
        if is_exact:
            network = _by_exact_gradients(target, network, metric, rng)
        else:
            network = _by_chains(target, network, metric, _FIRST_SWEEPS * 2**number, rng)
        if imputation.is_needed:
            target = _Target.of(imputation, network)
        if number + 1 >= least_rounds and (mismatch := _mismatch(target, network, rng)) <= 1:
            return network, "exact" if is_exact else "persistent chains"
    raise NotConverged(
        f"the model's means and correlations still miss the data's by {mismatch:.2g} times its "
        "sampling error. Try method='pseudo-likelihood', which needs no samples of the model"
    )


@dataclass(frozen=True)
class _Target:
    """The data's ``moments``: the mean of each spin, and then of the product along each edge."""

    moments: Array
    rows: int

    @classmethod
    def of(cls, imputation: Imputation, network: Network) -> "_Target":
        """Missing entries are averaged over, under the network."""
        draws = imputation.fits_needed(network) if imputation.is_needed else 1
        total = np.zeros(len(network.values))
        for _ in range(draws):
            imputation.draw(network)
            total += imputation.table.moments(*network.ends)
        return cls(total / draws, imputation.table.rows)

    @cached_property
    def errors(self) -> Array:
        """The sampling errors. One row can change a moment by 2 / rows, even if none has."""
        return np.sqrt((1 - self.moments**2) / self.rows + (2 / self.rows) ** 2)

    def gradient(self, network: Network, moments: Array) -> Array:
        """That of the mean log likelihood and the prior, given the network's own moments."""
        i, j = network.ends
        gaps = self.moments - moments
        gaps[network.n :] -= network.centres[j] * gaps[i] + network.centres[i] * gaps[j]
        return gaps - network.prior_precision * network.values / self.rows


def _moments_task(network: Network, tol: float) -> MarginalsTask:
    return MarginalsTask(network.model(), 1.0, tol, np.column_stack(network.ends))


def _mismatch(target: _Target, network: Network, rng: np.random.Generator) -> float:
    """The largest difference of a moment that is surely there, over its sampling error."""
    found = solve(_moments_task(network, _CHECK_TOLERANCE * target.errors.max()), "auto", rng)
    assert found.stderr is not None and found.correlation_stderr is not None
    gaps = np.abs(np.append(found.mean, found.correlation) - target.moments)
    noise = _CHECK_SLACK * np.append(found.stderr, found.correlation_stderr)
    # The prior holds each moment back by as much as this.
    pull = network.prior_precision * np.abs(network.values) / target.rows
    pull[network.n :] += sum(pull[end] for end in network.ends)
    return float(((gaps - noise - pull) / target.errors).max())


def _by_exact_gradients(
    target: _Target, start: Network, metric: Metric, rng: np.random.Generator
) -> Network:
    def moved(move: Array) -> Network:
        return start.at(start.values + metric.change(move))

    def loss(move: Array) -> tuple[float, Array]:
        network = moved(move)
        task = _moments_task(network, math.inf)
        found = solve(task, "exact", rng)
        log_z = solve(LogPartitionTask(task.model, 1.0, math.inf), "exact", rng).value
        likelihood = np.append(network.fields, network.couplings) @ target.moments - log_z
        prior = network.prior_precision @ network.values**2 / (2 * target.rows)
        gradient = target.gradient(network, np.append(found.mean, found.correlation))
        return prior - likelihood, -metric.gradient(gradient)

    tolerance = _EXACT_TOLERANCE / math.sqrt(target.rows)
    options = {"gtol": tolerance, "ftol": 0, "maxcor": _REMEMBERED_STEPS}
    origin = np.zeros(len(start.values))
    best = optimize.minimize(loss, origin, jac=True, method="L-BFGS-B", options=options)
    return moved(best.x)


def _by_chains(
    target: _Target, start: Network, metric: Metric, sweeps: int, rng: np.random.Generator
) -> Network:
    n_chains = min(max(target.rows, _LEAST_CHAINS), _MOST_CHAINS)
    averaged = _AVERAGED * math.ceil(target.rows / n_chains)
    model = start.model()
    chains = Chains(model, n_chains, initial=_draws(model, n_chains, rng), rng=rng)
    learner = _MomentMatching(target, start, metric, sweeps)
    return start.at(train(learner, start.values, chains, _SETTLING + averaged, averaged))


def _draws(model: Ising, size: int, rng: np.random.Generator) -> Array:
    return solve(SampleTask(model, 1.0, size), "auto", rng).spins


@dataclass(frozen=True)
class _MomentMatching:
    """A `Learner` that takes damped Newton steps."""

    target: _Target
    network: Network
    metric: Metric
    sweeps: int

    def model(self, values: Array) -> Ising:
        return self.network.at(values).model()

    def step(self, values: Array, chains: Chains, progress: float) -> Array:
        chains.flip_blocks(1.0)  # polarised data has two modes, between which sweeps never pass
        moments = chains.moments(1.0, self.sweeps, *self.network.ends)
        gradient = self.target.gradient(self.network.at(values), moments)
        move = _RATE * self.metric.gradient(gradient)
        change = self.metric.change(move)
        # The move's length among the data; and among the chains, which may be in another mode.
        states = rows.unpack(chains.by_chain()[:_LEAST_CHAINS], self.network.n)
        lengths = np.linalg.norm(move), self.model(change).interaction(states).std()
        return change / max(1, *np.divide(lengths, _LONGEST_MOVE))


def missed_pairs(imputation: Imputation, network: Network, rng: np.random.Generator) -> Array:
    """The keys of pairs whose correlation the model misses, the worst for each spin.

    The bound is about the largest deviation that chance alone gives among so many pairs.
    """
    table, n, model = imputation.table, network.n, network.model()
    size = min(max(_DRAWS_PER_ROW * table.rows, _LEAST_CHAINS), _DRAWN_AT_ONCE // n)
    calls = math.ceil(_DRAWS_PER_ROW * table.rows / size)
    of_data = _correlations(table.spins.T)
    of_model = sum(_correlations(_draws(model, size, rng)) for _ in range(calls)) / calls
    of_one_row = 1 - of_data**2 + 4 / table.rows  # as in `_Target.errors`
    variances = of_one_row * (1 / table.rows + 1 / (calls * size))
    z = np.abs(of_data - of_model) / np.sqrt(variances)
    z[network.ends] = z[network.ends[::-1]] = 0
    z[np.abs(network.centres) == 1] = 0  # constant columns
    spins, worst = np.arange(n), z.argmax(axis=1)
    n_pairs = max(n * (n - 1) / 2, _LEAST_PAIRS)
    is_missed = z[spins, worst] ** 2 > 2 * math.log(n_pairs)
    return edge_keys(n, spins[is_missed], worst[is_missed])


def _correlations(spins: Array) -> Array:
    checkpoint()
    x = spins.astype(np.float32)
    return x.T @ x / len(x)
