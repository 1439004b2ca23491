"""A few low local minima at a stated cost, as starts for a search for the modes of a Gibbs law.

Searches that fail in different ways each get a share. Slow cooling finds the bottom of a wide
valley. Quenches land in valleys that cooling passes by. A hop forces one spin against its
surroundings, and so finds a narrow, deep state that a whole group of spins must enter together.
"""

import numpy as np

from ..chains import Chains, least_chains, sweep_cost
from ..core.arguments import Array
from ..core.model import Ising
from ..kernels.walks import MOST_SCANNED
from .cooling import temperature_range
from .hopping import WARM, BasinHopping, hopped
from .landscape import descended, descent_cost, has_penalties, random_states
from .pool import distinct
from .tabu import TabuSearch
from .winners import GoWithTheWinners

MOST_STATES = 8
_QUENCH_SWEEPS = 6
_COLDEST_QUENCH = 4.0  # times the cold end of a schedule; each chain starts at a beta of its own
_MOST_QUENCH_GROUPS = 64
# Shares of the cost:
_QUENCHES, _HOPS = 0.15, 0.25
_COOLING, _COOLING_WITH_PENALTIES = 0.6, 0.15  # the rest goes to basin hopping and tabu search


def low_states(model: Ising, cost: float, rng: np.random.Generator, hops: bool = True) -> Array:
    """Up to `MOST_STATES` distinct local minima, as rows of int8 with the lowest first.

    It takes about ``cost`` nominal nanoseconds, but no less than a few dozen sweeps, and its result
    depends on no clock and no number of workers. The model must have no fixed spins. ``hops``
    are of no use at a beta where no spin can force its neighbours.
    """
    if not model.n:
        return np.zeros((1, 0), np.int8)
    cooling_share = _COOLING_WITH_PENALTIES if has_penalties(model) else _COOLING
    found = [*_quenches(model, _QUENCHES * cost, rng)]
    found.append(GoWithTheWinners().search(model, cooling_share * cost, rng).spins)
    walk_cost = (_COOLING - cooling_share) * cost / 2
    for solver in (BasinHopping(), TabuSearch()) if model.n <= MOST_SCANNED else (BasinHopping(),):
        if walk_cost >= solver.first_search_cost(model) / 2:
            found.append(solver.search(model, walk_cost, rng).spins)
    if model.h.any():  # a mode that the fields favour may be the mirror image of another
        found.append(-found[-1])
    minima = _ranked(model, descended(model, np.array(found)))
    if not hops:
        return minima[:MOST_STATES]
    starts = minima[:2]
    lowered = hopped(model, starts, _HOPS * cost / len(starts), rng, heat=WARM)
    return _ranked(model, np.vstack([lowered, minima]))[:MOST_STATES]


def _quenches(model: Ising, cost: float, rng: np.random.Generator) -> Array:
    """The two lowest of many quenches, a descent from random spins, and one from the fields."""
    lanes = least_chains(model)
    groups = cost / (lanes * _QUENCH_SWEEPS * sweep_cost(model, lanes) + descent_cost(model))
    count = lanes * int(np.clip(groups, 1, _MOST_QUENCH_GROUPS))
    chains = Chains(model, count, rng=rng, metropolis=True)
    hot, cold = temperature_range(model)
    chains.sweep(np.geomspace(hot, _COLDEST_QUENCH * cold, chains.n_chains), _QUENCH_SWEEPS // 2)
    energies = chains.anneal(np.full(_QUENCH_SWEEPS // 2, _COLDEST_QUENCH * cold))[-1]
    _, by_energy = np.unique(energies, return_index=True)
    along_fields = np.where(model.h < 0, -1, 1).astype(np.int8)
    return np.vstack([chains.spins[by_energy[:2]], random_states(model, 1, rng), along_fields])


def _ranked(model: Ising, states: Array) -> Array:
    states = distinct(states)
    return states[np.argsort(model.interaction(states), kind="stable")]
