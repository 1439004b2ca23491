"""Exact answers by visiting all states.

The spins are cut in two halves, so that a state is a row, for the first half, and a column, for the
second. The energies of a block of rows are then one matrix product.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from ..core.execution import checkpoint
from ..core.model import Ising, per_model
from ..core.results import LogPartition, Marginals, Minimum, Samples
from ..core.solver import Solver
from ..core.task import Need
from . import rounding

MAX_SPINS = 38  # about seven minutes
_STATE_COST = 1.5
_CALL_COST = 2e4
_PASSES = {"log_partition": 1.0, "minimize": 1.0, "sample": 1.5, "marginals": 2.5}
_BLOCK = 2**16  # states whose energies stay in the cache together
_LEAST_EXPONENT = -700.0  # below it, exp gives denormal numbers, which are slow


def all_states(n: int) -> Array:
    """Every state of n spins; bit k of a row's number is spin k, 1 for up."""
    bits = np.arange(2**n)[:, None] >> np.arange(n) & 1
    return 2.0 * bits - 1


class _Halves(NamedTuple):
    """The states of each half, and two factors whose product is minus the energy."""

    first: Array
    second: Array
    left: Array
    right: Array

    def gains(self, rows: Array | None = None) -> Iterator[tuple[slice, Array]]:
        """Minus the energy, for a block of the rows at a time."""
        left = self.left if rows is None else self.left[rows]
        step = max(1, _BLOCK // len(self.second))
        for start in range(0, len(left), step):
            block = left[start : start + step] @ self.right
            yield slice(start, start + step), block
            checkpoint(_STATE_COST * block.size)

    def best_gains(self) -> Array:
        """Minus the lowest energy in each row."""
        return np.concatenate([block.max(axis=1) for _, block in self.gains()])

    def weights(
        self, beta: float, rows: Array | None = None
    ) -> Iterator[tuple[slice, Array, Array]]:
        """Each row's Boltzmann weights over its largest, and minus the energy of that largest."""
        for span, block in self.gains(rows):
            top = block.max(axis=1)
            block -= top[:, None]
            block *= beta
            np.maximum(block, _LEAST_EXPONENT, out=block)
            yield span, np.exp(block, out=block), top

    def row_law(self, beta: float) -> tuple[Array, float]:
        """The probability of each row, and log Z."""
        sums, tops = np.empty((2, len(self.first)))
        for span, weights, top in self.weights(beta):
            sums[span], tops[span] = weights.sum(axis=1), top
        weights = sums * np.exp(beta * (tops - tops.max()))
        return weights / weights.sum(), float(np.log(weights.sum()) + beta * tops.max())


@per_model
def _halves(model: Ising) -> _Halves:
    n, split = model.n, model.n // 2
    J = model.couplings.times(np.eye(n))
    first, second = all_states(split), all_states(n - split)

    def alone(x: Array, span: slice) -> Array:
        """Minus the energy of the terms within one half."""
        return np.einsum("ij,ij->i", x, x @ J[span, span] / 2 + model.h[span])

    left = [first @ J[:split, split:], alone(first, slice(split)), np.ones(len(first))]
    right = [second, np.ones(len(second)), alone(second, slice(split, n))]
    return _Halves(first, second, np.column_stack(left), np.column_stack(right).T.copy())


def _blurs(model: Ising, need: Need) -> bool:
    """log Z is a sum itself, which rounding can change only in its last digits."""
    beta = None if need.operation == "minimize" else need.betas[-1]
    terms = np.append(model.couplings.values, model.h)
    return need.operation != "log_partition" and rounding.blurs(terms, beta)


@dataclass(frozen=True)
class Enumeration(Solver):
    """Any task on up to 38 spins."""

    name: ClassVar[str] = "enumeration"
    family: ClassVar[str] = "exact"

    def cost(self, model: Ising, need: Need) -> float:
        if model.n > MAX_SPINS:
            raise InputError(f"it has more than the {MAX_SPINS} spins that enumeration takes")
        if _blurs(model, need):
            raise InputError("enumeration adds up whole energies, which blurs its weakest terms")
        passes = max(len(need.betas), 1) * _PASSES[need.operation]
        return passes * _STATE_COST * 2.0**model.n + _CALL_COST

    def log_partition(self, model: Ising, beta: float, rng: np.random.Generator) -> LogPartition:
        return LogPartition(value=_halves(model).row_law(beta)[1], stderr=0.0, beta=beta)

    def marginals(self, model: Ising, beta: float, pairs: Array) -> Marginals:
        halves = _halves(model)
        first, second = halves.first, halves.second
        row_law, _ = halves.row_law(beta)
        column_law = np.zeros(len(second))
        second_by_row = np.empty((len(first), second.shape[1]))
        for span, weights, _ in halves.weights(beta):
            weights *= (row_law[span] / weights.sum(axis=1))[:, None]
            column_law += weights.sum(axis=0)
            second_by_row[span] = weights @ second
        within_first = first.T * row_law @ first
        within_second = second.T * column_law @ second
        across = first.T @ second_by_row
        products = np.block([[within_first, across], [across.T, within_second]])
        means = np.append(row_law @ first, column_law @ second)
        return Marginals.exact(model, beta, means, products[*pairs.T])

    def sample(self, model: Ising, beta: float, size: int, rng: np.random.Generator) -> Samples:
        halves = _halves(model)
        counts = rng.multinomial(size, halves.row_law(beta)[0])
        rows, columns = np.flatnonzero(counts), []
        for span, weights, _ in halves.weights(beta, rows):
            for cumulative, count in zip(weights.cumsum(axis=1), counts[rows[span]], strict=True):
                columns.append(np.searchsorted(cumulative, rng.random(count) * cumulative[-1]))
        first = halves.first.astype(np.int8).repeat(counts, axis=0)
        second = halves.second.astype(np.int8)[np.concatenate(columns)]
        return Samples.independent(model, np.hstack([first, second])[rng.permutation(size)], beta)

    def minimize(self, model: Ising, rng: np.random.Generator) -> Minimum:
        halves = _halves(model)
        row = np.argmax(halves.best_gains())
        column = np.argmax(halves.left[row] @ halves.right)
        spins = np.append(halves.first[row], halves.second[column]).astype(np.int8)
        return Minimum.at(model, spins, optimal=True)

    def lowest_states(self, model: Ising, count: int) -> Minimum:
        """They all lie in the rows whose own best states are the lowest."""
        halves = _halves(model)
        rows = np.argsort(-halves.best_gains(), kind="stable")[:count]
        width = len(halves.second)
        gains, places = np.zeros(0), np.zeros(0, np.int64)
        for span, block in halves.gains(rows):
            to_beat = gains[-1] if len(gains) == count else -np.inf
            new = np.flatnonzero(block > to_beat)
            gains = np.append(gains, block.flat[new])
            places = np.append(places, span.start * width + new)
            order = np.argsort(-gains, kind="stable")[:count]
            gains, places = gains[order], places[order]
        states = np.hstack([halves.first[rows[places // width]], halves.second[places % width]])
        return Minimum.at(model, states.astype(np.int8), optimal=True)
