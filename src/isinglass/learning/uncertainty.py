"""The standard errors of a pseudo-likelihood estimate.

Each spin's regression has a covariance, the inverse of its Hessian. A coupling is close to the mean
of what its two regressions would each say, weighted by their precisions. Its variance follows from
theirs and from their correlation, so no matrix over all pairs of edges is needed.

The Hessian understates the variance of a regression with many coefficients for its rows, so each
variance is corrected for the degrees of freedom that they use up, as in a linear regression.
"""

from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from .missing import Imputation
from .network import Network
from .pseudolikelihood import PseudoLikelihood, Regression

# If the data would take a coupling to infinity, the prior holds it back by nearly 1/2 in a Newton
# step; otherwise by its size times its variance, which is far less.
_HELD_BACK = 0.25
# Batches of rows, over which two regressions are correlated; and their sums over all parameters.
_LEAST_BATCHES, _MOST_BATCHES, _MOST_SUMS = 16, 512, 2**22


class Estimate(NamedTuple):
    """``variances`` has those of the fields h, and then those of the couplings."""

    network: Network
    variances: Array
    is_unbounded: Array
    """For each edge, whether only the prior keeps its coupling finite."""
    gap_inflation: Array
    """For each edge, the factor by which missing entries have raised its variance."""


class _Regressions(NamedTuple):
    """What the regressions say on their own, with an entry for each predictor of each."""

    variances: Array
    """In the place of a regression's constant stands the variance of its field h."""
    held_back: Array
    """How far the prior keeps the coefficient from where the data alone would take it."""
    influences: Array
    """How far each batch of rows moves the coefficient."""


def with_errors(imputation: Imputation, network: Network, scatter: Array, fits: int) -> Estimate:
    """``scatter`` is the variance of the parameters over so many ``fits`` to imputed data."""
    loss = PseudoLikelihood(imputation.table, network)
    own = _regressions(loss, network)
    of_fields = own.variances[loss.bounds[1:] - 1]
    variances = np.append(of_fields, _coupling_variances(own, *loss.edge_places.T))
    # No variance is raised above the prior's.
    most_inflation = np.maximum(1 / (network.prior_precision * variances), 1)
    for_gaps = np.ones(len(variances))
    if imputation.is_needed:
        for_gaps = imputation.inflation(network, scatter / variances, fits)
        for_gaps = np.minimum(for_gaps, most_inflation)
    for_freedom = _small_sample_factors(imputation.table.rows, loss.sizes, network)
    inflation = np.minimum(for_gaps * for_freedom, most_inflation)
    is_unbounded = np.abs(own.held_back[loss.edge_places]).max(axis=1) > _HELD_BACK
    return Estimate(network, variances * inflation, is_unbounded, for_gaps[network.n :])


def _small_sample_factors(rows: int, n_coefficients: Array, network: Network) -> Array:
    """The rows over the degrees of freedom that are left, for each field and then each coupling."""
    by_spin = rows / np.maximum(rows - n_coefficients, 1)
    i, j = network.ends
    return np.append(by_spin, (by_spin[i] + by_spin[j]) / 2)


def _regressions(loss: PseudoLikelihood, network: Network) -> _Regressions:
    prior, size = network.prior_precision, len(loss.slots)
    uncentring = np.append(-network.centres, 1)  # h is the sum of these times the parameters
    batches = int(np.clip(_MOST_SUMS // size, _LEAST_BATCHES, _MOST_BATCHES))
    # Arbitrary signs keep sorted rows from adding up, and the root gives a count its true variance.
    factors = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), loss.table.rows)
    if loss.table.counts is not None:
        factors /= np.sqrt(loss.table.counts)
    found = _Regressions(np.empty(size), np.empty(size), np.zeros((size, batches), np.float32))

    def examine(spin: int, regression: Regression) -> None:
        own, covariance = loss.stretch(spin), regression.covariance(prior)
        weights = uncentring[loss.columns[own]]
        found.variances[own] = *covariance.diagonal()[:-1], weights @ covariance @ weights
        prior_gradient = prior[regression.slots] * network.values[regression.slots]
        found.held_back[own] = covariance @ prior_gradient
        found.influences[own] = covariance @ _batch_scores(regression, factors, batches)

    loss.each_regression(network.values, examine)
    return found


def _batch_scores(regression: Regression, factors: Array, batches: int) -> Array:
    """The gradient's sum over each batch, with a factor for each row."""
    scores = regression.predictors * (regression.terms.slopes * factors)
    padded = np.pad(scores, [(0, 0), (0, -scores.shape[1] % batches)])
    return padded.reshape(len(scores), -1, batches).sum(axis=1)


def _coupling_variances(own: _Regressions, first: Array, second: Array) -> Array:
    """Those of the weighted means of the coefficients at the places ``first`` and ``second``."""
    correlations = np.vecdot(_unit_rows(own.influences[first]), _unit_rows(own.influences[second]))
    a, b = own.variances[first], own.variances[second]
    if_independent = a * b / (a + b)
    return if_independent * (1 + 2 * correlations.clip(0, 1) * np.sqrt(a * b) / (a + b))


def _unit_rows(matrix: Array) -> Array:
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix / np.maximum(norms, np.finfo(np.float32).tiny)
