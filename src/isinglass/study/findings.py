"""From the store of a ready-made study to its averages, their errors and their crossing.

Ratios such as Binder's and the correlation length are taken of the means over instances. Every
error is the spread over bootstrap copies of the instances.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from ..inference import overlaps
from .crossing import Crossing, find
from .physics import n_spins
from .records import Columns, Row, Study, n_instances, resampled_means
from .tasks import Point

_RESAMPLES = 300  # leaves an error bar uncertain by 4%
_ROUNDED_POWER = 1e-26  # what rounding alone leaves in a wave, if all states are alike
_NOT_IN_ROWS = "overlap_histogram", "sweeps"


class OverlapDistribution(NamedTuple):
    """P(q) of one size, averaged over instances."""

    edges: Array
    probabilities: Array
    """``[place on the axis, bin]``: the chance that q lies between two edges."""
    stderr: Array


@dataclass(frozen=True)
class Curves:
    """A ready-made study's findings: ``quantity`` against ``axis``, a curve for each size.

    Attributes
    ----------
    study
        The results of the single instances.
    axis, quantity
        The names, in ``rows``, of the two coordinates. The axis is "p", "beta" or "temperature".
    rows
        An entry for each size and place on the axis, with each average and its ``_stderr``.
    crossing
        In the unit of ``axis``. None if tasks failed, or unless the larger sizes lie above the
        smaller at one place and below them at another, each by two standard errors.
    nu
        With a crossing, the exponent for which the curves collapse best. It is only a guide, since
        small sizes shift it far more than they shift the crossing.
    collapsed
        With a crossing, an entry for each of ``rows``: its "size", the variable "scaled", which is
        ``(x - x_c) size^(1/nu)`` for x = p or beta, and the quantity and its error, less any
        correction to scaling that was fitted.
    overlap_distributions
        For each size of a spin glass, P(q) as ``(edges, probabilities, stderr)``. The last two have
        a row for each of that size's ``rows``, and a column for each bin.

    Examples
    --------
    >>> import tempfile
    >>> from isinglass.study import spin_glass
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     options = {"instances": 8, "store": f"{folder}/a.db", "seed": 1, "workers": 1}
    ...     found = spin_glass(2, [4], [0.5], **options)
    >>> found.axis, found.quantity, found.crossing
    ('beta', 'xi_over_size', None)
    """

    study: Study
    axis: str
    quantity: str
    rows: list[Row]
    crossing: Crossing | None
    nu: float | None = None
    collapsed: list[Row] = field(default_factory=list)
    overlap_distributions: dict[int, OverlapDistribution] = field(default_factory=dict)


def curves(study: Study, *, by_temperature: bool | None = None) -> Curves:
    """The findings of a ready-made study, with errors from a bootstrap over instances.

    Parameters
    ----------
    study
        What `load` gives for a store of `threshold` or `spin_glass`.
    by_temperature
        Whether a spin glass's axis is the temperature, or beta. By default it is the one that the
        study was begun with.

    Returns
    -------
    Curves

    Raises
    ------
    InputError
        If the store is that of another kind of study.

    Examples
    --------
    >>> import tempfile
    >>> from isinglass.study import load, spin_glass
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     options = {"instances": 8, "store": f"{folder}/a.db", "seed": 1, "workers": 1}
    ...     _ = spin_glass(2, [4], [0.5], **options)
    ...     curves(load(f"{folder}/a.db"), by_temperature=True).rows[0]["temperature"]
    2.0
    """
    settings = study.settings
    if not is_ready_made(study):
        raise InputError(f"{study.path} is not the store of a ready-made study")
    dim, betas = settings["dim"], settings.get("betas")
    if by_temperature is None:
        by_temperature = settings.get("axis") == "temperature"
    rows: list[Row] = []
    copies: list[Columns] = []
    distributions = {}
    for point in sorted(study.points, key=lambda point: (point["size"], point.get("p"))):
        values, failed = study.values(point, skip_failed=True), study.failed(point)
        counts = {"instances": n_instances(values) + failed, "failed": failed}
        averages = {}
        if not failed and counts["instances"] > 1:
            averages = _bootstrapped_averages(values, point, dim if betas else None)
            if "overlap_histogram" in values:
                n = n_spins(dim, point["size"])
                distributions[point["size"]] = _distribution(values["overlap_histogram"], n)
        for k, place in enumerate(_places(point, betas, by_temperature)):
            copies.append({name: average[:, k] for name, average in averages.items()})
            rows.append({"size": point["size"]} | place | counts | _with_errors(copies[-1]))
    thermal_axis = "temperature" if by_temperature else "beta"
    axis = thermal_axis if betas else "p"
    quantity = _quantity(study, copies)
    for row in rows:
        row.setdefault(quantity, np.nan)
        row.setdefault(f"{quantity}_stderr", np.nan)
    found = Curves(study, axis, quantity, rows, None, overlap_distributions=distributions)
    return _with_crossing(found, copies)


def is_ready_made(study: Study) -> bool:
    return study.settings.get("study") in ("threshold", "glass")


def _places(point: Point, betas: list[float] | None, by_temperature: bool) -> list[Row]:
    """A point's places on the axis."""
    if not betas:
        return [{"p": point["p"]}]
    if not by_temperature:
        return [{"beta": beta} for beta in betas]
    # Twelve digits give back the temperature that was typed.
    inverses = [float(f"{1 / beta:.12g}") if beta else np.inf for beta in betas]
    return [{"temperature": t, "beta": beta} for t, beta in zip(inverses, betas, strict=True)]


