"""Completes the list of a region's modes, by probing each for neighbours.

Annealing from a mode takes only a few sweeps, so it misses any neighbouring state that takes longer
than that to reach. Each such state that may matter must be a mode of its own.
"""

import numpy as np

from ...chains import rows
from ...chains.dynamics import Dynamics
from ...core.arguments import Array
from ...core.model import Ising
from . import survey
from .differences import are_distinct, rivals
from .starts import FROZEN, chains_from, probes
from .survey import Mode

_MOST_PROBES = 512
_LIFETIME = 4  # sweeps for which a probe must stay away, in order to count as a neighbour
_MOST_NEIGHBOURS = 64  # that are measured
_MOVING_SWEEPS = 16  # in which each kind of cluster move is made several times
_HOTTEST_TURN = 0.1  # of beta; a block then turns over even if that costs a dozen nats


def closure(
    model: Ising, beta: float, modes: list[Mode], most: int, rng: np.random.Generator
) -> list[Mode] | None:
    """The modes of a region, given as a model, and their neighbours. None if they pass ``most``."""
    sites, modes, probed = np.arange(model.n), list(modes), set()
    while len(modes) <= most:
        relevant = rivals(model, beta, modes, sites, most)
        if not (waiting := [mode for mode in relevant if id(mode) not in probed]):
            return modes
        probed.add(id(waiting[0]))
        found = _neighbours(model, beta, waiting[0], rng)
        for mode in rivals(model, beta, modes + found, sites, most):
            if all(are_distinct(mode, known) for known in modes):
                modes.append(mode)
    return None


def _neighbours(model: Ising, beta: float, mode: Mode, rng: np.random.Generator) -> list[Mode]:
    is_frozen = np.abs(mode.means) > FROZEN
    if not len(frozen := np.flatnonzero(is_frozen)):
        return []
    origin = np.where(is_frozen, np.sign(mode.means), mode.state).astype(np.int8)
    starts = probes(model, beta, origin, frozen, min(len(frozen), _MOST_PROBES), rng)
    starts = np.vstack([_after_cluster_moves(model, beta, origin, rng), starts])
    chains = chains_from(model, starts, rng)
    usual, reversed_ = rows.pack(np.stack([origin, is_frozen]))
    for _ in range(_LIFETIME):
        chains.sweep(beta)
        reversed_ = reversed_ & (chains.by_chain()[: len(starts)] ^ usual)
    _, firsts = np.unique(reversed_, axis=0, return_index=True)
    away = firsts[reversed_[firsts].any(axis=1)][:_MOST_NEIGHBOURS]
    return survey.measured(model, beta, chains.spins[away], 1, rng) if len(away) else []


def _after_cluster_moves(
    model: Ising, beta: float, origin: Array, rng: np.random.Generator
) -> Array:
    """States that the methods' cluster moves reach at once, and single flips never do."""
    chains = chains_from(model, origin[None], rng)
    chains.symmetrise()
    chains.flip_blocks(beta * np.geomspace(_HOTTEST_TURN, 1, chains.n_chains))
    turned = chains.spins
    Dynamics(chains).hold(beta, _MOVING_SWEEPS)
    return np.unique(np.vstack([turned, chains.spins]), axis=0)
