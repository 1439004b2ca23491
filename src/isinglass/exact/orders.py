"""A good order of elimination for each component of a graph, and what it costs."""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ..core.arguments import Array
from ..core.execution import checkpoint
from ..kernels import ordering

_GREEDY_SITES = 4096  # the greedy search is quadratic
_GOOD_ENOUGH = 2e4  # entries


def symbolic(graph: Any, order: Array, components: Array) -> tuple[tuple[Array, ...], Array]:
    """The elimination tree of an order, and the table entries that it takes in each component."""
    n, moved = len(order), graph[order]
    rank = np.empty(n, np.int32)
    rank[order] = np.arange(n)
    children = np.full((2, n), -1, np.int32)
    tree: tuple[Any, ...] = (
        np.zeros(n + 1, np.int64),
        np.empty(n * ordering.MAX_WIDTH + 1, np.int32),
        *children,
    )
    entries = np.zeros(components.max(initial=-1) + 1)
    lists = moved.indptr.astype(np.int64), rank[moved.indices]
    ordering.find_scopes(lists, components[order].astype(np.int32), tree, entries)
    return tree, entries


def _greedy(graph: Any, best: float) -> tuple[Array | None, float]:
    """Least fill-in with random tie-breaks, tried for as long as it may save more than it costs."""
    n, rng, found = graph.shape[0], np.random.default_rng(0), None
    linked = np.zeros((n, -(-n // 64)), np.uint64)
    i, j = graph.tocoo().coords
    np.bitwise_or.at(linked, (i, j // 64), np.uint64(1) << (j % 64).astype(np.uint64))
    for attempt in range(24):
        order = np.empty(n, np.int64)
        noise = rng.random(n) * (1.5 if attempt % 2 else 0.01)
        done = ordering.min_fill(linked.copy(), noise, np.empty(n), linked[0].copy(), order)
        entries = symbolic(graph, order, np.zeros(n, np.int32))[1][0] if done else np.inf
        if entries < best:
            found, best = order, entries
        if entries > 64 * best or best == np.inf or best < 4 * (attempt + 1) * (3e4 + 1e3 * n):
            break
        checkpoint()
    return found, best


def best_order(graph: Any, components: Array) -> tuple[Array, Array]:
    """An order with the components one after another, and each one's table entries.

    It is the best of the given order, a sweep in breadth-first fronts, and least fill-in.
    """
    n = len(components)
    orders = np.arange(n), reverse_cuthill_mckee(graph, symmetric_mode=True)
    given, swept = (order[np.argsort(components[order], kind="stable")] for order in orders)
    costs = [symbolic(graph, order, components)[1] for order in (given, swept)]
    order = np.where((costs[0] <= costs[1])[components[given]], given, swept)
    entries, sizes = np.minimum(*costs), np.bincount(components)
    ends = sizes.cumsum()
    for k in np.flatnonzero((entries > _GOOD_ENOUGH) & (sizes <= _GREEDY_SITES)):
        sites = given[ends[k] - sizes[k] : ends[k]]
        if np.diff(graph.indptr)[sites].min() <= ordering.MAX_WIDTH:
            better, entries[k] = _greedy(graph[sites][:, sites], entries[k])
            if better is not None:
                order[ends[k] - sizes[k] : ends[k]] = sites[better]
    return order, entries
