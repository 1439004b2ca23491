"""The ground state of unfrustrated couplings, in any fields, as a minimum cut.

In the gauge that makes every coupling positive, the spins that are up are the source's side of the
cut (Picard and Ratliff 1975).

The flow is found in whole numbers, for the leading 61 bits of the capacities. If the bits that were
left out add anything to the cut, the flow goes on with the next ones (Gabow's scaling, 1985). So
nothing is ever rounded, however far apart the couplings' sizes are.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.arguments import Array, require_memory
from ..core.couplings import Couplings
from ..core.errors import InputError
from ..core.execution import checkpoint
from ..core.memo import per_couplings
from ..core.model import Ising
from ..core.results import Minimum
from ..core.solver import Solver
from ..core.task import Need
from ..kernels import flow, planarity
from .elimination import behind_elimination

_GAUGE_COST_PER_EDGE = 15.0
_COST_PER_EDGE = 30.0  # in strong fields; weak ones take ten times as long, or more
_CALL_COST = 1e5
_BYTES_PER_EDGE, _BYTES_PER_SPIN = 40, 56
_ARCS_AT_ONCE, _ARC_COST = 2**22, 5.0  # between two returns to Python


@per_couplings
def gauge(couplings: Couplings) -> Array | None:
    """A state that satisfies every coupling, or None if they are frustrated."""
    signs, queue = np.zeros(couplings.n, np.int8), np.empty(couplings.n, np.int32)
    return signs if flow.find_gauge(*couplings.adjacency, signs, queue) else None


def cut_minimum(model: Ising) -> Array:
    """A ground state of a model without fixed spins."""
    signs = _required_gauge(model)
    if not model.h.any():
        return signs.copy()
    network, trees = _network(model, signs), _trees(model.n)
    most = 0
    while True:
        _saturate(network, trees, most)
        if not (left := flow.left_on_cut(network, trees.side)):
            return np.where(trees.side == flow.SOURCE, signs, -signs)
        most = math.ceil(left) + 1  # more than can still flow, so no such arc is ever cut


def maximum_flow(model: Ising) -> Array:
    """For a ferromagnet, what flows along each half-edge of its adjacency, to 61 bits."""
    network = _network(model, np.ones(model.n, np.int8))
    _saturate(network, _trees(model.n), 0)
    residual = network.residual.astype(float)
    doubled = residual[network.twin] - residual
    _, exponent = math.frexp(model.scale)
    return np.ldexp(doubled, exponent - flow.BITS - 1)


def _saturate(network: flow.Network, trees: flow.Trees, most: int) -> None:
    """Take up the next bits of the capacities, when less than ``most`` can flow in those before."""
    shift = flow.BITS - most.bit_length()
    flow.refine(network.residual, network.residual_rest, most, shift)
    flow.refine(network.supply, network.supply_rest, most, shift)
    flow.plant(network, trees)
    while trees.counters[flow.ACTIVE_OUT] < trees.counters[flow.ACTIVE_IN]:
        flow.grow(network, trees, _ARCS_AT_ONCE)
        checkpoint(_ARC_COST * min(_ARCS_AT_ONCE, len(network.target)))


def _required_gauge(model: Ising) -> Array:
    if (signs := gauge(model.couplings)) is None:
        raise InputError("its couplings are frustrated, which rules out a minimum cut")
    return signs


def _network(model: Ising, signs: Array) -> flow.Network:
    """All capacities start as fractions of a unit, which is a power of two."""
    bounds, target, weights = model.couplings.adjacency
    twin = np.empty(len(target), np.int32)
    planarity.find_twins(target.copy(), bounds.copy(), twin)
    exponent = -math.frexp(model.scale)[1]
    capacities, supplies = np.abs(weights), np.ldexp(model.h * signs, exponent)
    np.ldexp(capacities, exponent, out=capacities)
    residual, supply = np.zeros(len(target), np.int64), np.zeros(model.n, np.int64)
    return flow.Network(bounds, target, twin, residual, supply, capacities, supplies)


def _trees(n: int) -> flow.Trees:
    parent, depth = np.empty((2, n), np.int32)
    active, orphans = np.empty((2, 1 << n.bit_length()), np.int32)  # rings of a power of two
    side, stamp, is_active = np.empty(n, np.int8), np.empty(n, np.int64), np.empty(n, bool)
    counters = np.empty(flow.COUNTERS, np.int64)
    return flow.Trees(side, parent, depth, stamp, is_active, active, orphans, counters)


@dataclass(frozen=True)
class MinimumCut(Solver):
    """The lowest state of a ferromagnet in any fields, or of a model that is one in some gauge."""

    name: ClassVar[str] = "minimum-cut"
    family: ClassVar[str] = "exact"

    def least_cost(self, model: Ising, need: Need) -> float:
        return _CALL_COST + _GAUGE_COST_PER_EDGE * model.couplings.n_edges

    def cost(self, model: Ising, need: Need) -> float:
        _required_gauge(model)
        edges = model.couplings.n_edges
        require_memory(_BYTES_PER_EDGE * edges + _BYTES_PER_SPIN * model.n, "the minimum cut")
        return behind_elimination(model, need, _CALL_COST + _COST_PER_EDGE * edges)

    def minimize(self, model: Ising, rng: np.random.Generator) -> Minimum:
        return Minimum.at(model, cut_minimum(model), optimal=True)
