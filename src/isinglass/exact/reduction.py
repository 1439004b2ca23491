"""A smaller model with the same ground states, by the rules of Boettcher and Davidheiser (2008).

A spin with one term that outweighs all its others follows that term, which covers every spin with
one or two. A spin with three is replaced by couplings between its neighbours (star–triangle).
Each removal can make further ones possible, and none makes a planar graph less so.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arguments import Array
from ..core.couplings import ListedCouplings
from ..core.execution import checkpoint
from ..core.model import Ising
from ..kernels import links, reduction

COST_PER_EDGE = 100.0
_EDGES_AT_ONCE = 2**19  # between two returns to Python


@dataclass(frozen=True)
class Reduction:
    """``model`` is among the spins ``kept``. Its energy differs from the whole's by a constant."""

    model: Ising
    kept: Array
    removals: reduction.Removals

    def restore(self, states: Array) -> Array:
        """The lowest state of the whole for each row of states of the kept spins."""
        whole = np.ones((len(states), len(self.kept) + len(self.removals.sites) + 1), np.int8)
        whole[:, self.kept] = states
        reduction.restore(self.removals, whole)
        return whole[:, :-1]


def edges_with_fields(model: Ising) -> tuple[Array, Array, Array]:
    """The edges, and for each field one more, to a further spin that is up."""
    i, j, w = model.edges
    sites = np.flatnonzero(model.h).astype(np.int32)
    further = np.full(len(sites), model.n, np.int32)
    return np.append(i, sites), np.append(j, further), np.append(w, model.h[sites])


def reduced(model: Ising) -> Reduction:
    """Remove spins by these rules, until none applies."""
    n = model.n
    i, j, w = edges_with_fields(model)
    graph = links.empty_links(n + 1, len(w))
    links.insert_all(graph, i, j, w)
    queue = reduction.Queue(
        ring=np.arange(n + 1, dtype=np.int32),
        is_waiting=np.ones(n + 1, bool),
        visits=np.zeros(n + 1, np.int32),
        cursor=np.array([0, n, 0]),  # all but the further spin have entered
    )
    sites, leaders = np.empty(n + 1, np.int32), np.zeros((n + 1, 3), np.int32)
    removals = reduction.Removals(sites, leaders, np.zeros((n + 1, 3)))
    while queue.cursor[reduction.LEFT] < queue.cursor[reduction.ENTERED]:
        reduction.reduce(graph, queue, removals, _EDGES_AT_ONCE)
        checkpoint()
    made = slice(queue.cursor[reduction.REMOVED])
    removals = reduction.Removals(sites[made], leaders[made], removals.weights[made])
    is_kept = np.ones(n, bool)
    is_kept[removals.sites] = False
    smaller = _model_of(graph, is_kept) if len(removals.sites) else model
    return Reduction(smaller, np.flatnonzero(is_kept), removals)


def _model_of(graph: links.Links, is_kept: Array) -> Ising:
    edges = np.flatnonzero(graph.weight)
    ends, w = graph.target.reshape(-1, 2)[edges], graph.weight[edges]
    i, j = np.minimum(*ends.T), np.maximum(*ends.T)
    number, size = is_kept.cumsum() - 1, int(is_kept.sum())
    is_field = j == len(is_kept)
    h = np.bincount(number[i[is_field]], w[is_field], size)
    pairs = ~is_field
    return Ising(ListedCouplings(size, number[i[pairs]], number[j[pairs]], w[pairs]), h)
