"""Gset, rudy and Biq Mac: ``n m``, then ``i j w`` from 1. J is -w."""

from itertools import islice
from pathlib import Path

from ..core.arguments import require_size
from ..core.model import Ising
from .common import from_rows, positions, require_holds, require_promised, write_rows
from .files import writing
from .table import Table
from .text import Text, whole_number, words


def header(text: Text) -> tuple[int, list[str]] | None:
    """The first line that begins with two whole numbers."""
    for line, content in islice(text.lines(), 200):
        cells = words(content)
        if len(cells) > 1 and all(cell.lstrip("+-").isdigit() for cell in cells[:2]):
            return line, cells
    return None


def looks_like(text: Text) -> bool:
    """A header with a third number could be a bare triplet, unless m is no spin's number."""
    line, cells = header(text) or (0, [])
    n, m = (whole_number(cell) or 0 for cell in [*cells, "", ""][:2])
    if len(cells) == 2 or (
        len(cells) == 3 and cells[2].isalpha() and cells[2].lower() not in ("nan", "inf")
    ):
        return not any(len(words(content)) == 2 for _, content in islice(text.lines(line), 1))
    return len(cells) == 3 and m > n and sum(1 for _ in text.lines(line)) == m


def read(text: Text) -> Ising:
    if not (found := header(text)):
        raise text.error(
            None, "there is no header; a max-cut file begins with its counts of nodes and edges"
        )
    line, (n, m) = found[0], (text.whole(found[0], cell) for cell in found[1][:2])
    if min(n, m) < 0:
        raise text.error(line, "the counts of nodes and edges must not be negative")
    require_size(n, m, f"{text.path}, line {line}: the graph")
    rows = Table(text, line, comments="#%c").read()
    require_promised(rows, line, m)
    i, j = positions(rows, 1, n)
    rows.values[i == j] = 0  # a loop is never cut
    return from_rows(range(1, n + 1), i, j, rows.values, 0.0, binary=False)


def write(model: Ising, path: Path) -> None:
    require_holds(model, "maxcut", fields=False, offset=False, labels=False)
    i, j, w = model.edges
    with writing(path) as file:
        file.write(f"{model.n} {len(w)}\n")
        write_rows(file, i + 1, j + 1, -w)


def cut(model: Ising, energy: float) -> float:
    """The weight of the cut that a state of this energy makes."""
    return float(-model.edges[2].sum() - energy) / 2
