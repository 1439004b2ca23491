"""One-hot and cardinality constraints, found from the couplings alone.

A penalty on the count of a group of variables opposes every two of them, equally and strongly. So
the group's strong couplings form triangles that are all frustrated, whichever way each spin is
defined. Flipping two members keeps the count. Where each variable is in two groups, as in an
assignment or a tour, the four corners of a rectangle must flip together.
"""

import numpy as np
from scipy import sparse

from ..core.arguments import Array
from ..core.model import Ising, per_model
from ..kernels.swaps import Swaps

# Of the strongest coupling at either end; random couplings seldom make such triangles.
_STRONG = 0.8
_MOST_TRIALS, _ALL_TRIALS = 64, 2**19  # pairs of neighbours that are tried at each site, and in all
_LEAST_TRIALS = 4
_LARGE_GROUP = 16  # members, from which most random pairs have nothing to swap
_CONTESTED_RANKS = 4  # around the last member that is chosen, within which all count alike
_TERM_COST, _SET_COST = 0.025, 0.5  # for one chain


@per_model
def constraint_swaps(model: Ising) -> Swaps:
    """A random sample, in random order, of the sets whose joint flip keeps the constraints."""
    rng = np.random.default_rng(0)  # the moves depend on the model alone
    strong = _strong_signs(model)
    site, first, second = _neighbour_pairs(strong, rng)
    loop = _entries(strong, [site, site, first], [first, second, second]).prod(axis=0)
    frustrated, satisfied = (np.bincount(site, loop == sign, model.n) > 0 for sign in (-1, 1))
    is_member = frustrated & ~satisfied
    is_inside = is_member[site] & is_member[first] & is_member[second]
    pairs = np.column_stack([site, first, site, first])[is_inside & (loop < 0)]
    is_open = is_inside & (loop == 0)
    rectangles = _rectangles(abs(strong), site[is_open], first[is_open], second[is_open])
    contested = _contested_pairs(model, strong, pairs, rng)
    sets = rng.permutation(np.vstack([pairs, contested, rectangles])).astype(np.uint32)
    bounds, neighbours, weights = model.couplings.adjacency
    scaled = weights / model.scale if len(sets) else np.zeros(0)
    return Swaps(sets, bounds, neighbours.view(np.uint32), scaled, model.h / model.scale)


@per_model
def swap_effort(model: Ising) -> tuple[int, float]:
    """How many sets touch each constrained spin about once, and their cost for one chain."""
    swaps = constraint_swaps(model)
    members = np.unique(swaps.sets)
    terms = np.diff(swaps.bounds)[members].sum()
    count = -(-len(members) // 2)
    return count, _SET_COST * count + _TERM_COST * float(terms)


def _contested_pairs(
    model: Ising, strong: sparse.csr_array, pairs: Array, rng: np.random.Generator
) -> Array:
    """As many pairs of large groups again, mostly of the members that are nearly or barely chosen.

    Once the model is cold, only those still change places.
    """
    pairs = pairs[np.diff(strong.indptr)[pairs[:, 0]] >= _LARGE_GROUP]
    if not len(pairs):
        return pairs
    closeness = 1 / (_CONTESTED_RANKS + _ranks_from_cutoff(model, strong))
    chances = closeness[pairs[:, 0]] * closeness[pairs[:, 1]]
    return rng.choice(pairs, len(pairs), p=chances / chances.sum())


def _ranks_from_cutoff(model: Ising, strong: sparse.csr_array) -> Array:
    """How many members of its group lie between each site and the cutoff, in order of field.

    With each member defined so that it opposes the site, a penalty J (Σ spins)² / 2 holds their sum
    at the mean field over J, and those in the highest fields are up.
    """
    site, other = strong.tocoo().coords
    degrees, fields = np.diff(strong.indptr), -strong.data * model.h[other]
    rank = np.bincount(site, fields > model.h[site], model.n)
    mean_field = (np.bincount(site, fields, model.n) + model.h) / (degrees + 1)
    all_penalties = (strong * model.couplings.graph).sum(axis=1)
    total = mean_field * degrees / np.where(degrees, all_penalties, 1)
    n_up = (degrees + 1 + total) / 2
    return np.abs(rank - n_up.clip(0, degrees))


def _strong_signs(model: Ising) -> sparse.csr_array:
    """The signs of the couplings that are about the strongest at both their ends."""
    bounds, neighbours, weights = model.couplings.adjacency
    sizes, degrees = np.abs(weights), np.diff(bounds)
    least = np.zeros(model.n)
    least[degrees > 0] = _STRONG * np.maximum.reduceat(sizes, bounds[:-1][degrees > 0])
    kept = np.flatnonzero(sizes >= least.repeat(degrees))
    kept = kept[sizes[kept] >= least[neighbours[kept]]]
    signs = np.sign(weights[kept]).astype(np.int8)
    kept_bounds = np.searchsorted(kept, bounds)
    return sparse.csr_array((signs, neighbours[kept], kept_bounds), (model.n, model.n))


def _entries(graph: sparse.csr_array, rows: list[Array], columns: list[Array]) -> Array:
    """By bisection; SciPy's indexing scans whole rows, which is slow on a dense graph."""
    n = graph.shape[0]
    keys = np.append(n * np.arange(n).repeat(np.diff(graph.indptr)) + graph.indices, n * n)
    wanted = n * np.array(rows, np.int64) + columns
    places = np.searchsorted(keys, wanted)
    return np.append(graph.data, 0)[places] * (keys[places] == wanted)


def _neighbour_pairs(
    graph: sparse.csr_array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Sites, each with two different neighbours."""
    degrees = np.diff(graph.indptr).astype(np.int64)
    most = np.clip(_ALL_TRIALS // len(degrees), _LEAST_TRIALS, _MOST_TRIALS)
    site = np.arange(len(degrees)).repeat(np.minimum(2 * degrees * (degrees - 1), most))
    first = rng.integers(degrees[site])
    second = (first + rng.integers(1, degrees[site])) % degrees[site]
    return (
        site,
        graph.indices[graph.indptr[site] + first],
        graph.indices[graph.indptr[site] + second],
    )


def _rectangles(links: sparse.csr_array, site: Array, first: Array, second: Array) -> Array:
    """The sets in which the two neighbours of a site have exactly one more neighbour in common."""
    common = sparse.csr_array(links[first].multiply(links[second]))
    closed = np.flatnonzero(np.diff(common.indptr) == 2)
    starts = common.indptr[closed]
    opposite = common.indices[starts] + common.indices[starts + 1] - site[closed]
    return np.column_stack([site[closed], first[closed], opposite, second[closed]])
