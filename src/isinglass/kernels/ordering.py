"""Orders for variable elimination, and the tables that an order leads to.

Eliminating a site joins all its remaining neighbours, which are the *scope* of its table. The
greedy order adds the fewest such edges at each step (Kjærulff 1990).
"""

from typing import NamedTuple

import numpy as np

from .bits import ONE, bit
from .jit import inline, kernel
from .types import Buffer, Flags, Integers, Reals, Words
from .vector import count_bits, lowest_bit, stack

MAX_WIDTH = 30  # one table of this width takes 8 GB
_WIDTHS = MAX_WIDTH + 2  # from none to one too many
_TIE_BREAK = 1 / 64  # the weight of a site's degree, which must count for less than one edge


class RankedGraph(NamedTuple):
    """Compressed rows, the ``order`` of elimination, and each site's ``rank`` in that order."""

    bounds: Integers
    neighbours: Integers
    order: Integers
    rank: Integers


class Tree(NamedTuple):
    """The elimination tree, on sites that are numbered by their rank.

    A site's table ranges over ``scopes[starts[site] : starts[site + 1]]``, and goes to the first
    of those, its parent. The children of a site form a list that ends in -1.
    """

    starts: Integers
    scopes: Integers
    first_child: Integers
    next_child: Integers


@inline
def _neighbours(own: Words, sites: Buffer) -> int:
    """List the bits that are set, but stop at one too many. Returns their number."""
    degree = 0
    for k in range(len(own)):
        rest = own[k]
        while rest:
            sites[degree] = 64 * k + np.int64(lowest_bit(rest))
            rest, degree = rest & (rest - ONE), degree + 1
            if degree > MAX_WIDTH:
                return degree
    return degree


@inline
def _score(linked: Words, site: int, near: Buffer) -> float:
    """The edges that eliminating a site would add, then its degree; infinite if it is too wide."""
    own, missing, last_word = linked[site], 0, -1
    degree = _neighbours(own, near)
    if degree > MAX_WIDTH:
        return np.inf
    for k in range(degree):
        word = near[k] >> 6
        if word != last_word:  # only the words that hold a neighbour can lack one
            for m in range(degree):
                missing += count_bits(own[word] & ~linked[near[m], word])
        last_word = word
    return (missing - degree) / 2 + degree * _TIE_BREAK


@inline
def _rescore(
    linked: Words, noise: Reals, scores: Reals, word: int, stale: int, near: Buffer
) -> int:
    """Score the stale sites among the 64 of a word. Returns the best of all 64."""
    best = first = 64 * word
    for site in range(first, min(first + 64, len(scores))):
        if bit(stale, site - first):
            scores[site] = _score(linked, site, near) + noise[site]
        if scores[site] < scores[best]:
            best = site
    return best


@inline
def _eliminate(linked: Words, site: int, stale: Words, near: Buffer) -> None:
    """Join a site's neighbours, and flag the sites whose scores that changes."""
    own = linked[site]
    for m in range(len(own)):
        stale[m] = own[m]
    for k in range(_neighbours(own, near)):
        other, grew = linked[near[k]], 0
        for m in range(len(own)):
            grew += count_bits(own[m] & ~other[m])
            other[m] |= own[m]
        other[near[k] >> 6] ^= ONE << np.uint64(near[k] & 63)
        other[site >> 6] ^= ONE << np.uint64(site & 63)
        if grew > 1:  # new edges change the scores of this site's neighbours too
            for m in range(len(own)):
                stale[m] |= other[m]
    stale[site >> 6] |= ONE << np.uint64(site & 63)


@kernel
def min_fill(
    linked: Words, noise: Reals, scores: Reals, stale: Words, leaders: Integers, order: Integers
) -> bool:
    """Greedily eliminate the site that adds fewest edges; false if none is narrow enough.

    ``linked`` is the adjacency matrix as bits, and is used up. ``noise`` is added to the scores.
    ``stale`` starts with every bit set, and ``leaders`` gets the best site of each word.
    """
    n, words = linked.shape
    near = stack(_WIDTHS, np.int64)
    for step in range(n):
        best = 0
        for word in range(words):
            if stale[word]:
                leaders[word] = _rescore(linked, noise, scores, word, stale[word], near)
            if scores[leaders[word]] < scores[best]:
                best = leaders[word]
        if scores[best] == np.inf:
            return False
        order[step], noise[best] = best, np.inf
        _eliminate(linked, best, stale, near)
    return True


