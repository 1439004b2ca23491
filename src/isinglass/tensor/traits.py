"""What kind of planar model this is, as far as truncation has to know."""

import math

import numpy as np

from ..core.arguments import Array
from ..core.couplings import Couplings
from ..core.memo import per_couplings
from ..core.model import Ising, per_model
from ..exact.joins import has_pymatching
from ..exact.matching import matched_minimum
from ..exact.mincut import gauge
from ..exact.planarity import planar_embedding

_GLASSY = 0.4  # the share of frustrated faces from which large droplets have no tension to hide by
_MAGNET_RADIUS = 4  # edges; a larger region without frustration may hold such a droplet
_FREEZING = 4.0  # beta times the unit of the terms, at which few spins are excited
_MOST_UNITS = 1000  # in a term that counts as a multiple of the least
_ROUNDING = 1e-12  # of a unit, by which it may miss that multiple


@per_couplings
def is_glassy(couplings: Couplings) -> bool:
    """Whether about half of the faces are frustrated, or more, and no large region lacks them."""
    embedding = planar_embedding(couplings)
    assert embedding is not None
    is_frustrated = np.bincount(embedding.face, couplings.adjacency.weights < 0) % 2
    if is_frustrated.sum() < _GLASSY * max(len(is_frustrated), 1):
        return False
    is_near = np.zeros(couplings.n, bool)
    is_near[embedding.source[is_frustrated[embedding.face] > 0]] = True
    for _ in range(_MAGNET_RADIUS):
        is_near[embedding.source[is_near[couplings.adjacency.neighbours]]] = True
    return bool(is_near[embedding.source].all())


@per_couplings
def unfielded_ground_state(couplings: Couplings) -> Array | None:
    """Of the couplings alone; None if that takes a matching, and PyMatching is not installed."""
    if (signs := gauge(couplings)) is not None:
        return signs
    return matched_minimum(Ising(couplings)).spins if has_pymatching() else None


@per_model
def typical_coupling(model: Ising) -> float:
    """The root of the sum of a spin's squared couplings, for the median spin."""
    return model.scale * float(np.median(model.couplings.row_norms(model.scale or 1.0)))


@per_model
def ground_state_beta(model: Ising) -> float:
    """If all terms are multiples of the least: a beta at which most draws are ground states.

    A colder proposal would only need more precision, since the weights remove the other draws.
    """
    sizes = np.abs(np.append(model.edges[2], model.h[model.h != 0]))
    unit = sizes.min(initial=math.inf)
    if not len(sizes) or model.scale > _MOST_UNITS * unit:
        return math.inf
    if np.abs(sizes / unit - np.rint(sizes / unit)).max() > _ROUNDING:
        return math.inf
    # Each spin may have an excitation of two units, whose chance is then well below 1 / n.
    return float(max(_FREEZING, (math.log(model.n) + 1) / 2) / unit)
