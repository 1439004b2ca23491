"""The cold, well-connected spins of a model, among which a planted state may be hidden."""

from typing import NamedTuple

import numpy as np

from ...core.arguments import Array
from ...core.model import Ising
from .communities import tight_sets

_COLD = 1.5  # beta times a spin's strength, from which it may sit behind a first-order transition
_WELL_CONNECTED = 16  # neighbours; with fewer, the relaxation says little of planted states
_LEAST_LIQUID = 80  # spins; among fewer, the search for ground states finds a planted one
_ORDERED = 0.9  # the size of a mean from which a spin is no part of a liquid
_DISORDERED = 0.05  # mean square overlap; an SK model has more wherever it counts as cold
_OVERLAP_SAMPLES = 64


class Core(NamedTuple):
    """Some ``sites``, and the ``model`` that they make by themselves."""

    sites: Array
    model: Ising


def is_cold(model: Ising, beta: float) -> Array:
    return beta * model.scale * model.strengths > _COLD


def is_hot(model: Ising, beta: float) -> bool:
    """Whether no spin is cold, so that none can force another, nor any constraint bind."""
    return not is_cold(model, beta).any()


def core_sites(model: Ising, beta: float) -> Array:
    degrees = np.diff(model.couplings.adjacency.bounds)
    return np.flatnonzero(is_cold(model, beta) & (degrees >= _WELL_CONNECTED))


def liquids(model: Ising, beta: float, samples: Array, means: Array) -> list[Core]:
    """The parts of the core in which the samples show no order, although its couplings are strong.

    Each tightly knit set is judged by itself, so that order beside it cannot mask it. The spins
    around it stand as they do in the first sample.
    """
    sites = core_sites(model, beta)
    loose = sites[np.abs(means[sites]) < _ORDERED]
    if len(loose) < _LEAST_LIQUID:
        return []
    labels = tight_sets(abs(model.couplings.graph[loose][:, loose]))
    large = np.flatnonzero(np.bincount(labels) >= _LEAST_LIQUID)
    disordered = [own for label in large if _is_disordered(samples, own := loose[labels == label])]
    if not disordered and _is_disordered(samples, loose):
        disordered = [loose]
    found = [_within(model, own, samples[0]) for own in disordered]
    # Couplings to frozen spins are only fields, and may have been all that made a set cold.
    return [own for own in found if len(core_sites(own.model, beta)) >= _LEAST_LIQUID]


def _is_disordered(samples: Array, sites: Array) -> bool:
    spins = samples[:_OVERLAP_SAMPLES, sites].astype(np.float32)
    overlaps = (spins @ spins.T)[np.triu_indices(len(spins), 1)] / len(sites)
    return bool(np.mean(overlaps**2) < _DISORDERED)


def _within(model: Ising, sites: Array, state: Array) -> Core:
    around = state.copy()
    around[sites] = 0
    return Core(sites, model.given(around))
