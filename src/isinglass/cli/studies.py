"""``isinglass study`` and ``isinglass plot``."""

import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ..core.errors import InputError, NotConverged, TimeLimitReached
from .commands import WRITTEN, add_commands, require_not_an_input
from .options import Scheduler, Workers, executor, listed
from .output import Plotted

if TYPE_CHECKING:
    from ..study import Curves

Sizes = Annotated[str, Option(help="Use lattices with these sides, such as 8,12,16.")]
StoreArgument = Annotated[Path, Argument(help="Read this store of a study.")]
Retry = Annotated[bool, Option("--retry", help="Run the tasks that failed before again.")]


@dataclass(frozen=True, kw_only=True)
class StudyRun:
    """The options of every ready-made study."""

    store: Annotated[
        Path, Option(help="Keep the results in this SQLite file; running again resumes.")
    ]
    instances: Annotated[int, Option(help="Average over this many instances at each point.")] = 400
    seed: Annotated[int, Option(min=0, help="Fix every instance.")] = 0
    workers: Workers = None
    time_limit: Annotated[
        float | None, Option(help="Stop after this many seconds, and show what is stored.")
    ] = None
    scheduler: Scheduler = None
    retry: Retry = False

    def report(self, study: Callable[..., "Curves"], name: str, destination: Plotted) -> None:
        """Run the study, and show its findings, with the crossing under this name."""
        try:
            with executor(self.scheduler) as pool:
                found = study(
                    store=self.store,
                    instances=self.instances,
                    seed=self.seed,
                    workers=self.workers,
                    executor=pool,
                    retry=self.retry,
                    time_limit=self.time_limit,
                    progress=sys.stderr.isatty(),
                )
        except TimeLimitReached as refusal:
            _report(refusal.result, name, destination)
            raise
        _report(found, name, destination)


def _summary(found: "Curves", crossing_name: str) -> str:
    from ..core.results import with_error

    if not found.crossing:
        return f"the curves of {found.quantity} show no crossing in this range, at this precision"
    place = with_error(found.crossing.value, found.crossing.stderr)
    return f"{crossing_name}: {found.axis} = {place}"


def _fields(found: "Curves", crossing_name: str) -> dict[str, object]:
    """All of the findings but their rows, for JSON and .npz."""
    names = crossing_name, "stderr", "statistical", "drift"
    fields: dict[str, object] = dict.fromkeys(names)
    if found.crossing:
        fields.update(zip(names, found.crossing, strict=True))
    fields |= {"nu": found.nu, "axis": found.axis, "quantity": found.quantity}
    fields["failed"] = len(found.study.failures)
    if distributions := found.overlap_distributions:
        fields["overlap_distributions"] = {
            f"{size}_{name}": values
            for size, distribution in distributions.items()
            for name, values in distribution._asdict().items()
        }
    return fields


def _report(found: "Curves", crossing_name: str, destination: Plotted) -> None:
    fields = _fields(found, crossing_name)
    names = list(dict.fromkeys(name for row in found.rows for name in row))
    columns = {name: [row.get(name, math.nan) for row in found.rows] for name in names}

    def rows() -> Iterable[Iterable[object]]:
        return [names, *([row.get(name) for name in names] for row in found.rows)]

    destination.save("curves", {**fields, "rows": columns}, rows)
    destination.show({**fields, "rows": found.rows}, _summary(found, crossing_name), rows)
    destination.draw(found, *_panels(found))
    if failures := found.study.failures:
        point, instance, error = failures[0]
        raise NotConverged(
            f"{len(failures)} tasks failed, so their points have no mean; "
            f"instance {instance} of {point}: {error}"
        )


def _panels(found: "Curves") -> list[str]:
    """The functions of `isinglass.plots` that have something to show."""
    return ["curves", "collapse"] if found.crossing else ["curves"]


def threshold(
    *,
    sizes: Sizes,
    p: Annotated[str, Option(help="Use these noise levels, such as 0.10,0.11,0.12.")],
    dim: Annotated[int, Option(help="Set the lattice's dimension.")] = 2,
    run: StudyRun,
    destination: Plotted,
) -> None:
    """Find the noise past which a lattice cannot be synchronized."""
    from .. import study

    sides, noises = listed(sizes, int, "--sizes"), listed(p, float, "--p")
    run.report(partial(study.threshold, dim, sides, noises), "threshold", destination)


def glass(
    *,
    sizes: Sizes,
    betas: Annotated[
        str | None, Option(help="Use these inverse temperatures, such as 0.6,0.8,1.0.")
    ] = None,
    temperatures: Annotated[
        str | None, Option(help="Or use these temperatures, such as 1.0,1.1,1.2.")
    ] = None,
    dim: Annotated[int, Option(help="Set the lattice's dimension; 0 is the SK model.")] = 3,
    couplings: Annotated[
        str, Option(help="Draw bimodal, gaussian or ferro couplings.")
    ] = "bimodal",
    run: StudyRun,
    destination: Plotted,
) -> None:
    """Measure a spin glass's correlation length and other averages against temperature."""
    from .. import study

    if (betas is None) == (temperatures is None):
        raise InputError("give either --betas or --temperatures")
    spin_glass = partial(
        study.spin_glass,
        dim,
        listed(sizes, int, "--sizes"),
        None if betas is None else listed(betas, float, "--betas"),
        temperatures=listed(temperatures, float, "--temperatures") if temperatures else None,
        couplings=couplings,
    )
    run.report(spin_glass, "crossing", destination)


def export(
    store: StoreArgument,
    output: Annotated[Path, Option("--output", "-o", help="Write this .csv file."), WRITTEN],
) -> None:
    """Write every task of a store, failed ones too, as a row of CSV."""
    from .. import study

    if output.suffix.lower() != ".csv":
        raise InputError(f"cannot export to {output}; give another file, ending in .csv")
    study.load(store).to_csv(output)


def plot(
    store: StoreArgument,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="Draw to this file; the default is the store's name with .png."
        ),
        WRITTEN,
    ] = None,
) -> None:
    """Draw a study's curves from its store and, if they cross, their scaling collapse."""
    from .. import study
    from ..study.findings import is_ready_made

    found = study.load(store)
    if not found.instances:
        raise InputError(f"{store} holds no tasks yet")
    output = output or store.with_name(f"{store.stem}.png")
    require_not_an_input(output, [store])
    if is_ready_made(found):
        curves = study.curves(found)
        Plotted(plot=output).draw(curves, *_panels(curves))
    else:
        Plotted(plot=output).draw(found, "study")
    failed = f"; {len(found.failures)} tasks failed" if found.failures else ""
    print(f"wrote {output}{failed}")


app = Typer(
    help="Average over many instances, in a store that can be resumed.", no_args_is_help=True
)
add_commands(app, threshold, glass, export)
