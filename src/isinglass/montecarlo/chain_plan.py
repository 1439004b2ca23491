"""What the methods that run Markov chains share: their tasks, their cost, and their batches."""

from abc import abstractmethod

import numpy as np

from ..chains import least_chains, sweep_cost
from ..chains.dynamics import step_cost
from ..chains.layout import LANES, is_packable, round_up
from ..core.model import Ising
from ..core.solver import Attempt
from ..core.task import Need, R, Task
from ..search.rounds import SearchSolver
from .modes.attempt import AuditedRounds
from .rounds import RoundsSolver
from .runs import Plan, Record

_BATCH_SWEEP_COST = 2e5  # one sweep of a batch must cost this much, to hide Python's share of it
_LEAST_BATCH, _MOST_BATCH = 512, 2**14  # chains; the ±J kernel takes 512 at once
_LARGE_MODEL = 2**17  # spins from which 512 chains no longer fit in the cache
_LARGEST_PACKED = 2**19  # up to which half as many still do, for the far quicker ±J kernel


class ChainMethod(RoundsSolver, SearchSolver):
    """A method that gives thermal averages and, cooled until it freezes, low states."""

    def takes(self, task: Task[R]) -> bool:
        return RoundsSolver.takes(self, task) or SearchSolver.takes(self, task)

    def start(self, task: Task[R], rng: np.random.Generator) -> Attempt[R]:
        if SearchSolver.takes(self, task):
            return SearchSolver.start(self, task, rng)
        return AuditedRounds(self, task, rng)


class ChainPlan(Plan[Record]):
    need: Need

    @property
    @abstractmethod
    def chains_per_run(self) -> int: ...

    @property
    @abstractmethod
    def sweeps(self) -> int:
        """Of each chain in a run."""

    def run_cost(self, model: Ising) -> float:
        return self.chains_per_run * self.sweeps * step_cost(model, self.need.betas)

    def batches(self, model: Ising, n_runs: int) -> list[int]:
        least = _LEAST_BATCH if model.n < _LARGE_MODEL else LANES
        if _LARGE_MODEL <= model.n <= _LARGEST_PACKED and is_packable(model):
            least = _LEAST_BATCH // 2
        chains = np.clip(_BATCH_SWEEP_COST / sweep_cost(model), least, _MOST_BATCH)
        filling = least_chains(model)
        chains = chains if filling == LANES else max(chains, filling, n_runs * self.chains_per_run)
        unit = LANES if self.chains_per_run == 1 else 1
        units = round_up(max(n_runs, -(-filling // self.chains_per_run)), max(unit, 2)) // unit
        per_batch = -(-max(1, int(chains / self.chains_per_run)) // unit)
        count = -(-units // per_batch)
        if 1 < count < units:
            count += count % 2  # so that two workers finish together
        return [unit * (units // count + (batch < units % count)) for batch in range(count)]
