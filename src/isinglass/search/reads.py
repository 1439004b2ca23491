"""Independent annealing runs that each give one state, which dimod calls *reads*.

Metropolis' rule reaches lower states than the heat bath (Gibbs' rule) in as many sweeps. But it
flips every spin that has no field, so in a fixed order it moves all domain walls in step, and they
never meet. By default the two rules therefore take turns; both keep the Boltzmann law.

The runs go in batches, so that a time limit or an interruption can keep the finished ones.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..chains import Chains, least_chains, sweep_cost
from ..core.arguments import Array
from ..core.execution import OutOfTime, overtime
from ..core.model import Ising
from .cooling import beta_at, temperature_range
from .hopping import HOT, WARM, hopped
from .landscape import descended, has_penalties
from .pool import rises
from .recombination import is_sparse, merged
from .rounds import LEAST_SWEEPS

_REHEATED = 0.25  # in the range of temperatures: regions come free, and the whole stays
_TURNS, _METROPOLIS_SHARE = 4, 0.75  # of a schedule; the heat bath ends each turn
_LEAST_UPDATES_FOR_TURNS = 2e5  # fewer take less time than Python does to change the rule
_FIRST_BATCH_COST = 5e7  # a time limit loses only the batch that it cuts off
_HOP_COST_PER_UPDATE = 1.0  # a fraction of what a plain annealer pays for an update
_LEAST_MERGED = 256  # spins; for fewer, a merge costs more than the run
_HURRIED_COST = 1e6  # in a vector kernel; one chain alone takes ten or twenty times as long


def fitted_range(model: Ising, *, reheats: bool) -> tuple[float, float]:
    """The first and last beta of a run from a random state, or of one that ``reheats`` a state."""
    hot, cold = temperature_range(model)
    return beta_at(model, _REHEATED) if reheats else hot, cold


@dataclass(frozen=True)
class Annealer:
    """One sweep at each of ``betas``, by the ``rule`` "metropolis" or "gibbs", or by both in turn.

    If it ``polishes``, each run ends in a local minimum that is no higher than a given start.
    """

    model: Ising
    betas: Array
    rule: str | None = None
    is_order_random: bool = False
    polishes: bool = False

    def batch_sizes(self, count: int, *, grows: bool) -> Iterator[int]:
        """Sizes that add up to ``count``. If it ``grows``, each is twice the one before."""
        least = least_chains(self.model)
        cost = least * sweep_cost(self.model) * len(self.betas) + 1
        size = least * 2 ** int(np.log2(max(_FIRST_BATCH_COST / cost, 1)))
        while count > 0:
            yield min(size, count)
            count -= size
            size *= 2 if grows else 1

    def chains(self, count: int, starts: Array | None, rng: np.random.Generator) -> Chains:
        metropolis = self.rule == "metropolis" or (self.rule is None and self.is_order_random)
        return Chains(self.model, count, initial=starts, rng=rng, metropolis=metropolis)

    def run(self, chains: Chains, starts: Array | None, rng: np.random.Generator) -> Array:
        model, betas = self.model, self.betas
        if self.is_order_random:
            chains.glauber(betas, model.n)
        elif model.n * chains.n_chains * len(betas) < _LEAST_UPDATES_FOR_TURNS:
            chains.follow(betas)
        else:
            self._take_turns(chains, rng)
        return self._polished(chains.spins, starts, rng) if self.polishes else chains.spins

    def _take_turns(self, chains: Chains, rng: np.random.Generator) -> None:
        """Turns serve one rule too, since only the coldest may need double precision."""
        other = None if self.rule else Chains(self.model, chains.n_chains, rng=rng, metropolis=True)
        for turn in np.array_split(self.betas, _TURNS):
            lent = int(_METROPOLIS_SHARE * len(turn)) if other else 0
            if other and lent:
                other.set_by_chain(chains.by_chain())
                other.follow(turn[:lent])
                chains.set_by_chain(other.by_chain())
            chains.follow(turn[lent:])

    def _polished(self, states: Array, starts: Array | None, rng: np.random.Generator) -> Array:
        model = self.model
        states = descended(model, states)
        if starts is not None:
            pairs = zip(states, descended(model, starts), strict=True)
            states = descended(model, np.array([_better(model, *pair, rng) for pair in pairs]))
        if has_penalties(model):  # single flips have frozen before the objective had a say
            cost = _HOP_COST_PER_UPDATE * model.n * len(self.betas)
            states = hopped(model, states, cost, rng, HOT if starts is None else WARM)
        return states

    def hurried(self, chains: Chains, starts: Array | None) -> Array:
        """One state from unfinished runs, after a few sweeps that stand for the whole schedule."""
        state = chains.spins[:1]
        with suppress(OutOfTime), overtime():
            chain = self.chains(1, state, np.random.default_rng(chains.seed))
            sweeps = max(int(_HURRIED_COST / sweep_cost(self.model, 1)), LEAST_SWEEPS)
            stride = len(self.betas) // sweeps + 1
            from_the_last = self.betas[::-stride]
            chain.follow(from_the_last[::-1])
            state = chain.spins
        if not self.polishes:
            return state
        return descended(self.model, state if starts is None else starts[:1])


def _better(model: Ising, state: Array, start: Array, rng: np.random.Generator) -> Array:
    """On a large sparse model a run gains in some regions and loses in others; the gains stay."""
    if model.n >= _LEAST_MERGED and is_sparse(model):
        return merged(model, np.array([state, start]), rng).state
    return state if rises(model, start, state[None])[0] <= 0 else start


class Runs(NamedTuple):
    """``number`` runs, from the rows of ``starts`` or from random states."""

    annealer: Annealer
    number: int
    starts: Array | None = None


class Reads(NamedTuple):
    spins: Array
    is_interrupted: bool


def reads(
    groups: Sequence[Runs], rng: np.random.Generator, stops: Callable[[], object] | None = None
) -> Reads:
    """A row for each run; fewer, but at least one, if the time is up or ``stops()`` is true.

    ``stops`` is asked after each read.
    """
    found: list[Array] = []
    for annealer, count, all_starts in groups:
        first = 0
        for size in annealer.batch_sizes(count, grows=stops is None):
            starts = None if all_starts is None else all_starts[first : first + size]
            first += size
            chains = annealer.chains(size, starts, rng)
            try:
                states = annealer.run(chains, starts, rng)
            except OutOfTime:
                return Reads(np.vstack(found or [annealer.hurried(chains, starts)]), True)
            for kept in range(1, size + 1):
                if stops and stops():
                    return Reads(np.vstack([*found, states[:kept]]), True)
            found.append(states)
    return Reads(np.vstack(found), False)
