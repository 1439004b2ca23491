"""Reading and writing models, with one module for each format.

Every row and every array of a file is used, or the file is refused with the option that settles
it. Nothing that changes a sign, a scale or a vartype is guessed.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np

from ..core.errors import InputError
from ..core.model import Ising, Units, checked_model
from .base import Problem
from .files import Location, as_path, reading
from .source import AUTO, Options, Source

# The formats themselves are imported on first use, since studies and plots need only `files`.


def read(
    path: Location,
    format: str | None = None,
    *,
    vartype: Units | None = None,
    problem: int | None = None,
    evidence: Location | None = None,
    weight: str | int | None = AUTO,
    both_ways: Literal["once", "add"] | None = None,
    roles: Mapping[str, str] | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    comments: str | None = None,
) -> Ising:
    """Read a model. Most files need no option, and an error names the one that a file does need.

    Parameters
    ----------
    path : str or Path
        The file, which may be compressed by gzip, bzip2 or xz.
    format : str, optional
        One of npz, uai, lg, maxcut, dimacs, qubo, biqmac, mqlib, orlib, qplib, qubist, coo, bqm,
        dimod-json, bqpjson, edges, matrix, gml, graphml and pajek. By default the extension
        decides, or else the content.
    vartype : {"spin", "binary"}, optional
        Whether the variables are ±1, or 0 and 1, where the file does not say. A binary matrix is
        the Q of a QUBO.
    problem : int, optional
        Which problem of an OR-Library file to read, counted from 1.
    evidence : str or Path, optional
        A UAI evidence file, whose variables are fixed.
    weight : str, int or None
        The column, by name or by number from 1, or the graph's attribute, that holds the values.
        None gives every edge the value 1.
    both_ways : {"once", "add"}, optional
        Whether the entries (i, j) and (j, i) are one coupling, listed twice, or add up.
    roles : mapping, optional
        For an .npz or .mat file, ``{name: role}``, where a role is such as "J", "h" or "ignore".
    delimiter : str, optional
        The character between a table's cells; " " stands for any run of blanks.
    header : bool, optional
        Whether a table's first row names its columns.
    comments : str, optional
        The characters that begin a comment in a table even if no blank follows; "" for none.

    Returns
    -------
    Ising
        Its energy is the file's objective, or minus that if the file's is to be maximised.

    Raises
    ------
    InputError
        If the file is damaged or too large, or could mean two different models.

    Examples
    --------
    >>> with open("edges.csv", "w") as file:
    ...     print("i,j,coupling", "a,b,1.5", "b,c,-1", sep="\\n", file=file)
    >>> ig.read("edges.csv")
    Ising(spins=3, couplings=2, fields=0)
    """
    options = Options(
        format=format,
        vartype=vartype,
        problem=problem,
        evidence=evidence,
        weight=weight,
        both_ways=both_ways,
        roles=roles,
        delimiter=delimiter,
        header=header,
        comments=comments,
    )
    return read_problem(path, options).model


def read_problem(location: Location, options: Options) -> Problem:
    """As `read`, with what else the file says of its model."""
    from .evidence import with_evidence
    from .registry import model_format

    # A sum that overflows needs no warning, since the model then refuses it.
    with reading(location) as path, np.errstate(over="ignore", invalid="ignore"):
        source = Source(path, options)
        format = model_format(source)
        found = format.read(source)
        if options.vartype not in (None, found.model.units):
            raise InputError(
                f"vartype is {options.vartype!r}, but this {format.name} file is read as "
                f"{found.model.units}; leave vartype out, or give another format"
            )
    return found._replace(model=with_evidence(found.model, options.evidence))


def write(
    model: Ising, path: Location, format: str | None = None, *, relabel: bool = False
) -> None:
    """Write a model whole, or refuse if the format would lose part of it.

    Parameters
    ----------
    model : Ising
        The model to write.
    path : str or Path
        The file. One that exists is replaced only once the new one is complete.
    format : str, optional
        One of npz, uai, lg, maxcut, qubo, coo, bqm, edges and matrix. By default the extension
        decides. Only npz holds every model.
    relabel : bool
        Drop the labels, and number the spins in the order of their columns.

    Raises
    ------
    InputError
        If the format cannot hold the model, or the file cannot be written.

    Examples
    --------
    >>> ig.write(ig.Ising([[0, 1], [1, 0]], labels="ab"), "pair.npz")
    >>> ig.read("pair.npz").labels
    ('a', 'b')
    """
    from .registry import format_to_write

    model, target = checked_model(model), as_path(path)
    writer = format_to_write(target, format).write
    assert writer is not None
    writer(model.replace(labels=None) if relabel else model, target)
