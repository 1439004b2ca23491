"""Rounds of runs that count only once they pass the audit, and that weigh the modes it finds."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...chains import rows
from ...core.arguments import Array
from ...core.errors import NotConverged
from ...core.task import R, Task
from ..rounds import Rounds, RoundsSolver
from ..runs import Plan, Review, Runs, WeightedStates
from .audit import Audit, Weighed
from .claim import DEFAULT_GAP, Claim, Missed, Remedy
from .design import weighing_plan
from .odds import may_have_sharp_modes
from .survey import CONTROLS
from .timetable import Timetable
from .weighing import WeighingPlan

_BUDGET_SHARE = 0.03  # of the runs' cost, for the search for ground states and for other starts
_LEAST_BUDGET = 2e6
_LONG_SEARCH = 1e9  # about a second, before a refusal
_RESOLVED_STATES = 1.5  # a mode that this many of the states wanted would fall in must be there
_RESOLVED_ERRORS = 1.5  # and so must one that would move log Z by this many standard errors
_PATIENCE = 1e8  # the cost up to which chains that lag may still catch up by themselves
_BETA_STRIDE = 4  # every fourth beta is audited, and any next to one that shows a second mode


class AuditedRounds(Rounds[R]):
    """``leverage`` is the most by which later weights may raise a mode's probability."""

    def __init__(
        self, solver: RoundsSolver, task: Task[R], rng: np.random.Generator, leverage: float = 1.0
    ) -> None:
        super().__init__(solver, task, rng)
        self._leverage = leverage
        self._timetable = Timetable(task.model)
        self._missed: list[Missed] = []
        self._sampled: list[Array] = []  # for each beta, some states of the modes found by cooling
        self._next_plan: Plan[Any] | None = None  # the plan that the last audit calls for

    def learn_from(self, other: Self) -> None:
        """Take in the modes that another method has found, before a round of this one.

        If it has weighed them well, and this method has yet to start, they are weighed here too.
        Otherwise they are only starts for the next audit.
        """
        if not self.rounds and other._has_weighed():
            self._missed, self._sampled = list(other._missed), other._sampled
        else:
            known = {id(mode.states) for mode in self._missed}
            new = (mode for mode in other._missed if id(mode.states) not in known)
            self._missed += _left_to_the_method(new)

    def _has_weighed(self) -> bool:
        if self.last_round is None:
            return False
        plan, review = self.last_round
        return isinstance(plan, WeighingPlan) and plan.is_weighed(review.runs)

    def first_plan(self) -> Plan[Any]:
        if plan := self._weighing_plan(gap=None):
            return plan
        self._missed = _left_to_the_method(self._missed)
        return super().first_plan()

    def audited(self, plan: Plan[Any], review: Review[Any]) -> Review[Any]:
        is_due = self._timetable.is_due(plan, review, self.spent)
        missed = self._missed_modes(plan, review) if is_due else []
        if missed:
            return self._with_missed(plan, review, missed)
        if is_due:
            self._timetable.note_clean(plan, review, self.spent)
        if self._crosses_a_jump(plan, review):
            self._next_plan = self._plan_from_sampled_modes(review)
        return replace(review, on_track=True) if self._next_plan else review

    def _with_missed(
        self, plan: Plan[Any], review: Review[Any], missed: list[Missed]
    ) -> Review[Any]:
        if not isinstance(plan, WeighingPlan):
            by_beta = range(len(review.runs.states))
            self._sampled = [self._some_states(_states(review, k)) for k in by_beta]
        self._missed += missed
        self._timetable.note_missed()
        if any(mode.remedy is not Remedy.RUN_LONGER for mode in missed):
            self._next_plan = self._weighing_plan(review.gap)
        if self._next_plan is None:
            self._do_without(plan, missed)
            if review.flaw and self._next_plan is None:
                self._timetable.postpone(self.spent)
                return review
        flaw = f"the runs miss a mode, which differs in {len(missed[0].sites)} spins"
        return replace(review, flaw=flaw, on_track=isinstance(self._next_plan, WeighingPlan))

    def _crosses_a_jump(self, plan: Plan[Any], review: Review[Any]) -> bool:
        """Whether the chains mix at the target, but lag so far on the way that log Z is lost."""
        lags = review.lags and bool(review.gap) and (not review.on_track or self.spent > _PATIENCE)
        is_first = not (self._missed or isinstance(plan, WeighingPlan))
        return lags and is_first and may_have_sharp_modes(self.task.model)

    def _plan_from_sampled_modes(self, review: Review[Any]) -> WeighingPlan | None:
        """Annealing from those modes crosses no transition."""
        (beta,), everything = self.task.need.betas, np.arange(self.task.model.n)
        self._sampled = [self._some_states(_states(review, 0))]
        self._missed = [Missed(beta, self._sampled[0], everything, everything, 0.0, Remedy.WEIGH)]
        self._timetable.note_missed()
        if (plan := self._weighing_plan(review.gap)) is None:
            self._missed = _left_to_the_method(self._missed)
        return plan

    def _do_without(self, plan: Plan[Any], latest: list[Missed]) -> None:
        """The latest modes are too many to weigh. If they touch a weighed region, so are all."""
        self._timetable.may_rescue = False
        kept = len(self._missed) - len(latest)
        if isinstance(plan, WeighingPlan) and any(plan.overlaps(own.core) for own in latest):
            kept, self._next_plan = 0, super().first_plan()
        self._missed[kept:] = _left_to_the_method(self._missed[kept:])

    def revised(
        self, plan: Plan[Any], review: Review[Any], runs: Runs[Any], shortfall: float
    ) -> Plan[Any]:
        weighing, self._next_plan = self._next_plan, None
        if not weighing and review.gap and isinstance(plan, WeighingPlan) and plan.must_widen(runs):
            everything = np.arange(self.task.model.n)
            self._missed = [
                mode._replace(sites=everything, core=everything) for mode in self._missed
            ]
            weighing = self._weighing_plan(review.gap)
        return weighing or super().revised(plan, review, runs, shortfall)

    def _some_states(self, states: WeightedStates) -> Array:
        return rows.unpack(states.packed[states.draw(CONTROLS, self.rng)], self.task.model.n)

    def _weighing_plan(self, gap: int | None) -> WeighingPlan | None:
        missed = [mode for mode in self._missed if mode.remedy is not Remedy.RUN_LONGER]
        if not missed:
            return None
        model, need, gap = self.task.model, self.task.need, gap or DEFAULT_GAP
        return weighing_plan(model, need, missed, self._sampled, gap, self.solver.plan, self.rng)

    def _missed_modes(self, plan: Plan[Any], review: Review[Any]) -> list[Missed]:
        model, need = self.task.model, self.task.need
        coldest_first = range(len(need.betas))[::-1]
        routine = coldest_first[::_BETA_STRIDE]
        budget = max(_BUDGET_SHARE * self.spent, _LEAST_BUDGET * need.share) / len(routine)
        given = np.zeros((0, model.n), np.int8) if need.known is None else need.known
        known = np.vstack([given, *(mode.states[0] for mode in self._missed), *self._sampled[-1:]])
        missed: list[Missed] = []
        has_suspects = False
        for k in coldest_first:
            if has_suspects or k in routine:
                mixtures = plan.mixtures[k] if isinstance(plan, WeighingPlan) else []
                weighed = [Weighed(mixture.region.sites, mixture.modes) for mixture in mixtures]
                claim = self._claim(plan, review, k)
                audit = Audit(model, claim, known, budget, self.rng)
                missed += audit.missed_modes(weighed)
                has_suspects = audit.has_suspects
                self._timetable.has_liquid |= audit.has_liquid
                if not (missed or weighed or claim.is_stuck) and audit.may_be_supercooled():
                    missed, has_suspects = self._hidden_modes(claim, known), True
        return missed

    def _hidden_modes(self, claim: Claim, known: Array) -> list[Missed]:
        """A far longer search, where a mode is likely to be hidden; or a refusal."""
        audit = Audit(self.task.model, claim, known, _LONG_SEARCH, self.rng)
        missed = audit.missed_modes([])
        # A liquid of so many spins is beyond any search; a smaller core has had a fair one.
        if missed or not (audit.has_liquid and audit.may_be_supercooled()):
            return missed
        raise NotConverged(
            f"at beta = {claim.beta:g} the chains stay disordered, but the couplings leave room "
            "for a far deeper state, as in a model with a planted solution, and no search found "
            "one; lower beta or, if you know that state, give it to log_probability"
        )

    def _claim(self, plan: Plan[Any], review: Review[Any], k: int) -> Claim:
        need, runs = self.task.need, review.runs
        if need.states:
            resolution = _RESOLVED_STATES / need.states
        else:
            _, error = runs.log_partition()
            resolution = _RESOLVED_ERRORS * min(error + runs.rounding, need.tol)
        return Claim(
            beta=need.betas[k],
            states=_states(review, k),
            log_z=runs.log_z_at(need.betas[k]),
            gap=review.gap,
            resolution=resolution / self._leverage,
            is_stuck=bool(review.flaw),
            has_cluster_moves=not isinstance(plan, WeighingPlan) or bool(plan.outside),
        )


def _left_to_the_method(missed: Iterable[Missed]) -> list[Missed]:
    return [mode._replace(remedy=Remedy.RUN_LONGER) for mode in missed]


def _states(review: Review[Any], k: int) -> WeightedStates:
    """The states at one beta. Where the runs fail their checks, their weights mean little."""
    states = review.runs.states[k]
    return states._replace(log_weights=np.zeros(len(states.packed))) if review.flaw else states
