"""Two ready-made studies: the synchronization threshold, and a spin glass against temperature."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import models
from ..core.arguments import Array, beta_array, count, real_array, require_size
from ..core.errors import InputError
from . import crossing, physics
from .coordinator import run
from .records import Study, resampled_means

_RESAMPLES = 300


@dataclass(frozen=True)
class Curves:
    """A ready-made study's findings: ``quantity`` against ``axis``, a curve for each size.

    ``rows`` has an entry for each size and place on the axis. ``crossing`` is None if the curves
    do not cross in that range, or if tasks failed.
    """

    study: Study
    axis: str
    quantity: str
    rows: list[dict[str, Any]]
    crossing: crossing.Crossing | None


def _sizes(sizes: Sequence[int], dim: int) -> list[int]:
    checked = sorted({count(size, "a size", least=3) for size in sizes})
    require_size(max(checked, default=0) ** max(dim, 1), 0, "the largest size")
    return checked


def threshold(dim: int, sizes: Sequence[int], p: Sequence[float], **options: Any) -> Curves:
    """The noise past which no method can synchronize a lattice. ``options`` are those of `run`.

    It is where curves of a quantity of the true posterior cross: in 2D the exact free energy of a
    domain wall, and above that the Binder ratio of the overlap.
    """
    dim, noises = count(dim, "dim", least=2), np.unique(real_array(p, "p")).tolist()
    if not all(0 < noise < 0.5 for noise in noises):
        raise InputError(f"p is {noises}; each must lie between 0 and 0.5")
    function = physics.domain_wall if dim == 2 else partial(physics.overlap_moments, dim)
    grid = {"size": _sizes(sizes, dim), "p": noises}
    return curves(run(function, grid, settings={"study": "threshold", "dim": dim}, **options))


def spin_glass(
    dim: int,
    sizes: Sequence[int],
    betas: Sequence[float],
    *,
    couplings: str = "bimodal",
    **options: Any,
) -> Curves:
    """Energy, heat capacity and the overlap's Binder ratio, averaged over instances.

    The lattices are periodic; ``dim`` 0 means the SK model with ``sizes`` spins. One task takes an
    instance through all ``betas``. ``options`` are those of `run`.
    """
    dim = count(dim, "dim", least=0)
    values = np.unique(beta_array(betas, "betas")).tolist()
    models.lattice(2, couplings=couplings)  # so that a wrong name fails once, and not in every task
    settings = {"study": "glass", "dim": dim, "couplings": couplings, "betas": values}
    function = partial(physics.glass, dim, couplings, values)
    return curves(run(function, {"size": _sizes(sizes, dim)}, settings=settings, **options))


def _derived(means: dict[str, Any]) -> dict[str, Any]:
    if "overlap2" not in means:
        return means
    return means | {"binder": (3 - means["overlap4"] / means["overlap2"] ** 2) / 2}


def curves(study: Study) -> Curves:
    """The findings in a store of either study, with errors from a bootstrap over instances."""
    kind, betas = study.settings.get("study"), study.settings.get("betas")
    if kind not in ("threshold", "glass"):
        raise InputError(f"{study.path} is not the store of a ready-made study")
    axis = "beta" if kind == "glass" else "p"
    quantity = "wall" if kind == "threshold" and study.settings["dim"] == 2 else "binder"
    rows: list[dict[str, Any]] = []
    copies: list[Array] = []
    for point in sorted(study.points, key=lambda point: (point["size"], point.get("p"))):
        values, failed = study.values(point, skip_failed=True), study.failed(point)
        counts = {"instances": len(next(iter(values.values()), ())) + failed, "failed": failed}
        found = {quantity: np.full((_RESAMPLES + 1, len(betas or [0])), np.nan)}
        if not failed and counts["instances"] > 1:
            rng = np.random.default_rng([point["size"], int(1e9 * point.get("p", 0))])
            means = [_derived(each) for each in resampled_means(values, _RESAMPLES, rng)]
            found = {
                name: np.array([each[name] for each in means]).reshape(len(means), -1)
                for name in means[0]
            }
        for k, place in enumerate(betas or [point["p"]]):
            row = {"size": point["size"], axis: place} | counts
            for name, column in found.items():
                row |= {
                    name: float(column[0, k]),
                    f"{name}_stderr": float(column[1:, k].std(ddof=1)),
                }
            rows.append(row)
            copies.append(found[quantity][:, k])
    sizes, places = (np.array([row[name] for row in rows], float) for name in ("size", axis))
    return Curves(study, axis, quantity, rows, crossing.find(sizes, places, np.array(copies).T))
