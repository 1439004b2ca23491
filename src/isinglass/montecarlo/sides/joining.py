"""Runs of a whole model, from those of the two sides of a cut.

Each side's runs are put in groups, and the groups in pairs, which are independent of each other.
Within a pair, a state of one side is set beside one of the other, and weighed by the couplings
between them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...chains import rows
from ...core import weights
from ...core.arguments import Array
from ...core.model import Ising
from ..runs import Runs, WeightedStates
from .cut import Cut

_LEAST_GROUPS, _MOST_GROUPS = 64, 256  # their differences give the errors
_LEAST_STATES = 64  # of a group; pairing them in many ways averages out part of the noise
_MOST_REDRAWN = 8  # spins; where the links are many, their noise averages out by itself


class _Joined(NamedTuple):
    """The states at one beta. ``log_factors`` is what the cut has added to each group's weight."""

    states: WeightedStates
    log_factors: Array
    inflation: float


class _HotEnds:
    """The hot spins with the strongest links. Few states then give these many different values."""

    def __init__(self, model: Ising, cut: Cut, beta: float) -> None:
        ties = abs(cut.links).sum(axis=0)
        self._sites = np.argsort(-ties)[: min(np.count_nonzero(ties), _MOST_REDRAWN)]
        self._couplings = beta * model.couplings.graph[cut.hot[self._sites]][:, cut.hot].toarray()
        self._fields = beta * model.h[cut.hot[self._sites]]

    def redrawn(self, spins: Array, rng: np.random.Generator) -> Array:
        """A heat-bath update of each, within the hot side alone."""
        for site, row, field in zip(self._sites, self._couplings, self._fields, strict=True):
            near = np.flatnonzero(row)
            log_odds = 2 * (spins[:, near] @ row[near] + field)
            spins[:, site] = np.where(log_odds > rng.logistic(size=len(spins)), 1, -1)
        return spins


def joined(
    model: Ising, betas: Array, cut: Cut, cold: Runs[Any], hot: Runs[Any], rng: np.random.Generator
) -> tuple[Runs[Any], float]:
    """The runs, and the factor by which the cut's weights lower the worth of their states."""
    n_states = max(math.prod(side.states[-1].packed.shape[:2]) for side in (cold, hot))
    wanted_groups = int(np.clip(n_states / _LEAST_STATES, _LEAST_GROUPS, _MOST_GROUPS))
    n_groups = min(len(cold), len(hot), wanted_groups)
    size = max(-(-n_states // n_groups), _LEAST_STATES)
    by_beta = [
        _joined_states(model, cut, beta, sides, (n_groups, size), rng)
        for beta, *sides in zip(betas, cold.states, hot.states, strict=True)
    ]
    coldest = by_beta[-1]
    log_z = _side_log_z(cold, n_groups) + _side_log_z(hot, n_groups) + _cut_log_z(coldest)
    last_states = rows.unpack(np.ascontiguousarray(coldest.states.packed[:, -1]), model.n)
    runs: Runs[Any] = Runs(
        betas=np.array([0, betas[-1]]),  # the two sides pass no other Boltzmann law together
        log_z=np.column_stack([np.full(n_groups, model.n * math.log(2)), log_z]),
        energy=np.column_stack([np.zeros(n_groups), model.interaction(last_states)]),
        states=[at.states for at in by_beta],
        cost=cold.cost + hot.cost,
        z_is_unbiased=False,
        unresolved=cold.unresolved + hot.unresolved,
    )
    return runs, max(at.inflation for at in by_beta)


def _groups(values: Array, n_groups: int) -> list[Array]:
    return [values[group::n_groups] for group in range(n_groups)]


def _joined_states(
    model: Ising,
    cut: Cut,
    beta: float,
    sides: list[WeightedStates],
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> _Joined:
    n_groups, size = shape
    i, j = (links := cut.links.tocoo()).coords
    ends = _HotEnds(model, cut, beta)
    packed, log_weights, log_ratios = [], [], []
    by_side = (zip(*(_groups(values, n_groups) for values in side), strict=True) for side in sides)
    for pair in zip(*by_side, strict=True):
        cold, hot = (WeightedStates(*own) for own in pair)
        spins = np.empty((size, len(cut.cold) + len(cut.hot)), np.int8)
        spins[:, cut.cold] = rows.unpack(cold.packed[cold.draw(size, rng)], len(cut.cold))
        partners = rows.unpack(rng.permutation(hot.packed[hot.draw(size, rng)]), len(cut.hot))
        spins[:, cut.hot] = ends.redrawn(partners, rng)
        log_ratios.append(beta * (spins[:, cut.cold[i]] * spins[:, cut.hot[j]]) @ links.data)
        kept = weights.resampled(weights.normalised(log_ratios[-1]), rng)
        packed.append(rows.pack(spins[kept]))
        log_weights.append(sum(weights.log_mean_exp(side.log_weights) for side in (cold, hot)))
    log_factors = weights.log_mean_exp(np.array(log_ratios))
    shares = weights.normalised(np.ravel(log_ratios))
    states = WeightedStates(np.array(packed), np.array(log_weights) + log_factors)
    return _Joined(states, log_factors, len(shares) / weights.effective_runs(shares))


def _side_log_z(runs: Runs[Any], n_groups: int) -> Array:
    """A value for each group, whose plain mean has the side's own estimate and its own error."""
    value, error = runs.log_partition()
    by_group = np.array([own.mean() for own in _groups(runs.log_z[:, -1], n_groups)])
    centre, plain_error = weights.plain_mean(by_group)
    return value + (by_group - centre) * (error / plain_error if plain_error else 0.0)


def _cut_log_z(at: _Joined) -> Array:
    """Likewise for the log of the cut's mean weight, from each group's influence on that ratio."""
    after, before = at.states.log_weights, at.states.log_weights - at.log_factors
    influence = len(after) * (weights.normalised(after) - weights.normalised(before))
    return weights.log_mean_exp(after) - weights.log_mean_exp(before) + influence
