"""Exact answers by variable elimination, at a cost that is exponential only in the width."""

import copy
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..core.arguments import Array
from ..core.execution import checkpoint
from ..core.model import Ising
from ..kernels import elimination, ordering
from . import orders

ENTRY_COST = 4.0
_BUDGET = 2**22  # entries between two returns to Python


class Elimination:
    """``order`` lists the sites, first eliminated first."""

    name = "elimination"

    def __init__(self, model: Ising, order: Array) -> None:
        self.model, self.order, n = model, order, model.n
        self._tree, entries = orders.symbolic(model.couplings.graph, order, np.zeros(n, np.int32))
        self._widths = np.diff(self._tree[0])
        self.width = int(self._widths.max(initial=0))
        self.cost = ENTRY_COST * entries.sum() + 100 * n
        self._place, self._adds = np.empty(n, np.int64), np.empty(n, bool)
        self._length = ordering.place_tables(
            self._tree, self._place, self._adds, np.empty(n, np.int64)
        )
        self._odds_starts = np.append(0, np.cumsum((self._tree[2] >= 0) << self._widths))

    def for_model(self, model: Ising) -> "Elimination":
        """The same plan, for a model on the same graph."""
        other = copy.copy(self)
        other.model = model
        if model.couplings is not self.model.couplings:
            vars(other).pop("_weights", None)
        return other

    def memory(self, states: bool) -> float:
        """Bytes for log Z alone, or for answers about the ``states``."""
        return 8.0 * (self._length + states * self._odds_starts[-1])

    @cached_property
    def _scope_keys(self) -> Array:
        sites = np.arange(self.model.n).repeat(self._widths)
        return np.append(sites * self.model.n + self._tree[1][: len(sites)], self.model.n**2)

    def _slots(self, i: Array, j: Array) -> tuple[Array, Array]:
        """Where each pair of sites stands among the scopes, and whether it does."""
        rank = np.argsort(self.order)
        keys = np.minimum(rank[i], rank[j]) * self.model.n + np.maximum(rank[i], rank[j])
        slots = np.searchsorted(self._scope_keys, keys)
        return slots, self._scope_keys[slots] == keys

    @cached_property
    def _weights(self) -> Array:
        i, j, w = self.model.edges
        weights = np.zeros(self._tree[0][-1])
        weights[self._slots(i, j)[0]] = w
        return weights

    def _terms(self, beta: float, h: Array | None = None) -> tuple[Array, Array]:
        return beta * self._weights, (beta * self.model.h if h is None else h)[self.order]

    def _forward(
        self, terms: tuple[Array, Array], states: bool, maximise: bool = False
    ) -> tuple[tuple[Array, ...], tuple[Array, Array]]:
        tables = np.empty(self._length), self._place, self._adds
        odds = np.empty(self._odds_starts[-1] * states), self._odds_starts
        self._pass(
            0, lambda *at: elimination.forward(self._tree, terms, tables, odds, maximise, *at)
        )
        return tables, odds

    def _pass(self, first: int, kernel: Callable[[Array, int], None]) -> None:
        cursor = np.array([first, 0])
        while 0 <= cursor[0] < self.model.n:
            kernel(cursor, _BUDGET)
            checkpoint(ENTRY_COST * _BUDGET / 2)

    def log_partition(self, beta: float) -> float:
        terms = self._terms(beta)
        (values, *_), _ = self._forward(terms, states=False)
        return float(
            values[self._place[self._widths == 0]].sum() + sum(np.abs(t).sum() for t in terms)
        )

    def _moments(self, terms: tuple[Array, Array]) -> tuple[Array, Array]:
        tables, odds = self._forward(terms, states=True)
        out = np.zeros(self.model.n), np.zeros(len(self._scope_keys))
        self._pass(
            self.model.n - 1,
            lambda *at: elimination.backward(self._tree, terms, tables, odds, out, *at),
        )
        return out[0][np.argsort(self.order)], out[1]

    def pivots(self, pairs: Array) -> Array:
        """Sites that each cost a further solve, for the pairs that share no table."""
        return np.unique(pairs[~self._slots(*pairs.T)[1], 0])

    def marginals(self, beta: float, pairs: Array) -> tuple[Array, Array]:
        means, products = self._moments(self._terms(beta))
        (slots, shared), (i, j) = self._slots(*pairs.T), pairs.T
        correlation = products[slots]
        for site in self.pivots(pairs):
            # Hold the site at its likelier value v: then <s_i s_j> = v (2 P(v) <s_j | v> - <s_j>).
            value, h = 1.0 if means[site] >= 0 else -1.0, beta * self.model.h
            h[site] = value * 1e300
            given, own = self._moments(self._terms(beta, h))[0], (i == site) & ~shared
            correlation[own] = value * ((1 + abs(means[site])) * given[j[own]] - means[j[own]])
        return means, correlation

    def _states(
        self, terms: tuple[Array, Array], size: int, rng: np.random.Generator | None
    ) -> Array:
        n, (_, odds) = self.model.n, self._forward(terms, states=True, maximise=rng is None)
        spins = np.empty((size, n), np.int8)
        step = max(4, 2**20 // n)
        rank = np.argsort(self.order)
        for start in range(0, size, step):
            part = np.empty((n, min(step, size - start)), np.int8)
            noise = rng.logistic(size=part.shape) if rng else np.zeros(part.shape)
            entries = np.empty(part.shape[1], np.int64)
            elimination.choose(self._tree, terms, odds, noise, part, entries)
            spins[start : start + step] = part[rank].T
            checkpoint()
        return spins

    def sample(self, beta: float, size: int, rng: np.random.Generator) -> Array:
        return self._states(self._terms(beta), size, rng)

    def minimum(self) -> Array:
        return self._states(self._terms(1.0), 1, None)[0]
