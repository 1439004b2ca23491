"""Heat-bath sweeps on dense couplings, 64 chains at a time.

Each chain keeps its local fields. The sites of a block of 64 are updated in order, across chains,
each seeing the flips before it. Then each chain adds to its fields the rows of J that flipped.

J comes as ``tiling = (tiles, starts, columns)``: the rows of block b are cut into the tiles
``starts[b]`` to ``starts[b + 1]``, each small enough to stay in the first cache while all chains
use it, and tile t begins at column ``columns[t]``. Tiles of zeros may be left out.
"""

from typing import Any

import numpy as np

from .bits import ONE, bit, transpose, words_in_use
from .jit import REGISTER_BYTES, helper, inline, kernel
from .random import draw_noise, mean_spin, new_spins
from .vector import (
    interleave,
    load,
    load_bytes,
    lowest_bit,
    masked,
    stack,
    store,
    total,
    zeros_like,
)

TILE_BYTES = 8 * REGISTER_BYTES  # of a tile's row: eight accumulators
REFRESH = 64  # sweeps before kept fields are computed anew, to shed rounding errors


def field_row(chain: Any) -> Any:
    """Where a chain keeps its fields. The gaps hold one core's prefetcher off another's rows."""
    return chain + chain // 64 * 64


compiled_field_row = inline(field_row)


