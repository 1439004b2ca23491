"""Algorithmic stochastic localization: dY = m(A, Y) dt + dB, with m from AMP and TAP.

The field Y reveals a sample bit by bit (El Alaoui, Montanari and Sellke 2022).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import ClassVar

import numpy as np

from ..core.arguments import Array, count, real
from ..core.execution import checkpoint, current_job, parallel
from ..core.model import Ising
from ..core.results import Samples
from ..core.solver import Solver
from . import theory
from .amp import amp_fields
from .tap import TAP, natural_step

_BATCH = 128  # samples whose means are one matrix product
_START_TOLERANCE = 1e-4  # far below the noise of the first step
_FIRST_TIME = 0.2  # the means move fastest at first, so the steps grow geometrically from here
_LEAST_DEPTH, _DEPTH = 2, 4  # AMP iterations in a step; more where they contract slowly
_SLOWEST_CONTRACTION = 0.9  # that is allowed for, which bounds the depth


@dataclass(frozen=True)
class Localization(Solver):
    """Settings for ``method="localization"``: sampling by stochastic localization.

    A random field grows until it has all but decided every spin, and the means are then rounded
    at random. It takes only models with many weak, random couplings, above their glass
    transition. Each sample is close to a Boltzmann draw in that few of its spins differ; the
    distribution need not be close in total variation, and it is not checked.

    Parameters
    ----------
    time : float, default 8
        How far the field is followed. Its size on each spin is then about this.
    steps : int, default 40
        The number of steps in which that is done.

    Examples
    --------
    >>> model = ig.models.sk(100, rng=0)
    >>> ig.sample(model, 0.3, n_samples=5, method=ig.Localization(steps=20), rng=0).spins.shape
    (5, 100)
    """

    time: float = 8.0
    steps: int = 40
    name: ClassVar[str] = "localization"
    batches_parts: ClassVar[bool] = True

    def __post_init__(self) -> None:
        real(self.time, "time", positive=True)
        count(self.steps, "steps")

    def sample(self, model: Ising, beta: float, size: int, rng: np.random.Generator) -> Samples:
        no_pairs = np.zeros((0, 2), int)
        start = TAP(tolerance=_START_TOLERANCE).marginals(model, beta, no_pairs).mean
        sizes = [min(_BATCH, size - first) for first in range(0, size, _BATCH)]
        batches = list(zip(sizes, rng.integers(2**63, size=len(sizes)).tolist(), strict=True))
        current_job().begin(self.name, size * self.steps)
        spins = np.vstack(parallel(partial(self._batch, model, beta, start), batches))
        return Samples.independent(model, spins, beta)

    def _batch(self, model: Ising, beta: float, start: Array, batch: tuple[int, int]) -> Array:
        size, seed = batch
        rng = np.random.default_rng(seed)
        m = np.tile(start, (size, 1))
        y = np.tile(beta * model.h, (size, 1))
        contraction = min(theory.reaction(model, beta), _SLOWEST_CONTRACTION)
        times = np.geomspace(_FIRST_TIME, _FIRST_TIME + self.time, self.steps + 1)
        for dt in np.diff(times):
            y = y + m * dt + np.sqrt(dt) * rng.standard_normal(y.shape)
            depth = _LEAST_DEPTH + int(_DEPTH * (1 - np.mean(m * m)) / (1 - contraction))
            *_, (z, ahead) = islice(amp_fields(model, beta, y, m), depth)
            correction = (ahead - m) * dt / 2  # Heun's: the drift is the mean of both ends'
            y += correction
            z, _ = natural_step(model, beta, z + correction, y)
            m = np.tanh(z)
            checkpoint(size)
        return np.where(rng.uniform(-1, 1, m.shape) < m, 1, -1).astype(np.int8)
