"""Runs in which each region with several modes is weighed, one region after another.

An ordinary method first samples the spins outside all regions, which feel only the regions' mean
fields. Each region is then annealed from each of its modes. The sum of those weights multiplies the
state's weight, and one mode is kept in proportion to its own. That is sequential importance
sampling, so regions cost in proportion to their number, although their modes multiply.
"""

import math
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from ...chains import rows
from ...chains.layout import LANES, round_up
from ...core import weights
from ...core.arguments import Array
from ...core.model import Ising
from ...core.task import Need
from ..runs import Plan, Review, Runs, WeightedStates, join
from .mixture import Mixture, ModeWeights

_LEAST_CHAINS = 512  # from each mode, so that their effective number is well measured
_BATCH_CHAINS = 512
_MOST_EXTRA_CHAINS = 8  # times the fewest; a population keeps about that many states
_TRUSTED_VARIANCE, _AIMED_VARIANCE = 1.0, 0.25  # of the log weights, as for annealing
_TRUSTED_CHAINS = 200  # effective ones, which make up for a larger variance
_MORE_CHAINS = 3  # the growth in their number, when more sweeps do not help
_TOO_NOISY = 4.0  # a variance that more chains would hardly make up for
_MOST_JOINED = 4  # regions that may become one, since their modes then multiply
_UNRESOLVED = 1 / _LEAST_CHAINS  # the weight of states that no chain may have met
_LEAST_GAIN = 2.0  # the fall in that variance which shows that more sweeps help
_NOISY_OUTSIDE = 4.0  # the shortfall of the runs outside, from which they need a new plan


class Outside(NamedTuple):
    """The spins outside all regions: their ``sites``, their ``model``, and the plan for them."""

    sites: Array
    model: Ising
    plan: Plan[Any]


class Batch(NamedTuple):
    outside: Runs[Any] | None
    log_factors: Array
    """``[beta, run]``: what the regions add to each run's log weight."""
    by_mode: list[ModeWeights]
    """For each beta and region in turn."""


