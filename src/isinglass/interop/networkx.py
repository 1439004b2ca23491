"""NetworkX graphs."""

from typing import Any

from ..core.errors import InputError
from ..core.model import Ising


def from_networkx(graph: Any, *, weight: str = "weight", field: str = "h") -> Ising:
    """A spin for each node, in the graph's order, and a coupling for each edge.

    An edge's ``weight`` attribute is its coupling, 1 by default, so that it aligns its ends;
    parallel edges add up. A node's ``field`` attribute is its field, to which a loop adds.
    """
    if not hasattr(graph, "is_directed") or graph.is_directed():
        raise InputError("expected an undirected NetworkX graph; see graph.to_undirected()")
    h, edges = dict(graph.nodes(data=field, default=0.0)), []
    for u, v, w in graph.edges(data=weight, default=1.0):
        if u == v:
            h[u] += w
        else:
            edges.append((u, v, w))
    i, j, couplings = ([edge[k] for edge in edges] for k in range(3))
    return Ising.from_edges(i, j, couplings, list(h.values()), labels=list(h))
