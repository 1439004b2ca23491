"""Models as named arrays, in an .npz or .mat file. Every array must have a role."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy import sparse

from ..core.arguments import real
from ..core.couplings import Matrix, square_matrix
from ..core.edges import checked_edges
from ..core.errors import InputError
from ..core.labels import Labels
from ..core.model import Ising
from ..models import rbm
from .source import Options
from .terms import counted_once

_MACHINE = "vishid", "visbiases", "hidbiases"  # as Hinton and Salakhutdinov's code saves one
_IGNORE = "ignore"


class Arrays:
    """A file's arrays, by the roles that the user gives them or else by their own names.

    Reading an array takes it out, so that `require_all_used` can refuse what is left.
    """

    def __init__(self, arrays: Mapping[str, Matrix], roles: Mapping[str, str] | None) -> None:
        roles = roles or {}
        self._names = ", ".join(arrays) or "nothing"
        if unknown := [name for name in roles if name not in arrays]:
            raise InputError(f"it has no array named {unknown[0]!r}; it holds {self._names}")
        self._left: dict[str, Matrix] = {}
        for name, array in arrays.items():
            role = roles.get(name, name)
            if role in self._left:
                raise InputError(f"two arrays have the role {role!r}")
            if role != _IGNORE:
                self._left[role] = array

    def __contains__(self, name: str) -> bool:
        return name in self._left

    def left(self) -> list[str]:
        return list(self._left)

    def take(self, name: str) -> Matrix:
        if name not in self._left:
            raise InputError(
                f"it has no array named {name!r}; it holds {self._names}. Say which that is with "
                f"roles={{NAME: {name!r}}} (--role NAME={name})"
            )
        return self._left.pop(name)

    def take_if_there(self, name: str, default: object = None) -> Matrix:
        return self._left.pop(name, default)

    def discard(self, names: Iterable[str]) -> None:
        for name in names:
            self._left.pop(name, None)

    def require_all_used(self, roles: str) -> None:
        if self._left:
            name = next(iter(self._left))
            raise InputError(
                f"it holds {', '.join(self._left)}, which would be ignored; give each a role, as "
                f"in roles={{{name!r}: ROLE}} (--role {name}=ROLE), from {roles} and {_IGNORE}"
            )


def matrix_model(matrix: Matrix, labels: Labels | None, options: Options) -> Ising:
    """A matrix without a name: J in our sign, or the Q of a QUBO if its vartype is binary."""
    if options.vartype == "binary":
        return _qubo(matrix, labels, options)
    square_matrix(matrix, "J")  # a wrong shape has no remedy among those below
    try:
        return Ising(_couplings(matrix, options), labels=labels)
    except InputError as error:
        cause = str(error).partition(";")[0]
        if not cause.startswith("J"):
            raise
        raise InputError(
            f"{cause}; give the vartype (--vartype) binary for the Q of a QUBO, or both_ways "
            "(--both-ways) add if the entries (i, j) and (j, i) of J add up"
        ) from None


def named_model(arrays: Arrays, labels: Labels | None, options: Options) -> Ising:
    """The model in the arrays ``J``, ``h`` and ``offset``, or in those of another usual form."""
    offset = real(np.squeeze(arrays.take_if_there("offset", 0.0)), "offset")
    if all(name in arrays for name in _MACHINE):
        machine = rbm(*map(arrays.take, _MACHINE), units=options.vartype or "binary")
        model = machine.replace(labels=labels) if labels else machine
    elif "Q" in arrays and "J" not in arrays:
        model = _qubo(arrays.take("Q"), labels, options)
    else:
        model = _with_fields(arrays, labels, options)
    arrays.require_all_used("J, h, Q, offset")
    return model.replace(offset=model.offset + offset) if offset else model


def _with_fields(arrays: Arrays, labels: Labels | None, options: Options) -> Ising:
    """The fields ``h``, if any, with the edges ``i``, ``j`` and ``w``, ``J`` or a lone matrix."""
    h, units = _vector(arrays.take_if_there("h")), options.vartype or "spin"
    if "w" in arrays and "i" in arrays:
        i, j, w = (_vector(arrays.take(name)) for name in "ijw")
        if options.both_ways == "once":
            edges = checked_edges(i, j, w, h, None)
            counted_once((edges.i, edges.j, edges.w), "once")  # refuses a pair without its twin
            w = edges.w / 2  # since the two add up
        model = Ising.from_edges(i, j, w, h, units=units)
        return model.replace(labels=labels) if labels else model
    name = arrays.left()[0] if len(arrays.left()) == 1 else "J"
    if name != "J" and h is None:
        return matrix_model(arrays.take(name), labels, options)
    return Ising(_couplings(arrays.take(name), options), h, labels=labels, units=units)


def _couplings(matrix: Matrix, options: Options) -> Matrix:
    if options.both_ways != "add":
        return matrix
    one_way = square_matrix(matrix, "J")
    return one_way + one_way.T


def _qubo(Q: Matrix, labels: Labels | None, options: Options) -> Ising:
    if options.both_ways == "once":
        raise InputError(
            "both_ways is 'once', but both triangles of a QUBO's matrix count; save only one"
        )
    return Ising.from_qubo(Q, labels=labels)


def _vector(array: Matrix) -> Matrix:
    """MATLAB has no vectors, only matrices of one row or one column."""
    if array is None:
        return None
    array = array.toarray() if sparse.issparse(array) else array
    return np.ravel(array) if np.size(array) == max(np.shape(array), default=1) else array
