"""Sites that are tied into groups which flip as one, by union-find with parities."""

from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.couplings import ListedCouplings
from ..core.model import Ising
from ..core.terms import Terms
from ..kernels import contraction


class Grouping(NamedTuple):
    """Each site's group, its sign within that group, and the number of groups.

    Groups are numbered in the order of their first sites, and those have the sign +1.
    """

    groups: Array
    flips: Array
    size: int

    def then(self, coarser: "Grouping") -> "Grouping":
        """The sites' groups, once these groups have been grouped in turn."""
        flips = self.flips * coarser.flips[self.groups]
        return Grouping(coarser.groups[self.groups], flips, coarser.size)


def bind(n: int, i: Array, j: Array, signs: Array | int = 1) -> Grouping:
    """Groups from edges with the given relative signs; earlier edges win over later ones."""
    groups, flips = np.empty(n, np.int32), np.empty(n, np.int8)
    relative = np.full(len(i), signs, np.int8)
    size = contraction.bind(i.astype(np.int32), j.astype(np.int32), relative, groups, flips)
    return Grouping(groups, flips, size)


def first_sites(groups: Array) -> Array:
    """The first site of each group, for groups that are numbered in the order of those."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def contracted(edges: Terms, h: Array, is_tied: Array) -> tuple[Ising, Array]:
    """The model of the groups, and each site's group. Tied spins are alike; parallel edges add."""
    i, j, w = edges
    groups, _, count = bind(len(h), i[is_tied], j[is_tied])
    a, b = groups[i], groups[j]
    between = np.flatnonzero(a != b)
    couplings = ListedCouplings(count, a[between], b[between], w[between])
    return Ising(couplings, np.bincount(groups, h, count)), groups


def droplets_between(edges: Terms, h: Array, state: Array, other: Array) -> tuple[Array, Array]:
    """The connected clusters in which two states agree throughout, or differ throughout.

    Returns each site's cluster, and what flipping each cluster adds to the energy of ``state``.
    """
    i, j, w = edges
    differs = state != other
    is_wall = differs[i] != differs[j]
    clusters, _, count = bind(len(h), i[~is_wall], j[~is_wall])
    i, j = i[is_wall], j[is_wall]
    bonds = w[is_wall] * (state[i] * state[j])
    gains = np.bincount(clusters, h * state, count)
    for ends in i, j:
        gains += np.bincount(clusters[ends], bonds, count)
    return clusters, 2 * gains
