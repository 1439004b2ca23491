"""A periodic lattice by a Markov chain, each step of which draws all spins but a seam afresh.

Holding one row and one column leaves an open lattice, with fields on its rim. The tensor network
proposes several states of that, and multiple-try Metropolis (Liu, Liang and Wong 2000) chooses one
by their weights, so the chain has the right law at any bond. The seam lies elsewhere at each step,
and only an excitation that winds round the lattice takes more than a few steps to change.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..chains import rows, sums
from ..core import weights
from ..core.arguments import Array
from ..core.couplings import ListedCouplings
from ..core.errors import NotConverged
from ..core.grids import grid_edges
from ..core.model import Ising
from ..core.task import Need
from ..exact.mincut import gauge
from ..kernels.ancestral import DRAWS
from ..kernels.boundary import Terms
from ..montecarlo.rounds import RoundsSolver
from ..montecarlo.runs import Plan, Review, Runs, WeightedStates
from .contraction import Contraction, contraction_cost, draw_cost
from .messages import flow_messages
from .proposal import spins_at
from .rivals import lowest_by_cut
from .rung import LEAST_EFFECTIVE, MOST_BOND, next_bond
from .sweep import STEPS_PER_SPIN, required_sweeps
from .torus import Torus, torus_of
from .traits import typical_coupling

_TRIES = 8  # states that a step weighs, the present one among them; they fill the registers
_CALL_COST = 3e5  # Python's share of a step
_RUNS, _RUNS_AT_ONCE = 32, 4  # fewer would leave the errors themselves too uncertain
_LEAST_KEPT = 8  # states of a run, so that there are lags to compare
_BURN_IN = 5  # states of a run that are dropped; the test of autocorrelation is at this lag
_LONGEST_FIRST_GAP = 8  # steps between two states; a longer gap waits for a failed test
_PILOT_STEPS = 24  # by whose weights a bond is judged
_TINY = 1e-100  # keeps a quotient of weights finite
_SIGMAS = 3.0  # by which a run may resemble its own past more than it does other runs
_HARMLESS_CORRELATION = 0.02  # too small to matter, however well it is measured


class _Tries(NamedTuple):
    """States of the ``sites`` off a seam, as bits. The first is the present one."""

    sites: Array
    words: Array
    shares: Array  # of their total weight

    def adopt(self, chosen: int, spins: Array) -> None:
        spins[self.sites] = spins_at(self.words, chosen)


class _Interior:
    """The open lattice that a seam leaves. Its sweeps and tensors serve every place of the seam."""

    def __init__(self, model: Ising, torus: Torus, bond: int) -> None:
        self._model, self._torus = model, torus
        self._couplings = torus.along(model.couplings.graph)
        self._messages = _messages(model, torus)
        height, width = torus.sites[1:, 1:].shape
        i, j = grid_edges((height, width), periodic=False)
        couplings = ListedCouplings(height * width, i, j, np.ones(len(i)))
        sweeps = required_sweeps(couplings)
        self._contractions = [Contraction(sweeps[direction], bond) for direction in range(2)]
        # For each half-edge of the open lattice:
        self._source, self._target = couplings.adjacency.sites, couplings.adjacency.neighbours
        self._axis = (np.abs(self._source - self._target) == 1).astype(np.intp)
        self._lower = np.minimum(self._source, self._target)
        self._is_backward = (self._source > self._target).astype(np.intp)

    def _terms(self, sites: Array, seam: Array, beta: float) -> Terms:
        """``sites`` and the spins of the ``seam`` are grids, in which the seam comes first."""
        down, right = self._couplings[:, sites]
        fields = self._model.h[sites[1:, 1:]]
        fields[0] += down[0, 1:] * seam[0, 1:]
        fields[-1] += down[-1, 1:] * seam[0, 1:]
        fields[:, 0] += right[1:, 0] * seam[1:, 0]
        fields[:, -1] += right[1:, -1] * seam[1:, 0]
        lower = sites[1:, 1:].ravel()[self._lower]
        couplings = np.append(beta * self._couplings[self._axis, lower], 0)
        messages = beta * self._messages[self._is_backward, self._axis, lower]
        with_messages = beta * fields.ravel() + np.bincount(self._source, messages)
        twin = self._contractions[0].sweep.twin
        return Terms(with_messages, couplings, np.append(messages, 0), twin)

    def tries(self, spins: Array, beta: float, rng: np.random.Generator) -> _Tries:
        """For a seam at a random place, and a sweep in a random direction."""
        grid, contraction = self._torus.sites, self._contractions[rng.integers(2)]
        sites = np.roll(grid, tuple(rng.integers(grid.shape)), (0, 1))
        inner, terms = sites[1:, 1:].ravel(), self._terms(sites, spins[sites], beta)
        contraction.contract(terms)
        words = np.append(spins[inner] > 0, False).astype(np.uint64)[None]
        log_chances = contraction.draw(words, given=1, rng=rng, count=_TRIES)
        exponents = sums.of_products(words, self._source, self._target, terms.couplings[:-1]) / 2
        fields = terms.fields - np.bincount(self._source, terms.messages[:-1])
        exponents += sums.of_spins(words[:, :-1], fields)
        shares = weights.normalised((exponents - log_chances)[0, :_TRIES])
        return _Tries(inner, words[0, :-1], shares)

    def step(self, spins: Array, beta: float, rng: np.random.Generator) -> bool:
        """Change the spins in place. Returns whether one of the new states was accepted."""
        tries = self.tries(spins, beta, rng)
        cumulative = tries.shares[1:].cumsum()
        all_but_present = cumulative[-1]
        chosen = 1 + int(np.searchsorted(cumulative, rng.random() * all_but_present))
        all_but_chosen = 1 - tries.shares[chosen]
        is_accepted = bool(rng.random() * all_but_chosen < all_but_present)
        if is_accepted:
            tries.adopt(chosen, spins)
        return is_accepted

    def open_draw(self, beta: float, rng: np.random.Generator) -> Array:
        """A draw of the lattice cut open. Such draws differ more than the periodic one's do."""
        spins = np.zeros(self._model.n, np.int8)
        while not spins.all():  # a spin of 0 exerts no field, and waits for a later seam
            self.tries(spins, beta, rng).adopt(1, spins)
        return spins

    def low_state(self, beta: float, rng: np.random.Generator) -> Array:
        """It has the large droplets that the fields favour, which truncation could lose."""
        model, signs = self._model, gauge(self._model.couplings)
        signs = self.open_draw(beta, rng) if signs is None else signs
        return lowest_by_cut(model, model.edges[2], signs) if model.h.any() else signs.copy()


