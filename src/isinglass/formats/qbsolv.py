"""qbsolv's QUBOs: ``p qubo 0 size nodes couplers``, then ``i j q`` from 0, to be minimised.

Comments may give an offset and a scale. As in bqpjson, which writes them, the energy is then
scale × (offset + terms).
"""

from pathlib import Path

import numpy as np

from ..core.model import Ising
from ..core.terms import to_terms
from . import dense
from .base import Format, Problem
from .cells import number
from .counted import COMMENTS, checked_counts, read_entries
from .files import writing
from .source import Source
from .terms import decimal, from_rows, require_holds, write_rows
from .text import Text, WordLine


def _header(text: Text) -> WordLine | None:
    """The problem line, if no row stands above it."""
    for line, cells in text.top(COMMENTS):
        if [cell.lower() for cell in cells[:2]] == ["p", "qubo"]:
            return WordLine(line, cells)
        if len(cells) > 1 and None not in map(number, cells[:2]):
            break
    return None


def read(source: Source) -> Problem:
    text = source.text
    header = _header(text)
    if header is None and dense.recognises(source):
        Q, labels = dense.read_square(source)
        return Problem(Ising.from_qubo(Q, labels=labels))
    if header is None or len(header.cells) != 6:
        raise text.error(
            header.line if header else None,
            "expected the line 'p qubo 0 size nodes couplers'; for other QUBOs, give format "
            "(--format) as biqmac, mqlib, or coo or matrix with the vartype binary",
        )
    line, (*_, size, nodes, couplers) = header
    entries = text.whole(line, nodes) + text.whole(line, couplers)
    counts = checked_counts(text, line, size, str(entries))
    i, j, values = read_entries(text, counts, 0, source.options)
    scale, offset = text.setting("scale", "#c"), text.setting("offset", "#c") or 0.0
    if scale is not None:
        values, offset = scale * values, scale * offset
    return Problem(from_rows(range(counts.n), (i, j, values), offset, "binary"))


def write(model: Ising, path: Path) -> None:
    require_holds(model, "qubo", labels=False)
    linear, (i, j, values), offset = to_terms(model, "binary")
    with writing(path) as file:
        if offset:
            file.write(f"c offset={decimal(offset)}\n")
        file.write(f"p qubo 0 {model.n} {model.n} {len(values)}\n")
        write_rows(file, np.arange(model.n), np.arange(model.n), linear)
        write_rows(file, i, j, values)


FORMAT = Format(
    name="qubo",
    read=read,
    write=write,
    extensions=(".qubo",),
    recognises=lambda source: _header(source.text) is not None,
)
