"""Parallel tempering, with swaps of even and odd rungs in turn (Syed et al. 2022).

The lowest rung is beta = 0, where a sweep draws a fresh state, so each round trip of a replica
brings the target an independent one. log Z comes from bridge sampling between neighbouring rungs.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..chains import Chains, structure
from ..chains.dynamics import dynamics_for, is_collapsed, step_cost
from ..chains.layout import round_up
from ..core import weights
from ..core.arguments import Array, count
from ..core.model import Ising
from ..core.task import Need
from ..search.cooling import LowState, quenched, temperature_range
from .chain_plan import ChainMethod, ChainPlan
from .decorrelation import Watch
from .runs import Review, Runs, WeightedStates, places_of
from .schedule import ThermodynamicLength

_RUNG_LENGTH = 0.9  # thermodynamic length between rungs; about half of the swaps succeed
_EXTRA_RUNGS = 3
_SWAP_COST = 4e3  # what the sweeps of a ladder should cost between two swaps, to hide Python's
_LEAST_SWEEPS, _MOST_SWEEPS = 2, 16  # between two swaps
_BLOCK = 32  # steps whose energies are reduced at once
_COOLING_SHARE = 4  # each rung is first cooled to its beta, in a quarter as many sweeps as steps
_KEPT_PER_WANTED = 2  # states
_LEAST_KEPT = 16  # of each ladder, for the search for missed modes to compare with
_HOUDAYER_SPINS = 64  # on fewer, single flips do as well
_HOT_THIRD = 3  # the hottest third of the rungs has no clusters worth exchanging
_MOST_REJECTION = 0.9999  # keeps a length finite
_ENERGY_SWEEPS = 32

# Round trips: half of the replicas of a typical ladder, and some in all but the slowest ladders.
_LEAST_TRIPS = 8
_SLOWEST_SHARE = 0.03
_TYPICAL_PRIOR, _SLOWEST_PRIOR = 0.1, 0.5  # trips added to a count, so that none is zero
_NEAR_LACK, _MOST_LACK = 4, 16  # a lack that more steps will surely mend, and the most believed
_GROWTH_MARGIN = 1.3
_LEAST_GROWTH, _MOST_BLIND_GROWTH, _MOST_GROWTH = 2, 6, 64  # of the steps, from round to round
_TRUSTED_VARIANCE = 0.25  # of log Z; more suggests a mode that only some ladders have found
_DRIFT_SIGMAS = 3
_GAPS_IN_BURN_IN = 4  # of chains that mix by themselves; each leaves a tenth of their start


@dataclass(frozen=True)
class Tempering(ChainMethod):
    """Settings for ``method="tempering"``: parallel tempering, or replica exchange.

    Each run is a ladder of replicas at different temperatures, which swap with their neighbours.
    It suits small, rugged models. It places the temperatures itself, and runs until its checks
    pass.

    Parameters
    ----------
    runs : int, default 32
        The number of independent ladders.
    steps : int, default 128
        The rounds of swaps in the first trial. Later trials choose their own length.

    Examples
    --------
    >>> ig.log_partition(ig.models.sk(12, rng=0), method=ig.Tempering(runs=64), rng=0).method
    'tempering'
    """

    runs: int = 32
    steps: int = 128
    name: ClassVar[str] = "tempering"

    def __post_init__(self) -> None:
        count(self.runs, "runs", least=8)
        count(self.steps, "steps")

    def plan(self, model: Ising, need: Need) -> TemperingPlan:
        length = ThermodynamicLength.guess(model, need.betas[-1])
        return _design(model, need, length, int(self.runs), int(self.steps))

    def _search_plan(self, model: Ising) -> TemperingPlan:
        return self.plan(model, Need("minimize", np.array([temperature_range(model)[1]])))

    def first_search_cost(self, model: Ising) -> float:
        plan = self._search_plan(model)
        return plan.n_runs * plan.run_cost(model) * self.steps / (2 * plan.steps)

    def search(self, model: Ising, cost: float, rng: np.random.Generator) -> LowState:
        """Ladders whose coldest rung is frozen."""
        plan = self._search_plan(model)
        ladders = Ladders(model, plan, plan.n_runs, rng)
        for _ in range(round(self.steps * cost / self.first_search_cost(model))):
            ladders.step()
        return quenched(model, ladders.chains.by_chain(), rng)


class Ladders:
    """``place[ladder, rung]`` is the chain at that rung. Swaps exchange betas, not spins."""

    def __init__(
        self, model: Ising, plan: TemperingPlan, n_runs: int, rng: np.random.Generator
    ) -> None:
        self.plan, self.rng = plan, rng
        self.chains = Chains(model, n_runs * plan.chains_per_run, rng=rng)
        self.place = np.arange(self.chains.n_chains).reshape(-1, len(plan.betas))
        self.trips = np.zeros(len(self.place))
        self._dynamics = dynamics_for(self.chains, plan.need.betas)
        self._chain_betas = np.tile(plan.betas, len(self.place))
        self._was_hot = np.zeros(self.chains.n_chains, bool)  # since it was last at the target
        self._parity = 0
        cooling = np.linspace(0, 1, plan.steps // _COOLING_SHARE + 2)
        self._dynamics.follow(cooling, self._chain_betas)

    def step(self) -> Array:
        """Sweep, then swap; returns the energy that each rung had before the swaps."""
        place = self.place
        if self.plan.is_paired:
            cold = place[:, place.shape[1] // _HOT_THIRD :]
            self.chains.houdayer(np.column_stack([cold[::2].ravel(), cold[1::2].ravel()]))
        sweeps = np.ones(self.plan.sweeps_per_step)
        energy = self._dynamics.last_energies(sweeps, self._chain_betas)[place]
        self._swap(energy)
        self.trips += self._was_hot[place[:, -1]]
        self._was_hot[place[:, -1]] = False
        self._was_hot[place[:, 0]] = True
        return energy

    def _swap(self, energy: Array) -> None:
        place, betas = self.place, self.plan.betas
        self._parity = 1 - self._parity
        hotter, colder = slice(self._parity, -1, 2), slice(self._parity + 1, None, 2)
        log_ratio = (betas[colder] - betas[hotter]) * (energy[:, colder] - energy[:, hotter])
        accepted = log_ratio > -self.rng.standard_exponential(log_ratio.shape)
        shift = accepted * (place[:, colder] - place[:, hotter])
        place[:, hotter] += shift
        place[:, colder] -= shift
        self._chain_betas[place] = betas


class _Averages:
    """Sums over the measured steps of each run: energies, swap rates, and the ratios of Z."""

    def __init__(self, betas: Array, n_runs: int, steps: int) -> None:
        self._gaps, self._block_share = np.diff(betas), _BLOCK / steps
        self.energy = np.zeros((n_runs, len(betas)))
        self.rejection = np.zeros(len(self._gaps))
        # [half of the run, from the hotter or the colder rung, run, pair of rungs]
        self._bridges = np.full((2, 2, n_runs, len(self._gaps)), -np.inf)

    def add(self, energy: Array, half: int) -> None:
        """Take in ``energy[run, moment, rung]`` for one block of steps."""
        # Each pair of rungs meets half way: Z(k + 1) / Z(k) is the ratio of these two means.
        bridge = np.stack([-energy[..., :-1], energy[..., 1:]]) * self._gaps / 2
        self._bridges[half] = np.logaddexp(self._bridges[half], weights.log_mean_exp(bridge, 2))
        self.energy += energy.mean(axis=1) * self._block_share
        acceptance = np.exp(np.minimum(self._gaps * np.diff(energy), 0)).mean(axis=(0, 1))
        self.rejection += (1 - acceptance) * self._block_share

    def log_z(self, n: int) -> Array:
        from_hotter, from_colder = np.logaddexp(*self._bridges)
        log_ratios = np.pad(from_hotter - from_colder, [(0, 0), (1, 0)])
        return n * np.log(2) + log_ratios.cumsum(axis=1)

    def drift(self) -> Array:
        """The change in each run's log Z from its first half to its second."""
        early, late = (self._bridges[:, 0] - self._bridges[:, 1]).sum(axis=-1)
        return late - early


