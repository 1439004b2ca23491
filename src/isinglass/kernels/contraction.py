"""The steps of multilevel contraction, on a ``graph = (bounds, neighbours, weights)`` in rows."""

from typing import Any

import numpy as np

from .jit import inline, kernel


@inline
def _find(parents: Any, flips: Any, site: Any) -> Any:
    """A site's root and its sign relative to that root, halving the path on the way."""
    sign = 1
    while parents[site] != site:
        flips[site] *= flips[parents[site]]
        parents[site] = parents[parents[site]]
        sign, site = sign * flips[site], parents[site]
    return site, sign


@kernel
def bind(i: Any, j: Any, signs: Any, groups: Any, flips: Any) -> int:
    """Tie the ends of each edge with its sign, unless they are tied already.

    Numbers the ``groups`` from 0, gives each site's sign within its group, and returns their count.
    """
    for site in range(len(groups)):
        groups[site], flips[site] = site, 1
    for edge in range(len(i)):
        (a, sign_a), (b, sign_b) = _find(groups, flips, i[edge]), _find(groups, flips, j[edge])
        if a != b:
            groups[max(a, b)], flips[max(a, b)] = min(a, b), sign_a * sign_b * signs[edge]
    count = 0
    for site in range(len(groups)):  # a parent comes before its child, so it is numbered already
        parent = groups[site]
        flips[site] *= flips[parent]
        groups[site] = count if parent == site else groups[parent]
        count += parent == site
    return count


@inline
def _row(bounds: Any, site: Any) -> Any:
    return range(np.uint64(bounds[np.uint64(site)]), np.uint64(bounds[np.uint64(site + 1)]))


@kernel
def best_edges(graph: Any, noise: Any, partner: Any, weight: Any, share: Any) -> None:
    """Each site's heaviest edge, and its share of the site's weight, both judged with noise."""
    bounds, neighbours, weights = graph
    for site in range(len(partner)):
        total, best, chosen = np.float32(1e-30), np.float32(0), np.uint64(0)
        for edge in _row(bounds, site):
            size = abs(weights[edge]) * noise[(site + neighbours[edge]) & (len(noise) - 1)]
            total, chosen = total + abs(weights[edge]), edge if size > best else chosen
            best = max(best, size)
        partner[site], weight[site], share[site] = neighbours[chosen], weights[chosen], best / total


@kernel
def merge(graph: Any, groups: Any, flips: Any, scratch: Any, merged: Any) -> None:
    """The graph between groups, with parallel edges added."""
    bounds, neighbours, weights = graph
    new_bounds, new_neighbours, new_weights = merged
    slot, first, following = scratch[0], scratch[1], scratch[2]
    size = new_bounds[0] = 0
    for group in range(len(new_bounds) - 1):
        slot[group] = first[group] = -1
    for site in range(len(groups)):
        following[site], first[groups[site]] = first[groups[site]], site
    for group in range(len(new_bounds) - 1):
        site, start = first[group], size
        while site >= 0:
            for edge in _row(bounds, site):
                end = np.uint32(neighbours[edge])
                other = np.uint32(groups[end])
                weight = weights[edge] * np.float32(flips[site] * flips[end])
                # Without branches: an edge within the group goes to the spare place at the end.
                is_new = (slot[other] < start) & (other != group)
                at = np.uint64(size if is_new | (other == group) else slot[other])
                new_weights[np.uint64(size)] = 0
                new_neighbours[at] = other
                new_weights[at] = new_weights[at] + weight
                slot[other] = at
                size += is_new
            site = following[site]
        new_bounds[group + 1], slot[group] = size, -1


@kernel
def descend(graph: Any, signs: Any, passes: int) -> None:
    """Flip each site that gains by it. Those with one or two neighbours keep the sign they drew."""
    bounds, neighbours, weights = graph
    for _ in range(passes):
        moved = False
        for site in range(len(signs)):
            field = np.float32(0)
            for edge in _row(bounds, site):
                field += weights[edge] * np.float32(signs[np.uint32(neighbours[edge])])
            if field * signs[site] < 0 and bounds[site + 1] - bounds[site] > 2:
                signs[site], moved = -signs[site], True
        if not moved:
            break
