"""Fits any of the noise models by stochastic expectation maximisation (Celeux and Diebolt 1985).

Chains follow the posterior while the model changes. Their mean products say how often each kind of
comparison is wrong, and one Newton step on that gives the next model. Each source's beta is a
random effect about a common one (Breslow and Clayton 1993), so that a source with few comparisons
is taken to be like the others.
"""

from typing import NamedTuple

import numpy as np

from ...chains import Chains, least_chains
from ...core.arguments import Array
from ...core.execution import current_job
from ..draws import WORD, Draws
from ..posterior.moves import restart
from ..problem import Problem
from .model import Noise, Verdicts

# Betas here are in units of the mean size of a comparison.
_LONGEST_STEP = 0.5  # Newton's method overshoots where errors are rare
_FIRST_SPREAD = 0.5  # the standard deviation of the sources' betas
_PROBIT = np.pi / 2  # doubt of variance v about beta divides the mean log odds by sqrt(1 + this v)
_UPDATES = 2e5  # of sites and edges, in one step of a chain
_SWEEPS = 3, 20  # the least and the most that those may amount to
_WINDOW, _MOST_WINDOWS = 8, 12  # steps, after which the model is compared with the one before
_SETTLED = 0.015  # a change in the mean couplings or the field, over a window, relative to those
_STANDARD_ERRORS = 3.0  # by which a share must differ from a half, in order to be kept
_LEAST_OBSERVED = 0.05  # share of the information; less is lost in the draws' own noise


class Form(NamedTuple):
    """Which of a noise model's parameters are free."""

    two_rates: bool = False
    share: bool = False
    sources: bool = False
    mean_rate: bool = True


class Fit(NamedTuple):
    """``products`` holds each comparison's posterior mean product, and ``draws`` a few states."""

    form: Form
    noise: Noise
    products: Array
    draws: Draws


class _Rate:
    """One error rate: a beta for each source, about a common ``centre``."""

    def __init__(self, betas: Array, is_free: bool) -> None:
        self.betas, self.sources, self.is_free = betas, len(betas), is_free
        self.centre = float(betas.mean())
        self.variance = _FIRST_SPREAD**2 if self.sources > 1 else 0.0

    def update(
        self, source: Array | None, sizes: Array | float, weights: Array | float, right: Array
    ) -> Array | float:
        """A Newton step; returns each comparison's beta, as the *other* comparisons give it.

        ``weights`` is the chance that this rate applies, and ``right`` is then the mean of +1 for
        a right verdict and -1 for a wrong one.
        """
        betas = self.betas[0] if source is None else self.betas[source]
        expected = np.tanh(betas * sizes)
        scores = weights * sizes * (right - expected)
        informations = np.broadcast_to(weights * sizes**2 * (1 - expected**2), scores.shape)
        # Half a right and half a wrong verdict, as in Jeffreys' prior, keep beta finite.
        score = self._by_source(source, scores) - np.tanh(self.betas) / self.sources
        of_prior = np.cosh(self.betas) ** -2 / self.sources
        information = self._by_source(source, informations) + of_prior
        damping = 1 + information * self.variance
        if self.is_free:  # the common beta moves first, and then each source's about it
            pull = (score + information * (self.betas - self.centre)) / damping
            self.centre += float(_bounded(pull.sum() / (information / damping).sum()))
        offsets = (score + information * (self.betas - self.centre)) * self.variance / damping
        self.betas += _bounded(self.centre + offsets - self.betas)
        if source is None:
            return float(self.betas[0])
        # The variance of a source's beta, given all its comparisons but one.
        doubt = 1 / (1 / self.variance + information[source] - informations)
        self.variance = float(np.mean((self.betas - self.centre) ** 2 + self.variance / damping))
        return (self.betas[source] - doubt * scores) / np.sqrt(1 + _PROBIT * doubt * sizes**2)

    def _by_source(self, source: Array | None, values: Array) -> Array:
        return values.sum() if source is None else np.bincount(source, values, self.sources)


def _bounded(step: Array) -> Array:
    return np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)


class _Parameters:
    """The free parameters of a `Form`, as the steps have left them."""

    def __init__(self, problem: Problem, form: Form, start: Noise) -> None:
        self._form, self._verdicts, self._unit = form, problem.verdicts, problem.data.sizes.mean
        sources = len(problem.data.sources) if form.sources else 1
        self._source = problem.verdicts.source if sources > 1 else None
        self._sizes = problem.verdicts.sizes / self._unit
        betas = [start.if_same, start.if_different] if form.two_rates else [start.if_same]
        self._rates = [_Rate(self._unit * self._means(b, sources), form.mean_rate) for b in betas]
        self._compared = np.bincount(problem.components)[problem.components] > 1

    def _means(self, betas: Array | float, sources: int) -> Array:
        """For each source, from one beta or from one for each comparison."""
        if self._source is None or np.ndim(betas) == 0:
            return np.full(sources, np.mean(betas))
        counts = np.bincount(self._source, minlength=sources)
        return np.bincount(self._source, betas, sources) / np.maximum(counts, 1)

    def update(self, products: Array, draws: Draws) -> Noise:
        """The next model, from each comparison's mean product in these draws."""
        signs = self._verdicts.signs
        if self._form.two_rates:
            cases = [((1 + products) / 2, signs), ((1 - products) / 2, -signs)]
        else:
            cases = [(1.0, signs * products)]
        betas = [
            rate.update(self._source, self._sizes, *case) / self._unit
            for rate, case in zip(self._rates, cases, strict=True)
        ]
        return Noise(betas[0], betas[-1], self._field(draws) if self._form.share else 0.0)

    def _field(self, draws: Draws) -> float:
        means = draws.means()[self._compared]
        return float(np.arctanh(means.sum() / (len(means) + 1)))

    def is_lopsided(self, noise: Noise) -> bool:
        """Whether one group is larger than coin tosses would make it."""
        return abs(noise.field) * np.sqrt(self._compared.sum()) > _STANDARD_ERRORS


