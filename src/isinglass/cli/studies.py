"""``isinglass study`` and ``isinglass plot``."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from ..core.errors import InputError, NotConverged
from . import options as o

app = Typer(
    help="Averages over many instances, kept in a store and resumable.", no_args_is_help=True
)

Sizes = Annotated[str, Option(help="Sides of the lattice, such as 8,12,16.")]
Instances = Annotated[int, Option(help="How many for each point.")]
Store = Annotated[Path, Option(help="The SQLite file; running again resumes.")]
StudySeed = Annotated[int, Option(min=0, help="Fixes every instance.")]
Retry = Annotated[bool, Option("--retry", help="Run the tasks that failed before again.")]


def _run(study: Callable[..., Any], given: dict[str, Any], crossing_name: str) -> None:
    from ..core.results import with_error
    from .output import Destination

    destination = Destination.of(given, given["store"])
    options = {name: given[name] for name in ("instances", "store", "seed", "workers", "retry")}
    with o.executor(given["scheduler"]) as pool:
        found = study(**options, executor=pool, progress=sys.stderr.isatty())
    failures, crossing = found.study.failures, found.crossing
    fit = dict(
        zip([crossing_name, "stderr", "statistical", "drift"], crossing or [None] * 4, strict=True)
    )
    fields = fit | {"quantity": found.quantity, "failed": len(failures), "rows": found.rows}
    names = list(dict.fromkeys(name for row in found.rows for name in row))

    def rows() -> Any:
        return [names, *([row.get(name) for name in names] for row in found.rows)]

    columns = {name: [row.get(name, float("nan")) for row in found.rows] for name in names}
    destination.save("curves", fields | {"rows": columns}, rows)
    summary = (
        f"{crossing_name}: {with_error(*crossing[:2])}"
        if crossing
        else "the curves show no crossing"
    )
    destination.show(fields, summary, rows)
    destination.draw(found, "curves")
    if failures:
        point, instance, error = failures[0]
        raise NotConverged(
            f"{len(failures)} tasks failed, so their points have no mean; "
            f"instance {instance} of {point}: {error}"
        )


@app.command()
def threshold(
    sizes: Sizes,
    p: Annotated[str, Option(help="Noise levels, such as 0.10,0.11,0.12.")],
    store: Store,
    dim: Annotated[int, Option(help="The lattice's dimension.")] = 2,
    instances: Instances = 400,
    seed: StudySeed = 0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    retry: Retry = False,
    output: o.Output = None,
    plot: o.Plot = None,
    as_json: o.Json = False,
) -> None:
    """The noise past which a lattice cannot be synchronized."""
    given = dict(locals())
    from .. import study

    _run(
        partial(study.threshold, dim, o.listed(sizes, int, "--sizes"), o.listed(p, float, "--p")),
        given,
        "threshold",
    )


@app.command()
def glass(
    sizes: Sizes,
    betas: Annotated[str, Option(help="Inverse temperatures, such as 0.6,0.8,1.0.")],
    store: Store,
    dim: Annotated[int, Option(help="The lattice's dimension; 0 for the SK model.")] = 3,
    couplings: Annotated[str, Option(help="bimodal, gaussian or ferro.")] = "bimodal",
    instances: Instances = 400,
    seed: StudySeed = 0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    retry: Retry = False,
    output: o.Output = None,
    plot: o.Plot = None,
    as_json: o.Json = False,
) -> None:
    """A spin glass's energy, heat capacity and Binder ratio against temperature."""
    given = dict(locals())
    from .. import study

    arguments = dim, o.listed(sizes, int, "--sizes"), o.listed(betas, float, "--betas")
    _run(partial(study.spin_glass, *arguments, couplings=couplings), given, "crossing")


@app.command()
def export(
    store: Annotated[Path, Argument(help="A study's store.")],
    output: Annotated[Path, Option("--output", "-o", help="The .csv file to write.")],
) -> None:
    """Write every task of a store, failed ones too, as a row of CSV."""
    from .. import study

    if output.suffix.lower() != ".csv" or output.resolve() == store.resolve():
        raise InputError(f"cannot export to {output}; give another file, ending in .csv")
    study.load(store).to_csv(output)


def plot(
    store: Annotated[Path, Argument(help="A study's store.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The picture; the store's name with .png by default."),
    ] = None,
) -> None:
    """Draw a study's curves from its store."""
    from .. import plots, study

    found, output = study.load(store), output or store.with_name(f"{store.stem}.png")
    if not found.instances or output.resolve() == store.resolve():
        raise InputError(
            f"{store} holds no tasks yet"
            if not found.instances
            else "give the picture another name with -o"
        )
    ready = found.settings.get("study") in ("threshold", "glass")
    plots.save(
        output, partial(plots.curves, study.curves(found)) if ready else partial(plots.study, found)
    )
    print(f"wrote {output}" + f"; {len(found.failures)} tasks failed" * bool(found.failures))
