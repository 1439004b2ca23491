"""Heat-bath updates of one chain at a time.

This serves a few chains, which would leave most lanes of a vector empty, and random scan, in which
every chain picks its own sites. A chain keeps its local fields, and moves them when a spin flips.
On a thin graph where many flip, it is quicker to sum each field afresh, with no branch to guess.
"""

from typing import Any

import numpy as np

from .bits import bit, words_in_use
from .dense import REFRESH, TILE_BYTES, compiled_field_row
from .jit import helper, inline, kernel
from .random import draw_noise, is_up, sfc64
from .vector import load_bytes, stack, store

_RUN = 256
_TWO = np.uint64(2)
_THIN = 12  # neighbours, on average
_CACHED = 2**20  # edges; in a larger graph, the row of a spin that flips is far from the cache


@inline
def _add_row(field: Any, graph: Any, tiling: Any, site: Any, sign: Any) -> None:
    """Move the fields by a flip of ``site`` to ``sign``. The graph or the tiling is empty."""
    bounds, neighbours, doubled, _ = graph
    tiles, starts, columns = tiling
    if len(tiles):
        block, row = np.int64(site) // 64, np.int64(site) % 64
        for tile in range(starts[block], starts[block + 1]):
            couplings = load_bytes(tiles, (64 * tile + row) * tiles.shape[2], TILE_BYTES)
            moved = load_bytes(field, columns[tile], TILE_BYTES) + couplings * (sign + sign)
            store(field, columns[tile], moved)
    else:
        part = site + site
        for edge in range(np.uint64(bounds[part]), np.uint64(bounds[part + _TWO])):
            field[neighbours[edge]] += sign * doubled[edge]


@inline
def _random_site(stream: Any, n: int) -> Any:
    """A uniform site, from the stream's first generator."""
    word, state = sfc64((stream[0, 0], stream[1, 0], stream[2, 0], stream[3, 0]))
    stream[0, 0], stream[1, 0], stream[2, 0], stream[3, 0] = state
    return np.uint64(np.int64(word >> np.uint64(11)) * (n / 2.0**53))


@inline
def _summed_field(up: Any, graph: Any, base: Any, site: Any) -> Any:
    bounds, neighbours, doubled, _ = graph
    field, part = base[site], site + site
    for edge in range(np.uint64(bounds[part]), np.uint64(bounds[part + _TWO])):
        field += doubled[edge] * up[neighbours[edge]]
    return field


@helper
def _rebuild(field: Any, up: Any, model: Any) -> None:
    graph, tiling, base, _ = model
    if not len(tiling[0]):
        for site in range(np.uint64(len(up))):
            field[site] = _summed_field(up, graph, base, site)
        return
    for site in range(np.uint64(len(base))):
        field[site] = base[site]
    for site in range(np.uint64(len(up))):
        if up[site]:
            _add_row(field, graph, tiling, site, up[site])


@inline
def _step(chain: Any, model: Any, rule: Any, updates: int, keeps: bool, at_random: bool) -> int:
    """Returns how many spins flipped. Each caller gets its own loop, without the flags' tests."""
    up, field, stream, noise = chain
    graph, tiling, base, _ = model
    two_beta, free, metropolis = rule
    real, flips = up.dtype.type, 0
    turn = real(2 * metropolis)
    for first in range(0, updates, _RUN):
        count = np.uint64(min(_RUN, updates - first))
        draw_noise(noise, np.int64(count), stream, metropolis)
        # Even sites, then odd ones: on a lattice, no update then waits for the one before.
        for parity in range(2):
            k = np.uint64(parity)
            while k < count:
                site = _random_site(stream, len(up)) if at_random else np.uint64(first) + k
                local = field[site] if keeps else _summed_field(up, graph, base, site)
                new, old = is_up(local, two_beta, noise[k] * (real(1) - turn * up[site])), up[site]
                if not keeps and free[site]:
                    up[site] = new
                    flips += new != (old > 0)
                elif keeps and new != (old > 0) and free[site]:
                    up[site] = real(1) - old
                    _add_row(field, graph, tiling, site, real(1) - old - old)
                    flips += 1
                k += _TWO
    return flips


@helper
def _copy(bits: Any, ups: Any, to_bits: bool) -> None:
    """Between one group's ``bits[site, word]`` and ``ups[lane, site]``, which holds 0 or 1."""
    for lane in range(len(ups)):
        spins, own, up = bits[:, lane // 64], np.uint64(lane % 64), ups[lane]
        for site in range(np.uint64(len(up))):
            if to_bits:
                spins[site] ^= (bit(spins[site], own) ^ np.uint64(up[site] > 0)) << own
            else:
                up[site] = np.int32(bit(spins[site], own))


@kernel
def sweep(state: Any, task: Any, model: Any, kept: Any, updates: int, scratch: Any) -> None:
    """Sweep with ``model = (graph, tiling, base, h)``, as the sparse and dense kernels lay it out.

    With ``updates``, a step is that many updates at random sites instead of a sweep. ``scratch``
    has a row of n reals for each chain of a group.
    """
    bits, streams, free, n_chains, metropolis = state
    first_group, last_group, betas, factors, energies = task
    fields, ages = kept
    noise, n, edges, h = stack(_RUN, np.float32), len(free), len(model[0][1]), model[3]
    may_sum = 0 < edges <= _THIN * n and not updates
    for group in range(first_group, last_group):
        first_chain, words = words_in_use(state, group)
        ups = scratch[: min(64 * words, n_chains - first_chain)]
        few = ups.size // (8 if edges <= _CACHED else 50)
        _copy(bits[group], ups, False)
        for step in range(len(betas)):
            summing, flips = may_sum and ages[group] == 0, 0
            for lane in range(len(ups)):
                field = fields[compiled_field_row(first_chain + lane)]
                chain = ups[lane], field, streams[group], noise
                two_beta = field.dtype.type(2 * betas[step]) * factors[first_chain + lane]
                rule = two_beta, free, metropolis
                if summing:
                    flips += _step(chain, model, rule, n, False, False)
                    continue
                if ages[group] == 0:
                    _rebuild(field, ups[lane], model)
                if updates:
                    _step(chain, model, rule, updates, True, True)
                else:
                    flips += _step(chain, model, rule, n, True, False)
            keeps = not may_sum or flips <= (few if summing else 1.3 * few)
            ages[group] = (ages[group] + 1) % REFRESH if keeps else 0
            for lane in range(len(ups)):
                field, up = fields[compiled_field_row(first_chain + lane)], ups[lane]
                if summing and (keeps or len(energies) > 0):
                    _rebuild(field, up, model)
                if len(energies):
                    energy = 0.0
                    for site in range(np.uint64(n)):
                        energy += (0.5 - up[site]) * (field[site] + h[site])
                    energies[step, first_chain + lane] += energy
        _copy(bits[group], ups, True)
