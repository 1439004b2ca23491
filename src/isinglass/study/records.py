"""What a study found, read from its store on demand.

Errors of functions of several means, such as a Binder ratio, come from Efron's bootstrap over
instances (Annals of Statistics 7, 1, 1979).
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Array, Seed, count, generator
from ..core.errors import InputError, NotConverged
from ..formats.files import Location, writing
from ..formats.results import write_table
from .store import opened
from .tasks import Point, Settings, canonical

Row: TypeAlias = dict[str, Any]  # of a table: parameters, counts and the user's own values
Columns: TypeAlias = dict[str, Array]


class Failure(NamedTuple):
    """A task that raised an error, or killed its worker.

    Attributes
    ----------
    point, instance
        The task's parameters, and its index.
    error
        The error's type and message.

    Examples
    --------
    >>> options = {"instances": 1, "store": "failing.db", "seed": 1, "workers": 1}
    >>> ig.study.run(lambda n, rng: [][n], {"n": [0]}, **options).failures
    [Failure(point={'n': 0}, instance=0, error='IndexError: list index out of range')]
    """

    point: Point
    instance: int
    error: str


@dataclass(frozen=True)
class Study:
    """The first ``instances`` tasks of each of ``points``, as far as the store has them.

    An average over the tasks that did finish is biased if the hard ones failed. So where there are
    failures, the methods refuse, or give None, unless told to ``skip_failed``.

    Attributes
    ----------
    path
        The store.
    points, instances
        Which of its tasks this object shows.

    Examples
    --------
    >>> options = {"instances": 5, "store": "shown.db", "seed": 1, "workers": 1}
    >>> ig.study.run(lambda n, rng: n, {"n": [3]}, **options).values({"n": 3})
    {'value': array([3, 3, 3, 3, 3])}
    """

    path: Path
    points: list[Point]
    instances: int

    @cached_property
    def settings(self) -> Settings:
        """What names the study in its store: the seed, the parameters' names and the function."""
        with opened(self.path) as store:
            return store.settings()

    @cached_property
    def failures(self) -> list[Failure]:
        """The tasks that failed, point by point."""
        with opened(self.path) as store:
            return [
                Failure(point, outcome.instance, str(outcome.error))
                for point in self.points
                for outcome in store.outcomes(point, self.instances, only_failed=True)
            ]

    @cached_property
    def _failed_by_point(self) -> dict[str, int]:
        counts = Counter(canonical(failure.point) for failure in self.failures)
        return {key: counts[key] for key in map(canonical, self.points)}

    def failed(self, point: Point) -> int:
        """How many tasks failed at a point."""
        return self._failed_by_point.get(canonical(point), 0)

    def values(self, point: Point, *, skip_failed: bool = False) -> Columns:
        """Each thing that the function returned at a point.

        Parameters
        ----------
        point
            One of `points`.
        skip_failed
            Whether to leave out the tasks that failed, rather than refuse.

        Returns
        -------
        dict
            For each name, an array with a row for each instance.

        Raises
        ------
        NotConverged
            If tasks failed at this point.
        InputError
            If the point is not in the study, or its tasks returned different names or shapes.
        """
        if canonical(point) not in self._failed_by_point:
            raise InputError(f"{point} is not a point of this study; see its points")
        if (failed := self.failed(point)) and not skip_failed:
            raise NotConverged(
                f"{failed} tasks failed at {point}; see failures, or pass skip_failed=True"
            )
        columns: dict[str, list[object]] = {}
        with opened(self.path) as store:
            for outcome in store.outcomes(point, self.instances):
                for name, value in json.loads(outcome.values or "{}").items():
                    columns.setdefault(name, []).append(value)
        ragged = InputError(f"the tasks at {point} returned different names or shapes; see to_csv")
        if len({len(column) for column in columns.values()}) > 1:
            raise ragged
        try:
            return {name: np.array(column) for name, column in columns.items()}
        except ValueError:
            raise ragged from None

    def rows(self, *, skip_failed: bool = False) -> list[Row]:
        """A summary of each point.

        Parameters
        ----------
        skip_failed
            Whether a point with failed tasks gets the means of the others, rather than None.

        Returns
        -------
        list of dict
            The parameters, the counts ``instances`` and ``failed``, and for each value its mean
            and, under its name with ``_stderr``, the mean's standard error.
        """
        rows = []
        for point in self.points:
            values, failed = self.values(point, skip_failed=True), self.failed(point)
            finished = n_instances(values)
            row = point | {"instances": finished + failed, "failed": failed}
            for name, column in _numeric(values).items():
                row[name] = row[f"{name}_stderr"] = None
                if failed and not skip_failed:
                    continue
                row[name] = column.mean(axis=0).tolist()
                if finished > 1:
                    stderr = column.std(axis=0, ddof=1) / np.sqrt(finished)
                    row[f"{name}_stderr"] = stderr.tolist()
            rows.append(row)
        return rows

    def bootstrap(
        self,
        statistic: Callable[[Columns], ArrayLike],
        point: Point,
        *,
        resamples: int = 400,
        skip_failed: bool = False,
        rng: Seed = 0,
    ) -> tuple[float | Array, float | Array]:
        """A function of the means over instances, such as a ratio, and its standard error.

        Parameters
        ----------
        statistic
            Takes ``{name: mean}``, and returns a number or an array.
        point, skip_failed
            As for `values`.
        resamples, rng
            How many bootstrap copies of the instances to draw, and their seed.

        Returns
        -------
        value, stderr
            The statistic of the data's own means, and its spread over the copies.
        """
        values = self.values(point, skip_failed=skip_failed)
        means = resampled_means(values, resamples, generator(rng)[0])
        estimates = np.array([statistic(each) for each in means])
        return estimates[0], estimates[1:].std(axis=0, ddof=1)

    def to_csv(self, path: Location) -> None:
        """Write a row for each task, failed ones too; an array takes a column for each entry.

        In a study of a spin glass, each column names its beta, as in ``energy[beta=0.5]``.

        Raises
        ------
        InputError
            If the file cannot be written, or is the store itself.
        """
        if Path(path).exists() and self.path.exists() and self.path.samefile(path):
            raise InputError(f"{path} is the study's own store; write the table to another file")
        names = list(dict.fromkeys(name for row in self._task_rows() for name in row))
        with writing(path) as file:
            write_table(file, [names])
            write_table(file, ([row.get(name) for name in names] for row in self._task_rows()))

    def _task_rows(self) -> Iterator[Row]:
        betas = self.settings.get("betas") if self.settings.get("study") == "glass" else None
        with opened(self.path) as store:
            for point in self.points:
                for instance, values, error in store.outcomes(point, self.instances):
                    row = point | {"instance": instance, "error": error}
                    for name, value in json.loads(values or "{}").items():
                        row |= _cells(f"result_{name}" if name in row else name, value, betas)
                    yield row


