"""A model's local minima, and the gaps above them, from which the searches take their scales.

The size of the terms says little about a model with penalties: they cancel in the states that
matter, and leave gaps that are far smaller. So the gaps are measured, at a local minimum.
"""

import math
from typing import NamedTuple

import numpy as np

from ..chains import layout
from ..core.arguments import Array, frozen
from ..core.execution import SLICE, checkpoint
from ..core.model import Ising, per_model
from ..kernels import walks

_ROUNDING = 2.0**-48  # of a kept field, relative to the root-mean-square size of its terms
_DENSE_FROM = 0.08  # the share of couplings from which whole rows are quicker than lists
_MOST_DENSE = 6000  # spins, whose matrix takes 300 MB
_SMALLER_FROM = 0.4  # the share from which a matrix takes less memory than lists
_DESCENT_COST_PER_EDGE, _DESCENT_COST_PER_SPIN = 3.0, 20.0
_PENALTY_RATIO = 1.0  # a glass's median gap is over twice its median strength; penalties' far less


def unit(model: Ising) -> float:
    """The walks' unit of energy: a power of two, so that dividing by it rounds nothing."""
    return math.ldexp(2.0, math.frexp(model.scale)[1])


@per_model
def landscape(model: Ising) -> walks.Landscape:
    """The model as the walks take it: a matrix if it is dense, and otherwise lists."""
    n, divisor = model.n, unit(model) / 2
    width = layout.round_up(n, walks.LANES)
    least_share = _DENSE_FROM if n <= _MOST_DENSE else _SMALLER_FROM
    is_dense = n <= walks.MOST_SCANNED and 2 * model.couplings.n_edges >= least_share * n * n
    matrix = layout.aligned_zeros((n if is_dense else 0, width), np.float64)
    if is_dense:
        for row, column, values in model.couplings.panels():
            corner = matrix[row : row + len(values), column : column + values.shape[1]]
            np.divide(values, divisor, out=corner)
        bounds = neighbours = frozen(np.zeros(0, np.int32))
        weights = np.zeros(0)
    else:
        bounds, neighbours, weights = model.couplings.adjacency
    rounding = _ROUNDING * model.strengths * (model.scale / divisor)
    return walks.Landscape(
        matrix, bounds, neighbours, weights / divisor, model.h / divisor, rounding
    )


def new_walker(model: Ising) -> walks.Walker:
    width = layout.round_up(model.n, walks.LANES)
    spins, fields, saved_fields, tabu_until = layout.aligned_zeros((4, width), np.float64)
    tabu_until[model.n :] = walks.NEVER
    unstable, trail = np.empty((2, 2 * width), np.int32)
    return walks.Walker(spins, fields, saved_fields, tabu_until, np.arange(width), unstable, trail)


def random_states(model: Ising, count: int, rng: np.random.Generator) -> Array:
    return 2 * rng.integers(2, size=(count, model.n), dtype=np.int8) - 1


def descent_cost(model: Ising) -> float:
    return _DESCENT_COST_PER_EDGE * model.couplings.n_edges + _DESCENT_COST_PER_SPIN * model.n


def slices(model: Ising, cost: float) -> int:
    """How many calls a walk of this cost takes. Each sums the fields anew, which sheds rounding."""
    return math.ceil(cost / max(SLICE, descent_cost(model))) or 1


def descended(model: Ising, states: Array) -> Array:
    """For each row, a local minimum that is no higher: no single flip lowers it."""
    minima = np.array(states, np.int8, order="C")
    land, walker = landscape(model), new_walker(model)
    step = int(SLICE / (descent_cost(model) + 1)) + 1
    for first in range(0, len(minima), step):
        if first:
            checkpoint(SLICE)
        walks.descend(land, walker, minima[first : first + step])
    return minima


class Gaps(NamedTuple):
    """A local minimum, and the rising energies of its single flips, without those of zero."""

    state: Array
    flips: Array


@per_model
def gaps(model: Ising) -> Gaps:
    rng = np.random.default_rng(0)  # a plan must not depend on the call's seed
    land, walker, state = landscape(model), new_walker(model), random_states(model, 1, rng)
    walks.descend(land, walker, state)
    margins = (walker.spins * walker.fields)[: model.n]
    return Gaps(state[0], np.sort(margins[margins > land.rounding]) * unit(model))


@per_model
def has_penalties(model: Ising) -> bool:
    """Whether the terms mostly cancel at a local minimum, as those of a constraint do."""
    flips = gaps(model).flips
    strengths = np.sort(model.strengths)[model.n - len(flips) :] * model.scale
    middle = len(flips) // 2
    return len(flips) > 0 and bool(flips[middle] < _PENALTY_RATIO * strengths[middle])
