"""Two checks on draws from a posterior that come from chains with scattered starts.

**Memory.** A chain in equilibrium is no closer to its own start than to another chain's. The excess
is the part of the spins' variance that the starts still decide, so its share of the whole variance
bounds how much they can matter (Gelman and Rubin 1992; Margossian et al. 2024).

**A planted twin.** Near the threshold, no chain forgets its largest domains. The starts must then
be draws themselves, and that can be tested: on the Nishimori line the hidden signs are one more
draw. So new data are planted on the same graph and solved in the same way, and their hidden signs
must be as close to the draws as those are to each other (Cook, Gelman and Rubin 2006).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arguments import Array
from ...core.couplings import ListedCouplings
from ...core.model import Ising
from ..draws import WORD, Draws, signs_of
from .task import PosteriorTask

TOLERANCE = 0.03
"""Of a probability: how far `confidence` and `agreement` may be from the truth, on average."""

_START_ERROR = 0.15  # of a probability, from the starts alone: the most that is commonly seen
# A slow mode's bias fades as its autocorrelation does, so this much memory leaves the tolerance.
_MOST_MEMORY = TOLERANCE / _START_ERROR
_NEGLIGIBLE_DOUBT = 0.002  # a variance below which its shares are all noise
_STANDARD_ERRORS = 2.0  # that the twin's hidden signs may stray, as any one draw does


class Memory(NamedTuple):
    """What chains keep of ``starts``, of which there are ``distinct`` different ones.

    ``variance`` is the part of a spin's variance that is due to those, and ``share`` its share.
    """

    starts: Draws
    distinct: int
    variance: float
    share: float

    @property
    def is_faded(self) -> bool:
        """Whether the starts leave neither a bias nor, by being few, noise in a probability."""
        noise = np.sqrt(max(self.variance, 0) / self.distinct) / 2
        return self.share <= _MOST_MEMORY and noise <= TOLERANCE


def memory(task: PosteriorTask, starts: Draws, ends: Draws, distinct: int) -> Memory:
    """From two states of each chain. Both sets are aligned in place."""
    means = ends.align(task.mirrors)
    starts.align_with(means, task.mirrors)
    with_own = Draws(~(starts.words ^ ends.words)).means().mean()
    with_any = np.mean(means * starts.means())
    variance = float(with_own - with_any) * distinct / (distinct - 1)
    doubt = 1 - float(np.mean(means**2)) + _NEGLIGIBLE_DOUBT
    return Memory(starts, distinct, variance, variance / doubt)


def planted_twin(task: PosteriorTask, rng: np.random.Generator) -> tuple[PosteriorTask, Array]:
    """A posterior with couplings and fields of the same sizes, and its hidden signs."""
    model = task.model
    i, j, w = model.edges
    truth = rng.choice(np.array([-1, 1], np.int8), model.n)

    def observed(terms: Array, right: Array) -> Array:
        """A term of size J has the wrong sign with the odds exp(-2 beta J)."""
        margin = 2 * task.beta * np.abs(terms) + rng.logistic(size=len(terms))
        return np.abs(terms) * right * signs_of(margin)

    couplings = ListedCouplings(model.n, i, j, observed(w, truth[i] * truth[j]))
    return replace(task, model=Ising(couplings, observed(model.h, truth))), truth


def twin_excess(twin: PosteriorTask, truth: Array, draws: Draws, distinct: int) -> float:
    """By how much the hidden signs stand out among the draws, beyond what chance explains.

    It is a difference in the share of signs on which two states agree. ``distinct`` evenly spaced
    draws are independent.
    """
    hidden = Draws.of(np.broadcast_to(truth, (WORD, len(truth))))
    hidden.align_with(draws.align(twin.mirrors), twin.mirrors)
    states = draws.states(distinct).astype(np.float32)
    alike = (1 + states @ states.T / draws.n) / 2
    with_others = (alike.sum(axis=1) - 1) / (distinct - 1)
    with_truth = (1 + np.mean(states @ hidden.state(0)) / draws.n) / 2
    gap = abs(with_truth - with_others.mean())
    return float(gap - _STANDARD_ERRORS * with_others.std(ddof=1))
