"""Comparisons as a table of ``i, j, sign`` or, for a lattice, as arrays in an .npz."""

import csv
import math
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from ..sync import Comparisons, SideInformation
from ..sync.values import WORDS
from . import npz
from .cells import to_cell, to_label
from .common import decimal, in_parts
from .files import Location, parsed_by, reading, writing
from .table import SEPARATORS, Table, columns_named, split
from .text import Text, number

_CONTRARY = "different", "differ", "differs", "diff", "disagree"
_ITEM_COLUMNS = "label item name id node site", "sign known value prior odds logodds priorlogodds"


def _value(cell: str) -> float | None:
    return WORDS.get(cell.lower(), number(cell))


def read_comparisons(path: Location) -> Comparisons:
    """Read a table of ``i, j, sign``, or an .npz with an array ``y0, y1, ...`` for each axis."""
    with reading(path) as file:
        if file.suffix.lower() == ".npz":
            return _read_arrays(npz.load(file))
        i, j, values, table = Table(Text(file), labelled=True, value=_value, gaps=True).read()
        if not len(values):
            raise table.text.error(None, "the file is empty; expected rows 'i, j, sign'")
        if np.isnan(values).all():
            raise table.text.error(None, "no row has a value; expected rows 'i, j, sign'")
        if table.heading in _CONTRARY:
            raise table.text.error(
                table.after,
                f"a column named {table.heading!r} could mean either sign; give 'same' instead",
            )
        return Comparisons.from_edges(i, j, values)


def _read_arrays(arrays: npz.Arrays) -> Comparisons:
    if "y0" not in arrays and "arr_0" not in arrays and "i" in arrays:
        return Comparisons.from_edges(arrays["i"], arrays["j"], arrays["y"])
    prefix = "arr_" if "arr_0" in arrays else "y"
    ys = [arrays[f"{prefix}{axis}"] for axis in range(max(arrays[f"{prefix}0"].ndim, 1))]
    with parsed_by("isinglass"):
        periodic = bool(arrays.get("periodic", False))
        data = Comparisons.from_lattice(ys, periodic=periodic)
        if "side_y" not in arrays:
            return data
        settings = data.shape or (), float(arrays["side_eta"]), int(arrays["side_reach"])
        side = SideInformation.stored(
            *settings, arrays["side_u"], arrays["side_v"], arrays["side_y"]
        )
    return Comparisons.from_lattice(ys, periodic=periodic, side=side)


def write_comparisons(data: Comparisons, path: Location, *, truth: Array | None = None) -> None:
    """Write a lattice as .npz, with its ``truth`` if given, or any comparisons as a table."""
    suffix = Path(path).suffix.lower()
    if suffix == ".npz" and data.shape:
        arrays: dict[str, Any] = {f"y{axis}": _compact(y) for axis, y in enumerate(data.axes())}
        arrays |= {"periodic": data.periodic} | ({} if truth is None else {"truth": truth})
        if data.side:
            arrays |= dict(zip(["side_u", "side_v", "side_y"], data.side.everything(), strict=True))
            arrays |= {"side_eta": data.side.eta, "side_reach": data.side.reach}
        return npz.save(path, "comparisons", arrays)
    if suffix not in (".csv", ".tsv") or data.side:
        raise InputError(
            f"cannot write {path}: a lattice goes to .npz, "
            "and comparisons without side information to .csv or .tsv"
        )
    cells = [to_cell(label) for label in data.labels]
    with writing(path) as file:
        writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
        writer.writerow(["i", "j", "sign"])
        for rows in in_parts(data.i, data.j, data.y):
            writer.writerows((cells[i], cells[j], decimal(y) if y else "") for i, j, y in rows)


def _compact(y: Array) -> Array:
    return y.astype(np.int8) if (np.abs(y) == 1).all() else np.where(y == 0, np.nan, y)


def read_item_values(location: Location, data: Comparisons) -> dict[Hashable, float]:
    """Rows of ``label, value``, below any title. A header may pick the two among more columns."""
    with reading(location) as path:
        text = Text(path)
        lines = [(at, line) for at, line in text.lines() if not line.startswith("# ")]
        separator = max(
            SEPARATORS, key=lambda mark: sum(len(split(line, mark)) > 1 for _, line in lines)
        )
        values: dict[Hashable, float] = {}
        columns, width = [0, 1], 2
        for at, line in lines:
            cells = split(line, separator)
            named = [] if values else columns_named(cells, _ITEM_COLUMNS)
            if named and all(len(found) == 1 for found in named):
                columns, width = [found[0] for found in named], len(cells)
                continue
            name, cell = ((cells + [""] * width)[column] for column in columns)
            label, value = to_label(name), _value(cell) if cell and len(cells) <= width else None
            if not values and value is None and label not in data.labels:
                continue
            if value is None or not math.isfinite(value):
                raise text.error(at, f"expected {width} columns, with a label and a finite value")
            if values.setdefault(label, value) != value:
                raise text.error(at, f"the label {label!r} is given two different values")
        if not values:
            raise text.error(None, "found no rows 'label, value'; add a header with those names")
        data.index(list(values))
        return values
