"""Binary data for `fit`: a table with a row for each observation and a column for each variable."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from ..core.labels import Labels, checked_labels
from ..core.words import WORDS
from ..learning.data import BinaryData
from . import npy
from .cells import number, to_label, whole_number
from .files import Location, reading
from .layout import find_table
from .rows import Cells, Row, non_empty
from .source import Options, Source
from .table import Contents, Table

_REMEDY = "leave the column out with drop (--drop)"


def read_data(
    path: Location,
    *,
    drop: Iterable[Hashable] | str = (),
    delimiter: str | None = None,
    header: bool | None = None,
    comments: str | None = None,
) -> BinaryData:
    """Read a table of binary data, for `fit`.

    Parameters
    ----------
    path : str or Path
        A table or an .npy file, with a row for each observation. The values are ±1, 0 and 1, or
        words such as yes, no, y, n, true and false. An empty cell, NA or ? is missing. A first
        column of row names, under an empty header cell, is passed over.
    drop : label or sequence of labels
        Columns to leave out. Without a header, the columns are numbered from 0.
    delimiter, header, comments
        As for `read`.

    Returns
    -------
    BinaryData
        ``spins``, with 0 for what is missing, and the columns' ``labels``.

    Raises
    ------
    InputError
        If the file is damaged, or a value is not binary. The message names its line and column.

    Examples
    --------
    >>> with open("votes.csv", "w") as file:
    ...     print("name,tax,rail", "Ada,y,n", "Ben,?,y", sep="\\n", file=file)
    >>> read_data("votes.csv", drop="name").spins.tolist()
    [[1, -1], [0, 1]]
    """
    dropped = list(drop) if np.iterable(drop) and not isinstance(drop, str) else [drop]
    with reading(path) as found:
        source = Source(found, Options(delimiter=delimiter, header=header, comments=comments))
        if npy.is_array(source):
            return _from_array(npy.load(source), dropped)
        return _from_table(find_table(source.text, _Observations(), source.options), dropped)


def _value(cell: str) -> float | str:
    """The number that a cell stands for, or else its text. A word for no stays apart from -1."""
    value = number(cell)
    return cell if value is None else value


def _is_binary(cell: str) -> bool:
    return cell.lower() in WORDS or number(cell) in (-1, 0, 1)


class _Observations(Contents):
    """Rows of binary values, perhaps beside other columns, such as a name or an age."""

    def is_row(self, cells: Cells) -> bool:
        """Two values are enough; one is, if it and the gaps make up half of the cells."""
        values = sum(map(_is_binary, non_empty(cells)))
        return values > 1 or (values == 1 and 2 * sum(map(_is_binary, cells)) >= len(cells))

    def is_header(self, cells: Cells) -> bool:
        """Names that could pass for values: letters, or the columns' numbers."""
        names = non_empty(cells)
        if len(set(names)) < max(len(names), 2) or all(map(_is_binary, names)):
            return False
        numbers = list(map(whole_number, names))
        are_counted = any(numbers == list(range(k, k + len(names))) for k in (0, 1))
        are_letters = all(len(name) == 1 and name.isalpha() for name in names)
        return are_counted or (are_letters and not self._is_mostly_binary(names))

    def is_commented_header(self, cells: Cells) -> bool:
        return len(set(cells)) == len(cells) and not self._is_mostly_binary(cells)

    def header_or_row(self, row: Row, below: Sequence[Row]) -> bool:
        return True

    @staticmethod
    def _is_mostly_binary(cells: Cells) -> bool:
        return 2 * sum(map(_is_binary, cells)) > len(cells)


def _from_array(array: Array, dropped: Sequence[object]) -> BinaryData:
    if array.ndim != 2:
        raise InputError(f"the array has shape {array.shape}; it needs a row for each observation")
    kept = _kept(range(array.shape[1]), dropped)
    return BinaryData.from_columns(array.T[list(kept)], _labels(kept), remedy=_REMEDY)


def _from_table(table: Table, dropped: Sequence[object]) -> BinaryData:
    names = [to_label(name) for name in table.names] if table.names else range(table.width)
    kept = _kept(names, dropped)
    if kept.get(0) == "" and not all(_is_binary(cells[0]) for cells in table.head):
        del kept[0]  # the row names that pandas and R write
    if "" in kept.values():
        raise table.error("a column has no name in the header; give it one")

    def place(row: int) -> str:
        return f"line {table.line_of(int(row))}"

    return BinaryData.from_columns(_columns(table, list(kept)), _labels(kept), place, _REMEDY)


def _kept(names: Labels, dropped: Sequence[object]) -> dict[int, Hashable]:
    """The label of each column that is not left out."""
    unwanted = {to_label(str(name).strip()) for name in dropped}
    if unknown := unwanted - set(names):
        some = ", ".join(map(repr, names[:3]))
        raise InputError(f"there is no column {unknown.pop()!r} to drop; the columns begin {some}")
    return {k: name for k, name in enumerate(names) if name not in unwanted}


def _labels(kept: dict[int, Hashable]) -> Labels:
    names, numbers = list(kept.values()), range(len(kept))
    return numbers if names == list(numbers) else checked_labels(names)


def _columns(table: Table, wanted: list[int]) -> Iterator[Array]:
    if plain := table.plain_columns(dict.fromkeys(wanted, float)):
        return iter(plain)
    return (np.array(column, object) for column in table.columns(dict.fromkeys(wanted, _value)))
