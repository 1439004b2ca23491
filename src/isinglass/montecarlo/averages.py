"""Thermal averages of the energy, the magnetisation and the overlap, at many temperatures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..chains import rows
from ..core.arguments import Array
from ..core.execution import checkpoint, parallel
from ..core.model import Ising
from ..core.results import Observables
from . import weights
from .runs import Need, Runs, States

_MOST_BINS = 101
_ROWS = 4096  # unpacked at once


@dataclass(frozen=True)
class ObservablesGoal:
    """``model`` holds the free spins, and ``fixed`` the values of the others."""

    model: Ising
    fixed: Array
    betas: Array
    size: int

    @property
    def need(self) -> Need:
        return Need(np.unique(self.betas), self.size)

    @property
    def n(self) -> int:
        return max(self.model.n + len(self.fixed), 1)

    @cached_property
    def edges(self) -> Array:
        """Bins that each hold the same number of the overlap's n + 1 values, but for the ends."""
        width = -(-(self.n + 1) // _MOST_BINS)
        bins = -(-(self.n + 1) // width)
        return (
            np.arange(bins + 1) * width - (bins * width - self.n - 1) // 2 - 0.5
        ) * 2 / self.n - 1

    def assess(self, runs: Runs, rng: np.random.Generator) -> tuple[Observables, float]:
        return self.summarise(runs.states)

    def summarise(self, states: list[States]) -> tuple[Observables, float]:
        betas = self.need.betas
        found = parallel(lambda k: self._at(betas[k], states[k]), range(len(betas)))
        order, names = np.searchsorted(betas, self.betas), found[0][0]

        def column(part: int) -> dict[str, Any]:
            return {name: np.array([found[k][0][name][part] for k in order]) for name in names}

        result = Observables(
            betas=self.betas, overlap_edges=self.edges, stderr=column(1), method="", **column(0)
        )
        return result, max(shortfall for _, shortfall in found)

    def _at(self, beta: float, states: States) -> tuple[dict[str, tuple[Array, Array]], float]:
        model, (bits, log_weights), pairs = self.model, states, len(states.rows) // 2
        flat, energy = bits.reshape(bits.shape[0] * bits.shape[1], -1), []
        for start in range(0, len(flat), step := max(1, min(_ROWS, 2**24 // self.n))):
            energy.append(model.interaction(rows.unpack(flat[start : start + step], model.n)))
            checkpoint()
        energies = np.concatenate(energy).reshape(bits.shape[:2]) / model.scale
        m = (rows.magnetisation(bits, model.n) * model.n + self.fixed.sum()) / self.n
        q = (
            rows.overlap(bits[: 2 * pairs : 2], bits[1::2], model.n) * model.n + len(self.fixed)
        ) / self.n
        single = weights.normalised(log_weights)
        double = weights.normalised(log_weights[: 2 * pairs : 2] + log_weights[1::2])
        unseen = 2 / (
            bits.shape[1] * weights.effective_runs(double)
        )  # the chance of a state not met

        def mean(values: Array, shares: Array, rare: float = 1.0) -> tuple[Array, Array]:
            value, error = weights.weighted_mean(values.mean(axis=1), shares)
            return value, np.hypot(error, rare * unseen)

        # A state of chance `unseen` lies about -log(unseen) / beta above the others.
        unit, gap = beta * model.scale, -np.log(min(unseen, 0.5))
        average, error = mean(energies, single, min(gap / unit, 1.0) if unit else 0.0)
        heat = mean((unit * (energies - average)) ** 2, single, min(gap, unit) ** 2)
        second = mean(q**2, double, float(np.mean(q**2)))
        fourth = mean(q**4, double, float(np.mean(q**4)))
        ratio = fourth[0] / max(second[0] ** 2, 1e-300)
        linear = (q**4 - 2 * ratio * second[0] * q**2) / max(second[0] ** 2, 1e-300) / 2
        bins = len(self.edges) - 1
        cells = np.arange(pairs)[:, None] * bins + np.searchsorted(self.edges, q) - 1
        counts = np.bincount(cells.ravel(), minlength=pairs * bins).reshape(pairs, 1, bins)
        found = {
            "energy": (average * model.scale + model.offset, error * model.scale),
            "heat_capacity": heat,
            "magnetisation": mean(m, single),
            "abs_magnetisation": mean(np.abs(m), single),
            "overlap": mean(q, double),
            "overlap2": second,
            "overlap4": fourth,
            "binder": ((3 - ratio) / 2, mean(linear, double)[1]),
            "overlap_histogram": mean(counts / bits.shape[1], double),
        }
        noise = [
            weights.weighted_mean(values.mean(axis=1), shares)[1] ** 2 / values.var() * share
            for values, shares, share in (
                (energies, single, 1),
                (np.abs(m), single, 1),
                (q**2, double, 0.5),
            )
            if np.ptp(values) > 1e-12 * np.abs(values).max()
        ]
        return found, float(max(noise, default=0)) * self.size / 2.5
