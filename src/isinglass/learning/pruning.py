"""One pass of backward elimination: removing edges that do too little, the weakest first.

When an edge goes, the other coefficients of its two regressions take over what they can. Their
Hessians say how, and the data then says how much the deviance has risen. A z score would not do:
it is small where a coupling is so strong that the data hardly bounds it (Hauck and Donner 1977).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..core.arguments import Array
from .network import Network
from .pseudolikelihood import PseudoLikelihood, Regression
from .table import Table

_PLAINLY = 10  # times an edge's cost, which a few chance coincidences of rare events seldom reach


def survivors(table: Table, network: Network, costs: Array) -> Array:
    """For each edge of a fitted network, whether it lowers the deviance by at least its cost."""
    loss, prior = PseudoLikelihood(table, network), network.prior_precision

    def start(spin: int, regression: Regression) -> _Spin:
        return _Spin(loss, spin, regression, network.values[regression.slots], prior)

    spins = loss.each_regression(network.values, start)
    by_predictor = np.concatenate([spin.squared_z() for spin in spins])
    worth = by_predictor[loss.edge_places].mean(axis=1) / costs  # only the doubtful edges are tried
    is_kept = np.ones(len(costs), bool)
    for edge in np.argsort(worth)[: np.count_nonzero(worth < 1)]:
        ends = [spins[loss.spins[place]] for place in loss.edge_places[edge]]
        removals = [end.without(network.n + edge) for end in ends]
        # The sum of two regressions' losses changes as one deviance does.
        if sum(removal.rise for removal in removals) < costs[edge]:
            is_kept[edge] = False
            for end, removal in zip(ends, removals, strict=True):
                end.accept(removal)
    return _reconnected(table, network, is_kept, costs)


def _reconnected(table: Table, network: Network, is_kept: Array, costs: Array) -> Array:
    """Spins that are plainly correlated keep their edge, if no path would be left between them.

    A spin with a twin is predicted without any other edge, so the regressions see no use in one.
    """
    (i, j), n = network.ends, network.n
    means, products = np.split(table.moments(i, j), [n])
    variances = (1 - means[i] ** 2) * (1 - means[j] ** 2)
    squared_z = table.rows * (products - means[i] * means[j]) ** 2 / variances
    _, component = connected_components(network.matrix(is_kept * 1.0), directed=False)
    return is_kept | ((component[i] != component[j]) & (squared_z > _PLAINLY * costs))


class _Removal(NamedTuple):
    place: int
    coefficients: Array
    rise: float


class _Spin:
    """One spin's regression, as its edges are removed."""

    def __init__(
        self,
        loss: PseudoLikelihood,
        spin: int,
        regression: Regression,
        coefficients: Array,
        prior_precision: Array,
    ) -> None:
        self._loss, self._spin, self._slots = loss, spin, regression.slots
        self._coefficients, self._prior = coefficients, prior_precision[self._slots]
        self._covariance = regression.covariance(prior_precision)
        # Shared couplings are not at this regression's own optimum. Its neighbours pull them away.
        self._pull = regression.gradient() + self._prior * coefficients
        self._objective = regression.terms.loss + self._other_terms(coefficients)

    def _other_terms(self, coefficients: Array) -> float:
        """The objective without the loss: the prior, and the neighbours' pull."""
        return float(coefficients @ (self._prior * coefficients / 2 - self._pull))

    def squared_z(self) -> Array:
        return self._coefficients**2 / self._covariance.diagonal()

    def without(self, slot: int) -> _Removal:
        """Set one coefficient to zero, and move the others as their covariance says."""
        place = int(np.argmax(self._slots == slot))
        column = self._covariance[place]
        moved = self._coefficients - column * (self._coefficients[place] / column[place])
        objective = self._loss.regression(self._spin, moved).terms.loss + self._other_terms(moved)
        return _Removal(place, moved, objective - self._objective)

    def accept(self, removal: _Removal) -> None:
        column = self._covariance[removal.place]
        self._covariance = self._covariance - np.outer(column, column / column[removal.place])
        self._coefficients = removal.coefficients
        self._objective += removal.rise