@inline
def _insert(scope: Buffer, width: int, site: int) -> int:
    """Add a site to a sorted scope, unless it is there or the scope has overflowed."""
    at = 0
    while at < width and scope[at] < site:
        at += 1
    if width > MAX_WIDTH or (at < width and scope[at] == site):
        return width
    for k in range(width, at, -1):
        scope[k] = scope[k - 1]
    scope[at] = site
    return width + 1


@kernel
def find_scopes(
    graph: RankedGraph, component: Integers, tree: Tree, entries: Reals, first: int
) -> int:
    """Eliminate sites symbolically, from step ``first`` until the tree's ``scopes`` are full.

    Adds the tables' sizes to each component's ``entries``, which are infinite if one is too wide.
    Returns the step at which to go on.
    """
    bounds, neighbours, order, rank = graph
    starts, scopes, first_child, next_child = tree
    scope = stack(_WIDTHS, np.int32)
    for step in range(first, len(order)):
        if starts[step] + MAX_WIDTH > len(scopes):
            return step
        site, child, width = order[step], first_child[step], np.int64(0)
        if entries[component[site]] < np.inf:
            for edge in range(bounds[site], bounds[site + 1]):
                if rank[neighbours[edge]] > step:
                    width = _insert(scope, width, rank[neighbours[edge]])
            while child >= 0:
                for k in range(starts[child] + 1, starts[child + 1]):
                    width = _insert(scope, width, scopes[k])
                child = next_child[child]
            entries[component[site]] += 1 << width if width <= MAX_WIDTH else np.inf
        width *= width <= MAX_WIDTH
        starts[step + 1] = starts[step] + width
        for k in range(width):
            scopes[starts[step] + k] = scope[k]
        if width:
            next_child[step], first_child[scope[0]] = first_child[scope[0]], step
    return len(order)


@kernel
def place_tables(tree: Tree, place: Integers, adds: Flags, spare: Integers) -> int:
    """Give each table a ``place`` in one array, reusing room; returns that array's length.

    Children whose tables span their parent's whole scope share one: all but the first ``adds``
    to it, and only the first stays in the parent's list. ``spare`` is scratch, a site each.
    """
    starts, scopes, first_child, next_child = tree
    free, length = stack(_WIDTHS, np.int64), 0
    for width in range(_WIDTHS):
        free[width] = -1
    for site in range(len(place)):
        first_child[site] = spare[site] = -1
    for site in range(len(place)):  # spare holds the shared child, and later the free lists
        width = starts[site + 1] - starts[site]
        parent = scopes[starts[site]] if width else -1
        whole = width > 0 and width == starts[parent + 1] - starts[parent] + 1
        adds[site] = whole and spare[parent] >= 0
        if adds[site]:
            place[site] = place[spare[parent]]
        elif free[width] >= 0:
            place[site], free[width] = place[free[width]], spare[free[width]]
        else:
            place[site], length = length, length + (1 << width)
        if width and not adds[site]:
            next_child[site], first_child[parent] = first_child[parent], site
            spare[parent] = site if whole else spare[parent]
        child = first_child[site]
        while child >= 0:
            width = starts[child + 1] - starts[child]
            spare[child], free[width] = free[width], child
            child = next_child[child]
    return length


@kernel
def colour(bounds: Integers, neighbours: Integers, colours: Integers, taken: Integers) -> None:
    """Give each site the first colour that no earlier neighbour has; ``taken`` starts at -1."""
    for site in range(len(colours)):
        for edge in range(bounds[site], bounds[site + 1]):
            if neighbours[edge] < site:
                taken[colours[neighbours[edge]]] = site
        colours[site] = 0
        while taken[colours[site]] == site:
            colours[site] += 1
