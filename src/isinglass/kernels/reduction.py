"""Exact removal of the spins that follow from their neighbours in a ground state.

Fields are edges to a last site, which is always up and is never removed.
"""

from typing import NamedTuple

import numpy as np

from .jit import inline, kernel
from .links import END, Links, add, remove
from .types import Flags, Index, Integers, Reals

_HUB_DEGREE, _HUB_VISITS = 32, 8  # a hub is not looked at anew after each change beside it


LEFT, ENTERED, REMOVED = range(3)  # the counts in a queue's cursor


class Removals(NamedTuple):
    """In order of removal: each of ``sites`` takes the sign of ``weights`` · its ``leaders``."""

    sites: Integers
    leaders: Integers  # [removal, 3]
    weights: Reals  # [removal, 3]; zero where there are fewer


class Queue(NamedTuple):
    """The sites to look at, in a ring."""

    ring: Integers
    is_waiting: Flags  # [site]; stays set for a site that must not come up again
    visits: Integers  # [site]
    cursor: Integers  # how many sites have left the ring, have entered it, and have been removed


@inline
def _wake(links: Links, queue: Queue, site: Index) -> None:
    is_due = links.degree[site] <= _HUB_DEGREE or queue.visits[site] < _HUB_VISITS
    if is_due and not queue.is_waiting[site]:
        queue.is_waiting[site] = True
        queue.ring[queue.cursor[ENTERED] % len(queue.ring)] = site
        queue.cursor[ENTERED] += 1


@inline
def _dominant_edge(links: Links, site: Index) -> Index:
    """The half-edge that is at least as strong as all the site's others together, or `END`."""
    half = strongest = links.first[site]
    largest, others = 0.0, 0.0
    while half != END:
        size = abs(links.weight[half >> 1])
        others += min(size, largest)
        if size > largest:
            strongest, largest = half, size
        half = links.following[half]
    return strongest if largest >= others else END


@inline
def _contract(
    links: Links, queue: Queue, site: Index, half: Index, leaders: Integers, weights: Reals
) -> None:
    """Satisfy this edge, and hand the site's other edges to its far end."""
    leaders[0], weights[0] = links.target[half], np.sign(links.weight[half >> 1])
    remove(links, half)
    while links.first[site] != END:
        half = links.first[site]
        other, weight = links.target[half], links.weight[half >> 1]
        remove(links, half)
        add(links, leaders[0], other, weights[0] * weight)
        _wake(links, queue, other)
    _wake(links, queue, leaders[0])


@inline
def _star_to_triangle(
    links: Links, queue: Queue, site: Index, leaders: Integers, weights: Reals
) -> None:
    """Replace three edges, none of them dominant, by couplings between their far ends."""
    for k in range(3):
        half = links.first[site]
        leaders[k], weights[k] = links.target[half], links.weight[half >> 1]
        remove(links, half)
    for k in range(3):
        a, b, opposite = weights[k], weights[(k + 1) % 3], weights[(k + 2) % 3]
        # The larger two cancel first, so that they do not swallow a small one.
        size = (max(abs(a), abs(b)) - abs(opposite)) + min(abs(a), abs(b))
        add(links, leaders[k], leaders[(k + 1) % 3], np.sign(a) * np.sign(b) * size / 2)
    for k in range(3):
        _wake(links, queue, leaders[k])


@kernel
def reduce(links: Links, queue: Queue, removals: Removals, budget: int) -> None:
    """Remove sites until the queue is empty, or about ``budget`` edges have been looked at."""
    cursor = queue.cursor
    while cursor[LEFT] < cursor[ENTERED] and budget > 0:
        site = queue.ring[cursor[LEFT] % len(queue.ring)]
        cursor[LEFT] += 1
        queue.visits[site] += 1
        budget -= links.degree[site] + 1
        leaders, weights = removals.leaders[cursor[REMOVED]], removals.weights[cursor[REMOVED]]
        half = _dominant_edge(links, site)
        if half != END:
            _contract(links, queue, site, half, leaders, weights)
        elif links.degree[site] == 3:
            _star_to_triangle(links, queue, site, leaders, weights)
        elif links.degree[site]:
            queue.is_waiting[site] = False
            continue
        removals.sites[cursor[REMOVED]] = site
        cursor[REMOVED] += 1


@kernel
def restore(removals: Removals, states: Integers) -> None:
    """Fill in the removed spins of each row, the last to be removed first."""
    for row in range(len(states)):
        state = states[row]
        for step in range(len(removals.sites) - 1, -1, -1):
            field = 0.0
            for k in range(3):
                field += removals.weights[step, k] * state[removals.leaders[step, k]]
            state[removals.sites[step]] = -1 if field < 0 else 1
