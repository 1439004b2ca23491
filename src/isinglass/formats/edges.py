"""A table of ``i, j, coupling`` in our sign, with any labels; i = j gives a field.

The same table holds comparisons, as do the signed networks of SNAP and KONECT.
"""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..core.arguments import Array
from ..core.labels import number_ends
from ..core.model import Ising
from .base import EdgeList, Format, Problem
from .cells import label_cells
from .columns import CONTRARY_NAMES, COUPLING_NAMES
from .files import writing
from .source import Source
from .terms import counted_once, decimal, from_rows, in_parts, require_holds
from .triplets import Edges, heading_of, read_triplets, require_counts_agree


def recognises(source: Source) -> bool:
    return heading_of(source.text, source.options).startswith("coupling")


def read(source: Source) -> Problem:
    text, options = source.text, source.options
    contents = Edges(has_labels=True, has_counts=True, has_values=options.weight is not None)
    rows = read_triplets(text, contents, options)
    if not len(rows.values) and not rows.heading:
        raise text.error(None, "the file is empty; expected rows 'i, j, coupling'")
    labels, i, j = number_ends(rows.i, rows.j)
    require_counts_agree(rows, len(labels), all_named=True)
    suggests_terms = rows.table.counts is not None or options.vartype == "binary"
    if suggests_terms and options.format is None and rows.heading not in COUPLING_NAMES:
        raise text.error(
            None,
            "these rows do not show their sign; give format (--format) as edges if a positive "
            "value aligns two spins, or as coo or maxcut if it opposes them",
        )
    biases = np.negative(rows.values, out=rows.values)
    terms = counted_once((i, j, biases), options.both_ways)
    offset = text.setting("offset") or 0.0
    return Problem(from_rows(labels, terms, offset, options.vartype or "spin"))


def read_edges(source: Source) -> EdgeList:
    text, options = source.text, source.options
    has_values = options.weight is not None
    contents = Edges(has_labels=True, has_signs=True, has_counts=True, has_values=has_values)
    rows = read_triplets(text, contents, options)
    if rows.heading in CONTRARY_NAMES:
        raise rows.table.error(
            f"a column named {rows.heading!r} could mean either sign; give 'same' instead"
        )
    if rows.table.counts:
        require_counts_agree(rows, len(number_ends(rows.i, rows.j)[0]), all_named=False)
    return EdgeList(rows.i, rows.j, rows.values, sources=rows.sources)


def write_edges(
    path: Path,
    header: Sequence[str],
    cells: Sequence[str],
    parts: Iterable[Sequence[Array]],
    top: str = "",
) -> None:
    """Write ``(i, j, values)`` of each part, with the ends as ``cells``. NaN is an empty cell.

    Any further columns of a part are written as they are.
    """
    with writing(path) as file:
        file.write(top)
        delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerow(header)
        for columns in parts:
            for rows in in_parts(*columns):
                writer.writerows(
                    (cells[i], cells[j], "" if math.isnan(value) else decimal(value), *further)
                    for i, j, value, *further in rows
                )


def write(model: Ising, path: Path) -> None:
    require_holds(model, "edges")
    cells = label_cells(model.labels, "write .npz, or use relabel")
    sites = np.arange(model.n)
    fields = sites, sites, model.h  # every spin comes first, to keep their order
    top = f"# offset={decimal(model.offset)}\n" if model.offset else ""
    write_edges(path, ["i", "j", "coupling"], cells, [fields, model.edges], top)


FORMAT = Format(
    name="edges",
    read=read,
    write=write,
    read_edges=read_edges,
    extensions=(".csv", ".tsv"),
    recognises=recognises,
    takes=("weight", "both_ways", "source"),
)
