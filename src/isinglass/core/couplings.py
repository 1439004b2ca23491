"""The three ways to store J: a dense matrix, a sparse one, and the weights between two layers."""

from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from .arguments import Array, frozen, real_array, require_size
from .errors import InputError

# A NumPy array or a SciPy sparse array. SciPy has no type for what both can do.
Matrix: TypeAlias = Any

_FEW_SPINS = 100  # up to here, SciPy's overhead on a sparse matrix outweighs a dense one's work
_ENTRIES_PER_EDGE = 6  # an edge, listed and then sorted into two rows, takes six doubles' room
WELL_FILLED = 0.2  # the share of nonzero couplings from which BLAS clearly beats compressed rows
_MANY_ROWS = 16  # that are worth a dense copy of J


class Adjacency(NamedTuple):
    """Compressed rows, sorted, with each edge in both directions; read-only, with int32 indices."""

    bounds: Array
    neighbours: Array
    weights: Array

    @property
    def sites(self) -> Array:
        """The row of each entry."""
        return np.arange(len(self.bounds) - 1, dtype=np.int32).repeat(np.diff(self.bounds))


class Panel(NamedTuple):
    """A dense part of J, with the place of its corner."""

    row: int
    column: int
    values: Array


class Couplings:
    """A checked, symmetric J with a zero diagonal. This base class stores it densely."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.n = matrix, matrix.shape[0]

    @property
    def values(self) -> Array:
        """Every coupling at least once, and perhaps zeros."""
        return self.matrix

    @cached_property
    def n_edges(self) -> int:
        return int(np.count_nonzero(self.values != 0)) // 2

    @cached_property
    def largest(self) -> float:
        return float(max(self.values.max(initial=0), -self.values.min(initial=0)))

    @cached_property
    def bound(self) -> float:
        """The size of the largest number given, which is known without assembling J."""
        return self.largest

    @cached_property
    def adjacency(self) -> Adjacency:
        present = (self.matrix != 0).ravel().nonzero()[0]
        bounds = present.searchsorted(np.arange(self.n + 1) * self.n).astype(np.int32)
        columns = (present % max(self.n, 1)).astype(np.int32)
        return Adjacency(frozen(bounds), frozen(columns), frozen(self.matrix.ravel()[present]))

    @cached_property
    def edges(self) -> tuple[Array, Array, Array]:
        """``(i, j, w)`` with i < j, in order."""
        _, neighbours, weights = self.adjacency
        sites = self.adjacency.sites
        upper = np.flatnonzero(sites < neighbours)
        return frozen(sites[upper]), frozen(neighbours[upper]), frozen(weights[upper])

    @cached_property
    def graph(self) -> Matrix:
        """J as a SciPy sparse array."""
        return sparse.csr_array(self.adjacency[::-1], shape=(self.n, self.n))

    @cached_property
    def components(self) -> Array:
        """The connected component of each site, numbered from 0."""
        if 2 * self.n_edges > (self.n - 1) * (self.n - 2):  # too many edges to fall apart
            return np.zeros(self.n, np.int32)
        from scipy.sparse.csgraph import connected_components

        return connected_components(self.graph, connection="strong")[1]

    def panels(self) -> list[Panel]:
        return [Panel(0, 0, self.matrix)]

    @property
    def panel_size(self) -> int:
        return self.n**2

    def times(self, x: Array) -> Array:
        """``x @ J``."""
        return x @ self.matrix

    def row_sums(self) -> Array:
        return self.times(np.ones(self.n))

    def scaled(self, factor: float) -> "Couplings":
        return Couplings(frozen(factor * self.matrix))

    def row_norms(self, scale: float) -> Array:
        """The Euclidean norm of each row of ``J / scale``."""
        squares = np.zeros(self.n)
        for row, _, values in self.panels():
            squares_fit = 1e-100 < scale < 1e100  # then the panel needs no scaled copy
            safe, unit = (values, scale) if squares_fit else (values / scale, 1.0)
            squares[row : row + len(values)] = np.einsum("ij,ij->i", safe, safe) / unit**2
        return np.sqrt(squares)

    def subset(self, sites: Array) -> "Couplings":
        """The couplings among ``sites``, which are in rising order."""
        return Couplings(frozen(self.matrix[np.ix_(sites, sites)]))


def _canonical(matrix: Matrix) -> Matrix:
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.indices = matrix.indices.astype(np.int32, copy=False)
    matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    for array in matrix.data, matrix.indices, matrix.indptr:
        frozen(array)
    return matrix


class SparseCouplings(Couplings):
    """J in compressed rows."""

    def __init__(self, matrix: Matrix) -> None:
        super().__init__(_canonical(matrix))

    @property
    def values(self) -> Array:
        return self.matrix.data

    @cached_property
    def adjacency(self) -> Adjacency:
        return Adjacency(self.matrix.indptr, self.matrix.indices, self.matrix.data)

    @cached_property
    def graph(self) -> Matrix:
        return self.matrix

    def panels(self) -> list[Panel]:
        return [Panel(0, 0, frozen(self.matrix.toarray()))]

    @cached_property
    def _dense(self) -> Array:
        return frozen(self.matrix.toarray())

    def times(self, x: Array) -> Array:
        is_many = x.ndim > 1 and len(x) >= _MANY_ROWS
        if is_many and self.matrix.nnz >= WELL_FILLED * self.n**2:
            return x @ self._dense
        return (self.matrix @ x.T).T

    def scaled(self, factor: float) -> Couplings:
        return SparseCouplings(factor * self.matrix)

    def row_norms(self, scale: float) -> Array:
        return np.sqrt(np.bincount(self.adjacency.sites, (self.values / scale) ** 2, self.n))

    def subset(self, sites: Array) -> Couplings:
        return SparseCouplings(self.matrix[sites][:, sites])


class ListedCouplings(SparseCouplings):
    """Edges, none of them a loop, that are sorted into rows on first use. Repeats add up."""

    def __init__(self, n: int, i: Array, j: Array, w: Array) -> None:
        low = np.minimum(i, j, dtype=np.int32, casting="unsafe")
        high = np.maximum(i, j, dtype=np.int32, casting="unsafe")
        self.n, self._listed = n, (w, (low, high))
        self.bound = float(max(w.max(initial=0), -w.min(initial=0)))

    @cached_property
    def matrix(self) -> Matrix:
        n, upper = self.n, sparse.csr_array(self._listed, shape=(self.n, self.n))
        # A row is its lower part, then its upper part: laying them side by side beats adding them.
        both = sparse.hstack([upper.T.tocsr(), upper], format="csr")
        both.indices -= (both.indices >= n) * both.indices.dtype.type(n)
        return _canonical(sparse.csr_array((both.data, both.indices, both.indptr), shape=(n, n)))

    def row_sums(self) -> Array:
        w, (i, j) = self._listed
        return np.bincount(i, w, self.n) + np.bincount(j, w, self.n)

    def scaled(self, factor: float) -> Couplings:
        w, (i, j) = self._listed
        return ListedCouplings(self.n, i, j, factor * w)


class LayeredCouplings(Couplings):
    """Couplings between the first ``len(weights)`` sites and the rest, and no others."""

    def __init__(self, weights: Array) -> None:
        self.weights, self.n = frozen(weights), sum(weights.shape)

    @cached_property
    def _sparse(self) -> SparseCouplings:
        i, j = np.nonzero(self.weights)
        return ListedCouplings(self.n, i, j + len(self.weights), self.weights[i, j])

    @cached_property
    def matrix(self) -> Matrix:
        return self._sparse.matrix

    @property
    def values(self) -> Array:
        return self.weights

    @cached_property
    def n_edges(self) -> int:
        return int(np.count_nonzero(self.weights != 0))

    @cached_property
    def adjacency(self) -> Adjacency:
        return self._sparse.adjacency

    def panels(self) -> list[Panel]:
        split = len(self.weights)
        return [Panel(0, split, self.weights), Panel(split, 0, self.weights.T)]

    @property
    def panel_size(self) -> int:
        return 2 * self.weights.size

    def times(self, x: Array) -> Array:
        first, second = np.split(x, [len(self.weights)], axis=-1)
        return np.concatenate([second @ self.weights.T, first @ self.weights], axis=-1)

    def scaled(self, factor: float) -> Couplings:
        return LayeredCouplings(factor * self.weights)

    def subset(self, sites: Array) -> Couplings:
        split = len(self.weights)
        rows, columns = sites[sites < split], sites[sites >= split] - split
        return LayeredCouplings(self.weights[np.ix_(rows, columns)])


def couplings_from_edges(n: int, i: Array, j: Array, w: Array) -> Couplings:
    """Dense where that is smaller or, for a few spins, quicker; else sparse."""
    if n > _FEW_SPINS and _ENTRIES_PER_EDGE * len(w) < n * n:
        return ListedCouplings(n, i, j, w)
    places = np.asarray(i, np.int64) * n + j
    once = np.bincount(places, w, n * n).reshape(n, n)
    once = once.astype(float, copy=False)  # without edges, bincount gives integers
    return Couplings(frozen(once + once.T))


def square_matrix(matrix: Matrix, name: str) -> Matrix:
    """A finite float64 copy of a square matrix: an array, or compressed rows if it is sparse."""
    if not sparse.issparse(matrix):
        matrix = real_array(matrix, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} has shape {matrix.shape}; it must be a square matrix")
    if not sparse.issparse(matrix):
        return matrix
    require_size(matrix.shape[0], matrix.nnz // 2, name)
    if np.iscomplexobj(matrix):
        raise InputError(f"{name} has complex entries; it must hold real numbers")
    matrix = sparse.csr_array(matrix.astype(np.float64, copy=False), copy=True)
    if not np.isfinite(matrix.data).all():
        entries = matrix.tocoo()
        k = np.argmin(np.isfinite(entries.data))
        place = f"{name}[{entries.row[k]}, {entries.col[k]}]"
        raise InputError(f"{place} is {entries.data[k]}; it must be a finite number")
    return matrix


def checked(J: Matrix) -> Couplings:
    """Couplings from a user's matrix, which must be symmetric with a zero diagonal."""
    if isinstance(J, Couplings):
        return J
    matrix = square_matrix(J, "J")
    if (matrix != matrix.T).sum() or matrix.diagonal().any():
        single = getattr(J, "dtype", None) == np.float32
        matrix = _without_rounding(matrix, float(np.finfo(np.float32 if single else float).eps))
    return SparseCouplings(matrix) if sparse.issparse(matrix) else Couplings(frozen(matrix))


