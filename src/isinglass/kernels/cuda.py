"""The GPU's kernels. Spins are ``bits[site, byte]``; a thread or a block takes one byte.

The generator and the heat-bath rule are the CPU's own functions, compiled again. No sum depends
on the order in which threads run, so a seed fixes the result.
"""

import math
import warnings
from typing import Any

import numba
import numpy as np
from numba import cuda

from . import random
from .dense import REFRESH

SIMULATED = bool(numba.config.ENABLE_CUDASIM)
THREADS = 8 if SIMULATED else 256  # in a block; the simulator starts a Python thread for each
_BLOCK = 4 if SIMULATED else 32  # sites that the dense kernel updates between two passes over J
if SIMULATED:  # NumPy's integers warn where the GPU's wrap round
    warnings.filterwarnings("ignore", "overflow encountered", module=random.__name__)

_device = cuda.jit(device=True)
_sfc64, _is_up = _device(random.sfc64.py_func), _device(random.is_up.py_func)


@_device
def _threshold(state: Any, metropolis: bool, old: Any) -> Any:
    """The noise that twice beta times the field must exceed; see `random`."""
    word, state = _sfc64(state)
    odd = np.int32(word >> np.uint64(33)) | np.int32(1)
    rest = np.float32(2**31) if metropolis else np.float32(odd ^ np.int32(2**31 - 2))
    noise = math.log(np.float32(odd) / rest)
    return -noise if metropolis and old else noise, state


@_device
def _open(streams: Any, k: int) -> Any:
    return streams[0, k], streams[1, k], streams[2, k], streams[3, k]


@_device
def _close(streams: Any, k: int, state: Any) -> None:
    streams[0, k], streams[1, k], streams[2, k], streams[3, k] = state


@_device
def _signed(value: Any, byte: Any, lane: int) -> Any:
    return value if byte >> lane & 1 else -value


@_device
def _gather(fields: Any, bits: Any, graph: Any, site: int, byte: int) -> None:
    bounds, neighbours, weights, h = graph
    for lane in range(8):
        fields[lane] = h[site]
    for edge in range(bounds[site], bounds[site + 1]):
        spins, weight = bits[neighbours[edge], byte], weights[edge]
        for lane in range(8):
            fields[lane] += _signed(weight, spins, lane)


