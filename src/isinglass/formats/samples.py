"""Samples from anywhere, as `check` takes them."""

from collections.abc import Hashable, Sequence
from itertools import dropwhile
from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.model import Ising
from . import npz
from .cells import to_cell, to_label
from .files import Location, parsed_by, reading
from .table import SEPARATORS, split
from .text import Text, number

Row = tuple[int, list[str]]

_SPINS = {"1": 1.0, "-1": -1.0}
_COUNTS = "count", "counts", "num_occurrences"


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
    least = min(len(rows[-1][1]), model.n)
    rows = list(dropwhile(lambda row: len(row[1]) < least, rows))  # any title
    header = rows[0][1]
    labels = _header_labels(text, rows, model)
    if labels is None:
        return SampleFile(_numbers(text, rows, len(header), range(len(header))))
    spins = [k for k, label in enumerate(labels) if label is not None]
    counted = [k for k, cell in enumerate(header) if labels[k] is None and cell.lower() in _COUNTS]
    values = _numbers(text, rows[1:], len(header), spins + counted[:1])
    counts = values[:, -1] if counted else None
    return SampleFile(values[:, : len(spins)], [labels[k] for k in spins], counts)


def _header_labels(text: Text, rows: list[Row], model: Ising) -> list[Hashable | None] | None:
    """The spin, or None, that each cell of the first row names; None if that row is a sample."""
    line, header = rows[0]
    names = {to_cell(label).lower(): label for label in model.labels}
    names |= {to_cell(label): label for label in model.labels}
    cells = [to_cell(to_label(cell)) for cell in header]
    labels = [names.get(cell, names.get(cell.lower())) for cell in cells]
    numbers, complete = set(map(number, header)), len(set(labels) - {None}) == model.n
    if not complete and not numbers <= {-1, 0, 1}:
        missing = next((label for label in model.labels if label not in labels), None)
        raise text.error(line, f"the header has no column for the spin {missing!r}")
    if not complete or (model.n <= 2 and numbers <= {-1, 1}):
        return None
    if numbers <= {0, 1} and model.units != "binary":
        below = {number(cell) for _, cells in rows[1:] for cell in cells}
        if below == {0, 1}:
            raise text.error(line, "this could be labels or a sample; write spins as -1 and +1")
    return labels


def _numbers(text: Text, rows: list[Row], width: int, columns: Sequence[int]) -> Array:
    table = []
    for at, cells in rows:
        if len(cells) != width:
            raise text.error(at, f"expected {width} columns but found {len(cells)}")
        table.append([_SPINS.get(cells[k]) or text.real(at, cells[k]) for k in columns])
    return np.array(table).reshape(len(rows), len(columns))
