"""The one annealing loop.

Runs of one chain are annealed importance sampling (Neal 2001). Runs of many chains, resampled after
each stage, are population annealing (Hukushima and Iba 2003).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..chains import Chains
from ..chains.dynamics import CollapsedDynamics, Dynamics, dynamics_for
from ..core import weights
from ..core.arguments import Array
from ..core.model import Ising
from ..core.task import Need
from .runs import Runs, WeightedStates, places_of
from .schedule import Schedule, StageStatistics, ThermodynamicLength

Visit = Callable[[Dynamics, float], Array]
"""Sweeps on at a beta of the need, and returns the states to keep, as ``[run, k]``."""

_CURVE_POINTS = 48
_TRUST_IN_CONTROLS = 0.92  # of the noise that they seem to remove; no stage may look free of it
_HASTY_RUNS, _HASTY_SWEEPS = 4, 2  # the fewest that give every task something to estimate from


class Passage(NamedTuple):
    """For each chain, what a stretch of annealing gave.

    The control variate is the integral over beta of the weighted residual. It has mean zero however
    far the chains lag, and follows the noise in the weights.
    """

    log_weights: Array
    energy: Array
    control: Array
    unweighted_control: Array


def weigh(
    dynamics: Dynamics, start: float, betas: Array, energy: Array, earlier: Array | None = None
) -> Passage:
    """Move from ``start`` through ``betas``, weighing each step with the energy before it.

    ``earlier`` holds the chains' log weights so far, if the control variate is wanted.
    """
    all_steps, done = np.diff(betas, prepend=start), 0
    log_weights, control, unweighted = np.zeros((3, len(energy)))
    for recorded in dynamics.stretches(betas, 1.0, record=1 if earlier is None else 2):
        steps, energies = all_steps[done : done + len(recorded)], recorded[:, 0]
        if earlier is not None:
            residuals = recorded[:, 1]
            work = np.cumsum(steps[:, None] * np.vstack([energy, energies[:-1]]), axis=0)
            relative_weights = len(energy) * weights.normalised(earlier + log_weights - work)
            control += steps @ (relative_weights * residuals)
            unweighted += steps @ residuals
        log_weights -= steps[0] * energy + steps[1:] @ energies[:-1]
        energy = energies[-1]
        done += len(recorded)
    return Passage(log_weights, energy, control, unweighted)


class _Annealer:
    """Runs of ``size`` chains each, on their way from beta = 0."""

    def __init__(self, chains: Chains, need: Need, size: int, rng: np.random.Generator) -> None:
        self.chains, self.size, self.rng = chains, size, rng
        self._target = float(need.betas[-1])
        self.dynamics = dynamics_for(chains, need.betas)
        self.is_collapsed = isinstance(self.dynamics, CollapsedDynamics)
        self.energy = self.dynamics.last_energies(np.zeros(1))
        n_runs = chains.n_chains // size
        self.log_z = np.full(n_runs, chains.model.n * np.log(2))
        self.mean_energy = np.zeros(n_runs)
        for_log_z = size == 1 and not need.states and not self.is_collapsed
        self.controls = np.zeros((n_runs, 2)) if for_log_z and chains.has_residuals else None

    def cool(self, start: float, end: float, sweeps: int, measures: bool) -> tuple[float, ...]:
        """Make one stage; returns its `StageStatistics`. It ``measures`` the mean energy."""
        betas = np.linspace(start, end, sweeps + 1)[1:]
        earlier = None if self.controls is None else self.log_z
        passage = weigh(self.dynamics, start, betas, self.energy, earlier)
        log_weights = passage.log_weights.reshape(-1, self.size)
        shares = weights.normalised(log_weights)
        self.log_z = self.log_z + weights.log_mean_exp(log_weights)
        self.energy = passage.energy
        if measures:
            plain = self.chains.anneal([end])[0] if self.is_collapsed else self.energy
            self.mean_energy = (shares * plain.reshape(shares.shape)).sum(axis=1)
        if self.size > 1:
            parents = weights.resampled(shares, self.rng)
            self.chains.resample(parents)
            self.energy = self.energy[parents]
        unexplained = 1.0
        if self.controls is not None:
            # Two variates, since the best multiple of the residual grows along the way.
            self.controls += np.outer(passage.control, [1, (end / (self._target or 1)) ** 2])
            explained = _squared_correlation(passage.log_weights, passage.unweighted_control)
            unexplained -= _TRUST_IN_CONTROLS * explained
        energy = self.energy / self.chains.model.scale
        return energy.mean(), self._variance(energy), self._variance(log_weights), unexplained

    def _variance(self, values: Array) -> float:
        """Within a population, or across single chains."""
        groups = values.reshape(-1, self.size if self.size > 1 else values.size)
        return float(groups.var(axis=1).mean())


def _squared_correlation(a: Array, b: Array) -> float:
    (variance_a, covariance), (_, variance_b) = np.cov(a, b)
    return float(covariance**2 / (variance_a * variance_b)) if covariance else 0.0


def anneal(
    model: Ising,
    need: Need,
    schedule: Schedule,
    shape: tuple[int, int],
    rng: np.random.Generator,
    visit: Visit,
) -> Runs[StageStatistics]:
    """Anneal ``shape = (runs, chains in a run)`` from beta = 0 through the betas of the need."""
    n_runs, size = shape
    annealer = _Annealer(Chains(model, n_runs * size, rng=rng), need, size, rng)
    chains, last = annealer.chains, len(schedule.stage_sweeps) - 1
    stops = set(places_of(need.betas, schedule.betas[1:]))
    on_curve = stops | {last}
    if not need.states and not annealer.is_collapsed:
        on_curve |= set(np.linspace(0, last, _CURVE_POINTS).astype(int))
    curve = [(0.0, annealer.log_z, annealer.mean_energy)]
    states, statistics = [], []
    for stage, sweeps in enumerate(schedule.stage_sweeps):
        start, beta = schedule.betas[stage : stage + 2]
        statistics.append(annealer.cool(start, beta, sweeps, measures=stage in on_curve))
        if stage in on_curve:
            curve.append((beta, annealer.log_z, annealer.mean_energy))
        if stage in stops:
            states.append(WeightedStates(visit(annealer.dynamics, beta), annealer.log_z))
            if stage < last:  # the visit has moved the chains
                annealer.energy = chains.anneal([beta])[0]
    betas, log_z, energy = map(np.array, zip(*curve, strict=True))
    return Runs(
        betas=betas,
        log_z=log_z.T,
        energy=energy.T,
        states=states,
        cost=chains.cost,
        records=[StageStatistics(*np.transpose(statistics))],
        controls=annealer.controls,
    )


def hasty_runs(model: Ising, need: Need, rng: np.random.Generator) -> Runs[StageStatistics]:
    """A few short runs, far from equilibrium."""
    length = ThermodynamicLength.guess(model, need.betas[-1])
    schedule = Schedule.design(length, need.betas, 1, _HASTY_SWEEPS)

    def visit(dynamics: Dynamics, beta: float) -> Array:
        return dynamics.chains.by_chain()[:, None]

    return anneal(model, need, schedule, (_HASTY_RUNS, 1), rng, visit)
