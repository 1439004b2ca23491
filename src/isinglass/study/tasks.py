"""The points of a grid, the seed of a task, and the running of a batch of tasks."""

import ast
import functools
import hashlib
import inspect
import itertools
import json
import textwrap
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.execution import OutOfTime, running

Point = dict[str, Any]
Grid = Mapping[str, Any] | Iterable[Mapping[str, Any]]


class Outcome(NamedTuple):
    """A task's values as JSON, or else why it failed."""

    instance: int
    values: str | None
    error: str | None


def _unwrap(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic | range):
        return np.asarray(value).tolist()
    raise TypeError(f"{value!r} is not a number, a text or an array")


def canonical(value: Any) -> str:
    """JSON that is the same for equal values, whatever their order or their type of number."""
    try:
        text = json.dumps(value, default=_unwrap, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"parameters and settings must be finite numbers, text or lists: {error}"
        ) from None
    return json.dumps(
        json.loads(text, parse_float=lambda s: int(x) if (x := float(s)).is_integer() else x),
        sort_keys=True,
    )


def points(grid: Grid) -> list[Point]:
    """Every combination of ``{name: values}``, or the listed points; each once, in order."""
    listed: Any = grid
    if isinstance(grid, Mapping):
        axes = [
            [values] if np.isscalar(values) or values is None else list(values)
            for values in grid.values()
        ]
        listed = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
    listed = list(listed)
    if not listed or not all(
        isinstance(point, Mapping) and point.keys() == listed[0].keys() for point in listed
    ):
        raise InputError(
            "the grid must be {name: values}, or a list of points with the same names, "
            "and not empty"
        )
    return list({canonical(dict(point)): dict(point) for point in listed}.values())


def identity(function: Callable[..., Any]) -> dict[str, Any]:
    """What tells one function from another: its name, its code and its bound arguments."""
    if isinstance(function, functools.partial):
        bound = [list(function.args), function.keywords]
        return identity(function.func) | {
            "arguments": json.loads(json.dumps(bound, default=_describe))
        }
    try:
        source = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, TypeError, SyntaxError):  # typed at a prompt, or a lambda within a line
        source = ""
    is_lambda = getattr(function, "__name__", "") == "<lambda>"
    code = function.__code__ if is_lambda else None
    source = (
        repr((code.co_names, [c for c in code.co_consts if not inspect.iscode(c)]))
        if code
        else source
    )
    name = getattr(function, "__name__", type(function).__name__)
    return {"function": name, "code": hashlib.sha256(source.encode()).hexdigest()[:12]}


def _describe(value: Any) -> Any:
    return (
        value.tolist()
        if isinstance(value, np.ndarray | np.generic)
        else repr(value).partition(" at 0x")[0]
    )


def _caller(
    function: Callable[..., Any], point: Point
) -> Callable[[np.random.Generator, int], Any]:
    """By keyword if the function names the parameters, and else as ``function(point, rng)``."""
    signature = inspect.signature(function)
    counted = "instance" in signature.parameters and "instance" not in point
    for arguments, keywords in ((), point), ((point,), {}):

        def call(
            rng: Any, instance: int, do: Any = function, a: Any = arguments, k: Any = keywords
        ) -> Any:
            extra = {"instance": instance} if counted else {}
            return do(*a, rng, **extra) if a else do(**k, rng=rng, **extra)

        try:
            call(None, 0, signature.bind)
        except TypeError:
            continue
        return call
    names = "".join(f"{name}, " for name in point)
    raise InputError(
        f"the function must take ({names}rng), or (parameters, rng), but it takes {signature}"
    )


def require_callable(function: Callable[..., Any], point: Point) -> None:
    if not callable(function):
        raise InputError("the first argument of a study must be a function")
    _caller(function, point)


def _encoded(result: Any) -> str:
    named = result if isinstance(result, Mapping) else {"value": result}
    for name, value in named.items():
        if type(value) is not float and np.asarray(value).dtype.kind not in "biufU":
            raise TypeError(
                f"{name} is {value!r:.60}; a task returns numbers or arrays, or a dict of them"
            )
    return json.dumps(dict(named), default=_unwrap)


def run_batch(
    function: Callable[..., Any], point: Point, seed: int, instances: list[int]
) -> tuple[list[Outcome], float]:
    """The outcomes, and the seconds a task took. A task's stream depends on its point and index."""
    call, outcomes, start = _caller(function, point), [], time.perf_counter()
    entropy = int.from_bytes(hashlib.sha256(f"{seed} {canonical(point)}".encode()).digest()[:16])
    with running(workers=1):
        for instance in instances:
            try:
                result = call(np.random.default_rng([instance, entropy]), instance)
                outcomes.append(Outcome(instance, _encoded(result), None))
            except OutOfTime:
                raise
            except Exception as error:
                outcomes.append(Outcome(instance, None, f"{type(error).__name__}: {error}"))
    return outcomes, (time.perf_counter() - start) / len(instances)
