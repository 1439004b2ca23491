"""What a model's graph offers to cluster moves: symmetries, tight blocks, and two layers.

Tight blocks come from single-linkage clustering by the strength of the couplings. Frustration and
bipartiteness are both tested by Harary's criterion for a balanced signed graph (Michigan Math. J.
2, 143, 1953), as a question about the components of the graph's double cover.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..core.arguments import Array
from ..core.model import Ising, per_model
from ..kernels import clusters, collapsed

_THRESHOLD_RATIO = 1.5  # between the levels at which the graph is cut; finer finds little more
_FROZEN = 0.7  # beta times a member's couplings within its block, from which the block moves as one
_HUB_DEGREE = 12  # leaves for each hub, from which they pin it and summing them out pays
_COLLAPSED_EDGE_COST = 0.6  # nominal nanoseconds; each edge takes two evaluations of log cosh
_CLUSTER_TERM_COST = 0.9  # likewise, for a site or an edge in a Swendsen–Wang update
_TIE = 1e-9  # so that rounding does not decide between equal sums
_NONE = np.zeros(0, np.int64)


class Blocks(NamedTuple):
    """The fields of `clusters.Blocks`, with the most tightly held block first."""

    member_bounds: Array
    members: Array
    edge_bounds: Array
    ends: Array
    weights: Array
    hold: Array  # the mean, over a block's members, of their total |J| within it

    def active(self, scaled_beta: float) -> clusters.Blocks:
        """The blocks that single flips would hardly turn over at this beta."""
        stop = int(np.count_nonzero(self.hold * scaled_beta >= _FROZEN)) + 1
        member_bounds, edge_bounds = self.member_bounds[:stop], self.edge_bounds[:stop]
        return clusters.Blocks(member_bounds, self.members, edge_bounds, self.ends, self.weights)


class _Unsorted(NamedTuple):
    """Blocks as flat lists of members and of the edges that leave them, each with its block."""

    hold: Array
    member_block: Array
    members: Array
    edge_block: Array = _NONE
    inner_end: Array = _NONE
    outer_end: Array = _NONE
    weights: Array = np.zeros(0)


def _components(n: int, i: Array, j: Array) -> Array:
    from scipy.sparse.csgraph import connected_components

    graph = sparse.csr_array((np.ones(len(i)), (i, j)), (n, n))
    return connected_components(graph, directed=False)[1]


@per_model
def symmetric_sites(model: Ising) -> Array:
    """Whether each site lies in a component without a field, which can be flipped at no cost."""
    components = model.couplings.components
    has_no_field = np.bincount(components, model.h != 0) == 0
    return has_no_field[components]


@per_model
def symmetry_blocks(model: Ising) -> Blocks:
    """The components without a field."""
    sites = np.flatnonzero(symmetric_sites(model))
    components, block = np.unique(model.couplings.components[sites], return_inverse=True)
    return _sorted(_Unsorted(np.full(len(components), np.inf), block, sites))


@per_model
def tight_blocks(model: Ising) -> Blocks:
    """Sets of spins that are bound far more to each other than to the rest.

    They are the components of the graph of couplings above a threshold, for falling thresholds,
    down to whole components. A set is kept if the couplings that leave it are together no
    stronger than those of one member: when its members freeze, it can still turn over.
    """
    levels: list[_Unsorted] = []
    earlier_size, n_blocks = np.ones(model.n, np.int64), 0  # each site starts as a set of its own
    for labels in [*_partitions(model), model.couplings.components]:
        size = np.bincount(labels)[labels]
        is_new = np.bincount(labels, size > earlier_size) > 0
        levels.append(_blocks_of_level(model, labels, is_new, n_blocks))
        earlier_size, n_blocks = size, n_blocks + len(levels[-1].hold)
    return _sorted(_Unsorted(*map(np.concatenate, zip(*levels, strict=True))))


def _partitions(model: Ising) -> list[Array]:
    """Each site's cluster at falling thresholds, short of the model's whole components."""
    partitions = []
    i, j, w = model.edges
    strengths, threshold = np.abs(w), model.couplings.largest / _THRESHOLD_RATIO
    while not (strong := strengths >= threshold).all():
        labels = _components(model.n, i[strong], j[strong])
        if labels.max() == model.couplings.components.max():
            break
        partitions.append(labels)
        threshold = strengths[~strong].max() / _THRESHOLD_RATIO
    return partitions


def _blocks_of_level(model: Ising, labels: Array, is_new: Array, first_number: int) -> _Unsorted:
    """The new clusters of one partition that are worth a move, numbered from ``first_number``."""
    h = model.h / model.scale
    if labels is model.couplings.components:  # those without a field are `symmetry_blocks`
        keep = is_new & (np.bincount(labels, h != 0) > 0)
        hold, crossing = np.full(len(is_new), np.inf), _NONE
    else:
        is_inside = labels[model.edges[0]] == labels[model.edges[1]]
        hold, is_tight = _holds(model, labels, np.flatnonzero(is_inside))
        keep = is_new & is_tight
        crossing = np.flatnonzero(~is_inside) if keep.any() else _NONE
    i, j, w = (column[crossing] for column in model.edges)
    w = w / model.scale
    block = (first_number + keep.cumsum() - 1)[labels]
    members = np.flatnonzero(keep[labels])
    fielded = members[h[members] != 0]  # a field is an edge to the padding site, which is down
    inner = np.concatenate([i, j, fielded])
    outer = np.concatenate([j, i, np.full(len(fielded), model.n)])
    weights = np.concatenate([w, w, -h[fielded]])
    used = keep[labels[inner]]
    edges = block[inner][used], inner[used], outer[used], weights[used]
    return _Unsorted(hold[keep], block[members], members, *edges)


def _holds(model: Ising, labels: Array, inner_edges: Array) -> tuple[Array, Array]:
    """Each cluster's hold, and whether it is tied to the rest no more than one member is tied."""
    sizes = np.bincount(labels)
    cluster = labels[model.edges[0][inner_edges]]
    w = model.edges[2][inner_edges] / model.scale
    hold = 2 * np.bincount(cluster, np.abs(w), len(sizes)) / sizes
    squares = model.strengths**2 - (model.h / model.scale) ** 2  # of each spin's couplings
    strongest_member = np.zeros(len(sizes))
    np.maximum.at(strongest_member, labels, squares)
    leaving = np.bincount(labels, squares) - 2 * np.bincount(cluster, w**2, len(sizes))
    return hold, leaving <= strongest_member * (1 + _TIE)


