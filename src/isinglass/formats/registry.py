"""The formats, and which of them a file is in."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from ..core.errors import InputError
from .base import Format
from .source import COMPRESSED, Options, Source

# A text is in the first format that recognises it. Where formats share an extension, the last of
# them is its default.
_MODULES = [
    "npz",
    "bqm",
    "bqpjson",
    "dimod_json",
    "graphml",
    "gml",
    "pajek",
    "uai",
    "lg",
    "qplib",
    "qbsolv",
    "dimacs",
    "coo",
    "biqmac",
    "matrix",
    "edges",
    "orlib",
    "mqlib",
    "qubist",
    "maxcut",
]
FORMATS: list[Format] = [import_module(f".{name}", __package__).FORMAT for name in _MODULES]

_PARTICULAR_OPTIONS = "problem", "weight", "both_ways", "roles", "source"  # see `Format.takes`


def _names(formats: Sequence[Format]) -> str:
    return ", ".join(sorted(format.name for format in formats))


def _named(name: str, formats: Sequence[Format], purpose: str) -> Format:
    for format in formats:
        if format.name == str(name).lower():
            return format
    raise InputError(f"there is no format {name!r} {purpose}; choose from {_names(formats)}")


def _detected(source: Source, formats: Sequence[Format]) -> Format | None:
    """By a binary file's first bytes, or else by the extension, or else by the text."""
    for format in formats:
        if source.data.startswith(format.magic):
            return format
    by_extension = [format for format in formats if source.suffix in format.extensions]
    if not by_extension:
        return next((format for format in formats if format.recognises(source)), None)
    *others, default = by_extension
    return next((format for format in others if format.recognises(source)), default)


def _heeding(source: Source, format: Format) -> Format:
    """The format, unless it would pass over something that the user has said."""
    for name in _PARTICULAR_OPTIONS:
        is_given = getattr(source.options, name) != getattr(Options, name)
        if is_given and name not in format.takes:
            raise InputError(f"{name} does not apply to the {format.name} format")
    return format


def model_format(source: Source) -> Format:
    if source.options.format is not None:
        return _heeding(source, _named(source.options.format, FORMATS, "to read"))
    format = _detected(source, FORMATS)
    if format is None:
        raise InputError(
            "cannot tell the format, and bare triplets do not show their sign; give format "
            "(--format) as coo, with a vartype, if a positive value opposes two spins, edges if "
            f"it aligns them, or another of {_names(FORMATS)}"
        )
    return _heeding(source, format)


def comparisons_format(source: Source) -> Format:
    """Comparisons have only one sign, so any text that is nothing else is a table of them."""
    formats = [format for format in FORMATS if format.read_edges]
    purpose = "for comparisons"
    if source.options.format is not None:
        return _heeding(source, _named(source.options.format, formats, purpose))
    return _heeding(source, _detected(source, formats) or _named("edges", formats, purpose))


def format_to_write(path: Path, name: str | None) -> Format:
    formats, suffix = [format for format in FORMATS if format.write], path.suffix.lower()
    if suffix in COMPRESSED:
        raise InputError(f"cannot write {path}; write it without {suffix}, and compress it then")
    if name is not None:
        return _named(name, formats, "to write")
    by_extension = {extension: format for format in formats for extension in format.extensions}
    if suffix not in by_extension:
        raise InputError(
            f"cannot tell the format of {path}; give format, or end it in {' '.join(by_extension)}"
        )
    return by_extension[suffix]