@dataclass(frozen=True)
class WeighingPlan(Plan[Batch]):
    need: Need
    mixtures: list[list[Mixture]]
    """By beta, and then by region."""
    stand_ins: Array
    """The means by which the regions act on their surroundings, until their turn comes."""
    outside: Outside | None
    repeats: int = 1
    earlier_variance: float = math.inf

    @property
    def _chains(self) -> int:
        return max(_LEAST_CHAINS, self.need.states)

    @property
    def n_runs(self) -> int:  # type: ignore[override]
        return self.repeats * (self.outside.plan.n_runs if self.outside else self._chains)

    @property
    def _chains_per_run(self) -> int:
        """Where the runs outside are dear, the regions get as much, and more of their states."""
        least = -(-self._chains * self.repeats // self.n_runs)
        affordable = self._outside_cost / self._chain_cost
        return int(np.clip(affordable, least, _MOST_EXTRA_CHAINS * least))

    @property
    def _outside_cost(self) -> float:
        return self.outside.plan.run_cost(self.outside.model) if self.outside else 0.0

    @property
    def _chain_cost(self) -> float:
        return sum(mixture.cost for mixture in chain(*self.mixtures))

    @property
    def _regions_cost(self) -> float:
        return self._chains_per_run * self._chain_cost

    def run_cost(self, model: Ising) -> float:
        return self._outside_cost + self._regions_cost

    def batches(self, model: Ising, n_runs: int) -> list[int]:
        if self.outside:
            return self.outside.plan.batches(self.outside.model, n_runs)
        whole, rest = divmod(round_up(n_runs, LANES), _BATCH_CHAINS)
        return [_BATCH_CHAINS] * whole + [rest] * bool(rest)

    def execute(self, model: Ising, n_runs: int, rng: np.random.Generator) -> Runs[Batch]:
        """The weights are kept apart in the record, until `review` joins them."""
        outside = (
            self.outside.plan.execute(self.outside.model, n_runs, rng) if self.outside else None
        )
        states, log_factors, by_mode = [], [], []
        for k, beta in enumerate(self.need.betas):
            spins = np.zeros((n_runs * self._chains_per_run, model.n), np.int8)
            if self.outside and outside:
                spins[:, self.outside.sites] = self._spaced(outside.states[k], self.outside.model.n)
            log_weights, weighed = self._fill_regions(model, beta, spins, self.mixtures[k], rng)
            by_run = log_weights.reshape(n_runs, -1)
            spins = spins[weights.resampled(weights.normalised(by_run), rng)]
            packed = rows.pack(spins).reshape(n_runs, self._chains_per_run, -1)
            states.append(WeightedStates(packed, np.zeros(n_runs)))
            log_factors.append(weights.log_mean_exp(by_run))
            by_mode += weighed
        betas = np.append(0, self.need.betas)  # the path passes no other Boltzmann law
        energy = np.zeros((n_runs, len(betas)))
        if not self.need.states:
            energy[:, -1] = model.interaction(spins).reshape(n_runs, -1).mean(axis=1)
        return Runs(
            betas=betas,
            log_z=np.full(energy.shape, model.n * math.log(2)),
            energy=energy,
            states=states,
            unresolved=_UNRESOLVED,
            cost=(outside.cost if outside else 0) + n_runs * self._regions_cost,
            records=[Batch(outside, np.array(log_factors), by_mode)],
        )

    def _spaced(self, states: WeightedStates, n: int) -> Array:
        """As many states of each run as it has chains; they repeat if there are fewer."""
        _, length, words = states.packed.shape
        places = np.arange(self._chains_per_run) * length // self._chains_per_run
        return rows.unpack(states.packed[:, places].reshape(-1, words), n)

    def _fill_regions(
        self,
        model: Ising,
        beta: float,
        spins: Array,
        mixtures: list[Mixture],
        rng: np.random.Generator,
    ) -> tuple[Array, list[ModeWeights]]:
        """Set the regions' spins in each row, which hold 0 at first. Returns the log weights."""
        log_weights, by_mode, waiting = np.zeros(len(spins)), [], self.stand_ins.copy()
        for mixture in mixtures:
            region = mixture.region
            felt = region.fields_from(spins)
            stand_in = beta * felt @ waiting[region.sites]  # which now gives way to the region
            waiting[region.sites] = 0
            fields = felt + model.h[region.sites] + region.fields_from(waiting[None])
            spins[:, region.sites], weighed = mixture.draw(beta, fields, rng)
            by_mode.append(weighed._replace(log_weights=weighed.log_weights - stand_in))
            log_weights += by_mode[-1].total
        return log_weights, by_mode

    def review(self, model: Ising, runs: Runs[Batch], rng: np.random.Generator) -> Review[Batch]:
        outside = self._review_outside(runs, rng)
        notes = {
            "regions": len(self.mixtures[0]),
            "modes": max(len(m.modes) for m in self.mixtures[-1]),
        }
        review = replace(
            outside or Review(runs, {}, on_track=True),
            runs=_weighted(runs, outside.runs if outside else None),
            diagnostics=(outside.diagnostics if outside else {}) | notes,
        )
        if review.flaw or self.is_weighed(runs):
            return review
        variance = _variance(runs)
        flaw = f"the weights of its modes have variance {variance:.3g}"
        can_mend = variance < _TOO_NOISY or (bool(review.gap) and self.must_widen(runs))
        return replace(review, flaw=flaw, on_track=can_mend or not self._is_stalled(runs))

    def _review_outside(self, runs: Runs[Batch], rng: np.random.Generator) -> Review[Any] | None:
        if self.outside is None:
            return None
        made = join([batch.outside for batch in runs.records if batch.outside])
        return self.outside.plan.review(self.outside.model, made, rng)

    def is_weighed(self, runs: Runs[Batch]) -> bool:
        """Whether the weights of the modes can be trusted."""
        n_chains = len(runs) * self._chains_per_run
        return _variance(runs) <= max(_TRUSTED_VARIANCE, math.log(n_chains / _TRUSTED_CHAINS))

    def _is_stalled(self, runs: Runs[Batch]) -> bool:
        """Whether more sweeps have not helped, as when the noise comes from the surroundings."""
        return _variance(runs) > self.earlier_variance / _LEAST_GAIN

    def overlaps(self, sites: Array) -> bool:
        """Whether any of these sites lies in a region."""
        return self.outside is None or not np.isin(sites, self.outside.sites).all()

    def must_widen(self, runs: Runs[Batch]) -> bool:
        """Whether the regions are tied so closely to the spins outside that all must be one."""
        may_widen = self.outside is not None and len(self.mixtures[0]) <= _MOST_JOINED
        return may_widen and self._is_stalled(runs) and _variance(runs) > _TOO_NOISY

    def revised(self, model: Ising, runs: Runs[Batch], shortfall: float) -> Self:
        n_regions, variance = len(self.mixtures[0]), _variance(runs)
        aim = (
            math.inf
            if self._is_stalled(runs) and variance < _TOO_NOISY
            else _AIMED_VARIANCE / n_regions
        )
        weighed = iter(_by_mode(runs))
        mixtures = [
            [own.revised(next(weighed), aim) for own in at_beta] for at_beta in self.mixtures
        ]
        plan = replace(self, mixtures=mixtures, earlier_variance=variance)
        review = self._review_outside(runs, np.random.default_rng(0))
        if self.outside and review:
            _, error = review.runs.log_partition()
            own = 0.0 if self.need.states else (error / self.need.tol) ** 2
            if review.flaw or own > _NOISY_OUTSIDE:
                made = join([batch.outside for batch in runs.records if batch.outside])
                stronger = self.outside.plan.revised(self.outside.model, made, own)
                return replace(plan, outside=self.outside._replace(plan=stronger))
        if not self.is_weighed(runs):
            return plan if aim < math.inf else replace(plan, repeats=self.repeats * _MORE_CHAINS)
        return replace(plan, repeats=self.repeats * math.ceil(math.sqrt(shortfall)))


def _log_factors(runs: Runs[Batch]) -> Array:
    return np.hstack([batch.log_factors for batch in runs.records])


def _by_mode(runs: Runs[Batch]) -> list[ModeWeights]:
    by_batch = zip(*(batch.by_mode for batch in runs.records), strict=True)
    return [ModeWeights(*map(np.hstack, zip(*own, strict=True))) for own in by_batch]


def _variance(runs: Runs[Batch]) -> float:
    """The largest variance of log weights: of the runs, or of a mode that may matter."""
    of_runs = max(map(weights.log_weight_variance, _log_factors(runs)))
    return max(of_runs, *(weighed.variances().max() for weighed in _by_mode(runs)))


def _weighted(runs: Runs[Batch], outside: Runs[Any] | None) -> Runs[Batch]:
    """With the regions' weights, and those of the runs outside as their review has left them."""
    log_weights, log_z = _log_factors(runs), runs.log_z.copy()
    log_z[:, 1:] = log_weights.T
    if outside:
        log_z[:, 1:] += outside.log_z_at(runs.betas[1:])
        log_weights = log_weights + [at.log_weights for at in outside.states]
    states = [
        at._replace(log_weights=own) for at, own in zip(runs.states, log_weights, strict=True)
    ]
    weighted = replace(runs, log_z=log_z, states=states)
    if outside is None:
        return weighted
    return replace(weighted, z_is_unbiased=outside.z_is_unbiased, controls=outside.controls)