def _sorted(blocks: _Unsorted) -> Blocks:
    order = np.argsort(-blocks.hold, kind="stable")
    rank = np.argsort(order)

    def grouped(block: Array) -> tuple[Array, Array]:
        """Bounds, and the order that brings each block's entries together."""
        sizes = np.bincount(rank[block], minlength=len(order))
        return np.concatenate([[0], sizes.cumsum()]), np.argsort(rank[block], kind="stable")

    member_bounds, by_member = grouped(blocks.member_block)
    edge_bounds, by_edge = grouped(blocks.edge_block)
    members = blocks.members[by_member].astype(np.uint32)
    ends = np.stack([blocks.inner_end, blocks.outer_end], axis=1)[by_edge].astype(np.uint32)
    weights, hold = blocks.weights[by_edge], blocks.hold[order]
    return Blocks(member_bounds, members, edge_bounds, ends, weights, hold)


def _two_colouring(n: int, i: Array, j: Array, differ: Array) -> Array | None:
    """Colours that differ across exactly these edges, or None if there are none.

    Site k + n stands for the opposite of site k, and no site may be connected to its own opposite.
    """
    shift = np.where(differ, n, 0)
    first, second = np.concatenate([i, i + n]), np.concatenate([j + shift, j + n - shift])
    labels = _components(2 * n, first, second)
    own, opposite = labels[:n], labels[n:]
    return own < opposite if (own != opposite).all() else None


@per_model
def is_unfrustrated(model: Ising) -> bool:
    """Whether some state satisfies every coupling."""
    i, j, w = model.edges
    return _two_colouring(model.n, i, j, w < 0) is not None


@per_model
def layers(model: Ising) -> tuple[Any, ...] | None:
    """The model's two layers, if it is bipartite with well-connected hubs on the smaller side."""
    n, n_edges = model.n, model.couplings.n_edges
    if not _HUB_DEGREE <= n_edges <= n * n / 4:  # no bipartite graph has more
        return None
    bounds, neighbours, weights = model.couplings.adjacency
    if np.diff(bounds).max() < _HUB_DEGREE:
        return None
    i, j, _ = model.edges
    colour = _two_colouring(n, i, j, np.ones(n_edges, bool))
    if colour is None:
        return None
    components = model.couplings.components
    rarer_colour = 2 * np.bincount(components, colour) <= np.bincount(components)
    is_hub = colour == rarer_colour[components]
    if n_edges < _HUB_DEGREE * is_hub.sum():
        return None
    graph = bounds.astype(np.int64), neighbours.astype(np.uint32), weights / model.scale
    hubs, leaves = np.flatnonzero(is_hub), np.flatnonzero(~is_hub).astype(np.uint32)
    return collapsed.Layers(graph, model.h / model.scale, hubs, leaves)


def collapsed_cost(model: Ising) -> float:
    """Nominal nanoseconds for one collapsed sweep of one chain."""
    return _COLLAPSED_EDGE_COST * model.couplings.n_edges + model.n


def cluster_cost(model: Ising) -> float:
    """Nominal nanoseconds for one Swendsen–Wang update of one chain."""
    return _CLUSTER_TERM_COST * (model.n + model.couplings.n_edges)


@per_model
def edge_list(model: Ising) -> clusters.EdgeList:
    i, j, w = model.edges
    order = np.argsort(j, kind="stable")
    ends = np.stack([i, j], axis=1)[order].astype(np.uint32)
    strengths = np.pad(np.abs(w[order]) / model.scale, (0, -len(w) % 64))
    return clusters.EdgeList(ends, strengths, w[order] < 0, model.h / model.scale)


@per_model
def neighbour_lists(model: Ising) -> tuple[Array, Array]:
    """The bounds of each site's list of neighbours, and the lists' entries."""
    bounds, neighbours, _ = model.couplings.adjacency
    return bounds.astype(np.uint32), neighbours.astype(np.uint32)
