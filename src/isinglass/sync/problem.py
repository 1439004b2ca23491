"""Comparisons with what else is known of the signs, and their posterior under a noise model.

By Bayes' rule the posterior is an Ising model: each comparison is a coupling of half its log
likelihood ratio, and each prior a field of half its log odds (Sourlas 1989).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.arguments import Array
from ..core.couplings import Couplings, ListedCouplings
from ..core.errors import NotConverged
from ..core.model import Ising
from ..core.solver import Solver
from ..exact.groups import Grouping, bind
from ..inference.route import solve
from .comparisons import Comparisons
from .draws import ALL_UP, WORD, Draws, Mirrors, signs_of
from .noise.model import Noise, Verdicts
from .posterior import SOLVERS, PosteriorTask
from .posterior.task import Sampled

_DRAWN_SPINS = 2**24  # in all, as far as the next two allow
_LEAST_WORDS, _MOST_WORDS = 8, 512  # a mean is then right to 0.02 at worst, and to 0.003 at best


@dataclass(frozen=True)
class Problem:
    """``pinned`` holds the known signs, or 0, and ``h`` half the prior log odds."""

    data: Comparisons
    pinned: Array
    h: Array
    solvers: Sequence[Solver] = SOLVERS

    @classmethod
    def of(cls, data: Comparisons) -> "Problem":
        """Without known signs or priors."""
        return cls(data, np.zeros(data.n, np.int8), np.zeros(data.n))

    @cached_property
    def free(self) -> Array:
        return np.flatnonzero(self.pinned == 0)

    @cached_property
    def verdicts(self) -> Verdicts:
        data = self.data
        present = slice(None) if data.y.all() else data.y != 0
        y, distinct = data.y[present], data.sizes.values
        sizes = float(distinct[0]) if len(distinct) == 1 else np.abs(y)
        source = None if data.source is None or not len(y) else data.source[present]
        return Verdicts(data.i[present], data.j[present], y, signs_of(y), sizes, source)

    @property
    def is_plain(self) -> bool:
        """Whether the simple model's beta multiplies the whole posterior."""
        return self.data.side is None and not self.h.any()

    @cached_property
    def unweighted(self) -> Ising:
        """The comparisons alone, as couplings. All betas share it, and so the solvers' plans."""
        i, j, y, *_ = self.verdicts
        return Ising(ListedCouplings(self.data.n, i, j, y))

    @cached_property
    def _given_known(self) -> Ising:
        return self.unweighted.given(self.pinned)

    def model(self, noise: Noise) -> tuple[Ising, float]:
        """The posterior of the free signs, and the beta at which to take it."""
        beta = noise.beta
        if not beta or self.data.side:  # no common factor can be taken out of the couplings
            couplings = self.data.couplings(noise.couplings(self.verdicts))
            return Ising(couplings, self.h + noise.field).given(self.pinned), 1.0
        base = self._given_known
        if self.is_plain:
            return base, beta
        offset = base.offset - float(self.h @ self.pinned) / beta
        return Ising(base.couplings, base.h + self.h[self.free] / beta, offset=offset), beta

    @property
    def words(self) -> int:
        """How many words of 64 draws an answer should rest on."""
        return int(np.clip(_DRAWN_SPINS / WORD / max(self.data.n, 1), _LEAST_WORDS, _MOST_WORDS))

    def sample(self, noises: Sequence[Noise], rng: np.random.Generator) -> Sampled:
        """Draws of all signs, shared evenly among the noise models."""
        words, share = math.ceil(self.words / len(noises)), 1 / len(noises)
        tasks = (PosteriorTask(*self.model(noise), words, share=share) for noise in noises)
        found = [self._solve(task, rng) for task in tasks]
        most = max(result.draws.words.shape[1] for result in found)
        even = [result.draws.widened(most) for result in found]
        return replace(found[len(found) // 2], draws=Draws.pooled(even))

    def rough_draws(self, noise: Noise, rng: np.random.Generator) -> Draws:
        """Unchecked draws of all signs, from which chains can start."""
        return self._solve(PosteriorTask(*self.model(noise), 1, is_rough=True), rng).draws

    def _solve(self, task: PosteriorTask, rng: np.random.Generator) -> Sampled:
        try:
            found = solve(replace(task, near=self._near), self.solvers, rng)
        except NotConverged as refusal:
            if refusal.result is not None:
                refusal.result = replace(refusal.result, draws=self.expand(refusal.result.draws))
            raise
        return replace(found, draws=self.expand(found.draws))

    @cached_property
    def _near(self) -> Couplings | None:
        """With side information, the lattice's edges, whether or not they have a verdict."""
        if self.data.side is None:
            return None
        apart = self.data.i != self.data.j
        i, j = self.data.i[apart], self.data.j[apart]
        return ListedCouplings(self.data.n, i, j, np.ones(len(i))).subset(self.free)

    def expand(self, draws: Draws) -> Draws:
        """Draws of the free signs, with the known ones put in."""
        if draws.n == self.data.n:
            return draws
        words = np.zeros((self.data.n, draws.words.shape[1]), np.uint64)
        words[self.pinned > 0] = ALL_UP
        words[self.free] = draws.words
        return Draws(words)

    @cached_property
    def components(self) -> Array:
        """Each item's component. Side information links neighbours that have no verdict."""
        ends = self.data if self.data.side else self.verdicts
        return bind(self.data.n, ends.i, ends.j).groups

    def frames(self, noise: Noise | None = None) -> tuple[Array, Array]:
        """The sets of items whose signs are related, and a flag for the items of unanchored ones.

        They are the components, unless a larger group gives all items a likelier sign.
        """
        frames = np.zeros_like(self.components) if noise and noise.field else self.components
        anchors = np.bincount(frames, (self.pinned != 0) | (self.h != 0))
        return frames, (anchors == 0)[frames]

    def mirrors(self, noise: Noise | None = None) -> Mirrors:
        return Mirrors.of(*self.frames(noise))

    @cached_property
    def _constraints(self) -> tuple[Array, Array, Array]:
        """The known signs, as comparisons with an item n that is +1, and then the verdicts."""
        known = np.flatnonzero(self.pinned).astype(np.int32)
        reference = np.full(len(known), self.data.n, np.int32)
        i, j, _, signs, *_ = self.verdicts
        return np.append(known, i), np.append(reference, j), np.append(self.pinned[known], signs)

    @cached_property
    def consistent(self) -> Grouping | None:
        """The signs that satisfy every comparison and known sign, if there are such."""
        i, j, signs = self._constraints
        grouping = bind(self.data.n + 1, i, j, signs)
        return grouping if (grouping.flips[i] * grouping.flips[j] == signs).all() else None

    @property
    def cycles(self) -> int:
        """How many checks consistent data put on each other; without any they say nothing of p."""
        if self.consistent is None:
            return 1
        return len(self._constraints[0]) - (self.data.n + 1) + self.consistent.size
