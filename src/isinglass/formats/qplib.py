"""Unconstrained binary problems of QPLIB (Furini et al., Math. Prog. Comp. 11, 237, 2019).

The objective is ``½ Σ q z z + b·z + constant``. The sum runs over the listed entries, which lie
in one triangle, so each of them counts half.
"""

import re
from collections.abc import Hashable, Iterator
from itertools import islice

import numpy as np

from ..core.arguments import require_size
from .base import MAXIMISED, Format, Problem
from .source import Source
from .terms import from_rows
from .text import Text, WordLine

_TYPE = re.compile(r"[LDCQ][CBMIG][NBLDCQ]")  # of the objective, the variables and the constraints
_SIGNS = {"minimize": 1, "minimise": 1, "maximize": -1, "maximise": -1}
_COMMENTS = "!%#"
_TYPE_WITHIN = 5  # lines from the top: the problem's name comes first, perhaps below a title


def _lines(text: Text) -> Iterator[WordLine]:
    for at, line in text.lines():
        cells = re.findall(r'[^\s;"]+', line.partition("#")[0])
        if cells and cells[0][0] not in _COMMENTS:
            yield WordLine(at, cells)


class _Lines:
    """The lines in order. Words past the values that a line must hold are a remark."""

    def __init__(self, text: Text, skipped: int) -> None:
        self.text, self.at = text, 0
        self._rest = islice(_lines(text), skipped, None)
        self._next = next(self._rest, None)

    @property
    def ended(self) -> bool:
        return self._next is None

    def cells(self, count: int, what: str) -> list[str]:
        if self._next is None:
            raise self.text.error(
                self.at, f"the file is cut short (truncated): it ends before {what}"
            )
        (self.at, cells), self._next = self._next, next(self._rest, None)
        has_more_numbers = len(cells) > count and re.fullmatch(r"[-+.\deE]*\d\.?", cells[count])
        if len(cells) < count or has_more_numbers:
            raise self.text.error(self.at, f"expected {what}, in {count} columns")
        return cells[:count]

    def real(self, what: str) -> float:
        (cell,) = self.cells(1, what)
        return self.text.real(self.at, cell)

    def count(self, what: str) -> int:
        (cell,) = self.cells(1, f"the number of {what}")
        if (count := self.text.whole(self.at, cell)) < 0:
            raise self.text.error(self.at, f"the number of {what} is negative")
        return count

    def entries(self, indices: int, n: int, what: str) -> Iterator[tuple[list[int], str]]:
        """A count, then that many lines of variables from 1 and a value."""
        for _ in range(self.count(what)):
            *cells, value = self.cells(indices + 1, f"one of the {what}")
            variables = [self.text.whole(self.at, cell) - 1 for cell in cells]
            if not 0 <= min(variables) <= max(variables) < n:
                raise self.text.error(self.at, f"a variable is outside the range 1 to {n}")
            yield variables, value


def _type_place(text: Text) -> int | None:
    """How many lines stand above the problem's type, which the sense follows."""
    firsts = [cells[0] for _, cells in islice(_lines(text), _TYPE_WITHIN + 1)]
    for k in range(len(firsts) - 1):
        if _TYPE.fullmatch(firsts[k].upper()) and firsts[k + 1].lower() in _SIGNS:
            return k
    return None


def read(source: Source) -> Problem:
    text = source.text
    if (place := _type_place(text)) is None:
        raise text.error(None, "expected a name, a type such as QBN, and minimize or maximize")
    lines = _Lines(text, place)
    kind = lines.cells(1, "the type")[0].upper()
    if kind[1:] not in ("BN", "BB"):
        raise text.error(
            lines.at,
            f"a problem of type {kind} has constraints, or variables that are not binary; only "
            "types such as QBN are Ising models",
        )
    sign = _SIGNS[lines.cells(1, "the sense")[0].lower()]
    n = lines.count("variables")
    require_size(n, 0, f"{text.path}, line {lines.at}: the problem")

    pairs, values = [], []
    if kind[0] != "L":  # a linear objective has no section for these
        for pair, value in lines.entries(2, n, "quadratic terms"):
            pairs.append(pair)
            values.append(text.real(lines.at, value) / 2)
    linear = np.full(n, lines.real("the default linear coefficient"))
    for (k,), value in lines.entries(1, n, "linear coefficients"):
        linear[k] = text.real(lines.at, value)
    constant = lines.real("the constant")
    labels = _labels(lines, n)

    i, j = np.array(pairs, int).reshape(-1, 2).T
    sites = np.arange(n)
    terms = np.append(i, sites), np.append(j, sites), sign * np.append(values, linear)
    model = from_rows(range(1, n + 1), terms, sign * constant, "binary")
    if labels:
        model = model.replace(labels=labels)
    return Problem(model, MAXIMISED if sign < 0 else None)


def _labels(lines: _Lines, n: int) -> list[Hashable] | None:
    """Reads the rest: a starting point, which does not bear on the model, and any names."""
    names: dict[int, str] = {}
    if not lines.ended:
        lines.cells(1, "the value for infinity")
    for what in "starting values", "starting dual values":
        if not lines.ended:
            lines.cells(1, f"the default of the {what}")
            list(lines.entries(1, n, what))
    if not lines.ended:
        names = {k: name for (k,), name in lines.entries(1, n, "names")}
    named_constraints = 0 if lines.ended else lines.count("constraints' names")
    if named_constraints or not lines.ended:
        raise lines.text.error(lines.at, "there is more here than an unconstrained problem holds")
    return [names.get(k, k + 1) for k in range(n)] if names else None


FORMAT = Format(
    name="qplib",
    read=read,
    extensions=(".qplib",),
    recognises=lambda source: _type_place(source.text) is not None,
)
