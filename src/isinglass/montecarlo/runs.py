"""Independent runs: what they deliver, the plan that makes them, and the tasks that they answer.

A run is one annealed chain, one population, or one ladder of replicas. Every error bar comes from
the differences between runs, so none depends on an estimate of an autocorrelation time.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np

from ..core import weights
from ..core.arguments import Array
from ..core.model import Ising
from ..core.task import R, Task

Record = TypeVar("Record")
Other = TypeVar("Other")

# How far the kernels' rounding moves log Z: single precision holds sums of up to about a hundred
# times the entropy, and larger ones are made in double precision.
_LEAST_ROUNDING, _SINGLE_ROUNDING, _DOUBLE_ROUNDING = 1e-4, 2e-7, 1e-14
_SINGLE_REACH = 100
_WEIGHTED_BLOCKS = 16  # few, so that each has runs enough for their weights to act


def places_of(wanted: Array | float, betas: Array) -> Array:
    """Where each wanted beta stands among rising ``betas``; the last place, if it has several."""
    return np.searchsorted(betas, wanted, side="right") - 1


class WeightedStates(NamedTuple):
    """``packed[run, k]`` are states at one beta, as bits. All states of a run share its weight."""

    packed: Array
    log_weights: Array

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The run and the place of ``size`` unweighted states, spaced evenly within each run."""
        order, length = rng.permutation(len(self.packed)), self.packed.shape[1]
        counts = weights.offspring(weights.normalised(self.log_weights[order]), size, rng)
        rank = np.arange(size) - (counts.cumsum() - counts).repeat(counts)
        return order.repeat(counts), length - 1 - rank * length // counts.repeat(counts)

    def draw_in_blocks(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, int]:
        """As `draw`, but state k is in block ``k % blocks``, and no two blocks share a run.

        Also returns the number of blocks. It is a power of two, so that the blocks of a model's
        parts line up.
        """
        runs = len(self.packed)
        most = min(runs, _WEIGHTED_BLOCKS) if np.ptp(self.log_weights) else runs
        blocks = 1 << (most.bit_length() - 1)
        run, place = np.empty((2, size), np.int64)
        for block in range(min(blocks, size)):
            own = WeightedStates(self.packed[block::blocks], self.log_weights[block::blocks])
            own_run, own_place = own.draw(len(run[block::blocks]), rng)
            shuffled = rng.permutation(len(own_run))
            run[block::blocks] = block + blocks * own_run[shuffled]
            place[block::blocks] = own_place[shuffled]
        return run, place, blocks


@dataclass(frozen=True, kw_only=True)
class Runs(Generic[Record]):
    """What independent runs found. Runs are the first axis of every array but ``betas``."""

    betas: Array
    log_z: Array
    """An estimate at each of ``betas``, which start at 0."""
    energy: Array
    states: list[WeightedStates]
    """One entry for each beta of the need."""
    cost: float
    z_is_unbiased: bool = True
    """Whether it is the estimates of Z that have the right mean, or those of log Z."""
    records: list[Record] = field(default_factory=list)
    """What the plan measured in each batch, for its checks."""
    unresolved: float = 0.0
    """An error in log Z that the differences between the runs cannot show."""
    controls: Array | None = None
    """Control variates: numbers of mean zero that follow the noise in log Z."""

    def __len__(self) -> int:
        return len(self.log_z)

    def with_record(self, record: Other) -> "Runs[Other]":
        return replace(cast("Runs[Other]", self), records=[record])

    def log_partition(self) -> tuple[float, float]:
        """The estimate at the last beta, and its standard error."""
        if self.z_is_unbiased:
            return weights.log_of_mean(self.log_z[:, -1], self.controls)
        return weights.plain_mean(self.log_z[:, -1])

    @property
    def rounding(self) -> float:
        """How far the kernels' rounding, and what is unresolved, can move log Z."""
        size, entropy = abs(self.log_z[0, -1]), self.log_z[0, 0]
        in_single = min(size, _SINGLE_REACH * entropy)
        return float(
            _LEAST_ROUNDING
            + self.unresolved
            + _SINGLE_ROUNDING * in_single
            + _DOUBLE_ROUNDING * size
        )

    def curve(self) -> tuple[Array, Array]:
        """log Z and the mean energy at each of ``betas``."""
        if not self.z_is_unbiased:
            return self.log_z.mean(axis=0), self.energy.mean(axis=0)
        energy = (weights.normalised(self.log_z, 0) * self.energy).sum(axis=0)
        log_z = weights.log_mean_exp(self.log_z, 0)
        correction = self.log_partition()[0] - log_z[-1]  # by the control variates
        accrued = self.betas / (self.betas[-1] or 1)
        return log_z + accrued * correction, energy

    def log_z_at(self, betas: Array | float) -> Array:
        """Each run's estimate, at betas of the need."""
        return self.log_z[:, places_of(betas, self.betas)]

    def log_weight_variance(self) -> float:
        """The largest variance of log Z between runs, among the betas at which it is used."""
        used = [states.log_weights for states in self.states] or [self.log_z[:, -1]]
        return max(map(weights.log_weight_variance, used))


def join(batches: list[Runs[Record]]) -> Runs[Record]:
    states = [
        WeightedStates(*map(np.concatenate, zip(*at_one_beta, strict=True)))
        for at_one_beta in zip(*(batch.states for batch in batches), strict=True)
    ]
    controls = [batch.controls for batch in batches if batch.controls is not None]
    return replace(
        batches[0],
        log_z=np.concatenate([batch.log_z for batch in batches]),
        energy=np.concatenate([batch.energy for batch in batches]),
        states=states,
        cost=sum(batch.cost for batch in batches),
        records=[record for batch in batches for record in batch.records],
        controls=np.concatenate(controls) if controls else None,
    )


@dataclass(frozen=True)
class Review(Generic[Record]):
    """The verdict of a plan's checks on its ``runs``, whose weights it may have changed."""

    runs: Runs[Record]
    diagnostics: dict[str, object]
    flaw: str | None = None
    """The check that failed, if any."""
    on_track: bool = False
    """Whether a longer run of the same method is likely to pass."""
    growth: float = 1.0
    """A low estimate of how many times longer that run must be."""
    gap: int | None = None
    """The sweeps over which single chains decorrelate at the target, if they do."""
    lags: bool = False
    """Whether the chains fell far behind the schedule, as at a first-order transition."""


class Plan(ABC, Generic[Record]):
    """A method's settings for one round. It is sent to other processes, so it holds only data."""

    n_runs: int
    """How many runs to start with."""

    @abstractmethod
    def run_cost(self, model: Ising) -> float:
        """The cost of one run."""

    @abstractmethod
    def batches(self, model: Ising, n_runs: int) -> list[int]:
        """Sizes of batches that add up to at least ``n_runs``, whatever the workers are."""

    @abstractmethod
    def execute(self, model: Ising, n_runs: int, rng: np.random.Generator) -> Runs[Record]:
        """Make a batch of runs."""

    @abstractmethod
    def review(self, model: Ising, runs: Runs[Record], rng: np.random.Generator) -> Review[Record]:
        """Check the runs made so far."""

    @abstractmethod
    def revised(self, model: Ising, runs: Runs[Record], shortfall: float) -> "Plan[Any]":
        """A stronger plan, for runs that failed a check or are far too noisy."""


class StatisticalTask(Task[R]):
    """A task that independent runs can answer."""

    @abstractmethod
    def estimate(self, runs: Runs[Record], rng: np.random.Generator) -> tuple[R, float]:
        """The result, and its *shortfall*: the factor by which its variance is too large."""
