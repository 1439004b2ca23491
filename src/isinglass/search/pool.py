"""The lowest distinct states that any solver has found for one independent part."""

from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.couplings import ListedCouplings
from ..core.model import Ising, per_model
from ..core.results import Minimum
from ..exact.rounding import coarse_part, spans_far

_BLOCK = 2**20  # spins that are compared at once
_PASSES = 3  # a new lowest state shows differences that a much higher one has rounded away


def rises(model: Ising, base: Array, states: Array) -> Array:
    """Each row's energy less that of ``base``.

    Only the terms that differ are added, and huge ones apart, so none can swallow a small one.
    """
    tiers = _tiers(model) or [model]
    return np.sum([_plain_rises(tier, base, states) for tier in tiers], axis=0)


@per_model
def _tiers(model: Ising) -> list[Ising]:
    """Models that add up to this one, each with terms of like size; none if it has such itself."""
    if not any(spans_far(terms, model.scale) for terms in (model.couplings.values, model.h)):
        return []
    i, j, w = model.edges
    n, rest = model.n, np.append(model.h, w)
    tiers = []
    while rest.any():
        part = coarse_part(rest) if spans_far(rest, np.abs(rest).max()) else rest
        tiers.append(Ising(ListedCouplings(n, i, j, part[n:]), part[:n]))
        rest = rest - part
    return tiers


def _plain_rises(model: Ising, base: Array, states: Array) -> Array:
    found = np.empty(len(states))
    step = _BLOCK // max(model.n, 1) + 1
    for first in range(0, len(states), step):
        rows = slice(first, first + step)
        kept = (states[rows] + base) / 2  # 0 where a spin differs from the base's
        flipped = base - kept
        found[rows] = 2 * np.einsum("ij,ij->i", flipped, model.local_fields(kept))
    return found


def distinct(states: Array) -> Array:
    """The rows, without repeats."""
    places = {row.tobytes(): place for place, row in enumerate(states)}
    return states[list(places.values())]


class Ranked(NamedTuple):
    """States, with the lowest first; its ``energy``; and each one's ``rises`` above that."""

    states: Array
    energy: float
    rises: Array


class Pool:
    """Holds up to ``size`` states. ``ranked`` is replaced whole, so any thread may read it."""

    def __init__(self, model: Ising, size: int) -> None:
        self.model, self.size = model, size
        self.ranked = Ranked(np.zeros((0, model.n), np.int8), np.inf, np.zeros(0))

    def __len__(self) -> int:
        return len(self.ranked.states)

    @property
    def best(self) -> Array:
        return self.ranked.states[0]

    @property
    def bar(self) -> float:
        """The rise below which a new state gets in."""
        return float(self.ranked.rises[-1]) if len(self) == self.size else np.inf

    def add(self, states: Array) -> None:
        """Of equal states, the earlier stays ahead."""
        old = self.ranked
        both = distinct(np.vstack([old.states, states]))
        new = both[len(old.states) :]
        if not len(new):
            return
        new_rises = rises(self.model, both[0], new) if len(both) > 1 else np.zeros(1)
        above, lowest = np.append(old.rises, new_rises), 0
        for _ in range(_PASSES):
            if above.min() < 0:
                lowest = int(np.argmin(above))
                above = rises(self.model, both[lowest], both)
        above = np.maximum(above, 0)
        is_other = np.arange(len(both)) != lowest
        order = np.lexsort((is_other, above))[: self.size]
        energy = old.energy
        if lowest or not len(old.states):
            energy = float(self.model.interaction(both[[lowest]])[0])
        self.ranked = Ranked(both[order], energy, above[order])

    def minimum(self, *, optimal: bool) -> Minimum:
        states, energy, above = self.ranked
        return Minimum(
            spins=states[0],
            energy=energy,
            optimal=optimal,
            labels=self.model.labels,
            states=states,
            energies=energy + above,
        )
