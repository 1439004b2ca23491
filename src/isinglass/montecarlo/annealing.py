"""Independent annealed chains: annealed importance sampling (Neal 2001).

log Z comes from the chains' importance weights. Their states need no weights once the chains are
seen to decorrelate at the target, and each chain then gives several, a *gap* of sweeps apart.
For log Z of a dense paramagnet, the first round is only a pilot for `integration`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..chains import Chains, least_chains, sweep_cost
from ..chains.dynamics import Dynamics, mixes_by_clusters, step_cost
from ..chains.layout import LANES, round_up
from ..core.arguments import Array, count
from ..core.model import Ising
from ..core.task import Need
from ..search.cooling import LowState, cooling, lowest_chain
from . import integration, loop
from .chain_plan import ChainMethod, ChainPlan
from .decorrelation import Watch
from .runs import Plan, Review, Runs, WeightedStates
from .schedule import Schedule, StageStatistics, ThermodynamicLength

# The variance of the log weights, which falls as 1 / sweeps.
_TRUSTED_VARIANCE = 1.0  # past it, a few runs carry the estimate, and its error is unreliable
_AIMED_VARIANCE = 0.3  # a short run understates it by correlations that it had no time to feel
_AIMED_VARIANCE_ON_GPU = 0.7  # where runs are many, and long ones are dear
_PREDICTIVE_VARIANCE = 19.2  # past it, the 1 / sweeps law says little, so grow with caution
_CAUTIOUS_VARIANCE = 16.0  # what a round then aims at
_FIRST_VARIANCE = 32.0  # a first round far below this is taken to be on its way
_LEFT_BY_CONTROLS = 0.4
_LEAST_GROWTH, _MOST_GROWTH = 2, 8  # of the sweeps, from one round to the next
_LEAST_GAIN = 1.5  # the fall of the variance from one round to the next that counts as progress
_MOST_LAG = 6  # variance × sweeps / length² is about 1 for chains that keep up with the schedule
_SHORTEST_LENGTH = 8

# When thermodynamic integration takes over.
_LEAST_INTEGRATED_SPINS = 128  # below it, Python's share of a measurement outweighs the gain
_LEAST_INTEGRATED_SWEEPS = 256  # of 64 chains; below it, the nodes' burn-in does
_GAIN_BY_INTEGRATION = 3

# The number of runs.
_FREE_COST = 2e7  # is spent in any case, since more chains see rarer modes
_MOST_FREE_RUNS = 1024
_WEIGHTED_RUNS = 1024  # the fewest whose weights are trusted if the chains do not decorrelate
_NOISE_MARGIN = 0.9  # start with fewer runs than predicted, since topping up wastes nothing
_CHECK_SWEEPS = 64  # what the checks cost a chain
_MOST_STAGES, _LEAST_STAGE_SWEEPS = 64, 4
_MOST_SWEEPS = 2.0**60

# The gap, and the states that a chain gives.
_FIRST_GAP, _MOST_FREE_GAP = 4, 32
_FIRST_LONGEST_GAP, _LONGEST_GAP = 256, 2**30
_GAP_GROWTH = 1.5
_GAIN_BY_FEW = 6  # so that a few chains which find no fault add little to the cost
_FAILURES = 3  # of those few; the first may be mere drift, and another a false alarm
_BURN_IN_GAPS = 3  # about as many as come before the first state that is kept
_RESOLVED_STATES = 1000  # can resolve what one gap leaves of the start; each gap gains a decade
_MOST_STATES_PER_RUN = 16
_FRESH_RUNS_COST = 10 * _FREE_COST  # up to this, separate runs are worth more than spaced states


@dataclass(frozen=True)
class Annealing(ChainMethod):
    """Settings for ``method="annealing"``: annealed importance sampling.

    Independent chains are cooled from beta = 0. It suits models whose chains still mix at the
    target temperature, and does more work until its checks pass.

    Parameters
    ----------
    sweeps : int, default 64
        The length of the first schedule. Later ones choose their own length.

    Examples
    --------
    >>> ig.log_partition(ig.models.sk(12, rng=0), method=ig.Annealing(sweeps=128), rng=0).method
    'annealing'
    """

    sweeps: int = 64
    name: ClassVar[str] = "annealing"

    def __post_init__(self) -> None:
        count(self.sweeps, "sweeps")

    def plan(self, model: Ising, need: Need) -> AnnealingPlan:
        length = ThermodynamicLength.guess(model, need.betas[-1])
        plan = _design(model, need, length, self.sweeps, _FIRST_LONGEST_GAP)
        return replace(plan, is_pilot=True)

    def first_search_cost(self, model: Ising) -> float:
        n_chains = least_chains(model)
        return self.sweeps * n_chains * sweep_cost(model, n_chains)

    def search(self, model: Ising, cost: float, rng: np.random.Generator) -> LowState:
        """Simulated annealing by Metropolis' rule, from random states."""
        betas = cooling(model, round(self.sweeps * cost / self.first_search_cost(model)))
        chains = Chains(model, least_chains(model), rng=rng, metropolis=True)
        chains.follow(betas[:-1])
        return lowest_chain(chains, chains.anneal(betas[-1:])[0])


