"""Whether one mode matters: two ways to weigh it against the samples.

Given the spins outside a region, the odds between two of its modes can be estimated directly. Over
sampled surroundings they must average to the share of the samples that lie in each mode. Where the
sampled mode is a glass, its own estimate is too noisy, and the runs' log Z takes its place.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...chains import rows
from ...chains.layout import LANES
from ...core import weights
from ...core.arguments import Array
from ...core.model import Ising
from . import survey
from .claim import Claim, Missed, Remedy
from .differences import clearly_shifted, distinct, hopeful_log_z, rivals
from .mixture import FIRST_SWEEPS
from .region import Region, log_shares
from .survey import Mode

# Where many modes are seen, more are sure to be unseen, and the list is no basis for an answer.
MOST_SAMPLED_MODES = 3  # among the controls
MOST_MODES, _MOST_SHARP_MODES = 8, 4  # that may be weighed, and that are worth it without need
_LEAST_SHARP_SITES = 16  # populations weigh the modes of fewer sites with ease
_LOOSELY_TIED = 3.0  # how much a trap's log odds may vary with its surroundings
_WITHIN_MIXTURE = 0.2  # of the resolution, since several small modes may be missing together
_SWEEP_GROWTH = 4
_LEAST_COST = 2e7  # that one test may take
_PRECISE = 2.0  # the variance of log weights up to which 64 chains give the odds within a half
# The factor by which a mode's share may fall short before it counts as missed. In a glass, modes
# blur into each other, and the share of one is itself uncertain.
_UNDERSAMPLED, _UNDERSAMPLED_IF_SHARP = 3.0, 1.25
_CONFIRMING_CHAINS = 512  # for a close call, since the odds vary much with the surroundings
_MARKOV_MARGIN = 3.0  # nats; an unbiased estimate exceeds Z by this much once in twenty at most
_OVERWHELMING = 12.0  # log odds past which the sampled modes cannot matter
_LEAST_OTHER_RUNS = 8
_MEAN_FIELD_DEGREE = 7  # sparser regions turn over piece by piece, which populations handle better


class _Odds(NamedTuple):
    """Of the other mode against the sampled one, in each of many surroundings."""

    log_odds: Array
    sampled_variance: float
    other_variance: float

    @property
    def is_precise(self) -> bool:
        return max(self.sampled_variance, self.other_variance) <= _PRECISE

    @property
    def chance(self) -> float:
        return _mean_chance(self.log_odds)

    @property
    def highest_chance(self) -> float:
        """A noisy estimate of a weight tends to fall short by half the variance of its log."""
        return _mean_chance(self.log_odds + self.other_variance / 2)

    @property
    def is_overwhelming(self) -> bool:
        return bool(np.median(self.log_odds) - self.sampled_variance / 2 > _OVERWHELMING)


def _mean_chance(log_odds: Array) -> float:
    return float(np.exp(-np.logaddexp(0, -log_odds)).mean())


@dataclass(frozen=True)
class Balance:
    """Weighs modes against the ``samples`` of a claim, which lie in the modes ``sampled``.

    ``others`` are all the modes that the search has found.
    """

    model: Ising
    claim: Claim
    samples: Array
    sampled: list[Mode]
    others: list[Mode]
    budget: float
    rng: np.random.Generator
    rescues: bool = True
    """Whether any second mode is worth weighing for runs that are stuck, however light it is."""

    def in_region(self, sites: Array, mode: Mode, is_in_mixture: Array) -> Missed | None:
        """``is_in_mixture`` says which of the sites the runs have weighed already."""
        claim, region = self.claim, Region(self.model, sites)
        means = np.stack([self.sampled[0].means[sites], mode.means[sites]])
        is_core = clearly_shifted(self.sampled[0], mode)[sites]
        # A mixture has its own modes and no others, however much their states resemble this one.
        is_new = self.rescues and bool(is_in_mixture[is_core].all())
        is_sharp = self.rescues and self._is_sharp(region)
        slack = _UNDERSAMPLED_IF_SHARP if is_sharp else _UNDERSAMPLED
        allowed = self._allowed(self.samples[:, sites], means, slack)
        allowed = _WITHIN_MIXTURE * claim.resolution if is_new else allowed
        may_rescue = claim.is_stuck and is_sharp
        is_testable = allowed < 1 and bool(claim.gap or not claim.is_stuck)
        if not may_rescue and not is_testable:
            return None
        odds, sweeps = self._settled_odds(region, means, harmless=0 if may_rescue else allowed)
        missed = partial(self._missed, mode, sites, sites[is_core], odds.chance)
        if may_rescue and odds.is_precise and odds.log_odds.std() <= _LOOSELY_TIED:
            return missed(can_weigh=True, overwhelms=False)
        if not is_testable or odds.highest_chance <= allowed:
            return None
        if odds.is_precise:
            is_close = odds.chance < _UNDERSAMPLED**2 * allowed
            if is_close and self._odds(region, means, sweeps, _CONFIRMING_CHAINS).chance <= allowed:
                return None
        elif not odds.is_overwhelming and (not claim.gap or (is_new and odds.chance <= allowed)):
            return None  # but chains that mix should have no second mode at all
        is_glassy = not odds.is_precise and odds.is_overwhelming
        return missed(can_weigh=not is_glassy, overwhelms=odds.is_overwhelming)

    def _missed(
        self,
        mode: Mode,
        sites: Array,
        core: Array,
        chance: float,
        can_weigh: bool,
        overwhelms: bool,
    ) -> Missed:
        modes = self._rivals(sites, MOST_MODES)
        remedy = Remedy.RUN_LONGER
        if (
            can_weigh
            and len(modes) <= MOST_MODES
            and (self.claim.gap or self._has_few_sampled(sites))
        ):
            remedy = Remedy.WEIGH
        elif overwhelms:
            remedy, modes = Remedy.REPLACE, []
        states = np.stack([own.state for own in (mode, *modes)])
        return Missed(self.claim.beta, states, sites, core, chance, remedy)

    def _rivals(self, sites: Array, most: int) -> list[Mode]:
        return rivals(self.model, self.claim.beta, self.sampled + self.others, sites, most)

    def _is_sharp(self, region: Region) -> bool:
        """Whether the region is large and tightly knit, with only a few modes: a true trap."""
        if len(region.sites) < _LEAST_SHARP_SITES or not _is_mean_field(region):
            return False
        has_few = len(self._rivals(region.sites, _MOST_SHARP_MODES)) <= _MOST_SHARP_MODES
        return has_few and self._has_few_sampled(region.sites)

    def differing_sites(self, mode: Mode) -> Array:
        """Stuck runs may nearly all lie in this mode; it is then set against the stragglers."""
        differs = np.any([mode.shifted(own) for own in self.sampled], axis=0)
        return np.flatnonzero(differs | (self.claim.is_stuck and not differs.any()))

    def in_whole(self, mode: Mode) -> Missed | None:
        """By the mode's own Z over the whole model, against the runs' Z."""
        model, claim = self.model, self.claim
        means = np.stack([self.samples.mean(axis=0), mode.means])
        claimed = float(weights.log_mean_exp(claim.log_z))
        overwhelming = self._highest_log_z_without(means) + _OVERWHELMING
        noticeable = claimed + math.log(self._allowed(self.samples, means))
        if hopeful_log_z(model, claim.beta, mode) < (
            overwhelming if claim.is_stuck else noticeable
        ):
            return None
        whole, fields = Region(model, np.arange(model.n)), np.tile(model.h, (LANES, 1))
        annealed = whole.anneal(
            claim.beta, fields, means, 1, _SWEEP_GROWTH * FIRST_SWEEPS, self.rng
        )
        log_z = float(weights.log_mean_exp(annealed.log_weights + annealed.log_shares))
        noise = annealed.log_weights.var() / _PRECISE
        sites = self.differing_sites(mode)
        if log_z > overwhelming and (claim.is_stuck or log_z > noticeable):
            return self._missed(mode, sites, sites, 1.0, can_weigh=False, overwhelms=True)
        if claim.is_stuck or log_z <= noticeable + _MARKOV_MARGIN * min(noise, 1):
            return None
        chance = _mean_chance(np.array(log_z - claimed))
        return self._missed(mode, sites, sites, chance, can_weigh=noise <= 1, overwhelms=False)

    def unweighed(self, mode: Mode) -> Missed:
        """For a mode that is known to be short of its share, which longer runs must mend."""
        sites = np.arange(self.model.n)
        return self._missed(mode, sites, sites, 1.0, can_weigh=False, overwhelms=False)

    def _allowed(self, samples: Array, means: Array, slack: float = _UNDERSAMPLED) -> float:
        """The probability of the second mode that these samples are consistent with."""
        share = float(np.exp(log_shares(samples, means)[:, 1]).mean())
        return self.claim.resolution + slack * share

    def _has_few_sampled(self, sites: Array) -> bool:
        return len(distinct(self.sampled, sites)) <= MOST_SAMPLED_MODES

    def _highest_log_z_without(self, means: Array) -> float:
        """From the runs that did not end in the second mode, allowing for their noise."""
        ends = rows.unpack(np.ascontiguousarray(self.claim.states.packed[:, -1]), self.model.n)
        if survey.is_symmetric(self.model):
            ends = survey.facing(ends, means[1])
        others = self.claim.log_z[log_shares(ends, means).argmax(axis=1) == 0]
        if len(others) < _LEAST_OTHER_RUNS:
            return math.inf
        return weights.generous_log_mean(others)

    def _settled_odds(self, region: Region, means: Array, harmless: float) -> tuple[_Odds, int]:
        """With ever more sweeps, until the odds are precise or harmless, or cost too much."""
        sweeps = FIRST_SWEEPS
        while True:
            odds = self._odds(region, means, sweeps, LANES)
            next_cost = len(means) * LANES * _SWEEP_GROWTH * sweeps * region.sweep_cost
            is_settled = odds.is_precise or odds.highest_chance < harmless
            if is_settled or next_cost > max(self.budget, _LEAST_COST):
                return odds, sweeps
            sweeps *= _SWEEP_GROWTH

    def _odds(self, region: Region, means: Array, sweeps: int, chains: int) -> _Odds:
        """Two chains from each mode in each surrounding; their difference shows the noise."""
        around = self.samples.take(range(chains // 2), axis=0, mode="wrap")
        fields = np.tile(self.model.h[region.sites] + region.fields_from(around), (2, 1))
        log_z, variances = [], []
        for mode in range(2):
            annealed = region.anneal(self.claim.beta, fields, means, mode, sweeps, self.rng)
            first, second = annealed.log_weights.reshape(2, -1)
            variances.append(float(np.mean((first - second) ** 2) / 2))
            counted = (annealed.log_weights + annealed.log_shares).reshape(2, -1)
            log_z.append(weights.log_mean_exp(counted, axis=0))
        return _Odds(log_z[1] - log_z[0], *variances)


def may_have_sharp_modes(model: Ising) -> bool:
    return bool(np.diff(model.couplings.adjacency.bounds).max() > _MEAN_FIELD_DEGREE)


def _is_mean_field(region: Region) -> bool:
    """Whether the spin at the end of a typical edge has many neighbours in the region."""
    degrees = np.diff(region.inner.indptr).astype(float)
    return bool(degrees @ degrees > _MEAN_FIELD_DEGREE * degrees.sum())
