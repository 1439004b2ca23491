"""The lattice paper's side information: a faint Gaussian look at every pair within a range.

For sites within ``reach`` of each other along every axis, ``Y = sqrt(eta / reach^d) θθ' + noise``
(El Alaoui's equation 1.2, for unordered pairs). That is too much to store for a large lattice, so
solvers see only a look-up.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Array, count, real, real_array, require_memory
from ..core.errors import InputError
from ..core.execution import checkpoint
from ..core.grids import grid_shape

BYTES_PER_PAIR = 150
"""At the peak, while pairs are turned into a model and laid out for the chains."""

# The constants of SplitMix64 (Steele, Lea and Flood 2014).
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = (30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB))
_LAST_SHIFT = 31
_MANTISSA = 52


@dataclass(frozen=True, eq=False)
class SideInformation:
    """Gaussian observations of the pairs of sites within a range. Use `stored` or `simulated`.

    Attributes
    ----------
    shape
        The lattice's.
    eta, reach
        The strength and the range: each pair has the signal-to-noise ratio ``eta / reach^d``.
    look_up
        Gives Y for vectors of site numbers u < v that are within reach.

    Examples
    --------
    >>> ig.sync.planted((8, 8), 0.1, eta=2.0, reach=2, rng=0)[0].side.snr
    0.5
    """

    shape: tuple[int, ...]
    eta: float
    reach: int
    look_up: Callable[[Array, Array], Array]

    def __post_init__(self) -> None:
        real(self.eta, "eta", least=0)
        count(self.reach, "reach")

    @classmethod
    def stored(
        cls,
        shape: tuple[int, ...],
        eta: float,
        reach: int,
        u: ArrayLike,
        v: ArrayLike,
        values: ArrayLike,
    ) -> Self:
        """Measured values. Pairs that are left out, or are out of reach, tell nothing.

        Parameters
        ----------
        shape, eta, reach
            As the attributes.
        u, v, values : vectors
            The site numbers of each pair, and its Y.

        Raises
        ------
        InputError
            If the lengths differ, a site is not in the lattice, or a pair comes twice.

        Examples
        --------
        >>> SideInformation.stored((3, 3), 2.0, 2, [0], [8], [0.7]).snr
        0.5
        """
        n, numbers = math.prod(grid_shape(shape)), real_array(values, "values")
        first, second = _site_numbers(u, n, "u"), _site_numbers(v, n, "v")
        if numbers.ndim != 1 or not first.shape == second.shape == numbers.shape:
            raise InputError("u, v and values must be vectors of one length")
        keys = np.minimum(first, second) * n + np.maximum(first, second)
        if len(np.unique(keys)) != len(keys):
            raise InputError("u and v must list each pair once")
        order = np.argsort(keys)
        # A last key, above all others, gives every search a place to end.
        table = np.append(keys[order], n * n), np.append(numbers[order], np.nan)
        return cls(tuple(shape), eta, reach, partial(_stored, n, *table))

    @classmethod
    def simulated(cls, truth: Array, eta: float, reach: int, seed: int) -> Self:
        """Values that are made on demand; a pair always gets the same one.

        Parameters
        ----------
        truth : ndarray
            The hidden signs, in the lattice's shape.
        eta, reach
            As the attributes.
        seed : int
            Fixes the noise.
        """
        signal = math.sqrt(real(eta, "eta", least=0) / count(reach, "reach") ** truth.ndim)
        return cls(truth.shape, eta, reach, partial(_simulated, truth.ravel(), signal, seed))

    @property
    def snr(self) -> float:
        """The signal-to-noise ratio of one pair."""
        return self.eta / self.reach ** len(self.shape)

    def values(self, u: Array, v: Array) -> Array:
        """Y for any pairs of distinct sites; NaN for those out of reach, or not measured."""
        apart = np.subtract(np.unravel_index(u, self.shape), np.unravel_index(v, self.shape))
        near = np.flatnonzero(np.abs(apart).max(axis=0) <= self.reach)
        values = np.full(len(u), np.nan)
        values[near] = self.look_up(np.minimum(u, v)[near], np.maximum(u, v)[near])
        return values

    def everything(self) -> tuple[Array, Array, Array]:
        """All pairs within reach, and their values, with 0 for those that were not measured."""
        reaches = [min(self.reach, side - 1) for side in self.shape]
        along_axes = (
            side * (2 * reach + 1) - reach * (reach + 1)
            for side, reach in zip(self.shape, reaches, strict=True)
        )
        what = "the side information of all pairs (method='multiscale' needs only a block's)"
        require_memory(BYTES_PER_PAIR * math.prod(along_axes) / 2, what)
        sites = np.arange(math.prod(self.shape), dtype=np.int32).reshape(self.shape)
        columns = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))]
        for shift in itertools.product(*(range(-reach, reach + 1) for reach in reaches)):
            if shift > (0,) * len(shift):
                u = _with_room(sites, np.array(shift))
                v = _with_room(sites, -np.array(shift))
                columns.append((u, v, np.nan_to_num(self.look_up(u, v))))
                checkpoint()
        i, j, values = map(np.concatenate, zip(*columns, strict=True))
        return i, j, values


def _site_numbers(sites: ArrayLike, n: int, name: str) -> Array:
    numbers = real_array(sites, name)
    is_wrong = (numbers < 0) | (numbers >= n) | (numbers != np.rint(numbers))
    if is_wrong.any():
        raise InputError(
            f"{name} holds {numbers[is_wrong][0]:.15g}; the sites are numbered from 0 to {n - 1}"
        )
    return numbers.astype(np.int64)


def _with_room(sites: Array, shift: Array) -> Array:
    """The sites that stay in the lattice when they are shifted."""
    starts, stops = np.maximum(-shift, 0), sites.shape - np.maximum(shift, 0)
    return sites[tuple(map(slice, starts, stops))].ravel()


def _stored(n: int, keys: Array, values: Array, u: Array, v: Array) -> Array:
    wanted = u.astype(np.int64) * n + v
    places = np.searchsorted(keys, wanted)
    return np.where(keys[places] == wanted, values[places], np.nan)


def pair_noise(seed: int, u: Array, v: Array) -> Array:
    """A standard normal for each pair: SplitMix64 as a counter-based generator."""
    from scipy.special import ndtri

    counter = (u.astype(np.uint64) << 32) + v.astype(np.uint64)
    bits = counter * _INCREMENT + np.uint64(seed)
    for shift, factor in _ROUNDS:
        bits = (bits ^ (bits >> shift)) * factor
    bits ^= bits >> _LAST_SHIFT
    uniform = ((bits >> (64 - _MANTISSA)) + 0.5) / 2.0**_MANTISSA
    return ndtri(uniform)


def _simulated(truth: Array, signal: float, seed: int, u: Array, v: Array) -> Array:
    return signal * truth[u] * truth[v] + pair_noise(seed, u, v)
