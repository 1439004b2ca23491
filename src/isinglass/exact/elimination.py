"""Exact answers by variable elimination (Dechter's bucket elimination, 1999).

Spins are summed out one at a time, each leaving a table over its remaining neighbours. The cost is
exponential only in the largest such table, the width. A pass back down gives marginals or states.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, TypeAlias

import numpy as np

from ..core.arguments import Array, require_memory
from ..core.couplings import Couplings
from ..core.errors import InputError
from ..core.execution import checkpoint
from ..core.memo import per_couplings
from ..core.model import Ising
from ..core.results import LogPartition, Marginals, Minimum, Samples
from ..core.solver import Solver
from ..core.task import Need
from ..kernels import elimination, ordering
from ..kernels.elimination import Moments, Odds, Part, Tables, Terms
from . import orders, ranking, rounding

_ENTRY_COST = 4.0
_SITE_COST = 100.0
_DRAWN_SPIN_COST = 15.0
_PLANNING_COST = 3e5
_QUICK_TO_PLAN = 256  # spins
_PASSES = {"log_partition": 1.0, "minimize": 1.0, "sample": 1.5, "marginals": 2.5}
_ENTRIES_AT_ONCE = 2**22  # between two returns to Python
_SPINS_AT_ONCE = 2**20  # that are drawn together, so that their noise stays in the cache
_LEAST_ROWS = 4  # drawn together, so that their look-ups in a large table overlap
_WORTH_RANKING = 4e9  # the cost up to which a list of lowest states is worth proving whole
_HOLDING_FIELD = 1e300  # outweighs any field that the model may have

Held: TypeAlias = tuple[int, float] | None
"""A site, and the value at which it is held."""


class EliminationPlan:
    """The tables of one graph in one ``order`` of its sites, for any fields and any beta."""

    def __init__(self, couplings: Couplings, order: Array) -> None:
        n = self.n = couplings.n
        self._order = order
        self._rank = np.argsort(order)
        self._edges = couplings.edges
        self._tree, entries = orders.elimination_tree(couplings.graph, order)
        self._widths = np.diff(self._tree.starts)
        self.width = int(self._widths.max(initial=0))
        self.cost = _ENTRY_COST * float(entries.sum()) + _SITE_COST * n
        self._place = np.empty(n, np.int64)
        self._adds = np.empty(n, bool)
        scratch = np.empty(n, np.int64)
        self._length = ordering.place_tables(self._tree, self._place, self._adds, scratch)
        has_children = self._tree.first_child >= 0
        self._odds_starts = np.append(0, np.cumsum(has_children << self._widths))

    def memory(self, keeps_odds: bool) -> float:
        """Bytes. Every answer but log Z keeps the odds of each site given its scope."""
        return 8.0 * (self._length + keeps_odds * self._odds_starts[-1])

    def log_partition(self, h: Array, beta: float) -> float:
        terms, tables = self._terms(beta * self._weights, beta * h), self._tables()
        self._forward(terms, tables, Odds(np.empty(0), self._odds_starts), maximise=False)
        roots = tables.values[self._place[self._widths == 0]]
        taken_out = np.abs(terms.weights).sum() + np.abs(terms.h).sum()
        return float(roots.sum() + taken_out)

    def pivots(self, pairs: Array) -> Array:
        """Sites that each cost a further solve, for the pairs that share no table."""
        if not len(pairs):
            return pairs[:, 0]
        _, share_table = self._slots(*pairs.T)
        return np.unique(pairs[~share_table, 0])

    def marginals(self, h: Array, beta: float, pairs: Array) -> tuple[Array, Array]:
        """The mean of each spin, and of the product in each pair."""
        means, products = self._moments(h, beta)
        i, j = pairs.T
        slots, share_table = self._slots(i, j)
        correlation = products[slots]
        for site in self.pivots(pairs):
            # Hold the site at its likelier value v: then <s_i s_j> = v (2 P(v) <s_j | v> - <s_j>).
            value = 1.0 if means[site] >= 0 else -1.0
            given, _ = self._moments(h, beta, held=(site, value))
            own = (i == site) & ~share_table
            correlation[own] = value * ((1 + abs(means[site])) * given[j[own]] - means[j[own]])
        return means, correlation

    def sample(self, h: Array, beta: float, size: int, rng: np.random.Generator) -> Array:
        terms, _, odds = self._odds(h, beta)
        spins = np.empty((size, self.n), np.int8)
        step = max(_LEAST_ROWS, _SPINS_AT_ONCE // self.n)
        for start in range(0, size, step):
            noise = rng.logistic(size=(self.n, min(step, size - start)))
            spins[start : start + step] = self._choose(terms, odds, noise)
            checkpoint(_DRAWN_SPIN_COST * noise.size)
        return spins

    def minimum(self, h: Array) -> Array:
        terms, _, odds = self._odds(h, None)
        return self._choose(terms, odds, np.zeros((self.n, 1)))[0]

    def lowest_states(self, h: Array, count: int) -> Array:
        terms, _, odds = self._odds(h, None)
        return ranking.lowest_states(self._tree, terms, odds, count)[:, self._rank]

    @cached_property
    def _scope_keys(self) -> Array:
        """A rising key for each pair of a site and one of its scope, and one above them all."""
        sites = np.arange(self.n).repeat(self._widths)
        return np.append(sites * self.n + self._tree.scopes[: len(sites)], self.n**2)

    def _slots(self, i: Array, j: Array) -> tuple[Array, Array]:
        """Where each pair of sites stands among the scopes, and whether it does."""
        first, second = self._rank[i], self._rank[j]
        keys = np.minimum(first, second) * self.n + np.maximum(first, second)
        slots = np.searchsorted(self._scope_keys, keys)
        return slots, self._scope_keys[slots] == keys

    @cached_property
    def _weights(self) -> Array:
        i, j, w = self._edges
        weights = np.zeros(self._tree.starts[-1])
        weights[self._slots(i, j)[0]] = w
        return weights

    def _terms(self, weights: Array, h: Array, held: Held = None) -> Terms:
        terms = Terms(weights, h[self._order])
        if held:
            site, value = held
            terms.h[self._rank[site]] = value * _HOLDING_FIELD
        return terms

    def _tables(self) -> Tables:
        return Tables(np.empty(self._length), self._place, self._adds)

    def _forward(self, terms: Terms, tables: Tables, odds: Odds, maximise: bool) -> None:
        self._pass(partial(elimination.forward, self._tree, terms, tables, odds, maximise), 0)

    def _odds(self, h: Array, beta: float | None, held: Held = None) -> tuple[Terms, Tables, Odds]:
        """Each site's odds given its scope; for a beta of None, those of the lowest states."""
        factor, tables = 1.0 if beta is None else beta, self._tables()
        if not rounding.blurs(np.append(self._edges[2], h), beta):
            terms = self._terms(factor * self._weights, factor * h, held)
            odds = Odds(np.empty(self._odds_starts[-1]), self._odds_starts)
            self._forward(terms, tables, odds, maximise=beta is None)
            return terms, tables, odds
        starts = np.append(0, np.cumsum(1 << self._widths))
        require_memory(8.0 * (2 * self._length + starts[-1]), "elimination with such large terms")
        coarse, fine = rounding.split(np.append(h, self._weights), beta)
        exact = Part(self._terms(coarse[self.n :], coarse[: self.n], held), self._tables())
        rest = Part(self._terms(factor * fine[self.n :], factor * fine[: self.n], held), tables)
        odds = Odds(np.empty(starts[-1]), starts)
        self._pass(
            partial(elimination.forward_split, self._tree, exact, rest, factor, odds, beta is None),
            0,
        )
        return rest.terms, tables, odds

    def _moments(self, h: Array, beta: float, held: Held = None) -> tuple[Array, Array]:
        terms, tables, odds = self._odds(h, beta, held)
        moments = Moments(np.zeros(self.n), np.zeros(len(self._scope_keys)))
        backward = partial(elimination.backward, self._tree, terms, tables, odds, moments)
        self._pass(backward, self.n - 1)
        return moments.means[self._rank], moments.products

    def _pass(self, kernel: Callable[[Array, int], None], first_site: int) -> None:
        cursor = np.array([first_site, 0])
        # A kernel counts an entry once for its own table, and once for each child's.
        cost = min(_ENTRY_COST * _ENTRIES_AT_ONCE / 2, self.cost)
        while 0 <= cursor[0] < self.n:
            kernel(cursor, _ENTRIES_AT_ONCE)
            checkpoint(cost)

    def _choose(self, terms: Terms, odds: Odds, noise: Array) -> Array:
        """A state for each column of ``noise``: a spin is up where its log odds exceed that."""
        spins = np.empty(noise.shape, np.int8)
        elimination.choose(self._tree, terms, odds, noise, spins, np.empty(len(noise.T), np.int64))
        return spins[self._rank].T


