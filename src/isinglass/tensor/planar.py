"""The tensor network's attempt on a planar model: a ladder for each beta, and then its draws.

Every draw is an independent run with a weight, so the tasks' own estimators give the answers and
their errors.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from ..core import weights
from ..core.arguments import Array, require_memory
from ..core.execution import OutOfTime, current_job, overtime
from ..core.model import Ising
from ..core.results import Curve, LogPartition
from ..core.solver import Attempt, Outlook, Solver
from ..core.task import Need, R, Task
from ..kernels.ancestral import DRAWS
from ..montecarlo.runs import Runs, StatisticalTask, WeightedStates
from .contraction import moments_cost
from .ladder import Ladder, extension_cost, rounding
from .marginals import KnownMarginals, MarginalsReader
from .rung import MOST_BOND, TRIAL_GROUPS, effective_share, rung_cost
from .traits import ground_state_beta

_TRIAL_DRAWS = 2 * TRIAL_GROUPS * DRAWS  # that a ladder has when it passes
_COPIES = 5  # of the draws' bits, at the peak
_TOP_UP_MARGIN = 1.1  # since the shortfall is itself an estimate
_SPARE_DEVIATIONS = 3.5  # of the weights: about the largest among a thousand
_MOST_SPARE = 1.3  # draws for each row of a sample, that are made so that no two rows are one draw
_CHEAP_DRAWS = 2e9  # the cost up to which those are worth making
_LEAST_DRAWN_TOL = 1e-3  # of marginals, which then take a million draws
_COLD_BOND = 16  # a model that needs more is too cold for a mean-field approximation


@dataclass(frozen=True, kw_only=True)
class _DrawnRuns(Runs[None]):
    @property
    def rounding(self) -> float:
        """All sums here are in double precision."""
        return self.unresolved + rounding(self.log_z[0, -1])


def cost_from(steps: float, bond: int, need: Need) -> float:
    """At one beta, if both sweeps pass at this bond."""
    if need.operation == "marginals":
        rest = 2 * moments_cost(steps, bond)
    else:
        rest = extension_cost(steps, (bond, bond), need.states - _TRIAL_DRAWS)
    return 2 * rung_cost(steps, bond) + rest


class PlanarAttempt(Attempt[R]):
    """Each step adds a rung to a ladder, or draws from one."""

    task: StatisticalTask[R]

    def __init__(self, solver: Solver, task: Task[R], rng: np.random.Generator, bond: int) -> None:
        super().__init__(solver, task, rng)
        model, need = task.model, task.need
        self._ladders = [Ladder(model, float(b), bond, need.tol, need.known) for b in need.betas]
        self._curve = partial(_curve, model, bond, need.tol, int(rng.integers(2**63)))
        self._reader = None
        if need.operation == "marginals" and need.betas[0] <= ground_state_beta(model):
            self._reader = MarginalsReader(model, need.pairs)
        self._least = 0.0 if self._reader else float(need.states)  # draws at each beta
        self._wanted = self._least  # more, once the errors have shown that they are needed
        self._spent = 0.0
        self._misses: list[float] = []  # by which the two sweeps' derivatives have differed

    @property
    def bond(self) -> int:
        """That of the largest rung so far."""
        return max((rung.bond for ladder in self._ladders for rung in ladder.rungs), default=0)

    @property
    def next_bond(self) -> int:
        """That of the largest rung to come; 0 once all have passed."""
        return max((ladder.next_bond for ladder in self._ladders if ladder.flaw), default=0)

    @property
    def cost(self) -> float:
        return self._spent + sum(map(self._cost_left, self._ladders))

    def _cost_left(self, ladder: Ladder) -> float:
        if ladder.flaw is None:
            return ladder.extension_cost(self._lacking(ladder))
        return cost_from(ladder.steps, ladder.next_bond, self.task.need)

    def _lacking(self, ladder: Ladder) -> float:
        """How many more draws a ladder that has passed must make."""
        wanted, need = self._wanted, self.task.need
        is_cheap = ladder.extension_cost(need.states) < _CHEAP_DRAWS
        if need.operation == "sample" and need.states > _TRIAL_DRAWS and is_cheap:
            ratios = ladder.size * weights.normalised(ladder.log_weights)
            expected = 1 + _SPARE_DEVIATIONS * ratios.std()
            largest = ratios.max() if ladder.size >= wanted else expected
            wanted = max(wanted, need.states * min(largest, _MOST_SPARE))
        return wanted - ladder.size

    def _unfinished(self) -> Ladder | None:
        for ladder in self._ladders:
            if ladder.flaw or self._lacking(ladder) > 0:
                return ladder
        return None

    def advance(self) -> bool:
        if ladder := self._unfinished():
            if ladder.flaw or self._is_climbing_sooner(ladder):
                self._climb(ladder)
            else:
                self._extend(ladder)
            if len(self._ladders) > 1 and ladder is not self._unfinished():
                ladder.release()
        if self._unfinished():
            return False
        self.best, shortfall = self._read(self._reader) if self._reader else self._estimate()
        size = min(ladder.size for ladder in self._ladders)
        self._wanted = max(_TOP_UP_MARGIN * shortfall * size, self._least)
        return shortfall <= 1 and size >= self._least and not self._ladders[0].flaw

    def _is_climbing_sooner(self, ladder: Ladder) -> bool:
        """A larger bond makes log Z more precise, as more draws do."""
        if self.task.need.operation != "log_partition" or ladder.next_bond > MOST_BOND:
            return False
        return rung_cost(ladder.steps, ladder.next_bond) < self._cost_left(ladder)

    def _begin(self, stage: str, cost: float, firm: bool = False) -> None:
        current_job().begin(f"{self.solver.name}, {stage}", cost, firm=firm)
        self._spent += cost

    def _climb(self, ladder: Ladder) -> None:
        self._begin(f"bond {ladder.next_bond}", rung_cost(ladder.steps, ladder.next_bond))
        self._wanted = self._least
        ladder.climb(self.rng)

    def _extend(self, ladder: Ladder) -> None:
        lacking = self._lacking(ladder)
        bits = len(self._ladders) * (ladder.size + lacking) * ladder.model.n
        require_memory(_COPIES * bits / 8, "the sample")
        self._begin("draws", ladder.extension_cost(lacking), firm=True)
        ladder.extend(lacking, self.rng)

    def _read(self, reader: MarginalsReader) -> tuple[R, float]:
        """The marginals, and the shortfall of those that more draws would improve."""
        (ladder,), tol = self._ladders, self.task.need.tol
        cost = sum(moments_cost(ladder.steps, rung.bond) for rung in ladder.rungs)
        self._begin("marginals", cost)
        found = reader.read(ladder)
        errors, pair_errors = cast(tuple[Array, Array], (found.stderr, found.correlation_stderr))
        worst = np.append(errors, pair_errors[~reader.is_drawn]).max()
        if worst > tol:
            self._misses.append(worst)
            # Two rungs ago, both bonds were smaller. A miss that has not halved since has stalled.
            has_stalled = len(self._misses) > 2 and not worst < self._misses[-3] / 2
            if has_stalled and tol >= _LEAST_DRAWN_TOL:
                # Both bonds have grown in vain, so it is precision that fails. Draws need less.
                self._reader, self._least = None, float(self.task.need.states)
                return self._estimate()
            ladder.flaw = f"two sweeps differ by {worst:.3g} in a mean"
        shortfall = float(pair_errors[reader.is_drawn].max(initial=0) / tol) ** 2
        return self._described(self.task.ask(KnownMarginals(found), self.rng)), shortfall

    def _estimate(self) -> tuple[R, float]:
        last = self._ladders[-1]
        runs = _DrawnRuns(
            betas=np.array([last.beta]),
            log_z=last.log_weights[:, None],
            energy=last.energies[:, None],
            states=[_states(ladder) for ladder in self._ladders if self.task.need.states],
            cost=self._spent,
            unresolved=max(last.unseen, last.truncation),
        )
        result, shortfall = self.task.estimate(runs, self.rng)
        if isinstance(result, LogPartition):
            result = cast(R, replace(result, _curve=self._curve))
            if last.truncation > self.task.need.tol / 2:  # which no number of draws would mend
                last.flaw = "truncation may have lost more of Z than tol allows"
        return self._described(result), shortfall

    def _described(self, result: R) -> R:
        diagnostics = {
            "bond": self.bond,
            "draws": self._ladders[-1].size,
            "effective_share": min(effective_share(ladder.log_weights) for ladder in self._ladders),
        }
        return replace(result, diagnostics=diagnostics)

    def outlook(self) -> Outlook:
        ladder, seconds = self._unfinished(), current_job().stage.seconds_left()
        if ladder is None or ladder.flaw is None:
            obstacle = f"{self.solver.name} has passed its checks, but has not finished"
            has_several = len(self._ladders) > 1
            return Outlook(obstacle, seconds, is_lower_bound=has_several, remedy=self.task.cheaper)
        obstacle = f"by {self.solver.name}, {ladder.flaw}"
        return Outlook(obstacle, seconds, is_lower_bound=True, is_stuck=self.bond > _COLD_BOND)

    def salvage(self) -> R | None:
        if self.best is None and all(ladder.rungs for ladder in self._ladders):
            with suppress(OutOfTime), overtime():
                self.best = self._estimate()[0]
        return self.best


def _states(ladder: Ladder) -> WeightedStates:
    rows = np.concatenate([drawn.rows() for drawn in ladder.drawn])
    return WeightedStates(rows[:, None], ladder.log_weights)


def _curve(model: Ising, bond: int, tol: float, seed: int, betas: Array) -> Curve:
    """Each beta has a ladder of its own, which climbs until it passes and is precise enough."""
    rng, log_z, energy = np.random.default_rng(seed), [], []
    for beta in betas:
        ladder = Ladder(model, float(beta), bond, tol)
        while ladder.flaw or weights.log_of_mean(ladder.log_weights)[1] > tol:
            ladder.climb(rng)
        log_z.append(weights.log_mean_exp(ladder.log_weights))
        energy.append(weights.normalised(ladder.log_weights) @ ladder.energies if beta else 0.0)
    return Curve(betas, np.array(log_z), np.array(energy))