@cuda.jit
def sweep_colour(
    bits: Any, streams: Any, graph: Any, sites: Any, two_beta: Any, factors: Any, metropolis: bool
) -> None:
    """Update ``sites``, no two of which are neighbours. ``graph = (bounds, neighbours, J, h)``."""
    thread, width = cuda.grid(1), bits.shape[1]
    fields, state = cuda.local.array(8, factors.dtype), _open(streams, thread)
    for item in range(thread, len(sites) * width, cuda.gridsize(1)):
        site, byte, spins = sites[item // width], item % width, 0
        _gather(fields, bits, graph, site, byte)
        for lane in range(8):
            noise, state = _threshold(
                state, metropolis, metropolis and bits[site, byte] >> lane & 1
            )
            if _is_up(fields[lane], two_beta * factors[8 * byte + lane], noise):
                spins |= 1 << lane
        bits[site, byte] = spins
    _close(streams, thread, state)


@cuda.jit
def partial_energies(bits: Any, graph: Any, parts: Any) -> None:
    """``parts[k, chain]`` takes the energy of every ``len(parts)``-th site from k."""
    h, width = graph[3], bits.shape[1]
    fields, sums = cuda.local.array(8, h.dtype), cuda.local.array(8, np.float64)
    for item in range(cuda.grid(1), len(parts) * width, cuda.gridsize(1)):
        part, byte = item // width, item % width
        for lane in range(8):
            sums[lane] = 0
        for site in range(part, len(h), len(parts)):
            _gather(fields, bits, graph, site, byte)
            for lane in range(8):
                sums[lane] -= _signed(fields[lane] + h[site], bits[site, byte], lane)
        for lane in range(8):
            parts[part, 8 * byte + lane] = sums[lane] / 2


@cuda.jit
def add_parts(parts: Any, energies: Any, step: int) -> None:
    for chain in range(cuda.grid(1), parts.shape[1], cuda.gridsize(1)):
        energy = 0.0
        for part in range(len(parts)):
            energy += parts[part, chain]
        energies[step, chain] = energy


@cuda.jit
def resample(bits: Any, index: Any, moved: Any) -> None:
    width = bits.shape[1]
    for item in range(cuda.grid(1), len(bits) * width, cuda.gridsize(1)):
        site, byte, spins = item // width, item % width, 0
        for lane in range(8):
            parent = index[8 * byte + lane]
            spins |= (bits[site, parent >> 3] >> (parent & 7) & 1) << lane
        moved[site, byte] = spins


@_device
def _add_rows(fields: Any, J: Any, first: int, moves: Any) -> None:
    """The block's threads share the columns; each entry of J is read once for all eight chains."""
    change = cuda.local.array(8, J.dtype)
    cuda.syncthreads()
    for column in range(cuda.threadIdx.x, len(J), THREADS):
        for lane in range(8):
            change[lane] = 0
        for k in range(min(_BLOCK, len(J) - first)):
            coupling = J[first + k, column]
            for lane in range(8):
                change[lane] += coupling * moves[k, lane]
        for lane in range(8):
            fields[8 * cuda.blockIdx.x + lane, column] += change[lane]
    cuda.syncthreads()


@_device
def _refresh(fields: Any, bits: Any, J: Any, h: Any, moves: Any) -> None:
    thread, byte = cuda.threadIdx.x, cuda.blockIdx.x
    for column in range(thread, len(h), THREADS):
        for lane in range(8):
            fields[8 * byte + lane, column] = h[column]
    for first in range(0, len(h), _BLOCK):
        for item in range(thread, 8 * min(_BLOCK, len(h) - first), THREADS):
            moves[item // 8, item % 8] = _signed(1, bits[first + item // 8, byte], item % 8)
        _add_rows(fields, J, first, moves)


@_device
def _record(fields: Any, bits: Any, h: Any, energies: Any, step: int) -> None:
    thread, byte, sums = cuda.threadIdx.x, cuda.blockIdx.x, cuda.shared.array(THREADS, np.float64)
    lane, energy = thread % 8, 0.0
    for site in range(thread // 8, len(h), THREADS // 8):
        energy -= _signed(fields[8 * byte + lane, site] + h[site], bits[site, byte], lane)
    sums[thread] = energy
    cuda.syncthreads()
    if thread < 8:
        for other in range(thread + 8, THREADS, 8):
            energy += sums[other]
        energies[step, 8 * byte + lane] = energy / 2
    cuda.syncthreads()


@cuda.jit
def sweep_dense(
    bits: Any,
    streams: Any,
    matrix: Any,
    fields: Any,
    age: int,
    two_betas: Any,
    factors: Any,
    energies: Any,
    metropolis: bool,
) -> None:
    """A block takes eight chains through all steps, keeping ``fields[chain, site]``, as on the CPU.

    ``matrix = (J, h, free)``. Energies are recorded if there are rows for them.
    """
    J, h, free = matrix
    thread, byte = cuda.threadIdx.x, cuda.blockIdx.x
    moves = cuda.shared.array((_BLOCK, 8), J.dtype)
    own = cuda.shared.array((_BLOCK, 8), J.dtype)
    inside = cuda.shared.array((_BLOCK, _BLOCK), J.dtype)
    old = cuda.shared.array(_BLOCK, np.int32)
    chain = 8 * byte + thread % 8
    state = _open(streams, chain)
    for step in range(len(two_betas)):
        if (age + step) % REFRESH == 0:
            _refresh(fields, bits, J, h, moves)
        for first in range(0, len(h), _BLOCK):
            size = min(_BLOCK, len(h) - first)
            for item in range(thread, size * size, THREADS):
                inside[item // size, item % size] = J[first + item // size, first + item % size]
            for item in range(thread, 8 * size, THREADS):
                own[item % size, item // size] = fields[
                    8 * byte + item // size, first + item % size
                ]
            if thread < size:
                old[thread] = bits[first + thread, byte] if free[first + thread] else -1
            cuda.syncthreads()
            for k in range(size if thread < 8 else 0):
                field = own[k, thread]
                for earlier in range(k):
                    field += inside[k, earlier] * moves[earlier, thread]
                noise, state = _threshold(state, metropolis, old[k] >> thread & 1)
                new = 1 if _is_up(field, two_betas[step] * factors[chain], noise) else -1
                moves[k, thread] = new - _signed(1, old[k], thread) if old[k] >= 0 else 0
            cuda.syncthreads()
            if thread < size:
                flips = 0
                for lane in range(8):
                    flips |= 1 << lane if moves[thread, lane] else 0
                bits[first + thread, byte] ^= flips
            _add_rows(fields, J, first, moves)
        if step < len(energies):
            _record(fields, bits, h, energies, step)
    if thread < 8:
        _close(streams, chain, state)
