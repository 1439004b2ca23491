"""The options that say how a verb runs, and how their text becomes its arguments."""

import json
import secrets
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict, TypeVar

from typer import Option

from ..core.errors import InputError

if TYPE_CHECKING:
    from ..formats.base import Problem
    from ..inference.catalogue import Method
    from .sources import Source

T = TypeVar("T")
Verb = Literal["sample", "log_partition", "marginals", "minimize", "check", "synchronize"]

Beta = Annotated[float, Option(help="Use this inverse temperature, 1/T.")]
Tol = Annotated[float, Option(help="Accept a standard error of up to this size.")]
Seed = Annotated[
    int | None,
    Option(
        min=0, help="Use this seed, so that the result and any generated model can be repeated."
    ),
]
MethodName = Annotated[str, Option(help="Use one of the methods that are listed below.")]
Workers = Annotated[int | None, Option(help="Use this many cores; the default is all of them.")]
TimeLimit = Annotated[float, Option(help="Stop after this many seconds.")]
Device = Annotated[
    str, Option(help="Run the Markov chains on this device: cpu, or cuda for a GPU.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the cluster of this Dask scheduler.")
]


class Keywords(TypedDict):
    """The keywords that all the verbs share."""

    method: "Method"
    rng: int
    workers: int | None
    time_limit: float
    progress: bool
    device: str


@dataclass(frozen=True, kw_only=True)
class Run:
    """The options of every command that calls a verb."""

    method: MethodName = "auto"
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="Change a setting of the method; may be repeated."
        ),
    ] = None
    seed: Seed = None
    workers: Workers = None
    time_limit: TimeLimit = 300.0
    device: Device = "cpu"

    @cached_property
    def rng(self) -> int:
        return chosen_seed(self.seed)

    def load(self, source: "Source") -> "Problem":
        """Read or generate the model. An exact result prints no seed, so a new one is told here."""
        problem = source.load(self.rng)
        if self.seed is None and not source.source.exists():
            print(f"isinglass: generated {source.source} with --seed {self.rng}", file=sys.stderr)
        return problem

    def keywords(self, verb: Verb) -> Keywords:
        settings = dict(map(_setting, self.settings or ()))
        return Keywords(
            method=_method(self.method, settings, verb),
            rng=self.rng,
            workers=self.workers,
            time_limit=self.time_limit,
            progress=sys.stderr.isatty(),
            device=self.device,
        )


@dataclass(frozen=True, kw_only=True)
class ClusterRun(Run):
    """For the verbs whose independent runs can be made on a cluster."""

    scheduler: Scheduler = None


@dataclass(frozen=True, kw_only=True)
class Search(Run):
    """For `minimize`, which uses up its time limit, and so has a shorter one."""

    time_limit: TimeLimit = 10.0


def _method(name: str, settings: dict[str, object], verb: Verb) -> "Method":
    from ..inference.catalogue import SOLVERS, configured

    if verb != "synchronize":
        return configured(name, settings, SOLVERS)
    from ..sync.verb import METHODS

    return configured(name, settings, METHODS)


def key_and_value(option: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{option} {text} must have the form key=value")
    return key.strip(), value.strip()


def _setting(text: str) -> tuple[str, object]:
    key, value = key_and_value("--set", text)
    try:
        return key, json.loads(value.lower())
    except ValueError:
        return key, value


def name_or_none(text: str) -> str | None:
    """A column's name, where the word none stands for Python's None."""
    return None if text.lower() == "none" else text


def chosen_seed(seed: int | None) -> int:
    """One seed serves the generated model and the run, so that the reported one repeats both."""
    return secrets.randbits(53) if seed is None else seed  # JSON readers keep 53 bits


def executor(scheduler: str | None) -> AbstractContextManager[Executor | None]:
    if scheduler is None:
        return nullcontext()
    from ..study import dask_executor

    return dask_executor(scheduler)


def listed(text: str, kind: Callable[[str], T], name: str, separator: str = ",") -> list[T]:
    """The numbers in a text such as ``8,12,16`` or ``64x64``."""
    try:
        return [kind(part) for part in text.lower().replace("×", "x").split(separator)]
    except ValueError:
        raise InputError(
            f"{name} is {text!r}; give numbers with {separator!r} between them"
        ) from None
