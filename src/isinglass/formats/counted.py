"""Lists that count their entries first: a line with n and m, then m rows ``i j value``.

Max-cut graphs, three kinds of QUBO and Qubist's Ising models all look like this, and differ only
in what the numbers mean.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arguments import require_size
from ..core.model import Ising
from ..core.terms import Terms
from .cells import is_numberish, number, whole_number
from .layout import find_table
from .source import Options
from .terms import from_rows, one_triangle
from .text import Text, WordLine
from .triplets import Edges, Triplets, triplets_of

COMMENTS = "#%cC"


class Counts(NamedTuple):
    line: int
    n: int
    m: int


def counts_line(text: Text) -> WordLine | None:
    """The first line that begins with a number, if it begins with two whole ones."""
    for line, cells in text.top(COMMENTS):
        is_title = not is_numberish(cells[0]) or (len(cells) > 1 and number(cells[1]) is None)
        if not is_title:
            is_counts = len(cells) > 1 and None not in map(whole_number, cells[:2])
            return WordLine(line, cells) if is_counts else None
    return None


def checked_counts(text: Text, line: int, n: str, m: str) -> Counts:
    counts = Counts(line, text.whole(line, n), text.whole(line, m))
    if min(counts.n, counts.m) < 0:
        raise text.error(line, "the counts must not be negative")
    require_size(counts.n, counts.m, f"{text.path}, line {line}: the problem")
    return counts


def find_counts(text: Text, takes_more: bool = False) -> Counts:
    """Without ``takes_more``, a third number is refused, since it could be an offset."""
    expected = "expected a first line 'n m', which counts the variables and entries"
    if (found := counts_line(text)) is None:
        raise text.error(None, expected)
    n, m, *more = found.cells
    if not takes_more and any(map(is_numberish, more)):
        raise text.error(found.line, expected)
    return checked_counts(text, found.line, n, m)


def read_entries(
    text: Text, counts: Counts, first: int, options: Options, *, may_be_bare: bool = False
) -> Terms:
    """As `read_rows`, and there must be as many as are promised."""
    rows = read_rows(text, counts, first, options, may_be_bare=may_be_bare)
    require_promised(text, counts, len(rows[2]))
    return rows


def read_rows(
    text: Text, counts: Counts, first: int, options: Options, *, may_be_bare: bool = False
) -> Terms:
    """The rows below the counts. The file numbers their ends from ``first``, and the result from 0.

    With ``may_be_bare``, rows of two columns have the value 1.
    """
    contents = Edges(has_values=not may_be_bare, marks=COMMENTS)
    table = find_table(text, contents, options, counts.line)
    if table.head and table.width != 3 and not (may_be_bare and table.width == 2):
        raise table.error(f"expected 3 columns but found {table.width}")
    rows = triplets_of(table, replace(contents, has_values=table.width == 3), options)
    return _positions(rows, first, counts.n)


def require_promised(text: Text, counts: Counts, found: int) -> None:
    if found != counts.m:
        cause = "it is cut short (truncated)" if found < counts.m else "correct the header"
        raise text.error(
            counts.line,
            f"the header promises {counts.m:,} entries, but the file has {found:,}: {cause}",
        )


def _positions(rows: Triplets, first: int, n: int) -> Terms:
    i, j, last = np.asarray(rows.i), np.asarray(rows.j), first + n - 1
    if len(i) and not first <= min(i.min(), j.min()) <= max(i.max(), j.max()) <= last:
        row = int(np.argmax((np.minimum(i, j) < first) | (np.maximum(i, j) > last)))
        message = f"the edge {i[row]} {j[row]} is outside the range {first} to {last}"
        if 0 in (i[row], j[row]):
            message += "; for Ising terms counted from 0, give format qubist"
        raise rows.table.text.error(rows.table.line_of(row), message)
    i = np.subtract(i, first, dtype=np.int32, casting="unsafe")
    j = np.subtract(j, first, dtype=np.int32, casting="unsafe")
    return i, j, rows.values


def symmetric_qubo(text: Text, counts: Counts, options: Options, sign: int) -> Ising:
    """The model with energy ``sign * z·Qz``, from one triangle of a symmetric Q, counted from 1."""
    i, j, values = one_triangle(read_entries(text, counts, 1, options), counts.n)
    both_triangles = np.where(i == j, 1, 2)
    return from_rows(range(1, counts.n + 1), (i, j, sign * both_triangles * values), 0.0, "binary")
