"""Heat-bath updates of one chain at a time, which keeps its local fields.

This serves a few chains, which would leave most lanes of a vector empty, and random scan, in which
every chain picks its own sites.
"""

from typing import Any

import numpy as np

from .bits import bit, words_in_use
from .dense import REFRESH, TILE_BYTES, compiled_field_row
from .jit import inline, kernel
from .random import draw_noise, is_up, sfc64
from .vector import load_bytes, stack, store

_RUN = 256


@inline
def _add_row(field: Any, graph: Any, tiling: Any, site: Any, half_step: int) -> None:
    """Move the fields by a flip of ``site``. Either the graph or the tiling is empty."""
    bounds, neighbours, doubled, _ = graph
    tiles, starts, columns = tiling
    sign = field.dtype.type(half_step)
    if len(tiles):
        block, row = np.int64(site) // 64, np.int64(site) % 64
        for tile in range(starts[block], starts[block + 1]):
            couplings = load_bytes(tiles, (64 * tile + row) * tiles.shape[2], TILE_BYTES)
            moved = load_bytes(field, columns[tile], TILE_BYTES) + couplings * (2 * sign)
            store(field, columns[tile], moved)
    else:
        part = site + site
        for edge in range(np.uint64(bounds[part]), np.uint64(bounds[part + np.uint64(2)])):
            field[neighbours[edge]] += sign * doubled[edge]


@inline
def _random_site(stream: Any, n: int) -> Any:
    """A uniform site, from the stream's first generator."""
    word, state = sfc64((stream[0, 0], stream[1, 0], stream[2, 0], stream[3, 0]))
    stream[0, 0], stream[1, 0], stream[2, 0], stream[3, 0] = state
    return np.uint64(np.int64(word >> np.uint64(11)) * (n / 2.0**53))


@kernel
def sweep(state: Any, task: Any, model: Any, kept: Any, random_updates: int) -> None:
    """Sweep with ``model = (graph, tiling, base, h)``, as the sparse and dense kernels lay it out.

    With ``random_updates``, a step is that many updates at random sites instead of a sweep.
    """
    bits, streams, free, n_chains, metropolis = state
    first_group, last_group, betas, factors, energies = task
    graph, tiling, base, h = model
    fields, ages = kept
    noise, n = stack(_RUN, np.float32), len(free)
    updates = random_updates if random_updates else n
    is_thin, flips = 0 < len(graph[1]) <= 8 * n, 0
    for group in range(first_group, last_group):
        first_chain, words = words_in_use(state, group)
        stream = streams[group]
        for step in range(len(betas)):
            for lane in range(min(64 * words, n_chains - first_chain)):
                spins, chain = bits[group, :, lane // 64], first_chain + lane
                field, own = fields[compiled_field_row(chain)], np.uint64(lane % 64)
                if ages[group] == 0:
                    for i in range(np.uint64(len(base))):
                        field[i] = base[i]
                    for i in range(np.uint64(n)):
                        up = np.int64(bit(spins[i], own))
                        if (up | is_thin) != 0:
                            _add_row(field, graph, tiling, i, up)
                two_beta = field.dtype.type(2 * betas[step]) * factors[chain]
                for first in range(0, updates, _RUN):
                    count = min(_RUN, updates - first)
                    draw_noise(noise, count, stream, metropolis)
                    # When many spins of a sparse model flip, a guess at the branch costs more
                    # than adding zeros to the neighbours' fields does.
                    always, flips = is_thin and 5 * flips > count, 0
                    for k in range(count):
                        site = _random_site(stream, n) if random_updates else np.uint64(first + k)
                        old = np.int64(bit(spins[site], own))
                        threshold = -noise[k] if old & metropolis else noise[k]
                        move = (is_up(field[site], two_beta, threshold) - old) * free[site]
                        if (move | always) != 0:
                            spins[site] ^= np.uint64(move & 1) << own
                            _add_row(field, graph, tiling, site, move)
                            flips += move & 1
                if len(energies):
                    energy = 0.0
                    for i in range(np.uint64(n)):
                        energy += (0.5 - bit(spins[i], own)) * (field[i] + h[i])
                    energies[step, chain] += energy
            ages[group] = (ages[group] + 1) % REFRESH
