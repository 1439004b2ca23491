"""Means of spins and of edges from a boundary matrix product state, without drawing.

They are the derivatives of its log Z by the fields and the couplings. Reverse-mode differentiation
(as in Liao et al. 2019) gives all of them in one pass back through the steps, with the pivots held
fixed. The *adjoint* of a tensor is the derivative of log Z by its entries. Z is of degree one in
every tensor, so a tensor's product with its adjoint is 1, and that restores the scales which the
contraction has dropped.
"""

from typing import NamedTuple

from .boundary import (
    LANES,
    Boundary,
    Scratch,
    Splits,
    Tape,
    multiply,
    padded,
    spread,
    sum_middle,
    turn,
)
from .frontier import GROW, MOVE, SUM, towards_head
from .jit import inline, kernel
from .types import Index, Integers, Reals, Records
from .vector import full, load, store, total


class Moments(NamedTuple):
    """Both arrays have a last entry, for NONE. An edge's product is set for one half, or both."""

    means: Reals  # [site]
    products: Reals  # [half-edge]


@inline
def _difference(values: Reals, rank: Index) -> tuple[float, float]:
    """The sum of a row laid out as (spin, bond), and its part for up less that for down."""
    down = up = 0.0
    for bond in range(rank):
        down += float(values[bond])
        up += float(values[rank + bond])
    return up + down, up - down


@inline
def _undo_sum(
    centre: Reals, scratch: Scratch, behind: Index, ahead: Index
) -> tuple[float, float, float, float, float]:
    """Turn the window into its adjoint.

    Returns their product, and its sums with four signs: the middle spin, that times the one behind,
    that times the one ahead, and the product of those two.
    """
    half = padded(ahead)
    size = middle = from_behind = from_ahead = across = 0.0
    for pair in range(4):
        spin, offset = pair >> 1, (pair & 1) * half
        for start in range(0, half, LANES):
            gate, weights = load(scratch.gate[pair], start, LANES), full(LANES, 0.0)
            for row in range(behind):
                window = scratch.window[spin * behind + row]
                adjoint = load(centre[spin, row], start, LANES) * gate
                weights += adjoint * load(window, offset + start, LANES)
                store(window, offset + start, adjoint)
            store(scratch.row, start, weights)
        both, signed = _difference(scratch.row, ahead)
        behind_sign, middle_sign = 2 * spin - 1, 2 * (pair & 1) - 1
        size += both
        middle += middle_sign * both
        from_behind += behind_sign * middle_sign * both
        from_ahead += middle_sign * signed
        across += behind_sign * signed
    return size, middle, from_behind, from_ahead, across


@inline
def _weigh_centre(
    centre: Reals, made: Reals, scratch: Scratch, rank: Index, ahead: Index
) -> tuple[float, float]:
    """The product of the centre that a split ``made`` with its adjoint, plain and signed."""
    size = product = 0.0
    for spin in range(2):
        for row in range(rank):
            for place in range(2 * ahead, padded(ahead)):
                centre[spin, row, place] = 0.0
        for start in range(0, padded(ahead), LANES):
            weights = full(LANES, 0.0)
            for row in range(rank):
                adjoint = load(centre[spin, row], start, LANES)
                weights += adjoint * load(made[spin, row], start, LANES)
            store(scratch.row, start, weights)
        both, signed = _difference(scratch.row, ahead)
        size += both
        product += (2 * spin - 1) * signed
    return size, product


@inline
def _undo_split(
    centre: Reals, tensor: Reals, made: Reals, pivots: Integers, shape: Integers, scratch: Scratch
) -> float:
    """Make the window's adjoint from those of the centre and the tensor, one pivot at a time.

    Returns the mean product of the two spins in the head.
    """
    window, column = scratch.window, scratch.column
    rows, half, rank = 2 * shape[0], padded(shape[1]), shape[2]
    size, product = _weigh_centre(centre, made, scratch, rank, shape[1])
    for row in range(rows):
        for start in range(0, 2 * half, LANES):
            store(window[row], start, full(LANES, 0.0))
    for term in range(rank - 1, -1, -1):
        left, (i, j) = made[2, term], (pivots[term, 0], pivots[term, 1])
        pivot, overlap = made[int(j >= half), term, j - half * (j >= half)], 0.0
        for row in range(rows):
            sums = full(LANES, 0.0)
            for start in range(0, half, LANES):
                sums += load(window[row], start, LANES) * load(made[0, term], start, LANES)
                sums += load(window[row], half + start, LANES) * load(made[1, term], start, LANES)
            column[row] = (tensor[term, row] - total(sums)) / pivot
            overlap += column[row] * left[row]
        for spin in range(2):
            for start in range(0, half, LANES):
                place = spin * half + start
                sums = load(centre[spin, term], start, LANES) * (1 / size)
                for row in range(rows):
                    sums -= load(window[row], place, LANES) * left[row]
                store(window[i], place, load(window[i], place, LANES) + sums * (1 / left[i]))
        for row in range(rows):
            window[row, j] += column[row]
        window[i, j] -= overlap / left[i]
    return product / size


