"""Exact answers by visiting all states, in blocks whose energies are one matrix product."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..core.arguments import Array
from ..core.execution import checkpoint
from ..core.model import Ising

MAX_SPINS = 38
_BLOCK = 2**16


def all_states(n: int) -> Array:
    """Every state of n spins; bit k of a row's number is spin k, 1 for up."""
    return 2.0 * (np.arange(2**n)[:, None] >> np.arange(n) & 1) - 1


class Enumeration:
    """Splits the spins in two; a state is a row of the first half and a column of the second."""

    name = "enumeration"

    def __init__(self, model: Ising) -> None:
        self.model = model
        self.cost = 1.5 * 2.0**model.n + 2e4 if model.n <= MAX_SPINS else np.inf

    def for_model(self, model: Ising) -> "Enumeration":
        """The same plan, for a model on the same graph."""
        return self if model is self.model else Enumeration(model)

    @cached_property
    def _halves(self) -> tuple[Array, Array, Array, Array]:
        """The states of each half, and two factors whose product is minus the energy."""
        n, h, split = self.model.n, self.model.h, self.model.n // 2
        J = self.model.couplings.times(np.eye(n))
        first = all_states(split)
        second = all_states(n - split)

        def alone(x: Array, part: slice) -> Array:
            return np.einsum("ij,ij->i", x, x @ J[part, part] / 2 + h[part])

        left = [first @ J[:split, split:], alone(first, slice(split)), np.ones(len(first))]
        right = [second, np.ones(len(second)), alone(second, slice(split, n))]
        return first, second, np.column_stack(left), np.column_stack(right).T.copy()

    def _blocks(self, rows: Array | None = None) -> Iterator[tuple[slice, Array]]:
        """Minus the energy, for some rows at a time."""
        *_, left, right = self._halves
        left, step = left if rows is None else left[rows], max(1, _BLOCK // right.shape[1])
        for start in range(0, len(left), step):
            yield slice(start, start + step), left[start : start + step] @ right
            checkpoint(1.5 * _BLOCK)

    def _weights(
        self, beta: float, rows: Array | None = None
    ) -> Iterator[tuple[slice, Array, Array]]:
        """Each row's Boltzmann weights over its largest, and minus the energy of that largest."""
        for part, block in self._blocks(rows):
            top = block.max(axis=1)
            block -= top[:, None]
            block *= beta
            yield part, np.exp(np.maximum(block, -700, out=block), out=block), top

    def _row_law(self, beta: float) -> tuple[Array, float]:
        blocks = [(top, weights.sum(axis=1)) for _, weights, top in self._weights(beta)]
        top, sums = map(np.concatenate, zip(*blocks, strict=True))
        weights = sums * np.exp(beta * (top - top.max()))
        return weights / weights.sum(), float(np.log(weights.sum()) + beta * top.max())

    def log_partition(self, beta: float) -> float:
        return self._row_law(beta)[1]

    def pivots(self, pairs: Array) -> Array:
        """Sites that each cost a further solve: none, since one pass gives every pair."""
        return pairs[:0, 0]

    def marginals(self, beta: float, pairs: Array) -> tuple[Array, Array]:
        (first, second, *_), law = self._halves, self._row_law(beta)[0]
        column_law = np.zeros(len(second))
        given_row = np.empty((len(first), second.shape[1]))
        for part, weights, _ in self._weights(beta):
            weights *= (law[part] / weights.sum(axis=1))[:, None]
            column_law += weights.sum(axis=0)
            given_row[part] = weights @ second
        across = first.T @ given_row
        products = np.block(
            [[first.T * law @ first, across], [across.T, second.T * column_law @ second]]
        )
        return np.append(law @ first, column_law @ second), products[*pairs.T]

    def sample(self, beta: float, size: int, rng: np.random.Generator) -> Array:
        first, second, *_ = self._halves
        counts = rng.multinomial(size, self._row_law(beta)[0])
        rows, columns = np.flatnonzero(counts), []
        for part, weights, _ in self._weights(beta, rows):
            for cumulative, count in zip(weights.cumsum(axis=1), counts[rows[part]], strict=True):
                columns.append(np.searchsorted(cumulative, rng.random(count) * cumulative[-1]))
        halves = (
            first.astype(np.int8).repeat(counts, axis=0),
            second.astype(np.int8)[np.concatenate(columns)],
        )
        return np.hstack(halves)[rng.permutation(size)]

    def minimum(self) -> Array:
        first, second, left, right = self._halves
        row = np.argmax(np.concatenate([block.max(axis=1) for _, block in self._blocks()]))
        return np.append(first[row], second[np.argmax(left[row] @ right)]).astype(np.int8)