def _cells(name: str, value: object, betas: list[float] | None = None) -> Row:
    """One cell for a number, and one for each entry of an array, such as ``pair[0]``."""
    if not isinstance(value, list) or not np.size(value):
        return {name: value}
    if betas:
        row: Row = {}
        for beta, at_beta in zip(betas, value, strict=True):
            row |= _cells(f"{name}[beta={beta}]", at_beta)
        return row
    return {f"{name}{list(index)}": entry.item() for index, entry in np.ndenumerate(value)}


def _numeric(values: Columns) -> Columns:
    return {name: column for name, column in values.items() if column.dtype.kind != "U"}


def n_instances(values: Columns) -> int:
    return len(next(iter(values.values()), ()))


def resampled_means(values: Columns, resamples: int, rng: np.random.Generator) -> Iterator[Columns]:
    """The means of the data themselves, and then of that many bootstrap copies."""
    numbers = {name: column.astype(float) for name, column in _numeric(values).items()}
    if not (size := n_instances(numbers)):
        raise InputError("there are no finished tasks with numbers at this point")
    for copy in range(count(resamples, "resamples", least=2) + 1):
        chosen = rng.integers(size, size=size) if copy else slice(None)
        yield {name: column[chosen].mean(axis=0) for name, column in numbers.items()}


def load(path: Location) -> Study:
    """Open a store, without running anything or changing it.

    Parameters
    ----------
    path
        The file that `run` wrote.

    Returns
    -------
    Study
        Everything that the store holds.

    Raises
    ------
    InputError
        If the file is missing, damaged or not a store.

    Examples
    --------
    >>> options = {"instances": 5, "store": "kept.db", "seed": 1, "workers": 1}
    >>> _ = ig.study.run(lambda n, rng: n, {"n": [3]}, **options)
    >>> load("kept.db").points
    [{'n': 3}]
    """
    with opened(Path(path)) as store:
        store.verify()
        return Study(Path(path), store.points(), store.extent())
