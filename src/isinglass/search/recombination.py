"""Recombination of low states, after Houdayer and Martin's genetic renormalisation (2001).

Tie the ends of every edge whose product is the same in several states. The groups of tied spins
form a small model that holds all those states and every mixture of them, and elimination finds its
lowest. So each region is taken from whichever state has it best, and the search on a large lattice
does not have to get everything right in one chain.
"""

from collections import deque
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.couplings import ListedCouplings
from ..core.errors import NotConverged
from ..core.execution import checkpoint
from ..core.model import Ising
from ..exact.elimination import EliminationPlan
from ..exact.groups import contracted
from ..exact.orders import min_degree_order
from ..exact.reduction import reduced
from .cooling import LowState, cooling, lowest_state
from .populations import Population
from .rounds import SearchSolver

_MOST_DEGREE = 24  # on average; in a denser graph two states differ in one piece
_WIDTH = 10  # wider tables cost more than another merge would
_MERGE_COST, _MERGE_COST_PER_EDGE = 7e5, 70.0
_FIRST_PARENTS, _LEAST_PARENTS = 4, 3  # of a merge; the tournament adapts their number
_MOST_PARENTS = 32  # each takes a bit of a site's history
_HELD_SHARE = 0.005  # of the groups; if no more have to be held, the next merge takes more parents
_FINALISTS = 8  # the last states of a tournament, whose groups are also annealed
_MERGING, _FINAL = 0.4, 0.1  # shares of a round's cost
_FIRST_SWEEPS, _FIRST_MERGES = 60, 3  # that the first round pays for
_LEAST_SWEEPS = 20  # of a cooling, however little the merges leave for it
_SWEEPS_PER_SQUARED_GROUP = 300  # longer runs and more chains pay about equally
# Places in the range of temperatures, from 0 at the hot end to 1 at the cold one:
_FRESH_START = 0.0
_REHEATED = 0.05, 0.45  # hot enough to free regions, and cool enough to keep the whole
_SWEEPS_PER_SQUARED_REHEAT = 300  # reheats, too, grow in number as in length


def is_sparse(model: Ising) -> bool:
    return 0 < 2 * model.couplings.n_edges <= _MOST_DEGREE * model.n


def merge_cost(model: Ising) -> float:
    return _MERGE_COST + _MERGE_COST_PER_EDGE * model.couplings.n_edges


def _shared_groups(model: Ising, parents: Array) -> tuple[Ising, Array]:
    """The model of the groups, in which all up is the first parent; and each site's group."""
    (i, j, w), first = model.edges, parents[0]
    history = np.zeros(model.n, np.uint32)  # a bit for each parent: whether it differs here
    for parent in parents[1:]:
        history = history << 1 | (parent != first)
    edges = i, j, w * (first[i] * first[j])
    return contracted(edges, model.h * first, history[i] == history[j])


class Merge(NamedTuple):
    state: Array
    held_share: float
    """Of the groups: those that kept the first parent's value, so that the rest were narrow."""


class _Mixtures:
    """The mixtures of up to 32 states, narrowed until elimination can search them all."""

    def __init__(self, model: Ising, parents: Array, rng: np.random.Generator) -> None:
        parents = parents[np.argsort(model.interaction(parents), kind="stable")]
        self._first = parents[0]
        small, self._groups = _shared_groups(model, parents)
        order, is_held = min_degree_order(small.couplings, _WIDTH, rng.permutation(small.n))
        couplings, self._h = small.couplings, small.h
        if is_held.any():  # held groups stay up, and act on the others as fields
            a, b, w = small.edges
            is_free = ~(is_held[a] | is_held[b])
            self._h = np.where(is_held, small.scale, small.local_fields(is_held.astype(float)))
            couplings = ListedCouplings(small.n, a[is_free], b[is_free], w[is_free])
        self._plan = EliminationPlan(couplings, order)
        self.held_share = max(is_held.sum() - 1, 0) / small.n
        checkpoint(merge_cost(model))

    def lowest(self, count: int) -> Array:
        plan, h = self._plan, self._h
        try:
            flips = plan.minimum(h)[None] if count == 1 else plan.lowest_states(h, count)
        except NotConverged:  # the terms span too many orders of magnitude
            return self._first[None]
        return self._first * flips[:, self._groups]


