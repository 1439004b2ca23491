"""The points of a grid, the seed of a task, and the running of a batch of tasks.

A task is one call of the study's function: one random instance at one point. Its random stream
comes from a hash of the seed and the point, and from its index, so it is the same wherever and
whenever the task runs. That rule is part of the store's format.
"""

import hashlib
import inspect
import itertools
import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..core.errors import InputError
from ..core.execution import OutOfTime, running

# The values in these are the user's own: whatever JSON can hold.
Point: TypeAlias = dict[str, Any]
Settings: TypeAlias = dict[str, Any]
Grid: TypeAlias = Mapping[str, Any] | Iterable[Mapping[str, Any]]
Function: TypeAlias = Callable[..., object]

DIED = "WorkerDied"  # how the error of a task that killed its worker begins


class Outcome(NamedTuple):
    """A task's values as JSON, or else why it failed."""

    instance: int
    values: str | None
    error: str | None


class Batch(NamedTuple):
    """Tasks of one point that a worker runs one after another."""

    point: Point
    instances: list[int]


Finish: TypeAlias = Callable[[], Any]  # gives a task's result, which is the user's own


@dataclass(frozen=True)
class SideBySide:
    """A study's function that does the work of many tasks together.

    ``start`` takes a point and the generator of each task, and returns a function for each that
    gives its result, or raises its error. No result may depend on which tasks share a batch.
    """

    start: Callable[[Point, list[np.random.Generator]], list[Finish]]
    least_batch: Callable[[Point], int]

    def __call__(self, parameters: Point, rng: np.random.Generator) -> object:
        return self.start(parameters, [rng])[0]()


def least_batch(function: Function, point: Point) -> int:
    return function.least_batch(point) if isinstance(function, SideBySide) else 1


def _unwrap(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic | range):
        return np.asarray(value).tolist()
    raise TypeError(f"{value!r} is not a number, a text or an array")


def _whole_if_possible(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def normalised(values: Mapping[str, object]) -> Settings:
    """The values as they come back from the store: lists for arrays, and 1 for 1.0."""
    try:
        text = json.dumps(dict(values), default=_unwrap, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"parameters and settings must be finite numbers, text or lists: {error}"
        ) from None
    return json.loads(text, parse_float=_whole_if_possible)


def canonical(values: Mapping[str, object]) -> str:
    """JSON that is the same for equal values, whatever their order or their type of number."""
    return json.dumps(normalised(values), sort_keys=True)


def points(grid: Grid) -> list[Point]:
    """Every combination of ``{name: values}``, or the listed points; each once, in order."""
    if isinstance(grid, Mapping):
        axes = [
            [values] if np.isscalar(values) or values is None else list(values)
            for values in grid.values()
        ]
        grid = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
    listed = list(grid) if isinstance(grid, Iterable) else []
    are_records = all(isinstance(point, Mapping) for point in listed)
    if not listed or not are_records or any(point.keys() != listed[0].keys() for point in listed):
        raise InputError(
            "the grid must be {name: values}, or a list of points with the same names, "
            "and not empty"
        )
    return list({canonical(point): dict(point) for point in listed}.values())


def _caller(function: Function, point: Point) -> Callable[[np.random.Generator, int], object]:
    """By keyword if the function names the parameters, and else as ``function(point, rng)``."""
    signature = inspect.signature(function)
    takes_index = "instance" in signature.parameters and "instance" not in point

    def index(instance: int) -> dict[str, int]:
        return {"instance": instance} if takes_index else {}

    def fits(*arguments: object, **keywords: object) -> bool:
        try:
            signature.bind(*arguments, **keywords, **index(0))
        except TypeError:
            return False
        return True

    if "rng" not in point and fits(**point, rng=None):
        return lambda rng, instance: function(**point, rng=rng, **index(instance))
    if fits(point, None):  # each task gets its own copy, in case the function changes it
        return lambda rng, instance: function(dict(point), rng, **index(instance))
    names = "".join(f"{name}, " for name in point)
    raise InputError(
        f"the function must take ({names}rng), or (parameters, rng), but it takes {signature}"
    )


def require_callable(function: Function, point: Point) -> None:
    if not callable(function):
        raise InputError("the first argument of a study must be a function")
    _caller(function, point)


def _encoded(result: object) -> str:
    named = result if isinstance(result, Mapping) else {"value": result}
    for name, value in named.items():
        if type(value) is not float and np.asarray(value).dtype.kind not in "biufU":
            raise TypeError(
                f"{name} is {value!r:.60}; a task returns numbers or arrays, or a dict of them"
            )
    return json.dumps(dict(named), default=_unwrap)


def _started(function: Function, seed: int, batch: Batch) -> Iterable[Finish]:
    """For each task of a batch, a function that gives its result."""
    digest = hashlib.sha256(f"{seed} {canonical(batch.point)}".encode()).digest()
    entropy = int.from_bytes(digest[:16])
    rngs = (np.random.default_rng([instance, entropy]) for instance in batch.instances)
    if isinstance(function, SideBySide):
        return function.start(batch.point, list(rngs))
    call = _caller(function, batch.point)
    return (partial(call, *task) for task in zip(rngs, batch.instances, strict=True))


def run_batch(
    function: Function, seed: int, batch: Batch, in_coordinator: bool
) -> tuple[list[Outcome], float]:
    """The outcomes, and the seconds that a task took on average."""
    outcomes, start = [], time.perf_counter()
    # In the coordinator, SystemExit may come from a handler of SIGTERM, and not from the task.
    failures = (Exception,) if in_coordinator else (Exception, SystemExit)
    with running(workers=1):
        for instance, finish in zip(batch.instances, _started(function, seed, batch), strict=True):
            try:
                outcomes.append(Outcome(instance, _encoded(finish()), None))
            except OutOfTime:
                raise
            except failures as error:
                # A file name in the message may hold bytes that are not text.
                message = f"{type(error).__name__}: {error}".encode(errors="replace").decode()
                outcomes.append(Outcome(instance, None, message))
    return outcomes, (time.perf_counter() - start) / len(batch.instances)
