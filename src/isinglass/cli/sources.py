"""The MODEL argument, which is a file or a generator such as ``sk:1000``, and its options."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..core.errors import InputError
from .options import key_and_value, listed, name_or_none

if TYPE_CHECKING:
    from ..core.model import Ising
    from ..formats.base import Problem
    from ..formats.source import Options

_GENERATORS = "sk:N, planted:N:BETA or lattice:AxB[:gaussian|bimodal|ferro][:periodic]"

Format = Annotated[
    str | None, Option(help="Read the file in this format; a wrong name lists the choices.")
]
Delimiter = Annotated[
    str | None, Option(help="Split the table's rows at this character, or at tab or space.")
]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Say whether the table's first row names its columns."),
]
Comments = Annotated[
    str | None,
    Option(metavar="MARKS", help="Take lines that begin with one of these marks for comments."),
]


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What a table, a graph or a file of arrays may leave open."""

    weight: Annotated[
        str,
        Option(
            metavar="NAME", help="Take the values from this column or attribute; none makes each 1."
        ),
    ] = "auto"
    roles: Annotated[
        list[str] | None,
        Option(
            "--role",
            metavar="ARRAY=ROLE",
            help="Read an array of an .npz or .mat file as J, h or the like, or ignore it.",
        ),
    ] = None
    delimiter: Delimiter = None
    header: Header = None
    comments: Comments = None

    def for_reading(self, format: str | None = None) -> "Options":
        from ..formats.source import Options

        roles = dict(key_and_value("--role", role) for role in self.roles or ())
        return Options(
            format=format,
            weight=name_or_none(self.weight),
            roles=roles or None,
            delimiter=self.delimiter,
            header=self.header,
            comments=self.comments,
        )


@dataclass(frozen=True, kw_only=True)
class Source(TableOptions):
    """The options of every command that takes a model."""

    source: Annotated[
        Path, Argument(metavar="MODEL", help=f"Read this file, or generate {_GENERATORS}.")
    ]
    format: Format = None
    vartype: Annotated[
        str | None, Option(help="Take the variables as spin or binary, if the file does not say.")
    ] = None
    problem: Annotated[
        int | None, Option(help="Read this one, from 1, of an OR-Library file's problems.")
    ] = None
    both_ways: Annotated[
        str | None,
        Option(metavar="once|add", help="Count the entries (i, j) and (j, i) once, or add them."),
    ] = None
    evidence: Annotated[
        Path | None, Option(help="Fix the variables that this UAI evidence file lists.")
    ] = None

    def load(self, seed: int | None) -> "Problem":
        from ..formats import read_problem
        from ..formats.base import Problem
        from ..formats.evidence import with_evidence

        model = None if self.source.exists() else generated(str(self.source), seed)
        if model is not None:
            return Problem(with_evidence(model, self.evidence))
        options = replace(
            self.for_reading(self.format),
            vartype=self.vartype,  # type: ignore[arg-type]
            problem=self.problem,
            both_ways=self.both_ways,  # type: ignore[arg-type]
            evidence=self.evidence,
        )
        return read_problem(self.source, options)


def generated(source: str, seed: int | None) -> "Ising | None":
    """The model that a generator's description names; None if ``source`` is not one."""
    from .. import models

    kind, *parts = source.lower().split(":")
    is_drive = len(kind) == 1  # as in C:\model.csv
    if not parts or not kind.replace("_", "").isalpha() or is_drive:
        return None
    sizes, rest = listed(parts[0], int, f"the size in {source}", "x"), parts[1:]
    if kind == "sk" and len(sizes) == 1 and not rest:
        return models.sk(sizes[0], rng=seed)
    if kind in ("planted", "planted_sk") and len(sizes) == len(rest) == 1:
        (beta,) = listed(rest[0], float, "beta", ":")
        return models.planted_sk(sizes[0], beta, rng=seed)
    couplings = [part for part in rest if part not in ("periodic", "open")] or ["gaussian"]
    if kind == "lattice" and len(couplings) == 1:
        return models.lattice(sizes, couplings=couplings[0], periodic="periodic" in rest, rng=seed)
    raise InputError(
        f"{source} is neither a file nor a generator; the generators are {_GENERATORS}"
    )
