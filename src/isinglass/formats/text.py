"""Text files: decoding, numbered lines, comments, and errors that name the place."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from .cells import is_numberish, number, real_cell, whole_cell

Line = tuple[int, str]

# In order of preference: text that is valid UTF-8 is hardly ever meant as anything else.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NOT_BLANK = re.compile(r'[^\s,;|"\x1a]')  # the last is the mark with which DOS ended a file
_LONE_RETURN = re.compile(r"\r[^\n]")
_PAIR = r'\b(\w+)\s*[:=]\s*([^\s;"]*[^\s;",])'  # key=value, or key: value
_PART = 2**16  # characters that are split into lines at once; most readers want only the first few
_TOP = 200  # lines among which a format's own first line is looked for, below any title
_OPENING = 4096  # characters within which a document shows its format, below any comments


class WordLine(NamedTuple):
    """A line's number, and its words."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Text:
    """A decoded file, or a section of one whose first line is ``first``."""

    path: Path
    content: str
    first: int = 1
    on_disk: bool = False
    """Whether ``path`` holds exactly this, as UTF-8, so that NumPy can read it from there."""

    @classmethod
    def decoded(cls, path: Path, data: bytes, on_disk: bool) -> "Text":
        from charset_normalizer import from_bytes

        # Without a threshold, any text will do: labels need not look like a language.
        readings = from_bytes(
            data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
        )
        best = min(readings, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
        if best is None or "\0" in (content := str(best)):
            raise InputError(
                f"{path}: this is not a text file in UTF-8, UTF-16 or Windows-1252; check its "
                "format, and unpack an archive first"
            )
        if _LONE_RETURN.search(content, 0, _PART):
            content = io.StringIO(content, newline=None).read()
        return cls(path, content, on_disk=on_disk and best.encoding == "utf_8")

    @property
    def opening(self) -> str:
        """The first few pages, from the first character that is not blank."""
        return self.content[:_OPENING].lstrip()

    def all_lines(self, after: int = 0) -> Iterator[Line]:
        """The lines past the line ``after``, with their numbers, without their line ends."""
        at, start = self.first - 1, 0
        while start < len(self.content):
            stop = self.content.find("\n", start + _PART) + 1 or len(self.content)
            for line in io.StringIO(self.content[start:stop], newline=None):
                at += 1
                if at > after:
                    yield at, line.rstrip("\n")
            start = stop

    def lines(self, after: int = 0) -> Iterator[Line]:
        """As `all_lines`, but only those that hold something."""
        return (line for line in self.all_lines(after) if is_filled(line[1]))

    def top(self, marks: str = "#%") -> Iterator[WordLine]:
        """The words of the first lines that do not begin with one of the comment ``marks``."""
        lines = (WordLine(at, words(content)) for at, content in self.lines())
        return islice((line for line in lines if line.cells[0][0].lower() not in marks), _TOP)

    def line_at(self, position: int) -> int:
        return self.first + self.content.count("\n", 0, position)

    def section(self, start: int, stop: int) -> "Text":
        return replace(
            self, content=self.content[start:stop], first=self.line_at(start), on_disk=False
        )

    def error(self, line: int | None, message: str) -> InputError:
        place = f"{self.path}, line {line}" if line else self.path
        return InputError(f"{place}: {message}")

    def real(self, line: int, cell: str) -> float:
        try:
            return real_cell(cell)
        except ValueError as error:
            raise self.error(line, str(error)) from None

    def whole(self, line: int, cell: str) -> int:
        try:
            return whole_cell(cell)
        except ValueError as error:
            raise self.error(line, str(error)) from None

    def comments(self, marks: str = "#") -> Iterator[tuple[int, str]]:
        """Each comment's position and its text. Only the marks are searched for, which is quick."""
        content = self.content
        for mark in dict.fromkeys(marks + marks.upper()):
            position = content.find(mark)
            while position >= 0:
                start = content.rfind("\n", 0, position) + 1
                stop = content.find("\n", position) + 1 or len(content)
                if not is_filled(content[start:position]):
                    yield position, content[position + 1 : stop].strip(' \t\r\n,;"#')
                position = content.find(mark, stop)

    def setting(self, key: str, marks: str = "#") -> float | None:
        """The number in a comment ``key=value``. A remark that only holds the word sets nothing."""
        found = None
        for position, comment in self.comments(marks):
            if key not in comment.lower():
                continue
            pairs = {name.lower(): value for name, value in re.findall(_PAIR, comment)}
            is_only_pairs = not is_filled(re.sub(_PAIR, "", comment))
            is_remark = not is_only_pairs and not comment.lower().startswith(key)
            if is_remark or not is_numberish(pairs.get(key, "")):
                continue
            value = number(pairs[key])
            is_finite = value is not None and math.isfinite(value)
            contradicts = found not in (None, value)
            if not is_only_pairs or not is_finite or contradicts:
                raise self.error(
                    self.line_at(position),
                    f"cannot tell the {key} from this comment; give it once, as {key}=NUMBER",
                )
            found = value
        return found


def is_filled(line: str) -> bool:
    """Whether a line holds more than separators, which is how a spreadsheet saves an empty row."""
    return _NOT_BLANK.search(line) is not None


def words(line: str) -> list[str]:
    """The cells of a line in which no cell holds a separator."""
    return re.findall(r'[^\s,;|"]+', line)