def _with_errors(copies: Columns) -> Row:
    row = {}
    for name, values in copies.items():
        row[name] = float(values[0])
        is_finite = np.isfinite(values).all()  # a frozen ferromagnet's correlation length is not
        row[f"{name}_stderr"] = float(values[1:].std(ddof=1)) if is_finite else np.inf
    return row


def _quantity(study: Study, copies: list[Columns]) -> str:
    """The correlation length crosses more clearly than the Binder ratio, where it is known."""
    if study.settings["study"] == "threshold":
        return "wall" if study.settings["dim"] == 2 else "binder"
    return "xi_over_size" if any("xi_over_size" in each for each in copies) else "binder"


def _bootstrapped_averages(values: Columns, point: Point, glass_dim: int | None) -> Columns:
    """Each average as ``[copy, place on the axis]``; copy 0 is that of the data themselves."""
    # Each point has its own seed, so that the points' bootstrap errors are independent.
    rng = np.random.default_rng([point["size"], int(1e9 * point.get("p", 0))])
    kept = {name: column for name, column in values.items() if name not in _NOT_IN_ROWS}
    copies = list(resampled_means(kept, _RESAMPLES, rng))
    means = {name: np.array([np.ravel(copy[name]) for copy in copies]) for name in kept}
    size = point["size"]
    if "overlap2" in means:
        means["binder"] = overlaps.binder_ratio(means["overlap2"], means["overlap4"])
    if glass_dim is not None:
        means["glass_susceptibility"] = n_spins(glass_dim, size) * means["overlap2"]
    if "wave_power" in means:
        power = means.pop("wave_power")
        power = power * (power > _ROUNDED_POWER)
        with np.errstate(divide="ignore"):
            ratio = means["overlap2"] / power
        means["xi_over_size"] = overlaps.correlation_length(ratio, size) / size
    return means


def _distribution(histograms: Array, n: int) -> OverlapDistribution:
    """The stored shares are rounded, so each row is made to add up to 1 again."""
    mean = histograms.mean(axis=0)
    stderr = histograms.std(axis=0, ddof=1) / np.sqrt(len(histograms))
    return OverlapDistribution(overlaps.bin_edges(n), mean / mean.sum(axis=1)[:, None], stderr)


def _with_crossing(found: Curves, copies: list[Columns]) -> Curves:
    """The fit is always made in beta, so that the choice of axis cannot change it."""
    quantity, rows = found.quantity, found.rows
    if not rows or not all(quantity in each for each in copies):
        return found
    # The correlation length grows without bound on the cold side, as no polynomial can.
    is_unbounded = quantity == "xi_over_size"
    values = np.array([each[quantity] for each in copies]).T
    if is_unbounded:
        values = np.arctan(values)
    sizes = np.array([row["size"] for row in rows], float)
    x = np.array([row["p" if found.axis == "p" else "beta"] for row in rows], float)
    if (scaling := find(sizes, x, values)) is None:
        return found
    crossing, nu, corrections = scaling
    scaled = (x - crossing.value) * sizes ** (1 / nu)
    corrected = values[0] - [corrections[size] for size in sizes]
    if is_unbounded:
        corrected = np.tan(corrected)
    collapsed = [
        {name: row[name] for name in ("size", f"{quantity}_stderr")}
        | {"scaled": place, quantity: value}
        for row, place, value in zip(rows, scaled.tolist(), corrected.tolist(), strict=True)
    ]
    if found.axis == "temperature":
        beta, *errors = crossing
        crossing = Crossing(1 / beta, *(error / beta**2 for error in errors))
    return replace(found, crossing=crossing, nu=nu, collapsed=collapsed)
