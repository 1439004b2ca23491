"""Max-cut graphs of Gset, rudy and Biq Mac: ``n m``, then ``i j w`` from 1. J is -w."""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from ..core.model import Ising
from ..core.terms import Terms
from .base import Format, Objective, Problem
from .cells import number, whole_number
from .counted import counts_line, find_counts, read_entries
from .files import writing
from .source import Source
from .terms import counted_once, from_rows, require_holds, write_rows
from .text import Text, words

_OTHER_FORMATS = (
    "give format (--format) as biqmac for a symmetric QUBO to minimise, mqlib for one to maximise, "
    "qubist for Ising terms counted from 0, or coo with a vartype for other terms"
)


def _has_counts(text: Text, line: int, cells: list[str]) -> bool:
    """Whether a line counts the triplets below it, and is not itself a pair or a triplet."""
    numbers = [whole_number(cell) or 0 for cell in cells if number(cell) is not None]
    if len(numbers) == 2:
        return all(len(words(content)) > 2 for _, content in islice(text.lines(line), 1))
    if len(numbers) != 3:
        return False
    n, m, _ = numbers
    return n < m == sum(1 for _ in text.lines(line))  # m is then no spin's number


def recognises(source: Source) -> bool:
    text = source.text
    first = counts_line(text)
    if first is None or not _has_counts(text, *first):
        return False
    line = first.line
    above = " ".join(content for at, content in islice(text.lines(), line) if at < line)
    names_a_qubo = re.search("qubo", above, re.I) and not re.search("cut", above, re.I)
    if names_a_qubo or source.options.vartype == "binary":
        raise text.error(
            line, f"this is laid out as a max-cut, but said to be a QUBO; {_OTHER_FORMATS}"
        )
    return True


def read(source: Source) -> Problem:
    text = source.text
    counts = find_counts(text, takes_more=True)
    i, j, w = read_entries(text, counts, 1, source.options, may_be_bare=True)
    if (loops := i == j).any():
        node = i[np.argmax(loops)] + 1
        raise text.error(
            None,
            f"the row '{node} {node}' is a linear term, so this is no max-cut; {_OTHER_FORMATS}",
        )
    return graph_problem(counts.n, counted_once((i, j, w), source.options.both_ways))


def graph_problem(n: int, edges: Terms) -> Problem:
    """The max-cut of a graph without loops. Its energy is the uncut weight less the cut one."""
    model = from_rows(range(1, n + 1), edges, 0.0, "spin")
    return Problem(model, Objective("cut", -1 / 2, float(edges[2].sum()) / 2))


def write(model: Ising, path: Path) -> None:
    require_holds(model, "maxcut", fields=False, offset=False, labels=False)
    i, j, w = model.edges
    with writing(path) as file:
        file.write(f"{model.n} {len(w)}\n")
        write_rows(file, i + 1, j + 1, -w)


FORMAT = Format(
    name="maxcut",
    read=read,
    write=write,
    extensions=(".mc", ".rud", ".rudy"),
    recognises=recognises,
    takes=("both_ways",),
)