class Batch(NamedTuple):
    """Each run's round trips and drift, and each pair of rungs' share of rejected swaps."""

    trips: Array
    drift: Array
    rejection: Array


@dataclass(frozen=True)
class TemperingPlan(ChainPlan[Batch]):
    need: Need
    length: ThermodynamicLength
    betas: Array
    n_runs: int
    steps: int
    """Rounds of swaps that are measured. As many again come first, and are discarded."""
    sweeps_per_step: int
    is_paired: bool
    """Whether a run has two ladders, which exchange Houdayer's clusters."""

    @property
    def chains_per_run(self) -> int:
        return len(self.betas) * (1 + self.is_paired)

    @property
    def sweeps(self) -> int:
        return 2 * self.steps * self.sweeps_per_step

    def execute(self, model: Ising, n_runs: int, rng: np.random.Generator) -> Runs[Batch]:
        ladders = Ladders(model, self, n_runs, rng)
        for _ in range(self.steps):
            ladders.step()
        ladders.trips[:] = 0
        averages, states = self._measure(ladders, n_runs)
        coldest = ladders.place[:, -1]
        betas, log_z, energy = self.betas, averages.log_z(model.n), averages.energy
        if is_collapsed(model, self.need.betas):  # only the two ends are Gibbs laws
            at_target = ladders.chains.anneal(np.full(_ENERGY_SWEEPS, betas[-1]))[:, coldest]
            betas, log_z = betas[[0, -1]], log_z[:, [0, -1]]
            energy = np.column_stack([np.zeros(n_runs), at_target.mean(axis=0)])
        trips = ladders.trips.reshape(n_runs, -1).mean(axis=1)
        return Runs(
            betas=betas,
            log_z=log_z,
            energy=energy,
            states=states,
            cost=ladders.chains.cost,
            z_is_unbiased=False,
            records=[Batch(trips, averages.drift(), averages.rejection)],
        )

    def _measure(self, ladders: Ladders, n_runs: int) -> tuple[_Averages, list[WeightedStates]]:
        """The averages, and states at evenly spaced steps."""
        kept = min(
            self.steps, max(_LEAST_KEPT, -(-_KEPT_PER_WANTED * self.need.states // self.n_runs))
        )
        moments = set(self.steps - 1 - np.arange(kept) * self.steps // kept)
        rungs = places_of(self.need.betas, self.betas)
        averages, seen = _Averages(self.betas, n_runs, self.steps), []
        for first in range(0, self.steps, _BLOCK):
            energies = []
            for step in range(first, first + _BLOCK):
                energies.append(ladders.step())
                if step in moments:
                    ladders.chains.symmetrise()
                    seen.append(ladders.chains.by_chain()[ladders.place[:, rungs].T])
            by_run = np.stack(energies, axis=1).reshape(n_runs, -1, len(self.betas))
            averages.add(by_run, half=2 * first // self.steps)
        by_beta = np.stack(seen, axis=2)  # [beta, ladder, moment, word]
        states = [
            WeightedStates(packed.reshape(n_runs, -1, packed.shape[-1]), np.zeros(n_runs))
            for packed in by_beta
        ]
        return averages, states

    def _lack_of_trips(self, runs: Runs[Batch]) -> float:
        """How many times more round trips the typical run, or the slowest, must make."""
        trips = np.concatenate([batch.trips for batch in runs.records])
        wanted = max(len(self.betas) / 2, _LEAST_TRIPS)
        of_typical = wanted / (np.median(trips) + _TYPICAL_PRIOR)
        of_slowest = 1 / (np.quantile(trips, _SLOWEST_SHARE) + _SLOWEST_PRIOR)
        return float(max(of_typical, of_slowest))

    def _mixes_without_swaps(
        self, model: Ising, runs: Runs[Batch], gap: int, rng: np.random.Generator
    ) -> bool:
        """Then the states need no round trips, whose time grows as the square of the rungs."""
        for beta, states in zip(self.need.betas[::-1], runs.states[::-1], strict=True):
            every_run_first = np.concatenate(states.packed.swapaxes(0, 1))
            watch = Watch.of_copies(model, every_run_first, beta, self.need.betas, rng)
            if watch.over(gap, _GAPS_IN_BURN_IN)[1]:
                return False
        return True

    def review(self, model: Ising, runs: Runs[Batch], rng: np.random.Generator) -> Review[Batch]:
        trips = float(np.concatenate([batch.trips for batch in runs.records]).mean())
        notes: dict[str, object] = {
            "sweeps": self.sweeps,
            "rungs": len(self.betas),
            "round_trips": trips,
        }
        if (lack := self._lack_of_trips(runs)) > 1:
            gap = self.steps * self.sweeps_per_step // _GAPS_IN_BURN_IN
            if self.need.states and self._mixes_without_swaps(model, runs, gap, rng):
                return Review(runs, notes, on_track=True, gap=gap)
            flaw = f"the replicas of a ladder made only {trips:.3g} round trips"
            return Review(runs, notes, flaw, lack < _NEAR_LACK, growth=min(lack, _MOST_LACK))
        drift, error = weights.plain_mean(np.concatenate([batch.drift for batch in runs.records]))
        if abs(drift) > _DRIFT_SIGMAS * error + runs.rounding:
            return Review(runs, notes, "log Z still drifts along the runs")
        if not self.need.states and (variance := runs.log_z[:, -1].var()) > _TRUSTED_VARIANCE:
            flaw = f"log Z has variance {variance:.3g} between ladders"
            return Review(runs, notes, flaw, on_track=True, growth=variance / _TRUSTED_VARIANCE)
        return Review(runs, notes, on_track=True)

    def revised(self, model: Ising, runs: Runs[Batch], shortfall: float) -> TemperingPlan:
        from scipy.special import erfinv

        # For normal energies, rungs a length d apart reject a share erf(d / 2) of their swaps.
        rejection = np.mean([batch.rejection for batch in runs.records], axis=0)
        lengths = 2 * erfinv(np.clip(rejection, 0, _MOST_REJECTION))
        lack = self._lack_of_trips(runs)
        most = _MOST_BLIND_GROWTH if lack > 1 else _MOST_GROWTH
        growth = np.clip(_GROWTH_MARGIN * max(lack, shortfall), _LEAST_GROWTH, most)
        length = self.length.measured(self.betas, lengths)
        return _design(model, self.need, length, self.n_runs, int(self.steps * growth))


def _design(
    model: Ising, need: Need, length: ThermodynamicLength, n_runs: int, steps: int
) -> TemperingPlan:
    betas = length.ladder(int(length.total / _RUNG_LENGTH) + _EXTRA_RUNGS, need.betas)
    ladder_cost = step_cost(model, need.betas) * len(betas)
    sweeps = int(np.clip(_SWAP_COST / ladder_cost, _LEAST_SWEEPS, _MOST_SWEEPS))
    steps = round_up(max(steps, _KEPT_PER_WANTED * need.states // n_runs), 2 * _BLOCK)
    return TemperingPlan(need, length, betas, n_runs, steps, sweeps, _suits_houdayer(model, need))


def _suits_houdayer(model: Ising, need: Need) -> bool:
    """Its clusters stay small only where half of the sites do not percolate, as on a grid."""
    is_thin = _HOUDAYER_SPINS <= model.n < model.couplings.n_edges <= 2 * model.n
    return is_thin and not structure.is_unfrustrated(model) and not is_collapsed(model, need.betas)
