"""A boundary matrix product state as a proposal: it draws states, and knows the chance of each.

After Bravyi, Suchara and Vargo (2014), and Frías-Pérez et al. (2023). The weight of a draw is
``exp(-beta * energy)`` over its chance. Whatever the bond is, the weights have the mean Z, and they
are all equal if nothing was truncated.
"""

import math
from typing import NamedTuple

import numpy as np

from ..chains import sums
from ..chains.layout import round_up
from ..core.arguments import Array
from ..core.execution import checkpoint
from ..core.model import Ising
from ..kernels import bits
from ..kernels.adjoint import Moments
from ..kernels.ancestral import DRAWS
from ..kernels.boundary import Terms
from .contraction import Contraction
from .messages import planar_messages
from .sweep import Sweep
from .traits import ground_state_beta, is_glassy, typical_coupling

# A state that is light at the frontier may gain from the spins beyond it, the more so the colder
# they are. The cutoff, which falls as the cube of the bond, allows for a gain of two couplings.
_HOT_CUTOFF, _AMPLIFICATION = 2.0, 2.0


class Weighted(NamedTuple):
    """States in groups of 64. ``words[group, site]`` has a bit for each, which is 1 for up."""

    words: Array
    log_weights: Array  # [group, state]
    energies: Array  # [group, state], without the model's offset

    def rows(self) -> Array:
        """The states as rows of bits, one after another."""
        groups, n = self.words.shape
        padded = np.zeros((groups, round_up(n, DRAWS), 1), np.uint64)
        padded[:, :n, 0] = self.words
        rows = np.empty((groups * DRAWS, padded.shape[1] // DRAWS), np.uint64)
        bits.convert(padded, rows, True)
        return rows


def spins_at(words: Array, bit: int) -> Array:
    """The state that one bit of a word for each site holds, as ±1."""
    is_up = words >> np.uint64(bit) & np.uint64(1)
    return 2 * is_up.astype(np.int8) - 1


class Proposal:
    """The contraction of a model at one beta, along one sweep, with at most ``bond`` states.

    Truncation keeps the states that would be likeliest if the model ended at the frontier, with
    messages in place of the rest. A bond that is large enough gives the Boltzmann law.
    """

    def __init__(self, model: Ising, beta: float, sweep: Sweep, bond: int) -> None:
        self.bond, self._model, self._beta = bond, model, beta
        self._contraction = Contraction(sweep, bond)
        beta = min(beta, ground_state_beta(model))
        terms = _terms(model, beta, sweep)
        self._contraction.contract(terms, _cutoff(model, beta, bond))

    def draw(self, groups: int, rng: np.random.Generator) -> Weighted:
        """That many groups of 64 independent states."""
        return self.complete(np.zeros((groups, self._model.n), np.uint64), 0, rng)

    def complete(self, words: Array, given: int, rng: np.random.Generator) -> Weighted:
        """In each group, weigh the states that the bits of ``given`` mark, and draw the others."""
        padded = np.pad(words, ((0, 0), (0, 1)))
        log_chances = self._contraction.draw(padded, given, rng)
        words, energies = padded[:, :-1], np.empty_like(log_chances)
        for group, own in enumerate(words):
            energies[group] = sums.energies(self._model, own[None])[0]
            checkpoint()
        return Weighted(words, -self._beta * energies - log_chances, energies)

    def moments(self) -> Moments:
        """Of the truncated network, at a beta of at most `ground_state_beta`."""
        return self._contraction.moments()


def _cutoff(model: Ising, beta: float, bond: int) -> float:
    """A magnet has none: the lightest of its states may be the start of a large droplet."""
    if not is_glassy(model.couplings):
        return 0.0
    return _HOT_CUTOFF / bond**3 * math.exp(-_AMPLIFICATION * beta * typical_coupling(model))


def _terms(model: Ising, beta: float, sweep: Sweep) -> Terms:
    adjacency, messages = model.couplings.adjacency, beta * planar_messages(model)
    fields = beta * model.h + np.bincount(adjacency.sites, messages, model.n)
    couplings = np.append(beta * adjacency.weights, 0)
    return Terms(fields, couplings, np.append(messages, 0), sweep.twin)
