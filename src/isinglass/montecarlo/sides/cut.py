"""The weakest cut between a model's cold spins and the bulk of its hot ones."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.arguments import Array
from ...core.couplings import SparseCouplings
from ...core.model import Ising
from ...exact.mincut import cut_minimum
from ..modes.cores import is_cold

_STRONGEST = 1.0  # beta times all couplings in the cut; the weights then keep 60% of the states
_LEAST_HOT = 100  # spins; fewer cost less than runs and checks of their own would
_LAYERS = 3  # of hot spins around the cold ones, which may end up on either side


class Cut(NamedTuple):
    """The sites of the two sides, and the couplings between them, as ``[cold, hot]``."""

    cold: Array
    hot: Array
    links: sparse.csr_array

    @property
    def strength(self) -> float:
        return float(np.abs(self.links.data).sum())


def weak_cut(model: Ising, beta: float) -> Cut | None:
    """None unless there is one that is weak at this beta."""
    is_near = is_sure = is_cold(model, beta)
    n_hot = np.count_nonzero(~is_sure)
    if not _LEAST_HOT <= n_hot < model.n:
        return None
    sizes = abs(model.couplings.graph)
    for _ in range(_LAYERS):
        grown = is_near | (sizes @ is_near > 0)
        if 2 * np.count_nonzero(~grown) < n_hot:
            break
        is_near = grown
    # The sides are a ferromagnet's ground state, with the cold spins up and the far ones down.
    sides = is_sure.astype(float) - ~is_near
    if len(free := np.flatnonzero(sides == 0)):
        magnet = Ising(SparseCouplings(sizes[free][:, free]), (sizes @ sides)[free])
        sides[free] = cut_minimum(magnet)
    if beta * (sides > 0) @ (sizes @ (sides < 0)) > _STRONGEST:
        return None
    cold, hot = np.flatnonzero(sides > 0), np.flatnonzero(sides < 0)
    return Cut(cold, hot, model.couplings.graph[cold][:, hot])
