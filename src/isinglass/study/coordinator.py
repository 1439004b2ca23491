"""`run`: checks that a store is this study's, runs the tasks that it lacks, and stores them."""

import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from ..core.arguments import count, require_memory
from ..core.errors import InputError, TimeLimitReached
from ..core.execution import OutOfTime, current_job, current_workers, log, running
from ..core.executors import ExecutorLike, as_executor
from ..core.processes import IsolatedWorkers
from ..core.progress import Progress
from ..formats.files import Location
from . import executors, identity, replay, tasks
from .fingerprint import Fingerprint, fingerprint
from .identity import Verdict
from .records import Study
from .scheduling import Backlog, Finished, Scheduler
from .store import Store, opened
from .tasks import Function, Grid, Point, Settings

_BYTES_PER_TASK = 9.0  # its index in a backlog, and whether the store has it


def run(
    function: Function,
    grid: Grid,
    *,
    instances: int,
    store: Location,
    seed: int,
    executor: ExecutorLike | None = None,
    workers: int | None = None,
    settings: Mapping[str, object] | None = None,
    retry: bool = False,
    time_limit: float | None = None,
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
        points add only those.
    executor, workers
        Any `concurrent.futures` executor, or a Dask client. By default tasks run in ``workers``
        local processes, one for each core; with ``workers=1`` they run in this process.
    settings
        What identifies the study in the store, instead of the function's code and the outside
        values that it uses.
    retry
        Whether to run the tasks that failed before again.
    time_limit
        Seconds for this call; by default there is no limit.
    progress
        True for a progress bar, or a function of the stage's name and the fraction done.

    Returns
    -------
    Study
        The results. A task that raised, or killed its worker, is among its ``failures``.

    Raises
    ------
    InputError
        If the store is damaged, or is that of another function, seed or set of names.
    NotConverged
        If the time ran out. Its ``result`` shows the tasks that are stored, and running again
        resumes.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     options = {"instances": 5, "store": f"{folder}/a.db", "seed": 1, "workers": 1}
    ...     run(lambda size, rng: size**2, {"size": [3]}, **options).rows()
    [{'size': 3, 'instances': 5, 'failed': 0, 'value': 9.0, 'value_stderr': 0.0}]
    """
    points, instances = tasks.points(grid), count(instances, "instances")
    seed = count(seed, "seed", least=0)
    tasks.require_callable(function, points[0])
    require_memory(_BYTES_PER_TASK * instances * len(points), "the list of tasks")
    executor, path = as_executor(executor), Path(store)
    wanted = dict(settings or identity.settings_of(function))
    wanted |= {"seed": seed, "parameters": sorted(points[0])}
    tasks.normalised(wanted)  # a bad setting is refused before a file is made
    study = Study(path, points, instances)
    limits = running(workers=workers, time_limit=time_limit, progress=progress)
    with limits, opened(path, create=True) as kept, _refusing_when_late(study, kept):
        kept.verify()
        coordinator = _Coordinator(function, seed, kept, executor, in_process=workers == 1)
        if settings:
            coordinator.adopt_by_settings(wanted, points)
            coordinator.complete(points, instances, retry)
        else:
            coordinator.adopt_by_function(wanted, points, retry)
            with coordinator.accepting_changes():
                coordinator.complete(points, instances, retry)
    if failures := study.failures:
        point, instance, error = failures[0]
        log.warning("%d tasks failed; instance %d of %s: %s", len(failures), instance, point, error)
    return study


@contextmanager
def _refusing_when_late(study: Study, store: Store) -> Iterator[None]:
    try:
        yield
    except OutOfTime:
        job, total = current_job(), study.instances * len(study.points)
        if job.elapsed < job.time_limit:  # cancelled from outside
            raise
        missing = (store.missing(point, study.instances, retry=False) for point in study.points)
        left = sum(map(len, missing))
        ran_every_task = job.stage.done >= job.stage.cost > 0  # the limit fell just after the last
        if left or not ran_every_task:
            raise TimeLimitReached(
                f"the time limit of {job.time_limit:g} s passed with {total - left:,} of "
                f"{total:,} tasks stored; run again to resume",
                study,
            ) from None


class _Coordinator:
    """One run of a study in an open store."""

    def __init__(
        self,
        function: Function,
        seed: int,
        store: Store,
        executor: Executor | None,
        in_process: bool,
    ) -> None:
        self._function, self._seed, self._store = function, seed, store
        self._executor, self._in_process = executor, in_process

    def adopt_by_settings(self, wanted: Settings, points: list[Point]) -> None:
        """Take the store over, if it is new or has the settings that the user gave."""
        if not self._store.claim(wanted, None):
            with self._refusing():
                identity.require_equal(self._store.settings(), wanted)
        self._store.add_points(points)

    def adopt_by_function(self, wanted: Settings, points: list[Point], retry: bool) -> None:
        """Take the store over, if it is new or holds this function's results."""
        store, current = self._store, fingerprint(self._function)
        if not store.claim(wanted, current):
            with self._refusing():
                stored, accepted = store.settings(), store.fingerprints()
                verdict = identity.compare(self._function, current, wanted, stored, accepted, retry)
                if verdict is not Verdict.SAME:
                    self._replay(points, current, verdict)
        store.add_points(points)
        store.accept(current)

    def _replay(self, points: list[Point], current: Fingerprint, verdict: Verdict) -> None:
        draws_may_differ = verdict is Verdict.IF_TASKS_AGREE and current.uses_isinglass
        if sample := replay.choose(self._store, points):
            with self._workers() as executor:
                replay.verify(sample, partial(self._rerun, executor), draws_may_differ)

    def _rerun(self, executor: Executor, sample: replay.Sample) -> replay.Sample:
        """The same tasks with new outcomes, which are not stored."""
        finished: Finished = []
        backlogs = [Backlog(point, np.array([task.instance])) for point, task in sample]
        Scheduler(self._function, self._seed, executor, finished.extend).run(backlogs)
        return [(point, outcome) for point, outcomes in finished for outcome in outcomes]

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        path = self._store.path
        try:
            yield
        except identity.Mismatch as mismatch:
            message = f"{path} holds a study with different settings: {mismatch}; use a new store"
            if isinstance(mismatch, identity.OtherFunction):
                message += (
                    ". If you know that the results are the same, pass "
                    f"settings=isinglass.study.load({str(path)!r}).settings"
                )
            raise InputError(message) from None

    @contextmanager
    def accepting_changes(self) -> Iterator[None]:
        """What a function does to its own variables, like counting calls, leaves it the same."""
        try:
            yield
        finally:
            self._store.accept(fingerprint(self._function))

    def complete(self, points: list[Point], instances: int, retry: bool) -> None:
        """Run and store the tasks that the store lacks."""
        store = self._store
        backlogs = [
            Backlog(point, store.missing(point, instances, retry=retry)) for point in points
        ]
        missing = sum(len(backlog.instances) for backlog in backlogs)
        current_job().begin("tasks", missing)
        if not missing:
            return
        with self._workers() as executor:
            # If a task ends this process, even by sys.exit, the mark stays for the next run.
            if isinstance(executor, executors.InProcess):
                store.mark_running(True)
            try:
                Scheduler(self._function, self._seed, executor, store.add).run(backlogs)
            finally:
                if not isinstance(sys.exception(), SystemExit):
                    store.mark_running(False)

    @contextmanager
    def _workers(self) -> Iterator[Executor]:
        """The user's executor, this process, or worker processes that a task may safely kill."""
        if self._executor is not None:
            yield self._executor
        elif self._stays_in_process():
            yield executors.InProcess()
        else:
            with IsolatedWorkers(current_workers()) as workers:
                yield workers

    def _stays_in_process(self) -> bool:
        """If the user asked for that and no task has killed a process, or if nothing else works."""
        if self._in_process and not self._store.has_seen_a_death:
            return True
        return current_workers() == 1 and not executors.can_be_sent(self._function)
