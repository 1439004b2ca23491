"""Missing entries, by stochastic expectation maximisation (Celeux and Diebolt 1985).

They are drawn from the current model given the rest of their rows, the model is fitted to the
completed data, and so on in turn. The mean of these fits is consistent if whether an entry is
missing depends only on what was observed, and their scatter shows how much information is lost.
"""

import numpy as np

from ..core.arguments import Array
from ..core.execution import checkpoint
from .data import BinaryData
from .network import Network
from .table import Table

_SWEEPS = 2  # over the missing entries, which go on from their last values
# The mean of k fits has 1 / k of the variance that the gaps add, which is the odds of the missing
# share. So this many fits for each unit of those odds add about 1% to an estimate's variance.
_FITS_PER_ODDS = 80
_LEAST_FITS, _MOST_FITS = 6, 200
_MOST_LOST = 1 - 1e-9  # of the information, so that a variance stays finite


class Imputation:
    """The data as a complete `Table`, whose missing entries can be drawn again."""

    def __init__(self, data: BinaryData, rng: np.random.Generator) -> None:
        self.table = Table(data.spins, data.means)
        self.is_needed = data.n_missing > 0
        self._rng = rng
        self._gaps = [np.flatnonzero(column == 0) for column in self.table.spins]
        self._seen = np.packbits(self.table.spins != 0, axis=1)
        self.draw(Network.independent(data))

    def draw(self, network: Network) -> None:
        """Gibbs sweeps over the missing entries."""
        if not self.is_needed:
            return
        J, table = network.matrix(network.couplings).astype(np.float32), self.table
        for spin, rows in _SWEEPS * list(enumerate(self._gaps)):
            own = slice(J.indptr[spin], J.indptr[spin + 1])
            places = table.rows * J.indices[own, None].astype(int) + rows  # in the flat table
            neighbours = table.predictors.take(places)
            log_odds = 2 * (network.values[spin] + J.data[own] @ neighbours)
            is_up = log_odds > self._rng.logistic(size=len(rows))
            table.set(spin, rows, np.where(is_up, np.int8(1), np.int8(-1)))
            checkpoint()

    def missing_shares(self, network: Network) -> Array:
        """For each field and then each coupling, the share of the rows that lack a spin of it."""
        sites, (i, j) = np.arange(network.n), network.ends
        pairs = zip(np.append(sites, i), np.append(sites, j), strict=True)
        seen = [np.bitwise_count(self._seen[a] & self._seen[b]).sum() for a, b in pairs]
        return 1 - np.array(seen) / self.table.rows

    def fits_needed(self, network: Network) -> int:
        share = min(self.missing_shares(network).max(), _MOST_LOST)
        return int(np.clip(_FITS_PER_ODDS * share / (1 - share), _LEAST_FITS, _MOST_FITS))

    def inflation(self, network: Network, scatter: Array, fits: int) -> Array:
        """The factor by which the gaps raise each variance over that of complete data.

        ``scatter`` is the fits' variance, in units of the latter. If a share s of the information
        is missing, then they follow an autoregression with the coefficient s, whose variance is
        ``s / (1 - s²)``. A short run underrates that, so s is at least the share of missing rows.
        """
        lost = 2 * scatter / (1 + np.sqrt(1 + 4 * scatter**2))
        lost = np.maximum(lost, self.missing_shares(network)).clip(max=_MOST_LOST)
        return (1 + scatter * (1 + lost) / fits) / (1 - lost)
