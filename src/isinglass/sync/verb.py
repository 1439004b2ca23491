"""`synchronize`: it checks its arguments, and hands them to one of three methods."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Unpack

from ..core.errors import InputError
from ..core.solver import Solver
from ..inference.catalogue import Method, named, unknown_method
from ..inference.verb import Options, random_of, verb
from . import posterior
from .comparisons import Comparisons, Known, Priors
from .matching import Matching
from .multiscale import Multiscale
from .problem import Problem
from .recovery import recover
from .result import Synchronization

METHODS: Sequence[Solver] = *posterior.SOLVERS, Multiscale(), Matching()
"""The last two work on the comparisons themselves, and give signs but no posterior."""


@verb(without=("executor",))
def synchronize(
    data: Comparisons,
    *,
    p: float | None = None,
    noise: Literal["auto", "symmetric"] = "auto",
    known: Known = None,
    prior_log_odds: Priors = None,
    **options: Unpack[Options],
) -> Synchronization:
    """Recover hidden signs from noisy comparisons, with the chance that each is right.

    Parameters
    ----------
    data : Comparisons
        From `Comparisons.from_edges`, `Comparisons.from_lattice` or `read_comparisons`.
    p : float, optional
        The chance that a comparison is wrong, on average; estimated if not given. Giving it
        implies ``noise="symmetric"``.
    noise : {"auto", "symmetric"}
        "auto" allows for unequal rates of a false "same" and a false "different", and for groups of
        unequal size, if the data show them. Under either, each source has its own reliability.
    known : mapping or array, optional
        ``{label: ±1}``, or an array with 0 for the signs that are not known.
    prior_log_odds : mapping or array, optional
        ``log(P(+1) / P(-1))`` before the data, as ``{label: value}`` or an array.
    **options

    Returns
    -------
    Synchronization
        The signs, their confidence, and the noise.

    Raises
    ------
    InputError
        If an argument does not fit the data, or the method does not take them.
    NotConverged
        If the draws have not passed their check by ``time_limit``.

    Examples
    --------
    >>> data = Comparisons.from_edges(["a", "b", "a"], ["b", "c", "c"], ["same", "no", "no"])
    >>> synchronize(data, p=0.1, rng=0).signs.tolist()
    [1, 1, -1]
    """
    if not isinstance(data, Comparisons):
        raise InputError(
            f"data is a {type(data).__name__}; build it with Comparisons.from_edges or from_lattice"
        )
    if not isinstance(noise, str) or noise not in ("auto", "symmetric"):
        raise InputError(f"noise is {noise!r}; it must be 'auto' or 'symmetric'")
    data = data.rescaled()
    if p is not None:
        data.beta(p)  # refuses a p that is out of range
        p = float(p)
    solvers, rng = _solvers(options["method"], data), random_of(options)
    fields = data.per_item(prior_log_odds, "prior_log_odds") / 2
    problem = Problem(data.counted_once, data.pinned(known), fields, solvers)
    if isinstance(solvers[0], Multiscale | Matching):
        return solvers[0].synchronize(problem, p, rng)
    return recover(problem, p, noise == "symmetric", rng)


def _solvers(method: Method, data: Comparisons) -> list[Solver]:
    if isinstance(method, Multiscale | Matching):
        return [method]
    if isinstance(method, str) and method.lower() == "auto":
        return list(posterior.SOLVERS if data.shape is None else posterior.LATTICE_SOLVERS)
    if isinstance(method, str) and (solvers := named(method, METHODS)):
        return solvers
    raise unknown_method(method, METHODS)
