"""The one reader of tables: edges, matrices, samples and values of items all come through here.

A caller describes its rows with a `Contents`. `layout.find_table` then finds the delimiter, the
header and the first row, and gives a `Table`, from which the caller reads the columns it wants.
"""

import io
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from .cells import DecimalMarks, quoted, real_cell
from .rows import BLANKS, Cells, Row, non_empty, rows, trimmed
from .text import Text

T = TypeVar("T")

_BATCH = 2**18  # cells that are converted together, each distinct one only once
_LARGE = 2**22  # characters, from which NumPy reads the file quicker than the text in memory


class Contents:
    """What a kind of table holds. A subclass says how its rows and its header look."""

    marks = "#%"
    """A line that begins with one of these is a comment."""
    has_labels = False
    """Whether a row may begin with a label, and so perhaps with one of the marks."""
    has_counts = False
    """Whether a line of one or two whole numbers, such as ``n m``, may stand above the rows."""

    def is_row(self, cells: Cells) -> bool:
        raise NotImplementedError

    def is_header(self, cells: Cells) -> bool:
        """Whether the cells are names that this kind of table is known to have."""
        return False

    def is_commented_header(self, cells: Cells) -> bool:
        """The same, for the last comment above the rows, where `numpy.savetxt` puts a header."""
        return self.is_header(cells)

    def header_or_row(self, row: Row, below: Sequence[Row]) -> bool | None:
        """For a first row that looks like both: True for a header, None if it cannot be told."""
        return None


def comment_marks(labels: Iterable[Hashable]) -> str:
    """The usual marks of a comment, less those with which one of these labels begins."""
    initials = {label[:1] for label in labels if isinstance(label, str)}
    return "".join(mark for mark in Contents.marks if mark not in initials)


