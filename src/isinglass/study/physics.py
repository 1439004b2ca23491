"""What the ready-made studies measure on their instances.

The instances of a batch run side by side on tempering ladders (`replicas`). One that no ladder
suits, or that does not settle on it, is given to `observables`, which answers or refuses.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from .. import models
from ..chains.ladders import Ladders, RegularGraph
from ..core.arguments import Array
from ..core.grids import grid_edges
from ..core.model import Ising
from ..exact.kacward import KacWardMatrix, kac_ward_matrix
from ..inference.observables import observables
from ..inference.overlaps import OverlapMeter
from . import replicas, rungs
from .records import Columns
from .tasks import Finish, Point, SideBySide

_STATES = 256  # of an instance; the noise between instances is larger than what these leave
_BATCH = 32  # instances, so that the lanes stay nearly full as the easy ones leave
_MOST_DEGREE = 255  # past it, the dense kernel's kept fields beat summing them afresh
# Nominal nanoseconds after which an instance leaves the ladders for `observables`. That has exact
# methods for chains and planes, and is otherwise the slower way.
_MOST_COST_IF_FLAT, _MOST_COST = 3e8, 3e11
_WIDEST_SCALE = 1e9  # of a coupling or its inverse, for the ladders' single precision
_SAMPLE = 4096  # couplings, from which their law is taken
_HISTOGRAM_DIGITS = 5  # more would only fill the store


def _nishimori_beta(p: float) -> float:
    return float(np.log((1 - p) / p) / 2)


def _noisy_signs(n_edges: int, p: float, rng: np.random.Generator) -> Array:
    """Comparisons that are wrong with chance p. By gauge symmetry, all true signs may be +1."""
    return np.where(rng.random(n_edges) < p, -1.0, 1.0)


def n_spins(dim: int, size: int) -> int:
    """Those of a lattice of side ``size`` or, for ``dim`` 0, of the SK model."""
    return size**dim if dim else size


class _Strip(NamedTuple):
    i: Array
    j: Array
    matrix: KacWardMatrix
    edge_order: Array
    """The edge behind each of the weights that the matrix takes."""


@lru_cache(maxsize=16)
def _strip(size: int) -> _Strip:
    """``size`` rows of ``size - 1`` sites, with both ends of each row tied to one more site.

    A wall needs ``size`` edges to cross it either way. The right ends' edges come last.
    """
    sites = np.arange(size * (size - 1)).reshape(size, size - 1)
    i, j = grid_edges(sites.shape, periodic=False)
    i = np.concatenate([i, sites[:, 0], sites[:, -1]])
    j = np.append(j, np.full(2 * size, sites.size))
    numbered = Ising.from_edges(i, j, np.arange(1, len(i) + 1)).couplings
    edge_order = numbered.adjacency.weights.astype(int) - 1
    return _Strip(i, j, kac_ward_matrix(numbered), edge_order)


def domain_wall(size: int, p: float, rng: np.random.Generator) -> dict[str, float]:
    """The exact log odds, from the data, that the two sides of a 2D lattice truly agree.

    Given their size F, the odds are right with chance 1 / (1 + exp(-F)), so F tanh(F / 2) has the
    same mean as the signed log odds, and less noise.
    """
    strip, beta = _strip(size), _nishimori_beta(p)
    y = _noisy_signs(len(strip.i), p, rng)
    twisted = np.append(y[:-size], -y[-size:])  # the right side is turned over
    alike = strip.matrix.log_partition(y[strip.edge_order], beta)
    unlike = strip.matrix.log_partition(twisted[strip.edge_order], beta)
    log_odds = alike - unlike
    return {"wall": float(log_odds * np.tanh(log_odds / 2))}


@lru_cache(maxsize=4)
def _graph(dim: int, size: int) -> tuple[RegularGraph, OverlapMeter]:
    """A periodic lattice or, for ``dim`` 0, the complete graph, with its edges as in `models`."""
    if dim:
        i, j = grid_edges((size,) * dim, periodic=True)
        colours = np.indices((size,) * dim).sum(axis=0).ravel() % 2
        order = np.argsort(colours, kind="stable")
    else:
        (i, j), order = np.triu_indices(size, 1), np.arange(size)
    return RegularGraph(i, j, order), OverlapMeter(Ising.from_edges(i, j, 1.0))


@dataclass(frozen=True)
class _Disorder:
    """Instances on one graph, whose couplings have this mean and root mean square."""

    dim: int
    size: int
    betas: Array
    mean: float
    rms: float

    @property
    def ladder(self) -> Array | None:
        """None if the instances are better taken one at a time."""
        n = n_spins(self.dim, self.size)
        degree = 2 * self.dim if self.dim else n - 1
        if degree > _MOST_DEGREE or not 1 / _WIDEST_SCALE < self.rms < _WIDEST_SCALE:
            return None
        return rungs.ladder(rungs.Statistics(n, degree, self.mean, self.rms), self.betas)

    def start(self, couplings: Array, rngs: Sequence[np.random.Generator]) -> list[Finish]:
        """For each row of ``couplings``, a function that gives its averages at the betas."""
        graph, meter = _graph(self.dim, self.size)
        found: list[Columns | None] = [None] * len(rngs)
        if (betas := self.ladder) is not None:
            ladders = Ladders(graph, couplings, betas, replicas.SWEEPS_PER_STEP, rngs)
            most_cost = _MOST_COST_IF_FLAT if self.dim in (1, 2) else _MOST_COST
            found = replicas.averages(ladders, np.searchsorted(betas, self.betas), meter, most_cost)
        return [partial(self._finish, *task) for task in zip(found, couplings, rngs, strict=True)]

    def _finish(self, found: Columns | None, couplings: Array, rng: np.random.Generator) -> Columns:
        graph, _ = _graph(self.dim, self.size)
        if found is None:
            found = _alone(Ising.from_edges(graph.i, graph.j, couplings), self.betas, rng)
        return found | {
            "energy": found["energy"] / graph.n,
            "heat_capacity": found["heat_capacity"] / graph.n,
            "overlap_histogram": found["overlap_histogram"].round(_HISTOGRAM_DIGITS),
        }

    @property
    def least_batch(self) -> int:
        return 1 if self.ladder is None else _BATCH


def _alone(model: Ising, betas: Array, rng: np.random.Generator) -> Columns:
    """What `replicas.averages` gives, by whichever method `observables` chooses and checks."""
    found = observables(model, betas, n_samples=_STATES, rng=rng)
    names = "energy", "heat_capacity", "overlap2", "overlap4", "link_overlap", "overlap_histogram"
    waves = {} if found.wave_power is None else {"wave_power": found.wave_power}
    return {name: getattr(found, name) for name in names} | waves | {"sweeps": np.array(0)}


def overlap_moments(dim: int) -> SideBySide:
    """Moments of the overlap of two posterior samples, which has the law of one with the truth."""

    def disorder(point: Point) -> _Disorder:
        size, p = point["size"], point["p"]
        return _Disorder(dim, size, np.array([_nishimori_beta(p)]), mean=1 - 2 * p, rms=1.0)

    def moments(finish: Finish) -> dict[str, float]:
        found = finish()
        return {name: float(found[name][0]) for name in ("overlap2", "overlap4")}

    def start(point: Point, rngs: list[np.random.Generator]) -> list[Finish]:
        n_edges = dim * point["size"] ** dim
        signs = np.array([_noisy_signs(n_edges, point["p"], rng) for rng in rngs], np.int8)
        return [partial(moments, finish) for finish in disorder(point).start(signs, rngs)]

    return SideBySide(start, lambda point: disorder(point).least_batch)


def glass(dim: int, couplings: str, betas: list[float]) -> SideBySide:
    """Averages at all ``betas``, on periodic lattices or, for ``dim`` 0, in the SK model."""
    _, _, typical = models.lattice(_SAMPLE + 1, couplings=couplings, rng=0).edges  # of a chain
    mean, rms = typical.sum() / _SAMPLE, np.linalg.norm(typical) / math.sqrt(_SAMPLE)
    are_signs = dim > 0 and rms > 0 and (np.abs(typical) == 1).all()
    dtype = np.int8 if are_signs else np.float64

    def disorder(point: Point) -> _Disorder:
        law = (mean, rms) if dim else (0.0, point["size"] ** -0.5)
        return _Disorder(dim, point["size"], np.array(betas, float), *law)

    def drawn(size: int, rng: np.random.Generator) -> Array:
        if dim:
            model = models.lattice((size,) * dim, couplings=couplings, periodic=True, rng=rng)
        else:
            model = models.sk(size, rng=rng)
        graph, _ = _graph(dim, size)
        return model.J[graph.i, graph.j]

    def start(point: Point, rngs: list[np.random.Generator]) -> list[Finish]:
        weights = np.array([drawn(point["size"], rng) for rng in rngs], dtype)
        return disorder(point).start(weights, rngs)

    return SideBySide(start, lambda point: disorder(point).least_batch)