@kernel
def fill(tiling: Any, panel: Any, row: int, column: int, scale: float) -> None:
    """Write ``panel / scale`` into the tiles, with its corner at (row, column)."""
    tiles, starts, columns = tiling
    for block in range(row // 64, (row + len(panel) + 63) // 64):
        for tile in range(starts[block], starts[block + 1]):
            left = max(columns[tile], column)
            width = min(columns[tile] + tiles.shape[2], column + panel.shape[1]) - left
            for i in range(max(64 * block, row), min(64 * block + 64, row + len(panel))):
                source = panel[i - row, left - column :]
                target = tiles[tile, i % 64, left - columns[tile] :]
                for k in range(width):
                    target[np.uint64(k)] = source[np.uint64(k)] / scale


@kernel
def copy_diagonal(tiling: Any, inside: Any, linked: Any) -> None:
    """Copy out the couplings within each block, and note the blocks that have some."""
    tiles, starts, columns = tiling
    for block in range(len(linked)):
        for tile in range(starts[block], starts[block + 1]):
            shift = 64 * block - columns[tile]
            for i in range(64):
                for k in range(max(0, -shift), min(64, tiles.shape[2] - shift)):
                    inside[block, i, k] = tiles[tile, i, k + shift]
                    linked[block] |= inside[block, i, k] != 0


@helper
def _add_rows(fields: Any, tiling: Any, block: int, flipped: Any, up: Any) -> None:
    """Move each chain's fields by the sites of ``block`` that are set in ``flipped[chain]``."""
    tiles, starts, columns = tiling
    steps = stack(2, tiles.dtype)
    steps[0], steps[1] = -2, 2
    for tile in range(starts[block], starts[block + 1]):
        for chain in range(len(fields)):
            rows, signs = flipped[chain], up[chain]
            if rows:
                at = chain * fields.shape[1] + columns[tile]
                change = zeros_like(load_bytes(fields, at, TILE_BYTES))
                while rows:
                    row = lowest_bit(rows)
                    rows &= rows - ONE
                    start = (64 * tile + np.int64(row)) * tiles.shape[2]
                    change += load_bytes(tiles, start, TILE_BYTES) * steps[bit(signs, row)]
                store(fields, at, load_bytes(fields, at, TILE_BYTES) + change)


@inline
def _by_chain(spins: Any, block: int, square: Any) -> None:
    for k in range(64):
        square[k] = spins[np.uint64(64 * block + k)]
    transpose(square)


@inline
def _refresh(fields: Any, spins: Any, tiling: Any, base: Any, square: Any) -> None:
    for chain in range(len(fields)):
        for site in range(0, len(base), 64):
            store(fields, chain * fields.shape[1] + site, load(base, site, 64))
    for block in range(len(base) // 64):
        _by_chain(spins, block, square)
        _add_rows(fields, tiling, block, square, square)


@inline
def _record(
    out: Any, fields: Any, spins: Any, h: Any, two_beta: float, factors: Any, square: Any
) -> None:
    energies, residuals = out
    for block in range(len(h) // 64):
        _by_chain(spins, block, square)
        for chain in range(len(fields)):
            field = load(fields, chain * fields.shape[1] + 64 * block, 64)
            both = field + load(h, 64 * block, 64)
            energies[chain] += total(0.5 * both - masked(square[chain], both))
            if len(residuals):
                mean = mean_spin(field, two_beta * factors[chain])
                residuals[chain] += total(masked(square[chain], field * 2) - (mean + 1) * field)


@inline
def _by_site(fields: Any, block: int, scratch: Any) -> None:
    """Transpose a block of the fields into the first half of ``scratch``: six perfect shuffles."""
    for chain in range(64):
        at = min(chain, len(fields) - 1) * fields.shape[1] + 64 * block
        store(scratch, 64 * chain, load(fields, at, 64))
    for turn in range(6):
        source, target = 4096 * (turn % 2), 4096 * (1 - turn % 2)
        for k in range(0, 2048, 16):
            upper, lower = load(scratch, source + k, 16), load(scratch, source + k + 2048, 16)
            store(scratch, target + 2 * k, interleave(upper, lower))


@inline
def _update_block(
    spins: Any, free: Any, inside: Any, two_beta: Any, live: Any, stream: Any, work: Any
) -> None:
    """Update a block from the fields in the first half of ``scratch``; moves fill the second."""
    scratch, flipped, up, metropolis = work
    noise, moved, two = stack(1024, np.float32), np.uint64(0), zeros_like(two_beta) + 2
    for site in range(64):
        old = new = spins[site]
        if site % 16 == 0 and site < len(free):
            draw_noise(noise, np.int64(1024), stream, metropolis)
        if site < len(free) and free[site]:
            change, earlier = zeros_like(two), moved if len(inside) else np.uint64(0)
            while earlier:
                other = lowest_bit(earlier)
                earlier &= earlier - ONE
                change += load(scratch, 4096 + 64 * np.int64(other), 64) * inside[site, other]
            field = load(scratch, 64 * site, 64) + change
            new = new_spins(field, two_beta, noise, 64 * (site % 16), old * np.uint64(metropolis))
            new = old ^ ((old ^ new) & live)
            store(scratch, 4096 + 64 * site, masked(new, two) - masked(old, two))
            moved |= np.uint64(new != old) << np.uint64(site)
        spins[site], up[site], flipped[site] = new, new, new ^ old


@kernel
def sweep(state: Any, task: Any, matrix: Any, kept: Any) -> None:
    """Sweep with ``matrix = (tiling, inside, linked, base, h)`` and ``kept = (fields, ages)``.

    ``inside[block]`` holds the couplings within a block, which has none unless ``linked[block]``.
    ``base`` holds the fields when all spins are down. A group of age 0 computes its fields anew.
    If the rows of the energies have room for every lane twice, the second half takes each chain's
    residual: the sum of (spin - its conditional mean) times the field.
    """
    bits, streams, free, _, metropolis = state
    first_group, last_group, betas, factors, energies = task
    tiling, inside, linked, base, h = matrix
    all_fields, ages = kept
    scratch, flipped, up = stack(8192, h.dtype), stack(64, np.uint64), stack(64, np.uint64)
    for group in range(first_group, last_group):
        first_chain, words = words_in_use(state, group)
        for step in range(len(betas)):
            for word in range(words):
                spins, chain = bits[group, :, word], first_chain + 64 * word
                fields = all_fields[compiled_field_row(chain) :][:64]
                live = ~np.uint64(0) >> np.uint64(64 - len(fields))
                if ages[group] == 0:
                    _refresh(fields, spins, tiling, base, up)
                two_beta = load(factors, chain, 64) * (2 * betas[step])
                for block in range(len(linked)):
                    _by_site(fields, block, scratch)
                    _update_block(
                        spins[64 * block :],
                        free[64 * block :],
                        inside[block, : 64 * linked[block]],
                        two_beta,
                        live,
                        streams[group],
                        (scratch, flipped, up, metropolis),
                    )
                    transpose(flipped)
                    transpose(up)
                    _add_rows(fields, tiling, block, flipped, up)
                if len(energies):
                    residuals = energies[step, len(factors) + chain :]
                    out = energies[step, chain:], residuals
                    _record(out, fields, spins, h, 2 * betas[step], factors[chain:], up)
            ages[group] = (ages[group] + 1) % REFRESH