@dataclass(frozen=True, kw_only=True)
class Table:
    """A table whose layout is known. Its columns are counted without the empty ones."""

    text: Text
    contents: Contents
    delimiter: str
    marks: str
    marks_are_sure: bool
    """If not, a comment that looks like a row is refused."""
    first_line: int
    width: int
    empty_columns: frozenset[int]
    names: Cells | None
    """The header's cells, if there is one."""
    head: list[Cells]
    """The first rows."""
    counts: Row | None
    """A line such as ``n m`` above the rows."""
    doubtful: list[Row]
    """Lines above the rows that were passed over on their looks alone."""

    def rows(self, pad: bool = False) -> Iterator[Row]:
        """Each row with ``width`` cells. With ``pad``, cells may be left off at the end."""
        stored_width = self.width + len(self.empty_columns)
        for row in rows(self.text, self.first_line - 1, self.delimiter, self.marks):
            if row.is_comment:
                self.require_comment(row)
            elif self.empty_columns or len(row.cells) != stored_width:
                yield row._replace(cells=self._fitted(row, pad))
            else:
                yield row

    def require_comment(self, row: Row) -> None:
        if not self.marks_are_sure and is_glued(row) and self.contents.is_row(row.cells):
            mark = row.cells[0][0]
            raise self.text.error(
                row.line,
                f"this is a comment or a label that begins with {mark}; give comments='{mark}' "
                f"(--comments '{mark}') for a comment, or comments='' (--comments '') for a label",
            )

    def _fitted(self, row: Row, pad: bool) -> Cells:
        cells = [cell for k, cell in enumerate(row.cells) if k not in self.empty_columns]
        strays = sum(bool(cell) for k, cell in enumerate(row.cells) if k in self.empty_columns)
        filled = len(trimmed(cells))
        # Between blanks an empty cell leaves no trace, so there any cell may be the missing one.
        is_short = len(cells) < self.width and (not pad or self.delimiter == BLANKS)
        if strays or filled > self.width or is_short:
            raise self.text.error(
                row.line, f"expected {self.width} columns but found {filled + strays}"
            )
        return (cells + [""] * self.width)[: self.width]

    def line_of(self, row: int) -> int:
        return next(islice(self.rows(pad=True), row, None)).line

    def error(self, message: str) -> InputError:
        """An error about the table as a whole, placed at its first row."""
        return self.text.error(self.first_line if self.head else None, message)

    def columns(
        self, readers: Mapping[int, Callable[[str], T]], pad: bool = False
    ) -> list[list[T]]:
        """These columns, each through its reader, which raises a ValueError for a bad cell."""
        found: list[list[T]] = [[] for _ in readers]
        marks = DecimalMarks()
        for lines, batch in self._batches(pad):
            for values, (column, reader) in zip(found, readers.items(), strict=True):
                cells = batch[column :: self.width]
                read: dict[str, T] = {}
                for cell in dict.fromkeys(cells):
                    try:
                        value = read[cell] = reader(cell)
                    except ValueError as error:
                        line = lines[cells.index(cell)]
                        raise self.text.error(line, f"{error}{self._place(column)}") from None
                    if isinstance(value, float):
                        marks.see(cell)
                values.extend(map(read.__getitem__, cells))
        if ambiguous := marks.ambiguous(self.delimiter):
            raise self.text.error(
                next(row.line for row in self.rows(pad) if ambiguous in row.cells),
                f"{ambiguous!r} is ambiguous; write it without a thousands separator and with a "
                "decimal point",
            )
        return found

    def _batches(self, pad: bool) -> Iterator[tuple[list[int], Cells]]:
        """Rows' lines, and their cells in one list: a list for each would busy the collector."""
        lines: list[int] = []
        cells: Cells = []
        for row in self.rows(pad):
            lines.append(row.line)
            cells += row.cells
            if len(cells) >= _BATCH:
                yield lines, cells
                lines, cells = [], []
        yield lines, cells

    def _place(self, column: int) -> str:
        name = self.names[column] if self.names else ""
        return f", in column {quoted(name) if name else column + 1}"

    def numbers(self, columns: Sequence[int], reader: Callable[[str], float] = real_cell) -> Array:
        """These columns as a matrix. ``reader`` must take a finite number as it stands."""
        plain = self._plain_matrix(columns)
        if plain is not None and np.isfinite(plain).all():
            return plain
        found = self.columns(dict.fromkeys(columns, reader))
        n_rows = len(found[0]) if found else 0
        return np.array(found, float).reshape(len(columns), n_rows).T

    def _plain_matrix(self, columns: Sequence[int]) -> Array | None:
        """As `plain_columns`, for reals. A whole table is quicker to load as one matrix."""
        if len(columns) < self.width:
            some = self.plain_columns(dict.fromkeys(columns, float))
            return np.column_stack(some) if some else None
        whole = self._loaded(np.dtype(float), ndmin=2)
        return None if whole is None or whole.shape[1] != self.width else whole[:, columns]

    def plain_columns(self, kinds: Mapping[int, type]) -> list[Array] | None:
        """These columns by NumPy's quick reader; None unless all their cells are plain numbers."""
        if len(kinds) < self.width:
            # A cell that is not looked at could open a quote or a comment.
            signs = '"' if 0 in kinds else '"#%'
            if any(sign in self.text.content for sign in signs):
                return None
        fields = [(str(k), kinds.get(k, "U1")) for k in range(self.width)]
        loaded = self._loaded(np.dtype(fields), ndmin=1)
        return None if loaded is None else [loaded[str(k)] for k in kinds]

    def _loaded(self, dtype: np.dtype, ndmin: Literal[1, 2]) -> Array | None:
        text = self.text
        if self.empty_columns or not self.head:
            return None
        if text.on_disk and len(text.content) > _LARGE:
            lines: Path | io.TextIOWrapper = text.path
        else:
            lines = io.TextIOWrapper(io.BytesIO(text.content.encode()), "utf-8")
        try:
            with warnings.catch_warnings(action="ignore"):
                return np.loadtxt(
                    lines,
                    dtype,
                    comments=None,
                    delimiter=None if self.delimiter == BLANKS else self.delimiter,
                    skiprows=self.first_line - text.first,
                    encoding="utf-8-sig",
                    ndmin=ndmin,
                )
        except ValueError:
            return None

    def require_skipped_rightly(self, is_label: Callable[[str], bool]) -> None:
        """Refuse if what was taken for a title or a header names one of the table's own labels."""
        for row in self.doubtful:
            filled = non_empty(row.cells)
            is_prose = self.delimiter == BLANKS and len(filled) != self.width  # such as "Table 1"
            ends = filled[:1] if is_prose else filled[:2]
            if any(map(is_label, ends)):
                raise damaged(self.text, row, self.width)


def is_glued(row: Row) -> bool:
    """Whether a comment's mark runs into its first word, as in a label such as #1."""
    first = row.cells[0] if row.cells else ""
    return first[:1] in ("#", "%") and first[1:2] not in ("", " ", "\t", "#", "%")


def damaged(text: Text, row: Row, width: int) -> InputError:
    return text.error(
        row.line,
        f"expected {width} columns like those below, but found {quoted(row.content)}; correct the "
        "row, give header=True (--header) if it names the columns, or put '# ' before a title",
    )
