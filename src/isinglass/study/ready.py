"""Two ready-made studies: the synchronization threshold, and a spin glass against temperature.

Both find a transition where the curves of different sizes cross. `physics` measures the instances,
`run` hands them out, and `curves` turns the stored values into averages with bootstrap errors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NotRequired, TypedDict, Unpack

import numpy as np

from ..core.arguments import beta_array, count, real_array, require_size
from ..core.errors import InputError, TimeLimitReached
from ..core.executors import ExecutorLike
from ..core.progress import Progress
from ..formats.files import Location
from . import physics
from .coordinator import run
from .findings import Curves, curves
from .store import opened
from .tasks import Finish, Function, Grid, Point, Settings, SideBySide

_SMALLEST_SIZE = 3  # a periodic lattice of side 2 would have each edge twice


class Options(TypedDict):
    """The keywords of `run` that a ready-made study passes on."""

    instances: int
    store: Location
    seed: int
    executor: NotRequired[ExecutorLike | None]
    workers: NotRequired[int | None]
    retry: NotRequired[bool]
    time_limit: NotRequired[float | None]
    progress: NotRequired[Progress]


def threshold(
    dim: int, sizes: Sequence[int], p: Sequence[float], **options: Unpack[Options]
) -> Curves:
    """The noise past which no method can synchronize a lattice.

    It is where curves of a quantity of the true posterior cross: in 2D the exact free energy of a
    domain wall, and above that the Binder ratio of the overlap.

    Parameters
    ----------
    dim, sizes
        The lattice's dimension, and the lengths of its side.
    p
        Chances that a comparison is wrong, on both sides of the threshold.
    **options
        Those of `run`; ``instances``, ``store`` and ``seed`` are required.

    Returns
    -------
    Curves
        Its ``crossing`` is the threshold.

    Raises
    ------
    InputError
        If an argument is out of range, or the store is that of another study.
    NotConverged
        If ``time_limit`` passed. Its ``result`` has the curves of the instances stored so far.

    Examples
    --------
    >>> options = {"instances": 5, "store": "plane.db", "seed": 1, "workers": 1}
    >>> threshold(2, [4], [0.1], **options).quantity
    'wall'
    """
    dim, noises = count(dim, "dim", least=2), np.unique(real_array(p, "p")).tolist()
    if not all(0 < noise < 0.5 for noise in noises):
        raise InputError(f"p is {noises}; each must lie between 0 and 0.5")
    function = physics.domain_wall if dim == 2 else physics.overlap_moments(dim)
    grid = {"size": _checked_sizes(sizes, dim), "p": noises}
    return _run(function, grid, {"study": "threshold", "dim": dim}, options)


def spin_glass(
    dim: int,
    sizes: Sequence[int],
    betas: Sequence[float] | None = None,
    *,
    temperatures: Sequence[float] | None = None,
    couplings: str = "bimodal",
    **options: Unpack[Options],
) -> Curves:
    """A spin glass's thermal averages against temperature, averaged over instances.

    Each instance runs until it is seen to be in equilibrium, and is measured only then.

    Parameters
    ----------
    dim, sizes
        The dimension and the sides of periodic lattices; ``dim`` 0 means the SK model with
        ``sizes`` spins.
    betas, temperatures
        Give one of the two. One task takes an instance through all of them.
    couplings
        As for `models.lattice`.
    **options
        Those of `run`; ``instances``, ``store`` and ``seed`` are required.

    Returns
    -------
    Curves
        Its rows have "energy" and "heat_capacity" per spin, "overlap2", "overlap4", "binder",
        "glass_susceptibility", "link_overlap" and, on a lattice, "xi_over_size". Its ``crossing``
        is that of the last, or else of the Binder ratio. It estimates the critical beta or, if
        ``temperatures`` were given, the critical temperature.

    Raises
    ------
    InputError
        If an argument is out of range, or the store is that of another study.
    NotConverged
        If ``time_limit`` passed. Its ``result`` has the curves of the instances stored so far.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     options = {"instances": 50, "store": f"{folder}/a.db", "seed": 1, "workers": 1}
    ...     found = spin_glass(3, [4], temperatures=[1.0], **options)
    >>> round(found.rows[0]["energy"], 1)
    -1.7
    """
    dim, values = count(dim, "dim", least=0), _checked_betas(betas, temperatures)
    function = physics.glass(dim, couplings, values)
    settings = {"study": "glass", "dim": dim, "couplings": couplings, "betas": values}
    if temperatures is not None:
        settings["axis"] = "temperature"
    return _run(function, {"size": _checked_sizes(sizes, dim)}, settings, options)


def _checked_betas(
    betas: Sequence[float] | None, temperatures: Sequence[float] | None
) -> list[float]:
    if betas is not None and temperatures is None:
        values = beta_array(betas, "betas")
    elif betas is None and temperatures is not None:
        given = real_array(temperatures, "temperatures")
        if (given <= 0).any():
            raise InputError(f"temperatures has {given.min():g}; each must be above 0")
        values = beta_array(1 / given, "1 / temperatures")
    else:
        raise InputError("give either betas or temperatures, and not both")
    if not values.size:
        raise InputError("give one or more betas or temperatures")
    return np.unique(values).tolist()


def _checked_sizes(sizes: Sequence[int], dim: int) -> list[int]:
    checked = sorted({count(size, "a size", least=_SMALLEST_SIZE) for size in sizes})
    require_size(max(checked, default=0) ** max(dim, 1), 0, "the largest size")
    return checked


def _run(measure: Function, grid: Grid, settings: Settings, options: Options) -> Curves:
    """Run a study, and give its findings, also to a refusal at the time limit."""
    findings = partial(curves, by_temperature="axis" in settings)
    path = Path(options["store"])
    if path.is_file() and path.stat().st_size:
        with opened(path, create=True) as store:
            names, stored = store.result_names(), store.settings()
        if stored:  # the axis is only how the study is shown, and does not make it another
            settings = {name: value for name, value in settings.items() if name != "axis"}
            if "axis" in stored:
                settings["axis"] = stored["axis"]
        if names and isinstance(measure, SideBySide):
            measure = _only(names, measure)
    try:
        return findings(run(measure, grid, settings=settings, **options))
    except TimeLimitReached as refusal:
        refusal.result = findings(refusal.result)
        raise


def _only(names: list[str], measure: SideBySide) -> SideBySide:
    """A store from a release that measured less goes on with just what it has for every task."""

    def chosen(finish: Finish) -> Mapping[str, object]:
        measured = finish()
        return {name: measured[name] for name in names}

    def start(point: Point, rngs: list[np.random.Generator]) -> list[Finish]:
        return [partial(chosen, finish) for finish in measure.start(point, rngs)]

    return replace(measure, start=start)
