"""Binary data as users hold it, turned into spins: ±1, 0 and 1, booleans or words, with gaps."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..core.arguments import Array, require_memory
from ..core.errors import InputError
from ..core.execution import checkpoint
from ..core.frames import Frame, axis_labels, is_frame
from ..core.labels import Labelled, Labels
from ..core.model import Units
from ..core.words import WORDS

_BYTES_PER_ENTRY = 16  # that a fit holds at once: the spins, and a few arrays of single precision
_NAMED = 8  # labels that a message lists


@dataclass(frozen=True, eq=False, repr=False)
class BinaryData(Labelled):
    """Observations of binary variables, as `read_data` gives them and `fit` takes them.

    Attributes
    ----------
    spins : ndarray
        int8, with a row for each observation: ±1, or 0 where the entry is missing.
    labels : sequence
        The name of each column.
    units : {"spin", "binary"}
        "spin" if the data were written as ±1; otherwise "binary".

    Examples
    --------
    >>> BinaryData(np.int8([[1, -1], [0, 1]]), ["tea", "milk"], "spin")
    BinaryData(rows=2, columns=2, missing=1)
    """

    spins: Array
    labels: Labels
    units: Units

    @classmethod
    def from_columns(
        cls,
        columns: Iterable[Array],
        labels: Labels,
        place: Callable[[int], str] = "row {}".format,
        remedy: str = "leave the column out",
    ) -> Self:
        """From a vector for each label. ``place`` names a row for a message."""
        spins = []
        first_seen: dict[int, str] = {}  # where the numbers 0 and -1 first stand
        for label, column in zip(labels, columns, strict=True):
            numbers, is_numeral = _numbers(column)
            is_wrong = ~np.isnan(numbers) & (numbers != 0) & (np.abs(numbers) != 1)
            if is_wrong.any():
                row = int(np.argmax(is_wrong))
                (value,) = column[row : row + 1].tolist()
                raise InputError(
                    f"{place(row)} has {value!r} in the column {label!r}; the values must be ±1, "
                    f"0 and 1, booleans or yes and no, so recode it or {remedy}"
                )
            for low in {0, -1} - first_seen.keys():
                if (found := (numbers == low) & is_numeral).any():
                    first_seen[low] = f"the column {label!r} has {low} in {place(found.argmax())}"
            spins.append((numbers > 0).astype(np.int8) - (numbers <= 0))
            checkpoint()
        if len(first_seen) == 2:
            raise InputError(
                f"{first_seen[-1]} and {first_seen[0]}, so a 0 could mean no or missing; write "
                "no in one way, and what is missing as NaN or an empty cell"
            )
        if not spins or not len(spins[0]):
            raise InputError("the data is empty; it needs a row for each observation")
        return cls(np.array(spins).T, labels, "spin" if -1 in first_seen else "binary")

    @property
    def n(self) -> int:
        """The number of columns."""
        return len(self.labels)

    @cached_property
    def counts(self) -> Array:
        """How many entries of each column are not missing."""
        return np.count_nonzero(self.spins, axis=0)

    @cached_property
    def means(self) -> Array:
        """Of each column's entries that are not missing."""
        return self.spins.sum(axis=0, dtype=np.int64) / self.counts

    @property
    def is_constant(self) -> Array:
        return np.abs(self.means) == 1

    @property
    def n_missing(self) -> int:
        return int(self.spins.size - self.counts.sum())

    def named(self, columns: Array) -> str:
        """Some columns' labels, for a message."""
        names = ", ".join(repr(self.labels[k]) for k in columns[:_NAMED])
        return names + (f" and {len(columns) - _NAMED} more" if len(columns) > _NAMED else "")

    def __repr__(self) -> str:
        return f"BinaryData(rows={len(self.spins)}, columns={self.n}, missing={self.n_missing})"


Data: TypeAlias = BinaryData | ArrayLike | Frame | sparse.sparray


def checked_data(values: Data) -> BinaryData:
    """Data that can be fitted. Rows without any entry say nothing, and are left out."""
    data = values if isinstance(values, BinaryData) else _converted(values)
    require_memory(_BYTES_PER_ENTRY * data.spins.size, "the data")
    if not data.counts.all():
        empty = data.named(np.flatnonzero(data.counts == 0))
        raise InputError(f"these columns have no values, so leave them out: {empty}")
    has_entries = data.spins.any(axis=1)
    if has_entries.all():
        return data
    return BinaryData(data.spins[has_entries], data.labels, data.units)


def _converted(values: ArrayLike | Frame | sparse.sparray) -> BinaryData:
    if is_frame(values):
        labels = axis_labels(values.columns, "the columns")
        columns = (column.to_numpy() for _, column in values.items())  # type: ignore[attr-defined]
        return BinaryData.from_columns(columns, labels)
    if sparse.issparse(values):
        stored = sparse.coo_array(values)
        require_memory(_BYTES_PER_ENTRY * math.prod(stored.shape), "the data")
        values = stored.toarray()
    array = np.asanyarray(values) if hasattr(values, "__array__") else np.array(values, object)
    if array.ndim != 2:
        raise InputError(
            f"the data is a {type(values).__name__} of shape {array.shape}; give an array or a "
            "DataFrame with a row for each observation, all equally long, or use read_data(file)"
        )
    array = np.asarray(array) if isinstance(array, np.matrix) else array
    return BinaryData.from_columns(array.T, range(array.shape[1]))


def _numbers(column: Array) -> tuple[Array, Array | bool]:
    """Reals, with NaN if missing and infinity if unknown; and which were written as numbers."""
    if isinstance(column, np.ma.MaskedArray):
        numbers, is_numeral = _numbers(column.data)
        return np.where(np.ma.getmaskarray(column), np.nan, numbers), is_numeral
    if column.dtype.kind in "biuf":
        return column.astype(np.float64), column.dtype.kind != "b"
    words = list(map(str, column.tolist()))
    meanings = {word: _meaning(word.strip().lower()) for word in set(words)}
    known = {word.strip() for word, (number, _) in meanings.items() if not math.isnan(number)}
    if not known <= {"+", "-"}:  # beside other values, a dash is as likely to mark a gap
        meanings |= {word: (np.inf, False) for word in meanings if word.strip() == "-"}
    numbers, is_numeral = np.array([meanings[word] for word in words]).reshape(-1, 2).T
    return numbers, is_numeral > 0


def _meaning(word: str) -> tuple[float, bool]:
    if word in WORDS:
        return WORDS[word], False
    with suppress(ValueError):
        return float(word), True
    return np.inf, False
