"""A digest of everything that a function's results can be seen to depend on.

That is its code, the code of the user's own functions and classes that it reaches, and the values
that these take from outside: closure variables, globals, default arguments, a partial's arguments
and a method's ``self``. Installed libraries count by name only, so that an upgrade does not end a
study. Of an object or a dict, only the parts that the code names count: ``options.beta`` does not
bring in ``options.instances``.
"""

import copyreg
import hashlib
import inspect
import secrets
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from types import FunctionType, MethodType, ModuleType

import numpy as np
from scipy import sparse

from ..core.model import Ising
from . import bytecode
from .bytecode import Attribute, Item

_OURS = __name__.partition(".")[0]
_LIBRARY_FOLDERS: list[str | Path] = [
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    Path(__file__).parents[1],
]
_CONTAINERS = list, set, dict, deque
_ADDING = {"append", "appendleft", "extend", "add", "update"}  # these read nothing from a container
_CHANGING = {"setdefault", "pop", "popleft", "insert", "remove", "clear"}
_HEAP_TYPE = 1 << 9  # CPython's flag on a class that was made while the program ran
_MISSING = object()


@dataclass(frozen=True)
class Fingerprint:
    """Two functions with equal fingerprints give the same results, as far as can be seen."""

    python: str  # bytecode can be compared only within one version
    code: str
    values: dict[str, str]  # a digest for each outside value, under its name in the code
    # The rest is not stored.
    working_state: frozenset[str] = field(default=frozenset(), compare=False)  # values it changes
    is_self_contained: bool = field(default=False, compare=False)  # its source tells all of it
    uses_isinglass: bool = field(default=False, compare=False)


def fingerprint(function: Callable[..., object]) -> Fingerprint:
    """The fingerprint of any callable, at this moment."""
    target = function
    while isinstance(target, partial):
        target = target.func
    walk = _Walk(_package(target))
    walk.record("a bound object", walk.callee(function))
    return Fingerprint(
        python=str(sys.implementation.cache_tag),
        code=_digest(*walk.listings),
        values=walk.values,
        working_state=frozenset(walk.working_state),
        is_self_contained=isinstance(function, FunctionType) and not walk.reads_outside,
        uses_isinglass=_OURS in walk.libraries,
    )


def _digest(*texts: str) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:32]


def _package(value: object) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(name).partition(".")[0]


