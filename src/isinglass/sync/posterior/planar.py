"""Posteriors on planar graphs, drawn from boundary matrix product states.

Truncation to a finite bond makes errors of two kinds, and the bond grows until both are small.

It changes each draw's chance q. The variance of the log of the posterior's chance over q is about
twice the Kullback–Leibler divergence between the two laws. That is a sum over many distant places,
so its bound grows with the graph: whole draws may have uneven weights although every mean is right.

It can also lose a large domain's right sign altogether, which no weight shows. So half the draws
come from a sweep in the opposite direction, which truncates elsewhere, and the halves must agree.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ...core.arguments import Array
from ...core.errors import NotConverged
from ...core.execution import current_job
from ...core.model import Ising
from ...core.task import Need
from ...exact.planarity import may_be_planar
from ...tensor.contraction import contraction_cost, draw_cost
from ...tensor.proposal import Proposal
from ...tensor.sweep import STEPS_PER_SPIN, planar_sweeps, required_sweeps
from ..draws import WORD, Draws
from .checks import TOLERANCE
from .task import PosteriorSolver, PosteriorTask, Sampled

_BONDS = 6, 8, 12, 16, 24, 32, 48  # 4 fails so often that trying it does not pay
_SAFE_BOND = 12  # enough for almost any small graph, where it costs little
_AFFORDABLE = 3e7  # the cost up to which the first bond is the safe one, and more draws are made
_DIVERGENCE = 0.25  # nats, which leave 60% of the draws effective
_DIVERGENCE_PER_SPIN = 2e-5  # past this, the two sweeps seldom agree
_FAR_OFF = 4  # times the divergence allowed, at which the next bond would not do either
_NOISE_MARGIN = 1.5  # a few large domains make most of the draws' noise, so that it varies


class _Trial(NamedTuple):
    """A proposal, and the word of draws by which it is judged."""

    proposal: Proposal
    draws: Draws
    divergence: float


@dataclass(frozen=True)
class Planar(PosteriorSolver):
    """Any planar graph, with any known signs and priors."""

    name: ClassVar[str] = "tensor-network"

    def least_cost(self, model: Ising, need: Need) -> float:
        if not may_be_planar(model.couplings):
            return math.inf
        return _cost(model, _BONDS[0])

    def cost(self, model: Ising, need: Need) -> float:
        return self.least_cost(model, need) if planar_sweeps(model.couplings) else math.inf

    def draw(self, task: PosteriorTask, rng: np.random.Generator) -> Sampled:
        trials = _passing_trials(task, rng)
        bond = trials[0].proposal.bond
        draws = Draws.pooled([trial.draws for trial in trials])
        each = 0 if task.is_rough else _further_words(draws, task, bond) // len(trials)
        further = [_draws(trial.proposal.draw(each, rng).words) for trial in trials if each]
        check = "divergence" if task.is_rough else "two sweeps"
        notes: dict[str, object] = {"bond": bond, "check": check}
        return Sampled(draws=Draws.pooled([draws, *further]), diagnostics=notes)


def _cost(model: Ising, bond: int) -> float:
    """Of the trials of both sweeps."""
    steps = STEPS_PER_SPIN * model.n
    return 2 * (contraction_cost(steps, bond) + draw_cost(steps, bond))


def _draws(words_by_group: Array) -> Draws:
    return Draws(np.ascontiguousarray(words_by_group.T))


def _passing_trials(task: PosteriorTask, rng: np.random.Generator) -> list[_Trial]:
    """Those of the first bond that passes. A rough task takes only one sweep."""
    model = task.model
    allowed = _DIVERGENCE + _DIVERGENCE_PER_SPIN * model.n
    is_small = _cost(model, _SAFE_BOND) < _AFFORDABLE * task.share
    rung = _BONDS.index(_SAFE_BOND) if is_small else 0
    while rung < len(_BONDS):
        current_job().begin("tensor-network", _cost(model, _BONDS[rung]))
        first = _trial(task, 0, _BONDS[rung], rng)
        if first.divergence <= allowed:
            if task.is_rough:
                return [first]
            second = _trial(task, 1, _BONDS[rung], rng)
            is_close = first.divergence + second.divergence <= 2 * allowed
            if is_close and halves_agree(task, first.draws, second.draws):
                return [first, second]
        rung += 1 if first.divergence < _FAR_OFF * allowed else 2
    raise NotConverged(f"the tensor network is still far from the posterior at bond {_BONDS[-1]}")


def _trial(task: PosteriorTask, direction: int, bond: int, rng: np.random.Generator) -> _Trial:
    sweep = required_sweeps(task.model.couplings)[direction]
    proposal = Proposal(task.model, task.beta, sweep, bond)
    drawn = proposal.draw(1, rng)
    return _Trial(proposal, _draws(drawn.words), float(drawn.log_weights.var()) / 2)


def halves_agree(task: PosteriorTask, first: Draws, second: Draws) -> bool:
    """Whether the means of two equal sets of independent draws differ by little more than noise."""
    means = Draws.pooled([first, second]).align(task.mirrors)
    for half in first, second:
        half.align_with(means, task.mirrors)
    noise = 2 * np.mean(1 - means**2) / first.size
    bias = 2 * (2 * TOLERANCE) ** 2  # of each half; a mean changes twice as much as a chance
    mean_square = np.mean((first.means() - second.means()) ** 2)
    return bool(mean_square <= _NOISE_MARGIN * noise + bias)


def _further_words(draws: Draws, task: PosteriorTask, bond: int) -> int:
    """Enough that the chances' noise is half the tolerance; on a small graph, more cost nothing."""
    doubt = 1 - float(np.mean(draws.align(task.mirrors) ** 2))
    needed = doubt / TOLERANCE**2 / WORD
    affordable = _AFFORDABLE * task.share / draw_cost(STEPS_PER_SPIN * task.model.n, bond)
    wanted = min(math.ceil(max(needed, affordable)), task.words)
    return max(wanted - draws.size // WORD, 0)
