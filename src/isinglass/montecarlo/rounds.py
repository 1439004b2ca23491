"""Rounds of independent runs, until a method's checks pass and the answer is precise enough.

A round that is merely too noisy is topped up with more runs. One that fails a check, or is far too
noisy, is discarded, and what it measured shapes a stronger plan.
"""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.arguments import require_memory
from ..core.errors import InputError, NotConverged
from ..core.execution import OutOfTime, clock, current_job, distribute, overtime
from ..core.model import Ising
from ..core.solver import Attempt, Outlook, Solver, exponent_error, require_resolvable
from ..core.task import Need, R, Task
from . import loop
from .runs import Plan, Record, Review, Runs, StatisticalTask, join

LEAST_COST = 2e6  # of one round with its checks, however small the model
_LEAST_TOL = 1e-9  # it would take 1e18 runs, and its square must not underflow
_MOST_TOP_UP = 16.0  # the shortfall up to which more runs are added; past it, the runs get longer
_TOP_UP_MARGIN = 1.1  # since the shortfall is itself an estimate
_LEAST_TOP_UP = 0.2  # of the runs so far, or the rounds would be many and small
_SLOWEST_PACE = 2e-9  # seconds for a unit of cost; short rounds overstate it by their overhead
_HARMLESS_ROUNDING = 1e-3  # in the exponent of a Boltzmann weight
_LOST_IN_SUMS = 1e-10  # a term this far below the largest keeps only six digits in a sum


class Round(NamedTuple):
    plan: Plan[Any]
    review: Review[Any]


class RoundsSolver(Solver):
    """A solver that makes independent runs. Its `plan` says how."""

    @abstractmethod
    def plan(self, model: Ising, need: Need) -> Plan[Any]:
        """The plan of the first round."""

    def takes(self, task: Task[R]) -> bool:
        return isinstance(task, StatisticalTask)

    def start(self, task: Task[R], rng: np.random.Generator) -> Attempt[R]:
        return Rounds(self, task, rng)


