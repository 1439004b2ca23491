"""The default method: estimate the noise, draw from the posterior, and summarise the draws.

The sign of each item's posterior mean is the estimate with the fewest errors to be expected, and
the size of that mean gives its confidence.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..core.errors import InputError, NotConverged
from ..core.execution import overtime
from ..exact.groups import Grouping
from .comparisons import Comparisons
from .draws import ALL_UP, WORD, Draws, signs_of
from .noise import em, estimate, misfit, selection
from .noise.estimate import Estimate
from .noise.misfit import Misfit
from .noise.model import Noise
from .noise.simple import PRECISE
from .posterior.task import Sampled
from .problem import Problem
from .repeats import pair_numbers, repeats
from .result import Rates, Synchronization

_ENOUGH_CYCLES = 2000  # without one that is frustrated, to take p for 0 outright
_ENOUGH_RATINGS = 100  # to tell what their sizes mean
_STANDARD_ERRORS = 2.0  # by which the final draws may move p, before it is estimated again
_MANY_REPEATS = 0.1  # a share of the rows
_FEW_DIFFERING = 0.01  # repeats for each equal one; with more, they are opinions and not copies
_FAR_MORE = 10  # times as many differing repeats as there are, which chance would not explain
_LOGISTIC_AT_ONCE = 2**22  # random numbers, of 8 bytes each


def recover(
    problem: Problem, p: float | None, is_symmetric: bool, rng: np.random.Generator
) -> Synchronization:
    """``is_symmetric`` rules out unequal error rates and groups."""
    if p == 0 and problem.consistent is None:
        raise InputError(
            "p is 0, but the comparisons contradict each other; leave p out to estimate it"
        )
    is_noiseless = p == 0 if p is not None else problem.cycles >= _ENOUGH_CYCLES
    if is_noiseless and problem.consistent and not problem.data.side:
        return _without_noise(problem, problem.consistent, p is not None, rng)
    if p is None:
        problem = _without_copies(problem, rng)
    recovery = _Recovery(problem, p, rng)
    try:
        recovery.run(may_lean=p is None and not is_symmetric and bool(problem.data.y.any()))
    except NotConverged as refusal:
        with overtime(np.inf):
            draws = refusal.result
            is_final = recovery.is_sampling and isinstance(draws, Sampled)
            refusal.result = recovery.summary(draws, tests_fit=False) if is_final else None
        raise
    return recovery.summary(recovery.sampled, tests_fit=p is None)


def _without_copies(problem: Problem, rng: np.random.Generator) -> Problem:
    """The data with equal rows counted once, if their noise shows that those are copies.

    Two independent verdicts on a pair differ with the chance 2p(1 - p), and copies never do.
    """
    data = problem.data
    copies = repeats(data.i, data.j, data.y) if data.shape is None else ()
    if len(copies) < max(_MANY_REPEATS * len(problem.verdicts.y), _FAR_MORE):
        return problem
    distinct = replace(problem, data=data.without(np.asarray(copies)))
    pairs = pair_numbers(distinct.verdicts.i, distinct.verdicts.j)
    differing = len(pairs) - len(np.unique(pairs))
    if differing > _FEW_DIFFERING * len(copies):
        return problem
    rates = simple_rates(distinct.data, None, rng)
    least = max(rates.p - _STANDARD_ERRORS * rates.p_stderr, 0)
    expected = 2 * least * (1 - least) * len(copies)
    return distinct if expected > _FAR_MORE * (differing + 1) else problem


def simple_rates(data: Comparisons, p: float | None, rng: np.random.Generator) -> Rates:
    """The simple model's rate, from the comparisons alone, unless it is given."""
    if p is not None:
        return Rates.simple(p, 0.0)
    problem = Problem.of(replace(data, side=None))
    found = estimate.simplest(problem, rng)
    draws = found.some_draws(problem, rng) if found.p is None else None
    return _rates(problem, found, draws)


