"""When runs are audited: before their answer counts, and now and then while they are stuck."""

from dataclasses import dataclass
from typing import Any

from ...chains.dynamics import mixes_by_clusters
from ...core.model import Ising
from ..runs import Plan, Review
from .odds import may_have_sharp_modes
from .weighing import WeighingPlan

_SLOW = 2e8  # the cost from which runs that still fail their checks count as stuck
_STUCK_SPACING = 4  # growth in the cost between two audits of runs that are stuck
_MIXING_SPACING = 16  # and between two of chains that mix, where only the budget changes


@dataclass
class Timetable:
    """Times are costs that the method has ``spent``."""

    model: Ising
    has_liquid: bool = False
    """Then the last audit needs a good log Z, and cannot go early."""
    may_rescue: bool = True
    """Whether weighing some modes may still help runs that are stuck."""
    _next_audit: float = 0.0
    _has_mixed: bool = False  # whether the last clean audit was of chains that mix
    _passed: Plan[Any] | None = None

    def is_due(self, plan: Plan[Any], review: Review[Any], spent: float) -> bool:
        """Chains that mix give good states however noisy their weights are, so they go early."""
        if plan is self._passed or (review.gap and mixes_by_clusters(self.model)):
            return False
        is_time = spent >= self._next_audit
        if not review.flaw:
            return is_time or not (review.gap and self._has_mixed)
        if isinstance(plan, WeighingPlan) and not plan.is_weighed(review.runs):
            return False
        is_slow = not review.on_track or spent > _SLOW
        may_rescue = self.may_rescue and is_slow and may_have_sharp_modes(self.model)
        return is_time and (may_rescue or bool(review.gap))

    def note_clean(self, plan: Plan[Any], review: Review[Any], spent: float) -> None:
        self._passed = None if review.flaw else plan
        self._next_audit = spent * (_MIXING_SPACING if review.gap else _STUCK_SPACING)
        self._has_mixed = bool(review.gap) and not self.has_liquid

    def note_missed(self) -> None:
        self._next_audit = 0.0

    def postpone(self, spent: float) -> None:
        self._next_audit = _MIXING_SPACING * spent
