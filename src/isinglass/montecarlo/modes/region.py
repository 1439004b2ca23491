"""A region of a model, and its free energy in one mode while the spins around it stand still.

That free energy comes from annealed importance sampling, on a path from independent spins that have
the mode's means. The path stays inside the mode, and so crosses no transition. Each state is shared
among the modes in proportion to its probability under their independent spins. The modes' estimates
therefore add up to an unbiased one, even if two of them are the same mode.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...chains import rows
from ...chains.layout import LANES
from ...core.arguments import Array
from ...core.execution import SLICE, checkpoint
from ...core.model import Ising
from ...kernels import regions
from ...kernels.random import STREAM

_SITE_COST, _EDGE_COST = 0.6, 0.02  # of one chain's update
_SUREST = 1 - 1e-6  # mean of a reference spin: a huge penalty is then seldom met


class Annealed(NamedTuple):
    """For each chain: its log weight, its mode's log share of its last state, and that state."""

    log_weights: Array
    log_shares: Array
    spins: Array


@dataclass(frozen=True)
class Region:
    """The rising ``sites`` of a model."""

    model: Ising
    sites: Array

    @cached_property
    def _rows(self) -> sparse.csr_array:
        graph = self.model.couplings.graph
        return graph if len(self.sites) == self.model.n else graph[self.sites]

    @cached_property
    def inner(self) -> sparse.csr_array:
        return self._rows if len(self.sites) == self.model.n else self._rows[:, self.sites]

    @cached_property
    def border(self) -> Array:
        """The sites outside that the region is coupled to."""
        is_near = np.bincount(self._rows.indices, minlength=self.model.n) > 0
        is_near[self.sites] = False
        return np.flatnonzero(is_near)

    @cached_property
    def _outer(self) -> sparse.csr_array:
        return self._rows[:, self.border]

    @property
    def sweep_cost(self) -> float:
        return _SITE_COST * len(self.sites) + _EDGE_COST * self.inner.nnz

    def fields_from(self, spins: Array) -> Array:
        """``[row, site]``: what the spins around the region, or their means, add to its fields."""
        return (self._outer @ spins[:, self.border].T.astype(float)).T

    def kernel_rows(self, beta: float) -> tuple[regions.Rows, Array]:
        """The couplings as the kernels take them, and their fields when every spin is down."""
        inner = self.inner
        indices = inner.indptr.astype(np.int64), inner.indices.astype(np.uint32)
        return regions.Rows(*indices, 2 * beta * inner.data), -beta * inner.sum(axis=1)

    def anneal(
        self,
        beta: float,
        fields: Array,
        modes: Array,
        mode: int,
        sweeps: int,
        rng: np.random.Generator,
    ) -> Annealed:
        """One chain from ``modes[mode]``, a row of means, for each row of ``fields``."""
        reference = _reference_fields(modes[mode])
        couplings, all_down = self.kernel_rows(beta)
        path = self._path(beta, fields.mean(axis=0), modes[mode], sweeps)
        step = max(1, int(SLICE / (LANES * self.sweep_cost)))
        n_words, stream = -(-len(fields) // LANES), new_stream(rng)
        words = np.zeros((n_words, len(self.sites)), np.uint64)
        sums = np.zeros((n_words, 2, LANES))
        for word in range(n_words):
            own = fields.take(range(LANES * word, LANES * (word + 1)), axis=0, mode="wrap")
            excess = np.ascontiguousarray((beta * own - reference + all_down).T)
            sums[word, 0] = all_down.sum() / 2 - excess.sum(axis=0)  # every spin starts down
            for start in range(0, len(path) - 1, step):
                stretch = path[start : start + step + 1]
                regions.anneal(
                    words[word], couplings, excess, reference, stretch, sums[word], stream
                )
                checkpoint(LANES * self.sweep_cost * (len(stretch) - 1))
        spins = spins_of(words)[: len(fields)]
        log_weights = sums[:, 1].ravel()[: len(fields)] + np.logaddexp(reference, -reference).sum()
        return Annealed(log_weights, log_shares(spins, modes)[:, mode], spins)

    def _path(self, beta: float, fields: Array, means: Array, sweeps: int) -> Array:
        """From 0, where the first sweep draws from the reference, to 1.

        Strong terms that the reference ignores act early, so the path then starts slowly.
        """
        variances, couplings = 1 - means**2, beta * self.inner
        misfit = beta * fields + couplings @ means - _reference_fields(means)
        squares = variances * (couplings.power(2) @ variances + misfit**2)
        stiffness = np.log1p(np.sqrt(squares.max()))
        even = np.linspace(0, 1, sweeps + 1)
        return np.append(0, np.expm1(stiffness * even) / np.expm1(stiffness) if stiffness else even)


def _reference_fields(means: Array) -> Array:
    return np.arctanh(means.clip(-_SUREST, _SUREST))


def log_shares(spins: Array, modes: Array) -> Array:
    """``[state, mode]``: the log of each mode's share of each state."""
    references = _reference_fields(modes)
    log_chances = spins @ references.T - np.logaddexp(references, -references).sum(axis=1)
    return log_chances - np.logaddexp.reduce(log_chances, axis=1, keepdims=True)


def new_stream(rng: np.random.Generator) -> Array:
    return rng.integers(2**64, size=(4, STREAM), dtype=np.uint64)


def words_of(spins: Array) -> Array:
    """``[word, site]``, with 64 chains to a word, from ``[chain, site]``."""
    return np.ascontiguousarray(rows.pack(spins.T).T)


def spins_of(words: Array) -> Array:
    return rows.unpack(np.ascontiguousarray(words.T), LANES * len(words)).T