def merged(model: Ising, parents: Array, rng: np.random.Generator) -> Merge:
    """A mixture of up to 32 states that is no higher than the lowest of them."""
    mixtures = _Mixtures(model, parents, rng)
    return Merge(mixtures.lowest(1)[0], mixtures.held_share)


def lowest_mixtures(model: Ising, parents: Array, count: int, rng: np.random.Generator) -> Array:
    """That many of the lowest mixtures of up to 32 states, or all if there are fewer."""
    return _Mixtures(model, parents, rng).lowest(count)


def tournament(model: Ising, states: Array, rng: np.random.Generator) -> Array:
    """Merge a few at a time, until one is left. Returns the last states, with that one first."""
    waiting, count = deque(states), _FIRST_PARENTS
    last = deque(states[:_FINALISTS][::-1], _FINALISTS)
    while len(waiting) > 1:
        parents = [waiting.popleft() for _ in range(min(count, len(waiting)))]
        merge = merged(model, np.array(parents), rng)
        waiting.append(merge.state)
        last.append(merge.state)
        count += 1 if merge.held_share <= _HELD_SHARE else -1
        count = min(max(count, _LEAST_PARENTS), _MOST_PARENTS)
    return np.array(last)[::-1]


def annealed_mixture(model: Ising, states: Array, cost: float, rng: np.random.Generator) -> Array:
    """The groups of many states are too wide to eliminate, but few enough to anneal well."""
    small, groups = _shared_groups(model, states)
    reduction = reduced(small)
    core = reduction.model
    flips = np.ones((1, core.n), np.int8)
    if core.n:
        population = Population.quickest(core)
        sweeps = min(max(int(cost / population.sweep_cost), _FIRST_SWEEPS), _FIRST_SWEEPS * core.n)
        cooled = population.cooled(cooling(core, sweeps), 1, _LEAST_PARENTS, rng)
        flips = merged(core, np.vstack([flips, cooled]), rng).state[None]
    return states[0] * reduction.restore(flips)[0, groups]


@dataclass(frozen=True)
class Recombination(SearchSolver):
    """Chains cool in islands, and the islands' best states are merged. For sparse models."""

    name: ClassVar[str] = "recombination"

    def first_search_cost(self, model: Ising) -> float:
        sweeps = _FIRST_SWEEPS * Population.quickest(model).sweep_cost
        return sweeps + _FIRST_MERGES * merge_cost(model)

    def search(self, model: Ising, cost: float, rng: np.random.Generator) -> LowState:
        sweeps = cost / Population.quickest(model).sweep_cost
        groups = max(int(np.sqrt(sweeps / _SWEEPS_PER_SQUARED_GROUP)), 1)
        return lowest_state(model, _generation(model, cost, groups, _FRESH_START, None, rng)[None])

    def improve(
        self, model: Ising, state: Array, cost: float, rng: np.random.Generator
    ) -> LowState:
        """Copies of the state are warmed and cooled, and whatever gains they make are merged."""
        sweeps = cost / Population.quickest(model).sweep_cost
        reheats = max(int(np.sqrt(sweeps / _SWEEPS_PER_SQUARED_REHEAT)), 1)
        for start in rng.uniform(*_REHEATED, reheats):
            state = _generation(model, cost / reheats, 1, start, state[None], rng)
        return lowest_state(model, state[None])


def _generation(
    model: Ising,
    cost: float,
    groups: int,
    start: float,
    known: Array | None,
    rng: np.random.Generator,
) -> Array:
    """Cool from the ``known`` states or from random ones, with as many islands as can be merged."""
    population = Population.quickest(model)
    merges = min(_MERGING * cost / merge_cost(model), groups * population.lanes / _LEAST_PARENTS)
    cooling_cost = (1 - _FINAL) * cost - merges * merge_cost(model)
    sweeps = max(int(cooling_cost / (groups * population.sweep_cost)), _LEAST_SWEEPS)
    islands = max(round(_FIRST_PARENTS * merges), _FIRST_PARENTS)
    states = population.cooled(cooling(model, sweeps, start), groups, islands, rng, known)
    finalists = tournament(model, states if known is None else np.vstack([known, states]), rng)
    if _FINAL * cost < merge_cost(model):
        return finalists[0]
    return annealed_mixture(model, finalists, _FINAL * cost, rng)
