"""Comparisons as a table of ``i, j, sign``, as a signed graph, or as arrays in an .npz."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from ..core.labels import Labels
from ..sync import Comparisons, SideInformation
from . import npz
from .arrays import Arrays
from .base import EdgeList
from .cells import label_cells
from .edges import write_edges
from .files import Location, as_path, parsed_by, reading
from .registry import comparisons_format
from .source import AUTO, Options, Source

_SIDE_ARRAYS = "side_u", "side_v", "side_y"


def read_comparisons(
    path: Location,
    format: str | None = None,
    *,
    weight: str | int | None = AUTO,
    source: str | int | None = AUTO,
    roles: Mapping[str, str] | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    comments: str | None = None,
) -> Comparisons:
    """Read comparisons, for `synchronize`.

    Parameters
    ----------
    path : str or Path
        A table of ``i, j, sign``, such as a signed network of SNAP or KONECT; a GML, GraphML or
        Pajek graph; an adjacency matrix; or an .npz with an array ``y0, y1, ...`` for each axis of
        a lattice. It may be compressed.
    format : str, optional
        One of edges, matrix, gml, graphml and pajek, where the file does not show it.
    source : str, int or None
        The column (a name, or a number from 1) or the edges' attribute that says who made each
        comparison. By default it is the one named source, rater, annotator, worker or judge, if
        that is not one of the two ends. None reads no sources. An .npz may hold them as
        ``source``.
    weight, roles, delimiter, header, comments
        As for `read`.

    Returns
    -------
    Comparisons

    Raises
    ------
    InputError
        If the file is damaged or too large, or could be read in two ways.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("votes.csv").write_text("i,j,sign,rater\\na,b,same,ann\\nb,c,different,bo")
    >>> read_comparisons("votes.csv")
    Comparisons(items=3, comparisons=2, sources=2)
    """
    options = Options(
        format=format,
        weight=weight,
        source=source,
        roles=roles,
        delimiter=delimiter,
        header=header,
        comments=comments,
    )
    return read_with(path, options)


def read_with(location: Location, options: Options) -> Comparisons:
    with reading(location) as path:
        source = Source(path, options)
        if npz.is_archive(source):
            return _from_arrays(npz.load(source)[1])
        read_edges = comparisons_format(source).read_edges
        assert read_edges is not None
        return _from_edges(read_edges(source))


def _from_edges(edges: EdgeList) -> Comparisons:
    i, j, values, nodes, sources = edges
    if np.isnan(values).all():
        cause = "no row has a value" if len(values) else "the file is empty"
        raise InputError(f"{cause}; expected rows 'i, j, sign'")
    ends = {*i, *j} if nodes else set()
    if alone := [node for node in nodes if node not in ends]:
        # A missing comparison with itself keeps an item that has no other.
        i, j = [*i, *alone], [*j, *alone]
        values = np.append(values, [np.nan] * len(alone))
        if sources is not None:  # any of them will do, and adds no new one
            sources = [*sources] + [next(iter(sources))] * len(alone)
    return Comparisons.from_edges(i, j, values, source=sources)


def _from_arrays(arrays: Arrays) -> Comparisons:
    arrays.discard(["truth"])  # which `write_comparisons` keeps beside planted data
    if "y0" not in arrays and "arr_0" not in arrays and "i" in arrays:
        source = arrays.take_if_there("source")
        data = Comparisons.from_edges(*map(arrays.take, "ijy"), source=source)
    else:
        data = _from_axes(arrays)
    arrays.require_all_used("y0, y1, …, periodic, i, j, y, source")
    return data


def _from_axes(arrays: Arrays) -> Comparisons:
    prefix = "arr_" if "arr_0" in arrays else "y"  # NumPy's names for arrays saved without one
    ys = [arrays.take(f"{prefix}0")]
    ys += [arrays.take(f"{prefix}{axis}") for axis in range(1, ys[0].ndim)]
    with parsed_by("isinglass"):
        periodic = bool(arrays.take_if_there("periodic", False))
        data = Comparisons.from_lattice(ys, periodic=periodic)
        if "side_y" not in arrays:
            return data
        eta, reach = float(arrays.take("side_eta")), int(arrays.take("side_reach"))
        side = SideInformation.stored(data.shape or (), eta, reach, *map(arrays.take, _SIDE_ARRAYS))
    return Comparisons.from_lattice(ys, periodic=periodic, side=side)


def write_comparisons(data: Comparisons, path: Location, *, truth: Array | None = None) -> None:
    """Write comparisons so that `read_comparisons` gives them back.

    Parameters
    ----------
    data : Comparisons
        With their sources, if they have any.
    path : str or Path
        An .npz file for a lattice; a .csv or .tsv file for any data without side information.
    truth : array, optional
        The hidden signs, which an .npz file then keeps under that name.

    Raises
    ------
    InputError
        If the file could not hold the data, or cannot be written.

    Examples
    --------
    >>> write_comparisons(ig.sync.planted((4, 5), 0.1, rng=0)[0], "lattice.npz")
    >>> read_comparisons("lattice.npz")
    Comparisons(shape=(4, 5), comparisons=31)
    """
    target = as_path(path)
    suffix = target.suffix.lower()
    if not isinstance(data, Comparisons):
        raise InputError(f"data is a {type(data).__name__}; it must be Comparisons")
    if suffix == ".npz" and data.shape:
        npz.save(target, "comparisons", _lattice_arrays(data, truth))
        return
    if suffix not in (".csv", ".tsv") or data.side:
        raise InputError(
            f"cannot write {path}: a lattice goes to .npz, "
            "and comparisons without side information to .csv or .tsv"
        )
    if not data.y.any():
        raise InputError(f"cannot write {path}: every comparison is missing")
    cells = label_cells(data.labels, "use text or whole numbers")
    columns = {"i": data.i, "j": data.j, "sign": _with_gaps(data.y)}
    if data.source is not None:
        columns["source"] = _source_cells(data.sources)[data.source]
    write_edges(target, list(columns), cells, [list(columns.values())])


def _source_cells(sources: Labels) -> Array:
    """An empty label, which stands for an unknown source, is an empty cell."""
    named = iter(label_cells([label for label in sources if label != ""], "rename the source"))
    return np.array(["" if label == "" else next(named) for label in sources], object)


def _lattice_arrays(data: Comparisons, truth: Array | None) -> dict[str, object]:
    arrays: dict[str, object] = {"periodic": data.periodic}
    for axis, y in enumerate(data.axes()):
        arrays[f"y{axis}"] = y.astype(np.int8) if (np.abs(y) == 1).all() else _with_gaps(y)
    if truth is not None:
        arrays["truth"] = truth
    if data.side:
        arrays |= dict(zip(_SIDE_ARRAYS, data.side.everything(), strict=True))
        arrays |= {"side_eta": data.side.eta, "side_reach": data.side.reach}
    return arrays


def _with_gaps(y: Array) -> Array:
    return np.where(y == 0, np.nan, y)
