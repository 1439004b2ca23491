"""Where two modes differ, cut into regions that can change one without the other."""

import numpy as np

from ...core.arguments import Array
from ...core.model import Ising
from .communities import communities
from .survey import Mode

_CLEAR_SHIFT = 0.5  # of some spin's mean, for two modes to be distinct
# The symmetrised Kullback–Leibler divergence between two modes' independent spins must exceed that
# of one reversed spin, which is 10.5 with the means cut off here.
_LEAST_DIVERGENCE, _SURE = 12.0, 0.99
_IRRELEVANT = 11.0  # nats below the best mode
_ENTROPY_DOUBT = 0.5  # of a mode's entropy, by which the mean-field free energy may miss its own


def clearly_shifted(first: Mode, second: Mode) -> Array:
    return first.shifted(second) & (np.abs(first.means - second.means) > _CLEAR_SHIFT)


def are_distinct(first: Mode, second: Mode) -> bool:
    """Whether they differ by more than single spins that follow their surroundings would."""
    if not clearly_shifted(first, second).any():
        return False
    a, b = (mode.means[first.shifted(second)].clip(-_SURE, _SURE) for mode in (first, second))
    return bool((a - b) @ (np.arctanh(a) - np.arctanh(b)) > _LEAST_DIVERGENCE)


def differing_regions(model: Ising, beta: float, sampled: Mode, other: Mode) -> list[Array]:
    """Sets of sites whose means differ. The modes are distinct on each."""
    is_clear = clearly_shifted(sampled, other)
    if not is_clear.any():
        return []
    sites = np.flatnonzero(sampled.shifted(other))
    labels = communities(beta * abs(model.couplings.graph[sites][:, sites]))
    parts = (sites[labels == label] for label in np.unique(labels[is_clear[sites]]))
    return [own for own in parts if are_distinct(sampled.within(own), other.within(own))]


def hopeful_log_odds(
    model: Ising, beta: float, sampled: Mode, other: Mode, parts: list[Array]
) -> Array:
    """For each set of sites, a generous mean-field guess at the other mode's log odds there."""
    sites = np.concatenate(parts)
    part = np.arange(len(parts)).repeat([len(own) for own in parts])
    shift = (other.means - sampled.means)[sites]
    i, j = (links := model.couplings.graph[sites][:, sites].tocoo()).coords
    within = np.bincount(i, links.data * shift[j] * (part[i] == part[j]), len(sites))
    gain = beta * shift * (model.local_fields(sampled.means)[sites] + within / 2)
    entropy = (1 + _ENTROPY_DOUBT) * _entropy(other.means[sites]) - _entropy(sampled.means[sites])
    return np.bincount(part, gain + entropy)


def hopeful_log_z(model: Ising, beta: float, mode: Mode) -> float:
    """A generous mean-field guess at the log of a mode's weight."""
    gain = beta * mode.means @ (model.local_fields(mode.means) + model.h) / 2
    return float(gain + (1 + _ENTROPY_DOUBT) * _entropy(mode.means).sum())


def _entropy(means: Array) -> Array:
    from scipy.special import entr

    return entr((1 + means) / 2) + entr((1 - means) / 2)


def rivals(model: Ising, beta: float, modes: list[Mode], sites: Array, most: int) -> list[Mode]:
    """The distinct modes of these sites that may matter, likeliest first; up to one past ``most``.

    The first mode's means hold outside the sites.
    """
    inner = model.couplings.graph[sites][:, sites]
    fields = model.local_fields(modes[0].means)[sites] - inner @ modes[0].means[sites]
    means = np.stack([mode.means[sites] for mode in modes])
    gains = beta * np.einsum("ij,ij->i", means, fields + (inner @ means.T).T / 2)
    entropies = _entropy(means).sum(axis=1)
    hopes = gains + (1 + _ENTROPY_DOUBT) * entropies
    kept: list[Mode] = []
    for k in np.argsort(-hopes):
        if hopes[k] < (gains + entropies).max() - _IRRELEVANT or len(kept) > most:
            break
        own = modes[k].within(sites)
        if all(are_distinct(own, other.within(sites)) for other in kept):
            kept.append(modes[k])
    return kept


def distinct(modes: list[Mode], sites: Array) -> list[Mode]:
    """The modes within these sites, each once."""
    kept: list[Mode] = []
    for mode in modes:
        own = mode.within(sites)
        if all(are_distinct(own, other) for other in kept):
            kept.append(own)
    return kept
