"""Parallel tempering, with swaps of even and odd rungs in turn (Syed et al. 2022).

The lowest rung is beta = 0, where a sweep draws a fresh state, so each round trip of a replica
brings the target an independent one.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..chains import Chains, structure
from ..core.arguments import Array, count
from ..core.model import Ising
from . import scouts, weights
from .mixer import is_collapsed, mixer_for, path_cost
from .runs import Need, Review, Runs, States
from .schedule import Profile

_RUNG = 0.9  # the distance between rungs; about half of the swaps succeed
_SWAP_WORK = 4e3  # the least work in a ladder between two rounds of swaps
_BLOCK = 32  # swap rounds whose energies are reduced at once


@dataclass(frozen=True)
class Tempering:
    """Independent ladders of replicas. It tunes itself; ``steps`` is the first round's length."""

    runs: int = 32
    steps: int = 128
    name: ClassVar[str] = "tempering"

    def plan(self, model: Ising, need: Need) -> "Plan":
        runs, steps = count(self.runs, "runs", least=8), count(self.steps, "steps")
        return design(model, need, Profile.guess(model, need.betas[-1]), runs, steps)


class Trips(NamedTuple):
    """From a batch's second half: each run's round trips, rejected swaps, and log Z's drift."""

    trips: Array
    rejection: Array
    drift: Array


