"""A file to be read, and what the user has said about it."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import UnionType
from typing import IO, Literal

from ..core.arguments import count, require_memory
from ..core.errors import InputError
from ..core.model import Units
from .files import Location, parsed_by
from .text import Text

COMPRESSED = ".gz", ".bz2", ".xz"
AUTO = "auto"

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_PART = 2**24  # bytes that are unpacked between two looks at the memory
_TEXT_FACTOR = 8  # a text's bytes, its characters, and the columns and the model made from them
_BINARY_FACTOR = 4  # the same for arrays, which need no parsing
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_OPTION_TYPES: dict[str, type | UnionType] = {
    "header": bool,
    "comments": str,
    "roles": Mapping,
    "weight": str | int,
    "source": str | int,
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a file may leave open. `isinglass.read` describes each."""

    format: str | None = None
    vartype: Units | None = None
    problem: int | None = None
    evidence: Location | None = None
    weight: str | int | None = AUTO
    both_ways: Literal["once", "add"] | None = None
    roles: Mapping[str, str] | None = None
    delimiter: str | None = None
    header: bool | None = None
    comments: str | None = None
    source: str | int | None = AUTO

    def __post_init__(self) -> None:
        self._choose("vartype", "spin", "binary")
        self._choose("both_ways", "once", "add")
        if self.problem is not None:
            vars(self)["problem"] = count(self.problem, "problem")
        if self.delimiter is not None:
            mark = vars(self)["delimiter"] = _DELIMITERS.get(str(self.delimiter), self.delimiter)
            if not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n':
                raise InputError(f"delimiter is {mark!r}; give one character, 'tab' or 'space'")
        for name, kind in _OPTION_TYPES.items():
            if not isinstance(value := getattr(self, name), kind | None):
                raise InputError(f"{name} cannot be {value!r}; see help(isinglass.read)")

    def _choose(self, name: str, *choices: str) -> None:
        """Takes any letter case, and dimod's Vartype."""
        if (value := getattr(self, name)) is not None:
            word = vars(self)[name] = str(getattr(value, "name", value)).lower()
            if word not in choices:
                raise InputError(
                    f"{name} is {value!r}; it must be {' or '.join(map(repr, choices))}"
                )


@dataclass(frozen=True)
class Source:
    """A file, unpacked if it is compressed. It is read only once, so it may be a pipe."""

    path: Path
    options: Options = Options()

    @property
    def suffix(self) -> str:
        """The extension in small letters, less that of the compression."""
        name = Path(self.path.name.lower())
        return (Path(name.stem) if name.suffix in COMPRESSED else name).suffix

    @cached_property
    def _stored(self) -> bytes:
        require_memory(_BINARY_FACTOR * self.path.stat().st_size, str(self.path))
        return self.path.read_bytes()

    @cached_property
    def data(self) -> bytes:
        magic = next(filter(self._stored.startswith, _UNPACKERS), None)
        if magic is None:
            return self._stored
        unpacked = io.BytesIO()
        with parsed_by("unpacking"), _UNPACKERS[magic](io.BytesIO(self._stored)) as file:
            while unpacked.write(file.read(_PART)):
                require_memory(_TEXT_FACTOR * unpacked.tell(), str(self.path))
        return unpacked.getvalue()

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.data)

    @cached_property
    def text(self) -> Text:
        require_memory(_TEXT_FACTOR * len(self.data), str(self.path))
        on_disk = self.data is self._stored and self.path.is_file()
        named_plainly = self.suffix == self.path.suffix.lower()  # NumPy would try to unpack it
        text = Text.decoded(self.path, self.data, on_disk and named_plainly)
        if not any(text.lines()):
            raise text.error(None, "the file is empty")
        return text
