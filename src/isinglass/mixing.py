"""How fast Glauber dynamics mixes: exactly for up to 20 spins, and measured for any number."""

from functools import partial

from .core.arguments import Seed
from .core.model import Ising
from .core.progress import Progress
from .exact.mixing import (
    annealing_bound,
    annealing_distance,
    annealing_law,
    dirichlet_form,
    gibbs_law,
    glauber_matrix,
    spectral_gap,
    states,
    weak_poincare_constant,
)
from .inference.dispatch import TIME_LIMIT, as_job, checked_beta
from .montecarlo.autocorrelation import Autocorrelation, measure

__all__ = [
    "Autocorrelation",
    "annealing_bound",
    "annealing_distance",
    "annealing_law",
    "autocorrelation_time",
    "dirichlet_form",
    "gibbs_law",
    "glauber_matrix",
    "spectral_gap",
    "states",
    "weak_poincare_constant",
]


def autocorrelation_time(
    model: Ising,
    beta: float = 1.0,
    *,
    rng: Seed = None,
    workers: int | None = None,
    time_limit: float | None = TIME_LIMIT,
    progress: Progress = False,
    device: str = "cpu",
) -> Autocorrelation:
    """Integrated autocorrelation times of plain heat-bath sweeps, for the spins and the energy."""
    work = partial(measure, model, checked_beta(model, beta))
    return as_job(work, rng, workers, time_limit, progress, device)
