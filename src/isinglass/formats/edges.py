"""A table of ``i, j, coupling`` in our sign, with any labels; i = j gives a field."""

import csv
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.labels import number_ends
from ..core.model import Ising
from .cells import survives, to_cell
from .common import decimal, from_rows, in_parts, require_holds
from .files import writing
from .table import Table
from .text import Text


def read(text: Text) -> Ising:
    rows = Table(text, labelled=True).read()
    if not len(rows.values) and not rows.table.heading:
        raise text.error(None, "the file is empty; expected rows 'i, j, coupling'")
    biases = np.negative(rows.values, out=rows.values)
    return from_rows(*number_ends(rows.i, rows.j), biases, text.offset(), binary=False)


def write(model: Ising, path: Path) -> None:
    require_holds(model, "edges")
    for label in model.labels:
        if not survives(label):
            raise InputError(f"a table cannot hold the label {label!r}; write .npz, or use relabel")
    cells, sites = [to_cell(label) for label in model.labels], np.arange(model.n)
    with writing(path) as file:
        file.write(f"# offset={decimal(model.offset)}\n" if model.offset else "")
        writer = csv.writer(
            file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",", lineterminator="\n"
        )
        writer.writerow(["i", "j", "coupling"])
        for columns in (
            (sites, sites, model.h),
            model.edges,
        ):  # every spin first, to keep their order
            for rows in in_parts(*columns):
                writer.writerows((cells[i], cells[j], decimal(value)) for i, j, value in rows)
