"""Users' names for spins and items, and their positions."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from .arguments import Array
from .errors import InputError

Labels: TypeAlias = Sequence[Hashable]


class Distinct(tuple[Hashable, ...]):
    """Labels that are known to differ, and so are not checked again."""


def plain(values: Iterable[Any]) -> list[Any]:
    """A list of Python objects, from a sequence, an array or a pandas column."""
    if hasattr(values, "tolist"):
        return values.tolist()
    listed = list(values)
    if not any(issubclass(kind, np.generic) for kind in set(map(type, listed))):
        return listed
    return [value.item() if isinstance(value, np.generic) else value for value in listed]


def checked_labels(labels: Iterable[Hashable] | None, n: int) -> Labels:
    if labels is None:
        return range(n)
    names: Labels = labels if isinstance(labels, range | Distinct) else tuple(plain(labels))
    if len(names) != n:
        raise InputError(f"there are {len(names)} labels for {n} spins; give one for each")
    try:
        distinct = isinstance(names, range | Distinct) or len(set(names)) == n
    except TypeError as error:
        raise InputError(f"labels must be hashable, such as text or tuples: {error}") from None
    if not distinct:
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"the label {twice!r} is used twice; labels must differ")
    return Distinct(names) if type(names) is tuple else names


def whole_numbers(values: Any) -> Array | None:
    """The values as a vector of int64, if that is what they are."""
    if not hasattr(values, "dtype") and not all(isinstance(v, int | np.integer) for v in values):
        return None
    array = np.asarray(values)
    if array.ndim == 1 and (not array.size or np.can_cast(array.dtype, np.int64)):
        return array.astype(np.int64, copy=False)
    return None


def number_ends(i: Any, j: Any) -> tuple[Labels, Array, Array]:
    """The labels that appear at the ends of edges, and the ends as positions among them.

    Whole numbers are put in rising order, and other labels in order of first appearance.
    """
    first, second = whole_numbers(i), whole_numbers(j)
    if first is not None and second is not None:
        return _number_integers(first, second)
    index: dict[Any, int] = {}
    try:
        pairs = zip(plain(i), plain(j), strict=True)
        ends = np.array([index.setdefault(end, len(index)) for pair in pairs for end in pair], int)
    except TypeError as error:
        raise InputError(f"labels must be hashable, such as text or tuples: {error}") from None
    for label, position in index.items():
        if label is None or (label == label) is not True:  # None, NaN or pandas' NA
            raise InputError(f"edge {np.argmax(ends == position) // 2} has a missing label")
    if all(type(label) is int or (type(label) is float and label.is_integer()) for label in index):
        names = sorted(index)
        rank = np.argsort([index[name] for name in names])
        return Distinct(int(name) for name in names), rank[ends[::2]], rank[ends[1::2]]
    return Distinct(index), ends[::2], ends[1::2]


def _number_integers(i: Array, j: Array) -> tuple[Labels, Array, Array]:
    if not i.size:
        return range(0), i, j
    low, high = int(min(i.min(), j.min())), int(max(i.max(), j.max()))
    if high - low > 4 * i.size:
        names, ends = np.unique(np.concatenate([i, j]), return_inverse=True)
        return Distinct(names.tolist()), ends[: i.size], ends[i.size :]
    i, j = (np.subtract(ends, low, np.empty(i.size, np.int32), casting="unsafe") for ends in (i, j))
    present = np.zeros(high - low + 1, bool)
    present[i] = present[j] = True
    if present.all():
        return range(low, high + 1), i, j
    rank = present.cumsum(dtype=np.int32) - 1
    return Distinct((low + np.flatnonzero(present)).tolist()), rank[i], rank[j]


class Labelled:
    """Something whose positions have labels."""

    labels: Labels

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {label: position for position, label in enumerate(self.labels)}

    def index(self, labels: Iterable[Hashable]) -> Array:
        """The position of each of ``labels``."""
        positions, ranged = [], isinstance(self.labels, range)
        for label in plain(labels):
            try:
                positions.append(self.labels.index(label) if ranged else self._positions[label])
            except (KeyError, ValueError, TypeError):
                some = ", ".join(map(repr, self.labels[:3]))
                raise InputError(f"there is no label {label!r}; the labels begin {some}") from None
        return np.array(positions, dtype=np.int64)

    def by_label(self, state: Array) -> dict[Hashable, int]:
        """``{label: ±1}`` for the entries of a vector that are not zero."""
        return {self.labels[k]: int(state[k]) for k in np.flatnonzero(state).tolist()}

    def index_pairs(self, pairs: Iterable[Any]) -> Array:
        """The positions of pairs of labels, as an array with two columns."""
        listed = plain(pairs)
        if not all(
            isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2 for pair in listed
        ):
            raise InputError(
                "pairs must be a sequence of pairs of labels, such as [(0, 1), (0, 2)]"
            )
        return self.index([label for pair in listed for label in pair]).reshape(-1, 2)
