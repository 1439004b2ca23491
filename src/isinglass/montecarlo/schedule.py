"""Where a run should spend its steps between beta = 0 and the target.

The distance between two temperatures is the integral of the energy's standard deviation. Stages
and rungs are spaced evenly in it, and sweeps go where the energy is slow as well.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..core.arguments import Array
from ..core.model import Ising

_POINTS = 1024
_LEAST_DENSITY = 0.2  # so that a quiet range of beta, which may hide a transition, gets some steps


@dataclass(frozen=True)
class Profile:
    """Distance per unit of ``log(1 + beta / unit)``, and the energy's memory in sweeps."""

    unit: float
    grid: Array
    density: Array
    slowness: Array
    most: float
    scale: float

    @classmethod
    def guess(cls, model: Ising, beta: float) -> "Profile":
        strongest = float(model.strengths.max(initial=0)) or 1.0
        unit = 1 / (strongest * model.scale)
        density = max(float(np.linalg.norm(model.strengths)) / strongest, 1.0)
        grid = np.linspace(0, np.log1p(min(beta / unit, 1e300)), _POINTS)
        ones = np.ones(_POINTS)
        return cls(unit, grid, density * ones, ones, 2 * np.sqrt(model.n + 1), model.scale)

    def measured(self, edges: Array, distances: Array, slowness: Array | None = None) -> "Profile":
        """The profile with the distances that a run saw between ``edges``."""
        gaps, middles = np.diff(edges), (edges[1:] + edges[:-1]) / 2
        at = np.log1p(middles / self.unit)
        widths = np.maximum(gaps / (middles + self.unit), 1e-300)
        density = np.clip(distances / widths, _LEAST_DENSITY, self.most)
        times = self.slowness if slowness is None else np.interp(self.grid, at, slowness)
        return replace(self, density=np.interp(self.grid, at, density), slowness=times)

    def _distance(self, weight: Array | float = 1.0) -> Array:
        density = self.density * weight
        return np.append(0, np.cumsum((density[1:] + density[:-1]) / 2 * np.diff(self.grid)))

    @property
    def length(self) -> float:
        return float(self._distance()[-1])

    def ladder(self, intervals: int, stops: Array) -> Array:
        """Betas from 0, in at least that many near-equal intervals, that include ``stops``."""
        distance, betas = self._distance(), [np.zeros(1)]
        marks = np.interp(np.log1p(stops / self.unit), self.grid, distance)
        for (start, end), stop in zip(pairwise([0.0, *marks]), stops, strict=True):
            steps = max(1, int(np.ceil(intervals * (end - start) / (distance[-1] or 1) - 1e-6)))
            between = np.interp(np.linspace(start, end, steps + 1)[1:-1], distance, self.grid)
            betas.append(np.append(self.unit * np.expm1(between), stop))
        return np.concatenate(betas)

    def share(self, betas: Array, sweeps: int) -> Array:
        """How many of ``sweeps`` each interval of ``betas`` gets; at least one."""
        effort = self._distance(np.sqrt(self.slowness))
        reached = np.interp(np.log1p(betas / self.unit), self.grid, effort) / (effort[-1] or 1)
        return np.maximum(np.diff(np.rint(sweeps * reached)), 1).astype(np.int64)
