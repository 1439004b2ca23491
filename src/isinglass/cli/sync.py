"""``isinglass sync``."""

import itertools
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..core.errors import InputError
from . import options as o


def sync(
    file: Annotated[Path, Argument(help="A table of i, j, sign; or a lattice's .npz.")],
    p: Annotated[
        float | None, Option(help="The chance that a comparison is wrong; estimated if not given.")
    ] = None,
    known: Annotated[Path | None, Option(help="A table of label, sign.")] = None,
    prior_log_odds: Annotated[Path | None, Option(help="A table of label, log odds of +1.")] = None,
    method: o.Method = "auto",
    settings: o.Settings = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    time_limit: o.TimeLimit = 300.0,
    device: o.Device = "cpu",
    output: o.Output = None,
    plot: o.Plot = None,
    as_json: o.Json = False,
) -> None:
    """Recover hidden signs from noisy comparisons: label, sign, confidence and component."""
    given = dict(locals())
    from ..formats.comparisons import read_comparisons, read_item_values
    from ..sync import verb
    from .output import Destination, how

    destination = Destination.of(given, file, known, prior_log_odds)
    data = read_comparisons(file)
    if plot and len(data.shape or ()) < 2:
        raise InputError("--plot draws a lattice of two or more dimensions, from an .npz file")
    signs, priors = (path and read_item_values(path, data) for path in (known, prior_log_odds))
    if signs and set(signs.values()) <= {0, 1}:
        signs = {label: 2 * value - 1 for label, value in signs.items()}
    with o.keywords(given, verb.SYNCHRONIZE_METHODS) as keywords:
        result = verb.synchronize(data, p=p, known=signs, prior_log_odds=priors, **keywords)  # type: ignore[arg-type]

    def rows() -> Any:
        sure = (
            [None] * data.n
            if result.confidence is None
            else result.confidence.ravel().round(6).tolist()
        )
        columns = (
            data.labels,
            result.signs.ravel().tolist(),
            sure,
            result.components.ravel().tolist(),
        )
        return itertools.chain(
            [("label", "sign", "confidence", "component")], zip(*columns, strict=True)
        )

    destination.save("signs", result.as_dict(), rows)
    destination.show(result.as_dict(), f"{result.summary()} {how(result)}", rows)
    destination.draw(result, "signs", *["confidence"] * (result.confidence is not None))
