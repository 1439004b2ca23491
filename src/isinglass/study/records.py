"""What a study found, read from its store on demand."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.arguments import Array, Seed, count, generator
from ..core.errors import InputError, NotConverged
from ..formats.files import Location, writing
from ..formats.results import write_table
from .store import opened
from .tasks import Point, canonical


class Failure(NamedTuple):
    point: Point
    instance: int
    error: str


@dataclass(frozen=True)
class Study:
    """The first ``instances`` tasks of each of ``points``, as far as the store has them.

    An average over the tasks that did finish is biased if the hard ones failed. So where there are
    failures, the methods refuse, or give None, unless told to ``skip_failed``.
    """

    path: Path
    points: list[Point]
    instances: int

    @cached_property
    def settings(self) -> dict[str, Any]:
        with opened(self.path) as store:
            return store.settings()

    @cached_property
    def failures(self) -> list[Failure]:
        with opened(self.path) as store:
            outcomes = (
                (point, outcome)
                for point in self.points
                for outcome in store.outcomes(point, self.instances)
            )
            return [
                Failure(point, outcome.instance, outcome.error)
                for point, outcome in outcomes
                if outcome.error
            ]

    def failed(self, point: Point) -> int:
        return sum(canonical(failure.point) == canonical(point) for failure in self.failures)

    def values(self, point: Point, *, skip_failed: bool = False) -> dict[str, Array]:
        """Each thing that the function returned at a point, with a row for each instance."""
        if canonical(point) not in map(canonical, self.points):
            raise InputError(f"{point} is not a point of this study; the first is {self.points[0]}")
        if (failed := self.failed(point)) and not skip_failed:
            raise NotConverged(
                f"{failed} tasks failed at {point}; see failures, or pass skip_failed=True"
            )
        columns: dict[str, list[Any]] = {}
        with opened(self.path) as store:
            for outcome in store.outcomes(point, self.instances):
                for name, value in json.loads(outcome.values or "{}").items():
                    columns.setdefault(name, []).append(value)
        try:
            if len({len(column) for column in columns.values()}) <= 1:
                return {name: np.array(column) for name, column in columns.items()}
        except ValueError:
            pass
        raise InputError(f"the tasks at {point} returned different names or shapes; see to_csv")

    def rows(self, *, skip_failed: bool = False) -> list[dict[str, Any]]:
        """For each point: parameters, counts of tasks, and each value's mean and ``_stderr``."""
        rows = []
        for point in self.points:
            values, failed = self.values(point, skip_failed=True), self.failed(point)
            size = len(next(iter(values.values()), ()))
            row = point | {"instances": size + failed, "failed": failed}
            for name, column in values.items():
                if column.dtype.kind != "U":
                    usable = skip_failed or not failed
                    error = column.std(axis=0, ddof=1) / np.sqrt(size) if size > 1 else None
                    row[name] = column.mean(axis=0).tolist() if usable else None
                    row[f"{name}_stderr"] = error.tolist() if usable and error is not None else None
            rows.append(row)
        return rows

    def bootstrap(
        self,
        statistic: Callable[[dict[str, Any]], Any],
        point: Point,
        *,
        resamples: int = 400,
        skip_failed: bool = False,
        rng: Seed = 0,
    ) -> tuple[Any, Any]:
        """A function of the means over instances, such as a ratio, and its bootstrap error."""
        means = resampled_means(
            self.values(point, skip_failed=skip_failed), resamples, generator(rng)[0]
        )
        estimates = np.array([statistic(each) for each in means])
        return estimates[0], estimates[1:].std(axis=0, ddof=1)

    def to_csv(self, path: Location) -> None:
        """A row for each task, failed ones too; an array takes a column for each entry."""
        names = list(dict.fromkeys(name for row in self._flat_rows() for name in row))
        with writing(path) as file:
            write_table(file, [names])
            write_table(file, ([row.get(name) for name in names] for row in self._flat_rows()))

    def _flat_rows(self) -> Iterator[dict[str, Any]]:
        with opened(self.path) as store:
            for point in self.points:
                for instance, values, error in store.outcomes(point, self.instances):
                    row = point | {"instance": instance, "error": error}
                    for name, value in json.loads(values or "{}").items():
                        name = f"result_{name}" if name in row else name
                        cells = np.ndenumerate(value) if isinstance(value, list) else ()
                        row |= {f"{name}{list(k)}": x.item() for k, x in cells} or {name: value}
                    yield row


def resampled_means(
    values: dict[str, Array], resamples: int, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    """The means of the data themselves, and then of that many bootstrap copies."""
    numbers = {
        name: column.astype(float) for name, column in values.items() if column.dtype.kind != "U"
    }
    if not (size := len(next(iter(numbers.values()), ()))):
        raise InputError("there are no finished tasks with numbers at this point")
    for copy in range(count(resamples, "resamples", least=2) + 1):
        chosen = rng.integers(size, size=size) if copy else slice(None)
        yield {name: column[chosen].mean(axis=0) for name, column in numbers.items()}


def load(path: Location) -> Study:
    """Everything that a store holds."""
    with opened(Path(path)) as store:
        return Study(Path(path), store.points(), store.extent())
