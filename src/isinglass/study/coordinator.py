"""`run`: hands out batches of tasks, and stores what comes back."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.arguments import Array, count, require_memory
from ..core.errors import InputError
from ..core.execution import checkpoint, current_job, current_workers, log, running
from ..core.progress import Progress
from ..formats.files import Location
from . import executors, tasks
from .records import Study
from .store import Store, opened
from .tasks import Grid, Point

_BATCH_SECONDS = 0.3
_AHEAD = 256  # batches in flight on an executor whose size is not known


@dataclass
class _Queue:
    """A point's missing instances. Timing sets the batches' size, which no result depends on."""

    point: Point
    instances: Array
    size: int = 1


def run(
    function: Callable[..., Any],
    grid: Grid,
    *,
    instances: int,
    store: Location,
    seed: int,
    executor: Executor | None = None,
    workers: int | None = None,
    settings: Mapping[str, Any] | None = None,
    retry: bool = False,
    progress: Progress = False,
) -> Study:
    """Run ``function`` on ``instances`` random instances at each point of a grid, resumably.

    Parameters
    ----------
    function
        Takes the point's parameters and ``rng`` by keyword, or ``(parameters, rng)``, and
        ``instance`` too if it names that. It returns a number, an array, or a dict of them.
    grid
        ``{name: values}`` for every combination, or a list of points.
    instances, seed
        A task's ``rng`` derives from the seed, its parameters and its index, and from nothing else.
    store
        A SQLite file. What it already holds is not computed again, so more instances or more
        points add only those. A store of another function, seed or set of names is refused.
    executor, workers
        Any `concurrent.futures` executor; by default ``workers`` local processes, one a core.
    settings
        What identifies the study in the store, instead of the function's name and code.
    retry
        Whether to run the tasks that failed before again.
    """
    points, instances = tasks.points(grid), count(instances, "instances")
    tasks.require_callable(function, points[0])
    require_memory(9.0 * instances * len(points), "the list of tasks")
    identity = dict(settings or tasks.identity(function))
    identity |= {"seed": count(seed, "seed", least=0), "parameters": sorted(points[0])}
    path = Path(store)
    with running(workers=workers, progress=progress), opened(path, create=True) as kept:
        kept.adopt(identity, points)
        queues = deque(_Queue(point, kept.missing(point, instances, retry)) for point in points)
        queues = deque(queue for queue in queues if len(queue.instances))
        current_job().begin("tasks", sum(len(queue.instances) for queue in queues))
        if queues:
            with nullcontext(executor) if executor else executors.local(current_workers()) as pool:
                _drain(function, int(seed), queues, pool, kept)
    study = Study(path, points, instances)
    if failures := study.failures:
        log.warning("%d tasks failed; the first: %s", len(failures), failures[0].error)
    return study


def _drain(
    function: Callable[..., Any], seed: int, queues: deque[_Queue], pool: Executor, kept: Store
) -> None:
    """The points take turns, so that a study that is cut short has some of each."""
    size = (
        0.5 if isinstance(pool, executors.InProcess) else getattr(pool, "_max_workers", _AHEAD / 2)
    )
    flying: dict[Future[Any], _Queue] = {}
    try:
        while queues or flying:
            while queues and len(flying) < 2 * size:
                queue = queues.popleft()
                batch = queue.instances[: queue.size].tolist()
                queue.instances = queue.instances[queue.size :]
                flying[pool.submit(tasks.run_batch, function, queue.point, seed, batch)] = queue
                queues.extend([queue] if len(queue.instances) else [])
            finished, lost = [], None
            for future in wait(flying, 0.1, FIRST_COMPLETED).done | {
                f for f in flying if f.cancelled()
            }:
                queue = flying.pop(future)
                try:
                    outcomes, seconds = future.result()
                except (Exception, CancelledError) as error:
                    lost = error
                    continue
                finished.append((queue.point, outcomes))
                queue.size = int(max(1, min(_BATCH_SECONDS / seconds, 16 * len(outcomes), 20_000)))
            kept.add(finished)
            checkpoint(sum(len(outcomes) for _, outcomes in finished))
            if lost:
                raise InputError(
                    f"the executor lost a batch ({type(lost).__name__}: {lost}). The store is "
                    "intact; run again to resume"
                ) from lost
    finally:
        for future in flying:
            future.cancel()
