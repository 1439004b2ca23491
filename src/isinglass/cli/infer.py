"""The commands that ask something of one model.

``--help`` lists options in the order of the parameters, so those for reading the model come last.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import Beta, ClusterRun, Run, Tol, executor
from .output import Destination, Plotted, Uai, how, in_units, one_row
from .sources import Source


class _LogZ(Plotted):
    answer_suffix = ".pr"


class _Marginals(Plotted):
    answer_suffix = ".mar"


def sample(
    *,
    beta: Beta = 1.0,
    n_samples: Annotated[int, Option("--n-samples", "-n", help="Draw this many rows.")] = 1000,
    run: ClusterRun,
    destination: Plotted,
    source: Source,
) -> None:
    """Draw samples from the Boltzmann distribution.

    Without -o or --json, they are printed as CSV.
    """
    import isinglass as ig

    from ..formats.samples import sample_rows

    model = run.load(source).model
    with executor(run.scheduler) as pool:
        result = ig.sample(
            model, beta, n_samples=n_samples, executor=pool, **run.keywords("sample")
        )
    states, extra = in_units(model, result.spins)

    rows = partial(sample_rows, model.labels, states)
    fields = result.as_dict() | extra
    summary = f"{result.summary()}, mean energy {result.energies.mean():.6g} {how(result)}"
    destination.save("samples", fields, rows)
    destination.show(fields, summary, rows)
    destination.draw(result, "overlaps")


def logz(
    *,
    beta: Beta = 1.0,
    tol: Tol = 0.05,
    run: ClusterRun,
    destination: _LogZ,
    uai: Uai = False,
    source: Source,
) -> None:
    """Compute the natural log of the partition function Z, with its standard error.

    -o also takes a .PR file, for the UAI competition's format.
    """
    import isinglass as ig

    from ..formats.answers import pr

    model = run.load(source).model
    with executor(run.scheduler) as pool:
        result = ig.log_partition(
            model, beta, tol=tol, executor=pool, **run.keywords("log_partition")
        )
    fields = result.as_dict()
    rows = one_row(fields, "value", "stderr", "beta", "method")
    answer = pr(result.value)
    summary = f"log Z = {result.summary()} {how(result)}"
    destination.save("log Z", fields, rows, lambda: answer)
    destination.show(fields, answer.strip() if uai else summary)
    destination.draw(result, "schedule")


def marginals(
    *,
    beta: Beta = 1.0,
    tol: Tol = 0.01,
    run: ClusterRun,
    destination: _Marginals,
    uai: Uai = False,
    source: Source,
) -> None:
    """Compute each spin's mean, and its probability of being up, or 1.

    -o also takes a .MAR file, for the UAI competition's format.
    """
    import isinglass as ig

    from ..formats.answers import mar

    model, _, one_state = run.load(source)
    with executor(run.scheduler) as pool:
        result = ig.marginals(model, beta, tol=tol, executor=pool, **run.keywords("marginals"))

    def rows() -> Iterable[Iterable[object]]:
        errors = [None] * model.n if result.stderr is None else result.stderr.tolist()
        chances = (1 + result.mean) / 2
        body = zip(model.labels, result.mean.tolist(), errors, chances.tolist(), strict=True)
        return [("label", "mean", "stderr", "probability"), *body]

    fields = result.as_dict()
    destination.save("marginals", fields, rows, lambda: mar(result.mean, one_state))
    if uai:
        destination.show(fields, mar(result.mean, one_state).strip())
    else:
        destination.show(fields, f"{result.summary()} {how(result)}", rows)
    destination.draw(result, "marginals")


def check(
    *,
    beta: Annotated[float | None, Option(help="Require the samples to have this beta.")] = None,
    run: Run,
    destination: Destination,
    source: Source,
    samples: Annotated[
        Path, Argument(help="Read rows of ±1, or of 0 and 1, from this table, .npy or .npz.")
    ],
) -> None:
    """Estimate the effective beta of someone else's samples, and test them against the model.

    Here --delimiter, --header, --comments and --role describe the file of samples.
    """
    import isinglass as ig

    from ..core.results import with_error
    from ..formats.samples import read_samples

    of_model = replace(source, delimiter=None, header=None, comments=None, roles=None)
    model = run.load(of_model).model
    values, labels, counts = read_samples(samples, model, source.for_reading())
    result = ig.check(
        model, values, beta=beta, labels=labels, counts=counts, **run.keywords("check")
    )
    fields = result.as_dict()
    rows = one_row(fields, "beta", "stderr", "consistent", "reason", "verdict")
    verdict = {
        "consistent": "consistent with Boltzmann draws",
        "inconsistent": f"not Boltzmann: {result.reason}",
        "undecided": f"undecided: {result.reason}",
    }[result.verdict]
    destination.save("check", fields, rows)
    destination.show(fields, f"beta = {with_error(result.beta, result.stderr)}; {verdict}")
