"""Finds a few good sources that many bad ones drown.

If all sources together show no order, expectation maximisation has nothing to start from: the
likelihood is flat until the good ones are given most of the weight. So their weights are searched.
Belief propagation is held just past the onset of a spin glass, where its messages cannot fade, and
are most sensitive to any order (Zhang and Moore 2014). Each source's weight follows how well the
messages predict its verdicts, and the search restarts until the Bethe likelihood shows order.
"""

from collections.abc import Iterator

import numpy as np

from ...core.arguments import Array
from ...core.couplings import ListedCouplings
from ...core.model import Ising
from ..posterior import tree_like
from ..problem import Problem
from ..repeats import pair_numbers
from .model import CLEAR, Noise
from .simple import PAST_GLASS, branching

# A source's *bias* is 1 - 2p.
_MOST_BIAS = 0.95  # keeps a few lucky verdicts from counting as certain
_ITERATIONS, _FIRST_UPDATE = 60, 8  # from one start; the messages need a few to find their size
_STEP = 0.04  # of a bias, over that of the glass, for each standard error of the source's score
_LONGEST_STEP = 3.0  # standard errors
_ORDERED = 0.2  # a mean square of the cavity means that a glass does not reach so near its onset
_SINGLES = 6  # the largest sources, each of which is first tried by itself
_START_VERDICTS = 2e6  # in all starts together, which then take a few seconds
_STARTS = 4, 24  # the least and the most
_FAINT = 0.01  # the least bias, which keeps the graph in one piece


def trusting_the_best(problem: Problem, rng: np.random.Generator) -> Noise | None:
    """A model with a rate for each source, under which the data show order; or None."""
    search = _Search(problem)
    if search.branching <= PAST_GLASS:
        return None
    for weights in _starts(search.counts, rng):
        biases, gain = search.climb(weights, rng)
        if gain > CLEAR + len(biases):  # each fitted bias gains less than 1 by chance
            betas = np.arctanh(biases[search.source]) / problem.data.sizes.mean
            return Noise(betas, betas)
    return None


def _starts(counts: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Single sources and random weights, in turn."""
    largest = np.argsort(-counts)[:_SINGLES].tolist()
    for start in range(int(np.clip(_START_VERDICTS / counts.sum(), *_STARTS))):
        if start % 2 and largest:
            yield np.where(np.arange(len(counts)) == largest.pop(0), 1, _FAINT)
        else:
            yield rng.random(len(counts))


class _Search:
    """The graph of the verdicts, on which each start climbs the Bethe likelihood."""

    def __init__(self, problem: Problem) -> None:
        i, j, _, self._signs, _, source = problem.verdicts
        assert source is not None
        self.source, self.counts = source, np.bincount(source)
        self.branching = branching(problem)
        self._graph = Ising(ListedCouplings(problem.data.n, i, j, np.ones(len(i))))
        # Each verdict's edge. A model lists its edges in the order of their pairs' numbers.
        _, self._edge = np.unique(pair_numbers(i, j), return_inverse=True)

    def climb(self, weights: Array, rng: np.random.Generator) -> tuple[Array, float]:
        """The sources' biases, and by how much their log likelihood exceeds that of pure noise."""
        messages = tree_like.faint_messages(self._graph, 0.0, rng)
        biases = self._at_onset(weights, may_exceed=False)
        for done in range(_ITERATIONS):
            own = np.arctanh(biases)[self.source] * self._signs
            messages.set_couplings(np.bincount(self._edge, own))
            tree_like.step(messages)
            if done >= _FIRST_UPDATE:
                steps = self._steps(biases, messages.edge_products()[self._edge])
                cavity_means = np.tanh(messages.cavities(), dtype=np.float32)
                is_ordered = bool(np.mean(cavity_means**2) > _ORDERED)
                biases = self._at_onset(np.maximum(biases + steps, _FAINT), may_exceed=is_ordered)
        pure_noise = self._graph.n * np.log(2) + np.log(np.cosh(own)).sum()
        return biases, float(messages.fixed_point(_ITERATIONS).log_z - pure_noise)

    def _at_onset(self, biases: Array, may_exceed: bool) -> Array:
        """The biases, scaled so that random signs would just freeze; or only scaled up."""
        growth = np.sqrt(self.branching * np.average(biases**2, weights=self.counts))
        factor = max(PAST_GLASS / growth, 1.0 if may_exceed else 0.0)
        return np.clip(factor * biases, _FAINT, _MOST_BIAS)

    def _steps(self, biases: Array, products: Array) -> Array:
        """Towards a higher likelihood. ``products`` holds each verdict's posterior mean product."""
        bias = biases[self.source]
        scores = (self._signs * products - bias) / (1 - bias**2)
        spread = np.sqrt(np.bincount(self.source, scores**2)) + np.finfo(float).tiny
        in_errors = np.bincount(self.source, scores) / spread
        relative = in_errors * np.sqrt(self.counts.mean() / self.counts.clip(1))
        return _STEP * np.clip(relative, -_LONGEST_STEP, _LONGEST_STEP) / np.sqrt(self.branching)
