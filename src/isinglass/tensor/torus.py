"""Finds the rows and columns of a periodic square lattice, however its sites are numbered.

Going straight on from a site means going to the one neighbour that shares no square with the site
that one came from. That gives the first row, and each later row completes the squares below it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..core.arguments import Array
from ..core.couplings import Couplings
from ..core.memo import per_couplings

_DEGREE = 4
_LEAST_SIDE = 5  # a shorter ring looks like a square, and such a lattice is solved exactly


class Torus(NamedTuple):
    sites: Array  # [row, column]

    def along(self, matrix: sparse.sparray) -> Array:
        """``[axis, site]``: the matrix's entry from each site to the next along that axis."""
        found = np.empty((2, self.sites.size))
        for axis in range(2):
            sites, following = self.sites.ravel(), np.roll(self.sites, -1, axis).ravel()
            found[axis, sites] = matrix[sites, following]
        return found


@per_couplings
def torus_of(couplings: Couplings) -> Torus | None:
    """None unless the graph is a whole periodic square lattice."""
    n = couplings.n
    if n < _LEAST_SIDE**2 or 2 * couplings.n_edges != _DEGREE * n:
        return None
    if (np.diff(couplings.adjacency.bounds) != _DEGREE).any():
        return None
    neighbours = couplings.adjacency.neighbours.reshape(n, _DEGREE)
    row = _ring(neighbours, 0, neighbours[0, 0])
    if len(row) < _LEAST_SIDE or n % len(row) or n // len(row) < _LEAST_SIDE:
        return None
    grid = [row, _row_beside(neighbours, row)]
    while len(grid) < n // len(row):
        last = grid[-1]
        known = np.column_stack([grid[-2], np.roll(last, 1), np.roll(last, -1)])
        grid.append(_first_other(neighbours[last], known))
    torus = Torus(np.array(grid))
    is_whole = len(np.unique(torus.sites)) == n and torus.along(couplings.graph).all()
    return torus if is_whole else None


def _first_other(candidates: Array, known: Array) -> Array:
    """In each row, the first of the candidates that is not among the known ones."""
    is_new = (candidates[:, :, None] != known[:, None]).all(axis=2)
    return candidates[np.arange(len(candidates)), is_new.argmax(axis=1)]


def _ring(neighbours: Array, first: int, second: int) -> Array:
    """The sites on the straight line through these two; none if the graph has no such line."""
    ring = [first, second]
    while len(ring) * _LEAST_SIDE <= len(neighbours):
        last, before = ring[-1], set(neighbours[ring[-2]])
        onward = [site for site in neighbours[last] if len(before & set(neighbours[site])) == 1]
        if len(onward) != 1:
            break
        if onward[0] == first:
            return np.array(ring)
        ring.append(onward[0])
    return np.zeros(0, np.int64)


def _row_beside(neighbours: Array, row: Array) -> Array:
    """One of the two rows next to this one."""
    in_row = zip(row, np.roll(row, 1), np.roll(row, -1), strict=True)
    off_row = [set(neighbours[site]) - {before, after} for site, before, after in in_row]
    beside = [min(off_row[0])]
    for candidates in off_row[1:]:
        closing_a_square = candidates & set(neighbours[beside[-1]])
        beside.append(min(closing_a_square or candidates))
    return np.array(beside)
