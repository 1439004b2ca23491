"""A preconditioner for the likelihood, whose Hessian is the covariance of the model's features.

The features are the centred spins and their products along the edges. Near the optimum, the data's
covariance stands in for the model's (Ferrari 2016). Only its diagonal and its leading eigenvectors
are kept: those are the collective modes, such as the magnetisation, that would limit the step.

Models of rare events often have a second mode, with nearly all spins up. At the optimum it has a
tiny weight and yet a large share of the Hessian, and the data does not show it. The starting model
usually does, so some draws from that are added to the data, with a small weight.
"""

import numpy as np

from ..core.arguments import Array
from ..core.execution import checkpoint
from .network import Network
from .table import Table

_MODES = 48  # leading eigenvectors that are kept
_POWER_STEPS = 3  # of the randomised search for them (Halko, Martinsson and Tropp 2011)
_WEIGHT_OF_DRAWS = 1e-3  # about the most that a mode can have which the data never visits
_MOST_ENTRIES, _LEAST_ROWS = 2**24, 128  # of the matrix of features, from a sample of the rows


def _leading_modes(features: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The largest eigenvalues of ``features @ features.T`` in rising order, and their vectors."""
    basis = rng.standard_normal((len(features), min(_MODES, len(features))), np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(features @ (features.T @ basis)).Q
        checkpoint()
    projected = basis.T @ features
    eigenvalues, rotation = np.linalg.eigh(projected @ projected.T)
    return eigenvalues, (basis @ rotation).astype(float)


class Metric:
    """Coordinates in which the Hessian of the mean log likelihood has eigenvalues up to about 1."""

    def __init__(
        self, table: Table, network: Network, draws: Array, rng: np.random.Generator
    ) -> None:
        i, j = network.ends
        size = min(table.rows, max(_MOST_ENTRIES // len(network.values), _LEAST_ROWS))
        centred = table.predictors[:-1].take(rng.choice(table.rows, size, replace=False), axis=1)
        centred = np.hstack([centred, draws.T - table.centres[:, None]])
        features = np.vstack([centred, centred[i] * centred[j]])
        features -= features[:, :size].mean(axis=1, keepdims=True)
        features[:, size:] *= np.sqrt(_WEIGHT_OF_DRAWS * size / len(draws))
        # The model may show an event that the sample lacks: as often as by chance, or once.
        of_spins = 1 - network.centres**2
        by_chance = np.append(of_spins, of_spins[i] * of_spins[j])
        variances = features[:, :size].var(axis=1)
        self._scales = (np.maximum(variances, by_chance) + 4 / table.rows) ** -0.5
        features *= (self._scales / np.sqrt(size))[:, None]

        eigenvalues, self._modes = _leading_modes(features, rng)
        rest = max(eigenvalues[0], 1.0)  # bounds the eigenvalues that were not found
        self._shrinking = 1 - np.sqrt(rest / np.maximum(eigenvalues, rest))
        self._scales /= np.sqrt(rest)

    def _shrunk_along_modes(self, vector: Array) -> Array:
        return vector - self._modes @ (self._shrinking * (vector @ self._modes))

    def gradient(self, by_values: Array) -> Array:
        """A gradient by the network's values, as one by these coordinates."""
        return self._shrunk_along_modes(self._scales * by_values)

    def change(self, move: Array) -> Array:
        """A move in these coordinates, as a change of the network's values."""
        return self._scales * self._shrunk_along_modes(move)