class _Walk:
    """Visits all that a function reaches. Code and named values are collected on the way."""

    def __init__(self, own_package: str) -> None:
        self._own_package = own_package  # the user's even if it is installed
        self._seen: dict[int, tuple[object, str]] = {}  # holds each object, so its id stays its own
        self._functions: dict[tuple[int, int], tuple[object, object]] = {}
        self.listings: list[str] = []
        self.values: dict[str, str] = {}
        self.working_state: set[str] = set()
        self.libraries: set[str] = set()
        self.reads_outside = False  # whether it uses anything but its own code and the libraries

    def record(self, label: str, value: object) -> None:
        try:
            description = self._describe(value)
        except RecursionError:  # nested too deeply to compare, so it never counts as the same
            description = secrets.token_hex()
            self.working_state.add(label)
        self.values[label] = _digest(self.values.get(label, ""), description)

    def callee(self, function: object) -> object:
        """The method that runs when one of the user's objects is called; else the function."""
        method = self._attribute(function, "__call__")
        return function if method is _MISSING else method

    def _is_library(self, value: object) -> bool:
        """Whether a module, class or function comes with Python or with an installed package."""
        if isinstance(value, FunctionType):  # a decorator's wrapper borrows the name of a module
            package = str(value.__globals__.get("__name__")).partition(".")[0]
            file = value.__globals__.get("__file__")
        else:
            package = _package(value)
            modules = inspect.getmodule(value), sys.modules.get(package)
            file = next(filter(None, (getattr(each, "__file__", None) for each in modules)), None)
        if isinstance(value, type) and package == "builtins":  # as is a class made by exec
            return not value.__flags__ & _HEAP_TYPE
        if package in ("__main__", self._own_package) and package not in (_OURS, "builtins"):
            return False
        if file is None:
            return package in sys.stdlib_module_names
        return any(Path(file).is_relative_to(folder) for folder in _LIBRARY_FOLDERS)

    def _name(self, value: object) -> str:
        """A library's public name for a thing; its private modules change between releases."""
        self.libraries.add(_package(value))
        return f"{_package(value)}:{getattr(value, '__name__', '')}"

    def _describe(self, value: object) -> str:
        if isinstance(value, np.number | np.bool_ | np.str_):
            value = value.item()
        if type(value) is float and value.is_integer():
            value = int(value)
        if value is None or type(value) in (bool, int, float, complex, str, bytes, np.longdouble):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "a cycle"
            self._seen[id(value)] = value, _digest(*self._parts(value))
        return self._seen[id(value)][1]

    def _parts(self, value: object) -> list[str]:
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
            return self._function(value.__func__, value.__self__)
        if isinstance(value, ModuleType):
            return [self._name(value) if self._is_library(value) else value.__name__]
        if isinstance(value, type):
            return [self._name(value)] if self._is_library(value) else self._class(value)
        if isinstance(value, partial):
            return self._partial(value)
        if type(value) is np.ndarray and not value.dtype.hasobject:
            content = hashlib.sha256(value.tobytes()).hexdigest()
            return [str(value.dtype), str(value.shape), content]
        if type(value) is dict:
            keys = {self._describe(key): key for key in value}
            return [f"{key}: {self._describe(value[keys[key]])}" for key in sorted(keys)]
        if isinstance(value, set | frozenset):
            return ["set", *sorted(map(self._describe, value))]
        if type(value) in (list, tuple) and isinstance(value, list | tuple):
            return ["sequence", *map(self._describe, value)]
        return [self._describe(type(value)), self._describe(self._content(value))]

    def _content(self, value: object) -> object:
        """An object's content, without what it merely caches."""
        if isinstance(value, Ising):
            return [value.J, value.h, value.offset, value.pinned, list(value.labels)]
        if sparse.issparse(value):
            matrix = sparse.csr_array(value, copy=True)
            matrix.sum_duplicates()
            indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
            return [matrix.shape, *indices, matrix.data]
        if isinstance(value, property):
            return value.fget
        if isinstance(value, cached_property):
            return value.func
        if isinstance(value, np.random.Generator | Iterator):  # moves on with every use
            return None
        wrapped = inspect.getattr_static(value, "__wrapped__", None)
        if wrapped is not None and self._is_library(type(value)):  # lru_cache, Numba and the like
            return getattr(value, "__wrapped__", None)
        return _pickled_content(value)

    def _class(self, kind: type) -> list[str]:
        members = {
            name: member
            for name, member in vars(kind).items()
            if not name.startswith("__") or isinstance(member, FunctionType)
        }
        return [kind.__name__, self._describe(kind.__bases__), self._describe(members)]

    def _partial(self, bound: "partial[object]") -> list[str]:
        for position, argument in enumerate(bound.args, 1):
            self.record(f"bound argument {position}", argument)
        for name, argument in sorted(bound.keywords.items()):
            self.record(name, argument)
        function = self._describe(self.callee(bound.func))
        return [function, str(len(bound.args)), *sorted(bound.keywords)]

    def _function(self, function: FunctionType, instance: object = _MISSING) -> list[str]:
        """A function's name. Its code, and the values that it reads, are recorded apart."""
        if self._is_library(function):
            is_named = "<locals>" not in function.__qualname__
            is_plain = is_named and self._is_library(inspect.unwrap(function))
            # A library's wrapper or closure is known by what it holds, such as a user's function.
            held = {} if is_plain else _closure(function)
            owner = None if instance is _MISSING else instance
            return [self._name(function), self._describe(held), self._describe(owner)]
        key = id(function), id(instance)
        if key not in self._functions:
            self._functions[key] = function, instance
            self.reads_outside |= bool(self.listings)
            self.listings.append(bytecode.listing(function.__code__))
            self._record_defaults(function)
            self._record_variables(function, instance)
        return [function.__name__, str(list(self._functions).index(key))]

    def _record_defaults(self, function: FunctionType) -> None:
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
        for name, value in (defaults | (function.__kwdefaults__ or {})).items():
            self.reads_outside = True
            self.record(name, value)

    def _record_variables(self, function: FunctionType, instance: object) -> None:
        code, local = function.__code__, _closure(function)
        self_name = None
        if instance is not _MISSING:
            if code.co_argcount and "__class__" not in local:
                self_name = code.co_varnames[0]
                local[self_name] = instance
            else:  # it comes in *args, or super() reads it unseen
                self.record("self", instance)
        found: dict[str, object] = {}
        for use in bytecode.uses(code, self_name):
            value = (function.__globals__ if use.is_global else local).get(use.name, _MISSING)
            if value is _MISSING:
                continue
            value, followed = self._follow(value, use.steps)
            label = use.name + "".join(map(str, use.steps[:followed]))
            method = _method_of_container(value, use.steps[followed:])
            if use.is_written or method in _ADDING | _CHANGING:
                self.working_state.add(label)
            if method not in _ADDING:  # a log of calls, say, cannot change a result
                found[label] = value
                self.reads_outside |= not (use.is_global and self._is_library_name(value))
        for label in sorted(found):
            self.record(label, found[label])

    def _is_library_name(self, value: object) -> bool:
        is_named = isinstance(value, ModuleType | type | np.ufunc) or inspect.isroutine(value)
        return is_named and self._is_library(type(value) if isinstance(value, np.ufunc) else value)

    def _follow(self, value: object, steps: tuple[Attribute | Item, ...]) -> tuple[object, int]:
        """Go along the steps for as long as that runs no code. Returns the end, and how far."""
        for followed, step in enumerate(steps):
            if isinstance(step, Item):
                inner = value.get(step.key, _MISSING) if type(value) is dict else _MISSING
            elif isinstance(value, ModuleType) and self._is_library(value):
                inner = _MISSING
            else:
                inner = self._attribute(value, step.name)
            if inner is _MISSING:
                return value, followed
            value = inner
        return value, len(steps)

    def _attribute(self, owner: object, name: str) -> object:
        """Plain data, or a user's method or property as a bound method; else it is missing."""
        if isinstance(owner, type | Ising):
            return _MISSING
        member = inspect.getattr_static(type(owner), name, None)
        if isinstance(member, property | cached_property):
            member = self._content(member)
        elif name in getattr(owner, "__dict__", ()):
            return vars(owner)[name]
        if isinstance(member, FunctionType) and not self._is_library(member):
            return _MISSING if member.__code__.co_argcount == 0 else MethodType(member, owner)
        return _MISSING


def _closure(function: FunctionType) -> dict[str, object]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    variables = {}
    for name, cell in cells:
        with suppress(ValueError):  # not yet assigned
            variables[name] = cell.cell_contents
    return variables


def _method_of_container(value: object, steps: tuple[Attribute | Item, ...]) -> str | None:
    if isinstance(value, _CONTAINERS) and steps and isinstance(steps[0], Attribute):
        return steps[0].name
    return None


def _pickled_content(value: object) -> object:
    """What `pickle` would save of an object; nothing for a lock, an open file or the like."""
    reduce = copyreg.dispatch_table.get(type(value))
    try:
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:
        return None
    if isinstance(reduced, str):
        return reduced
    _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]  # the last are optional
    if isinstance(state, dict):
        state = {
            name: part
            for name, part in state.items()
            if not isinstance(getattr(type(value), str(name), None), cached_property)
        }
    return [arguments, state, list(items or ()), dict(pairs or ())]
