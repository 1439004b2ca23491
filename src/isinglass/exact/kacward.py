"""log Z of a planar model without a field, by the Kac–Ward determinant.

With t = tanh(beta J), Z is 2^n times the product of cosh(beta J) times a sum over even subgraphs,
whose square is the determinant. It is taken here in its real, antisymmetric form (Chelkak, Cimasoni
and Kassel 2017), on half-edges: those of a site are all linked, in their order round it, and the
two of an edge are linked with a sign that makes every face odd. That needs no drawing of the graph.
"""

import copy
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..core.arguments import Array
from ..core.errors import NotConverged
from ..core.execution import checkpoint, interruptible
from ..core.model import Ising

MAX_EDGES = 2**20
_PRECISION = 1e-6


def estimate(model: Ising) -> float:
    """The cost for a connected model; infinite if a quick look rules the method out."""
    n, edges = model.n, model.couplings.n_edges
    if model.h.any() or not n <= edges <= min(3 * n - 6, MAX_EDGES):
        return np.inf
    links = abs(model.couplings.graph.sign())
    if (np.diff(links.indptr).astype(float) ** 2).sum() > 200 * n + 1e6:
        return np.inf
    if (
        edges > 2 * n - 4 and not (links @ links).multiply(links).nnz
    ):  # Euler's bound without triangles
        return np.inf
    return 3e4 * edges + 25 * edges**1.5


def embed(model: Ising, fallback: Any = None) -> "KacWard | None":
    """The solver for a connected model, or None if it is not planar."""
    import networkx as nx

    i, j, _ = model.edges
    planar, embedding = nx.check_planarity(nx.Graph(zip(i.tolist(), j.tolist(), strict=True)))
    if not planar:
        return None
    return KacWard(
        model,
        np.concatenate([list(embedding.neighbors_cw_order(k)) for k in range(model.n)]),
        fallback,
    )


class KacWard:
    """``around`` lists each site's neighbours in turn round it, site after site.

    ``fallback`` is another exact solver, for the betas at which the determinant is imprecise.
    """

    name = "Kac–Ward"

    def __init__(self, model: Ising, around: Array, fallback: Any) -> None:
        self.model, self.cost, self._fallback = model, estimate(model), fallback
        bounds, neighbours, _ = model.couplings.adjacency
        sites = model.couplings.adjacency.sites.astype(np.int64)
        halves = np.arange(len(around))
        order = np.argsort(sites * model.n + around)
        self._slots = np.argsort(order)
        self._twin = order[np.searchsorted(sites * model.n + neighbours, around * model.n + sites)]
        wraps = halves + 1 == bounds[sites + 1]
        self._signs = self._orientation(np.where(wraps, bounds[sites], halves + 1), wraps)
        same_site = sparse.csr_array((np.ones(len(sites)), (halves, sites)))
        upper = sparse.triu(same_site @ same_site.T, 1)
        self._cliques = sparse.csr_array(upper - upper.T)

    def for_model(self, model: Ising) -> "KacWard":
        """The same plan, for a model on the same graph."""
        other = copy.copy(self)
        other.model, other._fallback = model, self._fallback and self._fallback.for_model(model)
        return other

    def _orientation(self, following: Array, wraps: Array) -> Array:
        """A sign for each half-edge, opposite to its twin's, such that every face is odd."""
        from scipy.sparse.csgraph import breadth_first_order, connected_components

        twin, halves = self._twin, np.arange(len(self._twin))
        walk = sparse.csr_array((np.ones(len(twin)), (halves, following[twin])))
        count, face = connected_components(walk, directed=False)
        signs = np.where(halves < twin, 1.0, -1.0)
        even = np.bincount(face, (signs > 0).astype(int) + ~wraps[twin]) % 2 == 0
        order, parent = breadth_first_order(
            sparse.csr_array((np.ones(len(twin)), (face, face[twin]))), 0
        )
        door = np.zeros(count, np.int64)
        leads_up = np.flatnonzero(face[twin] == parent[face])
        door[face[leads_up]] = leads_up
        for leaf in order[:0:-1]:  # mend each face through the edge to its parent
            if even[leaf]:
                signs[[door[leaf], twin[door[leaf]]]] *= -1
                even[parent[leaf]] ^= True
        return signs

    def _log_determinant(self, t: Array) -> float:
        from scipy.sparse.linalg import splu

        halves, root = np.arange(len(t)), sparse.diags_array(np.sqrt(np.abs(t)))
        edges = sparse.csr_array((self._signs * np.where(t < 0, -1, 1), (halves, self._twin)))
        # Row k is the twin's, which puts ±1 on the diagonal, where it is a good pivot.
        matrix: Any = sparse.csc_array((edges + root @ self._cliques @ root)[self._twin])
        try:
            factorise = partial(splu, matrix, "MMD_ATA")
            factors = interruptible(factorise) if len(t) > 2**15 else factorise()
        except RuntimeError:  # singular to rounding
            return np.nan
        checkpoint(self.cost / 2)
        return float(np.log(np.abs(factors.U.diagonal())).sum())

    def log_partition(self, beta: float) -> float:
        """Cold and frustrated, the sum cancels; a solve from perturbed t shows by how much."""
        x = beta * self.model.couplings.adjacency.weights[self._slots]
        t = np.tanh(x)
        rest = (self.model.n - len(x) / 2) * np.log(2) + np.logaddexp(x, -x).sum() / 2
        value = other = self._log_determinant(t) / 2
        if np.abs(t).max() > 0.9:
            jitter = np.random.default_rng(0).uniform(0, 2e-15, len(t))
            other = self._log_determinant(t * (1 - jitter - jitter[self._twin])) / 2
        if abs(other - value) <= max(_PRECISION, 1e-9 * rest):
            return float(rest + value)
        if self._fallback:
            return self._fallback.log_partition(beta)
        raise NotConverged(
            f"the Kac–Ward determinant loses its precision at beta = {beta:g}, and no other exact "
            "method fits; use method='auto'"
        )
