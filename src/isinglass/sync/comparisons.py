"""Noisy observations of whether two items have the same hidden sign.

Recovering the signs from them is Z₂ synchronization, or the censored block model (Abbe, Bandeira,
Bracher and Singer 2014).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Array, frozen, real, real_array, require_size
from ..core.couplings import ListedCouplings
from ..core.errors import InputError
from ..core.grids import axis_edges, grid_shape
from ..core.labels import Ends, Labelled, Labels, number_ends
from ..core.model import Ising
from .repeats import mirror_copies
from .side import SideInformation
from .values import as_numbers, as_signs

Known: TypeAlias = Mapping[Hashable, int] | ArrayLike | None
Priors: TypeAlias = Mapping[Hashable, float] | ArrayLike | None

_CERTAIN = 12.0  # beta times a size at which a comparison is as good as never wrong
_LARGEST_COUPLING = 1e280  # beta times a size; it leaves room for sums
_SMALL_SIZES = 0.01  # the share of the comparisons that may be less than certain when p is 0
_MOST_SIZES = 4096  # that are kept apart; more would change a sum over them by less than 1e-6
_ROOT_PRECISION = 1e-18  # of the bracket; a double's own precision then decides
_HARMLESS_BITS = 32  # by which sizes may be above or below 1; their squares still fit a single


class Sizes(NamedTuple):
    """The distinct sizes of the comparisons that are present, and how often each occurs."""

    values: Array
    counts: Array

    def average(self, values: Array) -> float:
        """Over the comparisons, of a value for each size."""
        return float(np.average(values, weights=self.counts) if self.counts.any() else values[0])

    @property
    def mean(self) -> float:
        return self.average(self.values)


@dataclass(frozen=True, eq=False, repr=False)
class Comparisons(Labelled):
    """Comparison k says that items ``i[k]`` and ``j[k]`` agree if ``y[k]`` is positive.

    Build it with `from_edges` or `from_lattice`.

    Attributes
    ----------
    i, j
        The items of each comparison, as positions in ``labels``.
    y
        Its verdict. The size is its relative reliability, and 0 marks a missing one.
    labels
        The items.
    source, sources
        Who made each comparison, as a position in ``sources``; None if that is not given.
    shape, periodic, side
        The lattice, if the data are on one, and its side information.

    Examples
    --------
    >>> Comparisons.from_edges([1, 2], [2, 3], ["same", "different"], source=["ann", "bo"])
    Comparisons(items=3, comparisons=2, sources=2)
    """

    i: Array
    j: Array
    y: Array
    labels: Labels
    shape: tuple[int, ...] | None = None
    periodic: bool = False
    side: SideInformation | None = None
    source: Array | None = None
    sources: Labels = ()

    @classmethod
    def from_edges(cls, i: Ends, j: Ends, y: ArrayLike, *, source: Ends | None = None) -> Self:
        """Comparisons between items with any hashable labels; pairs may repeat, or contradict.

        Parameters
        ----------
        i, j : sequences
            The two items of each comparison. Labels that are whole numbers are put in rising
            order, and others in order of first appearance.
        y : sequence
            ±1, reals, booleans, or words such as "same" and "different". NaN is missing, and so is
            0 beside negative values; among only 0s and 1s, 0 means different.
        source : sequence, optional
            A label for whoever made each comparison. Each source gets its own reliability.

        Returns
        -------
        Comparisons

        Raises
        ------
        InputError
            If the lengths differ, a label is missing, or a value is not a verdict.

        Examples
        --------
        >>> Comparisons.from_edges(["a", "b"], ["b", "c"], [True, False]).labels
        ('a', 'b', 'c')
        """
        values = as_numbers(y, "y")
        if values.ndim != 1 or not (_has_length(i, len(values)) and _has_length(j, len(values))):
            raise InputError(
                "i, j and y must be sequences of one length, with an entry for each comparison"
            )
        labels, first, second = number_ends(i, j)
        require_size(len(labels), len(values), "the data")
        signs = as_signs(values) * (first != second)  # an item always agrees with itself
        data = cls(_positions(first), _positions(second), frozen(signs), labels)
        if source is None:
            return data
        if isinstance(source, str) or not _has_length(source, len(values)):
            raise InputError("source must be a sequence with an entry for each comparison")
        try:
            sources, numbers, _ = number_ends(source, source)
        except InputError as error:
            raise InputError(f"in source, {error}") from None
        return replace(data, source=_positions(numbers), sources=sources)

    @classmethod
    def from_lattice(
        cls, ys: Sequence[ArrayLike], *, periodic: bool = False, side: SideInformation | None = None
    ) -> Self:
        """Comparisons on a grid, whose sites are labelled by number in C order, or by coordinates.

        Parameters
        ----------
        ys : sequence of arrays
            ``ys[a][u]`` compares site u with its next neighbour along axis a. On an open grid
            ``ys[a]`` is one short along axis a, or has the grid's shape and its last layer is
            ignored. The values are as for `from_edges`.
        periodic : bool
            Whether the last layer is compared with the first.
        side : SideInformation, optional

        Returns
        -------
        Comparisons

        Raises
        ------
        InputError
            If the shapes do not fit one lattice.

        Examples
        --------
        >>> Comparisons.from_lattice([np.ones((2, 4)), np.ones((3, 3))]).shape
        (3, 4)
        """
        arrays = [as_numbers(y, f"y{axis}") for axis, y in enumerate(ys)]
        shape = _lattice_shape([array.shape for array in arrays], periodic)
        if side is not None and getattr(side, "shape", None) != shape:
            raise InputError(f"side must be SideInformation for a lattice of shape {shape}")
        columns = []
        for axis, array in enumerate(arrays):
            u, v = axis_edges(shape, axis, periodic)
            columns.append((u.ravel(), v.ravel(), array[tuple(map(slice, u.shape))].ravel()))
        i, j, values = map(np.concatenate, zip(*columns, strict=True))
        y, labels = as_signs(values) * (i != j), range(math.prod(shape))
        return cls(frozen(i), frozen(j), frozen(y), labels, shape, bool(periodic), side)

    @property
    def n(self) -> int:
        """The number of items."""
        return len(self.labels)

    def index(self, labels: Iterable[Hashable]) -> Array:
        if self.shape is None:
            return super().index(labels)
        return super().index([self._site(label) for label in labels])

    def _site(self, label: Hashable) -> Hashable:
        if not isinstance(label, tuple | list):
            return label
        try:
            return int(np.ravel_multi_index(tuple(label), self.shape or ()))
        except (TypeError, ValueError):
            raise InputError(
                f"{label!r} is not a site of a lattice of shape {self.shape}"
            ) from None

    def axes(self) -> list[Array]:
        """A lattice's values, as `from_lattice` takes them, with 0 for the missing."""
        shape, change = self.shape or (), 0 if self.periodic else -1
        shapes = [_lengthened(shape, axis, change) for axis in range(len(shape))]
        parts = np.split(self.y, np.cumsum([math.prod(own) for own in shapes])[:-1])
        return [part.reshape(own) for part, own in zip(parts, shapes, strict=True)]

    @cached_property
    def _copies(self) -> Array:
        if self.shape:
            return np.zeros(0, np.int64)
        return mirror_copies(self.i, self.j, self.y, self.source)

    @property
    def counted_once(self) -> Self:
        """The same data; but if they list every verdict in both directions, one is made missing."""
        return self.without(self._copies) if len(self._copies) else self

    def rescaled(self) -> Self:
        """The same data, in units whose squares neither overflow nor vanish. Only ratios count."""
        _, exponent = math.frexp(np.abs(self.y).max(initial=0))
        if abs(exponent) <= _HARMLESS_BITS:
            return self
        return replace(self, y=frozen(np.ldexp(self.y, 1 - exponent)))

    def without(self, rows: Array) -> Self:
        """The same items, with these comparisons missing."""
        y = self.y.copy()
        y[rows] = 0
        return replace(self, y=frozen(y))

    @cached_property
    def sizes(self) -> Sizes:
        present = np.abs(self.y[self.y != 0])
        if not present.size:
            return Sizes(np.ones(1), np.zeros(1))
        if present.min() == present.max():
            return Sizes(present[:1], np.array([present.size]))
        sizes, counts = np.unique(present, return_counts=True)
        if len(sizes) <= _MOST_SIZES:
            return Sizes(sizes, counts)
        starts = np.arange(_MOST_SIZES) * len(sizes) // _MOST_SIZES  # near neighbours count as one
        merged = np.add.reduceat(counts, starts)
        return Sizes(np.add.reduceat(sizes * counts, starts) / merged, merged)

    @cached_property
    def certain_beta(self) -> float:
        """The beta that stands for p = 0."""
        sizes, counts = self.sizes
        small = sizes[np.searchsorted(counts.cumsum(), _SMALL_SIZES * counts.sum())]
        return min(_CERTAIN / float(small), _LARGEST_COUPLING / float(sizes[-1]))

    def noise(self, beta: float) -> float:
        """The mean chance p that a comparison is wrong, when its log odds are ``2 beta |y|``."""
        if beta >= self.certain_beta:
            return 0.0
        return self.sizes.average((1 - np.tanh(beta * self.sizes.values)) / 2)

    def beta(self, p: float) -> float:
        """The inverse of `noise`: for ±1 data, Nishimori's ``log((1 - p) / p) / 2``."""
        if not 0 <= real(p, "p") <= 0.5:
            raise InputError(f"p is {p}; it must lie from 0 to 0.5 (if most are wrong, negate y)")
        return increasing_root(lambda beta: p - self.noise(beta), self.certain_beta)

    def per_item(self, values: Priors, name: str) -> Array:
        """A vector from ``{label: value}``, with 0 for the rest, or from a value for each."""
        if items := getattr(values, "items", None):  # a mapping, or a pandas Series
            by_label, vector = dict(items()), np.zeros(self.n)
            vector[self.index(by_label)] = real_array(list(by_label.values()), name)
            return vector
        vector = real_array(0.0 if values is None else cast(ArrayLike, values), name, finite=False)
        if vector.shape not in ((), (self.n,), self.shape):
            raise InputError(
                f"{name} has shape {vector.shape}; give {{label: value}}, or a value for each item"
            )
        without_gaps = real_array(np.where(np.isnan(vector), 0, vector), name)
        return np.broadcast_to(without_gaps.ravel(), self.n)

    def pinned(self, known: Known) -> Array:
        """The known sign of each item, or 0."""
        signs = self.per_item(known, "known")
        wrong = ~np.isin(signs, (-1, 0, 1))
        if wrong.any() or (isinstance(known, Mapping) and np.count_nonzero(signs) < len(known)):
            place = f" at {self.labels[int(np.argmax(wrong))]!r}" if wrong.any() else ""
            raise InputError(f"known has a value{place} that is not -1 or +1")
        return signs.astype(np.int8)

    def posterior(self, p: float, *, known: Known = None, prior_log_odds: Priors = None) -> Ising:
        """The posterior of the hidden signs, under the simple noise model.

        Parameters
        ----------
        p, known, prior_log_odds
            As for `synchronize`.

        Returns
        -------
        Ising
            A model whose Boltzmann law at beta = 1 is the posterior.

        Examples
        --------
        >>> Comparisons.from_edges([0], [1], ["same"]).posterior(0.1).edges[2].round(3)
        array([1.099])
        """
        data = self.counted_once
        couplings = data.couplings(data.beta(p) * data.y[data.y != 0])
        h = self.per_item(prior_log_odds, "prior_log_odds") / 2
        return Ising(couplings, h, labels=self.labels, fixed=self.by_label(self.pinned(known)))

    def couplings(self, weights: Array) -> ListedCouplings:
        """With these weights for the comparisons that are present, and any side information."""
        present = self.y != 0
        terms = [(self.i[present], self.j[present], weights)]
        if self.side is not None:
            i, j, values = self.side.everything()
            terms.append((i, j, math.sqrt(self.side.snr) * values))
        return ListedCouplings(self.n, *map(np.concatenate, zip(*terms, strict=True)))

    def __repr__(self) -> str:
        where = f"shape={self.shape}" if self.shape else f"items={self.n}"
        sources = f", sources={len(self.sources)}" if self.sources else ""
        return f"Comparisons({where}, comparisons={np.count_nonzero(self.y)}{sources})"