class Ladders:
    """``place[ladder, rung]`` is the chain at that rung. Swaps exchange betas, not spins."""

    def __init__(self, model: Ising, plan: "Plan", runs: int, rng: np.random.Generator) -> None:
        self.plan, self.rng, rungs = plan, rng, len(plan.betas)
        self.chains = Chains(model, runs * plan.width, rng=rng)
        self.mixer = mixer_for(self.chains, plan.need.betas)
        self.place = np.arange(self.chains.n_chains).reshape(-1, rungs)
        self.trips = np.zeros(len(self.place))
        self._betas = np.tile(plan.betas, len(self.place))
        self._rising = np.zeros(self.chains.n_chains, bool)
        self._sweeps, self._turn = np.ones(plan.between), 0
        self.mixer.run(np.linspace(0, 1, plan.steps // 4 + 2), self._betas)

    def step(self) -> Array:
        """Sweep, then swap; returns the energy that each rung had before the swaps."""
        place, betas = self.place, self.plan.betas
        if self.plan.paired:
            cold = place[:, len(betas) // 3 :]
            self.chains.houdayer(np.column_stack([cold[::2].ravel(), cold[1::2].ravel()]))
        energy = self.mixer.run(self._sweeps, self._betas, record=1)[0, 0][place]
        self._turn = 1 - self._turn
        low, high = slice(self._turn, -1, 2), slice(self._turn + 1, None, 2)
        gain = (betas[high] - betas[low]) * (energy[:, high] - energy[:, low])
        swap = gain > -self.rng.standard_exponential(gain.shape)
        shift = swap * (place[:, high] - place[:, low])
        place[:, low] += shift
        place[:, high] -= shift
        self._betas[place] = betas
        self.trips += self._rising[place[:, -1]]
        self._rising[place[:, -1]], self._rising[place[:, 0]] = False, True
        return energy


@dataclass(frozen=True)
class Plan:
    need: Need
    profile: Profile
    betas: Array
    runs: int
    steps: int
    """Rounds of swaps that are measured. As many again come first, and are discarded."""
    between: int
    paired: bool

    @property
    def width(self) -> int:
        return len(self.betas) * (1 + self.paired)

    @property
    def sweeps(self) -> int:
        return 2 * self.steps * self.between

    def execute(self, model: Ising, runs: int, rng: np.random.Generator) -> Runs:
        ladders, gaps = Ladders(model, self, runs, rng), np.diff(self.betas)
        for _ in range(self.steps):
            ladders.step()
        ladders.trips[:] = 0
        wanted = min(self.steps, -(-2 * self.need.states // self.runs))
        moments = set(self.steps - 1 - np.arange(wanted) * self.steps // max(wanted, 1))
        stops = len(self.betas) - 1 - np.searchsorted(-self.betas[::-1], -self.need.betas)
        rows, sums = [], np.full((2, 2, runs, len(gaps)), -np.inf)
        mean: Array = np.zeros((runs, len(self.betas)))
        rejection = np.zeros(len(gaps))
        for first in range(0, self.steps, _BLOCK):
            block = []
            for step in range(first, first + _BLOCK):
                block.append(ladders.step())
                if step in moments:
                    ladders.chains.symmetrise()
                    rows.append(ladders.chains.rows()[ladders.place[:, stops]])
            energy = np.stack(block, axis=1).reshape(runs, -1, len(self.betas))
            # Each pair of rungs meets half way: Z(k + 1) / Z(k) is the ratio of these two means.
            bridge = np.stack([-gaps / 2 * energy[..., :-1], gaps / 2 * energy[..., 1:]])
            half = 2 * first // self.steps
            sums[half] = np.logaddexp(sums[half], weights.log_mean_exp(bridge, 2))
            mean += energy.mean(axis=1) * _BLOCK / self.steps
            accepted = np.exp(np.minimum(gaps * np.diff(energy), 0)).mean(axis=(0, 1))
            rejection += (1 - accepted) * _BLOCK / self.steps
        ratios = np.subtract(*np.logaddexp(*sums))
        log_z = model.n * np.log(2) + np.cumsum(np.column_stack([np.zeros(runs), ratios]), axis=1)
        early, late = (sums[:, 0] - sums[:, 1]).sum(axis=-1)
        note = Trips(ladders.trips.reshape(runs, -1).mean(axis=1), rejection, late - early)
        states = [
            States(np.stack(stop, axis=1).reshape(runs, -1, stop[0].shape[-1]), np.zeros(runs))
            for stop in zip(*(moment.swapaxes(0, 1) for moment in rows), strict=True)
        ]
        lowest = ladders.chains.rows()[[ladders.place[np.argmin(block[-1][:, -1]), -1]]]
        betas = self.betas
        if is_collapsed(model, self.need.betas):  # only the two ends are Gibbs laws
            last = ladders.chains.anneal(np.full(32, betas[-1]))[:, ladders.place[:, -1]].mean(
                axis=0
            )
            betas = betas[[0, -1]]
            log_z = log_z[:, [0, -1]]
            mean = np.column_stack([np.zeros(runs), last])
        return Runs(betas, log_z, mean, states, lowest, ladders.chains.work, False, [note])

    def _lack_of_trips(self, runs: Runs) -> float:
        """How many times more round trips the typical run, or the slowest, must make."""
        trips = np.concatenate([note.trips for note in runs.notes])
        typical = max(len(self.betas) / 2, 8) / (np.median(trips) + 0.1)
        return float(max(typical, 1 / (np.quantile(trips, 0.03) + 0.5)))

    def review(self, model: Ising, runs: Runs, rng: np.random.Generator) -> Review:
        trips = float(np.mean(np.concatenate([note.trips for note in runs.notes])))
        notes = {"rungs": len(self.betas), "round_trips": trips}
        lack = self._lack_of_trips(runs)
        if lack > 1:
            flaw = f"the replicas of a ladder made only {trips:.3g} round trips"
            return Review(runs, flaw, lack < 4, min(lack, 16), notes)
        drifts = np.concatenate([note.drift for note in runs.notes])
        drift, error = weights.weighted_mean(drifts, np.full(len(runs), 1 / len(runs)))
        if abs(drift) > 3 * error + runs.rounding:
            return Review(runs, "log Z still drifts along the runs", diagnostics=notes)
        missed = scouts.missed_weight(scouts.send(model, self.need.betas, runs.lowest, rng), runs)
        return Review(runs, missed, not missed, diagnostics=notes)

    def revised(self, model: Ising, runs: Runs, shortfall: float) -> "Plan":
        from scipy.special import erfinv

        rejection = np.mean([note.rejection for note in runs.notes], axis=0)
        profile = self.profile.measured(self.betas, 2 * erfinv(np.clip(rejection, 0, 0.9999)))
        lack = self._lack_of_trips(runs)
        growth = np.clip(1.3 * max(lack, shortfall), 2, 6 if lack > 1 else 64)
        return design(model, self.need, profile, self.runs, int(self.steps * growth))


def design(model: Ising, need: Need, profile: Profile, runs: int, steps: int) -> Plan:
    betas = profile.ladder(int(profile.length / _RUNG) + 3, need.betas)
    # Houdayer's clusters stay small only where sites do not percolate at one half: in the plane.
    planar = 64 <= model.n < model.couplings.n_edges <= 2 * model.n
    paired = planar and not structure.is_unfrustrated(model) and not is_collapsed(model, need.betas)
    between = int(np.clip(_SWAP_WORK / (path_cost(model, need.betas) * len(betas)), 2, 16))
    steps = -(-max(steps, 2 * need.states // runs) // (2 * _BLOCK)) * 2 * _BLOCK
    return Plan(need, profile, betas, runs, steps, between, paired)
