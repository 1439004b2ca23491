"""Graphs of the second DIMACS challenge, read as max-cuts: ``p edge n m``, then ``e i j`` from 1.

A fourth number is the edge's weight. The graphs are simple, and many of the published ones list
each edge in both directions, so a repeat is the same edge.
"""

import re
from dataclasses import replace

import numpy as np

from .base import Format, Problem
from .counted import COMMENTS, checked_counts, read_rows, require_promised
from .maxcut import graph_problem
from .source import Source
from .terms import distinct_pairs
from .text import Text, WordLine

_KINDS = "edge", "edges", "col", "clq"
_EDGE_MARK = re.compile(r'^[ \t"]*e[ \t,;"]+(?=[0-9"])', re.I | re.M)
_OTHER_LINE = re.compile(r"^[ \t]*([abdf-z])[ \t]", re.I | re.M)


def _header(text: Text) -> WordLine | None:
    """The problem line, if no edge stands above it."""
    for line, cells in text.top(COMMENTS):
        if cells[0].lower() == "p" and len(cells) == 4 and cells[1].lower() in _KINDS:
            return WordLine(line, cells)
        if cells[0].lower() == "e":
            break
    return None


def read(source: Source) -> Problem:
    text = source.text
    if (header := _header(text)) is None:
        raise text.error(None, "expected the line 'p edge n m' above the edges")
    line, (_, _, n, m) = header
    for other in _OTHER_LINE.finditer(text.content):
        if (at := text.line_at(other.start())) > line:
            raise text.error(at, f"a max-cut has no use for a line '{other[1]}'; remove such lines")
    counts = checked_counts(text, line, n, m)
    bare = replace(text, content=_EDGE_MARK.sub("", text.content), on_disk=False)
    rows = read_rows(bare, counts, 1, source.options, may_be_bare=True)
    i, j, w = distinct_pairs(rows, counts.n)
    if counts.m not in (len(w), 2 * len(w)):  # the header may count edges, or both their directions
        require_promised(text, counts, len(rows[2]))
    cuttable = np.flatnonzero(i != j)
    return graph_problem(counts.n, (i[cuttable], j[cuttable], w[cuttable]))


FORMAT = Format(
    name="dimacs",
    read=read,
    extensions=(".col", ".clq", ".dimacs"),
    recognises=lambda source: _header(source.text) is not None,
)
