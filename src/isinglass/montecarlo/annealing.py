"""Independent annealed chains.

log Z comes from their importance weights. Their states need no weights once the chains are seen to
forget their past at the target, and each chain then gives several, a gap apart.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..chains import least_chains
from ..chains.layout import round_up
from ..core.arguments import Array, count
from ..core.model import Ising
from . import loop, scouts
from .memory import Memory, snapshot
from .mixer import Mixer, path_cost
from .runs import Need, Review, Runs, States
from .schedule import Profile

_FREE = 2e7  # work that is spent in any case, since more chains see rarer modes
_SPREAD = 1.0  # the largest variance of the log weights that is trusted
_AIM = 0.3
_FROZEN_RUNS = 1024  # the least number of chains whose weights are trusted if they do not mix
_MOST_ROWS = 16


@dataclass(frozen=True)
class Annealing:
    """Independent annealed chains. It tunes itself; ``sweeps`` is the first schedule's length."""

    sweeps: int = 64
    name: ClassVar[str] = "annealing"

    def plan(self, model: Ising, need: Need) -> "Plan":
        profile = Profile.guess(model, need.betas[-1])
        return _design(model, need, profile, count(self.sweeps, "sweeps"), longest_gap=256)


@dataclass(frozen=True)
class Plan:
    course: loop.Course
    runs: int
    rows: int
    gap: int
    longest_gap: int
    trust_weights: bool = False
    earlier_spread: float = 32.0
    width: ClassVar[int] = 1

    @property
    def sweeps(self) -> int:
        return self.course.sweeps + len(self.course.need.betas) * self.gap * (self.rows + 3)

    def execute(self, model: Ising, runs: int, rng: np.random.Generator) -> Runs:
        gaps: list[float] = []

        def visit(mixer: Mixer, beta: float) -> Array | None:
            gap, rows = self._mix(mixer, beta)
            gaps.append(gap)
            return rows

        made = loop.anneal(model, self.course, (runs, 1), rng, visit)
        return replace(made, notes=[(made.notes[0], max(gaps))])

    def _mix(self, mixer: Mixer, beta: float) -> tuple[float, Array | None]:
        """Lengthen the gap until chains forget over it; it is infinite if they never do."""
        chains, gap = mixer.chains, self.gap
        longest = self.longest_gap if self.trust_weights else max(self.longest_gap, mixer.patience)
        # Each gap shrinks what is left of the start tenfold; more states can resolve more.
        settle = 1 + int(np.log10(max(self.course.need.states / 1000, 1)) + 0.99)
        before = snapshot(mixer, beta)
        while True:
            memory, forgets = Memory(chains.model.n), True
            rows: list[Array] = []
            while forgets and len(rows) < settle + max(self.rows, 1):
                mixer.hold(beta, gap - 1)
                if self.rows:
                    chains.symmetrise()
                after = snapshot(mixer, beta)
                memory.add(before, after)
                before, forgets = after, not memory.remembers()
                rows.append(after.rows)
            if forgets or gap >= longest:
                kept = (rows[-1:] * self.rows + rows)[-self.rows :]
                return gap if forgets else np.inf, np.stack(kept, axis=1) if self.rows else None
            gap += (gap + 1) // 2

    def review(self, model: Ising, runs: Runs, rng: np.random.Generator) -> Review:
        beta = runs.betas[-1]
        gap = max(gap for _, gap in runs.notes)
        spread = runs.spread()
        notes = {"gap": gap if gap < np.inf else None}
        if gap < np.inf and self.rows:
            states = runs.states[-1].rows[:1024, -1]
            if not scouts.stay_apart(
                scouts.send(model, self.course.need.betas, runs.lowest, rng), beta, int(gap), states
            ):
                even = [States(stop.rows, np.zeros(len(runs))) for stop in runs.states]
                return Review(replace(runs, states=even), None, True, diagnostics=notes)
            gap = np.inf
        mixes, notes = gap < np.inf, notes | {"log_weight_variance": spread}
        if not mixes and not (
            self.trust_weights and len(runs) >= _FROZEN_RUNS and spread <= _SPREAD
        ):
            return Review(runs, "the chains do not forget their past", diagnostics=notes)
        if spread > _SPREAD:
            flaw = f"the log weights have variance {spread:.3g}"
            # A longer schedule is a sure cure if the chains keep up with it: then this is about 1.
            length = self.course.learn([stages for stages, _ in runs.notes]).length
            keeps_up = spread * self.course.sweeps <= 6 * max(length, 8) ** 2
            gaining = spread < self.earlier_spread / 1.5
            return Review(
                runs, flaw, keeps_up or gaining, spread / _SPREAD if keeps_up else 1, notes
            )
        missed = scouts.missed_weight(
            scouts.send(model, self.course.need.betas, runs.lowest, rng), runs
        )
        return Review(runs, missed, mixes and not missed, diagnostics=notes)

    def revised(self, model: Ising, runs: Runs, shortfall: float) -> "Plan":
        need, profile = self.course.need, self.course.learn([stages for stages, _ in runs.notes])
        gap, spread = max(gap for _, gap in runs.notes), runs.spread()
        if gap < np.inf and not need.states and (spread > _SPREAD or shortfall > 1):
            # The weights' variance falls as 1 / sweeps. A short run understates it by the
            # correlations that it had no time to feel, so aim low.
            # Control variates leave about half of it, and do best on a small one.
            left = 1.0 if runs.controls is None else 0.4
            aim = min(
                _AIM if least_chains() == 64 else 0.7,
                (64 if left < 1 else 1024) * need.tol**2 / left,
            )
            growth = spread / aim if spread < 64 * _AIM else min(spread / 16, 8)
            sweeps = self.course.sweeps * max(growth, 2)
            plan = _design(
                model,
                need,
                profile,
                sweeps,
                self.longest_gap,
                int(gap),
                aim * left * (spread < 64 * _AIM),
            )
            return replace(plan, earlier_spread=spread)
        sweeps = self.course.sweeps * float(np.clip(spread / _AIM, 2, 8))
        plan = _design(model, need, profile, sweeps, int(np.clip(sweeps / 2, 256, 2**30)))
        if spread * self.course.sweeps / sweeps > _SPREAD:
            return plan
        runs_needed = max(
            _FROZEN_RUNS, round_up(2 * need.states, 64), 2 * self.runs * self.trust_weights
        )
        return replace(
            plan, runs=runs_needed, rows=min(plan.rows, 1), longest_gap=plan.gap, trust_weights=True
        )


def _design(
    model: Ising,
    need: Need,
    profile: Profile,
    sweeps: float,
    longest_gap: int,
    gap: int = 4,
    noise: float = 0.0,
) -> Plan:
    cost, rows = path_cost(model, need.betas), 0
    course = loop.Course.design(need, profile, min(sweeps / 4, 64), min(sweeps, 2.0**60))
    runs = max(np.clip(_FREE / (cost * (sweeps + 64)), 64, 1024), 0.9 * noise / need.tol**2)
    if need.states:
        gap = int(np.clip(_FREE / (cost * need.states * len(need.betas)), gap, 32))
        cheap = 10 * _FREE / (cost * (sweeps + 3 * gap * len(need.betas)))
        rows = int(np.clip(need.states / (cheap if gap > 4 else 64), 1, _MOST_ROWS).round())
        runs = max(runs / rows, need.states / rows, 64)
    return Plan(course, round_up(int(max(runs, least_chains())), 64), rows, gap, longest_gap)
