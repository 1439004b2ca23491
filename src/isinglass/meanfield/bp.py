"""Belief propagation, with the Bethe free energy (Yedidia, Freeman and Weiss 2005).

Each edge passes a field in both directions, as if the graph were a tree; on a tree that is exact.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..core.arguments import Array, require_memory
from ..core.errors import NotConverged
from ..core.execution import checkpoint
from ..core.model import Ising
from ..core.task import Need
from .approximation import Approximation, FixedPoint, fields

_UNDAMPED = 100  # iterations, on a graph with cycles; damping halves the speed
_STABILITY_STEPS, _STABILITY_SPAN = 20, 6  # the span is a multiple of the short cycles' periods
_BYTES_PER_EDGE = 200  # about a dozen vectors of messages, in both directions
_ROUNDING = 1e-9  # a growth of the noise that does not count
_BELOW_ONE = 1 - 1e-15  # a mean whose field is still finite
_WEAK = 3.5  # beta times a coupling, up to which the plain form of a message is right to 1e-13
_RELATIVE_TOLERANCE = 1e-3  # a large cavity field is known only so much less well


def _log_2cosh(x: Array) -> Array:
    return np.abs(x) + np.log1p(np.exp(-2 * np.abs(x)))


def _message(coupling: Array, field: Array) -> Array:
    """artanh(tanh J tanh h), in a form that neither saturates nor lets a huge J swallow h."""
    small = np.minimum(np.abs(coupling), np.abs(field))
    large = np.maximum(np.abs(coupling), np.abs(field))
    excess = np.log1p(np.exp(-2 * (large + small))) - np.log1p(np.exp(-2 * (large - small)))
    return np.sign(coupling) * np.sign(field) * (small + excess / 2)


def _is_forest(model: Ising) -> bool:
    return model.couplings.n_edges == model.n - model.couplings.components.max() - 1


class Messages:
    """The field that each edge passes on: ``values`` has those from i to j, then those back.

    ``y`` holds beta times the fields, and may have many rows. Messages that are ``rough`` are
    right to about 1e-5, and take a third of the time.
    """

    def __init__(self, model: Ising, beta: float, y: Array, rough: bool = False) -> None:
        self._precision = np.float32 if rough else np.float64
        i, j, self._weights = model.edges
        self._senders = np.append(i, j)
        size = len(self._senders)
        entries = np.ones(size), (np.append(j, i), np.arange(size))
        self._arrivals = sparse.csr_array(entries, (model.n, size))
        self.values = np.zeros((*y.shape[:-1], size))
        self.set_beta(beta, y)

    def set_beta(self, beta: float, y: Array) -> None:
        """Go on at another beta, with its fields, from the same messages."""
        self._y = y
        self.set_couplings(beta * self._weights)

    def set_couplings(self, couplings: Array) -> None:
        """Go on with other couplings, times beta, on the same edges."""
        self._couplings = np.tile(couplings, 2)
        is_weak = np.abs(self._couplings).max(initial=0) <= _WEAK
        self._slopes = np.tanh(self._couplings, dtype=self._precision) if is_weak else None

    def start_from(self, means: Array) -> None:
        fields = np.arctanh(means.clip(-_BELOW_ONE, _BELOW_ONE))
        self.values = _message(self._couplings, fields[self._senders])

    def totals(self) -> Array:
        """The field on each spin."""
        return self._y + (self._arrivals @ self.values.T).T

    def cavities(self) -> Array:
        """The field on each message's sender, without the message that comes back."""
        return self._from_others(self.totals(), self.values)

    def _from_others(self, totals: Array, values: Array) -> Array:
        others, half = totals.take(self._senders, axis=-1), len(self._weights)
        others[..., :half] -= values[..., half:]
        others[..., half:] -= values[..., :half]
        return others

    def change(self, cavities: Array | None = None) -> Array:
        """What one iteration would add to the messages."""
        cavities = self.cavities() if cavities is None else cavities
        if self._slopes is None:
            return _message(self._couplings, cavities) - self.values
        passed = np.tanh(cavities, dtype=self._precision)
        passed *= self._slopes
        if self._precision is np.float32:  # NumPy has vector code for this log, but not for artanh
            return np.log((1 + passed) / (1 - passed)) / 2 - self.values
        return np.arctanh(passed) - self.values

    def edge_products(self) -> Array:
        """The mean product of the spins along each edge."""
        cavities, half = self.cavities(), len(self._weights)
        if self._slopes is None:
            through_others = _message(cavities[..., :half], cavities[..., half:])
            return np.tanh(self._couplings[:half] + through_others)
        means = np.tanh(cavities, dtype=self._precision)
        without_edge, slopes = means[..., :half] * means[..., half:], self._slopes[:half]
        return (slopes + without_edge) / (1 + slopes * without_edge)

    def is_stable(self) -> bool:
        """Damping can settle on a spin glass's paramagnet, where noise in the messages grows."""
        cavities = self.cavities()
        gains = (np.tanh(cavities + self._couplings) - np.tanh(cavities - self._couplings)) ** 2 / 4
        noise, sizes = np.ones_like(gains), []
        for _ in range(_STABILITY_STEPS):
            noise = gains * self._from_others((self._arrivals @ noise.T).T, noise)
            sizes.append(noise.max(initial=0))
        return sizes[-1] <= sizes[-1 - _STABILITY_SPAN] * (1 + _ROUNDING)

    def fixed_point(self, iterations: int) -> FixedPoint:
        """The means, the Bethe log Z and the edges' mean products that the messages stand for."""
        totals, cavities, couplings = self.totals(), self.cavities(), self._couplings
        half = len(self._weights)
        first, second = cavities[..., :half], cavities[..., half:]
        alike = _log_2cosh(first + second) + couplings[:half]
        unlike = _log_2cosh(first - second) - couplings[:half]
        # Each site with its messages as they were normalised, less each edge, seen from both ends.
        passed = (_log_2cosh(cavities + couplings) + _log_2cosh(cavities - couplings)) / 2
        sites = _log_2cosh(totals).sum(axis=-1) + passed.sum(axis=-1)
        log_z = sites - np.logaddexp(alike, unlike).sum(axis=-1)
        return FixedPoint(np.tanh(totals), log_z, iterations, self.edge_products())


