"""Draws from a posterior, as bits, and the means and correlations that follow from them.

Comparisons cannot tell a component from its mirror image, so draws are aligned with each other
before they are averaged. That is the relabelling algorithm of Stephens (2000), for two labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..chains import rows
from ..core.arguments import Array
from ..core.execution import checkpoint
from ..kernels import alignment
from ..tensor.proposal import spins_at

WORD = 64
"""Draws in a word."""
ALL_UP = ~np.uint64(0)

_WEIGHTED_TURNS = 3  # that weigh each site by its mean, and so find the main pattern sooner
_MOST_TURNS = 12  # of aligning the draws and taking their means; without order they never settle
_SETTLED = 1e-3  # a mean change of the reference that no longer turns a draw over
_MANY_SITES = 10_000  # among which the weighted reference and its signs turn the same draws over


@dataclass(frozen=True)
class Draws:
    """``words[site, word]`` holds a spin of 64 draws, with 1 for up."""

    words: Array

    @classmethod
    def of(cls, states: Array) -> "Draws":
        """From rows of ±1, whose number is a multiple of 64."""
        return cls(rows.pack(states.T))

    @classmethod
    def pooled(cls, several: Sequence["Draws"]) -> "Draws":
        if len(several) == 1:
            return several[0]
        return cls(np.hstack([draws.words for draws in several]))

    @property
    def n(self) -> int:
        return len(self.words)

    @property
    def size(self) -> int:
        return WORD * self.words.shape[1]

    def widened(self, words: int) -> "Draws":
        """The draws, repeated until they fill that many words."""
        return Draws(self.words.take(range(words), axis=1, mode="wrap"))

    def state(self, draw: int) -> Array:
        word, bit = divmod(draw, WORD)
        return spins_at(self.words[:, word], bit)

    def states(self, count: int) -> Array:
        """That many of the draws, evenly spaced, as rows of ±1."""
        return np.stack([self.state(k * self.size // count) for k in range(count)])

    def means(self) -> Array:
        ups = np.bitwise_count(self.words) @ np.ones(self.words.shape[1], np.float32)
        return ups.astype(float) * (2 / self.size) - 1

    def products(self, i: Array, j: Array) -> Array:
        """The mean product of the spins in each pair."""
        unlike = np.empty(len(i), np.int32)
        alignment.count_unlike(self.words, _indices(i), _indices(j), unlike)
        checkpoint()
        return 1 - unlike * (2 / self.size)

    def sums(self, i: Array, j: Array, weights: Array) -> Array:
        """For each draw, the sum over the pairs of their weight times their product."""
        unlike = np.zeros(self.size)
        alignment.weigh_unlike(self.words, _indices(i), _indices(j), np.array(weights), unlike)
        checkpoint()
        return weights.sum() - 2 * unlike

    def align(self, mirrors: "Mirrors") -> Array:
        """Turn the draws over, in place, to agree with each other; returns their means."""
        if not len(mirrors.sites):
            return self.means()
        reference = self.state(0).astype(float)
        for turn in range(_MOST_TURNS):
            self.align_with(reference, mirrors)
            means = self.means()
            before = reference
            reference = means if turn < _WEIGHTED_TURNS else signs_of(means).astype(float)
            may_stop = turn > _WEIGHTED_TURNS or self.n > _MANY_SITES
            if may_stop and np.abs(reference - before).mean() < _SETTLED:
                break
        return means

    def align_with(self, reference: Array, mirrors: "Mirrors") -> None:
        """Turn the draws over, in place, wherever they oppose a vector of reals on balance."""
        alignment.align(self.words, mirrors.sites, mirrors.bounds, reference)
        checkpoint()


@dataclass(frozen=True)
class Mirrors:
    """The sets of sites whose common sign is arbitrary: ``sites[bounds[k] : bounds[k + 1]]``."""

    sites: Array
    bounds: Array

    @classmethod
    def of(cls, components: Array, is_loose: Array) -> "Mirrors":
        """The components of the sites that nothing anchors."""
        sites = np.flatnonzero(is_loose)
        sites = sites[np.argsort(components[sites], kind="stable")]
        starts = np.flatnonzero(np.diff(components[sites], prepend=-1))
        return cls(sites, np.append(starts, len(sites)))


def signs_of(values: Array) -> Array:
    """-1 where a value is negative, and +1 elsewhere."""
    return 1 - 2 * (values < 0).view(np.int8)


def _indices(sites: Array) -> Array:
    """One type for the kernels, so that they compile once."""
    return np.require(sites, np.int32, ["C", "W"])
