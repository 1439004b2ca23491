"""Tables of "one end, the other end, a value", as programs and spreadsheets save them."""

import csv
import io
import math
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..core.arguments import MAX_EDGES, Array
from .cells import report_lookalikes, to_label
from .text import Text, number, whole_number

SEPARATORS = "\t", ";", "|", ",", None  # None is any run of blanks
_NAMES = (
    "i u a from source src node1 spin1 item1 first left row",
    "j v b to target dst node2 spin2 item2 second right col column",
    "coupling w weight value bias sign same y rating comparison q jij",
)
_WORDS = {"same", "different", "diff", "agree", "disagree", "equal"}, {"y", "n"}
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_HEAD = 200  # lines from which the layout is learnt
_LARGE = 2**22  # characters, from which the file itself is the quicker source


class Triplets(NamedTuple):
    """The ends are arrays of whole numbers, or lists of labels."""

    i: Any
    j: Any
    values: Array
    table: "Table"


def split(line: str, separator: str | None) -> list[str]:
    """The cells of a line, without blanks round them or empty ones at the end."""
    if '"' in line:
        line = line if separator else line.strip().replace("\t", " ")
        cells = next(
            csv.reader([line[:100_000]], delimiter=separator or " ", skipinitialspace=True)
        )
    else:
        cells = line.split(separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


@dataclass(frozen=True)
class Table:
    """The rows after line ``after``.

    With ``labelled``, the ends are any labels, else whole numbers. ``value`` reads a value, or
    gives None; a table that may have ``gaps`` reads an empty value as NaN.
    """

    text: Text
    after: int = 0
    comments: str = "#%"
    labelled: bool = False
    value: Callable[[str], float | None] = number
    gaps: bool = False
    separator: str | None = None
    columns: tuple[int, ...] = (0, 1, 2)
    width: int = 3
    heading: str = ""

    def read(self) -> Triplets:
        table = self._with_layout()
        found = table._read_plain() or table._read_rows()
        if len(found.values) > MAX_EDGES:
            raise self.text.error(None, f"too large: the limit is {MAX_EDGES:,} couplings")
        return found

    def line_of(self, row: int) -> int:
        return next(islice(self._rows(), row, None))[0]

    def _is_comment(self, line: str) -> bool:
        start = line.lstrip()
        return start[0].lower() in self.comments or start.startswith(('"# ', '"c '))

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        for at, line in self.text.lines(self.after):
            if not self._is_comment(line):
                yield at, split(line, self.separator)
            elif (
                self.labelled and line[1:2].isalpha() and self._is_data(split(line, self.separator))
            ):
                raise self.text.error(
                    at, "this is a comment or a label; write '# ' or quote the label"
                )

    def _is_data(self, cells: list[str]) -> bool:
        if len(cells) < 3 or all(self.value(cell) is None for cell in cells[2:]):
            return False
        return self.labelled or whole_number(cells[0]) is not None

    def _with_layout(self) -> "Table":
        """Find the separator, and skip any title and header."""
        lines = (pair for pair in self.text.lines(self.after) if not self._is_comment(pair[1]))
        head = list(islice(lines, _HEAD))
        separator = max(
            SEPARATORS, key=lambda mark: sum(self._fit(split(line, mark)) for _, line in head)
        )
        rows = [split(line, separator) for _, line in head]
        first = self._first_row(rows)
        table = replace(
            self, separator=separator, after=head[first - 1][0] if first else self.after
        )
        if not first or len(header := rows[first - 1]) < 3:
            return table
        columns = _named(header) or ((1, 2, 3) if not header[0] else (0, 1, 2))
        if columns[-1] >= len(header) or (not _named(header) and len(header) > columns[-1] + 1):
            raise self.text.error(
                table.after, "cannot tell which columns to read; name three of them i, j and value"
            )
        return replace(
            table, columns=columns, width=len(header), heading=header[columns[2]].lower()
        )

    def _fit(self, cells: list[str]) -> float:
        return self._is_data(cells) + bool(_named(cells)) + 0.01 * (len(cells) > 1)

    def _first_row(self, rows: list[list[str]]) -> int:
        """The number of rows above the data."""
        first = next((k for k, cells in enumerate(rows) if self._is_data(cells)), len(rows))
        if first < len(rows) and _is_worded_header(rows[first], rows[first + 1 :]):
            return first + 1
        named = [
            k for k, cells in enumerate(rows[:20]) if _named(cells) and not self._is_data(cells)
        ]
        if named and named[0] <= first + self.labelled:  # a title may happen to end in a number
            return named[0] + 1
        known = {cell for cells in rows[first:] for cell in cells[:2]}
        for k, cells in enumerate(rows[:first]):  # a damaged first row is not a title
            ends = cells[:2] if len(cells) > 1 else []
            if not known or not known.isdisjoint(ends) or (ends and None not in map(number, ends)):
                return k
        return first

    def _read_plain(self) -> Triplets | None:
        """The quick way, for rows of plain numbers; None if the file needs a closer look."""
        text = self.text
        if self.columns != (0, 1, 2) or (self.labelled and _has_padded_number(text.content)):
            return None
        large = len(text.content) > _LARGE and text.encoding == "utf-8" and text.path.is_file()
        try:
            with warnings.catch_warnings(action="ignore"):  # of a table without rows
                rows = np.loadtxt(
                    text.path if large else io.StringIO(text.content, newline=None),
                    dtype="i8,i8,f8",
                    delimiter=self.separator,
                    comments=None,
                    skiprows=self._first_line() - 1,
                    encoding="utf-8-sig",
                    ndmin=1,
                )
        except ValueError:
            return None
        return (
            Triplets(rows["f0"], rows["f1"], rows["f2"], self)
            if np.isfinite(rows["f2"]).all()
            else None
        )

    def _first_line(self) -> int:
        return next((at for at, _ in self._rows()), self.after + 1)

    def _misshapen(self, cells: list[str]) -> str:
        found = f"expected {self.width} columns but found {len(cells)}"
        if len(cells) > 3:
            return f"{found}; with more columns, add a header that names i, j and value"
        return f"{found}; a cell may be empty, or hold a line break"

    def _read_rows(self) -> Triplets:
        text, (first, second, third) = self.text, self.columns
        i, j, values, marks = [], [], [], _Marks(text)
        for at, cells in self._rows():
            if len(cells) > self.width or len(cells) < max(self.columns) + (not self.gaps):
                raise text.error(at, self._misshapen(cells))
            cells += [""] * (self.width - len(cells))
            if not cells[first] or not cells[second]:
                raise text.error(at, "an end of this edge is missing")
            i.append(to_label(cells[first]) if self.labelled else text.whole(at, cells[first]))
            j.append(to_label(cells[second]) if self.labelled else text.whole(at, cells[second]))
            value = self.value(cells[third])
            if value is None or math.isinf(value) or (math.isnan(value) and not self.gaps):
                raise text.error(
                    at, f"{cells[third][:40]!r} is not a finite number" + " or a sign" * self.gaps
                )
            values.append(value)
            marks.see(at, cells[third])
        marks.check(self.separator)
        if self.labelled:
            report_lookalikes(dict.fromkeys(i + j), text.path)
            return Triplets(i, j, np.array(values), self)
        return Triplets(np.array(i, np.int64), np.array(j, np.int64), np.array(values), self)


class _Marks:
    """Refuses values such as 1,234 where the file leaves open whether the mark groups thousands."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.doubtful = dict[str, tuple[int, str]]()
        self.decimal = set[str]()

    def see(self, line: int, cell: str) -> None:
        if grouped := _GROUPED.fullmatch(cell):
            self.doubtful.setdefault(grouped[1], (line, cell))
        else:
            self.decimal.update(mark for mark in ".," if mark in cell)

    def check(self, separator: str | None) -> None:
        usual = self.decimal or {"," if separator == ";" and "," in self.doubtful else "."}
        for mark, (line, cell) in self.doubtful.items():
            if mark not in usual:
                raise self.text.error(
                    line,
                    f"{cell!r} is ambiguous; write it without a thousands separator and with a "
                    "decimal point",
                )


def _is_worded_header(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row such as "i, j, same" names the columns, though it could be a comparison."""
    third = (_named(cells) or (2,))[-1]
    family = next((words for words in _WORDS if cells[third].lower() in words), None)
    if family is None:
        return False
    if below and not any(row[third].lower() in family for row in below if len(row) > third):
        return True
    unused = not any(cell in cells[:2] for row in below for cell in row[:2])
    return unused and cells[0].lower() != "a" and cells[0].lower() in _NAMES[0].split()


def has_header(line: str) -> bool:
    """Whether a line names its columns as our own edge lists do."""
    return "coupling" in line.lower() and any(
        _named(split(line, separator)) for separator in SEPARATORS
    )


def columns_named(header: list[str], roles: tuple[str, ...]) -> list[list[int]]:
    """For each role, a text of familiar names, the columns that have one of them."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    return [[k for k, name in enumerate(names) if name in role.split()] for role in roles]


def _named(header: list[str]) -> tuple[int, ...]:
    """The three columns, if the header has familiar names for them."""
    found = columns_named(header, _NAMES)
    if len(found[1]) == 2 and not found[2]:  # i, j, J
        found[1:] = found[1][:1], found[1][1:]
    if all(len(columns) == 1 for columns in found):
        return tuple(columns[0] for columns in found)
    if len(header) == 3 and len(found[2]) == 1:
        return *(k for k in range(3) if k != found[2][0]), found[2][0]
    return ()


def _has_padded_number(content: str) -> bool:
    """Whether a cell begins like 007, which as a label is text."""
    for start in range(0, len(content), 2**18):  # in parts that stay in the cache
        part = content[start - 1 : start + 2**18 + 1] if start else " " + content[: 2**18 + 1]
        codes = np.frombuffer(part.encode(), np.uint8)
        begins = (codes[:-2] <= ord(",")) | (codes[:-2] > ord("9"))
        if (begins & (codes[1:-1] == ord("0")) & (codes[2:] - ord("0") < 10)).any():
            return True
    return False
