"""The lattice paper's multiscale scheme (its section 5): signs for the blocks, level by level."""

import itertools
from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.grids import axis_edges, grid_edges
from . import multilevel


class Level(NamedTuple):
    quartets: int
    incoherent: int


def signs_or_coins(values: Array, rng: np.random.Generator) -> Array:
    return np.where(values == 0, rng.choice([-1, 1], values.shape), np.sign(values)).astype(np.int8)


def synchronize_blocks(
    grid: tuple[int, ...], y: Array, kappa: int, vote: bool, rng: np.random.Generator
) -> tuple[Array, list[Level]]:
    """``y`` has a sign for each edge of the grid of blocks, in the order of `grid_edges`."""
    i, j = grid_edges(grid, periodic=False)
    place = np.indices(grid).reshape(len(grid), -1)
    signs, levels = np.ones(place.shape[1], np.int8), list[Level]()
    while max(grid) > 1:
        owner = np.asarray(np.ravel_multi_index(tuple(place), grid))
        side = 2 * kappa * (len(levels) + 1) ** 2 + 1
        # Every edge of a face votes on the sign between its two blocks of this level.
        votes = np.zeros((len(grid), np.prod(grid)))
        axis = np.argmax(place[:, i] != place[:, j], axis=0)
        np.add.at(votes, (axis, owner[i]), y * signs[i] * signs[j] * (owner[i] != owner[j]))
        above = tuple(-(-size // side) for size in grid)
        corners = np.indices(grid).reshape(len(grid), -1) // side
        parent = np.asarray(np.ravel_multi_index(tuple(corners), above))
        own, level = _one_level(grid, signs_or_coins(votes, rng), parent, vote, rng)
        signs, place, grid = signs * own[owner], place // side, above
        levels.append(level)
    return signs, levels


def _one_level(
    grid: tuple[int, ...], y: Array, parent: Array, vote: bool, rng: np.random.Generator
) -> tuple[Array, Level]:
    """``y[axis, block]`` compares a block with the next along that axis."""
    n, place = len(parent), np.indices(grid).reshape(len(grid), -1)
    strides = n // np.cumprod(grid)
    suspect = np.zeros(n, bool)
    quartets = 0
    incoherent = 0
    for a, b in itertools.combinations(range(len(grid)), 2):
        u = np.flatnonzero((place[a] < grid[a] - 1) & (place[b] < grid[b] - 1))
        u = u[parent[u] == parent[u + strides[a] + strides[b]]]
        bad = u[y[a, u] * y[b, u] * y[a, u + strides[b]] * y[b, u + strides[a]] < 0]
        suspect[np.add.outer(bad, [0, strides[a], strides[b], strides[a] + strides[b]])] = True
        quartets, incoherent = quartets + len(u), incoherent + len(bad)
    i, j = grid_edges(grid, periodic=False)
    values = np.concatenate(
        [y[axis, axis_edges(grid, axis, False)[0].ravel()] for axis in range(len(grid))]
    )
    i, j, values = (column[parent[i] == parent[j]] for column in (i, j, values))
    clean = ~suspect[i] & ~suspect[j]
    groups, flips, _ = multilevel.bind(n, i[clean], j[clean], values[clean])
    # In each parent, the largest connected set of blocks that lie in no incoherent quartet.
    by_size = np.lexsort((np.bincount(groups, ~suspect)[groups], parent))
    largest = groups[by_size[np.bincount(parent).cumsum() - 1]]
    signs = np.where(groups == largest[parent], flips, 0)
    if not vote:
        failed = parent[i[clean & (signs[i] * signs[j] * values < 0)]]
        return np.where((signs == 0) | np.isin(parent, failed), 1, signs).astype(np.int8), Level(
            quartets, incoherent
        )
    while not signs.all():  # the best-supported of the rest go first
        pull = np.bincount(i, values * signs[j], n) + np.bincount(j, values * signs[i], n)
        touched = (signs == 0) & (
            np.bincount(i, signs[j] != 0, n) + np.bincount(j, signs[i] != 0, n) > 0
        )
        best = np.zeros(n)
        np.maximum.at(best, parent[touched], np.abs(pull[touched]))
        joining = touched & (np.abs(pull) == best[parent])
        signs[joining] = signs_or_coins(pull[joining], rng)
    return signs.astype(np.int8), Level(quartets, incoherent)
