"""Confidence that allows for items which are harder to judge than others.

Each item gets a factor on the log odds of all its comparisons; at 0 its verdicts are coin tosses.
The law of that factor is estimated from all items, by nonparametric maximum likelihood (Kiefer and
Wolfowitz 1956). An item's sign is then judged from its neighbours', with its factor summed out.
"""

import numpy as np
from scipy.special import logsumexp

from ...core.arguments import Array
from ...core.execution import checkpoint
from ..draws import signs_of
from ..problem import Problem
from .model import Noise

_FACTORS = 0.0, 0.5, 1.0, 1.5, 2.5  # from coin tosses to all but certain verdicts
_ITERATIONS = 50  # of expectation maximisation, for the factors' law
_SUREST = 0.999  # what a mean of 1 in a few hundred draws counts as


def robust_sureness(problem: Problem, noise: Noise, means: Array) -> Array:
    """For each item, the chance that its mean has the right sign, less that of the wrong one."""
    logs = np.stack([_log_likelihoods(problem, noise, means, factor) for factor in _FACTORS])
    logs += np.outer([1, -1], signs_of(means) * (problem.h + noise.field))
    chances = np.exp(logs - logsumexp(logs, axis=(0, 1)))  # [factor, right or wrong, item]
    by_factor = chances.sum(axis=1)
    law = np.full(len(_FACTORS), 1 / len(_FACTORS))
    for _ in range(_ITERATIONS):
        law = law * (by_factor @ (1 / (law @ by_factor))) / len(means)
        checkpoint()
    right, wrong = np.tensordot(law, chances, 1)
    return np.maximum((right - wrong) / (right + wrong), 0)


def _log_likelihoods(problem: Problem, noise: Noise, means: Array, factor: float) -> Array:
    """Of each item's verdicts, if its mean has the right sign and if it has not."""
    verdicts, n = problem.verdicts, len(means)
    own, other = np.append(verdicts.i, verdicts.j), np.append(verdicts.j, verdicts.i)
    # As in belief propagation, a neighbour is taken without what this comparison has told it.
    sure = _SUREST * means
    slopes = np.tile(np.tanh(noise.couplings(verdicts)), 2)
    message = np.arctanh(slopes * sure[own])
    cavity_mean = np.tanh(np.arctanh(sure[other]) - message)
    alike = (1 + signs_of(means)[own] * cavity_mean) / 2
    scaled = Noise(factor * noise.if_same, factor * noise.if_different)
    if_same, if_different = np.tile(np.exp(scaled.log_likelihoods(verdicts)), 2)
    chances = (same * if_same + (1 - same) * if_different for same in (alike, 1 - alike))
    return np.stack([np.bincount(own, np.log(chance), n) for chance in chances])