class Rounds(Attempt[R]):
    """One method's progress. The first step makes its plan, and each later one is a round."""

    solver: RoundsSolver
    task: StatisticalTask[R]

    def __init__(self, solver: RoundsSolver, task: Task[R], rng: np.random.Generator) -> None:
        super().__init__(solver, task, rng)
        self.rounds = 0
        self.spent = 0.0
        self.on_track = False
        self.shortfall = np.inf  # of the last round, if that passed its checks
        self.last_round: Round | None = None
        self._plan: Plan[Any] | None = None
        self._runs: Runs[Any] | None = None
        self._batches: list[int] = []
        self._flaw = "no round has finished"
        self._overhead = 1.0  # the cost of the last round over the plan's: moves and checks
        self._growth = 1.0  # how many times the next round the end is at least away
        self._pace = 0.0  # seconds for a unit of cost in the last round

    @property
    def round_cost(self) -> float:
        if self._plan is None:
            return max(self.solver.least_cost(self.task.model, self.task.need), LEAST_COST)
        return self._overhead * sum(self._batches) * self._plan.run_cost(self.task.model)

    @property
    def cost_left(self) -> float:
        return self.round_cost * self._growth

    @property
    def cost(self) -> float:
        return self.spent + self.cost_left

    def is_hopeless(self) -> bool:
        return current_job().is_hopeless(min(self._pace, _SLOWEST_PACE) * self.cost_left)

    def advance(self) -> bool:
        if self._plan is not None and self.is_hopeless():
            raise OutOfTime
        return self.step()

    def step(self) -> bool:
        model = self.task.model
        if self._plan is None:
            require_precision(model, self.task.need)
            self._adopt(self.first_plan())
            return False
        plan, start = self._plan, clock()
        runs, cost = self._make_runs(plan)
        self._pace = (clock() - start) / cost
        review = self.audited(plan, plan.review(model, runs, self.rng))
        self.last_round = Round(plan, review)
        result, shortfall = self.task.estimate(review.runs, self.rng)
        diagnostics = {"runs": len(runs), "rounds": self.rounds} | review.diagnostics
        self.best = replace(result, method=self.solver.name, diagnostics=diagnostics)
        self.on_track = review.on_track
        self.shortfall = np.inf if review.flaw else shortfall
        if self.shortfall <= 1:
            return True
        self._flaw = review.flaw or f"the variance is {shortfall:.3g} times too large"
        if self.shortfall > _MOST_TOP_UP:
            self._adopt(self.revised(plan, review, runs, shortfall))
        else:
            self.top_up(shortfall)
        needed = cost * (review.growth if review.flaw else shortfall)
        self._growth = max(1.0, needed / self.round_cost)
        return False

    def top_up(self, shortfall: float) -> None:
        """Let the next round add runs to those so far, until their variance is that much less."""
        assert self._plan and self._runs
        more = len(self._runs) * max(_TOP_UP_MARGIN * shortfall - 1, _LEAST_TOP_UP)
        self._batches = self._plan.batches(self.task.model, int(more))

    def first_plan(self) -> Plan[Any]:
        return self.solver.plan(self.task.model, self.task.need)

    def audited(self, plan: Plan[Any], review: Review[Any]) -> Review[Any]:
        """The verdict after any checks beyond the plan's own."""
        return review

    def revised(
        self, plan: Plan[Any], review: Review[Any], runs: Runs[Any], shortfall: float
    ) -> Plan[Any]:
        """``runs`` are as the plan made them, before the review changed any weights."""
        return plan.revised(self.task.model, runs, shortfall)

    def _adopt(self, plan: Plan[Any]) -> None:
        self._plan, self._runs = plan, None
        states = self.task.need.states * len(self.task.need.betas)
        require_memory(states * self.task.model.n / 4, "the sample")  # twice a bit for each spin
        self._batches = plan.batches(self.task.model, plan.n_runs)

    def _make_runs(self, plan: Plan[Record]) -> tuple[Runs[Record], float]:
        """All runs of this plan so far, and the cost of the new ones."""
        expected = self.round_cost
        current_job().begin(f"{self.solver.name}, round {self.rounds + 1}", expected)
        seeds = self.rng.integers(2**63, size=len(self._batches)).tolist()
        batches = list(zip(self._batches, seeds, strict=True))
        execute = partial(_execute, plan, self.task.model)
        made = distribute(execute, batches, expected / len(batches))
        self._runs = join([self._runs, *made] if self._runs else made)
        cost = sum(batch.cost for batch in made)
        self._overhead *= cost / expected
        self.spent += cost
        self.rounds += 1
        return self._runs, cost

    def outlook(self) -> Outlook:
        """Noise falls at a known rate, but nothing says when a failed check will pass."""
        obstacle = f"by {self.solver.name}, {self._flaw}"
        if not self.rounds:
            return Outlook(obstacle, current_job().stage.seconds_left(), is_lower_bound=True)
        seconds = self._pace * self.cost_left
        is_stuck = not self.on_track and self.shortfall == np.inf
        return Outlook(obstacle, seconds, self.shortfall == np.inf, self.task.cheaper, is_stuck)

    def salvage(self) -> R | None:
        if self.best is None and self._plan is not None:
            self.best = hasty_result(self.task, self.rng)
        return self.best


def hasty_result(task: StatisticalTask[R], rng: np.random.Generator) -> R | None:
    """Something to attach to a refusal, when not even one round has finished."""
    with suppress(OutOfTime), overtime():
        runs = loop.hasty_runs(task.model, task.need, rng)
        return replace(task.estimate(runs, rng)[0], method="annealing")
    return None


def _execute(plan: Plan[Record], model: Ising, batch: tuple[int, int]) -> Runs[Record]:
    n_runs, seed = batch
    return plan.execute(model, n_runs, np.random.default_rng(seed))


def require_precision(model: Ising, need: Need) -> None:
    """Refuse what sums of whole energies in double precision cannot resolve."""
    if need.tol < _LEAST_TOL:
        raise InputError(f"Monte Carlo cannot reach a tol of {need.tol:g}; give a larger one")
    beta = float(need.betas[-1])
    if exponent_error(model, beta) <= _HARMLESS_ROUNDING:
        return
    sizes = np.abs(np.concatenate([model.edges[2], model.h]))
    if (weakest := sizes[sizes > 0].min()) < _LOST_IN_SUMS * model.scale:
        raise NotConverged(
            f"couplings from {weakest:.3g} to {model.scale:.3g} span more than Monte Carlo can "
            "hold in double precision at this beta; merge the spins that the strongest bind"
        )
    require_resolvable(model, beta)
