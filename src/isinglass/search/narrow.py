"""Chains for a search on a sparse model, whose terms are rounded to 8 or 16 bits."""

from typing import NamedTuple

import numpy as np

from ..chains import layout
from ..core.arguments import Array, require_memory
from ..core.execution import SLICE, checkpoint
from ..core.model import Ising, per_model
from ..exact.multiples import as_multiples
from ..kernels import narrow, ordering
from ..kernels.random import STREAM
from .cooling import temperature_range

_SWEEP_COST, _SITE_COST, _EDGE_COST = 150.0, 3.3, 0.9  # of one sweep of one group
_THRESHOLD_RANGE = 4.0  # in units of the hottest temperature; one threshold in 3000 is higher
_COARSEST = 0.1  # the rounding of a field, over the coldest temperature
_BLOCK = 8192  # sites that are reordered among themselves, so that neighbours stay in the cache
_MOST_KEY = 255  # of a degree or a colour, so that both fit NumPy's quick sort of 16 bits


class Rounding(NamedTuple):
    """The terms count in ``unit``, as integers of ``dtype``."""

    unit: float
    dtype: type[np.signedinteger]

    @property
    def lanes(self) -> int:
        """The chains in a group."""
        return narrow.LINE // np.dtype(self.dtype).itemsize


@per_model
def rounding(model: Ising) -> Rounding | None:
    """The narrowest integers that serve; None if 16 bits would blur the model's cold end."""
    adjacency, (hot, cold) = model.couplings.adjacency, temperature_range(model)
    sums = np.bincount(adjacency.sites, np.abs(adjacency.weights), model.n)
    span = (sums + 2 * np.abs(model.h)).max() + _THRESHOLD_RANGE / hot
    degree = np.diff(adjacency.bounds).max() + 1
    whole = as_multiples(np.append(adjacency.weights, model.h), np.iinfo(np.int16).max)
    if whole is not None:
        unit = model.scale / np.abs(whole).max(initial=1)
        for dtype in np.int8, np.int16:
            if span < unit * np.iinfo(dtype).max:
                return Rounding(unit, dtype)
    unit = span / (np.iinfo(np.int16).max - degree)  # each term may be rounded up
    terms_per_spin = len(adjacency.weights) / model.n + 1
    is_fine = 0 < unit * cold * np.sqrt(terms_per_spin) <= _COARSEST
    return Rounding(unit, np.int16) if is_fine else None


def group_sweep_cost(model: Ising) -> float:
    return _SWEEP_COST + _SITE_COST * model.n + _EDGE_COST * model.couplings.n_edges


@per_model
def _laid_out(model: Ising, rounded: Rounding) -> tuple[narrow.Graph, Array]:
    """The graph, and the site that each of its rows stands for."""
    bounds, neighbours, weights = model.couplings.adjacency
    unit, dtype = rounded
    order = _update_order(model)
    rank = np.empty(model.n, np.uint32)
    rank[order] = np.arange(model.n)
    degrees = np.diff(bounds)[order]
    new_bounds = np.append(0, degrees.cumsum())
    entries = np.arange(len(weights)) + (bounds[order] - new_bounds[:-1]).repeat(degrees)
    checkpoint()
    whole = np.rint(weights[entries] / unit).astype(np.int32)
    h = np.rint(model.h[order] / unit)
    rows = np.arange(model.n).repeat(degrees)
    base = np.bincount(rows, whole, model.n) + h
    largest_field = (np.bincount(rows, np.abs(whole), model.n) + np.abs(h)).max()
    graph = narrow.Graph(
        bounds=new_bounds.astype(np.uint32),
        neighbours=rank[neighbours[entries]],
        steps=(-2 * whole).astype(dtype),
        base=base.astype(dtype),
        h=h.astype(dtype),
        ceiling=np.iinfo(dtype).max - int(largest_field),
    )
    return graph, order


def _update_order(model: Ising) -> Array:
    """By degree, so that loops are predicted; then by colour, so that no update waits for one."""
    bounds, neighbours, _ = model.couplings.adjacency
    colours, taken = np.zeros(model.n, np.int32), np.full(model.n + 1, -1, np.int32)
    ordering.colour(bounds, neighbours, colours, taken)
    keys = np.minimum(np.diff(bounds), _MOST_KEY) << 8 | np.minimum(colours, _MOST_KEY)
    order = np.argsort(keys.astype(np.uint16), kind="stable")
    blocks = (order // _BLOCK).astype(np.uint16)
    return order[np.argsort(blocks, kind="stable")]


class NarrowChains:
    """Whole groups of chains, from random states or from the rows of ``starts`` in turn."""

    def __init__(
        self,
        model: Ising,
        rounded: Rounding,
        n_chains: int,
        rng: np.random.Generator,
        starts: Array | None,
    ) -> None:
        require_memory(3 * n_chains * model.n, f"a set of {n_chains:,} chains")
        self._model, self._unit = model, rounded.unit
        self._graph, self._order = _laid_out(model, rounded)
        self._stream = rng.integers(2**64, size=(4, STREAM), dtype=np.uint64)
        shape = n_chains // rounded.lanes, model.n, rounded.lanes
        self._spins = layout.aligned_zeros(shape, rounded.dtype)
        for number, group in enumerate(self._spins):
            if starts is None:
                bits = np.frombuffer(rng.bytes(group.size // 8), np.uint8)
                group -= np.unpackbits(bits).view(np.int8).reshape(group.shape)
            else:
                rows = (number * rounded.lanes + np.arange(rounded.lanes)) % len(starts)
                group -= (starts[:, self._order] < 0).T[:, rows]
            checkpoint()

    def last_energies(self, betas: Array) -> Array:
        temperatures = (0.5 / (betas * self._unit)).astype(np.float32)
        cost = len(self._spins) * group_sweep_cost(self._model)
        step = int(SLICE / cost) + 1
        for first in range(0, len(betas), step):
            part = temperatures[first : first + step]
            narrow.sweep(self._graph, self._spins, part, self._stream)
            checkpoint(cost * len(part))
        doubled = np.zeros(self._spins.shape[::2], np.int64)
        narrow.measure(self._graph, self._spins, doubled)
        return doubled.ravel() * (self._unit / 2)

    def resample(self, parents: Array) -> None:
        targets = np.flatnonzero(parents != np.arange(len(parents)))
        narrow.copy_chains(self._spins, parents[targets], targets)

    def states(self, chains: Array) -> Array:
        group, lane = np.divmod(chains, self._spins.shape[2])
        states = np.empty((len(chains), self._model.n), np.int8)
        states[:, self._order] = self._spins[group, :, lane] | 1
        return states
