"""Marginals from the derivatives of two boundary states, so that a small tol costs no more draws.

That gives the mean of each spin, and the correlation across each edge. The difference between the
two sweeps is the error. Only the correlations of spins that share no edge come from the draws.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..chains import structure
from ..core import weights
from ..core.arguments import Array
from ..core.execution import checkpoint
from ..core.model import Ising
from ..core.results import Marginals
from ..core.solver import Solver
from ..kernels.ancestral import DRAWS
from .ladder import Ladder


class MarginalsReader:
    """Reads the marginals of a model, and the correlations of ``pairs``, from its ladder."""

    def __init__(self, model: Ising, pairs: Array) -> None:
        self._model, self._pairs = model, pairs
        self._half_edge = _half_edges(model, pairs)
        self.is_drawn = self._half_edge < 0
        """For each pair: whether its correlation comes from the draws."""

    def read(self, ladder: Ladder) -> Marginals:
        model, is_edge = self._model, ~self.is_drawn
        lower, upper = (rung.moments for rung in ladder.rungs)
        mean, error = _from_both(lower.means, upper.means, ladder.unseen)
        is_symmetric = structure.symmetric_sites(model)
        mean[is_symmetric] = error[is_symmetric] = 0
        correlation, pair_error = np.empty((2, len(self._pairs)))
        edges = self._half_edge[is_edge]
        correlation[is_edge], pair_error[is_edge] = _from_both(
            lower.products[edges], upper.products[edges], ladder.unseen
        )
        if self.is_drawn.any():
            drawn = _drawn_products(ladder, self._pairs[self.is_drawn])
            correlation[self.is_drawn], pair_error[self.is_drawn] = drawn
        return Marginals(
            mean=mean,
            stderr=error,
            correlation=correlation,
            correlation_stderr=pair_error,
            beta=ladder.beta,
            labels=range(model.n),
        )


@dataclass(frozen=True)
class KnownMarginals(Solver):
    """Hands marginals that are already found to a task, which makes its own result of them."""

    found: Marginals
    name: ClassVar[str] = "tensor-network"

    def marginals(self, model: Ising, beta: float, pairs: Array) -> Marginals:
        return self.found


def _half_edges(model: Ising, pairs: Array) -> Array:
    """The place of each pair in the adjacency, or -1 if it is no edge."""
    from scipy.sparse import csr_array

    if not len(pairs):
        return np.zeros(0, np.int64)
    bounds, neighbours, _ = model.couplings.adjacency
    numbered = csr_array((np.arange(len(neighbours)) + 1, neighbours, bounds), (model.n, model.n))
    return numbered[pairs[:, 0], pairs[:, 1]] - 1


def _from_both(lower: Array, upper: Array, unseen: float) -> tuple[Array, Array]:
    """The values of the rung with the larger bond, and their errors."""
    error = np.nan_to_num(np.hypot(upper - lower, unseen), nan=np.inf, posinf=np.inf)
    return upper.clip(-1, 1), error


def _drawn_products(ladder: Ladder, pairs: Array) -> tuple[Array, Array]:
    """The weighted mean of the product of each pair's spins, and its error."""
    shares = weights.normalised(ladder.log_weights)
    groups = (words for drawn in ladder.drawn for words in drawn.words)
    opposed = np.zeros(len(pairs))
    for words, group_shares in zip(groups, shares.reshape(-1, DRAWS), strict=True):
        unlike = words[pairs[:, 0]] ^ words[pairs[:, 1]]
        is_opposed = np.unpackbits(unlike.view(np.uint8), bitorder="little").reshape(-1, DRAWS)
        opposed += is_opposed @ group_shares
        checkpoint()
    mean = (1 - 2 * opposed).clip(-1, 1)
    effective = weights.effective_runs(shares)
    binomial_error = np.sqrt((1 - mean**2) / effective)
    return mean, np.hypot(binomial_error, weights.UNSEEN / effective)
