"""The default Monte Carlo solver: annealing first, then populations and tempering beside it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.execution import OutOfTime
from ..core.solver import Attempt, Outlook, Solver
from ..core.task import R, Task
from .annealing import Annealing
from .modes.attempt import AuditedRounds
from .population import Population
from .runs import StatisticalTask
from .tempering import Tempering

# Each method's share of the cost while none is on track. Populations win on most cold models and
# tempering on small rugged ones; annealing that has fallen behind seldom recovers.
_SHARES = {"annealing": 0.05, "population": 1.0, "tempering": 0.25}
_TRIAL_ROUNDS = 2  # a population needs two rounds to pass, since one confirms the other


@dataclass(frozen=True)
class MonteCarlo(Solver):
    """Stays with a method while it is on track, and otherwise shares its time among all three."""

    name: ClassVar[str] = "monte-carlo"

    def takes(self, task: Task[R]) -> bool:
        return isinstance(task, StatisticalTask)

    def start(self, task: Task[R], rng: np.random.Generator) -> Attempt[R]:
        return _Portfolio(self, task, rng)


class _Portfolio(Attempt[R]):
    def __init__(self, solver: Solver, task: Task[R], rng: np.random.Generator) -> None:
        super().__init__(solver, task, rng)
        self._members = [
            method.rounds(task, rng) for method in (Annealing(), Population(), Tempering())
        ]
        self._current = self._members[0]

    @property
    def cost(self) -> float:
        return sum(member.spent for member in self._members) + self._current.cost_left

    def advance(self) -> bool:
        if self._is_hopeless():
            raise OutOfTime
        is_finished = self._current.step()
        self.best = self._current.best if is_finished else self._closest().best
        if self._current.rounds and not self._current.on_track:
            previous, self._current = self._current, self._furthest_behind()
            self._current.learn_from(previous)
        return is_finished

    def _furthest_behind(self) -> AuditedRounds[R]:
        """The method with least of its share. Tempering waits for the populations' trial."""
        annealing, population, _ = self._members
        ready = self._members if population.rounds >= _TRIAL_ROUNDS else [annealing, population]
        return min(ready, key=lambda m: (m.spent + m.round_cost) / _SHARES[m.solver.name])

    def _is_hopeless(self) -> bool:
        on_track = [member for member in self._members if member.on_track]
        tested = [member for member in self._members[1:] if member.rounds >= _TRIAL_ROUNDS]
        return all(member.is_hopeless() for member in on_track or tested or self._members)

    def _closest(self) -> AuditedRounds[R]:
        return min(self._members, key=lambda member: (member.shortfall, -member.spent))

    def outlook(self) -> Outlook:
        return self._closest().outlook()

    def salvage(self) -> R | None:
        return self._closest().salvage()
