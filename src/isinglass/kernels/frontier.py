"""The order in which a boundary matrix product state takes up a planar graph.

The *frontier* is the row of spins that have been reached and not yet summed out. Each takes its
edges from the two ends of their order round it, so the rest of the graph always lies on one side of
the frontier, and no two of its edges cross. A *head* of two neighbouring spins goes to and fro, and
in each pass moves the frontier over one layer of faces. A *chord*, an edge between two spins of the
frontier, shuts off a pocket of the graph; the head finishes that before it goes on.

The frontier runs along edges, its *links*, wherever it can. Half of a link counts when the frontier
reaches it, and half when it moves on. Cutting through a face instead would hide its frustration
from both sides, and a cold glass would need a far larger bond.
"""

from typing import NamedTuple

import numpy as np

from .jit import helper, inline, kernel
from .types import Flags, Index, Integers, Records

NONE = -1  # no edge; or no spin, which also stands at both ends of the frontier
LEFT, RIGHT = 0, 1
_FRESH, _NOWHERE = 2, 3  # a spin's place, if it is not to the LEFT or RIGHT of the head's middle

# A step works on three spins in a row, of which the one behind is the head's.
GROW = 0  # put a new spin in the middle of the head, and leave the one behind
SUM = 1  # take the next spin ahead into the head, and sum out the one that is then in the middle
MOVE = 2  # take the next spin ahead, and leave the one behind

STEP = np.dtype(
    [
        ("kind", np.int8),
        ("side", np.int8),  # the one that is behind
        ("behind", np.int32),
        ("middle", np.int32),
        ("ahead", np.int32),
        ("from_behind", np.int32),  # the links, as half-edges: these two lead to the middle
        ("from_ahead", np.int32),
        ("across", np.int32),  # from behind to ahead
        ("slot_behind", np.int32),  # of the tensors next to the three spins
        ("slot_ahead", np.int32),
    ],
    align=True,
)


class Drawing(NamedTuple):
    """A planar graph, by half-edge."""

    target: Integers
    twin: Integers  # with a last entry, for NONE
    inward: Integers  # [side, half-edge]: the next one round its source, coming from that side
    is_small: Flags  # [side, half-edge]: whether the face on that side is taken up in one pass


class Frontier(NamedTuple):
    """The arrays by site have a last entry, for NONE."""

    place: Integers
    edges_left: Integers
    outermost: Integers  # [site, side]: the half-edge that is next on that side
    born: Integers  # the pass in which the spin was reached
    beyond: Integers  # the next spin away from the head
    link: Integers  # to the next spin towards the head's middle, or across that
    head: Integers  # [side]
    slot: Integers  # [side]: of the spin beyond the head's; from 0 up on the left, from -1 down
    pockets: Integers  # [depth]: a chord, and the side and pass with which to go on after it