@inline
def _undo_product(
    centre: Reals, tensor: Reals, taken: Reals, shape: Integers, window: Reals
) -> None:
    """The adjoints of the centre and of the tensor that it took, from that of their product."""
    behind, inner, half, size = shape[0], shape[1], padded(shape[2]), 0.0
    for pair in range(4):
        spin, middle = pair >> 1, pair & 1
        for row in range(behind):
            adjoint = window[spin * behind + row, middle * half :]
            for bond in range(inner):
                sums = full(LANES, 0.0)
                for start in range(0, half, LANES):
                    sums += load(adjoint, start, LANES) * load(taken[2, bond], start, LANES)
                place = middle * inner + bond
                centre[spin, row, place] = value = total(sums)
                size += value * taken[spin, row, place]
    for bond in range(inner):
        for start in range(0, half, LANES):
            if_down = if_up = full(LANES, 0.0)
            for spin in range(2):
                for row in range(behind):
                    adjoint, factors = window[spin * behind + row], taken[spin, row]
                    if_down += load(adjoint, start, LANES) * factors[bond]
                    if_up += load(adjoint, half + start, LANES) * factors[inner + bond]
            store(tensor[bond], start, (if_down + if_up) * (1 / size))
    for spin in range(2):
        for row in range(behind):
            for start in range(0, padded(inner), LANES):
                values = load(centre[spin, row], start, LANES) * (1 / size)
                store(centre[spin, row], start, values)
            for place in range(2 * inner, padded(inner)):
                centre[spin, row, place] = 0.0


@kernel
def differentiate(
    steps: Records,
    gates: Reals,
    side: int,
    adjoint: Boundary,
    records: tuple[Tape, Splits],
    scratch: Scratch,
    moments: Moments,
) -> None:
    """Take the adjoint back through these steps, which followed one with this ``side`` behind."""
    (tape, splits), (tensors, _, centre) = records, adjoint
    entry, split = len(tape.ranks), len(splits.ranks)
    for number in range(len(steps) - 1, -1, -1):
        step = steps[number]
        entry -= step.kind != GROW
        split -= step.kind != SUM
        behind = tape.ranks[entry, 0] if step.kind == SUM else splits.ranks[split, 0]
        ahead = tape.ranks[entry, 2] if step.kind == SUM else splits.ranks[split, 1]
        inner = ahead if step.kind == GROW else tape.ranks[entry, 1]
        if step.kind != MOVE:
            spread(gates[number], scratch.gate, ahead)
        if step.kind == SUM:
            multiply(tape.tensors[entry], scratch.window, behind, inner, ahead)
            sums = _undo_sum(centre, scratch, behind, ahead)
            size, middle, from_behind, from_ahead, across = sums
            moments.means[step.middle] = middle / size
            moments.products[step.from_behind] = from_behind / size
            moments.products[step.from_ahead] = from_ahead / size
            moments.products[step.across] = across / size
        else:
            left = tensors[step.slot_behind + towards_head(step.side)]
            made, pivots, shape = splits.tensors[split], splits.pivots[split], splits.ranks[split]
            product = _undo_split(centre, left, made, pivots, shape, scratch)
            moments.products[step.from_ahead] = product
        if step.kind == GROW:  # the adjoint of adding a spin is summing it out
            sum_middle(centre, scratch, behind, ahead)
        else:
            taken = tensors[step.slot_ahead + towards_head(1 - step.side)]
            _undo_product(centre, taken, tape.tensors[entry], tape.ranks[entry], scratch.window)
        if step.side != (steps[number - 1].side if number else side):
            turn(centre, scratch.window, inner, behind)
