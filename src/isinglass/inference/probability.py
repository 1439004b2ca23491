"""`log_probability`."""

from collections.abc import Hashable, Iterable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Array, Seed, real, spin_array
from ..core.errors import NotConverged
from ..core.execution import checkpoint, current_job
from ..core.labels import checked_labels, plain
from ..core.methods import Auto, resolve
from ..core.model import Ising
from ..core.progress import Progress
from ..core.results import LogProbability
from ..exact import choice
from .dispatch import CHECKED, TIME_LIMIT, Exact, answer, as_job, checked_beta
from .questions import LogPartitionQuestion

_ROWS = 256  # of partial states whose fields are held at once


def log_probability(
    model: Ising,
    values: ArrayLike,
    *,
    labels: Iterable[Hashable],
    beta: float = 1.0,
    tol: float = 0.05,
    method: Any = "auto",
    rng: Seed = None,
    workers: int | None = None,
    time_limit: float | None = TIME_LIMIT,
    progress: Progress = False,
    device: str = "cpu",
    executor: Executor | None = None,
) -> LogProbability:
    """The log probability that the spins named by ``labels`` take each row of ``values`` (±1).

    The other spins are summed out: in closed form if no two of them are coupled, as in a
    restricted Boltzmann machine, and otherwise by one solve for each distinct row. Each standard
    error is at most ``tol``. The other keywords are those of `sample`.

    Examples
    --------
    >>> log_probability(Ising([[0, 1], [1, 0]]), [[1], [-1]], labels=[0]).values.round(4)
    array([-0.6931, -0.6931])
    """
    beta = checked_beta(model, beta)
    tol = real(tol, "tol", positive=True)
    names = plain(labels)
    sites = model.index(checked_labels(names, len(names)))
    given = np.atleast_2d(spin_array(values, len(sites), "values"))
    work = partial(_log_probability, model, sites, given, beta, tol, resolve(method, CHECKED))
    return as_job(work, rng, workers, time_limit, progress, device, executor)


def _log_probability(
    model: Ising,
    sites: Array,
    given: Array,
    beta: float,
    tol: float,
    method: Any,
    rng: np.random.Generator,
) -> LogProbability:
    states = np.tile(model.pinned, (int(np.prod(given.shape[:-1])), 1))
    states[:, sites] = given.reshape(len(states), len(sites))
    hidden = model.pinned == 0
    hidden[sites] = False
    rest = model.subset(np.flatnonzero(hidden), h=np.ones(model.n))
    solvers = _cheap_solvers(rest, method)
    question = LogPartitionQuestion(beta, tol if solvers is not None else tol / np.sqrt(2))
    try:
        whole = answer(model, question, method, rng)
    except NotConverged as error:
        raise NotConverged(f"log Z has {error}") from None
    values, errors = np.empty(len(states)), np.zeros(len(states))
    known: dict[bytes, tuple[float, float]] = {}

    def summed(field: Array) -> tuple[float, float]:
        if solvers is None:
            result = answer(Ising(rest.couplings, field), question, method, rng)
            return result.value, result.stderr
        return sum(
            p.solver.for_model(Ising(p.model.couplings, field[p.sites])).log_partition(beta)
            for p in solvers
        ), 0.0

    current_job().begin("partial states", len(states))
    for start in range(0, len(states), _ROWS):
        x = states[start : start + _ROWS].astype(float)
        part = slice(start, start + _ROWS)
        fields = model.local_fields(x)
        values[part] = beta * (np.einsum("ij,ij->i", x, fields + model.h) / 2 - model.offset)
        if not rest.couplings.n_edges:
            values[part] += np.logaddexp(beta * fields[:, hidden], -beta * fields[:, hidden]).sum(
                axis=1
            )
        for row, field in enumerate(fields[:, hidden], start) if rest.couplings.n_edges else ():
            if (key := states[row].tobytes()) not in known:
                known[key] = summed(field)
            values[row], errors[row] = values[row] + known[key][0], known[key][1]
        checkpoint(len(x))
    values[(states * model.pinned < 0).any(axis=1)] = -np.inf
    return LogProbability(
        values=(values - whole.value).reshape(given.shape[:-1]),
        stderr=np.hypot(errors, whole.stderr).reshape(given.shape[:-1]),
        method=whole.method,
        diagnostics=whole.diagnostics | {"log_z": whole.value, "log_z_stderr": whole.stderr},
    )


def _cheap_solvers(rest: Ising, method: Any) -> list[choice.Piece] | None:
    """Exact solvers for the hidden spins, planned once for all rows; None if there are none."""
    if not rest.couplings.n_edges:
        return []
    if not isinstance(method, Auto | Exact):
        return None
    pieces = choice.pieces(rest, states=False)
    return pieces if sum(piece.cost for piece in pieces) <= choice.CHEAP else None
