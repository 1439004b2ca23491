"""Population annealing: resampling gives modes their weights, even once chains cannot cross."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..chains.layout import round_up
from ..core.arguments import Array, count
from ..core.model import Ising
from . import loop, scouts
from .mixer import Mixer, path_cost
from .runs import Need, Review, Runs
from .schedule import Profile

_FIRST_WORK = 5e7
_SPREAD = 0.4  # the largest variance of log Z between populations that is trusted
_STAGE = 0.6  # the distance between two resamplings
_MOST_SPINS = 2**28  # in one population


@dataclass(frozen=True)
class Population:
    """Independent resampled populations. It tunes itself, from at least these settings."""

    runs: int = 32
    size: int = 64
    name: ClassVar[str] = "population"

    def plan(self, model: Ising, need: Need) -> "Plan":
        profile = Profile.guess(model, need.betas[-1])
        stages = profile.length / _STAGE + 4
        course = loop.Course.design(need, profile, stages, 4 * stages + 16)
        runs = count(self.runs, "runs", least=8) * (2 if need.states else 1)
        size = min(_FIRST_WORK / (runs * course.sweeps * path_cost(model, need.betas)), 512)
        size = max(size, count(self.size, "size", least=2), need.states / runs)
        return Plan(course, runs, round_up(int(size), 64))


@dataclass(frozen=True)
class Plan:
    course: loop.Course
    runs: int
    width: int
    earlier: tuple[float, float, float] | None = None
    """log Z, its error and the spread, from the round before."""

    @property
    def sweeps(self) -> int:
        return self.course.sweeps

    def execute(self, model: Ising, runs: int, rng: np.random.Generator) -> Runs:
        wanted = self.course.need.states
        rows = min(self.width, max(64, 8 * wanted // self.runs))
        picks = np.arange(rows) * self.width // rows

        def visit(mixer: Mixer, beta: float) -> Array | None:
            if not wanted:
                return None
            mixer.hold(beta, 2 * int(self.course.steps.mean()) + 4)  # to part the copies
            mixer.chains.symmetrise()
            return mixer.chains.rows().reshape(runs, self.width, -1)[
                :, rng.integers(self.width) - picks
            ]

        return loop.anneal(model, self.course, (runs, self.width), rng, visit)

    def review(self, model: Ising, runs: Runs, rng: np.random.Generator) -> Review:
        spread, (value, error) = runs.spread(), runs.log_partition()
        notes = {"population": self.width, "log_weight_variance": spread}
        if spread > _SPREAD:
            flaw = f"log Z has variance {spread:.3g} between populations"
            improving = self.earlier is None or spread < max(self.earlier[2] / 3, 2 * _SPREAD)
            return Review(runs, flaw, improving, (spread / _SPREAD) ** 0.75, notes)
        if self.earlier is None:
            return Review(runs, "no shorter run has confirmed the result", True, diagnostics=notes)
        before, before_error, before_spread = self.earlier
        noise = 3.5 * np.hypot(error, before_error) + runs.rounding
        if not -noise <= value - before <= noise + before_spread / 2:  # small populations fall low
            return Review(runs, "runs of different length disagree", diagnostics=notes)
        missed = scouts.missed_weight(
            scouts.send(model, self.course.need.betas, runs.lowest, rng), runs
        )
        return Review(runs, missed, not missed, diagnostics=notes)

    def revised(self, model: Ising, runs: Runs, shortfall: float) -> "Plan":
        need = self.course.need
        profile = self.course.learn(runs.notes)
        spread = runs.spread()
        aim = min(0.6 * _SPREAD, 0.7 * self.runs * need.tol**2) / (3 if need.states else 1)
        growth = float(np.clip(spread / aim, 3, 12 if spread > _SPREAD else 64))
        if need.states:
            growth = max(growth, min(shortfall, 12))
        most = max(_MOST_SPINS // (model.n + 256), self.width)
        width = round_up(int(min(self.width * growth**0.6, most)), 64)
        sweeps = self.sweeps * max(growth * self.width / width, 1.3)
        course = loop.Course.design(need, profile, profile.length / _STAGE + 4, sweeps)
        return Plan(course, self.runs, width, (*runs.log_partition(), spread))
