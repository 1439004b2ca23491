"""Labels as cells of a table: text stays text in a spreadsheet, and reads back unchanged."""

import re
from collections.abc import Hashable

_INTEGER = r"(0|-?[1-9][0-9]{0,17})"
_IS_INTEGER = re.compile(_INTEGER).fullmatch
# A leading apostrophe is the spreadsheets' own mark for text.
_NEEDS_MARK = re.compile(rf"'*([=+\-@#%\t\r]|{_INTEGER}\Z)").match


def to_cell(label: Hashable) -> str:
    if isinstance(label, int) and not isinstance(label, bool):
        return str(label)
    return f"'{label}" if _NEEDS_MARK(str(label)) else str(label)


def to_label(cell: str) -> Hashable:
    if _IS_INTEGER(cell):
        return int(cell)
    return cell[1:] if cell.startswith("'") and _NEEDS_MARK(cell) else cell


def survives(label: Hashable) -> bool:
    """Whether the label comes back from a table as it went in."""
    cell = to_cell(label)
    plain = cell == cell.strip() and cell.strip(',;|" \t') and cell.isprintable()
    return bool(plain) and type(label) in (int, str) and to_label(cell) == label
