"""A model's couplings, laid out for each kernel, and the choice between the kernels.

Kernels see the model divided by its scale, so that they give the same answer at any scale. Each
layout is made once for a model and a precision, and kept on the model.

Costs are nanoseconds on a nominal core, near to what ``benchmarks.kernels`` measures. They depend
on sizes alone, so the same kernel runs on every machine.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ..core.arguments import Array, frozen
from ..core.model import Ising, per_model
from ..kernels import dense, packed, serial, sparse

Precision: TypeAlias = type[np.float32] | type[np.float64]

LANES = 64  # chains in one word of spins
_CACHE_LINE = 64  # bytes
_SPARSE_SITE_COST, _SPARSE_EDGE_COST = 0.15, 0.044  # the noise; and an edge, from both of its ends
_DENSE_SITE_COST, _DENSE_ENTRY_COST = 0.7, 0.004  # the transposes too; and an entry of a row of J
_NARROWEST_ROW = 128  # entries; a shorter row of J still costs a whole tile
_SERIAL_TILE_GAIN = 12  # entries of a dense row that one chain adds in the time of a sparse one

# A float32 field is off by up to 6e-8 of its partial sums, and a probability by beta / 2 of that.
_FLOAT32_REACH, _FLOAT32_SEARCH_REACH = 64.0, 4096.0
_FLOAT32_LARGEST_BETA = 1e30  # times a field, it still does not overflow
# Multiples of 1/256 add up exactly in float32's 24 bits, if there are fewer than 2**15 of them.
_DYADIC_STEPS, _DYADIC_DEGREE = 256, 2**15
_GLANCE = 64  # couplings that are tried first, which settles most models at once


class Costs(NamedTuple):
    """Nominal nanoseconds for one update of one chain, by each of the two general kernels."""

    sparse: float
    dense: float


class _AllDown(NamedTuple):
    """Where the kernels start when they sum a field."""

    fields: Array
    largest_sum: float  # the size of the partial sums on the way to any field


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def ceiling_division(number: int, divisor: int) -> int:
    return -(-number // divisor)


def round_up(number: int, multiple: int) -> int:
    return ceiling_division(number, multiple) * multiple


@per_model
def costs(model: Ising) -> Costs:
    n, couplings = max(model.n, 1), model.couplings
    row = max(couplings.panel_size / n, _NARROWEST_ROW)
    return Costs(
        sparse=_SPARSE_SITE_COST + _SPARSE_EDGE_COST * couplings.n_edges / n,
        dense=_DENSE_SITE_COST + _DENSE_ENTRY_COST * row,
    )


def is_dense(model: Ising) -> bool:
    """Whether the dense kernel is the quicker one."""
    cost = costs(model)
    return cost.dense < cost.sparse


def _largest_degree(model: Ising) -> int:
    return int(np.diff(model.couplings.adjacency.bounds).max())


@per_model
def is_packable(model: Ising) -> bool:
    """Whether the couplings are ±J, with no field and few enough neighbours for the adder."""
    if model.h.any() or not 0 < 2 * model.couplings.n_edges <= packed.MAX_DEGREE * model.n:
        return False
    weakest = np.abs(model.couplings.adjacency.weights).min()
    return bool(_largest_degree(model) <= packed.MAX_DEGREE and weakest == model.scale)


@per_model
def _parts(model: Ising) -> tuple[Array, _AllDown]:
    """The bounds of each site's earlier and later neighbours, and their shares of its field."""
    bounds, shares = np.zeros(2 * model.n + 1, np.uint32), np.empty(2 * model.n)
    adjacency = tuple(model.couplings.adjacency)
    largest_sum = sparse.lay_out(adjacency, model.h, model.scale, bounds, shares)
    return bounds, _AllDown(shares, largest_sum)


@per_model
def _all_down(model: Ising) -> _AllDown:
    if not is_dense(model):
        _, (shares, largest_sum) = _parts(model)
        return _AllDown(shares[::2] + shares[1::2], largest_sum)
    row_sums = model.couplings.times(np.ones(model.n)) / model.scale
    largest_sum = float((np.abs(row_sums) + 2 * model.strengths).max())
    return _AllDown(model.h / model.scale - row_sums, largest_sum)


@per_model
def _is_dyadic(model: Ising) -> bool:
    """Whether float32 holds every sum of the scaled couplings and fields exactly."""
    if model.n >= _DYADIC_DEGREE and _largest_degree(model) >= _DYADIC_DEGREE:
        return False
    couplings = model.couplings.values.ravel()
    for values in couplings[:_GLANCE], model.h, couplings:
        steps = values / model.scale * _DYADIC_STEPS
        if (steps != np.rint(steps)).any():
            return False
    return True


