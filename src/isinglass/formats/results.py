"""Results as JSON, CSV and .npz, and samples read back from files."""

import csv
import json
import math
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from ..core.model import Ising
from . import npz
from .cells import to_cell, to_label
from .files import Location, parsed_by, reading, writing
from .table import SEPARATORS, split
from .text import Text, number


def _jsonable(value: Any) -> Any:
    """Plain values, with null for what is not finite, since JSON has no such numbers."""
    if isinstance(value, np.ndarray | np.generic):
        is_plain = value.dtype.kind in "biuU" or (
            value.dtype.kind == "f" and np.isfinite(value).all()
        )
        return value.tolist() if is_plain else _jsonable(value.tolist())
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(fields: dict[str, Any]) -> str:
    return json.dumps(_jsonable(fields), default=str)


def write_table(file: IO[str], rows: Iterable[Iterable[Any]], delimiter: str = ",") -> None:
    """Text cells, which are labels and names, are kept from turning into formulas."""
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    for row in rows:
        plain = isinstance(row, np.ndarray)
        cells = row.tolist() if isinstance(row, np.ndarray) else row
        writer.writerow(
            cells
            if plain
            else [c if c is None or isinstance(c, float) else to_cell(c) for c in cells]
        )


SUFFIXES = ".npz", ".csv", ".tsv", ".json"


def save(path: Path, kind: str, fields: dict[str, Any], rows: Iterable[Iterable[Any]]) -> None:
    """``fields`` go to .npz and .json, and the table ``rows`` to .csv and .tsv."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        arrays = dict(_flattened(fields))
        return npz.save(
            path, kind, arrays | (npz.encode_labels(fields["labels"]) if "labels" in fields else {})
        )
    with writing(path) as file:
        if suffix == ".json":
            file.write(to_json(fields) + "\n")
        else:
            write_table(file, rows, "\t" if suffix == ".tsv" else ",")


def _flattened(fields: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if name == "diagnostics":
            yield name, to_json(value)
        elif isinstance(value, dict):
            yield from ((f"{name}_{key}", item) for key, item in value.items())
        elif value is not None and name != "labels":
            yield name, value


class SampleFile(NamedTuple):
    values: Array
    labels: list[Hashable] | None = None
    counts: Array | None = None


def read_samples(location: Location, model: Ising) -> SampleFile:
    """Rows of ±1 or of 0 and 1, from .npz, .npy or a table whose header may name the spins."""
    with reading(location) as path:
        if path.suffix.lower() == ".npz":
            arrays = npz.load(path)
            values = next(iter(arrays.values())) if len(arrays) == 1 else arrays["spins"]
            return SampleFile(values, npz.decode_labels(arrays), arrays.get("counts"))
        if path.suffix.lower() == ".npy":
            with parsed_by("NumPy"):
                return SampleFile(np.array(np.load(path, mmap_mode="r", allow_pickle=False)))
        return _sample_table(Text(path), model)


def _sample_table(text: Text, model: Ising) -> SampleFile:
    lines = [(at, line) for at, line in text.lines() if not line.lstrip('"').startswith("# ")]
    if not lines:
        raise text.error(None, "the file is empty")
    separator = max(SEPARATORS, key=lambda candidate: len(split(lines[-1][1], candidate)))
    rows = [(at, split(line, separator)) for at, line in lines]
    width = len(rows[-1][1])
    rows = rows[next(k for k, (_, cells) in enumerate(rows) if len(cells) >= min(width, model.n)) :]
    header, names = rows[0][1], {to_cell(label).lower(): label for label in model.labels}
    names |= {to_cell(label): label for label in model.labels}
    labels = [
        names.get(cell, names.get(cell.lower(), names.get(to_cell(to_label(cell)))))
        for cell in header
    ]
    named = len(set(labels) - {None}) == model.n and (
        model.n > 2 or any(number(cell) not in (-1, 1) for cell in header)
    )
    if not named and any(number(cell) not in (-1, 0, 1) for cell in header):
        missing = next(label for label in model.labels if label not in labels)
        raise text.error(rows[0][0], f"the header has no column for the spin {missing!r}")
    if (
        named
        and model.n <= 2
        and {number(cell) for _, cells in rows[1:] for cell in cells}
        == {0, 1}
        >= set(map(number, header))
        and model.units != "binary"
    ):
        raise InputError("its first row could be labels or a sample; write the spins as -1 and +1")
    columns = (
        [k for k, label in enumerate(labels) if label is not None] if named else list(range(width))
    )
    counted = [
        k
        for k, cell in enumerate(header)
        if named and labels[k] is None and cell.lower() in ("count", "counts", "num_occurrences")
    ]
    table = []
    for at, cells in rows[named:]:
        if len(cells) != len(header):
            raise text.error(at, f"expected {len(header)} columns but found {len(cells)}")
        table.append(
            [_SPINS.get(cells[k]) or text.real(at, cells[k]) for k in columns + counted[:1]]
        )
    values = np.array(table).reshape(-1, len(columns) + len(counted[:1]))
    kept = [labels[k] for k in columns] if named else None
    return SampleFile(values[:, : len(columns)], kept, values[:, -1] if counted else None)


_SPINS = {"1": 1.0, "-1": -1.0}
