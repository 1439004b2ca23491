"""The tensor network as a solver: which models it takes, and when it is worth its cost."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.arguments import count
from ..core.errors import InputError
from ..core.model import Ising
from ..core.solver import Attempt, Outlook, Solver
from ..core.task import Need, R, Task
from ..exact.mincut import gauge
from ..exact.planarity import may_be_planar, planar_embedding
from ..montecarlo.rounds import hasty_result, require_precision
from ..montecarlo.runs import StatisticalTask
from .planar import PlanarAttempt, cost_from
from .rung import MOST_BOND
from .seam import SeamChains
from .sweep import STEPS_PER_SPIN
from .torus import torus_of
from .traits import typical_coupling

# Beta times the couplings of a typical spin, in root mean square. A square magnet orders at 0.88.
_SLUGGISH = 0.7  # from here on, chains take far longer than they expect to
# On a frustrated torus this cold and this large, a seam's chains are far quicker than any others.
_FROZEN_TORUS, _LARGE_TORUS = 3.0, 24**2
_PROMISING_BOND = 48  # up to which other chains wait on a planar model
_PROMISING_GROWTH = 16  # in the cost, up to which they wait on a torus


@dataclass(frozen=True)
class TensorNetwork(Solver):
    """Independent draws of a planar model, at any field, from a boundary matrix product state.

    Importance weights correct the draws, and check them. The bond grows until two sweeps in
    opposite directions agree. A periodic square lattice is sampled by Markov chains, whose steps
    draw all spins but one row and one column afresh; its log Z is left to other methods.

    Parameters
    ----------
    bond : int
        The bond dimension of the first sweep, at most 128. Later ones tune themselves.

    Raises
    ------
    InputError
        If ``bond`` is not such a number.

    Examples
    --------
    >>> glass = ig.models.lattice((40, 40), h=0.3, rng=0)
    >>> round(ig.log_partition(glass, 2.0, method=ig.TensorNetwork(bond=8), rng=0).value, 1)
    4335.2
    """

    bond: int = 4
    name: ClassVar[str] = "tensor-network"

    def __post_init__(self) -> None:
        if count(self.bond, "bond") > MOST_BOND:
            raise InputError(f"bond is {self.bond}; it must be at most {MOST_BOND}")

    def takes(self, task: Task[R]) -> bool:
        return isinstance(task, StatisticalTask)

    def least_cost(self, model: Ising, need: Need) -> float:
        if not may_be_planar(model.couplings):
            return math.inf
        return len(need.betas) * cost_from(STEPS_PER_SPIN * model.n, int(self.bond), need)

    def cost(self, model: Ising, need: Need) -> float:
        if _is_for_chains(model, need):
            return SeamChains(int(self.bond)).least_cost(model, need)
        return self.least_cost(model, need) if planar_embedding(model.couplings) else math.inf

    def start(self, task: Task[R], rng: np.random.Generator) -> Attempt[R]:
        return _Attempt(self, task, rng)


class _Attempt(Attempt[R]):
    """The first step finds the graph's shape, and the attempt for that shape takes the others."""

    solver: TensorNetwork
    task: StatisticalTask[R]

    def __init__(self, solver: TensorNetwork, task: Task[R], rng: np.random.Generator) -> None:
        super().__init__(solver, task, rng)
        self._shaped: Attempt[R] | None = None
        self._least_cost = 0.0  # so that it declines at once, and the others' reasons come last
        self._coldness = 0.0

    @property
    def cost(self) -> float:
        return self._shaped.cost if self._shaped else self._least_cost

    @property
    def goes_first(self) -> bool:
        """Chains compete only for samples of a hot model, and once this attempt has grown dear."""
        model, need = self.task.model, self.task.need
        if not self.is_planned:
            return False
        if _is_for_chains(model, need):
            is_frozen = self._coldness >= _FROZEN_TORUS and gauge(model.couplings) is None
            is_promising = self.cost <= _PROMISING_GROWTH * self._least_cost
            return is_frozen and is_promising and model.n >= _LARGE_TORUS and len(need.betas) == 1
        bond = self._shaped.next_bond if isinstance(self._shaped, PlanarAttempt) else 0
        is_hot_sample = need.operation == "sample" and self._coldness < _SLUGGISH
        return not is_hot_sample and bond <= _PROMISING_BOND

    def advance(self) -> bool:
        if not self.is_planned:
            self._plan()
            return False
        if self._shaped is None:
            self._shaped = self._attempt_for_shape()
        is_finished = self._shaped.advance()
        self.best = self._shaped.best
        return is_finished

    def _plan(self) -> None:
        model, need = self.task.model, self.task.need
        self._least_cost, self.is_planned = self.solver.cost(model, need), True
        if self._least_cost == math.inf:
            kinds = "a planar graph, or a periodic square lattice"
            kinds = "a planar graph" if need.operation == "log_partition" else kinds
            raise InputError(f"for this task, the tensor network needs {kinds}")
        require_precision(model, need)
        self._coldness = float(need.betas[-1]) * typical_coupling(model)

    def _attempt_for_shape(self) -> Attempt[R]:
        bond = int(self.solver.bond)
        if _is_for_chains(self.task.model, self.task.need):
            return SeamChains(bond).start(self.task, self.rng)
        return PlanarAttempt(self.solver, self.task, self.rng, bond)

    def outlook(self) -> Outlook:
        if self._shaped:
            return self._shaped.outlook()
        return Outlook(f"{self.solver.name} has not got past its planning")

    def salvage(self) -> R | None:
        """Before the first draws, a hasty annealing stands in for them."""
        result = self._shaped.salvage() if self._shaped else None
        return result or hasty_result(self.task, self.rng)


def _is_for_chains(model: Ising, need: Need) -> bool:
    return need.operation != "log_partition" and torus_of(model.couplings) is not None
