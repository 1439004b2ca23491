"""Whether chains forget: is a chain any closer to its own past than to another chain's?"""

from typing import NamedTuple

import numpy as np

from ..chains import rows, structure
from ..core.arguments import Array
from ..core.model import Ising, per_model
from .mixer import Mixer

TOLERANCE = 0.1  # the correlation, or the shift in standard deviations, that counts as none


class Snapshot(NamedTuple):
    rows: Array
    words: Array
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


def snapshot(mixer: Mixer, beta: float) -> Snapshot:
    """Make one sweep, for its energies, and note the state."""
    chains, model = mixer.chains, mixer.chains.model
    energies = mixer.run(np.array([beta]), record=1)[0, 0] / model.scale
    words, bits = chains.words(), chains.rows()
    variables = np.vstack(
        [words ^ words[_partners(model)], words[~structure.symmetric_sites(model)]]
    )
    return Snapshot(
        bits, variables, np.stack([energies, np.abs(rows.magnetisation(bits, model.n))])
    )


class Memory:
    """Evidence from pairs of snapshots, of a multiple of 64 chains, one gap apart."""

    def __init__(self, n: int) -> None:
        self.n = n
        self._changes: Array | int = 0
        self._overlaps: list[Array] = []
        self._totals: list[Array] = []

    def add(self, before: Snapshot, after: Snapshot) -> None:
        neighbours = (before.words << np.uint64(1)) | (before.words >> np.uint64(63))
        differences = np.bitwise_count(np.stack([before.words, neighbours]) ^ after.words)
        self._changes = self._changes + differences.sum(axis=2, dtype=np.int64)
        self._totals.append(np.stack([before.totals, after.totals], axis=1))
        pasts = np.stack([before.rows, np.roll(before.rows, 1, axis=0)])
        self._overlaps.append(np.abs(rows.overlap(pasts, after.rows, self.n)))

    def remembers(self) -> bool:
        totals = np.concatenate(self._totals, axis=2)
        return self._in_spins() or self._in_overlap() or any(_persists(*total) for total in totals)

    def _in_spins(self) -> bool:
        """Whether some spin or pair, or all together, change less than between two chains."""
        changes = np.asarray(self._changes)
        own, other = np.column_stack([changes, changes.sum(axis=1)])
        sigmas = max(3, 0.3 + 0.75 * np.sqrt(2 * np.log(len(own))))  # the largest of many by chance
        return bool((own < (1 - TOLERANCE) * other - sigmas * np.sqrt(own + other)).any())

    def _in_overlap(self) -> bool:
        own, other = np.concatenate(self._overlaps, axis=1)
        noise = np.sqrt((own.var() + other.var()) / len(own))
        return bool(own.mean() - other.mean() > TOLERANCE * other.std() + 2 * noise + 1e-12)


def _persists(before: Array, after: Array) -> bool:
    """Whether a total is correlated with its earlier value, or still drifts."""
    variance, noise = (before.var() + after.var()) / 2, 1 / np.sqrt(len(after))
    if variance <= (1e-6 * np.abs(after).max()) ** 2:  # constant, but for rounding
        return bool(abs(after.mean() - before.mean()) > 1e-5 * np.abs(after).max())
    correlation = 1 - (after - before).var() / (2 * variance)
    drift = abs(after.mean() - before.mean()) / np.sqrt(variance)
    return bool(correlation > TOLERANCE + 2.5 * noise or drift > TOLERANCE / 2 + 4.5 * noise)
