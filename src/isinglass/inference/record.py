"""What one call of `minimize` has found so far, in all parts of its model, and when."""

import math
from dataclasses import replace

import numpy as np

from ..core.arguments import Array
from ..core.execution import current_job
from ..core.model import Ising
from ..core.results import Minimum, Trace
from ..core.task import Part
from ..exact.ranking import lowest_sums
from ..search.pool import Pool

_ROUNDING = 1e-12  # of an energy


class Record:
    """A pool for each part. The rows of ``initial`` are the first states in all of them."""

    def __init__(self, model: Ising, n_best: int, initial: Array | None) -> None:
        self.model, self.n_best, self.initial = model, n_best, initial
        self.has_unranked = False
        """Whether the states above some part's lowest come from a search."""
        self._job = current_job()
        self._pools: dict[int, tuple[Array, Pool]] = {}  # by the part's first site
        self._trace: list[tuple[float, float]] = []

    def pool(self, part: Part) -> Pool:
        first = int(part.sites[0])
        if first in self._pools and len(self._pools[first][0]) < len(part.sites):
            for site in self._pools.keys() & set(part.sites.tolist()):  # the route has merged them
                del self._pools[site]
        if first not in self._pools:
            pool = Pool(part.model, self.n_best)
            if self.initial is not None:
                pool.add(self.initial[:, part.sites])
            self._pools[first] = part.sites, pool
        return self._pools[first][1]

    @property
    def energy(self) -> float:
        """Of the parts together, without the offset; infinite while one has no state."""
        return math.fsum(pool.ranked.energy for _, pool in self._pools.values())

    def note(self, energy: float) -> None:
        if energy < (self._trace[-1][1] if self._trace else math.inf):
            self._trace.append((self._job.elapsed, energy))

    def _trace_to(self, last: float) -> Trace:
        """It ends on the ``last`` energy, which the sum over the parts has only up to rounding."""
        points = list(self._trace)
        rounding = _ROUNDING * (abs(last) + abs(self.model.offset))
        higher = [point for point in points if point[1] > last + rounding]
        reached = points[len(higher)][0] if len(higher) < len(points) else self._job.elapsed
        return Trace(*np.array([*higher, (reached, last)]).T.copy())

    def _lowest_choices(self, by_part: list[Array]) -> Array:
        """``[combination, part]``: the state that each part has in the lowest sums of rises."""
        if self.n_best == 1:
            return np.zeros((1, len(by_part)), np.int64)
        rises, choices = np.zeros(1), np.zeros((1, 0), np.int64)
        for own in by_part:
            i, j = lowest_sums(rises, own, self.n_best)
            rises, choices = rises[i] + own[j], np.column_stack([choices[i], j])
        return choices

    def lowest(self, *, optimal: bool) -> Minimum | None:
        """The lowest combinations of the parts' states; None while some spin has no value."""
        parts = [(sites, pool.ranked) for sites, pool in list(self._pools.values())]
        known = sum(len(sites) for sites, ranked in parts if len(ranked.states))
        if known < np.count_nonzero(self.model.pinned == 0):
            return None
        choices = self._lowest_choices([ranked.rises for _, ranked in parts])
        states = self.model.pinned[None].repeat(len(choices), axis=0)
        for (sites, ranked), rows in zip(parts, choices.T, strict=True):
            states[:, sites] = ranked.states[rows]
        found = Minimum.at(self.model, states, optimal=optimal)
        return replace(found, trace=self._trace_to(found.energy))