class _Recovery:
    """The steps from data to draws. ``problem`` and ``estimate`` are replaced as they improve."""

    sampled: Sampled
    estimate: Estimate

    def __init__(self, problem: Problem, p: float | None, rng: np.random.Generator) -> None:
        self.problem, self._p, self._rng = problem, p, rng
        self.is_sampling = False
        self._exponent = 1.0

    def run(self, may_lean: bool) -> None:
        """``may_lean`` allows for unequal error rates, and for groups of unequal size."""
        rng = self._rng
        if self._p is None:
            self._estimate_simplest()
        else:
            self.estimate = estimate.given(self.problem, self._p)
        problem, is_given = self.problem, self._p is not None
        leans = may_lean and selection.verdicts_lean(problem)
        self._sample(estimate.enriched(problem, self.estimate, is_given, leans, rng))
        # The draws can show a smaller difference between the groups than the verdicts do.
        if may_lean and not leans and selection.signs_lean(problem, self.sampled.draws):
            found = self.estimate._replace(draws=self.sampled.draws)
            richer = estimate.enriched(problem, found, is_given, leans=True, rng=rng)
            if richer is not found:
                self._sample(richer)
        # The final draws may show that the estimate of p was off, which calls for one more fit.
        if (form := self.estimate.form) is not None:
            noise, draws = self.estimate.typical, self.sampled.draws
            shift, stderr = em.rate_error(problem.verdicts, noise, draws)
            if abs(shift) > max(_STANDARD_ERRORS * stderr, PRECISE):
                self._sample(Estimate.of(em.fitted(problem, form, noise, draws, rng)))

    def _estimate_simplest(self) -> None:
        """With real values, the sizes are first raised to the power that the data bear out."""
        while True:
            problem, data = self.problem, self.problem.data
            self.estimate = estimate.simplest(problem, self._rng)
            if len(data.sizes.values) == 1 or len(problem.verdicts.y) < _ENOUGH_RATINGS:
                return
            draws = self.estimate.some_draws(problem, self._rng)
            if (exponent := selection.size_exponent(problem, draws)) == 1:
                return
            self._exponent *= exponent
            softened = replace(data, y=np.sign(data.y) * np.abs(data.y) ** exponent)
            self.problem = replace(problem, data=softened)

    def _sample(self, found: Estimate) -> None:
        self.estimate, self.is_sampling = found, True
        self.sampled = self.problem.sample(found.noises, self._rng)
        self.is_sampling = False

    def summary(self, sampled: Sampled, tests_fit: bool) -> Synchronization:
        problem, noise, draws = self.problem, self.estimate.typical, sampled.draws
        typical = draws.state(draws.size // 2)
        flaw = misfit.find_misfit(problem, noise, typical, self._rng) if tests_fit else None
        rates = _rates(problem, self.estimate, draws)
        notes = {"size_exponent": self._exponent, "misfit": flaw}
        noted = replace(sampled, diagnostics=sampled.diagnostics | notes)
        return _summary(problem, noise, noted, rates, flaw)


def _summary(
    problem: Problem, noise: Noise, sampled: Sampled, rates: Rates, flaw: Misfit = None
) -> Synchronization:
    draws = sampled.draws
    means = draws.align(problem.mirrors(noise))
    trust = misfit.trust(problem, noise, flaw, draws, means) if flaw else None
    sureness = np.abs(means) if trust is None else trust * np.abs(means)
    if noise.field:
        rates = rates._replace(share=(1 + np.tanh(abs(noise.field))) / 2)
    elif draws.n and selection.signs_lean(problem, draws):
        rates = rates._replace(share=(1 + abs(means.mean())) / 2)
    if problem.verdicts.source is not None:
        rates = rates._replace(source_error=_source_errors(problem, draws, rates.p))
    return Synchronization.of(
        problem,
        signs_of(means),
        rates,
        noise=noise,
        confidence=(1 + sureness) / 2,
        draws=draws,
        trust=trust,
        method=sampled.method,
        diagnostics=sampled.diagnostics | {"samples": draws.size},
    )


def _source_errors(problem: Problem, draws: Draws, p: float) -> dict[Hashable, float]:
    """Each source's share of wrong verdicts, as if it had made one more with the mean error."""
    i, j, _, signs, _, source = problem.verdicts
    assert source is not None
    sources = problem.data.sources
    wrong = (1 - signs * draws.products(i, j)) / 2
    errors = np.bincount(source, wrong, len(sources)) + p
    verdicts = np.bincount(source, minlength=len(sources)) + 1
    return dict(zip(sources, (errors / verdicts).tolist(), strict=True))


def _rates(problem: Problem, found: Estimate, draws: Draws | None) -> Rates:
    """The estimate's own rates if it has any, and otherwise those that the draws give it."""
    if found.p is not None and found.p_stderr is not None:
        return Rates.simple(found.p, found.p_stderr)
    assert draws is not None
    verdicts, noise = problem.verdicts, found.typical
    _, stderr = em.rate_error(verdicts, noise, draws)
    same = (1 + draws.products(verdicts.i, verdicts.j)) / 2
    false_different = np.broadcast_to(noise.false_different(verdicts), same.shape)
    false_same = np.broadcast_to(noise.false_same(verdicts), same.shape)
    p = float(np.mean(same * false_different + (1 - same) * false_same))
    if noise.is_symmetric:
        return Rates.simple(p, stderr)
    return Rates(p, stderr, float(false_same.mean()), float(false_different.mean()))


def _without_noise(
    problem: Problem, consistent: Grouping, is_given: bool, rng: np.random.Generator
) -> Synchronization:
    """Only the sign of each group that no known sign anchors is left to draw."""
    groups, flips, size = consistent  # with a last item that is +1, to which known signs are tied
    log_odds = 2 * np.bincount(groups[:-1], problem.h * flips[:-1], size)
    log_odds[groups[-1]] = flips[-1] * np.inf
    words = np.empty((size, problem.words), np.uint64)
    at_once = max(_LOGISTIC_AT_ONCE // (WORD * problem.words), 1)
    for start in range(0, size, at_once):
        own = log_odds[start : start + at_once, None]
        is_up = own > rng.logistic(size=(len(own), WORD * problem.words))
        words[start : start + at_once] = np.packbits(is_up, axis=1).view(np.uint64)
    draws = Draws(words[groups[:-1]] ^ np.where(flips[:-1] > 0, 0, ALL_UP)[:, None])
    stderr = 0.0 if is_given else 1 / len(problem.verdicts.y)
    notes = {"size_exponent": 1.0, "misfit": None}
    sampled = Sampled(draws=draws, method="exact", diagnostics=notes)
    noise = Noise.simple(problem.data.certain_beta)
    return _summary(problem, noise, sampled, Rates.simple(0.0, stderr))
