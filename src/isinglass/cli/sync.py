"""``isinglass sync``."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import InputError
from .options import Run, name_or_none
from .output import DECIMALS, Plotted, how
from .sources import Format, TableOptions


def sync(
    *,
    file: Annotated[
        Path, Argument(help="Read a table of i, j and sign, a signed graph, or a lattice's .npz.")
    ],
    p: Annotated[
        float | None,
        Option(help="Set the chance that a comparison is wrong; by default it is estimated."),
    ] = None,
    noise: Annotated[
        str,
        Option(
            metavar="auto|symmetric",
            help="Allow unequal error rates and groups if the data show them, or rule them out.",
        ),
    ] = "auto",
    source: Annotated[
        str,
        Option(
            metavar="NAME",
            help="Take who made each comparison from this column or attribute; none ignores it.",
        ),
    ] = "auto",
    known: Annotated[
        Path | None, Option(help="Read known signs from this table of label and sign.")
    ] = None,
    prior_log_odds: Annotated[
        Path | None, Option(help="Read priors from this table of label and log odds of +1.")
    ] = None,
    format: Format = None,
    table: TableOptions,
    run: Run,
    destination: Plotted,
) -> None:
    """Recover hidden signs from noisy comparisons.

    The result is a table of label, sign, confidence and connected component. Each source's
    error rate is in the result as JSON. The options for tables describe FILE.
    """
    import isinglass as ig

    from ..formats.comparisons import read_with
    from ..formats.items import read_item_values

    data = read_with(file, replace(table.for_reading(format), source=name_or_none(source)))
    if destination.plot and len(data.shape or ()) < 2:
        raise InputError("--plot draws a lattice of two or more dimensions, from an .npz file")
    signs = read_item_values(known, data) if known else None
    priors = read_item_values(prior_log_odds, data) if prior_log_odds else None
    if signs and set(signs.values()) <= {0, 1}:
        signs = {label: 2 * value - 1 for label, value in signs.items()}
    keywords = run.keywords("synchronize")
    result = ig.synchronize(data, p=p, noise=noise, known=signs, prior_log_odds=priors, **keywords)  # type: ignore[arg-type]

    def rows() -> Iterable[Iterable[object]]:
        confidence = [None] * data.n
        if result.confidence is not None:
            confidence = result.confidence.ravel().round(DECIMALS).tolist()
        signs, components = result.signs.ravel().tolist(), result.components.ravel().tolist()
        body = zip(data.labels, signs, confidence, components, strict=True)
        return itertools.chain([("label", "sign", "confidence", "component")], body)

    fields = result.as_dict()
    destination.save("signs", fields, rows)
    destination.show(fields, f"{result.summary()} {how(result)}", rows)
    panels = ["signs"] if result.confidence is None else ["signs", "confidence"]
    destination.draw(result, *panels)
