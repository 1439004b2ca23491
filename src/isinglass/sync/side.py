"""The lattice paper's side information: a faint Gaussian look at every pair within a range.

For sites within ``reach`` of each other along every axis, ``Y = sqrt(eta / reach^d) θθ' + noise``
(its equation 1.2, for unordered pairs). That is too much to store for a large lattice, so solvers
see only a look-up.
"""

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


@dataclass(frozen=True, eq=False)
class SideInformation:
    """``look_up(u, v)`` gives Y for vectors of site numbers u < v that are within reach."""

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
        """Measured values for pairs of site numbers. Pairs that are left out tell nothing."""
        n, numbers = math.prod(grid_shape(shape)), real_array(values, "values")
        keys = np.minimum(u, v).astype(np.int64) * n + np.maximum(u, v)
        if keys.shape != numbers.shape or len(np.unique(keys)) != len(keys):
            raise InputError("u, v and values must have one length, and list each pair once")
        order = np.argsort(keys)
        table = np.append(keys[order], n * n), np.append(numbers[order], np.nan)
        return cls(tuple(shape), eta, reach, partial(_stored, n, *table))

    @classmethod
    def simulated(cls, truth: Array, eta: float, reach: int, seed: int) -> Self:
        """Values for these hidden signs, made on demand; a pair always gets the same one."""
        size = math.sqrt(real(eta, "eta", least=0) / count(reach, "reach") ** truth.ndim)
        return cls(truth.shape, eta, reach, partial(_simulated, truth.ravel(), size, seed))

    @property
    def snr(self) -> float:
        return self.eta / self.reach ** len(self.shape)

    def values(self, u: Array, v: Array) -> Array:
        """Y for any pairs of distinct sites; NaN for those out of reach, or not measured."""
        apart = np.subtract(np.unravel_index(u, self.shape), np.unravel_index(v, self.shape))
        near = np.flatnonzero(np.abs(apart).max(axis=0) <= self.reach)
        values = np.full(len(u), np.nan)
        values[near] = self.look_up(np.minimum(u, v)[near], np.maximum(u, v)[near])
        return values

    def everything(self) -> tuple[Array, Array, Array]:
        """All pairs within reach, and their values."""
        reaches = [min(self.reach, side - 1) for side in self.shape]
        pairs = (
            math.prod(
                side * (2 * r + 1) - r * (r + 1)
                for side, r in zip(self.shape, reaches, strict=True)
            )
            / 2
        )
        require_memory(
            150 * pairs,
            "the side information of all pairs (method='multiscale' needs only a block's)",
        )
        sites, parts = np.arange(math.prod(self.shape), dtype=np.int32).reshape(self.shape), []
        for shift in itertools.product(*(range(-r, r + 1) for r in reaches)):
            if shift > (0,) * len(shift):
                u, v = (
                    sites[
                        tuple(
                            slice(max(-k * s, 0), side - max(k * s, 0))
                            for s, side in zip(shift, self.shape, strict=True)
                        )
                    ].ravel()
                    for k in (1, -1)
                )
                parts.append((u, v, np.nan_to_num(self.look_up(u, v))))
                checkpoint()
        none = np.zeros(0, np.int32)
        i, j, values = map(np.concatenate, zip((none, none, np.zeros(0)), *parts, strict=True))
        return i, j, values


def _stored(n: int, keys: Array, values: Array, u: Array, v: Array) -> Array:
    wanted = u.astype(np.int64) * n + v
    places = np.searchsorted(keys, wanted)
    return np.where(keys[places] == wanted, values[places], np.nan)


def pair_noise(seed: int, u: Array, v: Array) -> Array:
    """A standard normal for each pair: SplitMix64 as a counter-based generator."""
    from scipy.special import ndtri

    x = ((u.astype(np.uint64) << 32) + v.astype(np.uint64)) * np.uint64(
        0x9E3779B97F4A7C15
    ) + np.uint64(seed)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = (x ^ (x >> shift)) * np.uint64(factor)
    return ndtri((((x ^ (x >> 31)) >> 12) + 0.5) / 2.0**52)


def _simulated(truth: Array, size: float, seed: int, u: Array, v: Array) -> Array:
    return size * truth[u] * truth[v] + pair_noise(seed, u, v)
