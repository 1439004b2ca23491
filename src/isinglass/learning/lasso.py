"""The choice of edges by an L1 penalty, and of that penalty by the extended BIC.

This is the eLasso of van Borkulo et al. (2014), with one symmetric J in place of two regressions
for each edge. A coupling's penalty is in proportion to the standard deviations of its two spins. So
the penalty is on the scale of a correlation: from the largest in the data on, no edge is left.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arguments import Array, require_memory
from ..core.execution import checkpoint, current_job
from . import newton
from .network import Network, edge_keys
from .pseudolikelihood import PseudoLikelihood
from .table import Table

_GAMMA = 0.25  # the extended BIC's weight on the number of possible edges, as in R's IsingFit
_RATIO = 0.75  # between two penalties of the path; it can be coarse, since pruning follows
_LEAST_PENALTY = 0.05  # in units of a correlation's standard error
_LEAST_NEWCOMERS = 8  # edges that a spin may always try at once; more if it has more already
_SLACK = 1.02  # an edge this close to entering would get a negligible coupling
# The path ends when the criterion has risen so often, or the edges have grown by this factor.
_MOST_RISES, _MOST_GROWTH = 2, 2
_TOLERANCE = 0.02  # of the loss, for each parameter
_BYTES_PER_PAIR = 64  # the gradient in each thread's share of the rows, and its ranks


class Point(NamedTuple):
    """The penalised estimate, without the edges whose couplings are zero."""

    penalty: float
    network: Network
    loss: float


def edge_cost(rows: int, n: int) -> float:
    """What an edge adds to the extended BIC of a graph (Foygel and Drton 2010)."""
    return math.log(rows) + 4 * _GAMMA * math.log(n)


def by_extended_bic(table: Table, start: Network) -> Point:
    """The point of the path with the lowest criterion."""
    cost = edge_cost(table.rows, table.n)
    noticeable = math.sqrt(cost / table.rows)  # above this penalty, real edges may be waiting

    def criterion(point: Point) -> float:
        # Each coupling is in two regressions, so the loss changes as twice a log likelihood does.
        return point.loss + cost * len(point.network.keys)

    points = path(table, start, _LEAST_PENALTY / math.sqrt(table.rows))
    best, rises = next(points), 0
    for point in points:
        if criterion(point) < criterion(best):
            best, rises = point, 0
        elif point.penalty < noticeable:
            rises += 1
            has_grown = len(point.network.keys) > _MOST_GROWTH * len(best.network.keys)
            if rises == _MOST_RISES or has_grown:
                break
    return best


def at_penalty(table: Table, start: Network, penalty: float) -> Point:
    *_, last = path(table, start, penalty)
    return last._replace(penalty=penalty)


def path(table: Table, start: Network, lowest: float) -> Iterator[Point]:
    """Estimates at falling penalties down to ``lowest``, each begun from the one before."""
    require_memory(_BYTES_PER_PAIR * table.n**2, f"the choice of edges among {table.n:,} columns")
    lasso = _Lasso(table, start)
    penalty = max(float(lasso.entry_penalties.max()), lowest)
    current_job().begin("penalty path", math.log(penalty / lowest))
    yield lasso.solve(penalty)
    while penalty > lowest:
        penalty = max(penalty * _RATIO, lowest)
        yield lasso.solve(penalty)
        checkpoint(-math.log(_RATIO))


class _Lasso:
    """Solves on a few edges at a time, and adds those that the gradient on all pairs calls for."""

    def __init__(self, table: Table, start: Network) -> None:
        self._table, self._network = table, start
        self._deviations = np.sqrt(1 - start.centres**2)
        self._loss = 0.0
        self._solve_on(start.keys, 0.0)

    def solve(self, penalty: float) -> Point:
        newcomers = self._newcomers(penalty)
        for _ in range(self._table.n):
            self._solve_on(np.union1d(self._network.keys, newcomers), penalty)
            newcomers = self._newcomers(_SLACK * penalty)
            if not len(newcomers):
                break
        return Point(penalty, self._network, self._loss)

    def _solve_on(self, keys: Array, penalty: float) -> None:
        table, network = self._table, self._network.on(keys)
        i, j = network.ends
        unit = 2 * table.rows * self._deviations
        penalties = np.append(np.zeros(table.n), penalty * unit[i] * self._deviations[j])
        loss = PseudoLikelihood(table, network)
        tolerance = _TOLERANCE * len(penalties)
        values, self._loss = newton.minimum(loss.expansion, network.values, tolerance, penalties)
        is_zero = values[table.n :] == 0
        self._network = network.at(values).on(keys[~is_zero])
        self.entry_penalties = self._entry_penalties(loss.coupling_gradient(values))

    def _entry_penalties(self, gradient: Array) -> Array:
        """For each pair that is no edge, the penalty below which it would become one."""
        deviations = self._deviations
        inverse = np.divide(1, deviations, np.zeros(len(deviations)), where=deviations > 0)
        penalties = np.abs(gradient, out=gradient)
        penalties *= inverse[:, None] / (2 * self._table.rows)
        penalties *= inverse
        np.fill_diagonal(penalties, 0)
        i, j = self._network.ends
        penalties[i, j] = penalties[j, i] = 0
        return penalties

    def _newcomers(self, penalty: float) -> Array:
        """Each spin's strongest candidates; in strongly correlated data, all pairs would be."""
        n = self._table.n
        degrees = np.bincount(np.concatenate(self._network.ends), minlength=n)
        spins, others = np.nonzero(self.entry_penalties > penalty)
        order = np.lexsort((-self.entry_penalties[spins, others], spins))
        ranks = np.arange(len(spins)) - np.searchsorted(spins, spins)  # among one spin's candidates
        allowed = np.maximum(degrees, _LEAST_NEWCOMERS)
        chosen = order[ranks < allowed[spins]]
        return edge_keys(n, spins[chosen], others[chosen])
