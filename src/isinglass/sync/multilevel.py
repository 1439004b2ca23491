"""Signs that agree with a weighted graph, by multilevel contraction."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..core.arguments import Array
from ..core.execution import checkpoint
from ..kernels import contraction

_SHARE = 0.45  # of the sites, that join a neighbour at each level
_NOISE = 0.3


class Graph(NamedTuple):
    """Compressed rows, with each edge in both directions."""

    bounds: Array
    neighbours: Array
    weights: Array

    @property
    def n(self) -> int:
        return len(self.bounds) - 1


class Grouping(NamedTuple):
    """Each site's group, and its sign within that group."""

    groups: Array
    flips: Array
    size: int


class Pattern:
    """Edges, some of them parallel, laid out once for many sets of weights."""

    def __init__(self, n: int, i: Array, j: Array) -> None:
        sites, others = np.append(i, j), np.append(j, i)
        entries = np.arange(len(sites))
        by_site = sparse.csr_array((others, (sites, entries)), shape=(n, max(len(sites), 1)))
        self._bounds, self._neighbours = by_site.indptr.astype(np.int64), others[by_site.indices]
        self._edges = by_site.indices % max(len(i), 1)

    def graph(self, weights: Array) -> Graph:
        return Graph(self._bounds, self._neighbours, weights.astype(np.float32)[self._edges])


def bind(n: int, i: Array, j: Array, signs: Array) -> Grouping:
    """Groups from edges with the given relative signs; earlier edges win over later ones."""
    groups, flips = np.empty(n, np.int32), np.empty(n, np.int8)
    ends = i.astype(np.int32, copy=False), j.astype(np.int32, copy=False)
    return Grouping(groups, flips, contraction.bind(*ends, signs.astype(np.int8), groups, flips))


def _merge(graph: Graph, grouping: Grouping) -> Graph:
    groups, flips, size = grouping
    merged = (
        np.empty(size + 1, np.int64),
        np.empty(len(graph.weights) + 1, np.int32),
        np.empty(len(graph.weights) + 1, np.float32),
    )
    contraction.merge(tuple(graph), groups, flips, np.empty((3, graph.n), np.int32), merged)
    return Graph(merged[0], merged[1][: merged[0][-1]], merged[2][: merged[0][-1]])


def solve(graph: Graph, beta: float, rng: np.random.Generator) -> Array:
    """Contract the surest edges until none is left, then undo the levels with greedy flips.

    ``beta`` turns a weight into half a log odds. A site with one or two neighbours has no other
    evidence, so it draws its sign from those odds: solves then differ along a chain, as they must.
    """
    levels, noise = [], 1 + _NOISE * rng.random(8192, np.float32)
    while len(graph.weights):
        partner = np.empty(graph.n, np.int32)
        weight, share = np.empty((2, graph.n), np.float32)
        contraction.best_edges(tuple(graph), noise, partner, weight, share)
        if not (rank := int(np.ceil(_SHARE * np.count_nonzero(share)))):
            break
        joining = np.flatnonzero(share >= np.partition(share, -rank)[-rank])
        weight, thin = weight[joining], np.flatnonzero(np.diff(graph.bounds)[joining] <= 2)
        weight[thin] = 2 * beta * weight[thin] + rng.logistic(size=len(thin))
        grouping = bind(graph.n, joining, partner[joining], np.where(weight < 0, -1, 1))
        levels.append((graph, grouping))
        graph = _merge(graph, grouping)
        checkpoint()
    signs = rng.choice(np.array([-1, 1], np.int8), graph.n)
    for graph, (groups, flips, _) in reversed(levels):
        signs = signs[groups] * flips
        contraction.descend(tuple(graph), signs, 2)
    return signs
