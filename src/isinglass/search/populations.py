"""Many chains that cool together, with low ones copied over high ones on the way.

The weights are tempered so that a small population keeps some variety, so its states follow no
Boltzmann law. Copies stay within an *island*, and different islands remain independent.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..chains import Chains, layout, least_chains, rows, sweep_cost
from ..chains.dynamics import Dynamics
from ..core import weights
from ..core.arguments import Array
from ..core.execution import current_job
from ..core.model import Ising
from .narrow import NarrowChains, Rounding, group_sweep_cost, rounding

_STAGE_SWEEPS = 8  # between two resamplings, for the copies to part
_LEAST_STAGE_COST = 2e5  # several times Python's share of a stage
_LEAST_STAGES, _MOST_STAGES = 2, 128  # two make room for one resampling
_SELECTION = 0.6  # the largest standard deviation of the log weights; it culls about a quarter
# A shorter run does not pay for finding the blocks that moves flip:
_COST_FOR_MOVES, _COST_FOR_MOVES_PER_EDGE = 1.5e7, 200.0
_SINGLE_SLOWDOWN = 8.0  # of a chain alone, against one in a vector
_NARROW_LANES = 32  # chains in a group of 16-bit integers; 8 bits give twice as many
_NARROW_ADVANTAGE = 1.5  # its fewer lanes make for longer runs, which is worth this much


class SearchChains(Protocol):
    def last_energies(self, betas: Array) -> Array:
        """Sweep at each beta, and give each chain's energy at the end, perhaps rounded."""

    def resample(self, parents: Array) -> None:
        """Give chain k the spins of ``parents[k]``. Every parent is its own parent."""

    def states(self, chains: Array) -> Array:
        """The spins of these chains."""


class _FullChains:
    """The chains that the samplers use, with their cluster and swap moves if those can pay."""

    def __init__(self, chains: Chains, has_moves: bool) -> None:
        self._chains = chains
        self._dynamics = Dynamics(chains) if has_moves else None

    def last_energies(self, betas: Array) -> Array:
        if self._dynamics:
            return self._dynamics.last_energies(betas)
        self._chains.follow(betas[:-1])
        return self._chains.anneal(betas[-1:])[0]

    def resample(self, parents: Array) -> None:
        self._chains.resample(parents)

    def states(self, chains: Array) -> Array:
        return rows.unpack(self._chains.by_chain()[chains], self._chains.model.n)


@dataclass(frozen=True)
class Population:
    """The chains of one model, in groups that each fill a vector or the device."""

    model: Ising
    rounded: Rounding | None
    """Set if the chains run in narrow integers."""
    is_single: bool = False
    """Whether a group is one chain, which on a dense model sweeps far sooner than a vector."""

    @classmethod
    def quickest(cls, model: Ising) -> "Population":
        """In narrow integers, if those are quicker and blur nothing."""
        narrow_cost = group_sweep_cost(model) / _NARROW_LANES
        is_quicker = narrow_cost < _NARROW_ADVANTAGE * sweep_cost(model, 2 * _NARROW_LANES)
        is_narrow = is_quicker and current_job().device == "cpu"
        return cls(model, rounding(model) if is_narrow else None)

    @property
    def lanes(self) -> int:
        """The chains in a group."""
        if self.is_single:
            return 1
        return self.rounded.lanes if self.rounded else least_chains(self.model)

    @property
    def sweep_cost(self) -> float:
        """Of one group."""
        if self.rounded:
            return group_sweep_cost(self.model)
        if self.is_single:
            return _SINGLE_SLOWDOWN * sweep_cost(self.model, least_chains(self.model))
        return self.lanes * sweep_cost(self.model, self.lanes)

    def groups_for(self, chains: float) -> int:
        return layout.round_up(max(int(chains), 1), self.lanes) // self.lanes

    def cooled(
        self,
        betas: Array,
        groups: int,
        islands: int,
        rng: np.random.Generator,
        starts: Array | None = None,
    ) -> Array:
        """The lowest state of each of at most that many islands, with the lowest first."""
        size, cost = groups * self.lanes, groups * self.sweep_cost * len(betas)
        islands = max(count for count in range(1, min(islands, size) + 1) if size % count == 0)
        chains = self._chains(size, cost, rng, starts)
        n_stages = min(len(betas) // _STAGE_SWEEPS, int(cost / _LEAST_STAGE_COST), _MOST_STAGES)
        # A chain that is alone on its island is never resampled.
        n_stages = 1 if islands == size else max(n_stages, _LEAST_STAGES)
        before = betas[0]
        for stage in np.array_split(betas, n_stages):
            energies = chains.last_energies(stage).reshape(islands, -1) / self.model.scale
            if stage[-1] < betas[-1]:
                step = (stage[-1] - before) * self.model.scale
                chains.resample(_parents(energies, step, rng))
            before = stage[-1]
        lowest = energies.argmin(axis=1) + np.arange(0, size, size // islands)
        rising = np.argsort(energies.min(axis=1), kind="stable")
        return chains.states(lowest[rising])

    def _chains(
        self, size: int, cost: float, rng: np.random.Generator, starts: Array | None
    ) -> SearchChains:
        if self.rounded:
            return NarrowChains(self.model, self.rounded, size, rng, starts)
        chains = Chains(self.model, size, rng=rng, metropolis=True)
        if starts is not None:
            chains.set_by_chain(rows.pack(starts)[np.arange(size) % len(starts)])
        least = max(_COST_FOR_MOVES, _COST_FOR_MOVES_PER_EDGE * self.model.couplings.n_edges)
        return _FullChains(chains, has_moves=cost >= least)


def _parents(energies: Array, step: float, rng: np.random.Generator) -> Array:
    """Survivors stay in their places, and their further copies replace the others."""
    deviations = energies - energies.mean(axis=1, keepdims=True)
    typical_deviation = np.sqrt(np.mean(deviations**2)) or 1
    step = min(step, _SELECTION / typical_deviation)
    chances = weights.normalised(-step * deviations)
    counts = weights.offspring(chances, energies.shape[1], rng).ravel()
    parents = np.arange(len(counts))
    parents[counts == 0] = parents.repeat(np.maximum(counts - 1, 0))
    return parents