class Batch(NamedTuple):
    stages: StageStatistics
    gap: float
    """Over which the chains decorrelated at every beta of the need; infinite if they did not."""


@dataclass(frozen=True)
class AnnealingPlan(ChainPlan[Batch]):
    need: Need
    schedule: Schedule
    n_runs: int
    states_per_run: int
    gap: int
    longest_gap: int
    trusts_weights: bool = False
    """Whether there are runs enough for the weights alone to give the modes their shares."""
    earlier_variance: float = _FIRST_VARIANCE
    is_pilot: bool = False

    @property
    def chains_per_run(self) -> int:
        return 1

    @property
    def sweeps(self) -> int:
        gaps = len(self.need.betas) * (self.states_per_run + _BURN_IN_GAPS)
        return self.schedule.sweeps + gaps * self.gap

    def execute(self, model: Ising, n_runs: int, rng: np.random.Generator) -> Runs[Batch]:
        gaps: list[float] = []

        def visit(dynamics: Dynamics, beta: float) -> Array:
            gap, states = self._decorrelate(dynamics, beta, rng)
            gaps.append(gap)
            return np.stack(states, axis=1)

        runs = loop.anneal(model, self.need, self.schedule, (n_runs, 1), rng, visit)
        return runs.with_record(Batch(runs.records[0], max(gaps)))

    def _decorrelate(
        self, dynamics: Dynamics, beta: float, rng: np.random.Generator
    ) -> tuple[float, list[Array]]:
        """Lengthen the gap until the chains decorrelate over it; returns it, and their states."""
        gap, longest = self.gap, self.longest_gap
        if not self.trusts_weights:
            longest = max(longest, int(dynamics.mixing_sweeps))
        decades = math.log10(max(self.need.states / _RESOLVED_STATES, 1))
        n_gaps = 1 + math.ceil(round(decades, 2)) + max(self.states_per_run, 1)
        watch = Watch(dynamics, beta, symmetrises=bool(self.states_per_run))
        may_try_few = _few_are_cheaper(dynamics.chains)
        while True:
            states, is_correlated = watch.over(gap, n_gaps)
            is_hopeless = gap >= longest
            if is_correlated and may_try_few and _MOST_FREE_GAP <= gap < longest:
                few = Watch.of_copies(dynamics.chains.model, states[-1], beta, self.need.betas, rng)
                is_hopeless = all(few.over(longest, 1)[1] for _ in range(_FAILURES))
                may_try_few = False
            if not is_correlated or is_hopeless:
                padded = states[-1:] * max(self.states_per_run, 1) + states
                return (math.inf if is_correlated else gap), padded[len(states) :]
            gap = math.ceil(_GAP_GROWTH * gap)

    def review(self, model: Ising, runs: Runs[Batch], rng: np.random.Generator) -> Review[Batch]:
        gap = max(batch.gap for batch in runs.records)
        mixes = gap < math.inf
        notes: dict[str, object] = {"sweeps": self.sweeps, "gap": gap if mixes else None}
        if mixes and self.states_per_run:
            even = [WeightedStates(at.packed, np.zeros(len(runs))) for at in runs.states]
            return Review(replace(runs, states=even), notes, on_track=True, gap=int(gap))
        mixing_gap = int(gap) if mixes else None
        variance = notes["log_weight_variance"] = runs.log_weight_variance()
        has_enough = self.trusts_weights and len(runs) >= _WEIGHTED_RUNS
        if not mixes and not (has_enough and variance <= _TRUSTED_VARIANCE):
            return Review(runs, notes, "the chains stay correlated with their past")
        if variance > _TRUSTED_VARIANCE:
            flaw = f"the log weights have variance {variance:.3g}"
            length = max(self._measured_length(runs).total, _SHORTEST_LENGTH)
            if variance * self.schedule.sweeps <= _MOST_LAG * length**2:  # then longer is a cure
                return Review(runs, notes, flaw, True, variance / _TRUSTED_VARIANCE, mixing_gap)
            improves = variance < self.earlier_variance / _LEAST_GAIN
            return Review(runs, notes, flaw, improves, gap=mixing_gap, lags=True)
        return Review(runs, notes, on_track=mixes, gap=mixing_gap)

    def revised(self, model: Ising, runs: Runs[Batch], shortfall: float) -> Plan[Any]:
        gap = max(batch.gap for batch in runs.records)
        variance = runs.log_weight_variance()
        is_noisy = variance > _TRUSTED_VARIANCE or shortfall > 1
        if gap < math.inf and not self.need.states and is_noisy:
            longer = self._with_less_noise(model, runs, int(gap))
            return self._integration(model, runs, longer) or longer
        growth = float(np.clip(variance / _AIMED_VARIANCE, _LEAST_GROWTH, _MOST_GROWTH))
        sweeps = self.schedule.sweeps * growth
        longest_gap = int(np.clip(sweeps / 2, _FIRST_LONGEST_GAP, _LONGEST_GAP))
        plan = _design(model, self.need, self._measured_length(runs), sweeps, longest_gap)
        if variance / growth > _TRUSTED_VARIANCE:
            return plan
        # The weights will be good, so they can serve where the chains do not decorrelate.
        doubled = 2 * self.n_runs if self.trusts_weights else 0
        return replace(
            plan,
            n_runs=max(_WEIGHTED_RUNS, round_up(2 * self.need.states, LANES), doubled),
            states_per_run=min(plan.states_per_run, 1),
            longest_gap=plan.gap,
            trusts_weights=True,
        )

    def _integration(
        self, model: Ising, runs: Runs[Batch], fallback: AnnealingPlan
    ) -> integration.IntegrationPlan | None:
        """The plan of a thermodynamic integration, where that is valid and much cheaper."""
        noise = _LEFT_BY_CONTROLS * runs.log_weight_variance() * self.schedule.sweeps
        sweeps = noise / (LANES * min(self.need.tol, 1) ** 2)
        pays = model.n >= _LEAST_INTEGRATED_SPINS and sweeps >= _LEAST_INTEGRATED_SWEEPS
        if not (self.is_pilot and pays) or runs.controls is None:
            return None
        if (resolvents := integration.resolvents(model, self.need.betas[-1])) is None:
            return None
        expected = math.ceil(sweeps / _GAIN_BY_INTEGRATION)
        return integration.IntegrationPlan(self.need, resolvents, fallback.gap, expected, fallback)

    def _with_less_noise(self, model: Ising, runs: Runs[Batch], gap: int) -> AnnealingPlan:
        """A longer schedule for log Z, from chains that do mix."""
        variance = runs.log_weight_variance()
        # Control variates do best on a small variance, and so on few, long runs.
        left, n_runs = (
            (1.0, _MOST_FREE_RUNS) if runs.controls is None else (_LEFT_BY_CONTROLS, LANES)
        )
        aim = _AIMED_VARIANCE if least_chains(model) == LANES else _AIMED_VARIANCE_ON_GPU
        aim = min(aim, n_runs * min(self.need.tol, 1) ** 2 / left)
        if variance < _PREDICTIVE_VARIANCE:
            growth, noise = variance / aim, aim * left
        else:
            growth, noise = min(variance / _CAUTIOUS_VARIANCE, _MOST_GROWTH), 0.0
        sweeps = self.schedule.sweeps * max(growth, _LEAST_GROWTH)
        length = self._measured_length(runs)
        plan = _design(model, self.need, length, sweeps, self.longest_gap, gap, noise)
        return replace(plan, earlier_variance=variance)

    def _measured_length(self, runs: Runs[Batch]) -> ThermodynamicLength:
        return self.schedule.measured_length([batch.stages for batch in runs.records])


