"""How a table is laid out: its delimiter, its header, and where its rows begin.

People put titles, export details, a second header or a row of units above the rows. A line there
is passed over only if it cannot be a damaged row: one that could be is refused.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import InputError
from .cells import is_numberish, number, quoted, whole_number
from .rows import BLANKS, DELIMITERS, Cells, Row, rows, split, trimmed
from .source import Options
from .table import Contents, Table, damaged, is_glued
from .text import Text, words

# The layout is learnt from this many rows. Of a wide table fewer will do, and cost as much.
_HEAD_ROWS, _HEAD_CHARACTERS, _LEAST_ROWS = 100, 2**15, 12
_MOST_TITLES = 20  # lines above a header
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
# What a failed value leaves: a spreadsheet's error, a word for missing, or part of a decimal.
_NO_NAME = re.compile(r"#.*|n/?a|nan|null|none|.?[.,]\d.*|.*\d[.,]\d.*", re.I)


class _Top(NamedTuple):
    """What stands above the rows."""

    start: int
    """The place of the first row of data among the first lines."""
    header: Row | None = None
    counts: Row | None = None
    doubtful: Sequence[Row] = ()


class _Evidence(NamedTuple):
    """How well a delimiter splits the first lines. An earlier field outweighs the later ones."""

    finds_header: bool
    score: int
    """Minus the line of that header or, without one, the number of sound rows."""
    split_lines: int = 0


def find_table(text: Text, contents: Contents, options: Options, after: int = 0) -> Table:
    """The table past the line ``after``. The options overrule what it looks like."""
    marks = contents.marks if options.comments is None else options.comments
    delimiter = options.delimiter or _delimiter(text, after, marks, contents)
    lines = _head(text, after, delimiter, marks)
    if options.comments is None and contents.has_labels:
        marks = _without_labels_marks(marks, lines, contents)
        lines = _head(text, after, delimiter, marks)
    head = [row for row in lines if not row.is_comment]
    top = _top(text, head, contents, delimiter, options.header)
    body = head[top.start :]
    last_line = lines[-1].line if lines else after
    first_line = body[0].line if body else last_line + 1
    comments = [row for row in lines if row.is_comment and row.line < first_line]

    names = top.header.cells if top.header else None
    if top.header and body and _lacks_corner(top.header, body[0]):
        names = ["", *top.header.cells]
    if names is None and comments and body and options.header is not False:
        names = _commented_header(comments[-1], body[0], contents, delimiter)
    stored_width = len(names or (body[0].cells if body else ()))
    empty = set(range(stored_width)) - _filled_columns([names or [], *(row.cells for row in body)])

    def kept(cells: Cells) -> Cells:
        return [cell for k, cell in enumerate(cells) if k not in empty]

    table = Table(
        text=text,
        contents=contents,
        delimiter=delimiter,
        marks=marks,
        marks_are_sure=options.comments is not None or not contents.has_labels,
        first_line=first_line,
        width=stored_width - len(empty),
        empty_columns=frozenset(empty),
        names=None if names is None else kept(names),
        head=[kept(row.cells) for row in body],
        counts=top.counts,
        doubtful=list(top.doubtful),
    )
    for row in comments:
        table.require_comment(row)
    return table


def _filled_columns(rows: list[Cells]) -> set[int]:
    return {k for cells in rows for k, cell in enumerate(cells) if cell}


def _head(text: Text, after: int, delimiter: str, marks: str) -> list[Row]:
    """The first rows, with the comments among them."""
    head, count, size = [], 0, 0
    for row in rows(text, after, delimiter, marks):
        head.append(row)
        if not row.is_comment:
            count, size = count + 1, size + len(row.content)
        if count == _HEAD_ROWS or (count >= _LEAST_ROWS and size > _HEAD_CHARACTERS):
            break
    return head


def _delimiter(text: Text, after: int, marks: str, contents: Contents) -> str:
    """The one that gives the first known header or, failing that, the most rows."""

    def evidence(delimiter: str) -> _Evidence:
        try:
            head = _possible_rows(_head(text, after, delimiter, marks))
        except InputError:  # a quote that closes only before another delimiter
            return _Evidence(False, -1)
        sound_rows = sum(contents.is_row(row.cells) for row in head)
        is_prose = delimiter == BLANKS and not sound_rows and len(head) > 1
        # A title could pass for a header, but the line below it would then not split.
        for row, below in zip(head[:_MOST_TITLES], [*head[1:], *head[-1:]], strict=False):
            splits = len(below.cells) >= min(len(row.cells), 2)
            if splits and not is_prose and contents.is_header(row.cells):
                return _Evidence(True, -row.line)
        return _Evidence(False, sound_rows, sum(len(row.cells) > 1 for row in head))

    return max(DELIMITERS, key=evidence)


def _possible_rows(lines: list[Row]) -> list[Row]:
    """Without the comments, but for those such as ``#1,2,3``, which may begin with a label."""
    return [row for row in lines if not row.is_comment or is_glued(row)]


