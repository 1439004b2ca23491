"""The default Monte Carlo solver."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.solver import Attempt, Solver
from ..core.task import R, Task
from .portfolio import Portfolio
from .runs import StatisticalTask
from .sides.attempt import TwoSides
from .sides.cut import weak_cut


@dataclass(frozen=True)
class MonteCarlo(Solver):
    """A portfolio of methods, on the whole model or on each side of a weak cut."""

    name: ClassVar[str] = "monte-carlo"

    def takes(self, task: Task[R]) -> bool:
        return isinstance(task, StatisticalTask)

    def start(self, task: Task[R], rng: np.random.Generator) -> Attempt[R]:
        assert isinstance(task, StatisticalTask)
        if cut := weak_cut(task.model, float(task.need.betas[-1])):
            return TwoSides(self, task, cut, rng)
        return Portfolio(self, task, rng)
