"""Rounds of runs, until a method's checks pass and the answer is precise enough."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..chains import least_chains, sweep_cost
from ..chains.layout import round_up
from ..core.arguments import require_memory
from ..core.errors import NotConverged
from ..core.execution import OutOfTime, current_job, distribute, running
from ..core.model import Ising
from . import loop
from .mixer import path_cost
from .runs import Goal, Need, Plan, Runs, join
from .schedule import Profile

_BATCH_SWEEP = 2e5  # work in one sweep of a batch that hides Python's share of it
_TOP_UP = 16.0  # the shortfall up to which more runs are added; past it, the runs get longer
_HOPELESS = 5.0  # a projection this many times past the limit ends the call at once
_SHARES = {"annealing": 0.05, "population": 1.0, "tempering": 0.25}


class Method(Protocol):
    @property
    def name(self) -> str: ...

    def plan(self, model: Ising, need: Need) -> Plan: ...


class OverBudget(Exception):
    """The next round would cost more than another way to the answer."""


class _Attempt:
    """One method's progress towards a goal."""

    def __init__(self, method: Method, model: Ising, goal: Goal, rng: np.random.Generator) -> None:
        self.name, self.model, self.goal, self.rng = method.name, model, goal, rng
        self.plan = method.plan(model, goal.need)
        self.runs: Runs | None = None
        self.extra, self.spent, self.rounds, self.growth = self.plan.runs, 0.0, 0, 1.0
        self.on_track, self.flaw, self.shortfall = False, "no round has finished", np.inf
        self.result: Any = None
        self._sweep_cost = path_cost(model, goal.need.betas)

    def _cost(self, runs: int) -> float:
        return runs * self.plan.width * self.plan.sweeps * self._sweep_cost

    @property
    def next_cost(self) -> float:
        return self._cost(self.extra)

    def advance(self) -> bool:
        """Make the next runs; returns whether the result can be trusted."""
        plan, cost = self.plan, self.next_cost
        current_job().begin(f"{self.name}, round {self.rounds + 1}", cost)
        batches = self._batches()
        tasks = list(
            zip(batches, self.rng.integers(2**63, size=len(batches)).tolist(), strict=True)
        )
        made = distribute(partial(_execute, plan, self.model), tasks, cost / len(batches))
        self.runs = join([self.runs, *made] if self.runs else made)
        actual = sum(batch.work for batch in made)
        self._sweep_cost *= actual / cost  # cluster moves and checks come on top of the sweeps
        self.spent, self.rounds, cost = self.spent + actual, self.rounds + 1, actual
        review = plan.review(self.model, self.runs, self.rng)
        result, shortfall = self.goal.assess(review.runs, self.rng)
        notes = {"runs": len(self.runs), "sweeps": plan.sweeps, "rounds": self.rounds}
        self.result = replace(
            result, method=self.name, diagnostics=notes | (review.diagnostics or {})
        )
        self.on_track, self.shortfall = review.on_track, shortfall if not review.flaw else np.inf
        if not review.flaw and shortfall <= 1:
            return True
        self.flaw = review.flaw or f"the variance is {shortfall:.3g} times too large"
        if review.flaw or shortfall > _TOP_UP:
            self.plan = plan.revised(self.model, self.runs, shortfall)
            self.runs, self.extra = None, self.plan.runs
        else:
            more = len(self.runs) * max(1.1 * shortfall - 1, 0.2)
            self.extra = round_up(int(more), 64 if plan.width == 1 else 2)
        self.growth = max(
            1.0, cost * (review.growth if review.flaw else shortfall) / self.next_cost
        )
        return False

    def _batches(self) -> list[int]:
        """Sizes that depend on the plan and the device alone, so that workers change nothing."""
        model, width = self.model, self.plan.width
        unit = 64 if width == 1 else 1
        chains = np.clip(_BATCH_SWEEP / sweep_cost(model), 512 if model.n < 2**17 else 64, 2**14)
        chains *= 1 if least_chains() == 64 else 64  # a GPU wants them all at once
        size = round_up(max(1, int(chains / width)), unit)
        count = -(-self.extra // size)
        count += count % 2 if count > 1 and self.extra > count * unit else 0
        require_memory(
            self.extra * self.goal.need.states / self.plan.runs * model.n / 4, "the sample"
        )
        return [unit * len(part) for part in np.array_split(range(self.extra // unit), count)]


def _execute(plan: Plan, model: Ising, task: tuple[int, int]) -> Runs:
    return plan.execute(model, task[0], np.random.default_rng(task[1]))


def solve(
    model: Ising,
    goal: Goal,
    methods: Sequence[Method],
    rng: np.random.Generator,
    budget: float = np.inf,
) -> Any:
    """Work with the first method while it is on track, and else share the work among all.

    Raises `OverBudget` rather than work much more than ``budget``.
    """
    attempts = [
        _Attempt(method, model, goal, np.random.default_rng(rng.integers(2**63)))
        for method in methods
    ]
    job, current, start = current_job(), attempts[0], current_job().elapsed
    try:
        _require_precision(model, goal.need)
        while True:
            spent = sum(attempt.spent for attempt in attempts)
            if spent + current.next_cost * current.growth > budget:
                raise OverBudget
            if spent and _seconds(attempts, job.elapsed - start) > _HOPELESS * job.time_limit + 1:
                raise OutOfTime
            if current.advance():
                return current.result
            if not current.on_track:
                current = _next(attempts)
    except OutOfTime:
        seconds = max(job.elapsed + _seconds(attempts, job.elapsed - start), 2 * job.time_limit)
        best = min(attempts, key=lambda attempt: (attempt.shortfall, -attempt.spent))
        raise NotConverged(
            f"not converged within the time limit of {job.time_limit:g} s: by {best.name}, "
            f"{best.flaw}. It would need about {seconds:.2g} s or more; raise time_limit, "
            "use more workers, or ask for less",
            best.result or _first_guess(model, goal, rng),
        ) from None


def _next(attempts: list[_Attempt]) -> _Attempt:
    """The method furthest behind its share. The third waits until the second had a chance."""
    ready = attempts if len(attempts) < 3 or attempts[1].rounds > 1 else attempts[:2]
    return min(
        ready, key=lambda attempt: (attempt.spent + attempt.next_cost) / _SHARES[attempt.name]
    )


def _seconds(attempts: list[_Attempt], elapsed: float) -> float:
    """The time that the most hopeful method still needs, at the pace so far."""
    tried = [attempt for attempt in attempts if attempt.spent]
    pace = min(elapsed / sum(attempt.spent for attempt in tried), 2e-9) if tried else 1e-9
    tested = [attempt for attempt in attempts[1:] if attempt.rounds > 1]
    likely = [attempt for attempt in tried if attempt.on_track] or tested or attempts
    return pace * min(attempt.next_cost * attempt.growth for attempt in likely)


def _first_guess(model: Ising, goal: Goal, rng: np.random.Generator) -> Any:
    """Something to attach to the error when not even one round has finished."""
    course = loop.Course.design(goal.need, Profile.guess(model, goal.need.betas[-1]), 1, 2)
    with running():
        runs = loop.anneal(
            model, course, (4, 1), rng, lambda mixer, _: mixer.chains.rows()[:, None]
        )
        return replace(goal.assess(runs, rng)[0], method="annealing")


def _require_precision(model: Ising, need: Need) -> None:
    """Refuse a model whose weak couplings matter, but would be lost in sums of strong ones."""
    rounding = 2e-16 * need.betas[-1] * model.scale * float(np.linalg.norm(model.strengths))
    if rounding > 1e-3:
        sizes = np.abs(np.concatenate([model.edges[2], model.h]))
        if (weakest := sizes[sizes > 0].min()) < 1e-10 * model.scale:
            raise NotConverged(
                f"couplings from {weakest:.3g} to {model.scale:.3g} span more than Monte Carlo can "
                "hold in double precision at this beta; merge the spins that the strongest bind"
            )
