"""States without domain walls, from chains that are full of them, by multilevel contraction.

Short chains order into domains whose walls lie in different places, so the correlation along an
edge, taken over many chains, is almost free of them. Each site joins its best-correlated neighbour,
and the groups join in turn until one is left, as in algebraic multigrid (Brandt and Ron 2003).
Two groups are compared by the sum over the edges between them. In three or more dimensions, where
order travels along many faint paths, small groups are compared by their block spins instead.
"""

from typing import NamedTuple

import numpy as np

from ...core.arguments import Array
from ...core.couplings import Couplings
from ...core.execution import checkpoint
from ...exact.groups import Grouping, bind
from ...kernels import alignment, contraction
from ..draws import Draws, signs_of

_JOINING = 0.45  # the share of the sites that join a neighbour at each level
_LEVELS_PER_STAGE = 3  # after which groups are about five times as large, and are compared afresh
_MANY_NEIGHBOURS = 8  # of a group, on average; in a plane there are at most six
_NOISE = 0.3  # relative, in the choice of edges, so that no two contractions are alike
_NOISE_ENTRIES = 2**13  # that are used over and over, so that they stay in the cache
_TIE_BREAK = 0.1  # relative, in the votes for a block spin
_SURE = 0.98  # what a correlation of 1 in a few chains counts as
_PASSES = 2  # of greedy flips at each level; more change almost nothing


class Graph(NamedTuple):
    """Compressed rows, with each edge in both directions. A weight is half a log odds."""

    bounds: Array
    neighbours: Array
    weights: Array

    @property
    def n(self) -> int:
        return len(self.bounds) - 1


class Level(NamedTuple):
    graph: Graph
    grouping: Grouping


class Coarsening:
    """Groups of a few sites, from which many different states can be contracted.

    ``cooling`` is the posterior's beta over that of the ``chains``.
    """

    def __init__(
        self, couplings: Couplings, chains: Draws, cooling: float, rng: np.random.Generator
    ) -> None:
        bounds, neighbours, _ = couplings.adjacency
        graph = _measured(bounds.astype(np.int64), neighbours.copy(), chains)
        self._cooling, self._rng = cooling, rng
        levels, self._graph, self._spins = self._stage(graph, chains)
        self._grouping = _overall(graph.n, levels)

    def state(self, stages: int) -> Array:
        """A spin for each site. Groups are compared afresh after each of the first ``stages``."""
        levels, graph, spins = list[Level](), self._graph, self._spins
        for _ in range(stages - 1):
            more, graph, spins = self._stage(graph, spins)
            levels += more
        more, top = self._contract(graph, graph.n)
        signs = self._rng.choice(np.array([-1, 1], np.int8), top.n)
        for graph, grouping in reversed(levels + more):
            signs = signs[grouping.groups] * grouping.flips
            contraction.descend(tuple(graph), signs, _PASSES)
        return signs[self._grouping.groups] * self._grouping.flips

    def _stage(self, graph: Graph, spins: Draws | None) -> tuple[list[Level], Graph, Draws | None]:
        """A few levels, the graph that they leave, and its block spins if those are worth using."""
        levels, coarse = self._contract(graph, _LEVELS_PER_STAGE)
        if spins is None or len(coarse.neighbours) < _MANY_NEIGHBOURS * coarse.n:
            return levels, coarse, None
        spins = _block_spins(spins, _overall(graph.n, levels), self._rng)
        return levels, _measured(coarse.bounds, coarse.neighbours, spins), spins

    def _contract(self, graph: Graph, most: int) -> tuple[list[Level], Graph]:
        """Up to ``most`` levels, and the graph between the groups of the last."""
        noise = 1 + _NOISE * self._rng.random(_NOISE_ENTRIES, np.float32)
        levels: list[Level] = []
        while len(levels) < most and graph.weights.any():
            grouping = self._joined(graph, noise)
            levels.append(Level(graph, grouping))
            graph = _merged(graph, grouping)
            checkpoint()
        return levels, graph

    def _joined(self, graph: Graph, noise: Array) -> Grouping:
        """Join the sites whose best edge has the largest share of their weight.

        A site with one or two neighbours has no other evidence, so it draws its sign from its odds.
        States then differ across a bottleneck, as draws from the posterior do.
        """
        partner = np.empty(graph.n, np.int32)
        weight, share = np.empty((2, graph.n), np.float32)
        contraction.best_edges(tuple(graph), noise, partner, weight, share)
        count = int(np.ceil(_JOINING * np.count_nonzero(share)))
        joining = np.flatnonzero(share >= np.partition(share, -count)[-count])
        log_odds = 2 * self._cooling * weight[joining]
        thin = np.flatnonzero(np.diff(graph.bounds)[joining] <= 2)
        log_odds[thin] += self._rng.logistic(size=len(thin))
        return bind(graph.n, joining, partner[joining], signs_of(log_odds))


def _measured(bounds: Array, neighbours: Array, spins: Draws) -> Graph:
    """The graph, with the weights that the correlations along its edges stand for."""
    by_count = np.arctanh(_SURE * np.linspace(1, -1, spins.size + 1, dtype=np.float32))
    weights = np.empty(len(neighbours), np.float32)
    alignment.weigh_edges(spins.words, bounds, neighbours, by_count, weights)
    return Graph(bounds, neighbours, weights)


def _block_spins(spins: Draws, grouping: Grouping, rng: np.random.Generator) -> Draws:
    """For each group and draw, the sign that the majority of its sites have."""
    votes = grouping.flips * (1 + _TIE_BREAK * rng.random(spins.n, np.float32))
    words = np.empty((grouping.size, spins.words.shape[1]), np.uint64)
    scratch = np.empty(grouping.size, np.int32), np.empty(spins.n, np.int32)
    alignment.majorities(spins.words, grouping.groups, votes, *scratch, words)
    return Draws(words)


def _overall(n: int, levels: list[Level]) -> Grouping:
    """The groups that all these levels together make of n sites."""
    overall = Grouping(np.arange(n, dtype=np.int32), np.ones(n, np.int8), n)
    for level in levels:
        overall = overall.then(level.grouping)
    return overall


def _merged(graph: Graph, grouping: Grouping) -> Graph:
    room = len(graph.weights) + 1
    bounds = np.empty(grouping.size + 1, np.int64)
    neighbours, weights = np.empty(room, np.int32), np.empty(room, np.float32)
    scratch = np.empty((3, graph.n), np.int32)
    merged = bounds, neighbours, weights
    contraction.merge(tuple(graph), grouping.groups, grouping.flips, scratch, merged)
    return Graph(bounds, neighbours[: bounds[-1]], weights[: bounds[-1]])
