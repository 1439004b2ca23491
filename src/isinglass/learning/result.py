"""What `fit` returns."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from scipy import sparse

from ..core.arguments import Array
from ..core.model import Ising
from ..core.results import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Result):
    """A model that was fitted to data.

    Attributes
    ----------
    model : Ising
        The estimate, at beta = 1, with the data's columns as its labels. Its ``J`` and ``h`` are
        those of spins of ±1, however the data was written.
    stderr : array or None
        The standard error of each coupling, as a matrix like ``model.J``, with 0 where there is no
        edge. It is None for a machine with hidden units, whose weights the data does not identify.
    field_stderr : ndarray or None
        The standard error of each of ``model.h``.
    penalty : float
        The L1 penalty that proposed the edges, on the scale of a correlation; 0 if none did.

    Examples
    --------
    >>> result = ig.fit(40 * [[1, 1], [0, 0]] + 10 * [[1, 0], [0, 1]])
    >>> print(f"{result.model.J[0, 1]:.2f} ± {result.stderr[0, 1]:.2f}")
    0.68 ± 0.12
    """

    model: Ising
    stderr: Array | sparse.csr_array | None
    field_stderr: Array | None
    penalty: float

    def edges(self) -> list[tuple[Hashable, Hashable, float, float | None]]:
        """Each edge's two labels, its coupling and its standard error, the strongest first."""
        i, j, couplings = self.model.edges
        labels = self.model.labels
        errors = [None] * len(i)
        if self.stderr is not None and len(i):
            errors = self.stderr[i, j].tolist()
        rows = zip(i.tolist(), j.tolist(), couplings.tolist(), errors, strict=True)
        named = [(labels[a], labels[b], coupling, error) for a, b, coupling, error in rows]
        return sorted(named, key=lambda row: -abs(row[2]))

    def summary(self) -> str:
        edges = self.model.couplings.n_edges
        return f"{self.model.n} spins, {edges} edges, penalty={self.penalty:.3g}"
