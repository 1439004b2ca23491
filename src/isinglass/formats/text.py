"""Text files: decoding, numbered lines, numbers, and errors that name the place."""

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

from ..core.arguments import require_memory
from ..core.errors import InputError

_NUMBER = re.compile(
    r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eEdD][+-]?[0-9]+)?|[+-]?(nan|inf|infinity)", re.I
)
_WHOLE = re.compile(r"[+-]?[0-9]{1,18}([.,]0*)?")
_NOT_BLANK = re.compile(r'[^\s,;|"]')
_FIRST_PART = 2**16


class Text:
    """A decoded file."""

    def __init__(self, path: Path) -> None:
        from bs4.dammit import UnicodeDammit

        require_memory(8 * path.stat().st_size, str(path))
        # A byte-order mark decides; else UTF-8; else what spreadsheets on Windows write.
        content = path.read_bytes() or b"\n"  # the decoder would complain of an empty file
        decoded = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"])
        self.path, self.content = path, decoded.unicode_markup or ""
        self.encoding = decoded.original_encoding
        if "\0" in self.content:
            raise self.error(None, "this is not a text file; check its format")

    def lines(self, after: int = 0) -> Iterator[tuple[int, str]]:
        """The lines that hold something, with their numbers from 1, without their line ends."""
        number, start = 0, 0
        while start < len(self.content):  # in parts, since most readers want only the first lines
            stop = self.content.find("\n", start + _FIRST_PART) + 1 or len(self.content)
            for line in io.StringIO(self.content[start:stop], newline=None):
                number += 1
                if number > after and _NOT_BLANK.search(line):
                    yield number, line.rstrip("\n")
            start = stop

    def error(self, line: int | None, message: str) -> InputError:
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {message}")

    def real(self, line: int, cell: str) -> float:
        value = number(cell)
        if value is None or not math.isfinite(value):
            raise self.error(line, f"{cell[:40]!r} is not a finite number")
        return value

    def whole(self, line: int, cell: str) -> int:
        value = whole_number(cell)
        if value is None:
            too_long = cell.isdigit() and cell.isascii()
            raise self.error(
                line, f"{cell[:40]!r} is {'too large' if too_long else 'not a whole number'}"
            )
        return value

    def comment(self, key: str) -> tuple[int, str] | None:
        """The value in a comment such as ``# key=value`` near the top, and its line."""
        pattern = re.compile(rf'[\s"]*(?:#|c\b).*?\b{key}\s*[:=]\s*([^\s;"]+)', re.I)
        for line, content in self.lines():
            if found := pattern.match(content):
                return line, found[1].rstrip(",")
            if line > 100:
                break
        return None

    def offset(self) -> float:
        found = self.comment("offset")
        return self.real(*found) if found else 0.0


def number(cell: str) -> float | None:
    """A number with a decimal point or comma, or None."""
    cell = cell.replace("−", "-")
    return float(re.sub("[dD]", "e", cell).replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def whole_number(cell: str) -> int | None:
    return int(re.split("[.,]", cell)[0]) if _WHOLE.fullmatch(cell) else None


def words(line: str) -> list[str]:
    """The cells of a line in which no cell holds a separator."""
    return re.findall(r'[^\s,;|"]+', line)
