"""The test that every Monte Carlo answer must pass: do its states lack a mode that matters?"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...chains import rows, sweep_cost
from ...chains.layout import LANES
from ...core import weights
from ...core.arguments import Array
from ...core.model import Ising
from . import liquid, survey
from .claim import DEFAULT_GAP, Claim, Missed
from .cores import Core
from .differences import (
    are_distinct,
    differing_regions,
    distinct,
    hopeful_log_odds,
    hopeful_log_z,
)
from .odds import Balance
from .spectral import Relaxation
from .starts import completed, joint_probes, varied_starts
from .survey import CONTROLS, Mode

_LEAST_STATES, _MOST_STATES, _MOST_SPINS = 256, 2**14, 2**20  # that are examined
_ODDEST = 4  # sampled states that are followed up, in case they are stuck
_SWEEPS_PER_START, _GAPS_PER_START = 24, 3  # about what a start costs
_MOST_STARTS = 512
_SPECTRAL = 8  # starts from the relaxation
_SIGMAS = 3  # by which log Z and a state's share of the samples may each be off
_SAME_LEVEL = 1e-3  # nats within which states are counted together, whatever the rounding
_GENERATIONS, _MOST_FURTHER = 3, 8  # of probes behind the modes found, and their suspects
_PATIENCE = 48  # regions in a row that prove harmless, before the less hopeful ones are let go
_MOST_WHOLE = 3  # modes that are weighed over all their regions at once, or over the whole model


class Weighed(NamedTuple):
    """Modes that need no second look, on the ``sites`` of their region alone."""

    sites: Array
    modes: list[Mode]


class _Candidate(NamedTuple):
    hope: float
    sites: Array
    mode: Mode


class Audit:
    """A search for missed modes that spends about ``budget``, and more once it has suspects.

    ``known`` holds states that are worth a look, with 0 for any spins that they leave out.
    """

    def __init__(
        self, model: Ising, claim: Claim, known: Array, budget: float, rng: np.random.Generator
    ) -> None:
        self._model, self._claim, self._budget, self._rng = model, claim, budget, rng
        self._gap = claim.gap or DEFAULT_GAP
        n_runs, per_run, _ = claim.states.packed.shape
        affordable = int(np.clip(_MOST_SPINS / model.n, _LEAST_STATES, _MOST_STATES))
        size = min(n_runs * per_run, affordable)
        drawn = rng.permutation(claim.states.packed[claim.states.draw(size, rng)])
        self._samples, self._means = survey.aligned(model, rows.unpack(drawn, model.n))
        self._controls = self._samples.take(range(CONTROLS), axis=0, mode="wrap")
        self._relaxation = Relaxation.of(model, claim.beta, self._samples, self._means, rng)
        self._starts = self._made_starts(known)
        persistent, self._heavy = self._persistent(), self._undersampled()
        self._suspects = np.vstack([persistent, self._heavy])

    @property
    def has_suspects(self) -> bool:
        return bool(len(self._suspects))

    def missed_modes(self, weighed: list[Weighed]) -> list[Missed]:
        """The modes that matter, beside those that the runs have ``weighed``."""
        model, claim, rng, suspects = self._model, self._claim, self._rng, self._suspects
        splits_samples = claim.is_stuck and not claim.gap  # then they may lie in several modes
        if not self.has_suspects and not splits_samples:
            return []
        modes = survey.measured(
            model, claim.beta, np.vstack([self._controls, suspects]), self._gap, rng
        )
        if survey.is_symmetric(model):
            modes = [
                mode if mode.means @ modes[0].means >= 0 else mode.mirrored() for mode in modes
            ]
        balance = Balance(
            model, claim, self._samples, modes[:CONTROLS], modes[CONTROLS:], self._budget, rng
        )
        others = modes[1:] if splits_samples else modes[CONTROLS:]
        single, joint = self._candidates(modes[0], others)
        if missed := _in_regions(balance, single, weighed):
            return missed
        if missed := _in_regions(replace(balance, rescues=False), joint[:_MOST_WHOLE], weighed):
            return missed
        if len(self._heavy):
            return [balance.in_whole(modes[-1]) or balance.unweighed(modes[-1])]
        return [] if claim.gap else _in_whole(balance, others, weighed)

    def _persistent(self) -> Array:
        """States that stay apart from the samples: from the starts, and then from behind those."""
        model, beta, means, rng = self._model, self._claim.beta, self._means, self._rng

        def persistent(starts: Array) -> Array:
            return survey.persistent(model, self._claim, starts, self._samples, means, rng)

        suspects = persistent(self._starts)
        for _ in range(_GENERATIONS):
            images = [suspects]
            if survey.is_symmetric(model):  # either image may show which spins a mode has taken
                images = [sign * survey.facing(suspects, means) for sign in (1, -1)]
            origin = self._samples[0]
            probes = np.vstack([joint_probes(model, beta, origin, means, x, rng) for x in images])
            if not len(probes):
                break
            further = persistent(np.vstack([self._controls, probes]))
            if not len(further):
                break
            suspects = np.vstack([suspects, further[:_MOST_FURTHER]])
        return suspects

    def _undersampled(self) -> Array:
        """A known state that the samples hold less often than log Z says; or no row.

        Where the samples lie in several modes, no value of a spin is rare and all chains stand
        still, so the site-by-site comparison may pass such a state over.
        """
        model, claim = self._model, self._claim
        if claim.gap or claim.is_stuck:
            return self._starts[:0]
        sampled = -claim.beta * model.interaction(self._samples)
        states = np.vstack([self._samples[sampled.argmax()], self._starts])
        exponents, n_runs = -claim.beta * model.interaction(states), len(claim.log_z)
        log_z = weights.log_mean_exp(claim.log_z) + _SIGMAS * claim.log_z.std() / math.sqrt(n_runs)
        levels = exponents + np.array([[-_SAME_LEVEL], [_SAME_LEVEL]])
        first, last = np.searchsorted(np.sort(sampled), levels)
        shares = (last - first) / len(sampled)
        noise = _SIGMAS * np.sqrt(shares / n_runs) + _SIGMAS**2 / n_runs
        images = 2 if survey.is_symmetric(model) else 1
        lack = exponents - log_z - np.log((claim.resolution + shares + noise) / images)
        return states[[lack.argmax()]] if lack.max() > 0 else states[:0]

    @property
    def has_liquid(self) -> bool:
        return bool(self._relaxation.liquids)

    def may_be_supercooled(self) -> bool:
        """To be asked once `missed_modes` has found none."""
        relaxation, doubtful = self._relaxation, self._relaxation.liquids
        if not doubtful and relaxation.is_degenerate:
            doubtful = [Core(relaxation.core, self._model.part(relaxation.core))]
        known = np.vstack([self._samples, self._starts])
        return any(
            liquid.may_be_supercooled(core, relaxation.energy(core), self._claim, known, self._rng)
            for core in doubtful
        )

    def _made_starts(self, known: Array) -> Array:
        model, beta, rng = self._model, self._claim.beta, self._rng
        typicality = self._samples @ self._means.astype(np.float32)
        oddest = self._samples[np.argsort(typicality)[:_ODDEST]]
        supplied = completed(model, beta, known, self._samples[0], rng)
        spectral = self._relaxation.rounded(_SPECTRAL, rng)
        given = np.vstack([self._controls, oddest, supplied, spectral])
        start_cost = sweep_cost(model) * (_SWEEPS_PER_START + _GAPS_PER_START * self._gap)
        words = int(np.clip(self._budget / start_cost, LANES, _MOST_STARTS) / LANES)
        count = LANES * words - len(given)
        varied = varied_starts(model, beta, self._controls, self._means, count, self._budget, rng)
        return np.vstack([given, varied])

    def _candidates(self, sampled: Mode, others: list[Mode]) -> list[list[_Candidate]]:
        """The regions in which the other modes may matter, the likeliest first.

        Regions of one mode may need each other after all, so a second list has their unions.
        """
        model, beta = self._model, self._claim.beta
        single: dict[bytes, _Candidate] = {}
        joint = []
        for mode in others:
            if not (parts := differing_regions(model, beta, sampled, mode)):
                continue
            for sites, hope in zip(
                parts, hopeful_log_odds(model, beta, sampled, mode, parts), strict=True
            ):
                key = sites.tobytes() + (mode.means[sites] > sampled.means[sites]).tobytes()
                single.setdefault(key, _Candidate(hope, sites, mode))
            union = np.flatnonzero(sampled.shifted(mode))
            if len(union) > max(map(len, parts)):
                (hope,) = hopeful_log_odds(model, beta, sampled, mode, [union])
                joint.append(_Candidate(hope, union, mode))
        least = -math.inf if self._claim.is_stuck else math.log(self._claim.resolution / math.e)
        hopeful = ([own for own in each if own.hope >= least] for each in (single.values(), joint))
        return [sorted(each, key=lambda candidate: -candidate.hope) for each in hopeful]


def _in_regions(
    balance: Balance, candidates: list[_Candidate], weighed: list[Weighed]
) -> list[Missed]:
    is_in_mixture = np.zeros(balance.model.n, bool)
    for region in weighed:
        is_in_mixture[region.sites] = True
    missed: list[Missed] = []
    harmless = 0
    for _, sites, mode in candidates:
        if harmless >= _PATIENCE:
            break
        if _is_among(weighed, balance.sampled[0], mode, sites):
            continue
        found = balance.in_region(sites, mode, is_in_mixture[sites])
        harmless = 0 if found else harmless + 1
        if found:
            missed.append(found)
            weighed = [*weighed, Weighed(sites, distinct([mode, *balance.sampled], sites))]
    return missed


def _in_whole(balance: Balance, modes: list[Mode], weighed: list[Weighed]) -> list[Missed]:
    hopes = np.array([hopeful_log_z(balance.model, balance.claim.beta, mode) for mode in modes])
    for k in np.argsort(-hopes)[:_MOST_WHOLE]:
        sites = balance.differing_sites(modes[k])
        is_old = bool(weighed) and _is_among(weighed, balance.sampled[0], modes[k], sites)
        if len(sites) and not is_old and (found := balance.in_whole(modes[k])):
            return [found]
    return []


def _is_among(weighed: list[Weighed], sampled: Mode, other: Mode, sites: Array) -> bool:
    """Whether the sampled mode, changed to the other on ``sites``, is made of weighed modes."""
    changed = Mode(*(values.copy() for values in sampled))
    for values, new in zip(changed, other, strict=True):
        values[sites] = new[sites]
    is_new = sampled.shifted(changed)
    for region, modes in weighed:
        own = changed.within(region)
        if is_new[region].any() and not all(are_distinct(own, mode) for mode in modes):
            is_new[region] = False
    new = np.flatnonzero(is_new)
    return not are_distinct(sampled.within(new), changed.within(new))
