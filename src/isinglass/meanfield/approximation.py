"""What the methods that seek a fixed point share: their results, and the search for a rival."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Array, count, real, real_array
from ..core.errors import InputError, NotConverged
from ..core.model import Ising
from ..core.results import LogPartition, Marginals

_NEGLIGIBLE = 5.0  # the gap in log Z at which a second fixed point no longer counts


class FixedPoint(NamedTuple):
    """``log_z`` leaves out the offset. ``edge_products`` is None if the method has none."""

    mean: Array
    log_z: Array
    iterations: int
    edge_products: Array | None = None


def fields(model: Ising, beta: float, y: ArrayLike | None) -> Array:
    """``y``, or the model's own ``beta * h``."""
    values = beta * model.h if y is None else real_array(y, "y")
    if values.ndim not in (1, 2) or values.shape[-1] != model.n:
        raise InputError(f"y has shape {values.shape}; give {model.n} fields, or rows of as many")
    return values


@dataclass(frozen=True)
class Approximation:
    """``tolerance`` is the change, or residual, at which to stop, within ``iterations``."""

    tolerance: float = 1e-7
    iterations: int = 2000
    name: ClassVar[str]

    def __post_init__(self) -> None:
        real(self.tolerance, "tolerance", positive=True)
        count(self.iterations, "iterations")

    def fixed_point(
        self, model: Ising, beta: float, start: Array | None, tolerance: float
    ) -> FixedPoint:
        raise NotImplementedError

    def _only_fixed_point(self, model: Ising, beta: float) -> FixedPoint:
        """A second search, from the far side, shows an unstable point and a second mode alike."""
        found = self.fixed_point(model, beta, None, self.tolerance)
        nudge = np.random.default_rng(0).normal(0.02, 0.1, model.n)
        rival = self.fixed_point(model, beta, (nudge - found.mean).clip(-0.99, 0.99), 1e-4)
        if (
            np.sqrt(np.mean((rival.mean - found.mean) ** 2)) < 0.03
            or rival.log_z < found.log_z - _NEGLIGIBLE
        ):
            return found
        if rival.log_z > found.log_z + _NEGLIGIBLE and found.mean.any():
            return self.fixed_point(model, beta, rival.mean, self.tolerance)
        raise NotConverged(
            f"{self.name} has several fixed points at this beta, "
            "so its free energy is not convex; use method='auto'"
        )

    def log_partition(self, model: Ising, beta: float, rng: np.random.Generator) -> LogPartition:
        found = self._only_fixed_point(model, beta)
        value, notes = float(found.log_z) - beta * model.offset, {"iterations": found.iterations}
        return LogPartition(
            value=value, stderr=None, beta=beta, method=self.name, diagnostics=notes
        )

    def marginals(self, model: Ising, beta: float, pairs: Array) -> Marginals:
        found, correlation = self._only_fixed_point(model, beta), np.zeros(0)
        if len(pairs):
            (i, j, _), wanted = model.edges, np.sort(pairs, axis=1) @ [model.n, 1]
            keys = i.astype(np.int64) * model.n + j
            if found.edge_products is None or not np.isin(wanted, keys).all():
                raise InputError(
                    "of the approximations only bp gives correlations, and only along edges"
                )
            correlation = found.edge_products[np.searchsorted(keys, wanted)]
        return Marginals(
            mean=found.mean,
            stderr=None,
            correlation=correlation,
            beta=beta,
            labels=model.labels,
            method=self.name,
            diagnostics={"iterations": found.iterations},
        )