def is_too_dense(couplings: Couplings) -> bool:
    """A graph of width w has fewer than w edges for each site."""
    return couplings.n_edges > ordering.MAX_WIDTH * couplings.n


@per_couplings
def _best_plan(couplings: Couplings) -> EliminationPlan | None:
    if is_too_dense(couplings):
        return None
    order = orders.best_order(couplings)
    return EliminationPlan(couplings, order.sites) if order.entries.sum() < math.inf else None


def _plan(model: Ising) -> EliminationPlan:
    if (plan := _best_plan(model.couplings)) is None:
        raise InputError(f"its width is past the {ordering.MAX_WIDTH} that elimination takes")
    return plan


@dataclass(frozen=True)
class Elimination(Solver):
    """Any task on a narrow graph: a tree, a strip, or a grid of side up to 30."""

    name: ClassVar[str] = "elimination"
    family: ClassVar[str] = "exact"

    def least_cost(self, model: Ising, need: Need) -> float:
        """It includes the search for an order, so that a quicker solver need not wait for that."""
        cost = max(len(need.betas), 1) * (_PLANNING_COST + _SITE_COST * model.n)
        if model.n < _QUICK_TO_PLAN or is_too_dense(model.couplings):
            return cost
        return cost + _ENTRY_COST * float(orders.search_effort(model.couplings).sum())

    def cost(self, model: Ising, need: Need) -> float:
        plan = _plan(model)
        memory = plan.memory(keeps_odds=need.operation != "log_partition")
        require_memory(memory, f"elimination at a width of {plan.width}")
        solves = _PASSES[need.operation] * (1 + len(plan.pivots(need.pairs)))
        drawn = need.states * model.n if need.operation == "sample" else 0
        return max(len(need.betas), 1) * (solves * plan.cost + _DRAWN_SPIN_COST * drawn)

    def log_partition(self, model: Ising, beta: float, rng: np.random.Generator) -> LogPartition:
        return LogPartition(value=_plan(model).log_partition(model.h, beta), stderr=0.0, beta=beta)

    def marginals(self, model: Ising, beta: float, pairs: Array) -> Marginals:
        return Marginals.exact(model, beta, *_plan(model).marginals(model.h, beta, pairs))

    def sample(self, model: Ising, beta: float, size: int, rng: np.random.Generator) -> Samples:
        return Samples.independent(model, _plan(model).sample(model.h, beta, size, rng), beta)

    def minimize(self, model: Ising, rng: np.random.Generator) -> Minimum:
        return Minimum.at(model, _plan(model).minimum(model.h), optimal=True)

    def lowest_states(self, model: Ising, count: int) -> Minimum:
        return Minimum.at(model, _plan(model).lowest_states(model.h, count), optimal=True)


def behind_elimination(model: Ising, need: Need, cost: float) -> float:
    """The cost of a proof that cannot rank states, raised to let a cheap elimination go first."""
    if need.states <= 1:
        return cost
    try:
        ranked = Elimination().cost(model, need)
    except InputError:
        return cost
    return max(cost, ranked + _PLANNING_COST) if ranked <= _WORTH_RANKING else cost
