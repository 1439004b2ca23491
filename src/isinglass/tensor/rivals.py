"""Rival states: large droplets that may be worth flipping, found without the tensor network.

A droplet that pays for its wall only once it is large looks hopeless to a frontier that is halfway
through it, from whichever side that comes. Every sweep may then lose it, and all their weights
agree on a wrong answer. Exact ground states find such droplets: a matching those that the couplings
favour, and a minimum cut those that the fields do. Heat makes walls cheaper than their energy, so
the cut is also taken with weaker couplings.
"""

import math
from functools import cached_property

import numpy as np

from ..core.arguments import Array
from ..core.couplings import ListedCouplings
from ..core.execution import checkpoint
from ..core.model import Ising
from ..exact.groups import droplets_between
from ..exact.mincut import cut_minimum
from ..kernels.ancestral import DRAWS
from .traits import is_glassy, unfielded_ground_state

_RIVALS = DRAWS - 1  # in a group, whose last state is the one that they are compared with
_ORDERING = 0.27  # beta J, below which not even a triangular magnet orders, so walls cost nothing
_WALL_ENTROPY = math.log(1 + math.sqrt(2)) / 2  # in beta J: the most that a square lattice gains
_LEAST_SOFTENED = 0.25  # of a coupling; with less, the cut would only follow the fields' noise
_LEAST_DROPLET = 16  # spins; smaller ones fit in a bond, and two sweeps are a check on them
_MOST_KNOWN = 6  # states; each takes a share of the group, and a pass over the graph


class Rivals:
    """The low states of a planar model at one beta, and the droplets that they suggest."""

    def __init__(self, model: Ising, beta: float, state: Array, known: Array | None) -> None:
        """``state`` is a typical one. In the ``known`` ones, 0 leaves a spin open."""
        self._model, self._beta, self._state = model, beta, state
        self._known = np.zeros((0, model.n), np.int8) if known is None else known

    @cached_property
    def _low_states(self) -> list[tuple[Array, Array]]:
        """Each state, with the couplings by edge for which it is low."""
        model, w = self._model, self._model.edges[2]
        if self._beta * model.couplings.largest < _ORDERING:
            return []
        ground = None if is_glassy(model.couplings) else unfielded_ground_state(model.couplings)
        found = [] if ground is None else [(ground, w)]
        if not model.h.any():
            return found
        signs, choices = self._state, [w]
        if ground is not None:
            weaker = np.maximum(np.abs(w) - _WALL_ENTROPY / self._beta, _LEAST_SOFTENED * np.abs(w))
            signs, choices = ground, [np.sign(w) * weaker, w]
        for couplings in choices:
            found.append((lowest_by_cut(model, couplings, signs), couplings))
            checkpoint()
        return found

    @cached_property
    def _known_states(self) -> list[tuple[Array, Array]]:
        """The lowest of those that the user gave, in the same form."""
        states = np.where(self._known, self._known, self._state)
        lowest = np.argsort(self._model.interaction(states))[:_MOST_KNOWN]
        return [(state, self._model.edges[2]) for state in states[lowest]]

    def words(self, state: Array) -> Array | None:
        """A group of copies of ``state``, all but the last with droplets flipped; or None."""
        lows = self._low_states + self._known_states
        words, count = np.where(state > 0, ~np.uint64(0), np.uint64(0)), 0
        for number, (low, couplings) in enumerate(lows):
            droplet = _droplets(self._model, couplings, state, low)
            inside, share = droplet >= 0, _RIVALS // len(lows)
            copies = number * share + droplet[inside] % share
            words[inside] ^= np.uint64(1) << copies.astype(np.uint64)
            count += len(copies)
        return words if count else None


def _droplets(model: Ising, couplings: Array, state: Array, low: Array) -> Array:
    """Number the large clusters of agreement or difference whose flip costs no energy; else -1."""
    i, j, _ = model.edges
    clusters, rises = droplets_between((i, j, couplings), model.h, state, low)
    is_rival = (rises <= 0) & (np.bincount(clusters) >= _LEAST_DROPLET)
    return np.where(is_rival, is_rival.cumsum() - 1, -1)[clusters]


def lowest_by_cut(model: Ising, couplings: Array, signs: Array) -> Array:
    """The lowest state if, of these couplings by edge, only those that ``signs`` satisfies act."""
    i, j, _ = model.edges
    kept = couplings * signs[i] * signs[j] > 0
    return cut_minimum(Ising(ListedCouplings(model.n, i[kept], j[kept], couplings[kept]), model.h))
