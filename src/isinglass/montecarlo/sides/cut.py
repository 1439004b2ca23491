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
    is_up = is_cold(model, beta)
    if not _LEAST_HOT <= np.count_nonzero(~is_up) < model.n:
        return None
    sizes = abs(model.couplings.graph)
    if not len(bulk := _far_bulk(sizes, is_up)):
        return None
    # The sides are a ferromagnet's ground state, with the cold spins up and that bulk down.
    sides = is_up.astype(float)
    sides[bulk] = -1
    if len(free := np.flatnonzero(sides == 0)):
        magnet = Ising(SparseCouplings(sizes[free][:, free]), (sizes @ sides)[free])
        sides[free] = cut_minimum(magnet)
    if beta * (sides > 0) @ (sizes @ (sides < 0)) > _STRONGEST:
        return None
    cold, hot = np.flatnonzero(sides > 0), np.flatnonzero(sides < 0)
    return Cut(cold, hot, model.couplings.graph[cold][:, hot])


def _far_bulk(sizes: sparse.csr_array, is_near: Array) -> Array:
    """The largest connected set of spins that are not near these; none if most are next to them."""
    from scipy.sparse.csgraph import connected_components

    least, far = np.count_nonzero(~is_near) / 2, np.zeros(0, np.int64)
    for _ in range(_LAYERS):
        is_near = is_near | (sizes @ is_near > 0)
        if np.count_nonzero(~is_near) < least:
            break
        far = np.flatnonzero(~is_near)
    _, labels = connected_components(sizes[far][:, far], connection="strong")
    return far[labels == np.bincount(labels, minlength=1).argmax()]
