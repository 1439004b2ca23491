"""What independent runs deliver, and what a caller wants of them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..core.arguments import Array
from . import weights


class States(NamedTuple):
    """``rows[run, k]`` are states at one beta, as bits. All states of a run share its weight."""

    rows: Array
    log_weights: Array


@dataclass(frozen=True)
class Runs:
    """Independent runs. Energies and log Z leave out the model's offset.

    ``log_z[run, k]`` and ``energy[run, k]`` are estimates at ``betas[k]``. With ``unbiased``, it is
    the estimates of Z that have the right mean; otherwise it is those of log Z. ``states`` has an
    entry for each beta of the goal. ``notes`` holds what the method measured in each batch.
    ``lowest`` holds low states that were met, and ``controls[run]`` variables of mean zero that
    follow the noise in log Z.
    """

    betas: Array
    log_z: Array
    energy: Array
    states: list[States]
    lowest: Array
    work: float
    unbiased: bool = True
    notes: list[Any] = field(default_factory=list)
    controls: Array | None = None

    def __len__(self) -> int:
        return len(self.log_z)

    def log_partition(self) -> tuple[float, float]:
        """The estimate at the last beta, and its standard error."""
        if self.unbiased:
            return weights.log_of_mean(self.log_z[:, -1], self.controls)
        value, error = weights.weighted_mean(self.log_z[:, -1], np.full(len(self), 1 / len(self)))
        return float(value), float(error)

    @property
    def rounding(self) -> float:
        """How far the kernels' rounding can move log Z; large sums are made in double precision."""
        size, spins = abs(self.log_z[0, -1]), self.log_z[0, 0]
        return float(1e-4 + 2e-7 * min(size, 100 * spins) + 1e-14 * size)

    def curve(self) -> tuple[Array, Array]:
        """log Z and the mean energy at each of ``betas``."""
        if not self.unbiased:
            return self.log_z.mean(axis=0), self.energy.mean(axis=0)
        energy = (weights.normalised(self.log_z, 0) * self.energy).sum(axis=0)
        log_z = weights.log_mean_exp(self.log_z, 0)
        # The control variates' correction accrues along the way.
        share = self.betas / (self.betas[-1] or 1)
        return log_z + share * (self.log_partition()[0] - log_z[-1]), energy

    def spread(self) -> float:
        """The largest variance of log Z between runs, among the betas at which it is used."""
        used = [states.log_weights for states in self.states] or [self.log_z[:, -1]]
        return max(map(weights.spread, used))


def join(batches: list[Runs]) -> Runs:
    def joined(name: str) -> Array:
        return np.concatenate([getattr(batch, name) for batch in batches])

    states = [
        States(*map(np.concatenate, zip(*stop, strict=True)))
        for stop in zip(*(batch.states for batch in batches), strict=True)
    ]
    notes = [note for batch in batches for note in batch.notes]
    names = ["log_z", "energy", "lowest"] + ["controls"] * (batches[0].controls is not None)
    arrays: dict[str, Any] = {name: joined(name) for name in names}
    work = sum(batch.work for batch in batches)
    return replace(batches[0], states=states, notes=notes, work=work, **arrays)


class Need(NamedTuple):
    """Rising ``betas``, and the independent states wanted at each; none means log Z to ``tol``."""

    betas: Array
    states: int = 0
    tol: float = np.inf


class Goal(Protocol):
    """A question that runs can answer."""

    @property
    def need(self) -> Need: ...

    def assess(self, runs: Runs, rng: np.random.Generator) -> tuple[Any, float]:
        """The result, and the factor by which its variance is still too large."""


class Plan(Protocol):
    """A method's settings for one round. It is sent to other processes, so it holds only data."""

    @property
    def runs(self) -> int:
        """How many runs to start with."""

    @property
    def width(self) -> int:
        """Chains in a run."""

    @property
    def sweeps(self) -> int:
        """Sweeps of each chain in a run."""

    def execute(self, model: Any, runs: int, rng: np.random.Generator) -> Runs:
        """Make a batch of runs."""

    def review(self, model: Any, runs: Runs, rng: np.random.Generator) -> "Review":
        """Check the runs made so far."""

    def revised(self, model: Any, runs: Runs, shortfall: float) -> "Plan":
        """A stronger plan, for runs that failed a check or are far too noisy."""


class Review(NamedTuple):
    """``flaw`` says which check failed, if any; ``on_track`` that more of the same will cure it.

    ``growth`` is a low estimate of how many times more work the checks need.
    """

    runs: Runs
    flaw: str | None
    on_track: bool = False
    growth: float = 1.0
    diagnostics: dict[str, Any] | None = None
