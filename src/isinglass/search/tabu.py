"""Tabu search by single flips (Glover 1989; for QUBOs, Beasley 1998).

Each step flips the best spin among those that have not flipped lately, uphill if need be, so it
needs no temperature and crosses a penalty in two steps. The best tenure differs tenfold between
kinds of model, so walks of several tenures race, and the worse half drops out at each stage.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from ..core.execution import checkpoint
from ..core.model import Ising
from ..kernels import walks
from .cooling import LowState, lowest_state
from .landscape import descended, descent_cost, landscape, new_walker, random_states, slices
from .rounds import SearchSolver

_SHORTEST_TENURE = 5  # with less, a walk circles in one valley
_LONGEST_TENURE = 0.2  # of the spins; with more, it never gets to the bottom of one
_SMALL_MODEL_TENURE = 20  # that the longest reaches all the same, if that leaves half the spins
_TENURES = 4  # that race, evenly spaced in their logs
_MOST_SHAKEN = 0.6  # the share of the best state's spins that a walk from it first draws anew
_FULL_RACE = 2  # times the first search's cost; from there on, races grow in number too
_FIRST_COST_PER_SPIN, _FIRST_COST_PER_PAIR = 1e3, 2.0  # a few steps a spin, for each tenure


@dataclass(frozen=True)
class TabuSearch(SearchSolver):
    """For dense models, and those with penalties. Each step looks at every spin."""

    name: ClassVar[str] = "tabu"

    def first_search_cost(self, model: Ising) -> float:
        if model.n > walks.MOST_SCANNED:
            raise InputError(f"tabu search takes at most {walks.MOST_SCANNED:,} spins")
        steps = _FIRST_COST_PER_SPIN * model.n + _FIRST_COST_PER_PAIR * model.n**2
        return steps + _TENURES * descent_cost(model)

    def search(self, model: Ising, cost: float, rng: np.random.Generator) -> LowState:
        races = self._race_count(model, cost)
        best = _race(model, random_states(model, _TENURES, rng), cost / races, rng)
        for _ in range(races - 1):
            best = _race_from(model, best, cost / races, rng)
        return best

    def improve(
        self, model: Ising, state: Array, cost: float, rng: np.random.Generator
    ) -> LowState:
        races = self._race_count(model, cost)
        best = lowest_state(model, state[None])
        for _ in range(races):
            best = _race_from(model, best, cost / races, rng)
        return best

    def _race_count(self, model: Ising, cost: float) -> int:
        full_races = cost / (_FULL_RACE * self.first_search_cost(model))
        return max(int(np.sqrt(full_races)), 1)


def _race_from(model: Ising, best: LowState, cost: float, rng: np.random.Generator) -> LowState:
    """Weak spins can absorb all of a walk's steps, so each race shakes the best state anew."""
    fresh = random_states(model, _TENURES, rng)
    is_kept = rng.random(fresh.shape) > rng.uniform(0, _MOST_SHAKEN, (_TENURES, 1))
    found = _race(model, np.where(is_kept, best.spins, fresh), cost, rng)
    return best if best.energy < found.energy else found


def _race(model: Ising, starts: Array, cost: float, rng: np.random.Generator) -> LowState:
    land, walker = landscape(model), new_walker(model)
    longest = max(_LONGEST_TENURE * model.n, min(_SMALL_MODEL_TENURE, model.n / 2))
    places = (np.arange(_TENURES) + rng.random()) / _TENURES
    tenures = (_SHORTEST_TENURE * (longest / _SHORTEST_TENURE) ** places).astype(np.int64)
    best = descended(model, starts)
    stages = _TENURES.bit_length()
    pieces = slices(model, cost / stages)
    for _ in range(stages):
        racing = walks.Walks(best.copy(), best, np.zeros(len(best)))
        budget = cost / (stages * pieces * len(best))
        for _ in range(pieces):
            walks.tabu(land, walker, racing, tenures, budget, int(rng.integers(2**63)))
            checkpoint(budget * len(best))
        rising = np.argsort(model.interaction(best), kind="stable")
        ahead = rising[: (len(best) + 1) // 2]
        best, tenures = best[ahead], tenures[ahead]
    return lowest_state(model, descended(model, best))
