"""Heat-bath updates of one side of a bipartite graph, with the other side summed out.

A hidden unit of a Boltzmann machine is pinned by the hundreds of visible units that have settled
around it. Summing those out removes that barrier: each contributes log cosh(beta field) instead.
"""

from typing import Any

import numpy as np

from .bits import words_in_use
from .jit import helper, inline, kernel
from .random import heat_bath, mean_spin
from .vector import full, load, masked, minimum, stack, store

_FACTORS = 512  # each within [1, 2], that are multiplied before a log is taken


@helper
def _log_cosh(fields: Any, sites: Any, weights: Any, move: Any, two_beta: Any) -> Any:
    """The sum over sites of log cosh(beta (field + move × weight)), in each lane."""
    total, scratch = move * 0, stack(64, np.float64)
    for first in range(0, len(sites), _FACTORS):
        product = move * 0 + 1
        for k in range(first, min(first + _FACTORS, len(sites))):
            field = load(fields, 64 * np.int64(sites[k]), 64) + move * weights[k]
            size = field - 2 * minimum(field, 0)
            total += size * two_beta * 0.5  # cosh x = exp(|x|) / (1 + tanh |x|)
            product *= 1 + mean_spin(size, two_beta)
        store(scratch, 0, product)
        for lane in range(64):
            scratch[lane] = np.log(scratch[lane])
        total -= load(scratch, 0, 64)
    return total


@inline
def _spread(fields: Any, graph: Any, hub: int, move: Any) -> None:
    bounds, neighbours, weights = graph
    for edge in range(bounds[hub], bounds[hub + 1]):
        at = 64 * np.int64(neighbours[edge])
        store(fields, at, load(fields, at, 64) + move * weights[edge])


@kernel
def sweep(state: Any, task: Any, layers: Any, leaf_beta: float, fields: Any) -> None:
    """Update each hub in turn, then draw the leaves afresh.

    ``layers = (graph, h, hubs, leaves)``, where no two hubs and no two leaves are coupled.
    ``fields`` is scratch, with 64 entries for each site. If ``leaf_beta`` is positive, the leaves
    are summed out at that beta, which leaves the hubs a free energy; the step's beta multiplies
    that, and it is recorded in place of the energy.
    """
    bits, streams, _, _, _ = state
    first_group, last_group, betas, factors, energies = task
    graph, h, hubs, leaves = layers
    bounds, neighbours, weights = graph
    noise, zero = stack(64, np.float32), full(64, np.float64(0))
    for group in range(first_group, last_group):
        first_chain, words = words_in_use(state, group)
        for turn in range(len(betas) * words):
            step, word = turn // words, turn % words
            spins, chain = bits[group, :, word], first_chain + 64 * word
            two_beta, power = load(factors, chain, 64) * (2 * betas[step]), zero + 1
            if leaf_beta:
                two_beta, power = zero + 2 * leaf_beta, two_beta * (0.5 / leaf_beta)
            for leaf in leaves:
                store(fields, 64 * np.int64(leaf), zero + h[leaf])
            for hub in hubs:
                _spread(fields, graph, hub, masked(spins[hub], zero + 2) - 1)
            own = zero
            for hub in hubs:
                move, edges = 2 - masked(spins[hub], zero + 4), slice(bounds[hub], bounds[hub + 1])
                gain = _log_cosh(fields, neighbours[edges], weights[edges], move, two_beta)
                gain -= _log_cosh(fields, neighbours[edges], weights[edges], zero, two_beta)
                flip = heat_bath(
                    gain + move * two_beta * (h[hub] / 2), power, noise, streams[group]
                )
                if flip:
                    spins[hub] ^= flip
                    _spread(fields, graph, hub, masked(flip, move))
                own += (masked(spins[hub], zero + 2) - 1) * h[hub]
            for leaf in leaves:
                field = load(fields, 64 * np.int64(leaf), 64)
                spins[leaf] = heat_bath(field, two_beta, noise, streams[group])
            if len(energies):
                summed = _log_cosh(fields, leaves, h, zero, two_beta) * (1 / leaf_beta)
                store(energies, step * energies.shape[1] + chain, zero - own - summed)
