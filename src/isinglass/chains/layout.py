"""A model's couplings, laid out for each kernel, and the choice between the kernels.

Kernels see the model divided by its scale, so that they give the same answer at any scale.
"""

import math
from typing import Any

import numpy as np

from ..core.arguments import Array, frozen
from ..core.model import Ising, per_model
from ..kernels import dense, packed, sparse

# A float32 field is off by up to 6e-8 of its partial sums, and a probability by beta / 2 of that.
_FLOAT32_REACH = 64.0


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


@per_model
def costs(model: Ising) -> tuple[float, float]:
    """Nominal nanoseconds for one update by the sparse kernel and by the dense one."""
    n, couplings = max(model.n, 1), model.couplings
    return 0.15 + 0.044 * couplings.n_edges / n, 0.7 + 0.004 * max(couplings.panel_size / n, 128)


def is_dense(model: Ising) -> bool:
    sparse_cost, dense_cost = costs(model)
    return dense_cost < sparse_cost


@per_model
def is_packable(model: Ising) -> bool:
    """Whether the couplings are ±J, with no field and few enough neighbours for the adder."""
    if model.h.any() or not 0 < 2 * model.couplings.n_edges <= packed.MAX_DEGREE * model.n:
        return False
    bounds, _, weights = model.couplings.adjacency
    return np.diff(bounds).max() <= packed.MAX_DEGREE and np.abs(weights).min() == model.scale


@per_model
def _parts(model: Ising) -> tuple[Array, Array, float]:
    bounds, base = np.zeros(2 * model.n + 1, np.uint32), np.empty(2 * model.n)
    spread = sparse.lay_out(tuple(model.couplings.adjacency), model.h, model.scale, bounds, base)
    return bounds, base, spread


@per_model
def _all_down(model: Ising) -> tuple[Array, float]:
    """The fields when all spins are down, and a bound on the sums that make up any field."""
    if not is_dense(model):
        _, base, spread = _parts(model)
        return base[::2] + base[1::2], spread
    sums = model.couplings.times(np.ones(model.n)) / model.scale
    return model.h / model.scale - sums, float((np.abs(sums) + 2 * model.strengths).max())


@per_model
def _is_dyadic(model: Ising) -> bool:
    """Whether float32 holds every sum of the scaled couplings and fields exactly."""
    couplings = model.couplings.values.ravel()
    steps = (part / model.scale * 256 for part in (couplings[:64], model.h, couplings))
    is_narrow = model.n < 2**15 or np.diff(model.couplings.adjacency.bounds).max() < 2**15
    return is_narrow and all((part == np.rint(part)).all() for part in steps)


def precision(model: Ising, scaled_beta: float) -> type:
    """The narrowest real type that keeps an update's probability right to about 1e-6."""
    if scaled_beta * max(_all_down(model)[1], 1) <= _FLOAT32_REACH:
        return np.float32
    return np.float32 if scaled_beta < 1e30 and _is_dyadic(model) else np.float64


@per_model
def sparse_graph(model: Ising, dtype: type) -> tuple[Array, ...]:
    (bounds, base, _), (_, neighbours, weights) = _parts(model), model.couplings.adjacency
    doubled = np.divide(weights, model.scale / 2, np.empty(len(weights), dtype), casting="unsafe")
    return bounds, neighbours.view(np.uint32), doubled, base.astype(dtype)


@per_model
def packed_graph(model: Ising) -> tuple[Array, ...]:
    _, neighbours, weights = model.couplings.adjacency
    return _parts(model)[0], neighbours.view(np.uint32), -(weights < 0).view(np.int8)


def _padded(values: Array, dtype: type) -> Array:
    padded: Array = np.zeros(round_up(len(values), 64), dtype)
    padded[: len(values)] = values
    return padded


@per_model
def _base_and_field(model: Ising, dtype: type) -> tuple[Array, Array]:
    return _padded(_all_down(model)[0], dtype), _padded(model.h / model.scale, dtype)


def tile_width(dtype: type) -> int:
    return dense.TILE_BYTES // np.dtype(dtype).itemsize


@per_model
def dense_matrix(model: Ising, dtype: type) -> tuple[Any, ...]:
    width, blocks = tile_width(dtype), round_up(model.n, 64) // 64
    panels = model.couplings.panels()
    needed = np.zeros((blocks, round_up(model.n, width) // width), bool)
    inside: Array = np.zeros((blocks, 64, 64), dtype)
    linked = np.zeros(blocks, np.int64)
    for row, column, values in panels:
        bottom, right = row + values.shape[0], column + values.shape[1]
        needed[row // 64 : -(-bottom // 64), column // width : -(-right // width)] = True
    starts = np.concatenate([[0], needed.sum(axis=1).cumsum()])
    columns = width * np.nonzero(needed)[1]
    tiling = aligned_zeros((len(columns), 64, width), dtype), starts, columns
    for row, column, values in panels:
        dense.fill(tiling, values, row, column, model.scale)
    dense.copy_diagonal(tiling, inside, linked)
    return tiling, inside, linked, *_base_and_field(model, dtype)


@per_model
def serial_model(model: Ising, dtype: type) -> tuple[Any, ...]:
    """One chain reads a dense row a register at a time, so it gains from tiles much sooner."""
    couplings = model.couplings
    graph: tuple[Array, ...]
    if 2 * couplings.n_edges > max(couplings.panel_size, 128 * model.n) / 12:
        index = np.zeros(0, np.uint32)
        real: Array = np.zeros(0, dtype)
        graph = (index, frozen(index.copy()), real, real)
        tiling = dense_matrix(model, dtype)[0]
    else:
        none = np.zeros(0, np.int64)
        graph = sparse_graph(model, dtype)
        tiling = (np.zeros((0, 0, 0), dtype), none, none)
    return graph, tiling, *_base_and_field(model, dtype)