def _few_are_cheaper(chains: Chains) -> bool:
    """Whether it pays to let copies of a few chains try the longest gap, ahead of them all."""
    model, few = chains.model, least_chains(chains.model)
    cost_of_all = chains.n_chains * sweep_cost(model, chains.n_chains)
    return _GAIN_BY_FEW * few * sweep_cost(model, few) <= cost_of_all


def _design(
    model: Ising,
    need: Need,
    length: ThermodynamicLength,
    sweeps: float,
    longest_gap: int,
    gap: int = _FIRST_GAP,
    noise: float = 0.0,
) -> AnnealingPlan:
    """``noise`` is the variance that one run is expected to have in log Z."""
    stages = min(sweeps / _LEAST_STAGE_SWEEPS, _MOST_STAGES)
    schedule = Schedule.design(length, need.betas, stages, min(sweeps, _MOST_SWEEPS))
    sweep = step_cost(model, need.betas) / need.share  # the parts share what is free
    free_runs = np.clip(_FREE_COST / (sweep * (sweeps + _CHECK_SWEEPS)), LANES, _MOST_FREE_RUNS)
    n_runs = max(free_runs, _NOISE_MARGIN * noise / min(need.tol, 1) ** 2)
    per_run = 0
    if need.states:
        free_gap = _FREE_COST / (sweep * need.states * len(need.betas))
        gap = int(np.clip(free_gap, gap, _MOST_FREE_GAP))
        run_cost = sweep * (sweeps + _BURN_IN_GAPS * gap * len(need.betas))
        # Near a transition the gap will grow a hundredfold, and every run pays for finding it.
        may_be_critical = gap < _MOST_FREE_GAP and mixes_by_clusters(model)
        is_dear = gap <= _FIRST_GAP or may_be_critical
        affordable = LANES if is_dear else _FRESH_RUNS_COST / run_cost
        per_run = round(float(np.clip(need.states / affordable, 1, _MOST_STATES_PER_RUN)))
        n_runs = max(n_runs, need.states) / per_run
    n_runs = round_up(max(int(n_runs), LANES), LANES)
    return AnnealingPlan(need, schedule, n_runs, per_run, gap, longest_gap)