def _propagate(
    model: Ising, beta: float, y: Array, start: Array | None, tolerance: float, iterations: int
) -> FixedPoint:
    messages, forest = Messages(model, beta, y), _is_forest(model)
    if start is not None:
        messages.start_from(start)
    most = iterations + model.n if forest else iterations  # a message may have to cross all spins
    for done in range(1, most + 1):
        cavities = messages.cavities()
        change = messages.change(cavities)
        allowed = tolerance * (1 + _RELATIVE_TOLERANCE * np.abs(cavities))
        if (np.abs(change) <= allowed).all():
            break
        messages.values += change if forest or done < _UNDAMPED else change / 2
        checkpoint()
    else:
        raise NotConverged(f"bp has not converged in {iterations} iterations")
    if not forest and not messages.is_stable():
        raise NotConverged("bp's fixed point is unstable at this beta, as in a spin glass")
    return messages.fixed_point(done)


def beliefs(
    model: Ising,
    beta: float,
    y: ArrayLike | None = None,
    *,
    tolerance: float = 1e-11,
    iterations: int = 2000,
) -> FixedPoint:
    """The fixed point of belief propagation.

    Parameters
    ----------
    model : Ising
    beta : float
        The inverse temperature.
    y : array, optional
        Beta times the fields, in place of the model's. Many rows are propagated together.
    tolerance : float
        The largest change of a message at the fixed point.
    iterations : int
        After how many to give up.

    Returns
    -------
    FixedPoint
        The means, the Bethe log Z without the offset, and the mean product along each edge.

    Raises
    ------
    NotConverged
        If the messages do not settle, or settle where they are unstable.

    Examples
    --------
    >>> beliefs(Ising([[0, 1], [1, 0]], [0.5, 0]), 1.0).mean.round(3)
    array([0.462, 0.352])
    """
    return _propagate(model, beta, fields(model, beta, y), None, tolerance, iterations)


@dataclass(frozen=True)
class BeliefPropagation(Approximation):
    """Loopy belief propagation, damped if it is slow to settle. It is exact on a tree.

    Parameters
    ----------
    tolerance : float
        The largest change of a message at the fixed point.
    iterations : int
        After how many to give up.

    Examples
    --------
    >>> pair = Ising([[0, 1], [1, 0]], [0.5, 0])
    >>> ig.marginals(pair, method=BeliefPropagation(tolerance=1e-6)).mean.round(3)
    array([0.462, 0.352])
    """

    tolerance: float = 1e-11
    name: ClassVar[str] = "bp"

    def cost(self, model: Ising, need: Need) -> float:
        require_memory(_BYTES_PER_EDGE * model.couplings.n_edges, "belief propagation")
        return 0.0

    def fixed_point(
        self, model: Ising, beta: float, start: Array | None, tolerance: float
    ) -> FixedPoint:
        start = None if _is_forest(model) else start
        return _propagate(model, beta, beta * model.h, start, tolerance, self.iterations)
