"""Annealing with resampling: "go with the winners" (Aldous and Vazirani 1994).

It is the best search where low states differ all over the model, as on random graphs.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..core.execution import current_job
from ..core.model import Ising
from .cooling import LowState, cooling, lowest_state
from .populations import Population
from .recombination import is_sparse
from .rounds import LEAST_SWEEPS, QUICK_COST, SearchSolver

_SPINS_PER_FIRST_SWEEP, _LEAST_FIRST_SWEEPS = 7, 24  # a larger model needs a longer first round
_LEAST_FIRST_COST = 1.2e6  # a few times what Python spends on a round
# A small model gains more from many chains, and a large one from many sweeps.
_CHAINS_PER_ROOT_SWEEP, _SMALL_MODEL = 256, 256
_SWEEPS_PER_SPIN_FOR_VECTORS = 0.5  # on SK, one chain at the same cost is as good up to here
_MOST_CHAINS = 4096  # beyond which a longer round only makes longer runs
_RESTART_COST, _LEAST_RESTARTS = 5e6, 3  # from there on, runs grow in length as in number
_HOTTEST = -0.4  # in the range of temperatures; hubs freeze well above its hot end


@dataclass(frozen=True)
class GoWithTheWinners(SearchSolver):
    """With ``moves``, it gives up the quickest sweeps for the samplers' cluster and swap moves."""

    moves: bool = False
    name: ClassVar[str] = "go-with-the-winners"

    def first_search_cost(self, model: Ising) -> float:
        sweep = self._population(model, QUICK_COST).sweep_cost
        cost = sweep * min(_useful_sweeps(model), max(QUICK_COST / sweep, LEAST_SWEEPS))
        return max(cost, QUICK_COST if self.moves else _LEAST_FIRST_COST)

    def search(self, model: Ising, cost: float, rng: np.random.Generator) -> LowState:
        population = self._population(model, cost)
        sweeps = population.lanes * cost / population.sweep_cost  # of all chains together
        chains = _CHAINS_PER_ROOT_SWEEP * np.sqrt(sweeps) / (model.n + _SMALL_MODEL)
        chains = 1 if population.is_single else min(chains, _MOST_CHAINS)
        groups = max(int(chains / population.lanes), 1)
        betas = cooling(model, max(int(cost / (groups * population.sweep_cost)), LEAST_SWEEPS))
        return lowest_state(model, population.cooled(betas, groups, 1, rng))

    def _population(self, model: Ising, cost: float) -> Population:
        """On a large dense model, one long run beats a vector of runs that are far too short."""
        population = Population(model, None) if self.moves else Population.quickest(model)
        if population.rounded or is_sparse(model) or current_job().device != "cpu":
            return population
        is_large = _useful_sweeps(model) * population.sweep_cost > QUICK_COST
        is_short = cost < _SWEEPS_PER_SPIN_FOR_VECTORS * model.n * population.sweep_cost
        return replace(population, is_single=is_large and is_short)


def _useful_sweeps(model: Ising) -> float:
    return max(model.n / _SPINS_PER_FIRST_SWEEP, _LEAST_FIRST_SWEEPS)


@dataclass(frozen=True)
class Restarts(SearchSolver):
    """Many shorter runs, some from a higher temperature, for a ground state in a narrow valley.

    A long run all but surely takes the valley that is widest when the spins freeze.
    """

    name: ClassVar[str] = "restarts"

    def first_search_cost(self, model: Ising) -> float:
        useful = _useful_sweeps(model) * Population.quickest(model).sweep_cost
        return _LEAST_RESTARTS * max(useful, _RESTART_COST)

    def search(self, model: Ising, cost: float, rng: np.random.Generator) -> LowState:
        population = Population.quickest(model)
        runs = int(np.sqrt(_LEAST_RESTARTS * cost / self.first_search_cost(model))) + 1
        sweeps = max(int(cost / (runs * population.sweep_cost)), LEAST_SWEEPS)
        schedules = (cooling(model, sweeps, start) for start in rng.uniform(_HOTTEST, 0, runs))
        found = [population.cooled(betas, 1, 1, rng)[0] for betas in schedules]
        return lowest_state(model, np.array(found))
