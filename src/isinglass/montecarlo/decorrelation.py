"""An autocorrelation test across many chains: is each closer to its own past than to another's?

Chains that are stuck can agree on every average, so the test looks at single spins and pairs, at
the overlap, and at the energy and magnetisation.
"""

from typing import NamedTuple, Self

import numpy as np

from ..chains import Chains, least_chains, rows, structure
from ..chains.dynamics import Dynamics, dynamics_for
from ..core.arguments import Array
from ..core.model import Ising, per_model

_TOLERANCE = 0.1  # the correlation, or the shift in standard deviations, that counts as none
# Standard errors that are allowed on top. A false alarm costs only a longer gap, so they are few.
_SPIN_SIGMAS, _OVERLAP_SIGMAS, _CORRELATION_SIGMAS, _DRIFT_SIGMAS = 3.0, 2.0, 2.5, 4.5
_EXTREME_BASE, _EXTREME_SHARE = 0.3, 0.75  # of sqrt(2 ln m), the largest of m normal variables
_ROUNDING = 1e-6  # of the kernels' energies
_ROUNDING_DRIFT = 10 * _ROUNDING


class Snapshot(NamedTuple):
    by_chain: Array
    by_variable: Array
    """The bits, 64 chains to a word, of spins in a field and of products of two spins."""
    totals: Array
    """Each chain's energy and size of magnetisation."""


@per_model
def _partners(model: Ising) -> Array:
    """For each site, another in its component. Their product ignores the component's sign."""
    components = model.couplings.components
    shuffled = np.random.default_rng(0).permutation(model.n)
    first = np.argsort(components, kind="stable")
    partners = np.empty(model.n, np.int64)
    partners[first] = shuffled[np.argsort(components[shuffled], kind="stable")]
    return partners


def snapshot(dynamics: Dynamics, beta: float) -> Snapshot:
    """Make one sweep, for its energies, and note the state."""
    chains, model = dynamics.chains, dynamics.chains.model
    energies = dynamics.last_energies(np.array([beta])) / model.scale
    by_site, by_chain = chains.by_site(), chains.by_chain()
    products = by_site ^ by_site[_partners(model)]
    variables = np.vstack([products, by_site[~structure.symmetric_sites(model)]])
    magnetisations = np.abs(rows.magnetisation(by_chain, model.n))
    return Snapshot(by_chain, variables, np.stack([energies, magnetisations]))


class Watch:
    """Chains at one beta, whose states are compared over a gap of sweeps."""

    def __init__(self, dynamics: Dynamics, beta: float, symmetrises: bool = False) -> None:
        self._dynamics, self._beta, self._symmetrises = dynamics, beta, symmetrises
        self._last = snapshot(dynamics, beta)

    @classmethod
    def of_copies(
        cls, model: Ising, packed: Array, beta: float, path: Array, rng: np.random.Generator
    ) -> Self:
        """As few chains as fill the device, from the first of these states, on that ``path``."""
        chains = Chains(model, least_chains(model), rng=rng)
        chains.set_by_chain(packed.take(range(chains.n_chains), axis=0, mode="wrap"))
        return cls(dynamics_for(chains, path), beta)

    def over(self, gap: int, n_gaps: int) -> tuple[list[Array], bool]:
        """The states after each gap, and whether they are correlated; if so, they end early."""
        chains = self._dynamics.chains
        test, is_correlated = AutocorrelationTest(chains.model.n), False
        states: list[Array] = []
        while not is_correlated and len(states) < n_gaps:
            self._dynamics.hold(self._beta, gap - 1)
            if self._symmetrises:
                chains.symmetrise()
            before, self._last = self._last, snapshot(self._dynamics, self._beta)
            test.add(before, self._last)
            is_correlated = test.finds_correlation()
            states.append(self._last.by_chain)
        return states, is_correlated


class AutocorrelationTest:
    """Evidence from pairs of snapshots, of a multiple of 64 chains, one gap apart."""

    def __init__(self, n: int) -> None:
        self.n = n
        self._changes: Array | int = 0
        self._overlaps: list[Array] = []
        self._totals: list[Array] = []

    def add(self, before: Snapshot, after: Snapshot) -> None:
        """Compare each chain with its own past, and with that of the chain beside it."""
        own = before.by_variable
        other = (own << np.uint64(1)) | (own >> np.uint64(63))
        changes = np.bitwise_count(np.stack([own, other]) ^ after.by_variable)
        self._changes = self._changes + changes.sum(axis=2, dtype=np.int64)
        pasts = np.stack([before.by_chain, np.roll(before.by_chain, 1, axis=0)])
        self._overlaps.append(np.abs(rows.overlap(pasts, after.by_chain, self.n)))
        self._totals.append(np.stack([before.totals, after.totals], axis=1))

    def finds_correlation(self) -> bool:
        totals = np.concatenate(self._totals, axis=2)
        return self._in_spins() or self._in_overlap() or any(_persists(*total) for total in totals)

    def _in_spins(self) -> bool:
        """Whether some spin or pair, or all together, change less than between two chains."""
        changes = np.asarray(self._changes)
        own, other = np.column_stack([changes, changes.sum(axis=1)])
        by_chance = _EXTREME_BASE + _EXTREME_SHARE * np.sqrt(2 * np.log(len(own)))
        noise = max(_SPIN_SIGMAS, by_chance) * np.sqrt(own + other)
        return bool((own < (1 - _TOLERANCE) * other - noise).any())

    def _in_overlap(self) -> bool:
        own, other = np.concatenate(self._overlaps, axis=1)
        noise = _OVERLAP_SIGMAS * np.sqrt((own.var() + other.var()) / len(own))
        excess = own.mean() - other.mean()
        return bool(excess > _TOLERANCE * other.std() + noise + _ROUNDING**2)


def _persists(before: Array, after: Array) -> bool:
    """Whether a total is correlated with its earlier value, or still drifts."""
    variance = (before.var() + after.var()) / 2
    shift, size = abs(after.mean() - before.mean()), np.abs(after).max()
    if variance <= (_ROUNDING * size) ** 2:  # constant, but for rounding
        return bool(shift > _ROUNDING_DRIFT * size)
    noise = 1 / np.sqrt(len(after))
    correlation = 1 - (after - before).var() / (2 * variance)
    drifts = shift / np.sqrt(variance) > _TOLERANCE / 2 + _DRIFT_SIGMAS * noise
    return bool(drifts or correlation > _TOLERANCE + _CORRELATION_SIGMAS * noise)
