"""Cells of a table: numbers as people write them, and labels that read back unchanged.

The functions named ``*_cell`` raise a ValueError, to which their caller adds the line.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable
from pathlib import Path

from ..core.errors import InputError
from ..core.execution import log

_NUMBER = re.compile(r"[+-]?([0-9]+\.?|[0-9]*[.,][0-9]+)([eEdD][+-]?[0-9]+)?")  # -1,5 or 2.5D3
_NUMBERISH = re.compile(r"[+\-−–~<>≈$€£]*\s?[.,]?\d")  # how ~3, <0.1 and $5 begin
_WHOLE = re.compile(r"[+-]?[0-9]{1,18}(\.0*|,0+)?")  # 7, 7. or 7,00; it fits in 64 bits
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")  # 1,234, which may be thousands
# What a missing number leaves, thousands in groups, and full-width digits.
_NO_LABEL = re.compile(
    r"#?n/?a|<na>|nan|null|inf|[1-9]\d{0,2}([.,\s']\d{3})+|[\uff10-\uff19]+", re.I
)
SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)")
_EXACT = 2**53  # up to here, a double holds every whole number
_SHOWN = 40  # characters of a cell that a message quotes

# A column of reals is saved as 7.0 by pandas, and as 7.000000 or 7.000000e+00 by printf and NumPy.
_INTEGER = r"(0|-?[1-9][0-9]{0,17})([.,]0|\.0{4,})?"
_SCIENTIFIC = r"-?[0-9](\.[0-9]+)?[eE]\+[0-9]{2}"
_IS_INTEGER = re.compile(_INTEGER).fullmatch
_IS_SCIENTIFIC = re.compile(_SCIENTIFIC).fullmatch
# A leading apostrophe is the spreadsheets' own mark for text.
_NEEDS_MARK = re.compile(rf"'*([=+\-@#%\t\r]|({_INTEGER}|{_SCIENTIFIC})\Z)").match


def number(cell: str) -> float | None:
    """A number with a decimal point or comma, and perhaps Fortran's exponent; or None."""
    if cell.isascii() and "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            pass
    cell = cell.replace("−", "-")
    if not _NUMBER.fullmatch(cell):
        return None
    return float(cell.lower().replace("d", "e").replace(",", "."))


def is_numberish(cell: str) -> bool:
    """Whether a cell begins like a number, as a mistyped one does and a name does not."""
    return _NUMBERISH.match(cell) is not None


def whole_number(cell: str) -> int | None:
    if _WHOLE.fullmatch(cell) and not _GROUPED.fullmatch(cell):
        return int(re.split("[.,]", cell)[0])
    value = number(cell) if "e" in cell.lower() else None
    return int(value) if value is not None and value.is_integer() and abs(value) < _EXACT else None


def quoted(cell: str) -> str:
    return repr(cell[:_SHOWN])


def real_cell(cell: str) -> float:
    value = number(cell)
    if value is None or not math.isfinite(value):
        raise ValueError(f"{quoted(cell)} is not a finite number")
    return value


def whole_cell(cell: str) -> int:
    value = whole_number(cell)
    if value is None:
        too_long = cell.isdigit() and cell.isascii()
        raise ValueError(f"{quoted(cell)} is {'too large' if too_long else 'not a whole number'}")
    return value


def label_cell(cell: str) -> Hashable:
    if not cell:
        raise ValueError("a label is missing")
    if SPREADSHEET_ERROR.fullmatch(cell):
        raise ValueError(f"{quoted(cell)} is a spreadsheet's error, and no label")
    return to_label(cell)


class DecimalMarks:
    """Finds values such as 1,234 where the file leaves open whether the mark groups thousands.

    Any other value with the same mark, such as 0,5, shows that it is a decimal one.
    """

    def __init__(self) -> None:
        self._doubtful: dict[str, str] = {}
        self._decimal: set[str] = set()

    def see(self, cell: str) -> None:
        for mark in ".,":
            if mark in cell and mark not in self._decimal:
                if _GROUPED.fullmatch(cell):
                    self._doubtful.setdefault(mark, cell)
                else:
                    self._decimal.add(mark)

    def ambiguous(self, delimiter: str | None) -> str | None:
        """A cell that could be two numbers. Between semicolons, a comma is the usual mark."""
        usual = "," if delimiter == ";" and "," in self._doubtful else "."
        decimal = self._decimal or {usual}
        return next((cell for mark, cell in self._doubtful.items() if mark not in decimal), None)


def to_cell(label: Hashable) -> str:
    """Text stays text in a spreadsheet: it never turns into a formula or a number."""
    if isinstance(label, int) and not isinstance(label, bool):
        return str(label)
    return f"'{label}" if _NEEDS_MARK(str(label)) else str(label)


def to_label(cell: str) -> Hashable:
    """The inverse of `to_cell`: a whole number if the cell spells one, and else its text."""
    if whole := _IS_INTEGER(cell):
        return int(whole[1])
    if _IS_SCIENTIFIC(cell) and (value := whole_number(cell)) is not None:
        return value
    text = cell[1:] if cell.startswith("'") and _NEEDS_MARK(cell) else cell
    return unicodedata.normalize("NFC", text)  # an accent is the same, however it is encoded


def mistyped_number(labels: Collection[Hashable]) -> str | None:
    """A label such as NaN or 1,300, if all the others are whole numbers or are like it."""
    texts = [label for label in labels if isinstance(label, str)]
    if not texts or len(labels) - len(texts) < 2:
        return None
    return texts[0] if all(map(_NO_LABEL.fullmatch, texts)) else None


def label_cells(labels: Collection[Hashable], remedy: str) -> list[str]:
    """The labels as cells, if each would come back from a table as it went in."""
    cells, mistyped = [], mistyped_number(labels)
    for label in labels:
        cell = to_cell(label)
        is_plain = cell == cell.strip() and cell.strip(',;|" \t\n') and not set(cell) & set("\r\0")
        comes_back = type(label) in (int, str) and to_label(cell) == label
        if not is_plain or not comes_back or label == mistyped:
            raise InputError(f"a table cannot hold the label {label!r}; {remedy}")
        cells.append(cell)
    return cells


def report_lookalikes(labels: Iterable[Hashable], path: Path) -> None:
    """Labels such as Bob and bob may be a slip, but they may as well be two items."""
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str):
            folded = unicodedata.normalize("NFKC", label).casefold().strip(".")
            twin = seen.setdefault(folded, label)
            if twin != label:
                log.warning(
                    "%s: the labels %r and %r look alike, but count as two", path, twin, label
                )
                return
