"""The result of `synchronize`: signs, how sure they are, and the noise that was found."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from ..core.labels import Labels
from ..core.results import Result
from ..exact.groups import first_sites
from .blocks import BlockSamples
from .comparisons import Comparisons
from .draws import Draws
from .noise.model import Noise
from .problem import Problem

_MISFITS = {
    "pattern": "two groups do not explain the data",
    "uneven items": "some items have far more errors than others",
}


class Rates(NamedTuple):
    """The fields of `Synchronization` that describe the noise."""

    p: float
    p_stderr: float
    false_same: float
    false_different: float
    share: float = 0.5
    source_error: dict[Hashable, float] | None = None

    @classmethod
    def simple(cls, p: float, stderr: float) -> Rates:
        return cls(p, stderr, p, p)


class _Joint(NamedTuple):
    """What `agreement` needs. ``frames`` and ``is_loose`` are those of `Problem.frames`."""

    data: Comparisons
    draws: Draws
    frames: Array
    is_loose: Array
    trust: Array | None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Synchronization(Result):
    """Estimated signs, in the order of ``labels`` or in the lattice's shape.

    Attributes
    ----------
    signs
        -1 or +1 for each item. Where a common sign is arbitrary, the first item has +1.
    confidence
        The chance that each sign is right, after the best global flip if no known sign or prior
        anchors it. None from the methods that do not measure it.
    components
        The number of each item's connected component.
    p, p_stderr
        The mean chance that a comparison is wrong, and its standard error: 0 if p was given.
    false_same, false_different
        The chance of "same" for two items that differ, and of "different" for two that do not.
        Both equal ``p`` unless the data reject that.
    share
        The share of the items that are in the larger group; one half unless the data reject that.
    source_error
        ``{source: share of its comparisons that are wrong}``; None without sources.
    labels
        The items.

    Examples
    --------
    >>> data = ig.Comparisons.from_edges(["a", "b"], ["b", "c"], ["same", "different"])
    >>> found = ig.synchronize(data, p=0.1, known={"a": -1}, rng=0)
    >>> found.signs, found.confidence.round(1)
    (array([-1, -1,  1], dtype=int8), array([1. , 0.9, 0.8]))
    """

    signs: Array
    confidence: Array | None
    p: float
    p_stderr: float
    false_same: float
    false_different: float
    share: float
    source_error: dict[Hashable, float] | None
    components: Array
    labels: Labels
    _joint: _Joint | None = None
    _blocks: BlockSamples | None = None

    table_columns = "labels", "signs", "confidence"

    @classmethod
    def of(
        cls,
        problem: Problem,
        signs: Array,
        rates: Rates,
        *,
        method: str,
        diagnostics: dict[str, object] | None = None,
        noise: Noise | None = None,
        confidence: Array | None = None,
        draws: Draws | None = None,
        trust: Array | None = None,
        blocks: BlockSamples | None = None,
    ) -> Synchronization:
        """From a method's findings. ``trust`` scales each item's correlations with the others."""
        data = problem.data
        shape = data.shape or (data.n,)
        frames, is_loose = problem.frames(noise)
        first_signs = signs[first_sites(frames)]
        signs = np.where(is_loose, signs * first_signs[frames], signs)
        if confidence is not None:
            is_alone = is_loose & (np.bincount(frames)[frames] == 1)
            confidence = np.select([problem.pinned != 0, is_alone], [1.0, 0.5], confidence)
        return cls(
            signs=signs.astype(np.int8).reshape(shape),
            confidence=None if confidence is None else confidence.reshape(shape),
            components=problem.components.reshape(shape),
            labels=data.labels,
            method=method,
            diagnostics=diagnostics or {},
            _joint=_Joint(data, draws, frames, is_loose, trust) if draws else None,
            _blocks=blocks,
            **rates._asdict(),
        )

    def agreement(self, pairs: Iterable[tuple[Hashable, Hashable]]) -> Array:
        """The chance that two items have the same sign, from the joint posterior.

        Parameters
        ----------
        pairs
            Pairs of labels; on a lattice, of site numbers or of coordinates.

        Returns
        -------
        ndarray
            A probability for each pair.

        Raises
        ------
        InputError
            If a label is unknown, or the method gives no posterior.

        Examples
        --------
        >>> data = ig.Comparisons.from_edges(["a", "b"], ["b", "c"], ["same", "different"])
        >>> ig.synchronize(data, p=0.1, rng=0).agreement([("a", "b"), ("a", "c")]).round(1)
        array([0.9, 0.2])
        """
        if self._joint is None:
            raise InputError(f"the method {self.method!r} has no posterior; use method='auto'")
        data, draws, frames, is_loose, trust = self._joint
        i, j = data.index_pairs(pairs).T
        products = draws.products(i, j)
        if trust is not None:
            products *= np.where(i == j, 1, trust[i] * trust[j])
        is_unrelated = (frames[i] != frames[j]) & (is_loose[i] | is_loose[j])
        return np.where(is_unrelated, 0.5, (1 + products) / 2)

    def summary(self) -> str:
        parts = [f"signs of shape {self.signs.shape}", f"p={self.p:.3g}"]
        if self.false_same != self.false_different:
            parts += [f"false_same={self.false_same:.3g}"]
            parts += [f"false_different={self.false_different:.3g}"]
        if self.share != 0.5:
            parts += [f"share={self.share:.3g}"]
        if errors := list((self.source_error or {}).values()):
            least, most = min(errors), max(errors)
            parts += [f"{len(errors)} sources with errors from {least:.3g} to {most:.3g}"]
        if self.confidence is not None and self.signs.size:
            parts += [f"mean confidence={self.confidence.mean():.3f}"]
        if misfit := self.diagnostics.get("misfit"):
            parts += [_MISFITS[str(misfit)]]
        return ", ".join(parts)
