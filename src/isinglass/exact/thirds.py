"""Enumeration as a matrix product, after Williams' algorithm for max-cut (2005).

Cut the spins into thirds, whose states are a, b and c. Every coupling lies within two of them, so
a state's Boltzmann weight is ``AB[a, b] * BC[b, c] * AC[a, c]``, and the sum over b is one matrix
product. A state then costs a multiplication and an addition, in place of an exponential. All terms
are positive, so nothing cancels, but the weights must stay within the range of a double.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.arguments import Array, require_memory
from ..core.execution import SLICE, checkpoint
from ..core.model import Ising
from ..core.results import LogPartition, Marginals, Samples
from ..core.solver import Solver
from ..core.task import Need
from .enumeration import all_states

_LEAST_SPINS = 15  # for fewer, plain enumeration is as quick
_MOST_SPINS = 39  # a table then has half a gigabyte
_LARGEST_EXPONENT = 650.0  # e to this, times the number of states, is still a double
_STATE_COST, _ENTRY_COST, _DRAW_COST, _CALL_COST = 0.03, 3.0, 2.0, 5e4
_PRODUCTS = {"log_partition": 1, "sample": 1, "marginals": 3}  # of matrices, that each task takes
_TABLES = 6  # that are held at once
_ENTRIES_AT_ONCE = 2**17  # for samples; they stay in the cache


class _Thirds:
    """The states of each third, and the three tables of weights."""

    def __init__(self, model: Ising, beta: float) -> None:
        self._J = beta * model.couplings.times(np.eye(model.n))
        self._h = beta * model.h
        self.sites = np.array_split(np.arange(model.n), 3)
        self.states = [all_states(len(sites)) for sites in self.sites]
        self.ab, self.bc, self.ca = self._table(0, 1), self._table(1, 2), self._table(2, 0)

    def _table(self, first: int, second: int) -> Array:
        """The weight of the terms within the first third, and of those between the two."""
        own, other, x = self.sites[first], self.sites[second], self.states[first]
        fields_within = x @ self._J[np.ix_(own, own)] / 2 + self._h[own]
        exponents = x @ self._J[np.ix_(own, other)] @ self.states[second].T
        exponents += np.einsum("ij,ij->i", x, fields_within)[:, None]
        checkpoint(_ENTRY_COST * exponents.size)
        return np.exp(exponents, out=exponents)


def _summed_over_middle(left: Array, right: Array, closing: Array) -> Array:
    """The weight of each pair of outer states, a few rows at a time so that Ctrl-C is seen."""
    weights = np.empty((len(left), right.shape[1]))
    step = max(1, int(SLICE / (_STATE_COST * right.size)))
    for start in range(0, len(left), step):
        rows = slice(start, start + step)
        np.matmul(left[rows], right, out=weights[rows])
        weights[rows] *= closing.T[rows]
        checkpoint(_STATE_COST * left[rows].size * right.shape[1])
    return weights


def _normalised(weights: Array) -> Array:
    weights /= weights.sum()
    return weights


@dataclass(frozen=True)
class ProductEnumeration(Solver):
    """log Z, marginals and samples of up to 39 spins, unless they are very cold."""

    name: ClassVar[str] = "product-enumeration"
    family: ClassVar[str] = "exact"

    def least_cost(self, model: Ising, need: Need) -> float:
        if not _LEAST_SPINS <= model.n <= _MOST_SPINS:
            return math.inf
        states = _PRODUCTS[need.operation] * _STATE_COST * 2.0**model.n
        tables = _TABLES * _ENTRY_COST * 4 ** (model.n / 3)
        draws = _DRAW_COST * need.states * 2 ** (model.n / 3) if need.operation == "sample" else 0
        return len(need.betas) * (states + tables + draws + _CALL_COST)

    def cost(self, model: Ising, need: Need) -> float:
        widest_energy = np.abs(model.edges[2]).sum() + np.abs(model.h).sum()
        if float(need.betas[-1]) * float(widest_energy) > _LARGEST_EXPONENT:
            return math.inf
        require_memory(8 * _TABLES * 4 ** math.ceil(model.n / 3), "the tables of weights")
        return self.least_cost(model, need)

    def log_partition(self, model: Ising, beta: float, rng: np.random.Generator) -> LogPartition:
        thirds = _Thirds(model, beta)
        total = _summed_over_middle(thirds.ab, thirds.bc, thirds.ca).sum()
        return LogPartition(value=math.log(total), stderr=0.0, beta=beta)

    def marginals(self, model: Ising, beta: float, pairs: Array) -> Marginals:
        thirds = _Thirds(model, beta)
        tables = thirds.ab, thirds.bc, thirds.ca
        means, products = np.empty(model.n), np.empty((model.n, model.n))
        for first, middle, last in (0, 1, 2), (1, 2, 0), (2, 0, 1):
            joint = _normalised(_summed_over_middle(tables[first], tables[middle], tables[last]))
            own, other, x = thirds.sites[first], thirds.sites[last], thirds.states[first]
            alone = joint.sum(axis=1)
            means[own] = alone @ x
            products[np.ix_(own, own)] = x.T * alone @ x
            products[np.ix_(own, other)] = across = x.T @ joint @ thirds.states[last]
            products[np.ix_(other, own)] = across.T
        return Marginals.exact(model, beta, means, products[*pairs.T])

    def sample(self, model: Ising, beta: float, size: int, rng: np.random.Generator) -> Samples:
        """The outer thirds are drawn together, and then the middle one given them."""
        thirds = _Thirds(model, beta)
        joint = _normalised(_summed_over_middle(thirds.ab, thirds.bc, thirds.ca))
        a, c = np.unravel_index(rng.choice(joint.size, size, p=joint.ravel()), joint.shape)
        b, cb = np.empty_like(a), thirds.bc.T.copy()
        step = _ENTRIES_AT_ONCE // len(thirds.bc)
        for start in range(0, size, step):
            rows = slice(start, start + step)
            cumulative = (thirds.ab[a[rows]] * cb[c[rows]]).cumsum(axis=1)
            levels = rng.random((len(cumulative), 1)) * cumulative[:, -1:]
            b[rows] = (cumulative >= levels).argmax(axis=1)
            checkpoint(_DRAW_COST * cumulative.size)
        drawn = zip(thirds.states, (a, b, c), strict=True)
        spins = np.hstack([states.astype(np.int8)[picks] for states, picks in drawn])
        return Samples.independent(model, spins, beta)
