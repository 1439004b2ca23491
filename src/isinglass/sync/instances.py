"""Lattices with known hidden signs, and the score of an estimate (El Alaoui, section 1)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Array, Seed, count, generator, real, spin_array
from ..core.errors import InputError
from ..core.grids import axis_edges, grid_shape
from .comparisons import Comparisons
from .side import SideInformation


def planted(
    shape: int | Sequence[int],
    p: float,
    *,
    periodic: bool = False,
    truth: ArrayLike | None = None,
    eta: float = 0.0,
    reach: int | None = None,
    rng: Seed = None,
) -> tuple[Comparisons, Array]:
    """Comparisons on a lattice, and the hidden signs that they come from.

    Parameters
    ----------
    shape : int or sequence of int
        The lattice's sides.
    p : float
        The chance that each comparison is wrong.
    periodic : bool
        Whether the lattice wraps round.
    truth : array, optional
        The hidden signs, in the lattice's shape or as a vector; random by default.
    eta, reach : optional
        The strength and range of the paper's side information. `Multiscale` uses a reach of up to
        twice its block.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    Comparisons, ndarray

    Examples
    --------
    >>> planted((4, 5), 0.1, rng=0)[0]
    Comparisons(shape=(4, 5), comparisons=31)
    """
    shape, random = grid_shape(shape), generator(rng)[0]
    if not 0 <= real(p, "p") <= 0.5:
        raise InputError(f"p is {p}; it must lie from 0 to 0.5")
    if truth is None:
        truth = random.choice(np.array([-1, 1], np.int8), shape)
    if np.ndim(truth) > 1 and np.shape(truth) != shape:
        raise InputError(f"the truth has shape {np.shape(truth)} and the lattice {shape}")
    signs = spin_array(np.ravel(truth), int(np.prod(shape)), "truth")
    ends = [axis_edges(shape, axis, periodic) for axis in range(len(shape))]
    ys = [np.where(random.random(u.shape) < p, -1, 1) * signs[u] * signs[v] for u, v in ends]
    signs, side = signs.reshape(shape), None
    if eta:
        seed = int(random.integers(2**63))
        side = SideInformation.simulated(signs, eta, count(reach, "reach"), seed)
    return Comparisons.from_lattice(ys, periodic=periodic, side=side), signs


def score(signs: ArrayLike, truth: ArrayLike) -> float:
    """R: the square of the mean product of estimate and truth, which a global flip leaves alone.

    Parameters
    ----------
    signs, truth : array
        The estimate and the hidden signs, as ±1 and of one shape.

    Returns
    -------
    float
        From 0 for a guess to 1; the share of the signs that are right is ``(1 + sqrt(R)) / 2``.

    Examples
    --------
    >>> score([1, 1, 1, -1], [-1, -1, -1, -1])
    0.25
    """
    if np.shape(signs) != np.shape(truth):
        raise InputError(f"the signs have shape {np.shape(signs)} and the truth {np.shape(truth)}")
    hidden = spin_array(np.ravel(truth), np.size(truth), "truth")
    products = np.multiply(np.ravel(signs), hidden, dtype=float)
    return float(products.mean() ** 2)
