"""Which starts lead to a mode other than the sampled one, and what the spins' means are there.

Chains are run at the target from the starts, beside controls that start from sampled states. The
comparison is made site by site, so that a large easy part cannot hide a small stuck one.
"""

from typing import NamedTuple

import numpy as np

from ...chains import Chains, rows, structure, sweep_cost
from ...chains.dynamics import Dynamics
from ...chains.layout import LANES
from ...core.arguments import Array
from ...core.execution import checkpoint
from ...core.model import Ising, per_model
from .claim import DEFAULT_GAP, Claim
from .starts import FROZEN, RARE, chains_from

CONTROLS = 8
_SETTLING_SWEEPS = 3
_LOOKS_PER_GAP = 4
_BOND_SAMPLES = 128  # from which a bond is seen to be frozen
_GAPS_PER_WATCH = 2  # a gap is over two correlation times
_MOST_WATCHES = 5  # they end sooner once no suspect is left, or none has dropped out
_SIGMAS = 4
_MOST_STILL = 4  # chains that are followed up only for having too many spins that never flip
_MOST_SUSPECTS = 120
_ALIGNING_STEPS = 3
_BURN_IN_GAPS, _MEASUREMENTS = 2, 16  # which are half a gap apart
_MOST_REPLICAS, _ENOUGH_STATES = 16, 64  # of each mode
_CHEAP_SWEEP = 2e3  # the cost up to which twice as many chains are measured
_LEAST_SHIFT = 0.02  # of a mean; a thousand such shifts change a free energy by under one nat


def is_symmetric(model: Ising) -> bool:
    return bool(structure.symmetric_sites(model).all())


def _signs(spins: Array, reference: Array) -> Array:
    """For each row, -1 if its mirror image is closer to the reference, and otherwise 1."""
    overlaps = spins.astype(np.float32, copy=False) @ reference.astype(np.float32)
    return np.where(overlaps < 0, -1, 1).astype(np.int8)


def facing(spins: Array, reference: Array) -> Array:
    """Each row, or its mirror image if that is closer to the reference."""
    return _signs(spins, reference)[:, None] * spins


def aligned(model: Ising, spins: Array) -> tuple[Array, Array]:
    """The states, all of one sign if the model has no field to tell them apart, and their means."""
    if not is_symmetric(model):
        return spins, spins.mean(axis=0)
    values = spins.astype(np.float32)
    means = values[0]
    for _ in range(_ALIGNING_STEPS):
        signs = _signs(values, means)
        means = signs.astype(np.float32) @ values / len(values)
    return signs[:, None] * spins, means.astype(float)


@per_model
def _strongest_neighbours(model: Ising) -> Array:
    bounds, neighbours, weights = model.couplings.adjacency
    sizes, degrees = np.abs(weights), np.diff(bounds)
    linked, partners = np.flatnonzero(degrees), np.arange(model.n)
    strongest = np.maximum.reduceat(sizes, bounds[linked])
    entries = np.flatnonzero(sizes == strongest.repeat(degrees[linked]))
    partners[linked] = neighbours[entries[np.searchsorted(entries, bounds[linked])]]
    return partners


