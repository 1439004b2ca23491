"""The ground state of a planar model, by matching its frustrated faces (Bieche et al. 1980).

Fields are edges to one further spin, so they are allowed wherever that leaves the graph planar.
A state is held as its *cut*: for each edge, whether its ends differ.

The matching takes only whole weights of 24 bits. Couplings that are multiples of one number are
exact in those. For others, the state that it finds is put to a test: the couplings are rounded
again, each in the direction that speaks against that state, and if it still wins, it is the lowest.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.couplings import Couplings, ListedCouplings
from ..core.errors import InputError, NotConverged
from ..core.model import Ising, per_model
from ..core.results import Minimum
from ..core.solver import Solver
from ..core.task import Need
from . import joins, planarity
from .elimination import Elimination, behind_elimination
from .groups import bind, contracted
from .joins import BOUNDARY, MAX_WEIGHT, lightest_join
from .multiples import as_multiples
from .reduction import edges_with_fields
from .rounding import spans_far

_CALL_COST = 5e6  # and half a second for the first import of PyMatching
_LARGEST_ROUNDED = MAX_WEIGHT - 2**16  # leaves room for the margins
_TESTS = 6  # each further one is for the near ties that the one before has found
_NEAR_TIES_COST = 1e9  # the most for settling near ties by elimination
_FIRST_CAP = 16.0  # times the median size of a coupling; Gaussian ones stay below it
_CAPS, _CAP_GROWTH = 3, 32.0  # that are tried, each this much higher than the one before


class _Answer(NamedTuple):
    cut: Array
    is_proven: bool


class _Dual:
    """The faces on the two sides of each edge. Each component's largest face is the boundary."""

    def __init__(self, couplings: Couplings, embedding: planarity.Embedding) -> None:
        self.couplings = couplings
        face = embedding.face
        self.n_faces = int(face.max()) + 1
        node = np.arange(self.n_faces)
        node[face[planarity.longest_faces(couplings, embedding)]] = BOUNDARY
        halves = np.flatnonzero(embedding.source < couplings.adjacency.neighbours)
        sides = np.stack([face[halves], face[embedding.twin[halves]]], axis=1)
        self.ends = node[sides]

    def lowest_cut(self, whole: Array) -> Array:
        """For whole couplings up to `MAX_WEIGHT` in size."""
        is_negative = whole < 0
        counts = np.bincount(self.ends[is_negative].ravel() - BOUNDARY, minlength=self.n_faces + 1)
        return is_negative ^ lightest_join(self.ends, np.abs(whole), counts[1:] % 2 == 1)

    def margins(self, is_open: Array) -> Array:
        """For each other edge, half the open edges that a path can take at each of its ends."""
        nodes, ends = self.n_faces + 1, self.ends - BOUNDARY
        first, second = ends[is_open].T
        cluster = bind(nodes, first, second).groups
        open_edges = np.bincount(cluster[first], minlength=nodes)
        reach = open_edges[cluster[ends]].sum(axis=1)
        return np.where(is_open, 0, np.ceil(reach / 2))


def _gauged(w: Array, cut: Array) -> Array:
    """The couplings in the gauge in which this state is all up."""
    return np.where(cut, -w, w)


def _satisfies_all(w: Array, cut: Array) -> bool:
    return bool((_gauged(w, cut) >= 0).all())


def _rise(w: Array, cut: Array, other: Array) -> float:
    """Half the energy of the ``other`` state less that of this one, without rounding."""
    return math.fsum(_gauged(w, cut)[cut != other])


def _in_units(w: Array) -> Array:
    """In a power of two of the median size, so that couplings of that size stay whole."""
    ratios = w / _median_size(w)
    return np.ldexp(ratios, math.floor(math.log2(_LARGEST_ROUNDED / np.abs(ratios).max())))


def _median_size(w: Array) -> float:
    sizes = np.abs(w[w != 0])
    return float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2])


def _whole(w: Array, is_excess: bool) -> Array | None:
    """A user's couplings may be multiples up to their last bits, but those of an excess count."""
    whole = as_multiples(w, MAX_WEIGHT)
    if whole is None or not is_excess or not whole.any():
        return whole
    unit = np.abs(w).max() / np.abs(whole).max()
    return None if np.fmod(w, unit).any() else whole


def _by_rounding(dual: _Dual, w: Array, is_excess: bool) -> _Answer:
    """Edges on which a test has found a near tie are *open*, and are settled by elimination.

    Two states differ along closed paths of the dual. Rounding can favour such a path only by one
    unit for each open edge on it, and the margins on its other edges take that back. So if a test
    changes only open edges, some ground state differs on no others.
    """
    if (whole := _whole(w, is_excess)) is not None:
        return _Answer(dual.lowest_cut(whole), True)
    units = _in_units(w)
    cut = dual.lowest_cut(np.rint(units))
    adverse = np.floor(_gauged(units, cut))  # each coupling, rounded against this state
    change = dual.lowest_cut(adverse)
    if adverse[change].sum() >= 0:
        return _Answer(cut, True)
    is_open = np.zeros(len(w), bool)
    for _ in range(_TESTS):
        is_open |= change
        tested = adverse - dual.margins(is_open)
        if tested.min() < -MAX_WEIGHT:
            break
        change = dual.lowest_cut(tested)
        if is_open[change].all():
            return _settled(dual.couplings, w, cut, is_open)
    return _Answer(_settled(dual.couplings, w, cut, is_open).cut, False)


