"""Results as JSON, CSV and .npz."""

import csv
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from . import npz
from .cells import to_cell
from .files import writing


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
