"""Whether a model's graph can be drawn in the plane without crossings, and such a drawing.

The drawing is combinatorial: it is the order of the edges round each site. It is found from the
couplings alone, however the spins are numbered.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arguments import Array, require_memory
from ..core.couplings import Couplings
from ..core.execution import checkpoint
from ..core.memo import per_couplings
from ..kernels import planarity
from ..kernels.planarity import NONE

COST_PER_EDGE = 150.0
_BYTES_PER_EDGE = 150  # at the test's peak


@dataclass(frozen=True)
class Embedding:
    """Arrays by half-edge, which is an entry of ``couplings.adjacency``.

    A half-edge leaves the site ``source``. Its ``twin`` is the same edge from the other end, and
    ``following`` is the next half-edge round its source, always in the same sense of rotation.
    """

    source: Array
    twin: Array
    following: Array

    @cached_property
    def around(self) -> Array:
        """The half-edges in turn round each site, site after site."""
        return _cycles(self.following)[1]

    @cached_property
    def face(self) -> Array:
        """The face that each half-edge borders, numbered from 0; its twin borders the other."""
        return _cycles(self.following[self.twin])[0]


def longest_faces(couplings: Couplings, embedding: Embedding) -> Array:
    """For each component that has edges, a half-edge on its longest face, which is its *rim*."""
    lengths = np.bincount(embedding.face)
    return best_of_each(couplings.components[embedding.source], lengths[embedding.face])


def best_of_each(group: Array, score: Array) -> Array:
    """The position of the first highest score in each group. No score may be negative."""
    highest = np.zeros(group.max(initial=-1) + 1, score.dtype)
    np.maximum.at(highest, group, score)
    best = np.flatnonzero(score == highest[group])
    _, first = np.unique(group[best], return_index=True)
    return best[first]


def _cycles(successor: Array) -> tuple[Array, Array]:
    """The number of each member's cycle in a permutation, and the members in turn round those."""
    cycle, order = np.full((2, len(successor)), NONE, np.int32)
    planarity.walk_cycles(successor, cycle, order)
    return cycle, order


def may_be_planar(couplings: Couplings) -> bool:
    """Euler's bound on the number of edges, which rules out most graphs for nothing."""
    return couplings.n_edges <= max(3 * couplings.n - 6, couplings.n - 1, 0)


@per_couplings
def planar_embedding(couplings: Couplings) -> Embedding | None:
    """A drawing of the graph, or None if it is not planar."""
    if not may_be_planar(couplings):
        return None
    require_memory(_BYTES_PER_EDGE * couplings.n_edges, "the test of planarity")
    search = _depth_first_search(couplings)
    oriented = np.flatnonzero(search.nesting != NONE).astype(np.int32)
    is_left = _sides(search, _sorted_edges(search, oriented, search.nesting))
    if is_left is None:
        return None
    halves = len(search.source)
    twin = np.empty(halves, np.int32)
    planarity.find_twins(search.target, couplings.adjacency.bounds.copy(), twin)
    rotation = planarity.Rotation(*np.tile(np.arange(halves, dtype=np.int32), (2, 1)))
    outgoing = _sorted_edges(search, oriented, np.where(is_left, -search.nesting, search.nesting))
    scratch = np.empty((3, couplings.n), np.int32)
    planarity.embed(search, outgoing, is_left, twin, rotation, scratch)
    return Embedding(search.source, twin, rotation.following.copy())


def _depth_first_search(couplings: Couplings) -> planarity.Search:
    bounds, neighbours, _ = couplings.adjacency
    height, parent_edge = np.full((2, couplings.n), NONE, np.int32)
    lowpoints = np.full((3, len(neighbours)), NONE, np.int32)
    source, target = couplings.adjacency.sites, neighbours.copy()
    search = planarity.Search(height, parent_edge, source, target, *lowpoints)
    planarity.orient(bounds, search, bounds.copy())
    return search


def _sorted_edges(search: planarity.Search, oriented: Array, nesting: Array) -> planarity.Outgoing:
    checkpoint()
    source = search.source[oriented]
    keys = (source.astype(np.int64) << 32) + nesting[oriented]
    degrees = np.bincount(source, minlength=len(search.height))
    bounds = np.append(0, degrees.cumsum()).astype(np.int32)
    return planarity.Outgoing(bounds, oriented[np.argsort(keys, kind="stable")])


def _sides(search: planarity.Search, outgoing: planarity.Outgoing) -> Array | None:
    """Whether each half-edge lies to the left; None if no choice avoids a crossing."""
    halves = len(search.source)
    reference, lowest_return, stack_bottom = np.full((3, halves), NONE, np.int32)
    side = np.ones(halves, np.int8)
    pairs = np.empty((len(outgoing.edges) + 1, 2, 2), np.int32)  # the last one is scratch
    constraints = planarity.Constraints(reference, side, lowest_return, stack_bottom, pairs)
    if not planarity.choose_sides(search, outgoing, constraints, outgoing.bounds.copy()):
        return None
    planarity.resolve_sides(reference, side, stack_bottom)
    return side < 0
