"""The commands that ask something of one model."""

import itertools
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from . import options as o


def _prepared(given: dict[str, Any], answer_suffix: str | None = None) -> tuple[Any, str, Any]:
    """The model, its format and the destination. Also settles ``given["seed"]``."""
    from .output import Destination
    from .sources import load

    given["seed"] = o.chosen_seed(given["seed"])
    inputs = given["source"], given["evidence"], given.get("samples")
    destination = Destination.of(given, *inputs, answer_suffix=answer_suffix)
    return *load(given["source"], given["format"], given["seed"], given["evidence"]), destination


def _states(model: Any, spins: Any) -> tuple[Any, dict[str, Any]]:
    """The spins in the units of the model's file, and a field for them if those are 0 and 1."""
    states = (spins + 1) // 2
    return (states, {"states": states}) if model.units == "binary" else (spins, {})


def sample(
    source: o.Model,
    beta: o.Beta = 1.0,
    n_samples: Annotated[int, Option("--n-samples", "-n", help="How many rows.")] = 1000,
    method: o.Method = "auto",
    settings: o.Settings = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    time_limit: o.TimeLimit = 300.0,
    device: o.Device = "cpu",
    scheduler: o.Scheduler = None,
    format: o.Format = None,
    evidence: o.Evidence = None,
    output: o.Output = None,
    plot: o.Plot = None,
    as_json: o.Json = False,
) -> None:
    """Draw checked samples from the Boltzmann law. Without -o or --json they are printed as CSV."""
    given = dict(locals())
    from ..inference import verbs
    from .output import how

    model, _, destination = _prepared(given)
    with o.keywords(given, verbs.SAMPLE_METHODS) as keywords:
        result = verbs.sample(model, beta, n_samples=n_samples, **keywords)
    states, extra = _states(model, result.spins)
    fields = result.as_dict() | extra
    rows = partial(itertools.chain, [model.labels], states)
    destination.save("samples", fields, rows)
    destination.show(
        fields, f"{result.summary()}, mean energy {result.energies.mean():.6g} {how(result)}", rows
    )
    destination.draw(result, "overlaps")


def logz(
    source: o.Model,
    beta: o.Beta = 1.0,
    tol: o.Tol = 0.05,
    method: o.Method = "auto",
    settings: o.Settings = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    time_limit: o.TimeLimit = 300.0,
    device: o.Device = "cpu",
    scheduler: o.Scheduler = None,
    format: o.Format = None,
    evidence: o.Evidence = None,
    output: o.Output = None,
    plot: o.Plot = None,
    as_json: o.Json = False,
    uai: o.Uai = False,
) -> None:
    """The natural log of Z, with its standard error. -o also takes a .PR file."""
    given = dict(locals())
    from ..formats.uai import pr
    from ..inference import verbs
    from .output import how

    model, _, destination = _prepared(given, ".pr")
    with o.keywords(given, verbs.LOG_PARTITION_METHODS) as keywords:
        result = verbs.log_partition(model, beta, tol=tol, **keywords)
    fields, names = result.as_dict(), ["value", "stderr", "beta", "method"]
    destination.save(
        "log Z", fields, lambda: [names, map(fields.get, names)], lambda: pr(result.value)
    )
    destination.show(
        fields, pr(result.value).strip() if uai else f"log Z = {result.summary()} {how(result)}"
    )
    destination.draw(result, "schedule")


def marginals(
    source: o.Model,
    beta: o.Beta = 1.0,
    tol: o.Tol = 0.01,
    method: o.Method = "auto",
    settings: o.Settings = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    time_limit: o.TimeLimit = 300.0,
    device: o.Device = "cpu",
    scheduler: o.Scheduler = None,
    format: o.Format = None,
    evidence: o.Evidence = None,
    output: o.Output = None,
    plot: o.Plot = None,
    as_json: o.Json = False,
    uai: o.Uai = False,
) -> None:
    """Each spin's mean, and its probability of being up, or 1. -o also takes a .MAR file."""
    given = dict(locals())
    from ..formats.uai import mar
    from ..inference import verbs
    from .output import how

    model, _, destination = _prepared(given, ".mar")
    with o.keywords(given, verbs.MARGINALS_METHODS) as keywords:
        result = verbs.marginals(model, beta, tol=tol, **keywords)

    def rows() -> Any:
        errors = [None] * model.n if result.stderr is None else result.stderr.tolist()
        columns = model.labels, result.mean.tolist(), errors, ((1 + result.mean) / 2).tolist()
        return [("label", "mean", "stderr", "probability"), *zip(*columns, strict=True)]

    fields, summary = result.as_dict(), f"{result.summary()} {how(result)}"
    destination.save("marginals", fields, rows, lambda: mar(result.mean))
    destination.show(fields, mar(result.mean).strip() if uai else summary, None if uai else rows)
    destination.draw(result, "marginals")


def minimize(
    source: o.Model,
    target: Annotated[float | None, Option(help="Stop at this energy or below.")] = None,
    method: o.Method = "auto",
    settings: o.Settings = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    time_limit: o.TimeLimit = 10.0,
    device: o.Device = "cpu",
    format: o.Format = None,
    evidence: o.Evidence = None,
    output: o.Output = None,
    as_json: o.Json = False,
) -> None:
    """The lowest state found in the time limit, and for a max-cut file its cut."""
    given = dict(locals())
    from ..formats.maxcut import cut
    from ..inference import minimize as verb
    from .output import how

    model, name, destination = _prepared(given)
    with o.keywords(given, verb.MINIMIZE_METHODS) as keywords:
        result = verb.minimize(model, target=target, **keywords)
    state, extra = _states(model, result.spins)
    extra |= {"cut": cut(model, result.energy)} if name == "maxcut" else {}
    fields = result.as_dict() | extra
    destination.save("minimum", fields, lambda: [model.labels, state])
    lines = [
        f"energy {result.energy:.12g}, {'optimal' if result.optimal else 'not proven optimal'} "
        f"{how(result)}"
    ]
    lines += [f"cut {extra['cut']:.12g}"] if "cut" in extra else []
    lines += [] if output else ["state " + " ".join(map(str, state.tolist()))]
    destination.show(fields, "\n".join(lines))


def check(
    source: o.Model,
    samples: Annotated[Path, Argument(help="Rows of ±1, or of 0 and 1: .csv, .npy or .npz.")],
    beta: Annotated[float | None, Option(help="The beta that they should have.")] = None,
    method: o.Method = "auto",
    settings: o.Settings = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    time_limit: o.TimeLimit = 300.0,
    device: o.Device = "cpu",
    format: o.Format = None,
    evidence: o.Evidence = None,
    output: o.Output = None,
    as_json: o.Json = False,
) -> None:
    """The effective beta of someone else's samples, and whether they look Boltzmann."""
    given = dict(locals())
    from ..core.results import with_error
    from ..formats.samples import read_samples
    from ..inference import check as verb

    model, _, destination = _prepared(given)
    values, labels, counts = read_samples(samples, model)
    with o.keywords(given, verb.CHECKED) as keywords:
        result = verb.check(model, values, beta=beta, labels=labels, counts=counts, **keywords)
    fields, names = result.as_dict(), ["beta", "stderr", "consistent", "reason"]
    destination.save("check", fields, lambda: [names, map(fields.get, names)])
    verdict = (
        "consistent with Boltzmann draws"
        if result.consistent
        else f"not Boltzmann: {result.reason}"
    )
    destination.show(fields, f"beta = {with_error(result.beta, result.stderr)}; {verdict}")
