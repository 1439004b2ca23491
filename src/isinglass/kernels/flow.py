"""Maximum flow by the two search trees of Boykov and Kolmogorov (2004), in whole numbers.

An arc is an entry of a graph in compressed rows, and its twin is the same edge from the other end.
A site's ``supply`` is what is left of its arc from the source or, if negative, of that to the sink.
"""

from typing import NamedTuple

import numpy as np

from .jit import helper, inline, kernel
from .types import Flags, Index, Integers, Reals

BITS = 61  # of a capacity; an arc's residual can reach twice its capacity
SOURCE, FREE, SINK = 1, 0, -1  # a site's side
_ROOT, _ORPHAN = -1, -2  # in place of the arc to a parent
_FAR = 2**30  # the depth of a site that is cut off from its root


class Network(NamedTuple):
    bounds: Integers
    target: Integers
    twin: Integers
    residual: Integers  # [arc]
    supply: Integers  # [site]
    residual_rest: Reals  # [arc]: the fraction of a unit that ``residual`` leaves out
    supply_rest: Reals  # [site]: likewise


class Trees(NamedTuple):
    """By site, but for the two rings and the counters."""

    side: Integers
    parent: Integers  # the arc from the site to its parent
    depth: Integers
    stamp: Integers  # the augmentation after which ``depth`` was last known to be right
    is_active: Flags
    active: Integers  # a ring of the sites whose arcs may extend a tree
    orphans: Integers  # a ring of the sites that have lost their parent
    counters: Integers


ACTIVE_OUT, ACTIVE_IN, _ORPHANS_OUT, _ORPHANS_IN, _TIME, COUNTERS = range(6)


@kernel
def find_gauge(
    bounds: Integers, target: Integers, weights: Reals, signs: Integers, queue: Integers
) -> bool:
    """Fill ``signs``, which start at zero, so as to satisfy every coupling; false if none do."""
    for root in range(len(signs)):
        if signs[root]:
            continue
        signs[root], queue[0], done, queued = 1, root, 0, 1
        while done < queued:
            site = queue[done]
            done += 1
            for arc in range(np.uint64(bounds[site]), np.uint64(bounds[site + 1])):
                other = np.uint32(target[arc])
                wanted = signs[site] if weights[arc] > 0 else -signs[site]
                if not signs[other]:
                    signs[other], queue[queued] = wanted, other
                    queued += 1
                elif signs[other] != wanted:
                    return False
    return True


@kernel
def refine(whole: Integers, rest: Reals, most: int, shift: int) -> None:
    """Cut the numbers off at ±``most``, and then move ``shift`` bits of ``rest`` into them."""
    factor = 2.0**shift
    for k in range(np.uint64(len(whole))):
        scaled = rest[k] * factor
        moved = np.int64(scaled)
        whole[k] = (min(max(whole[k], -most), most) << shift) + moved
        rest[k] = scaled - moved


@kernel
def left_on_cut(network: Network, side: Integers) -> float:
    """The fractions of capacity that cross the cut between the source's tree and the rest."""
    total = 0.0
    for site in range(np.uint64(len(side))):
        if side[site] != SOURCE:
            total += max(network.supply_rest[site], 0.0)
            continue
        total += max(-network.supply_rest[site], 0.0)
        for arc in _arcs(network, site):
            if side[np.uint32(network.target[arc])] != SOURCE:
                total += network.residual_rest[arc]
    return total


@inline
def _arcs(network: Network, site: Index) -> range:
    first = np.uint64(site)
    return range(np.uint64(network.bounds[first]), np.uint64(network.bounds[first + np.uint64(1)]))


@inline
def _outward(network: Network, arc: Index, side: int) -> np.uint32:
    """Of an arc from parent to child and its twin, the one that carries the flow."""
    return np.uint32(arc) if side == SOURCE else np.uint32(network.twin[arc])


@inline
def _push(ring: Integers, counters: Integers, end: int, site: Index) -> None:
    ring[counters[end] & (len(ring) - 1)] = site
    counters[end] += 1


@inline
def _activate(trees: Trees, site: Index) -> None:
    if not trees.is_active[site]:
        trees.is_active[site] = True
        _push(trees.active, trees.counters, ACTIVE_IN, site)


@inline
def _make_orphan(trees: Trees, site: Index) -> None:
    trees.parent[site] = _ORPHAN
    _push(trees.orphans, trees.counters, _ORPHANS_IN, site)


@kernel
def plant(network: Network, trees: Trees) -> None:
    """Make a root of each site that has supply or demand."""
    for counter in range(COUNTERS):  # a slice would take several times as long to compile
        trees.counters[counter] = 0
    for site in range(np.uint64(len(trees.side))):
        trees.side[site] = np.sign(network.supply[site])
        trees.parent[site], trees.depth[site], trees.stamp[site] = _ROOT, 1, 0
        trees.is_active[site] = False
        if trees.side[site] != FREE:
            _activate(trees, site)


