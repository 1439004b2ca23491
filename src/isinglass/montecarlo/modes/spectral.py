"""Starts from the low-rank relaxation, in which each spin is a unit vector (Burer–Monteiro).

A few steps of it are a block power method, and give the top eigenvectors of J. Many steps approach
the semidefinite relaxation, which finds planted states that lie behind a first-order transition.
Random hyperplanes turn the vectors into spins (Goemans and Williamson 1995).
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ...core.arguments import Array
from ...core.couplings import WELL_FILLED
from ...core.execution import checkpoint
from ...core.model import Ising
from . import cores
from .cores import Core

_RANK = 16  # enough for the relaxation to have no false optima at the sizes that get many steps
_MOMENTUM = 0.95
_POWER_STEPS = 8
_SHIFT = 0.9  # of the spectral radius, added to the diagonal; below 0.75 the momentum diverges
_FEW_STEPS, _MANY_STEPS = 6, 120
_MOST_STEPS = 500  # past these, planted Wishart states were found no more often
_DEGENERATE = 0.7  # times the root of their number; a glass's vectors span about 0.5 times it


class Relaxation(NamedTuple):
    """A unit vector for each spin, the sites of the cold core, and the liquids within that."""

    vectors: Array
    core: Array
    liquids: list[Core]

    @classmethod
    def of(
        cls, model: Ising, beta: float, samples: Array, means: Array, rng: np.random.Generator
    ) -> Self:
        """The core gets many steps, and its liquids the most."""
        core, liquids = cores.core_sites(model, beta), cores.liquids(model, beta, samples, means)
        vectors = rng.standard_normal((model.n, _RANK), np.float32)
        if len(core) < model.n:
            vectors = _relaxed(model, vectors, _FEW_STEPS)
        if len(core) > sum(len(liquid.sites) for liquid in liquids):
            vectors[core] = _relaxed(model.part(core), vectors[core], _MANY_STEPS)
        for sites, own in liquids:
            vectors[sites] = _relaxed(own, vectors[sites], _MOST_STEPS)
        return cls(vectors, core, liquids)

    def rounded(self, count: int, rng: np.random.Generator) -> Array:
        """States from random hyperplanes; the first is normal to the vectors' principal axis."""
        planes = rng.standard_normal((count, _RANK), np.float32)
        sites = self.liquids[0].sites if self.liquids else self.core
        own = self.vectors[sites] if len(sites) else self.vectors
        planes[0] = np.linalg.eigh(own.T @ own).eigenvectors[:, -1]
        planes *= np.where(planes[:, :1] < 0, -1, 1)  # the fields point along the first axis
        return np.where(planes @ self.vectors.T < 0, -1, 1).astype(np.int8)

    @property
    def is_degenerate(self) -> bool:
        """Whether the core's vectors span more dimensions than a unique optimum's would."""
        if not len(self.core):
            return False
        gram = self.vectors[self.core].T @ self.vectors[self.core]
        dimensions = np.trace(gram) ** 2 / np.vdot(gram, gram)
        return bool(dimensions > _DEGENERATE * np.sqrt(len(self.core)))

    def energy(self, core: Core) -> float:
        """With vectors in place of spins."""
        vectors = _normalised(self.vectors[core.sites].astype(float))
        pairs = np.vdot(core.model.couplings.times(vectors.T), vectors.T) / 2
        return -float(pairs + core.model.h @ vectors[:, 0])


def _relaxed(model: Ising, vectors: Array, steps: int) -> Array:
    """Projected gradient ascent with momentum. Each spin's step is scaled to its own couplings."""
    norms = model.couplings.row_norms(model.scale)
    units = (1 / np.where(norms > 0, norms, 1)).astype(np.float32)[:, None]
    J, h = _single_precision(model), units[:, 0] * (model.h / model.scale).astype(np.float32)
    probe, radius = vectors[:, :1], 1.0
    for _ in range(min(steps, _POWER_STEPS)):
        probe = units * (J @ (probe / (np.linalg.norm(probe) or 1)))
        radius = float(np.linalg.norm(probe))
    earlier = vectors = _normalised(vectors)
    for _ in range(steps):
        ahead = vectors + _MOMENTUM * (vectors - earlier)
        moved = _SHIFT * radius * ahead + units * (J @ ahead)
        moved[:, 0] += h
        earlier, vectors = vectors, _normalised(moved)
        checkpoint()
    return vectors


def _normalised(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return vectors / np.maximum(lengths, np.finfo(np.float32).tiny)[:, None]


def _single_precision(model: Ising) -> Array | sparse.csr_array:
    J = model.couplings.graph
    J = sparse.csr_array(((J.data / model.scale).astype(np.float32), J.indices, J.indptr), J.shape)
    return J.toarray() if J.nnz >= WELL_FILLED * model.n**2 else J