def increasing_root(function: Callable[[float], float], top: float) -> float:
    """Where a rising function crosses zero between 0 and ``top``, or the end that is nearest."""
    from scipy.optimize import brentq

    if function(0.0) >= 0:
        return 0.0
    if function(top) <= 0:
        return top
    share = brentq(lambda share: function(share * top), 0, 1, xtol=_ROOT_PRECISION, maxiter=500)
    return top * share


def _has_length(column: Ends, length: int) -> bool:
    return hasattr(column, "__len__") and len(column) == length


def _positions(numbers: Array) -> Array:
    return frozen(numbers.astype(np.int32))


def _lengthened(shape: tuple[int, ...], axis: int, change: int) -> tuple[int, ...]:
    return tuple(side + change * (k == axis) for k, side in enumerate(shape))


def _lattice_shape(shapes: list[tuple[int, ...]], periodic: bool) -> tuple[int, ...]:
    if shapes and all(len(shape) == len(shapes) for shape in shapes):
        if_short = {_lengthened(shape, axis, 1) for axis, shape in enumerate(shapes)}
        for candidates in [set(shapes)] if periodic else [if_short, set(shapes)]:
            if len(candidates) == 1:
                return grid_shape(candidates.pop())
    raise InputError(
        f"the arrays have shapes {shapes}; give one for each axis, "
        + ("each in the lattice's shape" if periodic else "each one short along its own axis")
    )
