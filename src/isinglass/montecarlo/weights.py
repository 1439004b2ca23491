"""Log weights, resampling, and errors from independent runs."""

import math

import numpy as np

from ..core.arguments import Array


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


def widening(runs: float) -> float:
    """Student's t over the normal quantile at two standard errors, by its series in 1 / df."""
    df = max(runs - 1, 1)
    return 1 + 1.25 / df + 1.54 / df**2 + 1.5 / df**3


def effective_runs(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())


def spread(log_weights: Array) -> float:
    """The variance of log weights, or its equal for log-normal ones if that is safely known.

    The effective number of runs ignores runs of no weight, as it should, but it cannot show how
    bad things are when only a few count.
    """
    variance = float(np.var(log_weights, ddof=1))
    effective = effective_runs(normalised(log_weights))
    return (
        min(variance, 1.2 * math.log(len(log_weights) / effective))
        if effective >= 100
        else variance
    )


def weighted_mean(values: Array, weights: Array) -> tuple[Array, Array]:
    """The mean over independent runs (the first axis), whose weights add up to 1, and its error."""
    mean, runs = weights @ values, effective_runs(weights)
    if runs < 1.5:
        return mean, np.full(np.shape(mean), np.inf)
    variance = weights**2 @ (values - mean) ** 2 * runs / (runs - 1)
    return mean, np.sqrt(variance) * widening(runs)


def log_of_mean(log_values: Array, controls: Array | None = None) -> tuple[float, float]:
    """The log of the mean of independent unbiased estimates, given as logs, and its error.

    ``controls`` has a column for each variable of known mean zero whose noise is to be taken out.
    """
    runs = len(log_values)
    value = float(log_mean_exp(log_values))
    variance = spread(log_values)
    ratios = runs * normalised(log_values)
    if controls is None or variance > 1 or runs < 32 or not controls.std(axis=0).all():
        error = math.sqrt(np.var(ratios, ddof=1) / runs) * widening(effective_runs(ratios))
        # The ratios' own spread saturates once one of them dominates; that of their logs does not.
        return value, max(error, math.sqrt(max(variance, 0) / runs))
    design = np.column_stack([np.ones(runs), controls / controls.std(axis=0)])
    solver = np.linalg.pinv(design)
    fit, leverage = solver @ ratios, np.einsum("ij,ji->i", design, solver)
    # What each run's absence would change: the jackknife, in closed form.
    influence = solver[0] * (ratios - design @ fit) / (1 - leverage)
    mean = max(fit[0] + influence.sum(), 0.1)
    return value + math.log(mean), float(np.linalg.norm(influence)) / mean * widening(runs / 2)
