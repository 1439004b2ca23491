"""The QUBOs of Beasley's OR-Library: the number of problems, then each as MQLib lists it.

The format is described on the library's page "Unconstrained binary quadratic programming".
"""

import re
from itertools import islice

from .base import MAXIMISED, Format, Problem
from .cells import whole_number
from .counted import checked_counts, symmetric_qubo
from .source import Source
from .text import WordLine

# A line of just two whole numbers, with which each problem begins.
_COUNTS = re.compile(r'\n[ \t"]*([0-9]+)[ \t,;"]+([0-9]+)[ \t,;"\r]*(?=\n|\Z)')


def _top(source: Source) -> list[WordLine]:
    """The first three lines of numbers."""
    lines = (line for line in source.text.top() if whole_number(line.cells[0]) is not None)
    return list(islice(lines, 3))


def recognises(source: Source) -> bool:
    return [len(cells) for _, cells in _top(source)] == [1, 2, 3]


def read(source: Source) -> Problem:
    text, top = source.text, _top(source)
    if [len(cells) for _, cells in top[:2]] != [1, 2]:
        raise text.error(
            None,
            "expected the number of problems, then 'n m'; without the first, give format mqlib",
        )
    line, (promised,) = top[0]
    starts = list(_COUNTS.finditer(text.content))
    if len(starts) != text.whole(line, promised) or not starts:
        raise text.error(line, f"the file promises {promised} problems, but holds {len(starts)}")
    chosen = source.options.problem or (1 if len(starts) == 1 else 0)
    if not 1 <= chosen <= len(starts):
        raise text.error(
            line,
            f"the file holds {len(starts)} problems; give problem (--problem), from 1",
        )
    start = starts[chosen - 1]
    stop = starts[chosen].start() if chosen < len(starts) else len(text.content)
    section = text.section(start.start() + 1, stop)
    counts = checked_counts(section, section.first, start[1], start[2])
    return Problem(symmetric_qubo(section, counts, source.options, sign=-1), MAXIMISED)


FORMAT = Format(name="orlib", read=read, recognises=recognises, takes=("problem",))
