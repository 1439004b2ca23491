"""The answers that runs give: log Z, samples and marginals, each with its precision."""

from dataclasses import dataclass

import numpy as np

from ..chains import rows, structure
from ..core.arguments import Array
from ..core.execution import checkpoint, parallel
from ..core.model import Ising
from ..core.results import Curve, LogPartition, Marginals, Samples
from . import weights
from .runs import Need, Runs, States

_LEAST_STATES = 256  # fewer could not be checked
_EFFECTIVE = 0.65  # of the rows, as measured; the promise is a half, and the measure is noisy
_BUNDLES = 256
_REFERENCES = 8


@dataclass(frozen=True)
class LogPartitionGoal:
    model: Ising
    beta: float
    tol: float

    @property
    def need(self) -> Need:
        return Need(np.array([self.beta]), tol=self.tol)

    def assess(self, runs: Runs, rng: np.random.Generator) -> tuple[LogPartition, float]:
        value, error = runs.log_partition()
        log_z, energy = runs.curve()
        offset = self.model.offset
        error = float(np.hypot(error, min(runs.rounding, self.tol / 2)))
        curve = Curve(runs.betas, log_z - runs.betas * offset, energy + offset)
        value -= self.beta * offset
        result = LogPartition(value=value, stderr=error, beta=self.beta, _curve=curve, method="")
        return result, (error / self.tol) ** 2


def draw(states: States, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """``size`` unweighted rows, as far apart within a run as can be, and the run of each."""
    order, length = rng.permutation(len(states.rows)), states.rows.shape[1]
    counts = weights.offspring(weights.normalised(states.log_weights[order]), size, rng)
    rank = np.arange(size) - (counts.cumsum() - counts).repeat(counts)
    run = order.repeat(counts)
    return states.rows[run, length - 1 - rank * length // counts.repeat(counts)], run


def effective_size(model: Ising, drawn: Array, energies: Array, run: Array) -> float:
    """The worst over energy, magnetisation and overlap, from the variance between runs."""
    size, counts = len(run), np.bincount(run)
    runs = int(np.count_nonzero(counts))
    magnetisation = rows.magnetisation(drawn, model.n)
    if runs == size:
        return float(size)
    references = np.linspace(0, size - 1, _REFERENCES).astype(int)
    overlaps = [(np.abs(rows.overlap(drawn, drawn[k], model.n)), run != run[k]) for k in references]
    everyone, worst = np.ones(size, bool), 1.0
    scalars = energies / model.scale, magnetisation, np.abs(magnetisation)
    for group in [overlaps, *([(values, everyone)] for values in scalars)]:
        within = between = 0.0
        for values, used in group:
            if used.any() and np.ptp(values[used]) > 1e-12 * np.abs(values).max():
                centred = values[used] - values[used].mean()
                within += centred @ centred
                between += np.sum(np.bincount(run[used], centred) ** 2) * runs / max(runs - 1, 1)
        worst = max(worst, between / within if within else 1.0)
    return size / worst if runs > 1 else 1.0


@dataclass(frozen=True)
class SampleGoal:
    model: Ising
    beta: float
    size: int

    @property
    def need(self) -> Need:
        return Need(np.array([self.beta]), max(self.size, _LEAST_STATES))

    def assess(self, runs: Runs, rng: np.random.Generator) -> tuple[Samples, float]:
        model, checked = self.model, self.need.states
        drawn, run = draw(runs.states[0], checked, rng)
        spins = rows.unpack(drawn, model.n)
        energies = model.interaction(spins)
        fraction = effective_size(model, drawn, energies, run) / checked
        # The rows are grouped by run, so an even stride takes as few from each as it can.
        kept = rng.permutation(
            (np.arange(self.size) * checked + rng.integers(checked)) // self.size
        )
        run = np.unique(run[kept], return_inverse=True)[1]
        result = Samples(
            spins=spins[kept],
            energies=energies[kept] + model.offset,
            effective_size=self.size * (1.0 if run.max() + 1 == self.size else fraction),
            run=run,
            beta=self.beta,
            labels=model.labels,
            method="",
        )
        return result, _EFFECTIVE / fraction if fraction >= _EFFECTIVE else 0.85 / fraction


@dataclass(frozen=True)
class MarginalsGoal:
    """Averages each spin's mean given its neighbours, which is less noisy than the spin."""

    model: Ising
    beta: float
    tol: float
    pairs: Array

    @property
    def need(self) -> Need:
        return Need(np.array([self.beta]), int(np.clip(0.2 / self.tol**2, 1024, 2**16)))

    def assess(self, runs: Runs, rng: np.random.Generator) -> tuple[Marginals, float]:
        model, (states, log_weights) = self.model, runs.states[0]
        shares, (i, j) = weights.normalised(log_weights), self.pairs.T
        # A component without a field is symmetric, so its spins' means are known to be zero.
        symmetric, components = structure.symmetric_sites(model), model.couplings.components
        zero = np.append(
            symmetric, (symmetric[i] | symmetric[j]) & (components[i] != components[j])
        )
        count = min(len(runs), max(32, min(_BUNDLES, 2**25 // max(len(zero), 1))))
        bundle = np.arange(len(runs)) * count // len(runs)
        totals, values = np.bincount(bundle, shares), np.zeros((count, len(zero)))
        within = (shares / np.maximum(totals, 1e-300)[bundle] / states.shape[1]).repeat(
            states.shape[1]
        )
        flat, owner = states.reshape(len(within), -1), bundle.repeat(states.shape[1])
        parts = [np.flatnonzero(owner * 16 // count == k) for k in range(16 * (not zero.all()))]
        parallel(lambda own: self._add(values, flat[own], within[own], owner[own]), parts)
        mean, error = weights.weighted_mean(values, totals)
        # A value that no state happened to show may still have a chance of about one in all.
        error = np.hypot(error, 2 / (states.shape[1] * weights.effective_runs(shares)))
        mean[zero] = error[zero] = 0
        result = Marginals(
            mean=mean[: model.n],
            stderr=error[: model.n],
            correlation=mean[model.n :],
            correlation_stderr=error[model.n :],
            beta=self.beta,
            labels=model.labels,
            method="",
        )
        return result, float(error.max(initial=0) / self.tol) ** 2

    def _add(self, values: Array, states: Array, shares: Array, owner: Array) -> None:
        model, (i, j) = self.model, self.pairs.T
        for start in range(0, len(states), step := max(4, 2**18 // values.shape[1])):
            part = slice(start, start + step)
            x = rows.unpack(states[part], model.n).T.astype(np.float64, order="C").T
            means = np.tanh(self.beta * model.local_fields(x))
            products = (means[:, i] * x[:, j] + x[:, i] * means[:, j]) / 2
            bundles = np.unique(owner[part])
            values[bundles] += (
                (bundles[:, None] == owner[part]) * shares[part] @ np.hstack([means, products])
            )
            checkpoint()