def _messages(model: Ising, torus: Torus) -> Array:
    """``[end, axis, site]``, for the two ends of each edge. Only a magnet in a field has any."""
    matrix, signs = model.couplings.graph * 0.0, gauge(model.couplings)
    if signs is not None and model.h.any():
        matrix.data = flow_messages(model, signs)
    return np.stack([torus.along(matrix), torus.along(matrix.T)])


class _Record(NamedTuple):
    moved: float
    """The share of the steps that were accepted."""


@dataclass(frozen=True)
class SeamPlan(Plan[_Record]):
    """A run is one chain at each beta, which keeps a state after every ``gap`` steps."""

    need: Need
    bond: int
    gap: int
    n_runs: int = _RUNS

    @property
    def _kept(self) -> int:
        return max(math.ceil(self.need.states / self.n_runs), _LEAST_KEPT)

    def run_cost(self, model: Ising) -> float:
        steps = len(self.need.betas) * self.gap * (_BURN_IN + self._kept)
        return steps * _step_cost(model.n, self.bond)

    def batches(self, model: Ising, n_runs: int) -> list[int]:
        return [_RUNS_AT_ONCE] * math.ceil(n_runs / _RUNS_AT_ONCE)

    def execute(self, model: Ising, n_runs: int, rng: np.random.Generator) -> Runs[_Record]:
        interior = _Interior(model, _required_torus(model), self.bond)
        states, moved = [], []
        for beta in self.need.betas:
            kept = np.empty((n_runs, _BURN_IN + self._kept, model.n), np.int8)
            for number, run in enumerate(kept):
                start = interior.low_state if number % 2 else interior.open_draw
                spins = start(beta, rng)
                for state in run:
                    moved += [interior.step(spins, beta, rng) for _ in range(self.gap)]
                    _mirror(model, spins, beta, rng)
                    state[:] = spins
            packed = rows.pack(kept[:, _BURN_IN:].reshape(-1, model.n))
            states.append(WeightedStates(packed.reshape(n_runs, self._kept, -1), np.zeros(n_runs)))
        return Runs(
            betas=np.zeros(1),
            log_z=np.zeros((n_runs, 1)),
            energy=np.zeros((n_runs, 1)),
            states=states,
            cost=n_runs * self.run_cost(model),
            records=[_Record(float(np.mean(moved)))],
        )

    def review(
        self, model: Ising, runs: Runs[_Record], rng: np.random.Generator
    ) -> Review[_Record]:
        diagnostics: dict[str, object] = {"bond": self.bond, "gap": self.gap}
        diagnostics["acceptance"] = float(np.mean([record.moved for record in runs.records]))
        if any(_is_autocorrelated(model, states.packed) for states in runs.states):
            flaw = "the chains stay correlated with their own past"
            return Review(runs, diagnostics, flaw, growth=2.0)
        return Review(runs, diagnostics, on_track=True)

    def revised(self, model: Ising, runs: Runs[_Record], shortfall: float) -> Self:
        return replace(self, gap=2 * self.gap)


