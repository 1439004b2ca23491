"""`observables`."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..chains import rows
from ..core.arguments import Seed, beta_array, count, require_memory
from ..core.errors import InputError
from ..core.methods import Auto, resolve
from ..core.model import Ising
from ..core.progress import Progress
from ..core.results import Observables
from ..exact import choice
from ..montecarlo import driver
from ..montecarlo.averages import ObservablesGoal
from ..montecarlo.runs import States
from .dispatch import (
    CHECKED,
    TIME_LIMIT,
    Exact,
    as_job,
    checked_beta,
    monte_carlo_methods,
    require_exact,
)

_BUNDLES = 256


def observables(
    model: Ising,
    betas: ArrayLike,
    *,
    n_samples: int = 4000,
    method: Any = "auto",
    rng: Seed = None,
    workers: int | None = None,
    time_limit: float | None = TIME_LIMIT,
    progress: Progress = False,
    device: str = "cpu",
    executor: Executor | None = None,
) -> Observables:
    """Energy, heat capacity, magnetisation and overlap at each of ``betas``, from one run.

    The errors are about those of ``n_samples`` independent states at each beta. The method "exact"
    draws those states exactly, so its averages have errors too. The other keywords are those of
    `sample`.

    Examples
    --------
    >>> observables(Ising([[0, 1], [1, 0]]), [0.0, 20.0], rng=0).overlap2.round(1)
    array([0.5, 1. ])
    """
    values = np.atleast_1d(beta_array(betas, "betas"))
    if values.ndim > 1 or not values.size:
        raise InputError(f"betas has shape {values.shape}; give a list of one or more")
    checked_beta(model, values.max())
    size = max(count(n_samples, "n_samples"), 256)
    require_memory(size * (model.n / 4 + 8) * len(values), "the states at all these betas")
    goal = ObservablesGoal(model.given(model.pinned), model.pinned[model.pinned != 0], values, size)
    work = partial(_observables, goal, resolve(method, CHECKED))
    return as_job(work, rng, workers, time_limit, progress, device, executor)


def _observables(goal: ObservablesGoal, method: Any, rng: np.random.Generator) -> Observables:
    model, betas = goal.model, goal.need.betas
    if isinstance(method, Auto | Exact) or not model.n:
        pieces = choice.pieces(model, states=True)
        cost = len(betas) * sum(piece.cost for piece in pieces)
        if isinstance(method, Exact):
            require_exact(pieces, cost)
        if isinstance(method, Exact) or cost <= choice.CHEAP:
            states = [_exact_states(model, pieces, beta, goal.size, rng) for beta in betas]
            return replace(goal.summarise(states)[0], method="exact")
    return driver.solve(model, goal, monte_carlo_methods(method), rng)


def _exact_states(
    model: Ising, pieces: list[choice.Piece], beta: float, size: int, rng: np.random.Generator
) -> States:
    each = -(-size // _BUNDLES)
    spins = np.empty((_BUNDLES * each, model.n), np.int8)
    for piece in pieces:
        spins[:, piece.sites] = piece.solver.sample(beta, len(spins), rng)
    bits = rows.pack(spins)
    return States(bits.reshape(_BUNDLES, each, bits.shape[1]), np.zeros(_BUNDLES))
