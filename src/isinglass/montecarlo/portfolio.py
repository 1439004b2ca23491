"""A portfolio of methods: annealing first, then populations and tempering beside it."""

import numpy as np

from ..core.execution import OutOfTime
from ..core.solver import Attempt, Outlook, Solver
from ..core.task import R, Task
from .annealing import Annealing
from .modes.attempt import AuditedRounds
from .population import Population
from .tempering import Tempering

# Each method's share of the cost while none is on track. Populations win on most cold models and
# tempering on small rugged ones; annealing that has fallen behind seldom recovers.
_SHARES = {"annealing": 0.05, "population": 1.0, "tempering": 0.25}
_TRIAL_ROUNDS = 2  # a population needs two rounds to pass, since one confirms the other


class Portfolio(Attempt[R]):
    """Stays with a method while it is on track, and otherwise shares its time among all three."""

    def __init__(
        self, solver: Solver, task: Task[R], rng: np.random.Generator, leverage: float = 1.0
    ) -> None:
        super().__init__(solver, task, rng)
        methods = Annealing(), Population(), Tempering()
        self._members = [AuditedRounds(method, task, rng, leverage) for method in methods]
        self.current = self._members[0]

    @property
    def cost(self) -> float:
        return sum(member.spent for member in self._members) + self.current.cost_left

    def advance(self) -> bool:
        if self._is_hopeless():
            raise OutOfTime
        is_finished = self.current.step()
        self.best = self.current.best if is_finished else self._closest().best
        if self.current.rounds and not (is_finished or self.current.on_track):
            previous, self.current = self.current, self._furthest_behind()
            self.current.learn_from(previous)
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
