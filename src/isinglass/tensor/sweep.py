"""Sweeps over a planar graph: the order in which a frontier takes up its spins and edges.

A sweep sets out from one half of the rim, which is the longest face. On a lattice its frontier is
then straight, and needs half the bond that a staircase does. It is found from the couplings alone,
so it serves however the spins are numbered, and for any fields and any beta.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..core.arguments import Array
from ..core.couplings import Couplings
from ..core.errors import InputError
from ..core.execution import checkpoint
from ..core.memo import per_couplings
from ..exact.planarity import Embedding, best_of_each, longest_faces, planar_embedding
from ..kernels import frontier
from ..kernels.frontier import GROW, LEFT, NONE, RIGHT, SUM

STEPS_PER_SPIN = 2  # on a square lattice; it gives costs before a sweep has been planned
_SMALL_FACE = 8  # edges; the frontier crosses a larger face, as it does a hole, in several passes


@dataclass(frozen=True)
class Sweep:
    """``steps`` are records of `frontier.STEP`; ``twin`` has a last entry for NONE."""

    steps: Array
    twin: Array

    @cached_property
    def slots(self) -> int:
        """Room for the longest frontier, and for the two ends beyond it."""
        return int(np.abs(self.steps["slot_behind"] - self.steps["slot_ahead"]).max()) + 3

    @cached_property
    def entries(self) -> Array:
        """For each step and for the end, how many steps before it have an entry on the tape."""
        return np.append(0, np.cumsum(self.steps["kind"] != GROW))

    @cached_property
    def splits(self) -> Array:
        """For each step and for the end, how many steps before it leave a spin behind."""
        return np.append(0, np.cumsum(self.steps["kind"] != SUM))


class Sweeps:
    """Two sweeps of one graph, in opposite directions. Each is planned on first use."""

    def __init__(self, couplings: Couplings, embedding: Embedding) -> None:
        self._graph, self._components = couplings.graph, couplings.components
        self._embedding = embedding
        self._on_rim = longest_faces(couplings, embedding)
        self._planned: dict[int, Sweep] = {}

    def __getitem__(self, direction: int) -> Sweep:
        if direction not in self._planned:
            self._planned[direction] = self._plan(self._starts[direction])
        return self._planned[direction]

    @cached_property
    def _starts(self) -> tuple[Array, Array]:
        """For each direction, a half-edge on the rim of each component. They lie far apart."""
        face, source = self._embedding.face, self._embedding.source
        component = self._components[source]
        rim = np.flatnonzero(np.isin(face, face[self._on_rim]))

        def farthest(edges: Array) -> Array:
            rank = _search_rank(self._graph, source[edges])
            return rim[best_of_each(component[rim], rank[source[rim]])]

        first = farthest(self._on_rim)
        return first, farthest(first)

    def _drawing(self) -> frontier.Drawing:
        embedding = self._embedding
        following, twin, face = embedding.following, embedding.twin, embedding.face
        inward = np.stack([following, following])
        inward[RIGHT, following] = np.arange(len(following))
        is_small = (np.bincount(face) <= _SMALL_FACE)[face]
        return frontier.Drawing(
            target=self._graph.indices.copy(),
            twin=np.append(twin, np.int32(NONE)),
            inward=inward,
            is_small=np.stack([is_small, is_small[twin]]),
        )

    def _plan(self, starts: Array) -> Sweep:
        """The sweep that sets out from these half-edges, one on the rim of each component."""
        drawing, face = self._drawing(), self._embedding.face
        first_sites = self._embedding.source[starts]
        half_rims = np.bincount(face)[face[starts]] // 2
        degrees = np.diff(self._graph.indptr)
        lone = np.flatnonzero(degrees == 0)
        openings = np.column_stack(
            [np.append(first_sites, lone), np.append(half_rims, np.zeros_like(lone))]
        )
        room = len(degrees) + len(drawing.twin)
        while True:  # the number of steps is not known in advance
            checkpoint()
            room *= 2
            steps = np.empty(room, frontier.STEP)
            state = frontier.empty_frontier(degrees)
            state.outermost[first_sites, LEFT] = starts
            state.outermost[first_sites, RIGHT] = drawing.inward[RIGHT, starts]
            count = frontier.plan(drawing, state, openings, steps)
            if count != NONE:
                return Sweep(steps[:count].copy(), drawing.twin)


@per_couplings
def planar_sweeps(couplings: Couplings) -> Sweeps | None:
    """None if the graph is not planar."""
    embedding = planar_embedding(couplings)
    return None if embedding is None else Sweeps(couplings, embedding)


def required_sweeps(couplings: Couplings) -> Sweeps:
    if (sweeps := planar_sweeps(couplings)) is None:
        raise InputError("its graph is not planar, which rules out the tensor network")
    return sweeps


def _search_rank(graph: sparse.csr_array, roots: Array) -> Array:
    """When a breadth-first search from all the roots at once reaches each site."""
    from scipy.sparse.csgraph import breadth_first_order

    n = graph.shape[0]
    neighbours = np.append(graph.indices, roots)
    bounds = np.append(graph.indptr, len(neighbours))
    rooted = sparse.csr_array((np.ones(len(neighbours)), neighbours, bounds), (n + 1, n + 1))
    order = breadth_first_order(rooted, n, return_predecessors=False)
    rank = np.zeros(n + 1, np.int64)
    rank[order] = np.arange(len(order))
    return rank