def _without_rounding(matrix: Matrix, eps: float) -> Matrix:
    """Symmetrise a matrix whose faults are rounding errors, and refuse any other."""
    entries = sparse.coo_array(matrix)
    sizes = np.abs(entries.data)
    # A few roundings of the largest entry, or what an inverse or a fit leaves of a typical one.
    noise = 16 * eps * sizes.max() + 1e-9 * np.median(sizes)
    diagonal = matrix.diagonal()
    if (np.abs(diagonal) > noise).any():
        i = np.argmax(np.abs(diagonal))
        raise InputError(
            f"J[{i}, {i}] is {diagonal[i]:g}, but the diagonal of J must be zero; it only adds a "
            "constant, so use J - np.diag(J.diagonal()), or Ising.from_qubo for a QUBO matrix"
        )
    printed = 1e-6 * abs(matrix)  # two triangles that were written with six digits
    excess = sparse.coo_array(abs(matrix - matrix.T) - printed)
    if excess.data.max(initial=0) > noise:
        i, j = (axis[np.argmax(excess.data)] for axis in excess.coords)
        raise InputError(
            f"J is not symmetric: J[{i}, {j}] is {matrix[i, j]:g} but J[{j}, {i}] is "
            f"{matrix[j, i]:g}; use J + J.T if it holds each coupling once, or (J + J.T) / 2"
        )
    matrix = matrix / 2 + matrix.T / 2
    if sparse.issparse(matrix):
        return sparse.csr_array(matrix - sparse.diags_array(diagonal))
    return np.ascontiguousarray(matrix - np.diag(diagonal))
