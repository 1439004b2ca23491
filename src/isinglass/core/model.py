"""The Ising model."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property, wraps
from types import MappingProxyType
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .arguments import Array, frozen, real, real_array, require_size, spin_array
from .couplings import Couplings, ListedCouplings, checked, couplings_from_edges, square_matrix
from .errors import InputError
from .labels import Distinct, Labelled, checked_labels, number_ends, whole_numbers

T = TypeVar("T")
Units = Literal["spin", "binary"]


class Ising(Labelled):
    """An immutable model with energy ``E(x) = offset - x·Jx/2 - h·x`` over spins ±1.

    Parameters
    ----------
    J
        A symmetric matrix with a zero diagonal, as a NumPy or SciPy sparse array. A positive
        coupling aligns two spins.
    h
        The field on each spin; zero by default.
    offset
        A constant in the energy.
    labels
        A hashable name for each spin, in column order; ``range(n)`` by default.
    fixed
        ``{label: ±1}`` for spins that can take only one value. Other states have infinite energy.
    units
        "binary" notes that the source was a model over 0 and 1, so the command line writes those.

    Examples
    --------
    >>> model = Ising([[0, 1], [1, 0]], h=[0.5, 0])
    >>> model.energy([1, 1])
    -1.5
    """

    couplings: Couplings
    h: Array
    offset: float
    units: Units
    pinned: Array
    """For each spin, the value that it is fixed to, or 0."""
    derived: dict[Any, Any]
    """Tables that solvers have built from the model, kept for their next call."""

    def __init__(
        self,
        J: Any,
        h: ArrayLike | None = None,
        *,
        offset: float = 0.0,
        labels: Iterable[Hashable] | None = None,
        fixed: Mapping[Hashable, int] | None = None,
        units: Units = "spin",
    ) -> None:
        couplings = checked(J)
        n = couplings.n
        field = np.zeros(n) if h is None else real_array(h, "h")
        if field.shape != (n,):
            raise InputError(
                f"h has shape {field.shape}; it must hold one field for each of {n} spins"
            )
        if units not in ("spin", "binary"):
            raise InputError(f"units is {units!r}; it must be 'spin' or 'binary'")
        vars(self).update(
            couplings=couplings,
            h=frozen(field),
            offset=real(offset, "offset"),
            labels=checked_labels(labels, n),
            units=units,
            derived={},
        )
        vars(self).update(
            pinned=frozen(self.partial_state(fixed) if fixed else np.zeros(n, np.int8))
        )
        if (size := max(couplings.bound, np.abs(field).max(initial=0))) > 1e290:
            raise InputError(f"a coupling or field of {size:g} overflows; rescale the model")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("an Ising model is immutable; build a new one")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "derived": {}}

    @classmethod
    def from_edges(cls, i: Any, j: Any, w: ArrayLike, h: Any = None, **options: Any) -> Self:
        """A model with the coupling ``w[k]`` between ``i[k]`` and ``j[k]``; repeats add up.

        Whole numbers from 0 are positions: there are ``len(h)`` spins, or enough to hold them.
        Other ends are labels, in order of first appearance, as are all ends if ``labels`` is
        among the ``options``, which go to `Ising`. ``h`` is a vector or ``{label: field}``.

        >>> Ising.from_edges(["a", "b"], ["b", "c"], [1.0, -2.0], {"c": 0.5}).labels
        ('a', 'b', 'c')
        """
        weights = real_array(w, "w")
        if not all(hasattr(ends, "__len__") for ends in (i, j)):
            raise InputError("i and j must be sequences, with one entry for each edge")
        if len(i) != len(j) or weights.shape not in ((), (len(i),)):
            raise InputError(f"i, j and w differ in length: {len(i)}, {len(j)} and {weights.size}")
        names, first, second = _positions(i, j, h, options.pop("labels", None))
        if (loops := first == second).any():
            k = int(np.argmax(loops))
            raise InputError(
                f"edge {k} joins {names.labels[first[k]]!r} to itself; put fields in h"
            )
        n = len(names.labels)
        if isinstance(h, Mapping):
            h = np.bincount(names.index(h), real_array(list(h.values()), "h"), n)
        J = ListedCouplings(n, first, second, np.broadcast_to(weights, len(i)))
        return cls(J, h, labels=names.labels, **options)

    @classmethod
    def from_qubo(
        cls, Q: Any, *, offset: float = 0.0, labels: Iterable[Hashable] | None = None
    ) -> "Ising":
        """The model with energy ``offset + z·Qz``, where ``z = (x + 1) / 2`` is 0 or 1.

        ``Q`` is a square matrix, of which both triangles count, or ``{(u, v): value}``.

        >>> Ising.from_qubo([[1, 2], [0, -3]]).energy([[1, -1], [-1, 1], [1, 1]])
        array([ 1., -3.,  0.])
        """
        if isinstance(Q, Mapping):
            labels, i, j = number_ends([u for u, _ in Q], [v for _, v in Q])
            Q = sparse.coo_array((real_array(list(Q.values()), "Q"), (i, j)), (len(labels),) * 2)
        entries = sparse.coo_array(square_matrix(Q, "Q"))
        off = entries.row != entries.col
        quadratic = entries.row[off], entries.col[off], entries.data[off]
        return from_terms(
            entries.diagonal(), quadratic, real(offset, "offset"), labels, binary=True
        )

    def replace(self, **changes: Any) -> "Ising":
        """A model with the same couplings, and other values for some arguments of `Ising`."""
        same = {name: getattr(self, name) for name in ("h", "offset", "labels", "fixed", "units")}
        return Ising(self.couplings, **same | changes)

    @property
    def n(self) -> int:
        """The number of spins."""
        return self.couplings.n

    @property
    def J(self) -> Any:
        """The couplings, read-only: a NumPy array or a SciPy sparse one, as they were given."""
        matrix = self.couplings.matrix
        return sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix

    @property
    def edges(self) -> tuple[Array, Array, Array]:
        """``(i, j, w)``: the positions i < j and the coupling of each edge."""
        return self.couplings.edges

    @property
    def fixed(self) -> Mapping[Hashable, int]:
        """The spins that can take only one value."""
        return MappingProxyType(self.by_label(self.pinned))

    @cached_property
    def scale(self) -> float:
        """The size of the largest coupling or field; 1 if all are zero."""
        return max(self.couplings.largest, float(np.abs(self.h).max(initial=0))) or 1.0

    @cached_property
    def strengths(self) -> Array:
        """Each spin's root-mean-square local field among random spins, in units of `scale`."""
        return np.hypot(self.couplings.row_norms(self.scale), self.h / self.scale)

    def local_fields(self, x: Array) -> Array:
        """``Jx + h`` for a vector, or for each row of a matrix."""
        return self.couplings.times(x) + self.h

    def energy(self, spins: ArrayLike) -> Any:
        """The energy of one state, or of each state along the last axis."""
        states = spin_array(spins, self.n)
        rows = states.reshape(math.prod(states.shape[:-1]), self.n)
        energies = self.interaction(rows) + self.offset
        if self.pinned.any():
            energies[(rows * self.pinned < 0).any(axis=1)] = np.inf
        return energies.reshape(states.shape[:-1]) if states.ndim > 1 else float(energies[0])

    def interaction(self, rows: Array) -> Array:
        """The energy of each row less the offset, which could swallow it. Nothing is checked."""
        energies = np.empty(len(rows))
        step = max(2**17 // max(self.n, 1), 64 if self.couplings.n_edges > 16 * self.n else 4)
        for start in range(0, len(rows), step):
            x = rows[start : start + step].T.astype(np.float64, order="C").T
            pairs = np.einsum("ij,ij->i", x, self.couplings.times(x))
            energies[start : start + step] = -pairs / 2 - x @ self.h
        return energies

    def partial_state(self, values: Mapping[Hashable, int]) -> Array:
        """``{label: ±1}`` as a vector, with 0 for the spins that it leaves out."""
        if not hasattr(values, "items"):
            raise InputError("give the spins' values as a mapping, {label: +1 or -1}")
        state = np.zeros(self.n, np.int8)
        for label, value in values.items():
            if np.ndim(value) or value not in (-1, 1):
                raise InputError(f"the spin {label!r} is given as {value!r}; it must be -1 or +1")
        state[self.index(values.keys())] = [value for _, value in values.items()]
        return state

    def condition(self, values: Mapping[Hashable, int]) -> "Ising":
        """The model of the other spins, given ``{label: ±1}``. Energies stay as they were.

        >>> Ising([[0, 1], [1, 0]]).condition({0: -1}).energy([1])
        1.0
        """
        return self.given(self.partial_state(values))

    def given(self, state: Array) -> "Ising":
        """As `condition`, for a vector that holds 0 at the spins that stay."""
        if (clash := state * self.pinned < 0).any():
            label = self.labels[int(np.argmax(clash))]
            raise InputError(f"the spin {label!r} is fixed to the other value: probability zero")
        if not state.any():
            return self
        field = self.couplings.times(state.astype(np.float64))
        offset = self.offset - float(state @ (field / 2 + self.h))
        return self.subset(np.flatnonzero(state == 0), h=self.h + field, offset=offset)

    def subset(self, sites: Array, *, h: Array | None = None, offset: float = 0.0) -> "Ising":
        """The model among ``sites``, in rising order, without their couplings to the rest."""
        labels = Distinct(self.labels[k] for k in sites.tolist())
        fixed = {labels[k]: self.pinned[sites[k]] for k in np.flatnonzero(self.pinned[sites])}
        J, field = self.couplings.subset(sites), (self.h if h is None else h)[sites]
        return Ising(J, field, offset=offset, labels=labels, fixed=fixed, units=self.units)

    def part(self, sites: Array) -> "Ising":
        """As `subset`, but the model itself, with its offset and tables, if that is all of it."""
        return self if len(sites) == self.n else self.subset(sites)

    def __repr__(self) -> str:
        fields = np.count_nonzero(self.h)
        return f"Ising(spins={self.n}, couplings={self.couplings.n_edges}, fields={fields})"


Terms = tuple[Array, Array, Array]


def from_terms(
    linear: Array, quadratic: Terms, offset: float, labels: Iterable[Hashable] | None, binary: bool
) -> Ising:
    """The model with energy ``offset + Σ linear z + Σ value z z``; z is ±1, or 0 or 1."""
    (i, j, values), n = quadratic, len(linear)
    h = -real_array(linear, "the linear terms")
    w = real_array(values, "the quadratic terms")
    w *= -0.25 if binary else -1
    if binary:
        offset = offset - h.sum() / 2 - w.sum()
        h = h / 2 + np.bincount(i, w, n) + np.bincount(j, w, n)
    J = couplings_from_edges(n, i, j, w)
    return Ising(J, h, offset=offset, labels=labels, units="binary" if binary else "spin")


def to_terms(model: Ising, binary: bool) -> tuple[Array, Terms, float]:
    """The inverse of `from_terms`."""
    (i, j, w), h = model.edges, model.h
    if not binary:
        return -h, (i, j, -w), model.offset
    linear = 2 * (model.couplings.times(np.ones(model.n)) - h)
    return linear, (i, j, -4 * w), float(model.offset + h.sum() - w.sum())


def _positions(i: Any, j: Any, h: Any, labels: Any) -> tuple[Labelled, Array, Array]:
    """The labels of a model given by edges, and the ends as positions."""
    names = Labelled()
    if labels is not None:
        names.labels = checked_labels(labels, len(labels))
        return names, names.index(i), names.index(j)
    named = list(h) if isinstance(h, Mapping) else []
    first, second, others = whole_numbers(i), whole_numbers(j), whole_numbers(named)
    if first is not None and second is not None and others is not None:
        ends = [first, second, others]
        if min(part.min(initial=0) for part in ends) >= 0:
            n = max(int(part.max(initial=-1)) for part in ends) + 1
            names.labels = range(n if h is None or named else max(n, np.size(h)))
            require_size(len(names.labels), len(first))
            return names, first, second
    names.labels, first, second = number_ends(*(([*i, *named], [*j, *named]) if named else (i, j)))
    return names, first[: len(i)], second[: len(i)]


def per_model(function: Callable[..., T]) -> Callable[..., T]:
    """Remember a function's results on the model, which is immutable."""

    @wraps(function)
    def remembered(model: Ising, *arguments: Any) -> T:
        key = function, *arguments
        if key not in model.derived:
            model.derived[key] = function(model, *arguments)
        return model.derived[key]

    return remembered


def checked_model(model: Any) -> Ising:
    if not isinstance(model, Ising):
        raise InputError(
            f"the model is a {type(model).__name__}; build one with Ising(J), read or from_dimod"
        )
    return model