def _settled(couplings: Couplings, w: Array, cut: Array, is_open: Array) -> _Answer:
    """The lowest state that differs from this one on open edges alone."""
    i, j, _ = couplings.edges
    small, groups = contracted((i, j, _gauged(w, cut)), np.zeros(couplings.n), ~is_open)
    try:
        if Elimination().cost(small, Need("minimize")) > _NEAR_TIES_COST:
            return _Answer(cut, False)
        flips = Elimination().minimize(small, np.random.default_rng(0)).spins[groups]
    except (InputError, NotConverged):
        return _Answer(cut, False)
    return _Answer(cut ^ (flips[i] != flips[j]), not _swallows(groups[i], groups[j], w))


def _swallows(a: Array, b: Array, w: Array) -> bool:
    """Whether a huge coupling and a small one link the same two groups, and so were added."""
    ends, sizes = np.sort([a, b], axis=0)[:, a != b], np.abs(w[a != b])
    pair = np.unique(ends, axis=1, return_inverse=True)[1].ravel()
    largest = np.zeros(len(sizes))
    np.maximum.at(largest, pair, sizes)
    return spans_far(sizes, largest[pair])


def _with_caps(dual: _Dual, w: Array, is_excess: bool = False) -> _Answer:
    """Huge couplings are cut off at a cap, so that they leave the others some bits.

    The energy is that of the capped couplings plus that of the excess, and a state that is lowest
    for both is lowest for their sum.
    """
    found = []
    first_cap = 2.0 ** math.ceil(math.log2(_FIRST_CAP * _median_size(w)))  # it rounds few bits
    for cap in first_cap * _CAP_GROWTH ** np.arange(_CAPS):
        capped = w.clip(-cap, cap)
        excess = w - capped
        cut, is_proven = _by_rounding(dual, capped, is_excess)
        if _satisfies_all(excess, cut):
            return _Answer(cut, is_proven)
        strong = _with_caps(dual, excess, is_excess=True)
        rest = w - excess  # unlike the excess itself, this is never rounded
        is_proven &= np.array_equal(rest, capped)
        if is_proven and strong.is_proven and _rise(excess, cut, strong.cut) >= 0:
            return _Answer(cut, True)
        # The huge couplings are frustrated among themselves: hold them as they would be alone.
        held = np.where(excess == 0, w, _gauged(np.abs(capped), strong.cut))
        if not np.array_equal(held, capped):
            other, is_proven = _by_rounding(dual, held, is_excess)
            is_held = (other == strong.cut)[excess != 0].all()
            if is_proven and is_held and _wins_by(dual, excess, other, np.abs(rest).sum()):
                return _Answer(other, True)
            found.append(other)
        found.append(cut)
    return _Answer(min(found, key=lambda cut: _rise(w, found[0], cut)), False)


def _wins_by(dual: _Dual, w: Array, cut: Array, gap: float) -> bool:
    """Whether a state that differs on an edge with a coupling is surely higher by twice the gap."""
    unit = max(np.abs(w).max() / _LARGEST_ROUNDED, gap)
    adverse = np.where(w == 0, 0, np.floor(_gauged(w, cut) / unit) - 1)
    return bool(adverse[dual.lowest_cut(adverse)].sum() >= 0)


@per_model
def _without_fields(model: Ising) -> Couplings:
    if not model.h.any():
        return model.couplings
    return ListedCouplings(model.n + 1, *edges_with_fields(model))


def _embedding(model: Ising) -> planarity.Embedding:
    if (embedding := planarity.planar_embedding(_without_fields(model))) is None:
        with_fields = ", with its fields as edges to one more spin," if model.h.any() else ""
        raise InputError(f"its graph{with_fields} is not planar, which rules out a matching")
    return embedding


def matched_minimum(model: Ising) -> Minimum:
    """A ground state of a planar model without fixed spins; rarely one that is not proven so."""
    couplings = _without_fields(model)
    i, j, w = couplings.edges
    if not len(w):
        return Minimum.at(model, np.ones(model.n, np.int8), optimal=True)
    cut, is_proven = _with_caps(_Dual(couplings, _embedding(model)), w)
    spins = bind(couplings.n, i, j, 1 - 2 * cut.astype(np.int8)).flips
    return Minimum.at(model, (spins * spins[-1])[: model.n], optimal=is_proven)


@dataclass(frozen=True)
class PlanarMatching(Solver):
    """The lowest state of a planar model whose fields, if it has any, are all round one face."""

    name: ClassVar[str] = "planar-matching"
    family: ClassVar[str] = "exact"

    def least_cost(self, model: Ising, need: Need) -> float:
        return _CALL_COST + planarity.COST_PER_EDGE * model.couplings.n_edges

    def cost(self, model: Ising, need: Need) -> float:
        if not planarity.may_be_planar(model.couplings):
            raise InputError("its graph is not planar, which rules out a matching")
        _embedding(model)
        joins.require_pymatching()
        w = _without_fields(model).edges[2]
        calls = 2 if as_multiples(w, MAX_WEIGHT) is None else 1
        return behind_elimination(model, need, _CALL_COST + calls * joins.COST_PER_EDGE * len(w))

    def minimize(self, model: Ising, rng: np.random.Generator) -> Minimum:
        found = matched_minimum(model)
        if not found.optimal:
            raise NotConverged("the matching has too few bits to settle its near ties", found)
        return found
