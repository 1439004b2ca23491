"""Thermal averages over one ensemble of weighted states, each with its standard error.

Errors come from the differences between runs. Each also allows for a rare state that no run met,
so that a frozen model's error is not zero. That of a function of several averages, such as a Binder
ratio, is the error of its linear expansion.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..chains import rows, sums
from ..core import weights
from ..core.arguments import Array, real_array
from ..core.errors import InputError
from ..core.execution import checkpoint
from . import overlaps
from .ensembles import Ensemble

Measurement: TypeAlias = Callable[[Array], ArrayLike]

_SPINS_AT_ONCE = 2**21  # that a user's function is given
_TINY = 1e-300  # keeps a quotient finite
_ROUNDING = 1e-12


class Average(NamedTuple):
    value: Array
    error: Array

    def scaled(self, factor: float) -> "Average":
        return Average(factor * self.value, factor * self.error)


class Averager:
    """Every array of values here is ``[run, state]``, or ``[pair of runs, state]``."""

    def __init__(self, ensemble: Ensemble, n: int, beta: float) -> None:
        self._ensemble, self._n, self._beta = ensemble, n, beta
        self._runs, self._pairs = ensemble.run_weights, ensemble.pair_weights
        draws = ensemble.packed.shape[1] * weights.effective_runs(self._pairs)
        self._unseen = weights.UNSEEN / draws

    def _mean(self, values: Array, shares: Array, rare: ArrayLike = 1.0) -> Average:
        """``rare`` is how far from the mean a state that was not met would lie."""
        by_run = values.mean(axis=1)
        value, error = weights.weighted_mean(by_run.reshape(len(by_run), -1), shares)
        shape = by_run.shape[1:]
        floor = np.multiply(rare, self._unseen)
        return Average(value.reshape(shape), np.hypot(error.reshape(shape), floor))

    def _moment(self, values: Array, shares: Array) -> Average:
        """For powers of a quantity that may be tiny in every state."""
        return self._mean(values, shares, values.mean())

    def _binder(self, values: Array, shares: Array) -> Average:
        second, fourth = (self._moment(values**power, shares).value for power in (2, 4))
        squared = max(second**2, _TINY)
        linear = (values**4 - 2 * fourth / squared * second * values**2) / squared / 2
        return Average(overlaps.binder_ratio(second, fourth), self._mean(linear, shares).error)

    def energy(self, scale: float) -> dict[str, Average]:
        """Without the model's offset."""
        energies, scaled_beta = self._ensemble.energies / scale, self._beta * scale
        # A state that is too rare to be met lies about this far above the others, times beta.
        gap = -math.log(min(self._unseen, 0.5))
        rare = gap / max(scaled_beta, gap) if self._beta else 0.0
        mean = self._mean(energies, self._runs, rare)
        squares = (scaled_beta * (energies - mean.value)) ** 2
        return {
            "energy": mean.scaled(scale),
            "heat_capacity": self._mean(squares, self._runs, min(gap, scaled_beta) ** 2),
        }

    def magnetisation(self) -> dict[str, Average]:
        n, runs = self._n, self._runs
        m = rows.magnetisation(self._ensemble.packed, n) * bool(n)
        mean = self._mean(m, runs)
        squares = (m - mean.value) ** 2
        one_flip = (2 / max(n, 1)) ** 2
        variance = self._mean(squares, runs, max(squares.mean(), one_flip))
        return {
            "magnetisation": mean,
            "abs_magnetisation": self._mean(np.abs(m), runs),
            "magnetisation2": self._mean(m**2, runs, max(np.mean(m**2), one_flip)),
            "susceptibility": variance.scaled(self._beta * n),
            "magnetisation_binder": self._binder(m, runs),
        }

    def overlap(self, meter: overlaps.OverlapMeter, edges: Array) -> dict[str, Average]:
        q, links, wave_power = self._overlaps(meter)
        pairs = self._pairs
        second = self._moment(q**2, pairs)
        found = {
            "overlap": self._mean(q, pairs),
            "overlap2": second,
            "overlap4": self._moment(q**4, pairs),
            "binder": self._binder(q, pairs),
            "link_overlap": self._mean(links, pairs),
            "glass_susceptibility": second.scaled(self._n),
            "overlap_histogram": self._mean(overlaps.histograms(q, edges)[:, None], pairs),
        }
        if meter.side and wave_power is not None:
            found["wave_power"] = self._moment(wave_power, pairs)
            found["correlation_length"] = self._correlation_length(q**2, wave_power, meter.side)
        return found

    def _overlaps(self, meter: overlaps.OverlapMeter) -> overlaps.Overlaps:
        packed = self._ensemble.packed
        agreeing = ~(packed[:-1:2] ^ packed[1::2])
        n_pairs, per_pair, n_words = agreeing.shape
        flat = agreeing.reshape(n_pairs * per_pair, n_words)

        def by_pair(values: Array) -> Array:
            return values.ravel()[: len(flat)].reshape(n_pairs, per_pair)

        q, links, wave_power = meter.measure(sums.in_blocks(flat))
        wave_power = None if wave_power is None else by_pair(wave_power)
        return overlaps.Overlaps(by_pair(q), by_pair(links), wave_power)

    def _correlation_length(self, squares: Array, wave_power: Array, side: int) -> Average:
        """The root is steep near zero, so the error is taken from an interval of two errors."""
        second, power = (self._moment(each, self._pairs).value for each in (squares, wave_power))
        one_flip = (2 / self._n) ** 2  # the power that one reversed spin gives each wave
        if wave_power.max() < one_flip * _ROUNDING:  # all states are alike, up to their sign
            return Average(np.array(np.inf), np.array(np.inf))
        ratio = second / power
        linear = (squares - ratio * wave_power) / power
        error = self._mean(linear, self._pairs, ratio * one_flip / power).error
        low, value, high = overlaps.correlation_length(ratio + error * np.array([-2, 0, 2]), side)
        return Average(value, max(value - low, high - value) / 2)

    def measured(self, measure: Mapping[str, Measurement]) -> dict[str, Average]:
        """The averages of the user's functions."""
        packed = self._ensemble.packed
        n_runs, per_run, n_words = packed.shape
        flat = packed.reshape(n_runs * per_run, n_words)
        step = max(1, _SPINS_AT_ONCE // max(self._n, 1))
        found = {}
        for name, function in measure.items():
            pieces = []
            for start in range(0, len(flat), step):
                spins = rows.unpack(flat[start : start + step], self._n)
                pieces.append(evaluated(name, function, spins))
                checkpoint()
            values = real_array(np.concatenate(pieces), f"the value of measure[{name!r}] at state ")
            # Without two different values, nothing tells the scale but their own size.
            rare = np.ptp(values) or np.abs(values).max() or 1.0
            by_run = values.reshape(n_runs, per_run, *values.shape[1:])
            found[name] = self._mean(by_run, self._runs, rare)
        return found


def evaluated(name: str, function: Measurement, spins: Array) -> Array:
    """A function's values. It gets wide integers, in which no sum over the spins overflows."""
    values = np.asarray(function(spins.astype(np.int64)))
    if values.shape[:1] != spins.shape[:1] or values.dtype.kind not in "biuf" or not values.size:
        raise InputError(
            f"measure[{name!r}] was given spins of shape {spins.shape}, and returned shape "
            f"{values.shape} and type {values.dtype}; it must return a real number for each row"
        )
    return values