def _without_labels_marks(marks: str, head: list[Row], contents: Contents) -> str:
    """If a row's second cell begins with a mark, as in ``A,#2,1``, then labels here do."""
    candidates = [row.cells for row in _possible_rows(head)]
    starts = {cells[1][:1] for cells in candidates if len(cells) > 2 and contents.is_row(cells)}
    return "".join(mark for mark in marks if mark not in starts)


def _top(
    text: Text, head: list[Row], contents: Contents, delimiter: str, has_header: bool | None
) -> _Top:
    """Where the rows begin, and what stands above them. ``has_header`` is what the user said."""
    first = next((k for k, row in enumerate(head) if contents.is_row(row.cells)), len(head))
    if has_header is False or not head:
        has_counts = first == 1 and _is_counts(head[0], contents)
        return _Top(1, counts=head[0]) if has_counts else _Top(0)
    place = _known_header(text, head, first, contents, delimiter, has_header)
    if place is not None:
        titles = [row for row in head[:place] if contents.is_row(row.cells)]
        return _below_header(head, place, contents, titles)
    if first == len(head):  # without a sound row, reading the first will say what is wrong
        return _Top(1, head[0]) if has_header else _Top(0)

    place = _unknown_header(head[:first], head[first])
    if has_header:
        return _below_header(head, first if place is None else place, contents, [])
    return _top_by_looks(text, head, first, place, contents, delimiter)


def _top_by_looks(
    text: Text, head: list[Row], first: int, place: int | None, contents: Contents, delimiter: str
) -> _Top:
    """Takes the lines above the ``first`` row for titles, and any at ``place`` for a header.

    Nothing but their looks says so, and a line that could be a damaged row is refused.
    """
    width = len(trimmed(head[first].cells))
    counts = head[first - 1] if first and _is_counts(head[first - 1], contents) else None
    above_counts = head[: first - 1] if counts else head[:first]
    titles = above_counts if place is None else head[:place]
    for row in titles:
        lacks_one_cell = delimiter != BLANKS and 1 < len(trimmed(row.cells)) == width - 1
        if (lacks_one_cell and place is None) or not _could_be_title(row, contents, width):
            raise damaged(text, row, width)
    if place is None:
        return _Top(first, counts=counts, doubtful=titles)
    header = head[place]
    if not _lacks_corner(header, head[first]) and not _could_be_names(header.cells, head[first:]):
        raise damaged(text, header, width)
    return _below_header(head, place, contents, [*titles, header])


def _unknown_header(above: list[Row], first: Row) -> int | None:
    """The place of the last line above the rows that is as wide as they are, and holds no units."""
    width = len(trimmed(first.cells))
    for k, row in reversed(list(enumerate(above))):
        is_wide = len(trimmed(row.cells)) >= width or _lacks_corner(row, first)
        if is_wide and not _is_units(row.cells):
            return k
    return None


def _could_be_title(row: Row, contents: Contents, width: int) -> bool:
    cells = words(row.content)
    is_mostly_numbers = len(cells) == width and sum(map(is_numberish, cells)) > 1
    begins_with_number = any(map(is_numberish, cells[:1]))
    return not (begins_with_number or is_mostly_numbers or _is_row_otherwise(row, contents))


