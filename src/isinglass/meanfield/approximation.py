"""What the methods that seek a fixed point share: their results, and the search for a rival."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Array, count, real, real_array
from ..core.errors import InputError, NotConverged
from ..core.model import Ising
from ..core.results import LogPartition, Marginals
from ..core.solver import Solver, require_resolvable

_NEGLIGIBLE = 5.0  # the gap in log Z at which a second fixed point no longer counts
_NUDGE_MEAN, _NUDGE_SIZE = 0.02, 0.1  # of the rival's start: the mean breaks a magnet's symmetry
_LARGEST_START = 0.99  # its field must be finite
_RIVAL_TOLERANCE = 1e-4  # enough to tell where the rival ends
_SAME_POINT = 0.03  # the root-mean-square distance within which two fixed points are one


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
class Approximation(Solver):
    """``tolerance`` is the change, or residual, at which to stop, within ``iterations``."""

    tolerance: float = 1e-7
    iterations: int = 2000
    batches_parts: ClassVar[bool] = True

    def __post_init__(self) -> None:
        real(self.tolerance, "tolerance", positive=True)
        count(self.iterations, "iterations")

    def fixed_point(
        self, model: Ising, beta: float, start: Array | None, tolerance: float
    ) -> FixedPoint:
        raise NotImplementedError

    def _only_fixed_point(self, model: Ising, beta: float) -> FixedPoint:
        """A second search, from the far side, shows an unstable point and a second mode alike."""
        require_resolvable(model, beta)
        found = self.fixed_point(model, beta, None, self.tolerance)
        nudge = np.random.default_rng(0).normal(_NUDGE_MEAN, _NUDGE_SIZE, model.n)
        start = (nudge - found.mean).clip(-_LARGEST_START, _LARGEST_START)
        rival = self.fixed_point(model, beta, start, _RIVAL_TOLERANCE)
        distance = np.sqrt(np.mean((rival.mean - found.mean) ** 2))
        if distance < _SAME_POINT or rival.log_z < found.log_z - _NEGLIGIBLE:
            return found
        if rival.log_z > found.log_z + _NEGLIGIBLE and found.mean.any():
            return self.fixed_point(model, beta, rival.mean, self.tolerance)
        raise NotConverged(
            f"{self.name} has several fixed points at this beta, so its free energy is not convex"
        )

    def log_partition(self, model: Ising, beta: float, rng: np.random.Generator) -> LogPartition:
        found = self._only_fixed_point(model, beta)
        notes = {"iterations": found.iterations}
        return LogPartition(value=float(found.log_z), stderr=None, beta=beta, diagnostics=notes)

    def marginals(self, model: Ising, beta: float, pairs: Array) -> Marginals:
        found, correlation = self._only_fixed_point(model, beta), np.zeros(0)
        if len(pairs):
            i, j, _ = model.edges
            wanted = np.sort(pairs, axis=1) @ [model.n, 1]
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
            diagnostics={"iterations": found.iterations},
        )