@inline
def _augment(network: Network, trees: Trees, bridge: np.uint32) -> int:
    """Fill the path through an arc from the source's tree to the sink's; returns its length."""
    target, twin, residual, supply = network.target, network.twin, network.residual, network.supply
    flow, length = residual[bridge], 0
    for side in SOURCE, SINK:
        site = np.uint32(target[_outward(network, bridge, -side)])
        while trees.parent[site] != _ROOT:
            arc = np.uint32(trees.parent[site])
            flow = min(flow, residual[_outward(network, arc, -side)])
            site = np.uint32(target[arc])
            length += 1
        flow = min(flow, side * supply[site])
    residual[bridge] -= flow
    residual[twin[bridge]] += flow
    for side in SOURCE, SINK:
        site = np.uint32(target[_outward(network, bridge, -side)])
        while trees.parent[site] != _ROOT:
            arc = np.uint32(trees.parent[site])
            residual[_outward(network, arc, side)] += flow
            residual[_outward(network, arc, -side)] -= flow
            if not residual[_outward(network, arc, -side)]:
                _make_orphan(trees, site)
            site = np.uint32(target[arc])
        supply[site] -= side * flow
        if not supply[site]:
            _make_orphan(trees, site)
    return length


@inline
def _rooted_depth(network: Network, trees: Trees, start: np.uint32) -> int:
    """A site's depth, or `_FAR` if an orphan is among its ancestors. Stamps the path."""
    time, site, depth = trees.counters[_TIME], start, 0
    while trees.stamp[site] != time:
        if trees.parent[site] == _ORPHAN:
            return _FAR
        if trees.parent[site] == _ROOT:
            trees.stamp[site], trees.depth[site] = time, 1
        else:
            site = np.uint32(network.target[np.uint32(trees.parent[site])])
            depth += 1
    depth += trees.depth[site]
    site, level = start, depth
    while trees.stamp[site] != time:
        trees.stamp[site], trees.depth[site] = time, level
        site = np.uint32(network.target[np.uint32(trees.parent[site])])
        level -= 1
    return depth


@inline
def _adopt(network: Network, trees: Trees, orphan: np.uint32) -> None:
    """Give an orphan the nearest parent that its tree has; or else free it, and its children."""
    side, least = trees.side[orphan], _FAR
    for arc in _arcs(network, orphan):
        other = np.uint32(network.target[arc])
        if trees.side[other] == side and network.residual[_outward(network, arc, -side)]:
            depth = _rooted_depth(network, trees, other)
            if depth < least:
                least, parent = depth, arc
    if least < _FAR:
        trees.parent[orphan], trees.depth[orphan] = parent, least + 1
        trees.stamp[orphan] = trees.counters[_TIME]
        return
    trees.side[orphan] = FREE
    for arc in _arcs(network, orphan):
        other = np.uint32(network.target[arc])
        if trees.side[other] == side:
            if network.residual[_outward(network, arc, -side)]:
                _activate(trees, other)
            if trees.parent[other] == network.twin[arc]:
                _make_orphan(trees, other)


@helper
def _augment_and_mend(network: Network, trees: Trees, bridge: np.uint32) -> int:
    counters = trees.counters
    counters[_TIME] += 1
    steps = _augment(network, trees, bridge)
    while counters[_ORPHANS_OUT] < counters[_ORPHANS_IN]:
        orphan = np.uint32(trees.orphans[counters[_ORPHANS_OUT] & (len(trees.orphans) - 1)])
        counters[_ORPHANS_OUT] += 1
        _adopt(network, trees, orphan)
        steps += network.bounds[orphan + 1] - network.bounds[orphan]
    return steps


@kernel
def grow(network: Network, trees: Trees, budget: int) -> None:
    """Grow the trees and fill the paths between them, for about ``budget`` looks at an arc.

    The flow is greatest once no site is active. The rings' length is a power of two.
    """
    counters = trees.counters
    while counters[ACTIVE_OUT] < counters[ACTIVE_IN] and budget > 0:
        site = np.uint32(trees.active[counters[ACTIVE_OUT] & (len(trees.active) - 1)])
        side, has_met = trees.side[site], False
        for arc in _arcs(network, site):
            other, budget = np.uint32(network.target[arc]), budget - 1
            if side == FREE or not network.residual[_outward(network, arc, side)]:
                continue
            if trees.side[other] == -side:
                budget -= _augment_and_mend(network, trees, _outward(network, arc, side))
                has_met = True
                break
            is_new = trees.side[other] == FREE
            is_older = trees.stamp[other] <= trees.stamp[site]
            if is_new or (is_older and trees.depth[other] > trees.depth[site] + 1):
                trees.side[other], trees.parent[other] = side, network.twin[arc]
                trees.stamp[other], trees.depth[other] = trees.stamp[site], trees.depth[site] + 1
            if is_new:
                _activate(trees, other)
        if not has_met:
            trees.is_active[site] = False
            counters[ACTIVE_OUT] += 1
