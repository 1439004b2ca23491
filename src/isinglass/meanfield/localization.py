"""Algorithmic stochastic localization: dY = m(A, Y) dt + dB, with m from AMP and TAP."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import ClassVar

import numpy as np

from ..core.arguments import Array, count, real
from ..core.execution import checkpoint, current_job, parallel
from ..core.model import Ising
from ..core.results import Samples
from . import theory
from .amp import amp_fields
from .tap import TAP, natural_step

_BATCH = 128  # samples whose means are one matrix product


@dataclass(frozen=True)
class Localization:
    """Follows the field Y to ``time`` in ``steps`` steps, then rounds the means at random.

    The samples are close to the Gibbs law in the share of spins that differ, not in total
    variation, and only for mean-field couplings above their transition.
    """

    time: float = 8.0
    steps: int = 40
    name: ClassVar[str] = "localization"

    def __post_init__(self) -> None:
        real(self.time, "time", positive=True)
        count(self.steps, "steps")

    def sample(self, model: Ising, beta: float, size: int, rng: np.random.Generator) -> Samples:
        start = TAP(tolerance=1e-4).marginals(model, beta, np.zeros((0, 2), int)).mean
        sizes = [min(_BATCH, size - first) for first in range(0, size, _BATCH)]
        tasks = list(zip(sizes, rng.integers(2**63, size=len(sizes)).tolist(), strict=True))
        current_job().begin(self.name, size * self.steps)
        spins = np.vstack(parallel(partial(self._batch, model, beta, start), tasks))
        return Samples.independent(model, spins, beta, method=self.name)

    def _batch(self, model: Ising, beta: float, start: Array, task: tuple[int, int]) -> Array:
        rng, m = np.random.default_rng(task[1]), np.tile(start, (task[0], 1))
        y = np.tile(beta * model.h, (task[0], 1))
        slowness = min(theory.reaction(model, beta), 0.9)
        # The means move fastest at first, so the steps grow geometrically.
        for dt in np.diff(np.geomspace(0.2, 0.2 + self.time, self.steps + 1)):
            y = y + m * dt + np.sqrt(dt) * rng.standard_normal(y.shape)
            depth = 2 + int(4 * (1 - np.mean(m * m)) / (1 - slowness))
            *_, (z, ahead) = islice(amp_fields(model, beta, y, m), depth)
            correction = (ahead - m) * dt / 2  # Heun's: the drift is the mean of both ends'
            y += correction
            m = np.tanh(natural_step(model, beta, z + correction, y)[0])
            checkpoint(task[0])
        return np.where(rng.uniform(-1, 1, m.shape) < m, 1, -1).astype(np.int8)
