"""The weight of the frontier's spins, summed over all behind it, as a matrix product state.

Each spin outside the head has a tensor, ``[bond towards the head, (spin, bond away from it)]``. The
head has the *centre*, ``[spin behind, bond behind, (spin ahead, bond ahead)]``. A step multiplies
the centre by a *gate* that holds its couplings, and splits off the tensor of a spin that it leaves.
Rows are padded with zeros to whole vectors.

The split is Gaussian elimination with complete pivoting, stopped at the bond (as in Núñez Fernández
et al. 2024). On these steeply graded matrices it truncates nearly as well as the singular values
do, at a small part of their cost, and keeps the relative precision of far smaller entries.
"""

from typing import NamedTuple

import numpy as np

from .frontier import GROW, MOVE, SUM, towards_head
from .jit import helper, inline, kernel
from .types import Index, Integers, Reals, Records
from .vector import full, load, minimum, stack, store, total, view

LANES = 8
# A *key* is minus the size of an entry, with the entry's place in its last bits. The least key then
# names the pivot, with no second search.
_COLUMN_BITS = 10
_COLUMN_MASK = 2**_COLUMN_BITS - 1
_SIZE_MASK = 2**63 - 2 ** (2 * _COLUMN_BITS)
_SIGN = -(2**63)
_NEGLIGIBLE = 1e-280  # a pivot below this has no reciprocal worth the name


class Terms(NamedTuple):
    """The model times beta. The arrays by half-edge have a last entry, for NONE."""

    fields: Reals  # [site]
    couplings: Reals  # [half-edge]
    messages: Reals  # [half-edge]: a field on its source, which stands in for it until it counts
    twin: Integers


class Boundary(NamedTuple):
    """The matrix product state between two steps."""

    tensors: Reals  # [slot]
    ranks: Integers  # [slot]: the size of the bond towards the head
    centre: Reals  # with the sides of the last step


class Tape(NamedTuple):
    """What drawing needs of each step that takes a spin into the head."""

    tensors: Reals  # [entry]: the two halves of the centre, and the tensor that was taken
    ranks: Integers  # [entry]: of the bonds behind, between those two, and ahead


class Splits(NamedTuple):
    """What the derivatives need of each step that leaves a spin. If it is empty, none is kept."""

    tensors: Reals  # [split]: the two halves of the new centre, and the tensor that was left
    ranks: Integers  # [split]: of the bonds behind, ahead, and between those two
    pivots: Integers  # [split, term]: its row and column in the window


class Scratch(NamedTuple):
    window: Reals  # [(spin, bond) behind, (middle spin, padded (spin, bond) ahead)]
    gate: Reals  # [spin behind and middle spin, (spin, bond) ahead]
    row: Reals  # of the last pivot
    column: Reals  # of the last pivot, divided by it
    is_open: Integers  # [column]: all bits are set while it can hold a pivot
    key_bits: Integers  # [column]: the sign, and the column's number
    pivots: Integers  # [term]: its row and column
    cutoffs: Reals  # [term]: relative to the first pivot, the size below which it is dropped


@inline
def _half_link(terms: Terms, edge: Index, source: int, target: int) -> float:
    replaced = terms.messages[edge] * source + terms.messages[terms.twin[edge]] * target
    return (terms.couplings[edge] * source * target - replaced) / 2


@kernel
def gate_exponents(steps: Records, terms: Terms, exponents: Reals) -> None:
    """Fill ``exponents[step, (behind, middle, ahead)]``, with 0 as the largest of each step."""
    for number in range(len(steps)):
        step, largest = steps[number], -np.inf
        field = terms.fields[step.middle] if step.kind == GROW else 0.0
        for entry in range(8):
            behind, middle, ahead = (entry >> 1 & 2) - 1, (entry & 2) - 1, (entry << 1 & 2) - 1
            value = field * middle + _half_link(terms, step.across, behind, ahead)
            value += _half_link(terms, step.from_behind, behind, middle)
            value += _half_link(terms, step.from_ahead, ahead, middle)
            exponents[number, entry] = value
            largest = max(largest, value)
        for entry in range(8):
            exponents[number, entry] -= largest


@inline
def padded(rank: Index) -> Index:
    return (2 * rank + LANES - 1) & -LANES


@inline
def turn(centre: Reals, spare: Reals, behind: Index, ahead: Index) -> None:
    """Exchange the centre's two sides, which are to have these ranks."""
    for spin in range(2):
        for row in range(ahead):
            for column in range(2 * behind):
                spare[column, spin * ahead + row] = centre[spin, row, column]
    for spin in range(2):
        for row in range(behind):
            for column in range(2 * ahead):
                centre[spin, row, column] = spare[spin * behind + row, column]