def empty_frontier(degrees: Integers) -> Frontier:
    place = np.full(len(degrees) + 1, _FRESH, np.int32)
    place[NONE] = _NOWHERE
    born, beyond, link = np.full((3, len(place)), NONE, np.int32)
    return Frontier(
        place=place,
        edges_left=np.append(degrees, 0).astype(np.int32),
        outermost=np.full((len(place), 2), NONE, np.int32),
        born=born,
        beyond=beyond,
        link=link,
        head=np.full(2, NONE, np.int32),
        slot=np.array([0, -1], np.int32),
        pockets=np.full((degrees.sum() // 2 + 1, 3), NONE, np.int32),
    )


@inline
def towards_head(side: Index) -> Index:
    """From the slot of a spin on this side to that of the next."""
    return 1 - 2 * side


@inline
def _next_neighbour(drawing: Drawing, frontier: Frontier, site: Index, side: Index) -> int:
    return drawing.target[frontier.outermost[site, side]] if frontier.edges_left[site] else NONE


@helper
def _link(drawing: Drawing, frontier: Frontier, site: Index, other: Index, side: Index) -> int:
    """Take up the edge from a spin on this side to the one beside it, if it is next for both."""
    edge, back = frontier.outermost[site, 1 - side], frontier.outermost[other, side]
    if not frontier.edges_left[site] or not frontier.edges_left[other]:
        return NONE
    if drawing.twin[edge] != back:
        return NONE
    frontier.outermost[site, 1 - side] = drawing.inward[1 - side, edge]
    frontier.outermost[other, side] = drawing.inward[side, back]
    frontier.edges_left[site] -= 1
    frontier.edges_left[other] -= 1
    return edge


@inline
def _reach(drawing: Drawing, frontier: Frontier, site: Index, side: Index) -> int:
    """The fresh spin that is next on this side of a site, with its edge back ready to be taken."""
    edge = frontier.outermost[site, side]
    fresh, back = drawing.target[edge], drawing.twin[edge]
    frontier.outermost[fresh, 1 - side] = back
    frontier.outermost[fresh, side] = drawing.inward[side, back]
    return fresh


@helper
def _take_step(
    drawing: Drawing,
    frontier: Frontier,
    steps: Records,
    kind: Index,
    side: Index,
    fresh: Index,
) -> None:
    """Record a step as the first of these, and take it. ``side`` is the one that is behind."""
    place, _, _, _, beyond, link, head, slot, _ = frontier
    step, behind, ahead = steps[0], head[side], head[1 - side]
    middle = np.int32(fresh) if kind == GROW else ahead
    if kind == GROW:
        step.across = link[behind]
        step.from_behind = _link(drawing, frontier, behind, middle, side)
        step.from_ahead = _link(drawing, frontier, ahead, middle, 1 - side)
    else:
        ahead = beyond[middle]
        slot[1 - side] -= towards_head(1 - side)
        step.from_behind, step.from_ahead = link[behind], link[ahead]
        step.across = _link(drawing, frontier, behind, ahead, side) if kind == SUM else NONE
    step.kind, step.side, step.behind, step.middle, step.ahead = kind, side, behind, middle, ahead
    step.slot_behind, step.slot_ahead = slot[side], slot[1 - side]
    head[1 - side] = ahead
    if kind == SUM:
        link[behind], link[ahead] = step.across, drawing.twin[step.across]
    else:
        link[behind], link[ahead] = step.from_behind, step.from_ahead
        link[middle] = drawing.twin[step.from_ahead]
        head[side], beyond[middle], place[middle] = middle, behind, side
        slot[side] += towards_head(side)


@kernel
def plan(drawing: Drawing, frontier: Frontier, starts: Integers, steps: Records) -> int:
    """Plan the components in turn.

    Each has a row in ``starts``: a site whose outermost edges are set, and how many further spins
    of the rim are on the first frontier. Returns the number of steps, or NONE if they lack room.
    """
    place, edges_left, outermost, born, _, _, head, _, pockets = frontier
    side = np.int64(LEFT)  # for a literal, Numba would compile the helpers twice
    this_pass = passes = 0
    count = started = depth = arc = 0
    while count < len(steps):
        first, second = head[side], head[1 - side]
        edge = outermost[second, side]
        target = _next_neighbour(drawing, frontier, second, side)
        kind, behind, fresh = SUM, side, NONE
        if first != NONE and not edges_left[first]:
            behind = 1 - side
        elif first == NONE and second == NONE:
            if started == len(starts):
                return count
            kind, fresh, arc = GROW, starts[started, 0], starts[started, 1]
            behind = side = np.int64(LEFT)
            started += 1
        elif arc and place[_next_neighbour(drawing, frontier, first, 1 - side)] == _FRESH:
            kind, fresh, arc = GROW, _reach(drawing, frontier, first, 1 - side), arc - 1
        elif second == NONE or place[target] == side:  # the head turns, at the end or at a chord
            chord = min(edge, drawing.twin[edge])
            if second != NONE and chord != pockets[depth, 0]:
                depth += 1
                pockets[depth, 0], pockets[depth, 1], pockets[depth, 2] = chord, side, this_pass
            passes, arc = passes + 1, 0
            side, this_pass = 1 - side, passes
            continue
        elif place[target] == _FRESH and born[second] < this_pass:
            goes_round = place[_next_neighbour(drawing, frontier, first, 1 - side)] == _FRESH
            if goes_round and drawing.is_small[side, edge]:
                kind, fresh = GROW, _reach(drawing, frontier, first, 1 - side)
            else:
                kind, fresh = GROW, _reach(drawing, frontier, second, side)
        elif edges_left[second]:
            kind = MOVE
        born[fresh] = passes
        _take_step(drawing, frontier, steps[count:], kind, behind, fresh)
        step = steps[count]
        count += 1
        if depth and kind == SUM and pockets[depth, 0] in (step.across, drawing.twin[step.across]):
            side, this_pass = pockets[depth, 1], pockets[depth, 2]
            depth -= 1
    return NONE
