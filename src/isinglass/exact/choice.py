"""Cuts a model into pieces that do not interact, and finds the cheapest exact solver for each."""

from typing import Any, NamedTuple

import numpy as np

from ..core.arguments import Array, fits_in_memory
from ..core.model import Ising
from . import kacward
from .enumeration import Enumeration

CHEAP = 5e8  # an exact answer at this cost is always taken
AFFORDABLE = 2e11  # the most that is spent on one when Monte Carlo makes no headway
_TINY = 16  # spins that are enumerated without a thought
_SMALL = 1e6  # entries: components up to this share one elimination


class Piece(NamedTuple):
    """``solver`` is None if no exact method can take these sites."""

    sites: Array
    model: Ising
    solver: Any

    @property
    def cost(self) -> float:
        return self.solver.cost if self.solver else np.inf


def _is_stiff(model: Ising) -> bool:
    """Whether whole energies, which enumeration adds up, would blur the weakest terms."""
    sizes = np.abs(np.append(model.couplings.values, model.h))
    return bool(((sizes > 0) & (sizes < 1e-7 * model.scale)).any())


def pieces(model: Ising, states: bool) -> list[Piece]:
    """``states`` says whether more than log Z is wanted. The pieces' offsets mean nothing."""
    everyone = np.arange(model.n)
    if model.n <= _TINY and not _is_stiff(model):
        return [Piece(everyone, model, Enumeration(model))]
    if 2 * model.couplings.n_edges > (model.n - 1) * (model.n - 2) and model.n > 40:
        return [Piece(everyone, model, None)]
    from .elimination import Elimination
    from .orders import best_order

    components = model.couplings.components
    order, entries = best_order(model.couplings.graph, components)
    small, found = entries <= _SMALL, []
    groups = [small] if small.any() else []
    for group in groups + [np.arange(len(small)) == k for k in np.flatnonzero(~small)]:
        own = order[group[components[order]]]
        sites = np.sort(own)
        part = model.part(sites)
        solvers: list[Any] = []
        if entries[group].sum() < np.inf:
            solver = Elimination(part, np.searchsorted(sites, own))
            solvers += [solver] if fits_in_memory(solver.memory(states)) else []
        if group is not small:
            solvers += [] if solvers and _is_stiff(part) else [Enumeration(part)]
        best = min((s for s in solvers if s.cost < np.inf), key=lambda s: s.cost, default=None)
        cost = best.cost if best else np.inf
        if not states and group is not small and cost > max(CHEAP, kacward.estimate(part)):
            best = kacward.embed(part, best if cost < AFFORDABLE else None) or best
        found.append(Piece(sites, part, best))
    return found
