"""Tables of ``label, value``: known signs and prior log odds, for comparisons' items."""

import math
from collections.abc import Callable, Hashable, Sequence

from ..core.labels import Labelled
from .cells import label_cell, quoted, to_label
from .columns import folded
from .files import Location, reading
from .layout import find_table
from .rows import Cells, Row, non_empty
from .source import Options, Source
from .table import Contents, Table, comment_marks
from .triplets import sign_cell

_LABEL_NAMES = {"label", "item", "name", "id", "node", "site"}
_VALUE_NAMES = {"sign", "known", "value", "prior", "odds", "logodds", "priorlogodds"}


def _value_cell(cell: str) -> float:
    if math.isnan(value := sign_cell(cell)):
        raise ValueError(f"{quoted(cell)} is no value; leave out the row of an item without one")
    return value


def _is_value(cell: str) -> bool:
    try:
        return not math.isnan(sign_cell(cell))
    except ValueError:
        return False


def _named_columns(header: Cells) -> tuple[int, int] | None:
    labels = [k for k, name in enumerate(header) if folded(name) in _LABEL_NAMES]
    values = [k for k, name in enumerate(header) if folded(name) in _VALUE_NAMES]
    return (labels[0], values[0]) if len(labels) == len(values) == 1 else None


class _Items(Contents):
    has_labels = True

    def __init__(self, items: Labelled) -> None:
        labels = items.labels
        self.labels = labels if isinstance(labels, range) else set(labels)
        self.marks = comment_marks(self.labels)

    def is_label(self, cell: str) -> bool:
        label = to_label(cell)
        if isinstance(self.labels, range) and not isinstance(label, int):
            return False  # a range would compare it with every one of its numbers
        return label in self.labels

    def is_row(self, cells: Cells) -> bool:
        """Any row with a value counts, so that an unknown label does not make it a title."""
        filled = non_empty(cells)
        has_label = any(map(self.is_label, filled))
        return len(filled) > 1 and any(map(_is_value, filled)) and (has_label or len(filled) == 2)

    def is_header(self, cells: Cells) -> bool:
        return _named_columns(cells) is not None

    def header_or_row(self, row: Row, below: Sequence[Row]) -> bool | None:
        return True


def _columns(table: Table) -> tuple[int, int]:
    header = table.names or []
    if named := _named_columns(header):
        return named
    first = int(table.width == 3 and header[:1] == [""])  # after pandas' index
    if table.width - first != 2 or not table.head:
        raise table.error(
            "expected rows 'label, value', in 2 columns; with more, add a header with those names"
        )
    is_reversed = bool(header) and folded(header[first]) in _VALUE_NAMES
    return (first + 1, first) if is_reversed else (first, first + 1)


def read_item_values(location: Location, items: Labelled) -> dict[Hashable, float]:
    """Rows of ``label, value``. A header may pick the two among more columns."""
    with reading(location) as path:
        text, contents = Source(path).text, _Items(items)
        table = find_table(text, contents, Options())
        label_column, value_column = _columns(table)
        readers: dict[int, Callable[[str], Hashable]] = {
            label_column: label_cell,
            value_column: _value_cell,
        }
        labels, values = table.columns(readers)
        if not labels:
            raise text.error(None, "found no rows 'label, value'")
        table.require_skipped_rightly(contents.is_label)
        found: dict = {}
        for row, (label, value) in enumerate(zip(labels, values, strict=True)):
            if found.setdefault(label, value) != value:
                raise text.error(
                    table.line_of(row), f"the label {label!r} is given two different values"
                )
        items.index(list(found))  # refuses a label that is not an item's
        return found
