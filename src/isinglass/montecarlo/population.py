"""Population annealing (Hukushima and Iba 2003; Machta 2010).

Each population is resampled by its weights as it cools, which gives modes their shares even once
no chain can cross between them. A small population falls low in log Z without showing it, so a
result counts only when a smaller one confirms it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..chains import sweep_cost
from ..chains.dynamics import Dynamics, step_cost
from ..chains.layout import LANES, round_up
from ..core.arguments import Array, count
from ..core.model import Ising
from ..core.task import Need
from ..search.cooling import LowState, quenched, temperature_range
from . import loop
from .chain_plan import ChainMethod, ChainPlan
from .runs import Review, Runs
from .schedule import Schedule, StageStatistics, ThermodynamicLength

_STAGE_LENGTH = 0.6  # thermodynamic length between two resamplings; each culls about a quarter
_EXTRA_STAGES = 4
_FIRST_STAGE_SWEEPS, _FIRST_EXTRA_SWEEPS = 4, 16
_FIRST_COST, _MOST_FIRST_SIZE = 5e7, 512  # the first round only measures the length
_MOST_SPINS = 2**28  # in one population
_CHAIN_OVERHEAD = 256  # the memory of a chain's bookkeeping, in spins
_KEPT_PER_WANTED = 8  # states; a population's states are related, so keep many more than wanted
_PARTING_STAGES, _PARTING_SWEEPS = 2, 4  # at the target, to part the copies of one chain

# The variance of log Z between populations, which falls as 1 / (size × sweeps).
_TRUSTED_VARIANCE = 0.4
_AIMED_VARIANCE = 0.24
_TOL_MARGIN = 0.7  # of the variance that would just meet tol
_STATES_MARGIN = 3  # weights cost states their effective size, so those need flatter ones
_LEAST_GAIN = 3  # the fall of the variance from one round to the next that counts as progress
_GROWTH_EXPONENT = 0.75  # in practice the variance falls faster than that law, as chains catch up
_LEAST_GROWTH, _MOST_BLIND_GROWTH, _MOST_GROWTH = 3, 12, 64  # of the cost, from round to round
_SIZE_EXPONENT = 0.6  # the size takes this power of the growth, and the sweeps the rest
_LEAST_SWEEP_GROWTH = 1.3
_SIGMAS = 3.5  # by which two rounds may differ


@dataclass(frozen=True)
class Population(ChainMethod):
    """Settings for ``method="population"``: population annealing.

    Independent populations of chains are cooled, and at each step the chains of low energy are
    copied in place of the others. It suits cold models with several modes. The settings are only
    where it starts; it does more work until its checks pass.

    Parameters
    ----------
    runs : int, default 32
        The number of populations; twice as many where states are wanted.
    size : int, default 64
        The fewest chains in a population.

    Examples
    --------
    >>> ig.log_partition(ig.models.sk(12, rng=0), method=ig.Population(size=128), rng=0).method
    'population'
    """

    runs: int = 32
    size: int = 64
    name: ClassVar[str] = "population"

    def __post_init__(self) -> None:
        count(self.runs, "runs", least=8)
        count(self.size, "size", least=2)

    def plan(self, model: Ising, need: Need) -> PopulationPlan:
        length = ThermodynamicLength.guess(model, need.betas[-1])
        schedule = _schedule(
            length, need, _FIRST_STAGE_SWEEPS * _stages(length) + _FIRST_EXTRA_SWEEPS
        )
        n_runs = int(self.runs) * (2 if need.states else 1)  # overlaps take runs in pairs
        chain_cost = schedule.sweeps * step_cost(model, need.betas)
        free_size = min(need.share * _FIRST_COST / (n_runs * chain_cost), _MOST_FIRST_SIZE)
        size = max(free_size, self.size, need.states / n_runs)
        return PopulationPlan(need, schedule, n_runs, round_up(int(size), LANES))

    def first_search_cost(self, model: Ising) -> float:
        return self.runs * self.size * _FIRST_EXTRA_SWEEPS * sweep_cost(model)

    def search(self, model: Ising, cost: float, rng: np.random.Generator) -> LowState:
        """The populations, cooled until they freeze."""
        need = Need("minimize", np.array([temperature_range(model)[1]]))
        sweeps = _FIRST_EXTRA_SWEEPS * cost / self.first_search_cost(model)
        schedule = _schedule(ThermodynamicLength.guess(model, need.betas[-1]), need, sweeps)
        shape = int(self.runs), int(self.size)
        runs = loop.anneal(
            model, need, schedule, shape, rng, lambda moved, _: moved.chains.by_chain()
        )
        return quenched(model, runs.states[0].packed, rng)


def _stages(length: ThermodynamicLength) -> float:
    return length.total / _STAGE_LENGTH + _EXTRA_STAGES


def _schedule(length: ThermodynamicLength, need: Need, sweeps: float) -> Schedule:
    return Schedule.design(length, need.betas, _stages(length), sweeps)


class _EarlierRound(NamedTuple):
    log_z: float
    error: float
    variance: float


@dataclass(frozen=True)
class PopulationPlan(ChainPlan[StageStatistics]):
    need: Need
    schedule: Schedule
    n_runs: int
    size: int
    earlier: _EarlierRound | None = None

    @property
    def chains_per_run(self) -> int:
        return self.size

    @property
    def sweeps(self) -> int:
        return self.schedule.sweeps

    def execute(self, model: Ising, n_runs: int, rng: np.random.Generator) -> Runs[StageStatistics]:
        kept = min(self.size, max(LANES, _KEPT_PER_WANTED * self.need.states // self.n_runs))
        spaced = np.arange(kept) * self.size // kept
        parting = _PARTING_STAGES * int(self.schedule.stage_sweeps.mean()) + _PARTING_SWEEPS

        def visit(dynamics: Dynamics, beta: float) -> Array:
            if self.need.states:
                dynamics.hold(beta, parting)
            dynamics.chains.symmetrise()
            populations = dynamics.chains.by_chain().reshape(n_runs, self.size, -1)
            return populations[:, rng.integers(self.size) - spaced]

        return loop.anneal(model, self.need, self.schedule, (n_runs, self.size), rng, visit)

    def review(
        self, model: Ising, runs: Runs[StageStatistics], rng: np.random.Generator
    ) -> Review[StageStatistics]:
        variance, earlier = runs.log_weight_variance(), self.earlier
        notes: dict[str, object] = {
            "sweeps": self.sweeps,
            "population": self.size,
            "log_weight_variance": variance,
        }
        if variance > _TRUSTED_VARIANCE:
            flaw = f"log Z has variance {variance:.3g} between populations"
            is_near = variance < 2 * _TRUSTED_VARIANCE
            improves = earlier is None or variance < earlier.variance / _LEAST_GAIN
            growth = (variance / _TRUSTED_VARIANCE) ** _GROWTH_EXPONENT
            return Review(runs, notes, flaw, is_near or improves, growth)
        if earlier is None:
            return Review(runs, notes, "no shorter run has confirmed the result", on_track=True)
        log_z, error = runs.log_partition()
        noise = _SIGMAS * np.hypot(error, earlier.error) + runs.rounding
        bias = earlier.variance / 2  # by which the smaller populations may have fallen low
        if not -noise <= log_z - earlier.log_z <= noise + bias:
            return Review(runs, notes, "runs of different length disagree")
        return Review(runs, notes, on_track=True)

    def revised(
        self, model: Ising, runs: Runs[StageStatistics], shortfall: float
    ) -> PopulationPlan:
        variance = runs.log_weight_variance()
        growth = self._growth(variance, shortfall)
        largest = max(_MOST_SPINS // (model.n + _CHAIN_OVERHEAD), self.size)
        size = round_up(int(min(self.size * growth**_SIZE_EXPONENT, largest)), LANES)
        sweeps = self.sweeps * max(growth * self.size / size, _LEAST_SWEEP_GROWTH)
        schedule = _schedule(self.schedule.measured_length(runs.records), self.need, sweeps)
        earlier = _EarlierRound(*runs.log_partition(), variance)
        return PopulationPlan(self.need, schedule, self.n_runs, size, earlier)

    def _growth(self, variance: float, shortfall: float) -> float:
        """How many times more the next round should cost."""
        least: float = _LEAST_GROWTH
        if self.need.states:
            aim = _AIMED_VARIANCE / _STATES_MARGIN
            least = max(least, min(shortfall, _MOST_BLIND_GROWTH))
        else:
            aim = min(_AIMED_VARIANCE, _TOL_MARGIN * self.n_runs * min(self.need.tol, 1) ** 2)
        most = _MOST_BLIND_GROWTH if variance > _TRUSTED_VARIANCE else _MOST_GROWTH
        return float(np.clip(variance / aim, least, most))
