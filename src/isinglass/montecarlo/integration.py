"""log Z of a dense paramagnet by thermodynamic integration, with nearly ideal control variates.

log Z is n ln 2 less the integral of the mean energy over beta, here by Lobatto's quadrature. In
equilibrium, the sum of (x_i - tanh(beta field_i)) g_i has mean zero for any g_i that does not
depend on x_i (Callen 1963). If the spins were Gaussian, then with g = (z - beta J)⁻¹ x, less its
diagonal, this sum would cancel all noise in the energy (Assaraf and Caffarel 1999). In the SK model
it leaves a ninth of what g = J x does. Importance weights cannot profit from it, since their own
noise must stay small before any is taken out.

The nodes share out the sweeps by their measured noise, and are topped up until the error is just
small enough, so no work is discarded.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from ..chains import Chains, rows
from ..chains.layout import LANES, ceiling_division
from ..core import weights
from ..core.arguments import Array, fits_in_memory
from ..core.execution import checkpoint, parallel
from ..core.model import Ising
from ..core.task import Need
from ..meanfield import theory
from .chain_plan import ChainPlan
from .runs import Plan, Review, Runs, WeightedStates

MEASURED_SWEEP_COST = 3  # in plain sweeps; the rest is a product with the resolvent
_DEGREE = 8  # of the energy's polynomial; the quadrature is exact up to degree 15
_NODES = np.concatenate([[-1], legendre.Legendre.basis(_DEGREE).deriv().roots(), [1]])
_TO_COEFFICIENTS = np.linalg.inv(legendre.legvander(_NODES, _DEGREE))
_CURVE = np.linspace(-1, 1, 49)
_RESOLVENT_SHARES = 0.7, 1.0  # of the target beta; each also serves the hotter nodes
_MARGIN = 0.05  # added to z, since a finite model's top eigenvalue can lie past the bulk's edge
_LEAST_BURN_IN = 6  # sweeps
_SLOWING = 4  # the power of beta by which the gap is taken to shrink towards the hot end
_FIRST_SWEEPS = 2
_MOST_GROWTH, _LEAST_GROWTH = 4.0, 1.06  # of a node's sweeps, from one top-up to the next
_AIM = 0.99  # of tol, which leaves room for rounding
# A jump in the energy moves the integral by a fifth of the top coefficient at most, and a smooth
# curve by far less. So that may be this many times tol, beyond this many of its standard errors.
_TOLERATED_TAIL, _TAIL_SIGMAS = 2.0, 3.5


class Resolvent(NamedTuple):
    beta: float
    matrix: Array
    """``(z - beta J)⁻¹`` without its diagonal, in single precision."""


def resolvents(model: Ising, beta: float) -> list[Resolvent] | None:
    """None unless the model is a paramagnet at ``beta``, by the stability of TAP's solution."""
    n_bytes = 4 * (len(_RESOLVENT_SHARES) + 2) * model.n**2
    if model.h.any() or theory.reaction(model, beta) > 1 or not fits_in_memory(n_bytes):
        return None
    found = []
    for share in _RESOLVENT_SHARES[::-1]:
        if (matrix := _resolvent(model, share * beta)) is None:
            return None
        found.append(Resolvent(share * beta, matrix))
    return found[::-1]


def _resolvent(model: Ising, beta: float) -> Array | None:
    from scipy.linalg.lapack import spotrf, spotri

    J = model.J if isinstance(model.J, np.ndarray) else model.J.toarray()
    matrix = np.multiply(J, -beta, out=np.empty(J.shape, np.float32), casting="same_kind")
    np.fill_diagonal(matrix, 1 + theory.reaction(model, beta) + _MARGIN)
    factor, failed = spotrf(matrix.T, lower=True, overwrite_a=True)
    checkpoint()
    if failed:
        return None
    triangle = spotri(factor, lower=True, overwrite_c=True)[0]
    np.fill_diagonal(triangle, 0)
    return triangle + triangle.T


class _Node:
    """Chains at one beta, with each one's sums of the energy and of two control variates."""

    def __init__(self, chains: Chains, beta: float, resolvent: Array) -> None:
        self.chains, self.beta, self._resolvent = chains, beta, resolvent
        self.sweeps, self._sums = 0, np.zeros((3, chains.n_chains))

    def extend(self, sweeps: int) -> None:
        """Measure until there are this many sweeps in all."""
        chains, scaled_beta = self.chains, np.float32(self.beta * self.chains.model.scale)
        while self.sweeps < sweeps:
            chains.sweep(self.beta)
            spins = rows.unpack(chains.by_chain(), chains.model.n).astype(np.float32)
            fields = chains.scaled_fields()
            residuals = spins - np.tanh(scaled_beta * fields)
            self._sums[0] -= (spins * fields).sum(axis=1, dtype=float) / 2
            self._sums[1] += np.einsum("ij,ij->i", residuals, fields)
            self._sums[2] += np.einsum("ij,ij->i", residuals, spins @ self._resolvent)
            self.sweeps += 1

    def energies(self) -> Array:
        """Each chain's estimate of the mean energy, in units of the model's scale."""
        means = self._sums / self.sweeps
        return weights.controlled(means[0], means[1:].T)


