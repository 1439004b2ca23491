"""dimod's text format, and other triplets with its sign: ``i j bias``, where i = j is linear.

A positive bias opposes two variables, and repeats add up. As in dimod, the vartype is in a
comment or is given by the user.
"""

import re
from pathlib import Path

from ..core.errors import InputError
from ..core.labels import number_ends, whole_numbers
from ..core.model import Ising, Units
from ..core.terms import to_terms
from .base import Format, Problem
from .columns import BIAS_NAMES, COUPLING_NAMES
from .files import writing
from .source import Source
from .terms import decimal, from_rows, require_holds, write_rows
from .text import Text
from .triplets import Edges, heading_of, read_triplets, require_counts_agree

_VARTYPE = re.compile(r"\bvartype\s*[:=]\s*([\w.-]+)", re.I)
_MOST_DIGITS = 18  # of a label that reads back as a whole number


def _stated_vartype(text: Text) -> Units | None:
    stated: set[Units] = set()
    for position, comment in text.comments():
        if found := _VARTYPE.search(comment):
            name = found[1].lower().removeprefix("vartype.")
            stated.add("spin" if name == "spin" else "binary")
            if name not in ("spin", "binary") or len(stated) > 1:
                raise text.error(
                    text.line_at(position),
                    f"the vartype is {found[1]!r}; it must be SPIN or BINARY, throughout",
                )
    return stated.pop() if stated else None


def recognises(source: Source) -> bool:
    heading = heading_of(source.text, source.options)
    if heading in COUPLING_NAMES:
        return False
    return heading in BIAS_NAMES or _stated_vartype(source.text) is not None


def read(source: Source) -> Problem:
    text, options = source.text, source.options
    heading = heading_of(text, options)
    if heading in COUPLING_NAMES and options.format is None:
        raise text.error(
            None,
            f"a column named {heading!r} suggests our sign; give format (--format) as edges or coo",
        )
    rows = read_triplets(text, Edges(has_labels=bool(heading), has_counts=True), options)
    vartype = _stated_vartype(text) or options.vartype
    if vartype is None:
        ours = "; or give format edges, if a positive value aligns two spins" if heading else ""
        raise text.error(
            None,
            "the file does not say whether its variables are ±1, or 0 and 1; give vartype "
            f"(--vartype) as spin or binary{ours}",
        )
    labels, i, j = number_ends(rows.i, rows.j)
    require_counts_agree(rows, len(labels), all_named=True)
    offset = text.setting("offset") or 0.0
    return Problem(from_rows(labels, (i, j, rows.values), offset, vartype))


def write(model: Ising, path: Path) -> None:
    require_holds(model, "coo")
    names = whole_numbers(model.labels)
    if names is None or not 0 <= names.min(initial=0) <= names.max(initial=0) < 10**_MOST_DIGITS:
        raise InputError(
            "the coo format needs labels that are whole numbers from 0; write .npz, or use relabel"
        )
    linear, (i, j, values), offset = to_terms(model, model.units)
    with writing(path) as file:
        file.write(f"# vartype={model.units.upper()}\n")
        if offset:
            file.write(f"# offset={decimal(offset)}\n")
        write_rows(file, names, names, linear)
        write_rows(file, names[i], names[j], values)


FORMAT = Format(
    name="coo",
    read=read,
    write=write,
    extensions=(".coo", ".csv", ".tsv"),
    recognises=recognises,
    takes=("weight",),
)