def persistent(
    model: Ising,
    claim: Claim,
    starts: Array,
    samples: Array,
    means: Array,
    rng: np.random.Generator,
) -> Array:
    """The last states of the chains that stay apart. The first starts are controls.

    A chain stays apart if it keeps some spin at a value that is rare among the samples, or if more
    of its bonds stand still than do in the controls. A bond is the product of a spin and its
    strongest neighbour, and so stays as it is when a whole block turns over.
    """
    chains, count = chains_from(model, starts, rng), len(starts)
    beta, gap, partners = claim.beta, claim.gap or DEFAULT_GAP, _strongest_neighbours(model)
    hold = Dynamics(chains).hold if claim.has_cluster_moves else chains.sweep
    some = samples[:_BOND_SAMPLES]
    loose = np.flatnonzero(np.abs((some * some.take(partners, axis=1)).mean(axis=0)) < FROZEN)
    usual, has_rare = rows.pack(np.stack([means > 0, abs(means) > RARE]))
    hold(beta, _SETTLING_SWEEPS)
    keeps_rare, spacing = np.tile(has_rare, (count, 1)), max(1, gap // _LOOKS_PER_GAP)
    suspects, stays_still = None, np.ones(count, bool)
    for _ in range(_MOST_WATCHES):
        bonds = _Bonds(chains, loose, partners[loose])
        for _ in range(_GAPS_PER_WATCH * gap // spacing):
            hold(beta, spacing)
            bonds.look()
            if keeps_rare.any():
                keeps_rare &= _facing_bits(model, chains.by_chain()[:count], means) ^ usual
        n_still = bonds.count_still()[:count]
        stays_still &= n_still > _most_by_chance(n_still[:CONTROLS])
        earlier, suspects = suspects, _suspects(keeps_rare, n_still * stays_still)
        if not len(suspects) or (earlier is not None and len(earlier) == len(suspects)):
            break
    return rows.unpack(chains.by_chain()[suspects], model.n)


class _Bonds:
    """The products of some pairs of spins, and the chains in which each has yet to change."""

    def __init__(self, chains: Chains, sites: Array, partners: Array) -> None:
        self._chains, self._ends = chains, np.stack([sites, partners])
        self._first = self._products()
        self._still = ~np.zeros_like(self._first)

    def _products(self) -> Array:
        return np.bitwise_xor(*self._chains.by_site()[self._ends])

    def look(self) -> None:
        self._still &= ~(self._products() ^ self._first)

    def count_still(self) -> Array:
        """For each chain."""
        left = self._still[self._still.any(axis=1)]
        return np.count_nonzero(rows.unpack(left, self._chains.n_chains) > 0, axis=0)


def _facing_bits(model: Ising, packed: Array, means: Array) -> Array:
    return rows.pack(facing(rows.unpack(packed, model.n), means)) if is_symmetric(model) else packed


def _most_by_chance(counts: Array) -> float:
    usual = np.sort(counts)[:-1]  # one of the controls may be stuck itself
    return float(usual.mean() + _SIGMAS * max(usual.std(), np.sqrt(usual.mean() + 1)))


def _suspects(keeps_rare: Array, n_still: Array) -> Array:
    """One chain for each pattern of rare values, and the few that are stillest, if at all."""
    stillest = np.argsort(n_still)[::-1][: min(_MOST_STILL, np.count_nonzero(n_still))]
    patterns = {keeps_rare[k].tobytes(): k for k in np.flatnonzero(keeps_rare.any(axis=1))[::-1]}
    return np.union1d(sorted(patterns.values())[:_MOST_SUSPECTS], stillest).astype(int)


class Mode(NamedTuple):
    """A ``state`` in a mode, and the spins' ``means`` there with their ``errors``."""

    state: Array
    means: Array
    errors: Array

    def within(self, sites: Array) -> "Mode":
        return Mode(self.state[sites], self.means[sites], self.errors[sites])

    def mirrored(self) -> "Mode":
        return Mode(-self.state, -self.means, self.errors)

    def shifted(self, other: "Mode") -> Array:
        """Whether each spin's mean differs between the two modes."""
        noise = _SIGMAS * np.hypot(self.errors, other.errors)
        return np.abs(self.means - other.means) > np.maximum(noise, _LEAST_SHIFT)


def measured(
    model: Ising, beta: float, states: Array, gap: int, rng: np.random.Generator
) -> list[Mode]:
    """The mode of each state, from the conditional means in chains that start there.

    They make no cluster moves, which could blur two modes into one.
    """
    lanes = LANES * (2 if sweep_cost(model) < _CHEAP_SWEEP else 1)
    replicas = int(np.clip(lanes // len(states), 1, _MOST_REPLICAS))
    chains = chains_from(model, np.tile(states, (replicas, 1)), rng)
    chains.sweep(beta, _BURN_IN_GAPS * gap)
    looks = min(_MEASUREMENTS, -(-_ENOUGH_STATES // replicas))
    sums, squares = np.zeros((2, replicas, *states.shape))
    for _ in range(looks):
        chains.sweep(beta, max(1, gap * _MEASUREMENTS // (2 * looks)))
        spins = rows.unpack(chains.by_chain()[: replicas * len(states)], model.n)
        means = np.tanh(beta * model.local_fields(spins.astype(float))).reshape(sums.shape)
        if is_symmetric(model):  # a small model may have turned over
            means *= np.where((means * states).sum(axis=2, keepdims=True) < 0, -1, 1)
        sums += means
        squares += means**2
        checkpoint()
    means = sums.mean(axis=0) / looks
    variances = np.maximum(squares.mean(axis=0) / looks - means**2, 0)
    # Looks at one chain are related, so count half of them, or the replicas alone if they differ.
    errors = np.maximum(2 * variances / looks, (sums / looks).var(axis=0)) / replicas
    return [Mode(*each) for each in zip(states, means, np.sqrt(errors), strict=True)]
