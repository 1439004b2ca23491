"""Samples from anywhere, as `check` takes them: rows of ±1, or of 0 and 1."""

from collections.abc import Hashable, Iterable, Sequence, Set
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.labels import Labels
from ..core.model import Ising
from . import npy, npz
from .cells import number, quoted, real_cell, to_cell, to_label, whole_cell
from .columns import folded
from .files import Location, reading
from .layout import find_table
from .results import Quoted
from .rows import Cells, Row
from .source import Options, Source
from .table import Contents, Table, comment_marks

_COUNT_NAMES = {"count", "counts", "numoccurrences", "occurrences", "multiplicity"}
_WEIGHT_NAMES = {"weight", "weights", "probability", "prob", "frequency", "freq", "logweight"}
_TRUTH = {"true": 1.0, "false": 0.0}


class SampleFile(NamedTuple):
    values: Array
    labels: list[Hashable] | None = None
    counts: Array | None = None


def _state_cell(cell: str) -> float:
    return _TRUTH[cell.lower()] if cell.lower() in _TRUTH else real_cell(cell)


def _are_states(values: Set[Hashable]) -> bool:
    return values <= {-1, 1} or values <= {0, 1}


class _Samples(Contents):
    """Rows with a number for each spin. A header names every spin, and perhaps more columns."""

    def __init__(self, model: Ising) -> None:
        self.n = model.n
        names = {to_cell(label).strip(): label for label in model.labels}
        self._names = {name.lower(): label for name, label in names.items()} | names
        self.marks = comment_marks(model.labels)

    def spins(self, header: Cells) -> dict[int, Hashable]:
        """The spin that each column stands for, where it names one."""
        spins = {}
        for k, cell in enumerate(header):
            spellings = cell, to_cell(to_label(cell)), to_cell(to_label(cell)).lower()
            name = next((name for name in spellings if name in self._names), None)
            if name is not None:
                spins[k] = self._names[name]
        return spins

    def is_row(self, cells: Cells) -> bool:
        values = [_TRUTH.get(cell.lower(), number(cell)) for cell in cells]
        return sum(value in (-1, 0, 1) for value in values) >= max(self.n, 1)

    def is_header(self, cells: Cells) -> bool:
        return len(cells) >= self.n and len(set(self.spins(cells).values())) == self.n

    def header_or_row(self, row: Row, below: Sequence[Row]) -> bool | None:
        """Labels such as 0 and 1 are also states. Our own files then put the header in quotes."""
        if not _are_states({number(cell) for cell in row.cells if cell}):
            return True
        others_are_quoted = any(other.content.startswith('"') for other in below)
        if row.content.startswith('"') and not others_are_quoted:
            return True
        values = {number(cell) for other in [row, *below] for cell in other.cells if cell}
        return None if _are_states(values) else True


def sample_rows(labels: Labels, states: Array) -> Iterable[Iterable[object]]:
    """A header and the states, as `read_samples` reads them back."""
    is_ambiguous = len(labels) <= 2 and _are_states({*labels, *np.unique(states).tolist()})
    return chain([Quoted(labels) if is_ambiguous else labels], states)


def read_samples(location: Location, model: Ising, options: Options | None = None) -> SampleFile:
    """Samples from an .npz or .npy file, or from a table whose header may name the spins."""
    with reading(location) as path:
        source = Source(path, options or Options())
        if npz.is_archive(source):
            return _from_arrays(source)
        if npy.is_array(source):
            return SampleFile(npy.load(source))
        contents = _Samples(model)
        table = find_table(source.text, contents, source.options)
        return _from_table(table, contents, model, by_position=bool(source.options.header))


def _from_arrays(source: Source) -> SampleFile:
    kind, arrays = npz.load(source)
    labels, counts = npz.take_labels(arrays), arrays.take_if_there("counts")
    arrays.discard(["energies"])  # which follow from the spins
    is_alone = len(arrays.left()) == 1
    values = arrays.take(arrays.left()[0] if is_alone else "spins")
    if kind is None:  # our own files also say how the samples were made
        arrays.require_all_used("spins, counts, labels")
    return SampleFile(values, labels, counts)


def _from_table(table: Table, contents: _Samples, model: Ising, by_position: bool) -> SampleFile:
    header = table.names or []
    spins = contents.spins(header)
    named = set(spins.values())
    if not header or (by_position and not named):
        if table.width != model.n:
            raise table.error(
                f"expected a column for each of {model.n} spins, but found {table.width}; with "
                "more, add a header that names the spins and any count"
            )
        return SampleFile(table.numbers(range(table.width), _state_cell))
    if len(named) < model.n:
        missing = next(label for label in model.labels if label not in named)
        raise table.text.error(
            table.doubtful[-1].line if table.doubtful else None,
            f"the header has no column for the spin {missing!r}; name the spins by their labels, "
            "or by none of them and give --header to take the columns in order",
        )
    others = {k: folded(name) for k, name in enumerate(header) if k not in spins}
    counted = [k for k, name in others.items() if name in _COUNT_NAMES]
    weighted = [k for k, name in others.items() if name in _WEIGHT_NAMES] + counted[1:]
    if weighted:
        raise table.error(
            f"the column {quoted(header[weighted[0]])} would be ignored; rows can be weighted only "
            "by one column of whole numbers, named count"
        )
    counts = np.array(table.columns({counted[0]: whole_cell})[0]) if counted else None
    return SampleFile(table.numbers(list(spins), _state_cell), list(spins.values()), counts)
