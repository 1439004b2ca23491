"""A square matrix as text, with or without names above its columns and before its rows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from ..core.arguments import Array, require_size
from ..core.errors import InputError
from ..core.labels import Labels
from .cells import label_cell, number, to_label, whole_number
from .columns import end_columns, has_time_column, value_columns
from .layout import find_table
from .rows import Cells, Row, non_empty, trimmed
from .source import AUTO, Source
from .table import Contents, Table
from .text import words

_WIDEST_LIST = 4  # columns of a list of edges without known names: two ends, a value and a time
_FEW_NAMES = 10  # the tenth letter is j, which names a coupling


class _Square(Contents):
    has_counts = True

    def is_row(self, cells: Cells) -> bool:
        """Numbers, perhaps after a name. One number alone is the matrix's size."""
        filled = non_empty(cells)
        return len(filled) > 1 and all(number(cell) is not None for cell in filled[1:])

    def is_header(self, cells: Cells) -> bool:
        """Different names after a corner, which may be numbers; or those of a list of edges."""
        if _names_a_list(cells):
            return True
        names = trimmed(cells)[1:]
        are_indices = all(map(str.isdigit, names))
        are_names = all(name.isdigit() or number(name) is None for name in names)
        has_corner = (are_indices and number(cells[0]) is None) or (are_names and not cells[0])
        return has_corner and len(names) > 1 and all(names) and len(set(names)) == len(names)

    def header_or_row(self, row: Row, below: Sequence[Row]) -> bool | None:
        row_names = {other.cells[0] for other in below}
        return bool(below) and all(row_names) and (not row.cells[0] or row_names <= set(row.cells))


def _names_a_list(names: Cells) -> bool:
    """Whether this is the header of a list of edges.

    A long one is not, since a matrix with the columns a, b, c and so on also has an i and a j.
    """
    return len(names) < _FEW_NAMES and bool(value_columns(names) and end_columns(names))


def _is_coupling_matrix(rows: list[Cells]) -> bool:
    """Whether the rows form a square that is symmetric with a zero diagonal."""
    if any(len(cells) != len(rows) for cells in rows):
        return False
    matrix = np.array([[number(cell) for cell in cells] for cells in rows], float)
    return bool(matrix.any() and (matrix == matrix.T).all() and not matrix.diagonal().any())


def _table(source: Source) -> Table:
    """The table. A first row of numbers is its header if there is one row too many without."""
    options = source.options
    table = find_table(source.text, _Square(), options)
    if table.names is not None or options.header is not None or not table.head:
        return table
    numbers = [str(k) for k in range(table.width + 1)]
    is_counting = table.head[0] in (numbers[:-1], numbers[1:])
    may_be_edge = table.width == 3 and options.format is None  # as 0,1,2 may
    if _is_coupling_matrix(table.head[1:]) or (is_counting and not may_be_edge):
        count = sum(1 for _ in islice(table.rows(), table.width + 2))
        if count == table.width + 1:
            return find_table(source.text, _Square(), replace(options, header=True))
    return table


def _repeats_names(table: Table) -> bool:
    """Whether most rows begin with a name that the header gives to a column, each with its own."""
    rows = {to_label(cells[0]) for cells in table.head}
    columns = set(map(to_label, (table.names or [])[1:]))
    is_list = table.names is not None and table.names[0] != "" and _names_a_list(table.names)
    return 2 * len(rows & columns) > len(table.head) and not is_list


def _has_row_names(table: Table) -> bool:
    if table.names is None:
        return bool(table.head) and all(number(cells[0]) is None for cells in table.head)
    return not table.names[0] or _repeats_names(table)


def recognises(source: Source) -> bool:
    """Whether the text is a square of numbers. One of 3 × 3 may as well be three edges."""
    try:
        table = _table(source)
        if source.options.weight != AUTO or not any(map(table.contents.is_row, table.head)):
            return False
        if _repeats_names(table):
            return True
        is_square = _could_be_square(table)
    except InputError:
        return False
    if not is_square:
        if _is_coupling_matrix(table.head):  # though its names are those of a list
            raise _ambiguous(table)
        return False
    n = table.width - _has_row_names(table)
    if n > _WIDEST_LIST:  # reading it will say if it is not square
        return True
    if len(table.head) != n:
        return False
    if table.counts:  # n alone announces a matrix, and "n m" a list
        return len(words(table.counts.content)) == 1
    may_be_list = n == 3 or (table.width == 3 and not table.names)
    if not may_be_list:
        return True
    if n == 3 and _could_be_matrix([cells[-3:] for cells in table.head], source):
        raise _ambiguous(table)
    return False


def _ambiguous(table: Table) -> InputError:
    n = len(table.head)
    return table.error(
        f"this could be a {n} × {n} matrix or {n} edges; give format (--format) as matrix or edges"
    )


def _could_be_square(table: Table) -> bool:
    """Whether the rows are numbers, and nothing says that they are edges."""
    top = table.head[:_WIDEST_LIST]
    are_full = all(len(trimmed(cells)) == table.width for cells in top)
    if not are_full or not all(map(table.contents.is_row, top)):
        return False
    return not (_names_a_list(table.names or []) or has_time_column(table))


def _could_be_matrix(rows: list[Cells], source: Source) -> bool:
    """Whether three rows look like a matrix of couplings or a QUBO, or unlike edges."""
    if any(number(cells[0]) is None for cells in rows):
        return False
    matrix = np.array([[number(cell) or 0 for cell in cells] for cells in rows])
    ends = [whole_number(cell) for cells in rows for cell in cells[:2]]
    is_triangular = not np.triu(matrix, 1).any() or not np.tril(matrix, -1).any()
    has_odd_ends = any(end is None or end < 0 for end in ends)
    is_qubo = source.options.vartype == "binary"
    return bool((matrix == matrix.T).all()) or is_triangular or has_odd_ends or is_qubo


def read_square(source: Source) -> tuple[Array, Labels | None]:
    """The matrix, with its rows in the order of its columns, and any labels."""
    table = _table(source)
    name_columns = int(_has_row_names(table))
    n = max(table.width - name_columns, 0)
    require_size(n, n * n // 2, f"{source.path}: the matrix")
    matrix = table.numbers(range(name_columns, table.width))
    if len(matrix) != n or not n:
        raise table.error(
            f"the matrix has {len(matrix):,} rows of {n:,} numbers, but must be square; if the "
            "first row names the columns, give header=True (--header), and for a list of edges "
            "weight (--weight)"
        )
    if table.counts and set(map(whole_number, words(table.counts.content))) != {n}:
        raise source.text.error(table.counts.line, f"this is not the size of the matrix, {n:,}")
    columns = [to_label(name) for name in table.names[name_columns:]] if table.names else None
    if not name_columns:
        return matrix, columns
    (rows,) = table.columns({0: label_cell})
    if columns is None:
        return matrix, rows
    return matrix[_order(table, rows, columns)], columns


def _order(table: Table, rows: list[Hashable], columns: list[Hashable]) -> list[int]:
    """The row for each column. Rows that are only numbered, beside named columns, stay in order."""
    places = {label: k for k, label in enumerate(rows)}
    if places.keys() == set(columns):
        return [places[label] for label in columns]
    if rows not in (list(range(len(rows))), list(range(1, len(rows) + 1))):
        odd = min(set(columns) ^ places.keys(), key=str)
        raise table.error(
            f"the rows and columns must have the same names, but only one has {odd!r}"
        )
    return list(range(len(rows)))
