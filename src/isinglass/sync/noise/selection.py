"""Chooses a richer noise model, if the data reject the simple one.

Models are compared by how well they predict each verdict from all the others. That needs no new
solve: dividing the posterior by a verdict's likelihood takes the verdict out (Gelfand, Dey and
Chang 1992). A model is adopted if its gain is clear of that gain's standard error (Vuong 1989).

An excess of "same" has two explanations besides the noise. One group may be larger, or neighbours
may tend to be alike, as in a picture or in a network of two camps. In the second case the simple
model is still right, and a prior for the larger group would erase the smaller one. So the simple
model competes with a handicap removed: its predictions may lean towards "same" as far as is best.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc, expit, logit

from ...core.arguments import Array
from ..comparisons import increasing_root
from ..draws import Draws
from ..problem import Problem
from . import em, simple
from .em import Fit, Form
from .model import CLEAR, Noise, Verdicts
from .sources import trusting_the_best

_SUSPICION = 0.002  # a p-value below which richer models are tried; a false alarm only costs time
_STANDARD_ERRORS = 2.0  # of the gain in prediction; a true gain of `CLEAR` has about that many
_SURE = 1e-6  # the least chance that a prediction gives to anything
_MOST_LEAN, _LEAN_PRECISION = 20.0, 0.05  # in log odds
_FIRST_BIAS = 0.85  # of the most that the frequency of "same" allows: too sure is the safer start
_MOST_BIAS = 0.95  # 1 - 2p, of a start; chains that start colder get stuck
_ORDERED = 1.3  # times the beta of a glass, from which chains find any order quickly
_EXPONENTS = 1.0, 0.5, 0.0  # the sizes as they are, their roots, or the signs alone
_EXPONENT_VERDICTS = 2**16  # that are enough to choose among them
_LARGEST_SLOPE = 100.0  # of the log odds against the relative size


def verdicts_lean(problem: Problem) -> bool:
    """Whether one verdict is more frequent than the other, in all or from single sources.

    In the simple model, verdicts on different pairs are uncorrelated and have the mean zero.
    """
    verdicts = problem.verdicts
    by_pair = problem.unweighted.edges[2] / problem.unweighted.scale
    if by_pair.any() and _is_suspect(by_pair.sum() ** 2 / (by_pair @ by_pair)):
        return True
    if verdicts.source is None:
        return False
    counts = np.bincount(verdicts.source)
    sums = np.bincount(verdicts.source, verdicts.signs)
    return _is_suspect(np.sum(sums**2 / counts.clip(1)), np.count_nonzero(counts))


def _is_suspect(chi_square: float, degrees_of_freedom: int | np.integer = 1) -> bool:
    return bool(chdtrc(degrees_of_freedom, chi_square) < _SUSPICION)


def signs_lean(problem: Problem, draws: Draws) -> bool:
    """Whether one group is larger in the draws. Under the simple model, a draw is coin tosses."""
    sizes = np.bincount(problem.components)
    sums = np.bincount(problem.components, draws.state(0))
    largest = np.argmax(sizes)
    return _is_suspect(sums[largest] ** 2 / sizes[largest])


def by_source(problem: Problem, base: Fit, mean_rate: bool, rng: np.random.Generator) -> Fit:
    """A model in which each source has its own rate, if that predicts better than ``base``."""
    start, draws = base.noise, base.draws
    ordered = _ORDERED * simple.glass_beta(problem)
    if mean_rate and (base.noise.beta or 0) < ordered:
        start = trusting_the_best(problem, rng) or Noise.simple(ordered)
        draws = problem.rough_draws(start, rng)
    fit = em.fitted(problem, Form(sources=True, mean_rate=mean_rate), start, draws, rng)
    verdicts = problem.verdicts
    return fit if _beats(_predictions(verdicts, fit), _predictions(verdicts, base)) else base


def lopsided(problem: Problem, base: Fit, rng: np.random.Generator) -> Fit:
    """A model with a larger group or with two error rates, if one predicts better than ``base``."""
    verdicts, sources = problem.verdicts, problem.verdicts.source is not None
    best, to_beat = base, _leaning_predictions(verdicts, base)

    def contend(form: Form, start: Noise, draws: Draws | None = None) -> Fit:
        nonlocal best, to_beat
        fit = em.fitted(problem, form, start, draws or problem.rough_draws(start, rng), rng)
        if _beats(predictions := _predictions(verdicts, fit), to_beat):
            best, to_beat = fit, predictions
        return fit

    may_share = not problem.h.any()  # priors say what a share would
    full = Form(two_rates=True, share=may_share, sources=sources)
    if may_share and (start := _with_larger_group(problem)):
        fit = contend(Form(share=True, sources=sources), start)
        contend(full, fit.noise, fit.draws)
    contend(full, _with_two_rates(problem))
    return best


def _with_larger_group(problem: Problem) -> Noise | None:
    """From the verdicts' moments, if a larger group can explain them.

    With the bias b = 1 - 2p and the mean sign m, a verdict has the mean b m², and the product of
    two that share an item has the mean b² m².
    """
    i, j, y = problem.unweighted.edges
    ends, signs = np.append(i, j), np.tile(np.sign(y), 2)
    if not len(signs) or (mean := signs.mean()) <= 0:
        return None
    degrees, sums = np.bincount(ends).astype(float), np.bincount(ends, signs)
    product = (sums @ sums - degrees.sum()) / max(degrees @ (degrees - 1), 1)
    bias = min(max(product / mean, mean), _MOST_BIAS)
    beta = float(np.arctanh(bias)) / problem.data.sizes.mean
    mean_sign = min(np.sqrt(mean / bias), _MOST_BIAS)
    return Noise(beta, beta, float(np.arctanh(mean_sign)))


def _with_two_rates(problem: Problem) -> Noise:
    """Rates that give the verdicts their mean, if the groups are of one size."""
    mean = float(np.clip(problem.verdicts.signs.mean(), -_MOST_BIAS, _MOST_BIAS))
    bias, unit = _FIRST_BIAS * (1 - abs(mean)), problem.data.sizes.mean
    return Noise(float(np.arctanh(bias + mean)) / unit, float(np.arctanh(bias - mean)) / unit)


def _held_out(verdicts: Verdicts, fit: Fit) -> tuple[Array, Array, Array]:
    """The log odds of "same" without each verdict, and its chance if so and if not."""
    if_same, if_different = fit.noise.log_likelihoods(verdicts)
    same = np.clip((1 + fit.products) / 2, _SURE, 1 - _SURE)
    log_odds = logit(same) - (if_same - if_different)
    return log_odds, np.exp(if_same), np.exp(if_different)


def _log_chances(log_odds: Array, if_same: Array, if_different: Array) -> Array:
    return np.log(if_different + expit(log_odds) * (if_same - if_different) + _SURE)


def _predictions(verdicts: Verdicts, fit: Fit) -> Array:
    """The log chance of each verdict, given the others."""
    return _log_chances(*_held_out(verdicts, fit))


def _leaning_predictions(verdicts: Verdicts, fit: Fit) -> Array:
    """As `_predictions`, with the prior log odds of "same" on an edge that make them best."""
    log_odds, *chances = _held_out(verdicts, fit)

    def loss(lean: float) -> float:
        return -float(_log_chances(log_odds + lean, *chances).sum())

    bounds = -_MOST_LEAN, _MOST_LEAN
    lean = minimize_scalar(loss, bounds=bounds, options={"xatol": _LEAN_PRECISION}).x
    return _log_chances(log_odds + lean, *chances)


def _beats(predictions: Array, others: Array) -> bool:
    gains = predictions - others
    return gains.sum() > max(_STANDARD_ERRORS * np.sqrt(gains @ gains), CLEAR / 2)


def oriented(problem: Problem, fit: Fit, count: int) -> list[Noise]:
    """From a fit that ignored the known signs: models with either group as +1, by its odds."""
    known = np.flatnonzero(problem.pinned)
    agreeing = fit.draws.means()[known] * problem.pinned[known]
    chance = expit(2 * np.arctanh(agreeing * (1 - 1 / fit.draws.size)).sum())
    kept = round(count * chance)
    mirrored = replace(fit.noise, field=-fit.noise.field)
    if kept in (0, count):
        return [fit.noise if kept else mirrored]
    return [fit.noise] * kept + [mirrored] * (count - kept)


def size_exponent(problem: Problem, draws: Draws) -> float:
    """The power of the sizes that the log odds follow, if the draws clearly reject 1.

    Ratings show it: a 10 is surer than a 1, but far from ten times as sure.
    """
    stride = max(len(problem.verdicts.y) // _EXPONENT_VERDICTS, 1)
    i, j, y = (column[::stride] for column in problem.verdicts[:3])
    right = np.sign(y) * draws.products(i, j)

    def likelihood(exponent: float) -> float:
        sizes = (np.abs(y) / problem.data.sizes.mean) ** exponent
        beta = increasing_root(lambda b: sizes @ (np.tanh(b * sizes) - right), _LARGEST_SLOPE)
        return float(beta * sizes @ right - np.logaddexp(beta * sizes, -beta * sizes).sum())

    gains = {exponent: likelihood(exponent) for exponent in _EXPONENTS}
    best = max(gains, key=gains.__getitem__)
    return best if gains[best] > gains[1.0] + CLEAR else 1.0