@helper
def _copy(source: Reals, target: Reals, rows: Index, rank: Index) -> None:
    width = source.shape[1]
    for row in range(rows):
        for start in range(row * width, row * width + 2 * rank, LANES):
            store(target, start, load(source, start, LANES))


@inline
def multiply(tensors: Reals, window: Reals, behind: Index, inner: Index, ahead: Index) -> None:
    """Make the window the product of the centre and the tensor that it takes."""
    width, stride, half = tensors.shape[2], window.shape[1], padded(ahead)
    taken, second = tensors[2], np.uint64(inner)
    for start in range(0, half, LANES):
        for row in range(behind):
            lower, upper = tensors[0, row], tensors[1, row]
            down_down = down_up = up_down = up_up = full(LANES, 0.0)
            for bond in range(second):
                values = load(taken, np.int64(bond) * width + start, LANES)
                down_down += values * lower[bond]
                down_up += values * lower[second + bond]
                up_down += values * upper[bond]
                up_up += values * upper[second + bond]
            store(window, row * stride + start, down_down)
            store(window, row * stride + half + start, down_up)
            store(window, (behind + row) * stride + start, up_down)
            store(window, (behind + row) * stride + half + start, up_up)


@inline
def spread(gate: Reals, rows: Reals, ahead: Index) -> None:
    """Lay a gate out like a row. Each value runs over into the next one's lanes; the last is 0."""
    for pair in range(4):
        for spin in range(2):
            for start in range(spin * ahead, (spin + 1) * ahead, LANES):
                store(rows[pair], start, full(LANES, gate[2 * pair + spin]))
        store(rows[pair], 2 * ahead, full(LANES, 0.0))


@inline
def _grow(centre: Reals, scratch: Scratch, behind: Index, ahead: Index) -> None:
    half = padded(ahead)
    for pair in range(4):
        spin, middle = pair >> 1, pair & 1
        for start in range(0, half, LANES):
            gate = load(scratch.gate[pair], start, LANES)
            for row in range(behind):
                values = load(centre[spin, row], start, LANES) * gate
                store(scratch.window[spin * behind + row], middle * half + start, values)


@inline
def sum_middle(centre: Reals, scratch: Scratch, behind: Index, ahead: Index) -> float:
    """Sum the window times the gate over the middle spin. Returns the sum of the entries' sizes."""
    half, sizes = padded(ahead), full(LANES, 0.0)
    for spin in range(2):
        for start in range(0, half, LANES):
            if_down = load(scratch.gate[2 * spin], start, LANES)
            if_up = load(scratch.gate[2 * spin + 1], start, LANES)
            for row in range(behind):
                window = scratch.window[spin * behind + row]
                values = load(window, start, LANES) * if_down
                values += load(window, half + start, LANES) * if_up
                store(centre[spin, row], start, values)
                sizes += view(view(values, np.int64) & ~_SIGN, np.float64)
    return total(sizes)


@inline
def _sum_out(centre: Reals, scratch: Scratch, behind: Index, ahead: Index) -> bool:
    """Sum out the middle spin, into a centre of size 1. Returns false if it is 0."""
    size = sum_middle(centre, scratch, behind, ahead)
    for spin in range(2):
        for row in range(behind):
            for start in range(0, padded(ahead), LANES):
                store(centre[spin, row], start, load(centre[spin, row], start, LANES) * (1 / size))
    return size > _NEGLIGIBLE


@inline
def _eliminate(scratch: Scratch, rows: Index, columns: Index) -> int:
    """Subtract ``scratch.column`` times ``scratch.row`` from the window. Returns the least key."""
    window, stride, keys = scratch.window, scratch.window.shape[1], stack(LANES, np.int64)
    least = other_least = full(LANES, 0.0)
    for start in range(0, columns, LANES):
        subtracted = load(scratch.row, start, LANES)
        masks = load(scratch.is_open, start, LANES) & _SIZE_MASK
        bits = load(scratch.key_bits, start, LANES)
        for row in range(np.uint64(rows)):
            place = np.int64(row) * stride + start
            values = load(window, place, LANES) - subtracted * scratch.column[row]
            store(window, place, values)
            keyed = view(view(values, np.int64) & masks | bits, np.float64)
            least, other_least = other_least, minimum(least, keyed)  # two chains hide the latency
            bits += 2**_COLUMN_BITS
    store(keys, 0, view(minimum(least, other_least), np.int64) & ~_SIGN)
    key = 0
    for lane in range(LANES):
        key = max(key, keys[lane])
    return key


