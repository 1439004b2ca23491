"""The result of `synchronize`."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from ..core.labels import Labels
from ..core.results import Result
from .draws import Draws
from .problem import Problem


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Synchronization(Result):
    """Estimated signs, in the order of ``labels`` or in the lattice's shape.

    ``confidence`` is the chance that a sign is right, after the best global flip of its component
    if no known sign or prior anchors that; it is one half for an item without comparisons, and None
    from the methods that do not measure it. ``components`` numbers each item's connected component.
    ``p`` is the chance that a comparison is wrong, as given or estimated.
    """

    signs: Array
    confidence: Array | None
    p: float
    components: Array
    labels: Labels
    _problem: Problem
    _draws: Draws | None = None
    _blocks: Any = None

    @classmethod
    def of(
        cls, problem: Problem, signs: Array, confidence: Array | None, **rest: Any
    ) -> "Synchronization":
        """Where a component's global sign is arbitrary, its first item gets +1."""
        components, shape = problem.components, problem.data.shape or (problem.data.n,)
        first = np.flatnonzero(np.diff(np.maximum.accumulate(components), prepend=-1))
        signs = np.where(problem.loose, signs * signs[first][components], signs).astype(np.int8)
        if confidence is not None:
            confidence = np.where(
                problem.loose & (np.bincount(components)[components] == 1), 0.5, confidence
            )
            confidence = np.where(problem.pinned != 0, 1.0, confidence).reshape(shape)
        return cls(
            signs=signs.reshape(shape),
            confidence=confidence,
            components=components.reshape(shape),
            labels=problem.data.labels,
            _problem=problem,
            **rest,
        )

    def agreement(self, pairs: Iterable[tuple[Hashable, Hashable]]) -> Array:
        """The chance that each pair of items has the same sign, from the joint posterior."""
        if self._draws is None:
            raise InputError(f"the method {self.method!r} has no posterior; use method='auto'")
        problem, (i, j) = self._problem, self._problem.data.index_pairs(pairs).T
        unrelated = (problem.components[i] != problem.components[j]) & (
            problem.loose[i] | problem.loose[j]
        )
        return np.where(unrelated, 0.5, (1 + self._draws.products(i, j)) / 2)

    def summary(self) -> str:
        sure = (
            ""
            if self.confidence is None or not self.signs.size
            else f", mean confidence={self.confidence.mean():.3f}"
        )
        return f"signs of shape {self.signs.shape}, p={self.p:.4g}{sure}"
