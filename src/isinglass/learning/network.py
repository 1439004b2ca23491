"""The parameters that a fit adjusts, and the graphs that users give for them.

The spins are centred on their means in the data: spin i feels ``b_i + Σ J_ij (x_j - centre_j)``.
That is the same model, but b and J are then nearly uncorrelated, so solvers converge sooner.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..core.arguments import Array, real_array, require_size
from ..core.errors import InputError
from ..core.frames import Frame, is_frame, square_frame
from ..core.model import Ising
from .data import BinaryData

if TYPE_CHECKING:
    import networkx

Graph: TypeAlias = (
    "Iterable[Sequence[Hashable]] | ArrayLike | Frame | sparse.sparray | Ising | networkx.Graph"
)

# The standard deviations of a weak normal prior, which keeps the fit finite on any data. A coupling
# of 1 is an odds ratio of 55. The prior shrinks an estimate by its variance over the prior's.
_COUPLING_PRIOR, _FIELD_PRIOR = 1.0, 5.0


@dataclass(frozen=True, eq=False)
class Network:
    """``values`` holds each spin's b, and then a coupling for each of the `edge_keys` ``keys``."""

    centres: Array
    keys: Array
    values: Array

    @classmethod
    def independent(cls, data: BinaryData) -> Self:
        smoothed = data.means * data.counts / (data.counts + 1)  # half a count on either side
        return cls(data.means, np.zeros(0, np.int64), np.arctanh(smoothed))

    @property
    def n(self) -> int:
        return len(self.centres)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        return np.divmod(self.keys, self.n)

    @property
    def couplings(self) -> Array:
        return self.values[self.n :]

    @property
    def fields(self) -> Array:
        """The model's h, for spins that are not centred."""
        i, j = self.ends
        at_i = np.bincount(i, self.couplings * self.centres[j], self.n)
        at_j = np.bincount(j, self.couplings * self.centres[i], self.n)
        return self.values[: self.n] - at_i - at_j

    @property
    def prior_precision(self) -> Array:
        return np.repeat([_FIELD_PRIOR**-2, _COUPLING_PRIOR**-2], [self.n, len(self.keys)])

    def at(self, values: Array) -> Self:
        return replace(self, values=values)

    def on(self, keys: Array) -> Self:
        """With other edges. Those that are new have no coupling yet."""
        couplings = np.zeros(len(keys))
        _, old, new = np.intersect1d(self.keys, keys, assume_unique=True, return_indices=True)
        couplings[new] = self.couplings[old]
        return replace(self, keys=keys, values=np.append(self.values[: self.n], couplings))

    def model(self) -> Ising:
        return Ising(self.matrix(self.couplings), self.fields)

    def matrix(self, by_edge: Array) -> sparse.csr_array:
        upper = sparse.csr_array((by_edge, self.ends), shape=(self.n, self.n))
        return upper + upper.T


def edge_keys(n: int, i: Array, j: Array) -> Array:
    """Each pair once, as the number ``n * low + high`` of its two ends, in rising order."""
    low, high = np.minimum(i, j).astype(np.int64), np.maximum(i, j)
    return np.unique(n * low + high)


def all_edges(data: BinaryData) -> Array:
    require_size(data.n, data.n * (data.n - 1) // 2, "the complete graph")
    return _keys(data, *np.triu_indices(data.n, 1))


def given_edges(graph: Graph, data: BinaryData) -> Array:
    """The keys of a user's graph."""
    if isinstance(graph, Ising):
        sites, (i, j, _) = data.index(graph.labels), graph.edges
        return _keys(data, sites[i], sites[j])
    if hasattr(graph, "edges"):
        graph = list(graph.edges())
    elif is_frame(graph):
        is_matrix = graph.to_numpy().shape == (data.n, data.n)
        graph = square_frame(graph, data.labels, "graph")[0] if is_matrix else graph.to_numpy()
    if (adjacency := _adjacency(graph, data.n)) is not None:
        return _keys(data, *adjacency.nonzero())
    try:
        return _keys(data, *data.index_pairs(graph).T)  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(
            f"graph must be pairs of labels, a {data.n} × {data.n} adjacency matrix, a NetworkX "
            f"graph or a model: {error}"
        ) from None


def _adjacency(graph: Graph, n: int) -> Array | sparse.csr_array | None:
    """The graph as a matrix, unless it is a list of pairs."""
    if sparse.issparse(graph):
        stored = sparse.csr_array(graph)
        return stored if stored.shape == (n, n) else None
    if not isinstance(graph, np.ndarray | list | tuple) or len(graph) != n:
        return None
    cells = np.array(graph, object)
    if cells.shape != (n, n) or any(isinstance(cell, str) for cell in cells[0]):
        return None
    return real_array(graph, "graph")


def _keys(data: BinaryData, i: Array, j: Array) -> Array:
    """A constant column can have no coupling."""
    is_edge = (i != j) & ~data.is_constant[i] & ~data.is_constant[j]
    return edge_keys(data.n, i[is_edge], j[is_edge])
