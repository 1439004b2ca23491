"""The states just above the lowest, for a list of the best that no exact method can rank.

Each of the k lowest states is a local minimum, or one flip from a lower one. So a flood of single
flips completes a list that has the minima. Those come from warming the known states and cooling
them again. In a sparse model, the clusters in which the results differ from the best (*droplets*)
flip independently, and so serve as further moves of the flood; and elimination ranks the results'
mixtures.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..core.arguments import Array
from ..core.execution import checkpoint
from ..core.model import Ising, per_model
from ..exact.groups import droplets_between
from .cooling import beta_at
from .hopping import wandered
from .landscape import descended, descent_cost, has_penalties
from .pool import Pool, distinct
from .populations import Population
from .recombination import is_sparse, lowest_mixtures, merge_cost

_MOST_SWEEPS = 256  # of a reheating; short ones end in higher minima, and long ones in lower
_WARMEST = -0.5  # in the range of temperatures, which runs from 0 to 1
_HOPS, _HOPS_WITH_PENALTIES = 0.3, 0.7  # the share of the batches that hop
_STATE_COST, _STATE_COST_PER_DESCENT = 1e4, 4.0  # of ranking a state and finding its droplets
_FLOOD_COST = 5e5  # apart from that of its states
_LEAST_BATCHES = 2  # so that later states can build on earlier ones
_HOP_COST_PER_SPIN = 500.0  # a hop or two
_MOST_STATES = 256  # from one reheating
_KNOWN_PARENTS, _NEW_PARENTS = 3, (2, 12)  # of a mixture; with more, it is seldom narrow
_LEAST_DROPLETS = 32  # that are kept, however short the list
_BLOCK = 2**22  # terms whose products are held at once
_MOST_WAVES = 64  # of one flood; each tries all moves from the states that the last one added
_TIE = 1e-12  # a state must beat the last of a full list by this share of the energies at stake


class _Droplets(NamedTuple):
    """For each droplet, a column that flags its sites, and one that flags its boundary's edges."""

    sites: sparse.csc_array
    edges: sparse.csc_array


def excite(pool: Pool, cost: float, rng: np.random.Generator) -> None:
    """Look for further low states, at about this cost, and add them to the pool."""
    model = pool.model
    state_cost = _STATE_COST + _STATE_COST_PER_DESCENT * descent_cost(model)
    hop_share = _HOPS_WITH_PENALTIES if has_penalties(model) else _HOPS
    while cost > 0:
        count = int(np.clip(cost / (_LEAST_BATCHES * state_cost), 2, _MOST_STATES))
        starts = pool.ranked.states[rng.integers(len(pool), size=count)]
        move = _hopped if rng.random() < hop_share else _warmed
        moved, paid = move(model, starts, rng)
        found = distinct(descended(model, moved))
        pool.add(found)
        if is_sparse(model):
            paid += _add_mixtures(pool, found, rng)
        flood(pool, found)
        cost -= paid + _FLOOD_COST + (len(found) + len(pool)) * state_cost


def _add_mixtures(pool: Pool, found: Array, rng: np.random.Generator) -> float:
    """A large droplet is seldom found with all its best boundary; a mixture pieces it together."""
    model, count = pool.model, min(pool.size, _MOST_STATES)
    known = pool.ranked.states[rng.integers(len(pool), size=_KNOWN_PARENTS)]
    parents = np.vstack([pool.best, known, found[: rng.integers(*_NEW_PARENTS)]])
    pool.add(lowest_mixtures(model, parents, count, rng))
    return merge_cost(model) + count * _STATE_COST


