"""Where a result goes: a file, a picture, JSON or a few lines of text."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.results import Result
from ..formats import results
from ..formats.files import require_writable, writing

Rows = Callable[[], Iterable[Iterable[Any]]]


@dataclass(frozen=True)
class Destination:
    """Checked before the work starts, so that a wrong name costs nothing."""

    output: Path | None
    plot: Path | None
    as_json: bool
    answer_suffix: str | None = None

    @classmethod
    def of(
        cls, given: dict[str, Any], *inputs: Any, answer_suffix: str | None = None
    ) -> "Destination":
        output = given.get("output")
        plot = given.get("plot")
        suffixes = [*results.SUFFIXES, *filter(None, [answer_suffix])]
        if output and require_writable(output).suffix.lower() not in suffixes:
            raise InputError(f"cannot write {output}; end its name in one of {' '.join(suffixes)}")
        if plot:
            from ..plots import require_picture

            require_picture(plot)
        for source in filter(None, inputs):
            if output and output.exists() and Path(source).exists() and output.samefile(source):
                raise InputError(f"the output {output} is also an input; give it another name")
        return cls(output, plot, given["as_json"], answer_suffix)

    def save(
        self, kind: str, fields: dict[str, Any], rows: Rows, answer: Callable[[], str] = str
    ) -> None:
        if self.output and self.output.suffix.lower() == self.answer_suffix:
            with writing(self.output) as file:
                file.write(answer())
        elif self.output:
            results.save(self.output, kind, fields, rows())

    def show(self, fields: dict[str, Any], summary: str, rows: Rows | None = None) -> None:
        """A table that no file takes goes to stdout, and the summary then to stderr."""
        if self.as_json:
            print(results.to_json(fields))
        elif rows and not self.output:
            results.write_table(sys.stdout, rows())
            print(summary, file=sys.stderr)
        else:
            print(summary)

    def draw(self, result: Any, *names: str) -> None:
        if self.plot:
            from functools import partial

            from .. import plots

            plots.save(self.plot, *(partial(getattr(plots, name), result) for name in names))


def how(result: Result) -> str:
    return f"(method {result.method}, seed {result.seed})"