@inline
def _split(scratch: Scratch, tensor: Reals, centre: Reals, behind: Index, ahead: Index) -> int:
    """Write the window as the product of a tensor and a centre, and return the rank between them.

    The tensor's rows get a norm of 1, so the centre weighs each term by all the states in it.
    """
    window, _, row, column, is_open, _, pivots, cutoffs = scratch
    half, most, scale = padded(ahead), min(len(tensor), 2 * behind, 4 * ahead), 0.0
    for place in range(half):
        is_open[place] = is_open[half + place] = -1 if place < 2 * ahead else 0
    for place in range(padded(behind)):
        column[place] = 0.0
    for rank in range(most):
        key = _eliminate(scratch, 2 * behind, 2 * half)
        i, j = key >> _COLUMN_BITS & _COLUMN_MASK, key & _COLUMN_MASK
        if not is_open[j] or not abs(window[i, j]) > _NEGLIGIBLE:
            return rank
        if abs(window[i, j]) * scale < cutoffs[rank]:
            return rank
        inverse, norm = 1 / window[i, j], 0.0
        for place in range(np.uint64(2 * behind)):
            column[place] = window[place, np.uint64(j)] * inverse
            norm += column[place] ** 2
        column[i], norm = 1.0, np.sqrt(norm)
        scale = scale or abs(inverse)
        for start in range(0, 2 * half, LANES):
            # What rounding has left in the columns of earlier pivots must not reach small entries.
            bits = view(load(window[i], start, LANES), np.int64) & load(is_open, start, LANES)
            store(row, start, view(bits, np.float64))
            spin = start >= half
            weighed = view(bits, np.float64) * (norm * scale)
            store(centre[int(spin), rank], start - spin * half, weighed)
        for start in range(0, 2 * behind, LANES):
            store(tensor[rank], start, load(column, start, LANES) * (1 / norm))
        is_open[j], pivots[rank, 0], pivots[rank, 1] = 0, i, j
    return most


@inline
def _keep_split(
    splits: Splits, split: Index, centre: Reals, tensor: Reals, pivots: Integers
) -> None:
    kept, shape = splits.tensors[split], splits.ranks[split]
    behind, ahead, rank = shape[0], shape[1], shape[2]
    _copy(centre[0], kept[0], rank, ahead)
    _copy(centre[1], kept[1], rank, ahead)
    _copy(tensor, kept[2], rank, behind)
    for term in range(np.uint64(rank)):
        splits.pivots[split, term, 0] = pivots[term, 0]
        splits.pivots[split, term, 1] = pivots[term, 1]


@kernel
def contract(
    steps: Records,
    gates: Reals,
    side: int,
    boundary: Boundary,
    records: tuple[Tape, Splits],
    scratch: Scratch,
) -> bool:
    """Take these steps, after one with this ``side`` behind. Returns false if all underflows."""
    (tensors, ranks, centre), (tape, splits) = boundary, records
    entry = split = np.int64(0)  # for a literal 0, Numba would compile the helpers twice
    for number in range(len(steps)):
        step = steps[number]
        taken = step.slot_ahead + towards_head(1 - step.side)
        behind, ahead = ranks[step.slot_behind], ranks[step.slot_ahead]
        inner = ahead if step.kind == GROW else ranks[taken]
        if step.side != side:
            side = step.side
            turn(centre, scratch.window, behind, inner)
        if step.kind != MOVE:
            spread(gates[number], scratch.gate, ahead)
        if step.kind == GROW:
            _grow(centre, scratch, behind, ahead)
        else:
            recorded = tape.tensors[entry]
            _copy(centre[0], recorded[0], behind, inner)
            _copy(centre[1], recorded[1], behind, inner)
            _copy(tensors[taken], recorded[2], inner, ahead)
            tape.ranks[entry, 0], tape.ranks[entry, 1], tape.ranks[entry, 2] = behind, inner, ahead
            entry += 1
            multiply(recorded, scratch.window, behind, inner, ahead)
        if step.kind == SUM:
            has_weight = _sum_out(centre, scratch, behind, ahead)
        else:
            left = step.slot_behind + towards_head(side)
            ranks[left] = _split(scratch, tensors[left], centre, behind, ahead)
            has_weight = ranks[left] > 0
            if split < len(splits.ranks):
                shape = splits.ranks[split]
                shape[0], shape[1], shape[2] = behind, ahead, ranks[left]
                _keep_split(splits, split, centre, tensors[left], scratch.pivots)
                split += 1
        if not has_weight:
            return False
    return True