def _known_header(
    text: Text,
    head: list[Row],
    first: int,
    contents: Contents,
    delimiter: str,
    has_header: bool | None,
) -> int | None:
    """The place of a header whose names are known. ``first`` is that of the first likely row."""
    for k, row in enumerate(head[: max(first + 1, _MOST_TITLES)]):
        is_row = k >= first and contents.is_row(row.cells)
        if contents.is_header(row.cells):
            if not is_row:
                return k
            if has_header:  # there is only one, and it may stand higher up
                return k if _unknown_header(head[:k], row) is None else None
            verdict = contents.header_or_row(row, head[k + 1 :])
            if verdict is None:
                raise text.error(
                    row.line,
                    f"{quoted(row.content)} could name the columns or be the first row; give "
                    "header=True (--header) or header=False (--no-header)",
                )
            return k if verdict else None
        # Between blanks, a title such as "Results for 2024" looks like a row.
        may_be_title = row.cells[:1] if delimiter == BLANKS else row.cells
        if is_row and any(number(cell) is not None for cell in may_be_title):
            break
        if is_row and k > first:
            break
    return None


def _below_header(head: list[Row], place: int, contents: Contents, doubtful: list[Row]) -> _Top:
    """One row of units may follow the header."""
    for row in head[place + 1 : place + 2]:
        is_row = contents.is_row(row.cells) or _is_row_otherwise(row, contents)
        if len(row.cells) > 1 and not is_row and _is_units(row.cells):
            return _Top(place + 2, head[place], doubtful=[*doubtful, row])
    return _Top(place + 1, head[place], doubtful=doubtful)


def _is_units(cells: Cells) -> bool:
    """Whether the cells hold no number, and do not begin with two different names."""
    bare = ["" if _BRACKETED.fullmatch(cell) else cell for cell in cells]
    names = {cell for cell in bare[:2] if any(map(str.isalnum, cell))}
    return len(names) < 2 and not any(map(is_numberish, bare)) and not _has_corner(cells)


def _has_corner(cells: Cells) -> bool:
    """Whether this is a header of different names above a column of row names, as pandas writes."""
    names = trimmed(cells)[1:]
    is_named = all(name[:1].isalpha() for name in names) and len(set(names)) == len(names)
    return not cells[0] and len(names) > 1 and is_named


def _is_counts(row: Row, contents: Contents) -> bool:
    counts = words(row.content)
    is_short = contents.has_counts and len(counts) in (1, 2)
    return is_short and all(whole_number(count) is not None for count in counts)


def _is_row_otherwise(row: Row, contents: Contents) -> bool:
    """Whether a line would be a row with another delimiter."""
    return contents.is_row(words(row.content))


def _could_be_names(cells: Cells, below: list[Row]) -> bool:
    """Whether unknown words could be a header, and not a row whose value is mistyped."""
    filled = _filled_columns([row.cells for row in below])
    for k, cell in enumerate(trimmed(cells)):
        name = _BRACKETED.sub("", cell).strip()
        if is_numberish(name) or _NO_NAME.fullmatch(name):
            return False
        if k > 0 and k in filled and not any(map(str.isalpha, name)):
            return False
    patterns = {_pattern(cell) for row in below for cell in row.cells[:2]}
    return not all(_pattern(cell) in patterns for cell in cells[:2])


def _pattern(cell: str) -> str:
    """What labels such as x1 and x27, or such as a and b, have in common."""
    return "a" if len(cell) == 1 and cell.isalpha() else re.sub(r"\d+", "0", cell)


def _lacks_corner(header: Row, first: Row) -> bool:
    """Whether a header leaves out the cell above the rows' names.

    R's write.table does, and puts all names in quotes; so does a matrix typed between blanks.
    """
    if not 1 < len(header.cells) == len(trimmed(first.cells)) - 1 or "," in header.content:
        return False
    are_quoted = all(row.content.lstrip().startswith('"') for row in (header, first))
    name, *values = first.cells
    is_named = name == header.cells[0] and number(name) is None
    return are_quoted or (is_named and all(number(value) is not None for value in values))


def _commented_header(comment: Row, first: Row, contents: Contents, delimiter: str) -> Cells | None:
    """The names in the last comment above the rows, if it is a header."""
    content = comment.content.lstrip(' \t"#%')
    for cells in split(content, delimiter), words(content):
        if len(cells) == len(first.cells) and contents.is_commented_header(cells):
            return cells
    return None
