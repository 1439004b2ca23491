"""What the formats that list a model's terms line by line have in common."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from ..core.arguments import Array, require_size
from ..core.errors import InputError
from ..core.labels import Labels
from ..core.model import Ising, Units
from ..core.terms import Terms, from_terms

_LINES = 2**16  # that are formatted at once, so that writing needs little memory


def from_rows(labels: Labels, rows: Terms, offset: float, units: Units) -> Ising:
    """The model whose energy is the sum of these terms; a row with i = j is linear."""
    i, j, values = rows
    require_size(len(labels), len(i))
    linear = np.flatnonzero(i == j)
    biases = np.bincount(i[linear], values[linear], len(labels))
    if len(linear):
        i, j, values = (np.delete(column, linear) for column in (i, j, values))
    return from_terms(biases, (i, j, values), offset, labels, units)


def _sorted_pairs(rows: Terms, chosen: Array) -> Array:
    """The chosen rows as columns of (smaller end, larger end, value), in rising order."""
    i, j, values = (column[chosen] for column in rows)
    pairs = np.array([np.minimum(i, j), np.maximum(i, j), values])
    return pairs[:, np.lexsort(pairs[::-1])]


def _is_mirrored(rows: Terms) -> bool:
    """Whether there are pairs, and each is listed in both directions with the same value."""
    i, j, _ = rows
    upward, downward = i < j, i > j
    if not 0 < np.count_nonzero(upward) == np.count_nonzero(downward):
        return False
    return np.array_equal(_sorted_pairs(rows, upward), _sorted_pairs(rows, downward))


def _upper_triangle(rows: Terms) -> Terms:
    i, j, values = rows
    return i[i <= j], j[i <= j], values[i <= j]


def counted_once(rows: Terms, both_ways: str | None) -> Terms:
    """The rows of a list in which repeats add up, unless it is a symmetric matrix in full."""
    if both_ways == "add":
        return rows
    is_mirrored = _is_mirrored(rows)
    if both_ways is None and is_mirrored:
        raise InputError(
            "every pair is listed in both directions, with the same value; give both_ways "
            "(--both-ways) as once if that is one coupling, or as add if the two add up"
        )
    if both_ways == "once" and not is_mirrored:
        raise InputError(
            "both_ways is 'once', but not every pair is listed in both directions alike"
        )
    return _upper_triangle(rows) if is_mirrored else rows


def one_triangle(rows: Terms, n: int) -> Terms:
    """One triangle of a symmetric matrix, though the file may list entries in both."""
    i, j, _ = rows
    return rows if (i <= j).all() or (i >= j).all() else distinct_pairs(rows, n)


def distinct_pairs(rows: Terms, n: int) -> Terms:
    """Each pair once, in whichever direction and however often it is listed."""
    i, j, values = rows
    places = np.minimum(i, j).astype(np.int64) * n + np.maximum(i, j)
    _, kept, entry = np.unique(places, return_index=True, return_inverse=True)
    differing = values != values[kept][entry]
    if differing.any():
        k = np.argmax(differing)
        raise InputError(
            f"the entry {i[k] + 1} {j[k] + 1} of a symmetric matrix is listed with two values, "
            f"{values[kept[entry[k]]]:g} and {values[k]:g}; for terms that add up, give format coo"
        )
    return i[kept], j[kept], values[kept]


def require_holds(
    model: Ising,
    name: str,
    *,
    fields: bool = True,
    offset: bool = True,
    labels: bool = True,
    fixed: bool = False,
) -> None:
    """Refuse to write what the format ``name`` would lose. The keywords say what it can hold.

    A format without labels numbers the spins in order, from 0 or from 1.
    """
    if not labels and not any(tuple(model.labels) == tuple(range(k, k + model.n)) for k in (0, 1)):
        raise InputError(
            f"the {name} format cannot hold these labels; write .npz, "
            "or number the spins with relabel"
        )
    losses = {
        "fields": not fields and model.h.any(),
        "an offset": not offset and model.offset != 0,
        "fixed spins": not fixed and model.pinned.any(),
    }
    if lost := [what for what, is_lost in losses.items() if is_lost]:
        raise InputError(
            f"the {name} format cannot hold {' or '.join(lost)}; write .npz, which loses nothing"
        )


def decimal(value: float) -> str:
    """The shortest text that reads back exactly, and has no exponent, which some readers skip."""
    text = repr(value + 0.0)  # the sum turns -0.0 into 0.0
    return np.format_float_positional(value, trim="-") if "e" in text else text.removesuffix(".0")


def in_parts(*columns: Array) -> Iterator[Iterator[tuple]]:
    """The columns' rows as plain Python values, a part at a time."""
    for start in range(0, len(columns[0]), _LINES):
        yield zip(*(column[start : start + _LINES].tolist() for column in columns), strict=True)


def write_rows(file: IO[str], i: Array, j: Array, values: Array) -> None:
    for rows in in_parts(i, j, values):
        file.writelines(f"{a} {b} {decimal(value)}\n" for a, b, value in rows)
