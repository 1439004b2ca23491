"""Where a result goes: a file, a picture, JSON or a few lines of text.

A destination checks its names when it is made, so that a wrong one costs no work.
"""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from typer import Option

from ..core.errors import InputError
from .commands import WRITTEN

if TYPE_CHECKING:
    from ..core.arguments import Array
    from ..core.model import Ising
    from ..core.results import Result

Rows = Callable[[], Iterable[Iterable[object]]]  # a table is made only if it is wanted

DECIMALS = 6  # of an estimate in a table, far below its error

Plot = Annotated[Path | None, Option(help="Draw a picture to this .png, .pdf or .svg."), WRITTEN]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Uai = Annotated[bool, Option("--uai", help="Print the answer in the UAI competition's format.")]


@dataclass(frozen=True, kw_only=True)
class Destination:
    """The options of every command that has a result."""

    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write the result to this .npz, .csv, .tsv or .json."),
        WRITTEN,
    ] = None
    as_json: Json = False

    answer_suffix: ClassVar[str | None] = None
    """The extension of the UAI competition's answer, if the command has one."""

    def __post_init__(self) -> None:
        from ..formats.files import require_writable
        from ..formats.results import SUFFIXES

        suffixes = [*SUFFIXES, self.answer_suffix] if self.answer_suffix else SUFFIXES
        if self.output and require_writable(self.output).suffix.lower() not in suffixes:
            raise InputError(
                f"cannot write {self.output}; end its name in one of {' '.join(suffixes)}"
            )

    def save(
        self, kind: str, fields: Mapping[str, object], rows: Rows, answer: Callable[[], str] = str
    ) -> None:
        """Write the fields, the table or the competition's answer, as the extension says."""
        from ..formats import results
        from ..formats.files import writing

        if self.output is None:
            return
        if self.output.suffix.lower() == self.answer_suffix:
            with writing(self.output) as file:
                file.write(answer())
        else:
            results.save(self.output, kind, fields, rows())

    def show(self, fields: Mapping[str, object], summary: str, rows: Rows | None = None) -> None:
        """A table that no file takes goes to stdout, and the summary then to stderr."""
        from ..formats import results

        if self.as_json:
            print(results.to_json(fields))
        elif rows and not self.output:
            results.write_table(sys.stdout, rows())
            print(summary, file=sys.stderr)
        else:
            print(summary)


@dataclass(frozen=True, kw_only=True)
class Plotted(Destination):
    """For a result that can also be drawn."""

    plot: Plot = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_picture(self.plot)

    def draw(self, result: object, *names: str) -> None:
        """Draw the result with each of these functions of `isinglass.plots`, side by side."""
        if self.plot:
            from .. import plots

            plots.save(self.plot, *(partial(getattr(plots, name), result) for name in names))


def require_picture(plot: Path | None) -> None:
    if plot:
        from .. import plots

        plots.require_picture(plot)


def one_row(fields: Mapping[str, object], *names: str) -> Rows:
    """A table of these fields, below their names."""
    return lambda: [names, [fields.get(name) for name in names]]


def in_units(model: "Ising", spins: "Array") -> tuple["Array", dict[str, object]]:
    """The spins in the model's units, and a field for them if those are 0 and 1."""
    if model.units == "spin":
        return spins, {}
    states = (spins + 1) // 2
    return states, {"states": states}


def how(result: "Result") -> str:
    """The method, and the seed unless the answer does not depend on it."""
    from ..core.results import LogPartition, Marginals, Minimum

    is_exact = isinstance(result, LogPartition | Marginals | Minimum) and result.method == "exact"
    is_approximation = isinstance(result, LogPartition | Marginals) and result.stderr is None
    seed = "" if is_exact or is_approximation else f", seed {result.seed}"
    return f"(method {result.method}{seed})"
