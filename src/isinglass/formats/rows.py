"""From lines to rows of cells: delimiters, quotes and comments. `table` builds on this."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from .cells import SPREADSHEET_ERROR
from .text import Line, Text, is_filled

BLANKS = " "  # as a delimiter: any run of spaces and tabs
DELIMITERS = "\t", ";", "|", ",", BLANKS  # a later one is likelier to occur within a cell

Cells = list[str]

# A spreadsheet may have put quotes round a comment, or separators after it.
_PLAIN_COMMENT = re.compile(r'"?[#%]+(\s|[,;]*$)')
_REMARK = re.compile(r"\s#(\s|$).*")


class Row(NamedTuple):
    line: int
    cells: Cells
    content: str
    """The row's first line as it stands in the file."""
    is_comment: bool = False


def trimmed(cells: Cells) -> Cells:
    """The cells without the empty ones at the end."""
    stop = len(cells)
    while stop and not cells[stop - 1]:
        stop -= 1
    return cells[:stop]


def non_empty(cells: Cells) -> Cells:
    return [cell for cell in cells if cell]


def split(line: str, delimiter: str) -> Cells:
    """The cells of a line that holds no quotes."""
    if delimiter != BLANKS:
        return list(map(str.strip, line.split(delimiter)))
    without_remark = _REMARK.sub("", line) if "#" in line else line
    return without_remark.split() or line.split()


def rows(text: Text, after: int, delimiter: str, marks: str) -> Iterator[Row]:
    """The rows past the line ``after``.

    A line that begins with "# " or "% " is a comment, as is one that begins with any of ``marks``.
    """
    lines = text.all_lines(after)
    for at, line in lines:
        has_quotes = '"' in line
        if not line[:1].isalnum() and not has_quotes and not is_filled(line):
            continue
        if _is_comment(line.lstrip(), marks):
            yield Row(at, split(line, delimiter), line, True)
        elif not has_quotes:
            yield Row(at, split(line, delimiter), line)
        elif any(cells := _unquoted(text, (at, line), lines, delimiter)):
            yield Row(at, cells, line)


def _is_comment(line: str, marks: str) -> bool:
    if line[0] in marks:
        return not SPREADSHEET_ERROR.match(line)
    return not line[0].isalnum() and _PLAIN_COMMENT.match(line) is not None


def _unquoted(text: Text, first: Line, rest: Iterator[Line], delimiter: str) -> Cells:
    """The cells of a row with quotes. It takes more lines from ``rest`` while a quote is open."""
    at, line = first
    if delimiter == BLANKS:
        line = line.strip().replace("\t", " ")
    is_open = line.count('"') % 2 == 1
    following = (content for _, content in rest)
    lines = (f"{content}\n" for content in chain([line], following))
    try:
        reader = csv.reader(
            lines if is_open else [line], delimiter=delimiter, skipinitialspace=True, strict=is_open
        )
        return [cell.strip() for cell in next(reader)]
    except csv.Error:
        raise text.error(
            at, "a quote opens here, and does not close at the end of a cell"
        ) from None
