"""Tables of "one end, the other end, a value", on which most text formats are built."""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arguments import MAX_EDGES, Array
from ..core.errors import InputError
from ..core.labels import Ends
from ..core.words import WORDS
from .cells import (
    label_cell,
    mistyped_number,
    number,
    quoted,
    real_cell,
    report_lookalikes,
    to_label,
    whole_cell,
)
from .columns import Roles, end_columns, find_roles, folded, source_column, value_columns
from .layout import find_table
from .rows import BLANKS, Cells, Row, non_empty
from .source import Options
from .table import Contents, Table
from .text import Text, words

# A header's "same" or "y" is itself a sign, and belongs to one of these vocabularies.
_VOCABULARIES = {"same", "different", "diff", "agree", "disagree", "equal"}, {"y", "n"}
_NO_UNIT = re.compile(r"[-–—]|\[.*\]|\(-?\)")  # as a row of units has below the ends
_PART = 2**18  # characters that are searched at once, so that they stay in the cache
_ENOUGH_ROWS = 3  # to say that a first row is unlike all others


class Triplets(NamedTuple):
    """The ends are arrays of whole numbers, or lists of labels."""

    i: Ends
    j: Ends
    values: Array
    table: Table
    heading: str
    """The name of the column of values, in small letters; empty without a header."""
    sources: Ends | None = None
    """Who made each comparison, if the table says."""


def source_cell(cell: str) -> Hashable:
    """A label. Comparisons with an empty cell share one source, whose label is empty."""
    return label_cell(cell) if cell else ""


def sign_cell(cell: str) -> float:
    """A number, or a word such as same or no; NaN for what is missing."""
    value = WORDS.get(cell.lower(), number(cell))
    if value is None or math.isinf(value):
        raise ValueError(f"{quoted(cell)} is not a finite number or a sign")
    return value


@dataclass(frozen=True)
class Edges(Contents):
    """Rows of two ends and a value. The ends are whole numbers, or any labels."""

    has_labels: bool = False
    has_signs: bool = False
    """Whether a value may be a word, or missing."""
    has_values: bool = True
    has_counts: bool = False
    marks: str = "#%"

    def is_row(self, cells: Cells) -> bool:
        filled = non_empty(cells)
        if not self.has_values:
            return len(filled) >= 2 and (self.has_labels or number(filled[0]) is not None)
        if len(filled) >= 3 and any(number(cell) is not None for cell in filled):
            return self.has_labels or number(filled[0]) is not None
        if not self.has_signs or len(cells) < 3:
            return False
        named = [cell for cell in filled if not _NO_UNIT.fullmatch(cell)]
        if len(filled) == 2:  # two ends, whose comparison is missing
            return filled == cells[:2] == named
        return len(named) >= 2 and any(cell.lower() in WORDS for cell in filled)

    def is_header(self, cells: Cells) -> bool:
        names = non_empty(cells)
        if any(number(name) is not None for name in names):
            return False
        if not self.has_values:
            return end_columns(names) is not None
        if len(names) >= 3 and value_columns(names):
            return True
        # Ends named a and b, or x1 and x2, are as likely those of a row with a mistyped value.
        ends = end_columns(names)
        first = folded(names[ends[0]]) if ends else ""
        return len(names) >= 3 and first != "a" and first.isalpha()

    def is_commented_header(self, cells: Cells) -> bool:
        return end_columns(cells) is not None and bool(value_columns(cells))

    def header_or_row(self, row: Row, below: Sequence[Row]) -> bool | None:
        """A header may hold a word that is also a sign, as "i, j, same" does."""
        ends = end_columns(row.cells)
        names = [row.cells[k] for k in ends] if ends else row.cells[:2]
        cells_below = {cell for other in below for cell in other.cells}
        signs_fit = not below or _shares_vocabulary(row.cells, cells_below)
        if not cells_below.isdisjoint(names) or _are_alike(names, cells_below):
            return None if ends and not signs_fit else False
        # Among rows such as "a, b, same", only ends with telling names make a header.
        return not signs_fit or (ends is not None and names[0].lower() != "a")


def _shares_vocabulary(cells: Cells, below: set[str]) -> bool:
    """Whether a row's word for a sign, if it has one, is of a kind that the rows below use too."""
    own_words = {cell.lower() for cell in cells}
    words_below = {cell.lower() for cell in below}
    vocabularies = [each for each in _VOCABULARIES if each & own_words]
    return not vocabularies or any(each & words_below for each in vocabularies)


def _are_alike(names: Cells, labels: set[str]) -> bool:
    """Whether names such as node1 and node2 differ from some label only in their digits."""
    stem = names[0].rstrip("0123456789")
    return stem != names[0] and any(label.rstrip("0123456789") == stem for label in labels)


def read_triplets(text: Text, contents: Edges, options: Options) -> Triplets:
    return triplets_of(find_table(text, contents, options), contents, options)


def triplets_of(table: Table, contents: Edges, options: Options) -> Triplets:
    if not table.head:
        heading = folded(table.names[-1]) if table.names else ""
        return Triplets(np.zeros(0, int), np.zeros(0, int), np.zeros(0), table, heading)
    shape = "'i, j, sign'" if contents.has_signs else "'i, j, value'"
    source = source_column(table, options.source) if contents.has_signs else None
    roles = find_roles(table, options.weight if contents.has_values else None, shape, source)
    i, j, values = _read_plain(table, roles, contents) or _read_cells(table, roles, contents)
    if len(values) > MAX_EDGES:
        raise table.text.error(None, f"too large: the limit is {MAX_EDGES:,} couplings")
    if contents.has_labels and options.header is None and not end_columns(table.names or []):
        _require_plain_ends(table, roles)
    sources = None if source is None else table.columns({source: source_cell}, pad=True)[0]
    return Triplets(i, j, values, table, _heading(table, roles), sources)