class _Follower:
    """Chains that follow the posterior as the noise model changes."""

    def __init__(self, problem: Problem, noise: Noise, draws: Draws, rng: np.random.Generator):
        self._problem = problem
        model, self._beta = problem.model(noise)
        self._chains = Chains(model, least_chains(model), rng=rng)
        restart(self._chains, draws.states(WORD)[:, problem.free])
        self._sweeps = int(np.clip(_UPDATES / (model.n + model.couplings.n_edges + 1), *_SWEEPS))
        current_job().begin("estimating the noise", 0)

    def set_noise(self, noise: Noise) -> None:
        model, self._beta = self._problem.model(noise)
        self._chains.set_model(model)

    def draws(self, steps: int = 1) -> Draws:
        found = []
        for _ in range(steps):
            self._chains.sweep(self._beta, self._sweeps)
            found.append(Draws(self._chains.by_site()))
        return self._problem.expand(Draws.pooled(found))


def held(problem: Problem, noise: Noise, draws: Draws, rng: np.random.Generator) -> Fit:
    """As `fitted`, for a simple model that is given."""
    chains = _Follower(problem, noise, draws, rng)
    chains.draws(_WINDOW)
    draws = chains.draws(_WINDOW)
    return Fit(Form(), noise, draws.products(problem.verdicts.i, problem.verdicts.j), draws)


def fitted(
    problem: Problem, form: Form, start: Noise, draws: Draws, rng: np.random.Generator
) -> Fit:
    """The likeliest model of a form, from a ``start`` and ``draws`` of all signs under it."""
    verdicts, noise = problem.verdicts, start
    if form.share and not start.field:  # the share shows only if all draws have the same sign
        draws.align(problem.mirrors())
    parameters = _Parameters(problem, form, start)
    chains = _Follower(problem, start, draws, rng)
    for _ in range(_MOST_WINDOWS):
        before = _summary(noise, verdicts)
        for _ in range(_WINDOW):
            draws = chains.draws()
            noise = parameters.update(draws.products(verdicts.i, verdicts.j), draws)
            chains.set_noise(noise)
        if np.abs(_summary(noise, verdicts) - before).max() < _SETTLED * np.abs(before).max():
            break
    if noise.field and not parameters.is_lopsided(noise):
        form, noise = form._replace(share=False), Noise(noise.if_same, noise.if_different)
        chains.set_noise(noise)
    draws = chains.draws(_WINDOW)
    return Fit(form, noise, draws.products(verdicts.i, verdicts.j), draws)


def _summary(noise: Noise, verdicts: Verdicts) -> Array:
    """A few numbers that stop changing once the model has settled."""
    couplings = noise.couplings(verdicts)
    mean_size, spread = np.mean(couplings * verdicts.signs), couplings.std()
    return np.array([couplings.mean(), mean_size, spread, noise.field])


def rate_error(verdicts: Verdicts, noise: Noise, draws: Draws) -> tuple[float, float]:
    """By how much posterior draws would move p, and the standard error of p.

    The information in the data is that which they would have if the signs were known, less the
    variance of the score over the draws (Louis 1982). All betas are taken to move together.
    """
    same = (1 + draws.products(verdicts.i, verdicts.j)) / 2
    if_same = 1 - 2 * noise.false_different(verdicts)
    if_different = 1 - 2 * noise.false_same(verdicts)
    sizes = verdicts.sizes
    by_product = verdicts.y - sizes * (if_same - if_different) / 2
    constant = np.sum(np.broadcast_to(sizes * (if_same + if_different) / 2, same.shape))
    scores = draws.sums(verdicts.i, verdicts.j, by_product) - constant
    variances = 1 - same * if_same**2 - (1 - same) * if_different**2
    complete = np.sum(sizes**2 * variances)
    observed = max(complete - scores.var(), _LEAST_OBSERVED * complete)
    if not observed:
        return 0.0, 0.0
    slope = float(np.mean(sizes * variances)) / 2  # of p, against beta
    return -slope * float(scores.mean()) / observed, slope / float(np.sqrt(observed))
