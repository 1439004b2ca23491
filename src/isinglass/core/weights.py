"""Importance weights, kept as logs: resampling, and errors from independent weighted runs."""

import math

import numpy as np

from .arguments import Array

UNSEEN = 2  # over the number of draws: how far a state that none has met may move a mean of ±1
_COVERAGE = 0.9772498680518208  # the normal distribution function at two standard errors
_RELIABLE_RUNS = 100  # the effective number from which that number is itself well measured
_LOG_NORMAL_MARGIN = 1.2  # weights are only roughly log-normal, so err towards more variance
_LEAST_RUNS_FOR_CONTROLS = 32  # with fewer, the regression adds more noise than it removes
_LEAST_CORRECTED_MEAN = 0.1  # of weights whose plain mean is 1; it keeps the log finite


def log_mean_exp(log_weights: Array, axis: int = -1) -> Array:
    top = log_weights.max(axis=axis, keepdims=True)
    return np.log(np.exp(log_weights - top).mean(axis=axis)) + top.squeeze(axis)


def normalised(log_weights: Array, axis: int = -1) -> Array:
    weights = np.exp(log_weights - log_weights.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def offspring(weights: Array, total: int, rng: np.random.Generator) -> Array:
    """Systematic resampling along the last axis: whole numbers with mean ``total * weights``."""
    cumulative = weights.cumsum(axis=-1)
    shift = rng.random((*weights.shape[:-1], 1))
    reached = np.minimum(total * (cumulative / cumulative[..., -1:]) + shift, total)
    return np.diff(reached.astype(np.int64), axis=-1, prepend=0)


def resampled(weights: Array, rng: np.random.Generator) -> Array:
    """Each member's parent, as a flat index, after resampling each population on the last axis."""
    counts = offspring(weights, weights.shape[-1], rng)
    return np.arange(weights.size).repeat(counts.ravel())


def student_factor(runs: float) -> float:
    """Student's t over the normal quantile. With it, two standard errors cover 95%."""
    from scipy.special import stdtrit

    return float(stdtrit(max(runs - 1, 1), _COVERAGE)) / 2


def effective_runs(weights: Array) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def generous_log_mean(log_weights: Array) -> float:
    """The log of the mean weight, or what log-normal weights would have if that is more.

    A sample of noisy weights tends to fall short by half the variance of their logs.
    """
    if_log_normal = log_weights.mean() + log_weights.var() / 2
    return float(max(log_mean_exp(log_weights), if_log_normal))


def log_weight_variance(log_weights: Array) -> float:
    """The variance of log weights, or that of log-normal ones with the same effective size.

    The second ignores runs of no weight, as it should, but it cannot show how bad things are when
    only a few runs count.
    """
    variance = float(np.var(log_weights, ddof=1))
    effective = effective_runs(normalised(log_weights))
    if effective < _RELIABLE_RUNS:
        return variance
    return min(variance, _LOG_NORMAL_MARGIN * math.log(len(log_weights) / effective))


def weighted_mean(values: Array, weights: Array) -> tuple[Array, Array]:
    """The mean over independent runs (the first axis), whose weights add up to 1, and its error."""
    mean = weights @ values
    runs = effective_runs(weights)
    if round(runs) < 2:
        return mean, np.full(np.shape(mean), np.inf)
    variance = weights**2 @ (values - mean) ** 2 * runs / (runs - 1)
    return mean, np.sqrt(variance) * student_factor(runs)


def plain_mean(values: Array) -> tuple[float, float]:
    """The mean of one number from each of several independent runs, and its error."""
    mean, error = weighted_mean(values, np.full(len(values), 1 / len(values)))
    return float(mean), float(error)


def log_of_mean(log_values: Array, controls: Array | None = None) -> tuple[float, float]:
    """The log of the mean of independent unbiased estimates, given as logs, and its error.

    ``controls`` has a column for each control variate: a variable of known mean zero, whose noise
    is to be taken out.
    """
    runs = len(log_values)
    value = float(log_mean_exp(log_values))
    variance = log_weight_variance(log_values)
    ratios = runs * normalised(log_values)
    is_regular = variance <= 1 and runs >= _LEAST_RUNS_FOR_CONTROLS
    if controls is not None and is_regular and controls.std(axis=0).all():
        mean, error = _regression_mean(ratios, controls)
        return value + math.log(mean), error / mean
    error = math.sqrt(np.var(ratios, ddof=1) / runs) * student_factor(effective_runs(ratios))
    # The ratios' own variance saturates once one of them dominates; that of their logs does not.
    return value, max(error, math.sqrt(max(variance, 0) / runs))


def controlled(values: Array, controls: Array) -> Array:
    """Independent values, less the noise that each one's row of control variates explains.

    Each value's coefficients are fitted to all the others, so its mean stays exactly as it was.
    """
    scaled = controls / np.maximum(controls.std(axis=0), np.finfo(float).tiny)
    design = np.column_stack([np.ones(len(values)), scaled])
    inverse = np.linalg.pinv(design)
    coefficients = inverse @ values
    leverage = np.einsum("ij,ji->i", design, inverse)
    left_out = coefficients[:, None] - inverse * (values - design @ coefficients) / (1 - leverage)
    return values - np.einsum("ij,ji->i", scaled, left_out[1:])


def _regression_mean(values: Array, controls: Array) -> tuple[float, float]:
    """The intercept of a regression on the controls, with the jackknife's correction and error."""
    design = np.column_stack([np.ones(len(values)), controls / controls.std(axis=0)])
    inverse = np.linalg.pinv(design)
    coefficients = inverse @ values
    leverage = np.einsum("ij,ji->i", design, inverse)
    # What each run's absence would change, in closed form.
    influence = inverse[0] * (values - design @ coefficients) / (1 - leverage)
    mean = max(coefficients[0] + influence.sum(), _LEAST_CORRECTED_MEAN)
    # The residuals have heavy tails, so count only half of the runs as degrees of freedom.
    return mean, float(np.linalg.norm(influence)) * student_factor(len(values) / 2)