def _hopped(model: Ising, starts: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """The states after some hops, and their cost."""
    cost = _HOP_COST_PER_SPIN * model.n * rng.random()
    return wandered(model, descended(model, starts), cost, rng), len(starts) * cost


def _warmed(model: Ising, starts: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """The states after some sweeps, and their cost. The cooling breaks off at a random point."""
    population = Population.quickest(model)
    groups = population.groups_for(len(starts))
    sweeps = int(_MOST_SWEEPS ** rng.random())
    first, last = np.sort(rng.uniform(_WARMEST, 1, 2))
    betas = beta_at(model, np.linspace(first, last, sweeps))
    states = population.cooled(betas, groups, groups * population.lanes, rng, starts)
    return rng.permutation(states)[: len(starts)], groups * sweeps * population.sweep_cost


def flood(pool: Pool, others: Array | None = None) -> None:
    """Add the states that flips of spins, or of the droplets of ``others``, lead to."""
    model, keys = pool.model, _keys(pool.model)
    pool.add(-pool.ranked.states)
    mirror = -pool.best[None]  # its droplets are the components
    droplets = _droplets(pool, mirror if others is None else np.vstack([mirror, others]))
    # A move is a column that flags the spins to flip: first each single spin, then each droplet.
    moves = sparse.hstack([sparse.eye_array(model.n, dtype=bool), droplets.sites], format="csc")
    move_keys = np.bitwise_xor.reduceat(keys[moves.indices], moves.indptr[:-1])
    tie = _TIE * model.scale * model.strengths.min()
    at_once = _BLOCK // (model.n + droplets.edges.shape[0]) + 1
    visited = np.zeros(0, np.uint64)
    for _ in range(_MOST_WAVES):
        states, lowest, above = pool.ranked
        state_keys = np.array([np.bitwise_xor.reduce(keys[row > 0]) for row in states])
        fresh = np.flatnonzero(~np.isin(state_keys, visited))
        if not len(fresh):
            return
        visited = np.append(visited, state_keys[fresh])
        for rows in np.array_split(fresh, math.ceil(len(fresh) / at_once)):
            # Rises count from the wave's lowest state, which the pool may since have bettered.
            bar = pool.bar * (1 - _TIE) - tie + (pool.ranked.energy - lowest)
            reached = above[rows, None] + _move_rises(model, states[rows], droplets)
            enough = len(rows) * (pool.size + len(visited))  # every row may lead to each state
            row, move = _lowest_entries(reached, bar, enough)
            reached_keys = state_keys[rows[row]] ^ move_keys[move]
            found_keys, first = np.unique(reached_keys, return_index=True)
            chosen = np.sort(first[~np.isin(found_keys, visited)])[: pool.size]
            flipped = moves[:, move[chosen]].T.toarray()
            parents = states[rows[row[chosen]]]
            pool.add(np.where(flipped, -parents, parents))
            checkpoint()


def _lowest_entries(values: Array, bar: float, count: int) -> tuple[Array, Array]:
    """The rows and columns of the lowest values below the bar, in rising order."""
    places = np.flatnonzero(values < bar)
    if len(places) > count:
        places = places[np.argpartition(values.flat[places], count)[:count]]
    rising = places[np.argsort(values.flat[places], kind="stable")]
    return np.divmod(rising, values.shape[1])


@per_model
def _keys(model: Ising) -> Array:
    """Zobrist's hash: a state's key is the exclusive or of those of its up spins."""
    return np.random.default_rng(0).integers(2**64, size=model.n, dtype=np.uint64)


def _move_rises(model: Ising, states: Array, droplets: _Droplets) -> Array:
    """``[state, move]``: what each move adds to each state's energy."""
    singles = 2 * states * model.local_fields(states.astype(float))
    if not droplets.sites.shape[1]:
        return singles
    i, j, w = model.edges
    bonds = w * (states[:, i] * states[:, j])
    of_walls = bonds @ droplets.edges
    of_fields = (model.h * states) @ droplets.sites
    return np.hstack([singles, 2 * (of_walls + of_fields)])


def _droplets(pool: Pool, others: Array) -> _Droplets:
    """The clusters of two or more spins whose flips raise the best state least."""
    model, best, most = pool.model, pool.best, max(pool.size, _LEAST_DROPLETS)
    if not is_sparse(model):
        return _Droplets(sparse.csc_array((model.n, 0), dtype=bool), sparse.csc_array((0, 0)))
    found: dict[np.uint64, tuple[float, Array]] = {}  # each droplet's rise and sites, by its key
    for other in others:
        clusters, rises = droplets_between(model.edges, model.h, best, other)
        keys = np.zeros(len(rises), np.uint64)
        np.bitwise_xor.at(keys, clusters, _keys(model))
        low = np.flatnonzero((np.bincount(clusters) > 1) & (rises <= pool.bar))
        for cluster in low[np.argsort(rises[low])[:most]]:
            if keys[cluster] not in found:
                found[keys[cluster]] = rises[cluster], np.flatnonzero(clusters == cluster)
        checkpoint()
    lowest = sorted(found.values(), key=lambda pair: pair[0])[:most]
    return _as_columns(model, [sites for _, sites in lowest])


def _as_columns(model: Ising, members: list[Array]) -> _Droplets:
    """The droplets that have these sites."""
    bounds = np.cumsum([0, *map(len, members)])
    rows = np.concatenate([np.zeros(0, int), *members])
    sites = sparse.csc_array((np.ones(len(rows), bool), rows, bounds), (model.n, len(members)))
    by_site = sites.tocsr()
    i, j, _ = model.edges
    is_boundary = by_site[i] != by_site[j]
    return _Droplets(sites, is_boundary.tocsc())
