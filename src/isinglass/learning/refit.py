"""The fit without a penalty on given edges, and its repetition as weak edges are pruned."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.execution import checkpoint, current_job
from . import newton
from .missing import Imputation
from .network import Network
from .pruning import survivors
from .pseudolikelihood import PseudoLikelihood
from .uncertainty import Estimate, with_errors

_TOLERANCE = 0.01  # of the loss; the last step then leaves under 1% of a standard error
_SETTLING_SHARE = 0.3  # of the fits to imputed data, made first and not used


class Refit(NamedTuple):
    network: Network
    scatter: Array
    """The variance of the fields and couplings over ``fits`` to imputed data."""
    fits: int


def estimate(imputation: Imputation, network: Network) -> Estimate:
    """The `refit`, with its standard errors."""
    return with_errors(imputation, *refit(imputation, network))


def pruned(imputation: Imputation, network: Network, cost: float) -> Estimate:
    """The estimate without the edges that lower the deviance by less than ``cost``.

    A penalty lets false edges in to make up for the shrinking of true ones. After a refit they
    have no work left, and backward elimination removes them.
    """
    while True:
        found = estimate(imputation, network)
        is_kept = survivors(imputation.table, found.network, cost * found.gap_inflation)
        if is_kept.all():
            return found
        network = found.network.on(network.keys[is_kept])


def refit(imputation: Imputation, network: Network) -> Refit:
    """The best values on the network's edges; with gaps, their mean over many imputations."""
    loss, size = PseudoLikelihood(imputation.table, network), len(network.values)
    fits = imputation.fits_needed(network) if imputation.is_needed else 0
    settling = math.ceil(_SETTLING_SHARE * fits)
    current_job().begin("refit", settling + fits)
    values, _ = newton.minimum(loss.expansion, network.values, _TOLERANCE)
    network = network.at(values)
    if not fits:
        return Refit(network, np.zeros(size), 1)
    total, sums, squares = np.zeros((3, size))
    for number in range(-settling, fits):
        imputation.draw(network)
        # A new draw moves each parameter by less than its error, for which one step is enough.
        values, _ = newton.minimum(loss.expansion, network.values, tolerance=size)
        network = network.at(values)
        if number >= 0:
            total += values
            uncentred = np.append(network.fields, network.couplings)
            sums += uncentred
            squares += uncentred**2
        checkpoint(1)
    scatter = np.maximum(squares - sums**2 / fits, 0) / (fits - 1)
    return Refit(network.at(total / fits), scatter, fits)
