"""Labels as cells of a table: text stays text in a spreadsheet, and reads back unchanged."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from pathlib import Path

from ..core.execution import log

_INTEGER = r"(0|-?[1-9][0-9]{0,17})([.,]0)?"  # a column of reals is saved as 7.0
_IS_INTEGER = re.compile(_INTEGER).fullmatch
# A leading apostrophe is the spreadsheets' own mark for text.
_NEEDS_MARK = re.compile(rf"'*([=+\-@#%\t\r]|{_INTEGER}\Z)").match


def to_cell(label: Hashable) -> str:
    if isinstance(label, int) and not isinstance(label, bool):
        return str(label)
    return f"'{label}" if _NEEDS_MARK(str(label)) else str(label)


def to_label(cell: str) -> Hashable:
    if whole := _IS_INTEGER(cell):
        return int(whole[1])
    text = cell[1:] if cell.startswith("'") and _NEEDS_MARK(cell) else cell
    return unicodedata.normalize("NFC", text)  # an accent is the same, however it is encoded


def report_lookalikes(labels: Iterable[Hashable], path: Path) -> None:
    """Labels such as Bob and bob may be a slip, but they may as well be two items."""
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str):
            twin = seen.setdefault(
                unicodedata.normalize("NFKC", label).casefold().strip("."), label
            )
            if twin != label:
                log.warning(
                    "%s: the labels %r and %r look alike, but count as two", path, twin, label
                )
                return


def survives(label: Hashable) -> bool:
    """Whether the label comes back from a table as it went in."""
    cell = to_cell(label)
    plain = cell == cell.strip() and cell.strip(',;|" \t') and cell.isprintable()
    return bool(plain) and type(label) in (int, str) and to_label(cell) == label
