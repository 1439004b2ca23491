"""A good order of elimination for each component of a graph, and the size of its tables.

Three orders compete: the given one, which suits lattices; a sweep in breadth-first fronts (reverse
Cuthill–McKee), which suits bands and trees however they are numbered; and greedy least fill-in.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..core.arguments import Array, frozen
from ..core.couplings import Couplings
from ..core.execution import checkpoint
from ..core.memo import per_couplings
from ..kernels import links, min_degree, ordering

_GREEDY_SITES = 4096  # the greedy search is quadratic
# So few entries take less time than one greedy search.
_GOOD_ENOUGH, _GOOD_ENOUGH_PER_SITE = 2e4, 2e3
_GREEDY_TRIES = 24
_TIE_NOISE = 0.01, 1.5  # in edges, by turns: one only breaks ties, and the other explores
_LOST_CAUSE = 64  # a try with this many times the best entries shows that no other will win
_TRY_ENTRIES, _TRY_ENTRIES_PER_SITE = 1.2e5, 4e3  # what a try must be able to save, to be made
_FILL_ROOM = 3  # edges that a graph may grow to by fill-in, for each that it has
_STEPS_AT_ONCE = 2**14  # of the order by least degree, between two returns to Python
_FIRST_SCOPES = 2**20  # room for the scopes at first; it doubles when it is full


class Order(NamedTuple):
    """``sites`` has the components one after another; ``entries`` is the tables' size in each."""

    sites: Array
    entries: Array


def elimination_tree(
    graph: sparse.csr_array, order: Array, components: Array | None = None
) -> tuple[ordering.Tree, Array]:
    """The tree of an order, and the table entries that it takes in each component."""
    n = len(order)
    components = np.zeros(n, np.int32) if components is None else components
    rank = np.empty(n, np.int32)
    rank[order] = np.arange(n, dtype=np.int32)
    bounds, neighbours = (
        frozen(np.asarray(a, np.int32).view()) for a in (graph.indptr, graph.indices)
    )
    ranked = ordering.RankedGraph(bounds, neighbours, order.astype(np.int32), rank)
    scopes = np.empty(min(n * ordering.MAX_WIDTH, _FIRST_SCOPES) + ordering.MAX_WIDTH, np.int32)
    tree = ordering.Tree(np.zeros(n + 1, np.int64), scopes, *np.full((2, n), -1, np.int32))
    entries = np.zeros(components.max(initial=-1) + 1)
    step = 0
    while (step := ordering.find_scopes(ranked, components, tree, entries, step)) < n:
        tree = tree._replace(scopes=np.resize(tree.scopes, 2 * len(tree.scopes)))
        checkpoint()
    return tree, entries


@per_couplings
def sweep_order(couplings: Couplings) -> Order:
    """The better, in each component, of the given order and a breadth-first sweep."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    graph, components = couplings.graph, couplings.components
    given = np.argsort(components, kind="stable")
    swept = reverse_cuthill_mckee(graph, symmetric_mode=True)
    swept = swept[np.argsort(components[swept], kind="stable")]
    _, given_entries = elimination_tree(graph, given, components)
    _, swept_entries = elimination_tree(graph, swept, components)
    keeps_given = (given_entries <= swept_entries)[components[given]]
    return Order(np.where(keeps_given, given, swept), np.minimum(given_entries, swept_entries))


def search_effort(couplings: Couplings) -> Array:
    """For each component, the entries that its first greedy search is worth; 0 if it gets none."""
    sizes = np.bincount(couplings.components)
    effort = _GOOD_ENOUGH + _GOOD_ENOUGH_PER_SITE * sizes
    return effort * ((sweep_order(couplings).entries > effort) & (sizes <= _GREEDY_SITES))


def best_order(couplings: Couplings) -> Order:
    """The `sweep_order`, but for the components in which a greedy search finds a better one."""
    order, entries = (array.copy() for array in sweep_order(couplings))
    sizes = np.bincount(couplings.components)
    ends = sizes.cumsum()
    degrees = np.diff(couplings.graph.indptr)
    for component in np.flatnonzero(search_effort(couplings)):
        span = slice(ends[component] - sizes[component], ends[component])
        sites = np.sort(order[span])
        if degrees[sites].min() > ordering.MAX_WIDTH:
            continue
        if better := _least_fill_in(couplings.graph[sites][:, sites], entries[component]):
            order[span] = sites[better.sites]
            entries[component] = better.entries[0]
    return Order(order, entries)


def _least_fill_in(graph: sparse.csr_array, to_beat: float) -> Order | None:
    """Greedy orders with random tie-breaks, for as long as they may save more than they cost."""
    n, best = graph.shape[0], None
    rng = np.random.default_rng(0)  # a plan must not depend on the call's seed
    linked = np.zeros((n, -(-n // 64)), np.uint64)
    i, j = graph.tocoo().coords
    np.bitwise_or.at(linked, (i, j // 64), np.uint64(1) << (j % 64).astype(np.uint64))
    for tries in range(1, _GREEDY_TRIES + 1):
        order = np.empty(n, np.int64)
        noise = rng.random(n) * _TIE_NOISE[(tries - 1) % 2]
        stale, leaders = ~np.zeros_like(linked[0]), np.empty(linked.shape[1], np.int64)
        is_narrow = ordering.min_fill(linked.copy(), noise, np.empty(n), stale, leaders, order)
        entries = elimination_tree(graph, order)[1][0] if is_narrow else np.inf
        if entries < to_beat:
            best, to_beat = Order(order, np.array([entries])), entries
        is_lost = to_beat == np.inf or entries > _LOST_CAUSE * to_beat
        if is_lost or to_beat < tries * (_TRY_ENTRIES + _TRY_ENTRIES_PER_SITE * n):
            break
        checkpoint()
    return best


def min_degree_order(couplings: Couplings, width: int, sites: Array) -> tuple[Array, Array]:
    """An order of that width at most, once the sites that it flags as held have no edges.

    ``sites`` is a permutation, which breaks ties.
    """
    n, (i, j, _) = couplings.n, couplings.edges
    graph = links.empty_links(n, _FILL_ROOM * len(i) + width**2)
    links.insert_all(graph, i.copy(), j.copy(), np.ones(len(i)))
    first = np.full(min_degree.LISTS, links.END, np.int32)
    buckets = min_degree.Buckets(first, *np.empty((3, n), np.int32))
    min_degree.file_sites(graph, buckets, sites)
    order, is_held = np.empty(n, np.int64), np.empty(n, bool)
    for step in range(0, n, _STEPS_AT_ONCE):
        min_degree.eliminate(graph, buckets, width, order[: step + _STEPS_AT_ONCE], is_held, step)
        checkpoint()
    return order, is_held
