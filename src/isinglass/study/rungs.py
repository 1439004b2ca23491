"""The temperatures of a ladder that serves every instance of one size.

The ladder holds the betas that were asked for. It starts no colder than where the Bethe
approximation orders, which is above any lattice's true transition, so its hottest chains forget
their past quickly. Rungs are added where the thermodynamic length between two is greatest.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from ..chains.ladders import MOST_RUNGS
from ..chains.layout import LANES
from ..core.arguments import Array

_AIMED_SPACING = 1.0  # the gap in beta times the energy's spread; half of the swaps are accepted
_WIDEST_SPACING = 2.5  # where one in thirteen still is
_FREEZING = math.sqrt(3)  # beta times a site's typical field, where the energy's spread has halved


class Statistics(NamedTuple):
    """What the ladder depends on: the size, and the law of the couplings."""

    n: int
    degree: int
    mean: float
    rms: float


def _bethe_beta(law: Statistics) -> float:
    """Where ferromagnetic or glassy order sets in on a tree, if all couplings had one size."""
    branches = max(law.degree - 1, 2)  # a chain never orders, but it does slow down

    def growth(beta: float) -> float:
        bond = math.tanh(beta * law.rms)
        return branches * max(abs(law.mean) / law.rms * bond, bond**2) - 1

    return brentq(growth, 0, 1 / law.rms)


def ladder(law: Statistics, betas: Array) -> Array | None:
    """Rising betas that include the rising ``betas``; None if that takes too many rungs."""
    hot = _bethe_beta(law)
    stops = np.union1d(betas, [hot]) if betas[-1] > hot else betas
    if len(stops) > MOST_RUNGS:
        return None
    # The energy's spread is taken as its value at beta = 0 over 1 + (beta / unit)², which is
    # within a few percent for the cubic ±J glass. Its integral, the length, is an arctangent.
    unit = _FREEZING / (law.rms * math.sqrt(law.degree))
    angles = np.arctan(stops / unit)
    spread = law.rms * math.sqrt(law.n * law.degree / 2)
    needs_swaps = stops[1:] > hot
    lengths = spread * unit * np.diff(angles) * needs_swaps
    if not lengths.any():
        return stops
    needed = min(1 + np.ceil(lengths / _AIMED_SPACING).clip(1).sum(), MOST_RUNGS)
    n_ladders = LANES // int(needed)
    n_rungs = LANES // n_ladders  # chains that would be left over become further rungs
    pieces = np.ones(len(lengths), int)  # into which each gap between two stops is cut
    for _ in range(n_rungs - len(stops)):
        pieces[np.argmax(lengths / pieces)] += 1
    if (lengths / pieces).max() > _WIDEST_SPACING:
        return None
    between = [np.linspace(angles[k], angles[k + 1], n + 1)[1:-1] for k, n in enumerate(pieces)]
    return np.union1d(stops, unit * np.tan(np.concatenate(between)))
