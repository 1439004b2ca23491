"""Both sides of a cut answer the task by themselves, and then run on until they do so together."""

import math
from dataclasses import replace

import numpy as np

from ...core.solver import Attempt, Outlook, Solver
from ...core.task import Part, R
from ..portfolio import Portfolio
from ..rounds import hasty_result
from ..runs import StatisticalTask
from .cut import Cut
from .joining import joined

_COLD_SHARE, _HOT_SHARE = 0.6, 0.3  # of the variance; the cut's weights add the rest
_HARMLESS_INFLATION = 1.2  # a sample that passes has this much to spare
_AMPLE = 0.3  # a side's own shortfall, below which the noise is first laid to the other side
_MARGIN = 1.2  # since each joining passes over all states again
_MOST_GROWTH = 4.0  # of the runs at a time, since the first shortfall is itself noisy


class TwoSides(Attempt[R]):
    task: StatisticalTask[R]

    def __init__(
        self, solver: Solver, task: StatisticalTask[R], cut: Cut, rng: np.random.Generator
    ) -> None:
        super().__init__(solver, task, rng)
        self._cut = cut
        leverage = math.exp(2 * task.need.betas[-1] * cut.strength)
        shares = (cut.cold, _COLD_SHARE), (cut.hot, _HOT_SHARE)
        parts = (Part(sites, task.model.part(sites), share) for sites, share in shares)
        self._sides = [Portfolio(solver, task.restrict(part), rng, leverage) for part in parts]
        self._waiting = list(self._sides)

    @property
    def cost(self) -> float:
        return sum(side.cost for side in self._sides)

    def advance(self) -> bool:
        if self._waiting:
            if self._waiting[0].advance():
                self._waiting.pop(0)
            return False
        is_first = self.best is None
        shortfall, inflation = self._join()
        if is_first and self.task.need.states:  # the task's own check sees only the larger side
            shortfall = max(shortfall, inflation / _HARMLESS_INFLATION)
        if shortfall > 1:
            cheaper, dearer = sorted(self._sides, key=lambda side: side.current.spent)
            is_blameless = is_first and dearer.current.shortfall < _AMPLE
            self._waiting = [cheaper] if is_blameless else [cheaper, dearer]
            for side in self._waiting:
                side.current.top_up(min(_MARGIN * shortfall, _MOST_GROWTH))
        return shortfall <= 1

    def _join(self) -> tuple[float, float]:
        """Make the result; returns its shortfall, and the loss in worth from the cut's weights."""
        task, (cold, hot) = self.task, (side.current for side in self._sides)
        assert cold.last_round and hot.last_round and cold.best
        sides = cold.last_round.review.runs, hot.last_round.review.runs
        runs, inflation = joined(task.model, task.need.betas, self._cut, *sides, self.rng)
        result, shortfall = task.estimate(runs, self.rng)
        diagnostics = cold.best.diagnostics | {"cold_spins": len(self._cut.cold)}
        self.best = replace(result, method=cold.best.method, diagnostics=diagnostics)
        return shortfall, inflation

    def outlook(self) -> Outlook:
        outlook = (self._waiting or self._sides)[0].outlook()
        return outlook._replace(is_lower_bound=True)

    def salvage(self) -> R | None:
        return self.best or hasty_result(self.task, self.rng)
