"""``isinglass fit``."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ..core.errors import InputError
from .commands import WRITTEN
from .options import Device, MethodName, Seed, TimeLimit, Workers, chosen_seed
from .output import DECIMALS, Destination, Json, Plot, how, require_picture
from .sources import Comments, Delimiter, Header

if TYPE_CHECKING:
    from ..core.model import Ising


def fit(
    *,
    table: Annotated[
        Path, Argument(help="Read this table of ±1, 0/1 or yes/no, with a row for each case.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write the model to this file, such as an .npz or .csv."),
        WRITTEN,
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave this column out; may be repeated.")
    ] = None,
    method: MethodName = "auto",
    penalty: Annotated[
        str, Option(metavar="auto|NUMBER", help="Choose the edges by this penalty; 0 keeps all.")
    ] = "auto",
    graph: Annotated[
        Path | None, Option(help="Fit only the edges of this list of pairs, graph or model.")
    ] = None,
    hidden: Annotated[
        int, Option(help="Train a restricted Boltzmann machine with this many hidden units.")
    ] = 0,
    delimiter: Delimiter = None,
    header: Header = None,
    comments: Comments = None,
    seed: Seed = None,
    workers: Workers = None,
    time_limit: TimeLimit = 300.0,
    device: Device = "cpu",
    as_json: Json = False,
    plot: Plot = None,
) -> None:
    """Fit a model to a table of binary data.

    Prints each edge with its coupling and standard error, the strongest first. An empty cell, NA
    or ? is a missing value.
    """
    import isinglass as ig

    from ..formats.files import require_writable
    from ..formats.registry import format_to_write

    require_picture(plot)
    if output:
        format_to_write(require_writable(output), None)
    data = ig.read_data(
        table, drop=drop or (), delimiter=delimiter, header=header, comments=comments
    )
    result = ig.fit(
        data,
        method=method,
        penalty=_penalty(penalty),
        graph=_graph(graph) if graph else None,
        hidden=hidden,
        rng=chosen_seed(seed),
        workers=workers,
        time_limit=time_limit,
        device=device,
        progress=sys.stderr.isatty(),
    )
    model, edges = result.model, result.edges()
    if output:
        ig.write(model, output)
    fields = result.as_dict() | {"labels": model.labels, "h": model.h, "edges": edges}
    del fields["model"], fields["stderr"]  # the edges say the same, without all the zeros
    names = "i", "j", "coupling", "stderr"
    rows = [(i, j, _rounded(coupling), _rounded(error)) for i, j, coupling, error in edges]
    summary = f"{result.summary()} {how(result)}"
    Destination(as_json=as_json).show(fields, summary, lambda: [names, *rows])
    if plot:
        ig.plots.save(plot, partial(ig.plots.couplings, result))


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, DECIMALS)


def _penalty(text: str) -> float | Literal["auto"]:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise InputError(f"--penalty is {text!r}; give auto or a number") from None


def _graph(path: Path) -> "Ising":
    """A list of pairs has no column of values, which a model's file otherwise needs."""
    import isinglass as ig

    try:
        return ig.read(path)
    except InputError as refusal:
        try:
            return ig.read(path, "edges", weight=None)
        except InputError:
            raise refusal from None
