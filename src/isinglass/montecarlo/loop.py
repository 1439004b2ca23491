"""The one annealing loop. Runs of one chain are annealed importance sampling (Neal 2001); runs of
many, resampled after each stage, are population annealing (Hukushima and Iba 2003)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..chains import Chains
from ..core.arguments import Array
from ..core.model import Ising
from . import weights
from .mixer import CollapsedMixer, Mixer, mixer_for
from .runs import Need, Runs, States
from .schedule import Profile

_CURVE = 48  # most stages at which log Z is kept


class Stages(NamedTuple):
    """What a batch saw in each stage, with energies in units of the model's scale."""

    energy: Array
    energy_variance: Array
    work_variance: Array
    share: Array
    """Of the log weights' variance, that reaches the estimate."""


@dataclass(frozen=True)
class Course:
    """Stage k takes beta from ``edges[k]`` to ``edges[k + 1]`` in ``steps[k]`` sweeps."""

    need: Need
    profile: Profile
    edges: Array
    steps: Array

    @classmethod
    def design(cls, need: Need, profile: Profile, stages: float, sweeps: float) -> "Course":
        edges = profile.ladder(int(max(1, min(stages, sweeps))), need.betas)
        return cls(need, profile, edges, profile.share(edges, int(sweeps)))

    @property
    def sweeps(self) -> int:
        return int(self.steps.sum())

    def learn(self, stages: list[Stages]) -> Profile:
        """The profile that these batches measured."""
        energy, variance, work, share = np.mean(stages, axis=0)
        gaps = np.diff(self.edges) * self.profile.scale
        if not gaps.all():
            return self.profile
        # The variance is also the slope of the mean, which shows a jump that both ends miss.
        ends = (variance + np.append(variance[0], variance[:-1])) / 2
        variance = np.maximum(ends, -np.diff(energy, prepend=0) / gaps)
        # With a fresh energy at each sweep, the weights' variance would be this.
        fresh = gaps**2 * variance / self.steps
        slowness = np.divide(work, fresh, out=np.ones(len(work)), where=fresh > 0).clip(1, 1e4)
        # Chains that lag behind a transition feel it late, so the stage before is slow as well.
        slowness[:-1] = np.maximum(
            slowness[:-1],
            slowness[1:] * np.minimum(variance[1:] / (variance[:-1] + 1e-300), 1e4) / 4,
        )
        return self.profile.measured(self.edges, np.sqrt(variance) * gaps, slowness * share)


def _explained(values: Array, control: Array) -> float:
    (variance, covariance), (_, control_variance) = np.cov(values, control)
    return float(covariance**2 / (variance * control_variance)) if covariance else 0.0


def anneal(
    model: Ising,
    course: Course,
    shape: tuple[int, int],
    rng: np.random.Generator,
    visit: Callable[[Mixer, float], Array | None],
) -> Runs:
    """Anneal ``shape = (runs, chains in a run)`` from beta = 0.

    At each beta of the need, ``visit`` may sweep on at that beta, and returns the states to keep.
    """
    runs, size = shape
    chains = Chains(model, runs * size, rng=rng)
    mixer = mixer_for(chains, course.need.betas)
    edges = course.edges
    stages = len(course.steps)
    energy = mixer.run(np.zeros(1), record=1)[0, 0]
    log_z = np.full(runs, model.n * np.log(2))
    stops = set(stages - 1 - np.searchsorted(-edges[:0:-1], -course.need.betas))
    collapsed = isinstance(mixer, CollapsedMixer)
    kept = (
        stops
        if course.need.states or collapsed
        else set(np.linspace(0, stages - 1, _CURVE).astype(int))
    )
    curve, states, seen = [(0.0, log_z, np.zeros(runs))], [], np.ones((4, stages))
    controlled = size == 1 and not course.need.states and chains.has_residuals and not collapsed
    controls = np.zeros((runs, 2))
    for stage, steps in enumerate(course.steps):
        beta = edges[stage + 1]
        betas = np.linspace(edges[stage], beta, steps + 1)[1:]
        work, energy, control, plain = mixer.work(
            edges[stage], betas, energy, log_z if controlled else None
        )
        if controlled:
            controls += np.outer(control, [1, (beta / (edges[-1] or 1)) ** 2])
        work = work.reshape(shape)
        log_z, shares = log_z + weights.log_mean_exp(work), weights.normalised(work)
        if stage in kept or stage == stages - 1:
            plain_energy = chains.anneal([beta])[0] if collapsed else energy
            curve.append((beta, log_z, (shares * plain_energy.reshape(shape)).sum(axis=1)))
        if size > 1:
            parents = np.arange(runs * size).repeat(weights.offspring(shares, size, rng).ravel())
            chains.resample(parents)
            energy = energy[parents]
        within = (runs, size) if size > 1 else (1, runs)
        seen[0, stage] = energy.mean() / model.scale
        seen[1:3, stage] = [
            part.reshape(within).var(axis=1).mean() for part in (energy / model.scale, work)
        ]
        if controlled:  # noise that the control removes counts for little in the next schedule
            seen[3, stage] = 1 - 0.92 * _explained(work[:, 0], plain)
        if stage == stages - 1:
            lowest = chains.rows()[[np.argmin(energy)]]
        if stage in stops:
            if (rows := visit(mixer, beta)) is not None:
                states.append(States(rows, log_z))
            if stage < stages - 1:
                energy = chains.anneal([beta])[0]
    betas, log_zs, energies = map(np.array, zip(*curve, strict=True))
    made = Runs(betas, log_zs.T, energies.T, states, lowest, chains.work, notes=[Stages(*seen)])
    return replace(made, controls=controls) if controlled else made