@dataclass(frozen=True)
class IntegrationPlan(ChainPlan[bool]):
    """A run is one chain at each node. A batch records whether its energy was smooth."""

    need: Need
    resolvents: list[Resolvent]
    gap: int
    """Over which chains were seen to decorrelate at the target."""
    expected_sweeps: int
    fallback: Plan[Any]
    n_runs: int = LANES

    @property
    def chains_per_run(self) -> int:
        return 1

    @property
    def sweeps(self) -> int:
        return self.expected_sweeps

    def batches(self, model: Ising, n_runs: int) -> list[int]:
        return [LANES] * ceiling_division(n_runs, LANES)

    def execute(self, model: Ising, n_runs: int, rng: np.random.Generator) -> Runs[bool]:
        target, tol = float(self.need.betas[-1]), min(self.need.tol, 1)
        half_range = target * model.scale / 2
        nodes = self._warmed_nodes(model, n_runs, rng)
        quadrature = 2 * half_range * _TO_COEFFICIENTS[0, 1:]
        wanted = np.full(len(nodes), _FIRST_SWEEPS)
        while True:
            coldest_first = list(zip(nodes, wanted, strict=True))[::-1]
            parallel(lambda task: task[0].extend(task[1]), coldest_first)
            energies = np.array([node.energies() for node in nodes])
            coefficients = _TO_COEFFICIENTS[:, 1:] @ energies  # the energy is 0 at beta = 0
            tail, tail_error = weights.plain_mean(2 * half_range * coefficients[-1])
            is_smooth = abs(tail) <= _TOLERATED_TAIL * tol + _TAIL_SIGMAS * tail_error
            more = _topped_up(wanted, quadrature[:, None] * energies, _AIM * tol)
            if more is None or not is_smooth:
                break
            wanted = more
        integrals = legendre.legval(_CURVE, legendre.legint(coefficients, lbnd=-1))
        measuring = (MEASURED_SWEEP_COST - 1) * wanted.sum() * self.run_cost(model) / self.sweeps
        return Runs(
            betas=target * (_CURVE + 1) / 2,
            log_z=model.n * math.log(2) - half_range * integrals,
            energy=model.scale * legendre.legval(_CURVE, coefficients),
            states=[WeightedStates(nodes[-1].chains.by_chain()[:, None], np.zeros(n_runs))],
            cost=sum(node.chains.cost for node in nodes) + n_runs * measuring,
            z_is_unbiased=False,
            records=[is_smooth],
        )

    def _warmed_nodes(self, model: Ising, n_runs: int, rng: np.random.Generator) -> list[_Node]:
        """Each node starts from the states of the one before."""
        nodes: list[_Node] = []
        for share in (_NODES[1:] + 1) / 2:
            beta = float(share * self.need.betas[-1])
            chains = Chains(model, n_runs, rng=rng)
            if nodes:
                chains.set_by_chain(nodes[-1].chains.by_chain())
            chains.sweep(beta, max(_LEAST_BURN_IN, math.ceil(self.gap * share**_SLOWING)))
            matrix = next(each.matrix for each in self.resolvents if each.beta >= beta)
            nodes.append(_Node(chains, beta, matrix))
        return nodes

    def review(self, model: Ising, runs: Runs[bool], rng: np.random.Generator) -> Review[bool]:
        notes: dict[str, object] = {"estimator": "thermodynamic integration", "gap": self.gap}
        flaw = None if all(runs.records) else "the energy is not a smooth function of beta"
        return Review(runs, notes, flaw, on_track=True, gap=self.gap)

    def revised(self, model: Ising, runs: Runs[bool], shortfall: float) -> Plan[Any]:
        return self.fallback


def _topped_up(sweeps: Array, terms: Array, tol: float) -> Array | None:
    """The nodes' next numbers of sweeps; None if the sum of ``terms[node, run]`` is good enough.

    The cheapest way to a given error gives each node sweeps in proportion to its noise (Neyman).
    """
    n_runs = terms.shape[1]
    variances = terms.var(axis=1, ddof=1) / n_runs
    # The sum's own error is the one reported. That of the separate nodes is less noisy, and so
    # keeps a lucky low value from ending the run.
    shortfall = max(weights.plain_mean(terms.sum(axis=0))[1] ** 2, variances.sum()) / tol**2
    if shortfall <= 1:
        return None
    noise = np.sqrt(variances * sweeps)
    aim = min(tol**2, variances.sum() / _LEAST_GROWTH)
    ideal = np.ceil(noise * noise.sum() / aim)
    return np.clip(ideal, sweeps, _MOST_GROWTH * sweeps).astype(np.int64)
