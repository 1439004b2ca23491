"""log Z, samples and marginals: how to get each for a piece, and how the pieces combine."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..core.arguments import Array
from ..core.model import Ising
from ..core.results import Curve, LogPartition, Marginals, Samples
from ..exact.choice import Piece
from ..montecarlo import goals
from .dispatch import Part, described

_CURVE_POINTS = 17


def _by(piece: Piece) -> dict[str, Any]:
    return {"method": "exact", "diagnostics": {"solver": piece.solver.name}}


def _exact_curve(piece: Piece, betas: Array) -> Curve:
    """The energy is a central difference of log Z, good to about eight digits."""
    at, offset = piece.solver.log_partition, piece.model.offset
    energy = [(at(b * (1 - 1e-4)) - at(b * (1 + 1e-4))) / (2e-4 * b) if b else 0.0 for b in betas]
    return Curve(
        betas, np.array([at(b) for b in betas]) - betas * offset, np.array(energy) + offset
    )


def _summed_curve(beta: float, offset: float, known: Curve | None, others: list[Any]) -> Curve:
    curve = Curve(np.linspace(0, beta, _CURVE_POINTS), *np.zeros((2, _CURVE_POINTS)))
    if known:
        kept = np.unique(np.linspace(0, len(known.betas) - 1, _CURVE_POINTS).astype(int))
        curve = Curve(*(column[kept if others else slice(None)] for column in known))
    curves = [curve, *(other(curve.betas) for other in others)]
    log_z, energy = sum(c.log_z for c in curves), sum(c.energy for c in curves)
    return Curve(curve.betas, log_z - curve.betas * offset, np.add(energy, offset))


@dataclass(frozen=True)
class LogPartitionQuestion:
    beta: float
    tol: float
    states: ClassVar[bool] = False

    def cost(self, sites: Array, piece: Piece) -> float:
        return piece.cost

    def exact(self, sites: Array, piece: Piece, rng: np.random.Generator) -> LogPartition:
        value = piece.solver.log_partition(self.beta) - self.beta * piece.model.offset
        curve = partial(_exact_curve, piece)
        return LogPartition(value=value, stderr=0.0, beta=self.beta, _curve=curve, **_by(piece))

    def goal(self, sites: Array, model: Ising) -> goals.LogPartitionGoal:
        return goals.LogPartitionGoal(model, self.beta, self.tol)

    def unchecked(self, method: Any, model: Ising, rng: np.random.Generator) -> LogPartition:
        return method.log_partition(model, self.beta, rng)

    def combine(self, parts: list[Part], offset: float) -> LogPartition:
        results = [part.result for part in parts]
        inexact = next((result for result in results if result.method != "exact"), None)
        exact = [result._curve for result in results if result is not inexact]
        curve = partial(_summed_curve, self.beta, offset, inexact and inexact.curve, exact)
        return LogPartition(
            value=float(sum(result.value for result in results) - self.beta * offset),
            stderr=inexact.stderr if inexact else 0.0,
            beta=self.beta,
            _curve=inexact.curve and curve() if inexact and not exact else curve,
            **described(parts),
        )


@dataclass(frozen=True)
class SampleQuestion:
    model: Ising
    beta: float
    size: int
    states: ClassVar[bool] = True

    def cost(self, sites: Array, piece: Piece) -> float:
        return 1.5 * piece.cost

    def exact(self, sites: Array, piece: Piece, rng: np.random.Generator) -> Samples:
        spins = piece.solver.sample(self.beta, self.size, rng)
        return Samples.independent(piece.model, spins, self.beta, **_by(piece))

    def goal(self, sites: Array, model: Ising) -> goals.SampleGoal:
        return goals.SampleGoal(model, self.beta, self.size)

    def unchecked(self, method: Any, model: Ising, rng: np.random.Generator) -> Samples:
        return method.sample(model, self.beta, self.size, rng)

    def combine(self, parts: list[Part], offset: float) -> Samples:
        if len(parts) == 1 and len(parts[0].sites) == self.model.n:
            return parts[0].result
        spins = np.tile(self.model.pinned, (self.size, 1))
        run = np.arange(self.size)
        size = float(self.size)
        for part in parts:
            spins[:, part.sites] = part.result.spins
            if part.result.method != "exact":
                run, size = part.result.run, part.result.effective_size
        return Samples(
            spins=spins,
            energies=np.full(self.size, offset) + sum(part.result.energies for part in parts),
            effective_size=size,
            run=run,
            beta=self.beta,
            labels=self.model.labels,
            **described(parts),
        )


@dataclass(frozen=True)
class MarginalsQuestion:
    model: Ising
    beta: float
    tol: float
    pairs: Array
    states: ClassVar[bool] = True

    def _inside(self, sites: Array) -> Array:
        return np.isin(self.pairs, sites).all(axis=1) & (self.pairs[:, 0] != self.pairs[:, 1])

    def _own_pairs(self, sites: Array) -> Array:
        return np.searchsorted(sites, self.pairs[self._inside(sites)])

    def cost(self, sites: Array, piece: Piece) -> float:
        return 2.5 * piece.cost * (1 + len(piece.solver.pivots(self._own_pairs(sites))))

    def exact(self, sites: Array, piece: Piece, rng: np.random.Generator) -> Marginals:
        mean, correlation = piece.solver.marginals(self.beta, self._own_pairs(sites))
        return Marginals(
            mean=mean.clip(-1, 1),
            stderr=np.zeros(len(mean)),
            correlation=correlation.clip(-1, 1),
            correlation_stderr=np.zeros(len(correlation)),
            beta=self.beta,
            labels=piece.model.labels,
            **_by(piece),
        )

    def goal(self, sites: Array, model: Ising) -> goals.MarginalsGoal:
        return goals.MarginalsGoal(model, self.beta, self.tol, self._own_pairs(sites))

    def unchecked(self, method: Any, model: Ising, rng: np.random.Generator) -> Marginals:
        return method.marginals(
            model, self.beta, self._own_pairs(np.flatnonzero(self.model.pinned == 0))
        )

    def combine(self, parts: list[Part], offset: float) -> Marginals:
        mean = self.model.pinned.astype(float)
        error = np.zeros(self.model.n)
        i, j = self.pairs.T
        measured = [part for part in parts if part.result.stderr is not None]
        for part in parts:
            mean[part.sites] = part.result.mean
        for part in measured:
            error[part.sites] = part.result.stderr
        correlation = np.where(i == j, 1.0, mean[i] * mean[j])  # pieces are independent
        pair_error = np.hypot(error[i] * mean[j], mean[i] * error[j]) * (i != j)
        for part in parts:
            correlation[self._inside(part.sites)] = part.result.correlation
        for part in measured:
            pair_error[self._inside(part.sites)] = part.result.correlation_stderr
        return Marginals(
            mean=mean,
            stderr=error if len(measured) == len(parts) else None,
            correlation=correlation,
            correlation_stderr=pair_error if len(measured) == len(parts) else None,
            beta=self.beta,
            labels=self.model.labels,
            **described(parts),
        )
