"""Heat-bath sweeps on a sparse graph, 64 chains to a vector."""

from typing import Any

import numpy as np

from .bits import ONE, words_in_use
from .jit import inline, kernel
from .random import draw_noise, new_spins
from .vector import full, load, masked, stack, store, to_real, zeros_like

_RUN = 16  # sites that share a draw of noise, and a partial sum of the energy
_NOISE = 64 * _RUN


@kernel
def lay_out(adjacency: Any, h: Any, scale: float, bounds: Any, base: Any) -> float:
    """Fill ``bounds`` and ``base`` as `sweep` reads them, from sorted rows.

    Returns the largest, over sites, of |row sum| plus twice the root of the sum of squares.
    """
    starts, neighbours, weights = adjacency
    spread = 0.0
    for site in range(len(h)):
        middle, earlier, later, squares = starts[site], 0.0, 0.0, (h[site] / scale) ** 2
        for edge in range(np.uint64(starts[site]), np.uint64(starts[site + 1])):
            weight, is_earlier = weights[edge] / scale, neighbours[edge] < site
            earlier, later = earlier + weight * is_earlier, later + weight * (not is_earlier)
            middle, squares = middle + is_earlier, squares + weight * weight
        bounds[2 * site + 1], bounds[2 * site + 2] = middle, starts[site + 1]
        base[2 * site], base[2 * site + 1] = h[site] / scale - earlier, -later
        spread = max(spread, abs(earlier + later) + 2 * np.sqrt(squares))
    return spread


@inline
def _add_neighbours(field: Any, spins: Any, graph: Any, part: Any) -> Any:
    bounds, neighbours, doubled, _ = graph
    for edge in range(np.uint64(bounds[part]), np.uint64(bounds[part + ONE])):
        field += masked(spins[neighbours[edge]], full(64, doubled[edge]))
    return field


@kernel
def sweep(state: Any, task: Any, graph: Any) -> None:
    """Sweep with ``graph = (bounds, neighbours, doubled couplings, base)``.

    Site i's earlier neighbours are part 2 i of ``bounds``, and its later ones part 2 i + 1.
    ``base[part]`` is what they add to the field when all are down; the earlier part includes h.
    The earlier spins are final, so their field gives the energy with each edge counted once.
    """
    bits, streams, free, _, metropolis = state
    first_group, last_group, betas, factors, energies = task
    noise, base = stack(_NOISE, np.float32), graph[3]
    for group in range(first_group, last_group):
        first_chain, words = words_in_use(state, group)
        for turn in range(len(betas) * words):
            step, word = turn // words, turn % words
            spins, chain = bits[group, :, word], first_chain + 64 * word
            two_beta = load(factors, chain, 64) * (2 * betas[step])
            for first in range(0, len(free), _RUN):
                count = min(_RUN, len(free) - first)
                draw_noise(noise, 64 * count, streams[group], metropolis)
                energy = zeros_like(two_beta)
                for k in range(count):
                    site = np.uint64(first + k)
                    part = site + site
                    earlier = _add_neighbours(full(64, base[part]), spins, graph, part)
                    if free[site]:
                        field = earlier + base[part + ONE]
                        field = _add_neighbours(field, spins, graph, part + ONE)
                        turned = spins[site] if metropolis else np.uint64(0)
                        spins[site] = new_spins(field, two_beta, noise, 64 * k, turned)
                    if len(energies):
                        energy = energy + earlier + masked(spins[site], earlier * -2)
                if len(energies):
                    at = step * energies.shape[1] + chain
                    store(energies, at, load(energies, at, 64) + to_real(energy, np.float64))
