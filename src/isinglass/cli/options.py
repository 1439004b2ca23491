"""The options that commands share, and how their text becomes arguments."""

import json
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from ..core.errors import InputError

T = TypeVar("T")

Model = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A file, or a generator: sk:1000, planted:1000:1.5, lattice:32x32:bimodal:periodic.",
    ),
]
Format = Annotated[str | None, Option(help="uai, maxcut, qubo, coo, edges, bqm, matrix or npz.")]
Evidence = Annotated[Path | None, Option(help="A UAI evidence file, whose variables are fixed.")]
Beta = Annotated[float, Option(help="The inverse temperature.")]
Tol = Annotated[float, Option(help="The largest standard error to accept.")]
Method = Annotated[str, Option(help="The method; a wrong name lists the choices.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of the method; may be repeated."),
]
Seed = Annotated[int | None, Option(min=0, help="Fixes the result, and a generated model.")]
Workers = Annotated[int | None, Option(help="How many cores to use; all by default.")]
TimeLimit = Annotated[float, Option(help="Seconds.")]
Device = Annotated[str, Option(help="cpu or cuda.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
Output = Annotated[
    Path | None, Option("--output", "-o", help="A file for the result: .npz, .csv, .tsv or .json.")
]
Plot = Annotated[Path | None, Option(help="A file for a picture: .png, .pdf or .svg.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Uai = Annotated[bool, Option("--uai", help="Print the UAI competition's answer format.")]


def listed(text: str, kind: Callable[[str], T], name: str, separator: str = ",") -> list[T]:
    try:
        return [kind(part) for part in text.lower().replace("×", "x").split(separator)]
    except ValueError:
        raise InputError(
            f"{name} is {text!r}; give numbers with {separator!r} between them"
        ) from None


def chosen_seed(seed: int | None) -> int:
    """One seed serves the generated model and the run, so that the reported one repeats both."""
    return secrets.randbits(53) if seed is None else seed


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text} must have the form key=value")
    try:
        return key.strip(), json.loads(value.lower())
    except ValueError:
        return key.strip(), value


@contextmanager
def keywords(given: dict[str, Any], methods: Sequence[type]) -> Iterator[dict[str, Any]]:
    """The verbs' common keywords, from a command's parameters."""
    from ..core.methods import resolve

    found = {name: given[name] for name in ("workers", "time_limit", "device")}
    found |= {
        "method": resolve(given["method"], methods, dict(map(_setting, given["settings"] or ())))
    }
    with executor(given.get("scheduler")) as pool:
        yield (
            found
            | {"rng": given["seed"], "progress": sys.stderr.isatty()}
            | ({"executor": pool} if pool else {})
        )


def executor(scheduler: str | None) -> Any:
    if scheduler is None:
        return nullcontext()
    from ..study import dask_executor

    return dask_executor(scheduler)
