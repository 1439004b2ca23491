"""Ties sites into groups until the graph between the groups is narrow enough to eliminate.

Groups with few neighbours are eliminated in rounds, as in the multiple minimum degree ordering of
Liu (1985). Whenever none is left, the best-correlated of the remaining neighbours are tied. So the
ties fall only where the graph is wide, and there between sites that seldom part.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.arguments import Array
from ...core.couplings import Couplings
from ...core.execution import checkpoint
from ...exact.groups import bind, first_sites
from ..draws import Draws

_RIGID = 0.03  # 1 - |correlation| along an edge whose ends are tied from the start
_UNSEEN = 0.002  # what is added to that, for the partings that the chains have missed
_JITTER = 0.5  # of its log, so that an edge that is tied in one move is free in another
_TIES_WHILE_LARGE, _TIES_WHILE_WIDE = 0.6, 0.15  # in one round, for each group that is left
# Where most sites are not rigidly tied, as in three dimensions, flipping small groups does no more
# than a sweep, and only the largest are worth finding.
_SOFT, _FEW_GROUPS = 0.7, 1000
_GROUP_COST = 1e3  # of planning its table, and of drawing its sign in a few chains
_ENTRY_COST = 8.0  # twice elimination's own, since the widths rise as the groups become fewer
_LEAST_WIDTH = 4  # a narrower table is no cheaper to plan
_DEGREE_SLACK = 2  # above the least degree; strictly the least would take many more rounds


class Narrow(NamedTuple):
    """Each site's group, and the order in which to eliminate the groups."""

    groups: Array
    order: Array


def narrowed(couplings: Couplings, chains: Draws, cost: float, rng: np.random.Generator) -> Narrow:
    """Groups that can be eliminated at about this ``cost``, by the correlations in ``chains``."""
    i, j, _ = couplings.edges
    is_rigid = _looseness(chains, i, j, rng) < _RIGID
    tied = [(i[is_rigid], j[is_rigid])]
    groups, _, size = bind(couplings.n, *tied[0])
    graph = _linked(size, groups[i], groups[j])
    sites = first_sites(groups)  # one of each group that is left, which stands for it
    is_soft = size > _SOFT * couplings.n
    most = _FEW_GROUPS if is_soft else max(cost / _GROUP_COST, _FEW_GROUPS)
    order = []
    while len(sites):
        checkpoint()
        is_large = len(sites) > most and graph.nnz > 0
        width = max(int(math.log2(cost / (_ENTRY_COST * len(sites)))), _LEAST_WIDTH)
        if not is_large and (going := least_linked(graph, width, rng)).any():
            order.append(sites[going])
            graph, sites = eliminated(graph, going), sites[~going]
            continue
        first, second = sparse.triu(graph, format="coo").coords
        looseness = _looseness(chains, sites[first], sites[second], rng)
        wanted = len(sites) * (_TIES_WHILE_LARGE if is_large else _TIES_WHILE_WIDE)
        count = min(int(wanted), len(first) - 1)
        best = np.argpartition(looseness, count)[: count + 1]
        tied.append((sites[first[best]], sites[second[best]]))
        groups, _, size = bind(len(sites), first[best], second[best])
        graph, sites = _linked(size, groups[first], groups[second]), sites[first_sites(groups)]
    i, j = map(np.concatenate, zip(*tied, strict=True))
    groups = bind(couplings.n, i, j).groups
    return Narrow(groups, groups[np.concatenate(order)])


def _looseness(chains: Draws, i: Array, j: Array, rng: np.random.Generator) -> Array:
    """How often the two sites of each pair part from their usual relative sign, with jitter."""
    partings = 1 - np.abs(chains.products(i, j))
    return (partings + _UNSEEN) * np.exp(_JITTER * rng.standard_normal(len(i), np.float32))


def _linked(n: int, i: Array, j: Array) -> sparse.csr_array:
    """The symmetric pattern of these edges, without loops."""
    apart = i != j
    i, j = i[apart], j[apart]
    both_ways = np.append(i, j), np.append(j, i)
    return sparse.csr_array((np.ones(2 * len(i), bool), both_ways), (n, n))


def least_linked(graph: sparse.csr_array, width: int, rng: np.random.Generator) -> Array:
    """Flags for sites of about the least degree, at most ``width``; no two are neighbours."""
    degrees = np.diff(graph.indptr)
    rank = degrees + rng.random(len(degrees))
    best_neighbour = np.full(len(degrees), np.inf)
    starts = graph.indptr[:-1][degrees > 0]
    best_neighbour[degrees > 0] = np.minimum.reduceat(rank[graph.indices], starts)
    return (rank < best_neighbour) & (degrees <= min(width, degrees.min() + _DEGREE_SLACK))


def eliminated(graph: sparse.csr_array, going: Array) -> sparse.csr_array:
    """The graph of the other sites, in which the neighbours of each one that goes are linked."""
    staying = graph[~going]
    to_going = staying[:, going]
    filled = staying[:, ~going] + to_going @ to_going.T
    own = np.arange(filled.shape[0]).repeat(np.diff(filled.indptr))
    filled.data[filled.indices == own] = False
    filled.eliminate_zeros()
    return filled
