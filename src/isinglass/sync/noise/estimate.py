"""From data to the noise models under which their posterior is drawn.

Where the data fix the model, that is one model. Where they do not, as on a small graph, it is
several equally likely ones, so that confidence allows for the doubt about the noise.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..draws import Draws
from ..posterior.tree_like import is_large_expander
from ..problem import Problem
from . import em, selection, simple
from .em import Fit, Form
from .model import Noise
from .simple import PRECISE, BetaPosterior

_EXACT_MODELS, _SAMPLED_MODELS = 16, 4  # that stand for a broad posterior of beta
_ORIENTATIONS = 8  # that share out the odds of which group the known signs call +1
_FEW_VERDICTS = 20_000  # with more, a broad posterior of beta means that there is no order to find
_LEAST_BETA = 1e-12  # of `certain_beta`; it stands for p = 0.5


class Estimate(NamedTuple):
    """``p`` and ``p_stderr`` are None if they are to be taken from the final draws.

    ``form`` says what those draws may still correct, and ``draws`` are any that were made.
    """

    noises: list[Noise]
    p: float | None = None
    p_stderr: float | None = None
    form: Form | None = None
    draws: Draws | None = None

    @property
    def typical(self) -> Noise:
        return self.noises[len(self.noises) // 2]

    @classmethod
    def of(cls, fit: Fit) -> "Estimate":
        return cls([fit.noise], form=fit.form, draws=fit.draws)

    def some_draws(self, problem: Problem, rng: np.random.Generator) -> Draws:
        return self.draws or problem.rough_draws(self.typical, rng)


def given(problem: Problem, p: float) -> Estimate:
    """The simple model with the user's p."""
    beta = max(problem.data.beta(p), _LEAST_BETA * problem.data.certain_beta)
    return Estimate([Noise.simple(beta)], p, 0.0)


def simplest(problem: Problem, rng: np.random.Generator) -> Estimate:
    """The simple model, by the first method that suits the graph."""
    data = problem.data
    beta: float | None
    if found := simple.from_squares(data):
        beta, stderr = found
        return Estimate([Noise.simple(beta)], data.noise(beta), stderr)
    if posterior := simple.exactly(problem, rng):
        return _averaged(problem, posterior, _EXACT_MODELS)
    is_tree_like = data.shape is None and is_large_expander(problem.unweighted.couplings)
    if is_tree_like and (beta := simple.by_propagation(problem, rng)):
        return Estimate([Noise.simple(beta)], form=Form())
    posterior, has_order = simple.by_cooling(problem, rng)
    if has_order:
        # Without short cycles, chains find the order only once they are as cold as a glass.
        least = simple.glass_beta(problem) if data.shape is None else 0.0
        return _refined(problem, max(posterior.quantiles(1)[0], least), rng)
    # Messages can find faint order that the chains have missed, if they have not yet been tried.
    if data.shape is None and not is_tree_like and (beta := simple.by_propagation(problem, rng)):
        return _refined(problem, beta, rng)
    is_small = len(problem.verdicts.y) <= _FEW_VERDICTS
    return _averaged(problem, posterior, _SAMPLED_MODELS if is_small else 1)


def _refined(problem: Problem, beta: float, rng: np.random.Generator) -> Estimate:
    """The simple model that expectation maximisation reaches from a rough beta."""
    start = Noise.simple(beta)
    return Estimate.of(em.fitted(problem, Form(), start, problem.rough_draws(start, rng), rng))


def _averaged(problem: Problem, posterior: BetaPosterior, count: int) -> Estimate:
    """``count`` equally likely models from a posterior of beta, or one if that is narrow."""
    p, stderr = posterior.moments(problem.data)
    if problem.consistent and problem.cycles:
        p = 0.0
    betas = posterior.quantiles(count if stderr > PRECISE else 1)
    return Estimate([Noise.simple(beta) for beta in betas], p, stderr)


def enriched(
    problem: Problem, estimate: Estimate, is_given: bool, leans: bool, rng: np.random.Generator
) -> Estimate:
    """A richer model if the data call for one; else the ``estimate`` itself.

    ``is_given`` says whether p was, and ``leans`` whether to try unequal rates and groups.
    """
    if problem.verdicts.source is None and not leans:
        return estimate
    # Which group is the larger is found first, and which sign the known ones give it afterwards.
    is_set_aside = leans and problem.pinned.any() and not problem.h.any()
    seen = replace(problem, pinned=np.zeros_like(problem.pinned)) if is_set_aside else problem
    fit = base = em.held(seen, estimate.typical, estimate.some_draws(problem, rng), rng)
    if problem.verdicts.source is not None:
        fit = selection.by_source(seen, fit, not is_given, rng)
    if leans:
        fit = selection.lopsided(seen, fit, rng)
    if fit is base:
        return estimate
    if is_given:
        return estimate._replace(noises=[fit.noise])
    if is_set_aside and fit.noise.field:
        return Estimate(selection.oriented(problem, fit, _ORIENTATIONS))
    return Estimate.of(fit)