def _mirror(model: Ising, spins: Array, beta: float, rng: np.random.Generator) -> None:
    """Reverse all spins or none, by the heat bath. No step can, since it holds a seam."""
    if rng.logistic() > 2 * beta * (model.h @ spins):
        spins *= -1


def _is_autocorrelated(model: Ising, packed: Array) -> bool:
    """Whether a state is more like that of its own run, a burn-in earlier, than like another's."""
    lag = min(_BURN_IN, packed.shape[1] // 2)
    early, late = packed[:, :-lag], packed[:, lag:]
    pasts = early, np.roll(early, 1, axis=0)
    own, others = (np.abs(rows.overlap(late, past, model.n)) for past in pasts)
    excess, error = weights.plain_mean((own - others).mean(axis=1))
    return excess > _SIGMAS * error + _HARMLESS_CORRELATION * (1 - others.mean())


def _step_cost(n: int, bond: int) -> float:
    steps = STEPS_PER_SPIN * n
    return _CALL_COST + contraction_cost(steps, bond) + draw_cost(steps, bond) * _TRIES / DRAWS


def _first_gap(model: Ising, need: Need) -> int:
    """A glass decorrelates in about as many steps as beta times a spin's couplings."""
    return math.ceil(np.clip(need.betas[-1] * typical_coupling(model), 1, _LONGEST_FIRST_GAP))


def _required_torus(model: Ising) -> Torus:
    torus = torus_of(model.couplings)
    assert torus is not None
    return torus


@dataclass(frozen=True)
class SeamChains(RoundsSolver):
    """What `TensorNetwork` does on a periodic lattice."""

    bond: int
    name: ClassVar[str] = "tensor-network"

    def least_cost(self, model: Ising, need: Need) -> float:
        return _RUNS * SeamPlan(need, self.bond, _first_gap(model, need)).run_cost(model)

    def plan(self, model: Ising, need: Need) -> SeamPlan:
        """At the least bond at which the tries have even weights."""
        rng, beta, bond = np.random.default_rng(0), float(need.betas[-1]), self.bond
        while bond <= MOST_BOND:
            interior = _Interior(model, _required_torus(model), bond)
            spins = interior.open_draw(beta, rng)
            pilot = [interior.tries(spins, beta, rng).shares[1:] for _ in range(_PILOT_STEPS)]
            effective = np.mean([weights.effective_runs(shares + _TINY) for shares in pilot])
            if effective >= LEAST_EFFECTIVE * (_TRIES - 1):
                return SeamPlan(need, bond, _first_gap(model, need))
            bond = next_bond(bond)
        raise NotConverged(f"the tensor network's proposals fail at a bond of {MOST_BOND}")
