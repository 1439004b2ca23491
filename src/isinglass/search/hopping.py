"""Basin hopping (Wales and Doye 1997): annealing on the local minima alone.

A hop flips one spin and lets the others descend. Under a constraint, the descent repairs what the
flip broke, so a hop swaps a pair under a fixed count, exchanges two places in a permutation, or
trades items and slack bits in a knapsack. It needs no knowledge of the constraint, and it never
pays a penalty, so its temperature can be as low as the objective's own differences.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.arguments import Array
from ..core.execution import SLICE, checkpoint
from ..core.model import Ising, per_model
from ..kernels import walks
from .cooling import LowState, lowest_state
from .landscape import (
    descended,
    descent_cost,
    gaps,
    landscape,
    new_walker,
    random_states,
    slices,
    unit,
)
from .rounds import SearchSolver

# Temperatures, over the median rise of a hop:
HOT = 0.4  # at which a walk forgets where it has been
WARM = 0.15  # at which it stays near a good state
_COLD = 0.05  # at which it has stopped
_HEAT_SPREAD = 1.6  # the factor by which one warm walk may differ from another
_TEMPERATURES = 64  # in each slice of a walk
_PROBES, _PROBE_COST = 400, 1e6  # give the median to about a tenth
_NULL_RISE = 2.0**10  # times the rounding of a field: such a hop came back, or met a tie
_FIRST_COST_PER_SPIN = 4e3  # a dozen hops
_FULL_WALK_PER_SPIN = 1e5  # past this cost, more walks serve as well as longer ones


@dataclass(frozen=True)
class BasinHopping(SearchSolver):
    """Annealing by compound moves, for models with penalties."""

    name: ClassVar[str] = "basin-hopping"

    def first_search_cost(self, model: Ising) -> float:
        return _FIRST_COST_PER_SPIN * model.n + descent_cost(model)

    def search(self, model: Ising, cost: float, rng: np.random.Generator) -> LowState:
        count = max(1, int(np.sqrt(cost / (_FULL_WALK_PER_SPIN * model.n))))
        minima = descended(model, random_states(model, count, rng))
        return lowest_state(model, hopped(model, minima, cost / count, rng))

    def improve(
        self, model: Ising, state: Array, cost: float, rng: np.random.Generator
    ) -> LowState:
        heat = WARM * _HEAT_SPREAD ** rng.uniform(-1, 1)
        return lowest_state(model, hopped(model, state[None], cost, rng, heat))


def hopped(
    model: Ising, minima: Array, cost: float, rng: np.random.Generator, heat: float = HOT
) -> Array:
    """The lowest state of a walk from each local minimum. ``cost`` is for each walk."""
    return _walked(model, minima, cost, rng, (heat, _COLD)).best


def wandered(model: Ising, minima: Array, cost: float, rng: np.random.Generator) -> Array:
    """Other local minima near these: where a walk from each has got to, at a random heat."""
    heat = np.exp(rng.uniform(np.log(_COLD), np.log(HOT)))
    return _walked(model, minima, cost, rng, (heat, heat)).current


def _walked(
    model: Ising, minima: Array, cost: float, rng: np.random.Generator, heats: tuple[float, float]
) -> walks.Walks:
    land, walker = landscape(model), new_walker(model)
    current, best, excess = minima.copy(), minima.copy(), np.zeros(len(minima))
    pieces = slices(model, cost)
    schedule = _typical_rise(model) * np.geomspace(*heats, pieces * _TEMPERATURES)
    at_once = int(SLICE / (cost + descent_cost(model))) + 1
    for first in range(0, len(minima), at_once):
        span = slice(first, first + at_once)
        batch = walks.Walks(current[span], best[span], excess[span])
        for temperatures in schedule.reshape(pieces, -1):
            walks.hop(land, walker, batch, temperatures, cost / pieces, int(rng.integers(2**63)))
            checkpoint(len(batch.excess) * cost / pieces)
    return walks.Walks(current, best, excess)


@per_model
def _typical_rise(model: Ising) -> float:
    """The median of the hops that lead upwards from a fairly low state, in the walks' unit."""
    land, (state, flips) = landscape(model), gaps(model)
    rises = np.empty(_PROBES)
    hops = walks.probe(land, new_walker(model), state.copy(), rises, _PROBE_COST)
    later = rises[hops // 3 : hops]  # during the first hops, the state is still falling
    upwards = np.sort(later[later > _NULL_RISE * land.rounding.min()])
    if not len(upwards):
        upwards = flips / unit(model)
    return float(upwards[len(upwards) // 2]) if len(upwards) else 1.0
