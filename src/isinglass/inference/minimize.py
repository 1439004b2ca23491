"""`minimize`."""

import contextlib
from functools import partial
from typing import Any

import numpy as np

from ..core.arguments import Array, Seed, real
from ..core.errors import InputError
from ..core.execution import OutOfTime, current_job
from ..core.methods import Auto, resolve
from ..core.model import Ising, checked_model
from ..core.progress import Progress
from ..core.results import Minimum
from ..exact import choice
from ..montecarlo.search import search
from .dispatch import CHECKED, Exact, as_job, require_exact

MINIMIZE_METHODS = CHECKED
SEARCH_TIME = 10.0
_FIRST_LOOK = 1e8  # work spent on a target before any exact solver is considered


def minimize(
    model: Ising,
    *,
    target: float | None = None,
    method: Any = "auto",
    rng: Seed = None,
    workers: int | None = None,
    time_limit: float | None = SEARCH_TIME,
    progress: Progress = False,
    device: str = "cpu",
) -> Minimum:
    """The lowest state that can be found in ``time_limit`` seconds, or proven in less.

    The search stops at the first state whose energy is at most ``target``; if there is none in
    time, it returns the lowest found. The other keywords are those of `sample`.

    Examples
    --------
    >>> minimize(Ising([[0, 1], [1, 0]], h=[0.5, 0]))
    Minimum(energy=-1.5, optimal=True, method='exact')
    """
    method = resolve(method, MINIMIZE_METHODS)
    if target is None and time_limit in (None, np.inf) and not isinstance(method, Exact):
        raise InputError("the search would never end; give a target or a time_limit")
    goal = -np.inf if target is None else real(target, "target")
    work = partial(_minimize, checked_model(model), goal, method)
    return as_job(work, rng, workers, time_limit, progress, device)


def _minimize(model: Ising, target: float, method: Any, rng: np.random.Generator) -> Minimum:
    free = model.given(model.pinned)
    spins, proven, name = _lowest(free, target - free.offset, method, rng)
    state = model.pinned.copy()
    state[state == 0] = spins
    return Minimum(
        spins=state, energy=model.energy(state), optimal=proven, labels=model.labels, method=name
    )


def _lowest(
    model: Ising, target: float, method: Any, rng: np.random.Generator
) -> tuple[Array, bool, str]:
    """A state, whether it is proven lowest, and the method. The target leaves out the offset."""
    spins, searched = np.ones(model.n, np.int8), np.ones(model.n, bool)
    if isinstance(method, Auto) and target > -np.inf and model.n > 16:
        spins, proven, reached = _search(model, target, "auto", _FIRST_LOOK, rng)
        if reached:
            return spins, proven, "monte-carlo"
    if isinstance(method, Auto | Exact) and model.n:
        pieces = choice.pieces(model, states=True)
        if isinstance(method, Exact):
            require_exact(pieces, sum(piece.cost for piece in pieces))
        allowance = max(current_job().time_limit * 3e8, 1e7) if isinstance(method, Auto) else np.inf
        with contextlib.suppress(*[OutOfTime] if isinstance(method, Auto) else []):
            for piece in sorted(pieces, key=lambda piece: piece.cost):
                if (allowance := allowance - piece.cost) >= 0:
                    spins[piece.sites], searched[piece.sites] = piece.solver.minimum(), False
    if not searched.any():
        return spins, True, "exact"
    rest = model.given(np.where(searched, 0, spins))
    name = "monte-carlo" if isinstance(method, Auto) else method.name
    found, proven, _ = _search(rest, target - (rest.offset - model.offset), name, np.inf, rng)
    earlier = rest.interaction(np.stack([found, spins[searched]]))
    spins[searched] = found if earlier[0] <= earlier[1] else spins[searched]
    return spins, proven, name


def _search(
    model: Ising, target: float, method: str, budget: float, rng: np.random.Generator
) -> tuple[Array, bool, bool]:
    """A state, whether it satisfies every term and so is lowest, and whether the search is over."""
    _, _, w = model.edges
    floor = -(np.abs(w).sum() + np.abs(model.h).sum())
    stop = max(target, floor) - 1e-13 * floor  # rounding must not hide a state at the target
    energy, spins = search(model, method, stop, budget, rng)
    i, j, _ = model.edges
    proven = bool((w * spins[i] * spins[j] > 0).all() and (model.h * spins >= 0).all())
    return spins, proven, energy <= stop