def _heading(table: Table, roles: Roles) -> str:
    return folded(table.names[roles.value]) if table.names and roles.value is not None else ""


def _read_plain(table: Table, roles: Roles, contents: Edges) -> tuple[Ends, Ends, Array] | None:
    """The quick way, for rows of plain numbers; None if the file needs a closer look."""
    value = {} if roles.value is None else {roles.value: np.float64}
    columns = table.plain_columns({roles.i: np.int32, roles.j: np.int32, **value})  # the quickest
    if columns is None:
        columns = table.plain_columns({roles.i: np.int64, roles.j: np.int64, **value})
    if columns is None or (contents.has_labels and _has_padded_number(table)):
        return None
    values = np.ones(len(columns[0])) if roles.value is None else columns[2]
    return (columns[0], columns[1], values) if np.isfinite(values).all() else None


def _read_cells(table: Table, roles: Roles, contents: Edges) -> tuple[Ends, Ends, Array]:
    end = label_cell if contents.has_labels else whole_cell
    readers: dict[int, Callable[[str], Hashable]] = {roles.i: end, roles.j: end}
    if roles.value is not None:
        readers[roles.value] = sign_cell if contents.has_signs else real_cell
    i, j, *rest = table.columns(readers, pad=True)
    values = np.array(rest[0], float) if rest else np.ones(len(i))
    if not contents.has_labels:
        return np.array(i, np.int64), np.array(j, np.int64), values
    labels = dict.fromkeys(i + j)
    table.require_skipped_rightly(lambda cell: to_label(cell) in labels)
    if (odd := mistyped_number(labels)) is not None:
        row = min(ends.index(odd) for ends in (i, j) if odd in ends)
        raise table.text.error(
            table.line_of(row),
            f"the label {quoted(odd)} stands among whole numbers; write it as one, or rename it",
        )
    report_lookalikes(labels, table.text.path)
    return i, j, values


def _require_plain_ends(table: Table, roles: Roles) -> None:
    """Where no header names them, refuse ends that suggest another reading of the table."""
    ends = [[cells[roles.i], cells[roles.j]] for cells in table.head]
    first, rest = ends[0], [cell for pair in ends[1:] for cell in pair]
    fractions = [cell for cell in first + rest if isinstance(to_label(cell), str) and "." in cell]
    if fractions and all(number(cell) is not None for cell in first + rest):
        raise table.error(
            f"the end {quoted(fractions[0])} looks like a value; name the columns i, j and value, "
            "give format matrix for a matrix, or --header or --no-header if it is a label"
        )
    has_word = any(number(cell) is None for cell in first)
    is_word_above_numbers = has_word and len(ends) > _ENOUGH_ROWS and all(map(str.isdigit, rest))
    # pandas numbers the columns of a matrix that has no names.
    is_numbering = table.head[0] == ["0", "1", "2"] and rest and all("." in cell for cell in rest)
    if table.names is None and (is_word_above_numbers or is_numbering):
        raise table.error(
            "this row is unlike those below; give header=True (--header) if it is a header or a "
            "title, or header=False (--no-header) if it is an edge"
        )


def _has_padded_number(table: Table) -> bool:
    """Whether a cell begins like 007, which as a label is text."""
    content, delimiter = table.text.content, ord(table.delimiter)
    for start in range(0, len(content), _PART):
        # Each part has one more character at either end.
        part = content[start - 1 : start + _PART + 1] if start else BLANKS + content[: _PART + 1]
        codes = np.frombuffer(part.encode(), np.uint8)
        before, here, after = codes[:-2], codes[1:-1], codes[2:]
        begins_cell = (before <= ord(BLANKS)) | (before == delimiter)
        digit_follows = after - ord("0") < 10  # the bytes are unsigned, so lower ones wrap round
        if (begins_cell & (here == ord("0")) & digit_follows).any():
            return True
    return False


def require_counts_agree(rows: Triplets, n_labels: int, all_named: bool) -> None:
    """Checks a line ``n m``, ``n`` or ``m`` above the rows, if there is one.

    With ``all_named``, each of the n nodes must be an end of some edge.
    """
    if rows.table.counts is None:
        return
    line, text, m = rows.table.counts.line, rows.table.text, len(rows.values)
    counts = [text.whole(line, count) for count in words(rows.table.counts.content)]
    nodes_agree = counts[0] == n_labels or (counts[0] > n_labels and not all_named)
    if not ((nodes_agree and counts[1:] in ([], [m])) or counts == [m]):
        raise text.error(
            line,
            f"expected 3 columns, or the counts of the {n_labels:,} nodes and {m:,} edges below, "
            f"but found {quoted(rows.table.counts.content)}: the file may be cut short",
        )


def heading_of(text: Text, options: Options) -> str:
    """The name of the values' column, if the text is a list of edges with a header; else ""."""
    try:
        table = find_table(text, Edges(has_labels=True, has_counts=True), options)
        return _heading(table, find_roles(table, options.weight, ""))
    except InputError:
        return ""
