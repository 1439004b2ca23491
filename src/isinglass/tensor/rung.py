"""One proposal at one bond, with the draws that it has made so far."""

import math
from functools import cached_property

import numpy as np

from ..core import weights
from ..core.arguments import Array
from ..core.execution import checkpoint
from ..core.model import Ising
from ..kernels.adjoint import Moments
from ..kernels.ancestral import DRAWS
from .contraction import contraction_cost, draw_cost
from .proposal import Proposal, Weighted, spins_at
from .sweep import Sweep

MOST_BOND = 128  # a spin then takes a few milliseconds
TRIAL_GROUPS = 2  # of draws, by which a rung is first judged
LEAST_EFFECTIVE = 0.85  # share of the draws; uneven weights go with states that are lost outright
_LEAST_EFFECTIVE_LATER = 0.75  # further draws meet rarer weights, and are dear to throw away


def next_bond(bond: int) -> int:
    """4, 6, 8, 12, 16, 24, …: each costs twice the last, and is even, since states pair up."""
    half_step = max(2, 1 << max(bond.bit_length() - 2, 0))
    return (bond // half_step + 1) * half_step


def rung_cost(steps: float, bond: int) -> float:
    return contraction_cost(steps, bond) + TRIAL_GROUPS * draw_cost(steps, bond)


def effective_share(log_weights: Array) -> float:
    return weights.effective_runs(weights.normalised(log_weights)) / len(log_weights)


class Rung:
    """It is contracted on first use, and again if it is used after a `release`."""

    def __init__(self, model: Ising, beta: float, sweep: Sweep, bond: int) -> None:
        self.bond = bond
        self._model, self._beta, self._sweep = model, beta, sweep
        self.has_met_rivals = False
        self.drawn: list[Weighted] = []
        self.counts = np.zeros(model.n + model.couplings.n_edges, np.int32)
        """How many draws have each spin up, and then the two spins of each edge opposed."""

    @cached_property
    def proposal(self) -> Proposal:
        return Proposal(self._model, self._beta, self._sweep, self.bond)

    @cached_property
    def moments(self) -> Moments:
        return self.proposal.moments()

    def release(self) -> None:
        vars(self).pop("proposal", None)

    def draw(self, groups: int, rng: np.random.Generator) -> None:
        drawn = self.proposal.draw(groups, rng)
        i, j, _ = self._model.edges
        n = self._model.n
        for words in drawn.words:
            self.counts[:n] += np.bitwise_count(words)
            self.counts[n:] += np.bitwise_count(words.take(i) ^ words.take(j))
            checkpoint()
        self.drawn.append(drawn)

    @property
    def log_weights(self) -> Array:
        return np.concatenate([drawn.log_weights.ravel() for drawn in self.drawn])

    @property
    def is_even(self) -> bool:
        """Whether the weights are so alike that most of the draws are effective."""
        least = LEAST_EFFECTIVE if len(self.drawn) == 1 else _LEAST_EFFECTIVE_LATER
        return effective_share(self.log_weights) >= least

    def log_partition(self) -> tuple[float, float]:
        """The estimate of log Z, and its standard error."""
        log_weights = self.log_weights
        variance = len(log_weights) * weights.normalised(log_weights).var()
        return float(weights.log_mean_exp(log_weights)), math.sqrt(variance)

    def lowest_state(self) -> Array:
        first = self.drawn[0]
        group, draw = divmod(int(np.argmin(first.energies)), DRAWS)
        return spins_at(first.words[group], draw)
