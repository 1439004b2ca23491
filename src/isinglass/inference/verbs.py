"""`sample`, `log_partition` and `marginals`."""

from collections.abc import Hashable, Iterable
from concurrent.futures import Executor
from functools import partial
from typing import Any

from ..core.arguments import Seed, count, real, require_memory
from ..core.methods import resolve
from ..core.model import Ising, checked_model
from ..core.progress import Progress
from ..core.results import LogPartition, Marginals, Samples
from ..meanfield import AMP, TAP, BeliefPropagation, Localization
from ..montecarlo.glauber import GlauberAnnealing
from .dispatch import CHECKED, TIME_LIMIT, answer, as_job, checked_beta
from .questions import LogPartitionQuestion, MarginalsQuestion, SampleQuestion

SAMPLE_METHODS = [*CHECKED, GlauberAnnealing, Localization]
MARGINALS_METHODS = [*CHECKED, AMP, TAP, BeliefPropagation]
LOG_PARTITION_METHODS = [*MARGINALS_METHODS, GlauberAnnealing]


def sample(
    model: Ising,
    beta: float = 1.0,
    *,
    n_samples: int = 1000,
    method: Any = "auto",
    rng: Seed = None,
    workers: int | None = None,
    time_limit: float | None = TIME_LIMIT,
    progress: Progress = False,
    device: str = "cpu",
    executor: Executor | None = None,
) -> Samples:
    """Unweighted draws from the Boltzmann law, worth at least ``n_samples / 2`` independent ones.

    Parameters
    ----------
    model, beta
        The law is proportional to ``exp(-beta * model.energy(x))``.
    n_samples
        The number of rows.
    method
        A name, or a record of a method's settings.
    rng
        A seed or a NumPy Generator. A seed fixes the result, whatever ``workers`` is.
    workers
        Threads; all usable cores by default.
    time_limit
        Seconds, or None for no limit.
    progress
        True draws a bar; a function is called with the stage's name and the fraction done.
    device
        "cpu" or "cuda".
    executor
        A `concurrent.futures` executor that makes the independent runs; the result is the same.

    Raises
    ------
    NotConverged
        If the method's checks have not passed by ``time_limit``, or clearly will not.

    Examples
    --------
    >>> sample(Ising([[0, 1], [1, 0]]), beta=0.5, n_samples=100, rng=0)
    Samples(100 × 2 spins, beta=0.5, effective_size=100, method='exact')
    """
    size = count(n_samples, "n_samples")
    require_memory(size * (3 * checked_model(model).n + 64), f"a sample of {size:,} rows")
    question = SampleQuestion(model, checked_beta(model, beta), size)
    work = partial(answer, model, question, resolve(method, SAMPLE_METHODS))
    return as_job(work, rng, workers, time_limit, progress, device, executor)


def log_partition(
    model: Ising,
    beta: float = 1.0,
    *,
    tol: float = 0.05,
    method: Any = "auto",
    rng: Seed = None,
    workers: int | None = None,
    time_limit: float | None = TIME_LIMIT,
    progress: Progress = False,
    device: str = "cpu",
    executor: Executor | None = None,
) -> LogPartition:
    """The natural log of Z, with a standard error of at most ``tol``.

    The result's ``curve`` holds log Z and the mean energy from 0 to ``beta``. The other keywords
    are those of `sample`.

    Examples
    --------
    >>> round(log_partition(Ising([[0, 1], [1, 0]])).value, 6)
    1.820075
    """
    question = LogPartitionQuestion(checked_beta(model, beta), real(tol, "tol", positive=True))
    work = partial(answer, model, question, resolve(method, LOG_PARTITION_METHODS))
    return as_job(work, rng, workers, time_limit, progress, device, executor)


def marginals(
    model: Ising,
    beta: float = 1.0,
    *,
    tol: float = 0.01,
    pairs: Iterable[tuple[Hashable, Hashable]] = (),
    method: Any = "auto",
    rng: Seed = None,
    workers: int | None = None,
    time_limit: float | None = TIME_LIMIT,
    progress: Progress = False,
    device: str = "cpu",
    executor: Executor | None = None,
) -> Marginals:
    """The mean of each spin, with a standard error of at most ``tol``.

    For each of ``pairs`` of labels, the result's ``correlation`` holds the mean product of the two
    spins. The other keywords are those of `sample`.

    Examples
    --------
    >>> marginals(Ising([[0, 1], [1, 0]], h=[1, 0]), pairs=[(0, 1)]).correlation.round(4)
    array([0.7616])
    """
    beta, tol = checked_beta(model, beta), real(tol, "tol", positive=True)
    question = MarginalsQuestion(model, beta, tol, model.index_pairs(pairs))
    work = partial(answer, model, question, resolve(method, MARGINALS_METHODS))
    return as_job(work, rng, workers, time_limit, progress, device, executor)