def precision(model: Ising, scaled_beta: float, metropolis: bool = False) -> Precision:
    """The narrowest real type that keeps an update's probability right to about 1e-6.

    Metropolis' rule serves to search and not to sample, and so makes do with 1e-4.
    """
    reach = _FLOAT32_SEARCH_REACH if metropolis else _FLOAT32_REACH
    if scaled_beta * max(_all_down(model).largest_sum, 1) <= reach:
        return np.float32
    is_exact = scaled_beta < _FLOAT32_LARGEST_BETA and _is_dyadic(model)
    return np.float32 if is_exact else np.float64


@per_model
def sparse_graph(model: Ising, dtype: Precision) -> sparse.Graph:
    bounds, (shares, _) = _parts(model)
    _, neighbours, weights = model.couplings.adjacency
    doubled = np.empty(len(weights), dtype)
    np.divide(weights, model.scale / 2, doubled, casting="unsafe")
    return sparse.Graph(bounds, neighbours.view(np.uint32), doubled, shares.astype(dtype))


@per_model
def packed_graph(model: Ising) -> packed.SignedGraph:
    bounds, _ = _parts(model)
    _, neighbours, weights = model.couplings.adjacency
    return packed.SignedGraph(bounds, neighbours.view(np.uint32), -(weights < 0).view(np.int8))


def _padded(values: Array, dtype: Precision) -> Array:
    padded = np.zeros(round_up(len(values), 64), dtype)
    padded[: len(values)] = values
    return padded


@per_model
def _padded_fields(model: Ising, dtype: Precision) -> tuple[Array, Array]:
    """The fields when all spins are down, and h, in whole blocks of 64."""
    return _padded(_all_down(model).fields, dtype), _padded(model.h / model.scale, dtype)


def tile_width(dtype: Precision) -> int:
    return dense.TILE_BYTES // np.dtype(dtype).itemsize


def _tiling(model: Ising, dtype: Precision) -> dense.Tiling:
    """Tiles for the panels of J that are not zero, such as the two of a Boltzmann machine."""
    width, panels = tile_width(dtype), model.couplings.panels()
    needed = np.zeros((ceiling_division(model.n, 64), ceiling_division(model.n, width)), bool)
    for row, column, values in panels:
        blocks = slice(row // 64, ceiling_division(row + values.shape[0], 64))
        tiles = slice(column // width, ceiling_division(column + values.shape[1], width))
        needed[blocks, tiles] = True
    starts = np.concatenate([[0], needed.sum(axis=1).cumsum()])
    columns = width * np.nonzero(needed)[1]
    tiling = dense.Tiling(aligned_zeros((len(columns), 64, width), dtype), starts, columns)
    for row, column, values in panels:
        dense.fill(tiling, values, row, column, model.scale)
    return tiling


@per_model
def dense_matrix(model: Ising, dtype: Precision) -> dense.Matrix:
    tiling, blocks = _tiling(model, dtype), ceiling_division(model.n, 64)
    inside, linked = np.zeros((blocks, 64, 64), dtype), np.zeros(blocks, np.int64)
    dense.copy_diagonal(tiling, inside, linked)
    return dense.Matrix(tiling, inside, linked, *_padded_fields(model, dtype))


@per_model
def serial_model(model: Ising, dtype: Precision) -> serial.SerialModel:
    """One chain reads a dense row a register at a time, so it gains from tiles much sooner."""
    couplings = model.couplings
    dense_entries = max(couplings.panel_size, _NARROWEST_ROW * model.n)
    # The empty layout has the types of a full one, so that the kernel is compiled only once.
    if 2 * couplings.n_edges > dense_entries / _SERIAL_TILE_GAIN:
        no_edges, no_reals = np.zeros(0, np.uint32), np.zeros(0, dtype)
        graph = sparse.Graph(no_edges, frozen(no_edges.copy()), no_reals, no_reals)
        tiling = dense_matrix(model, dtype).tiling
    else:
        no_tiles = np.zeros(0, np.int64)
        graph = sparse_graph(model, dtype)
        tiling = dense.Tiling(np.zeros((0, 0, 0), dtype), no_tiles, no_tiles)
    return serial.SerialModel(graph, tiling, *_padded_fields(model, dtype))
