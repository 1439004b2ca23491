"""The lattice paper's multiscale scheme (El Alaoui, section 5): signs for the blocks.

Blocks are gathered into ever larger ones. Four blocks round a square form a *quartet*, which is
*incoherent* if the product of the signs between them is -1: one of those is then wrong. Within each
larger block, the signs are followed through the blocks that lie in no incoherent quartet.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.grids import axis_edges, grid_edges
from ..exact.groups import bind


class Level(NamedTuple):
    """How many quartets lie within the larger blocks of one level, and how many are incoherent."""

    quartets: int
    incoherent: int


def signs_or_coins(values: Array, rng: np.random.Generator) -> Array:
    """The signs of the values, with a coin toss for each zero."""
    coins = rng.choice([-1, 1], values.shape)
    return np.where(values == 0, coins, np.sign(values)).astype(np.int8)


def synchronize_blocks(
    grid: tuple[int, ...], y: Array, kappa: int, vote: bool, rng: np.random.Generator
) -> tuple[Array, list[Level]]:
    """``y`` has a sign for each edge of the grid of blocks, in the order of `grid_edges`."""
    i, j = grid_edges(grid, periodic=False)
    place = _places(grid)  # of each smallest block, in the grid of the current level
    signs, levels = np.ones(place.shape[1], np.int8), list[Level]()
    while max(grid) > 1:
        owner = _numbers(place, grid)
        # Every edge of a face votes on the sign between its two blocks of this level.
        votes = np.zeros((len(grid), math.prod(grid)))
        axis = np.argmax(place[:, i] != place[:, j], axis=0)
        is_between = owner[i] != owner[j]
        np.add.at(votes, (axis, owner[i]), y * signs[i] * signs[j] * is_between)
        side = 2 * kappa * (len(levels) + 1) ** 2 + 1
        above = tuple(math.ceil(size / side) for size in grid)
        parent = _numbers(_places(grid) // side, above)
        within_parent, level = _one_level(grid, signs_or_coins(votes, rng), parent, vote, rng)
        signs *= within_parent[owner]
        place, grid = place // side, above
        levels.append(level)
    return signs, levels


def _places(grid: tuple[int, ...]) -> Array:
    """``[axis, block]``: the coordinates of all blocks."""
    return np.indices(grid).reshape(len(grid), -1)


def _numbers(places: Array, grid: tuple[int, ...]) -> Array:
    return np.asarray(np.ravel_multi_index(tuple(places), grid))


def _one_level(
    grid: tuple[int, ...], y: Array, parent: Array, vote: bool, rng: np.random.Generator
) -> tuple[Array, Level]:
    """Signs within each parent. ``y[axis, block]`` compares a block with the next on that axis."""
    is_suspect, level = _quartets(grid, y, parent)
    i, j = grid_edges(grid, periodic=False)
    firsts = (axis_edges(grid, axis, False)[0].ravel() for axis in range(len(grid)))
    between = np.concatenate([y[axis, blocks] for axis, blocks in enumerate(firsts)])
    is_inside = parent[i] == parent[j]
    i, j, between = i[is_inside], j[is_inside], between[is_inside]
    is_clean = ~is_suspect[i] & ~is_suspect[j]
    groups, flips, _ = bind(len(parent), i[is_clean], j[is_clean], between[is_clean])
    # In each parent, the largest connected set of blocks that lie in no incoherent quartet.
    by_size = np.lexsort((np.bincount(groups, ~is_suspect)[groups], parent))
    largest = groups[by_size[np.bincount(parent).cumsum() - 1]]
    signs = np.where(groups == largest[parent], flips, 0).astype(np.int8)
    if vote:
        _follow_neighbours(signs, (i, j, between), parent, rng)
    else:
        is_broken = is_clean & (signs[i] * signs[j] * between < 0)
        signs[(signs == 0) | np.isin(parent, parent[i[is_broken]])] = 1
    return signs, level


def _quartets(grid: tuple[int, ...], y: Array, parent: Array) -> tuple[Array, Level]:
    """Whether each block lies in an incoherent quartet within its parent, and the counts."""
    place, strides = _places(grid), len(parent) // np.cumprod(grid)
    is_suspect = np.zeros(len(parent), bool)
    quartets = incoherent = 0
    for a, b in itertools.combinations(range(len(grid)), 2):
        corner = np.flatnonzero((place[a] < grid[a] - 1) & (place[b] < grid[b] - 1))
        corner = corner[parent[corner] == parent[corner + strides[a] + strides[b]]]
        along_a = y[a, corner] * y[a, corner + strides[b]]
        along_b = y[b, corner] * y[b, corner + strides[a]]
        bad = corner[along_a * along_b < 0]
        is_suspect[np.add.outer(bad, [0, strides[a], strides[b], strides[a] + strides[b]])] = True
        quartets += len(corner)
        incoherent += len(bad)
    return is_suspect, Level(quartets, incoherent)


def _follow_neighbours(
    signs: Array, edges: tuple[Array, Array, Array], parent: Array, rng: np.random.Generator
) -> None:
    """Give each block without a sign that of its neighbours' votes; the best-supported go first."""
    (i, j, between), n = edges, len(signs)
    while not signs.all():
        pull = np.bincount(i, between * signs[j], n) + np.bincount(j, between * signs[i], n)
        voters = np.bincount(i, signs[j] != 0, n) + np.bincount(j, signs[i] != 0, n)
        is_next = (signs == 0) & (voters > 0)
        best = np.zeros(n)
        np.maximum.at(best, parent[is_next], np.abs(pull[is_next]))
        joining = is_next & (np.abs(pull) == best[parent])
        signs[joining] = signs_or_coins(pull[joining], rng)
