"""Standard models. Random ones take ``rng``: a seed, a NumPy Generator or None."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .core.arguments import Array, Seed, count, frozen, generator, real, real_array, require_size
from .core.couplings import Couplings, LayeredCouplings
from .core.errors import InputError
from .core.frames import Fields, axis_labels, is_frame, is_series, names_in, per_spin
from .core.grids import grid_edges, grid_shape
from .core.labels import Labels
from .core.model import Ising, Units, checked_units, spin_parameters

__all__ = ["lattice", "planted_sk", "rbm", "sk"]

# The spellings of each kind of a lattice's couplings.
_KINDS = {
    "gaussian": ("gaussian", "normal"),
    "bimodal": ("bimodal", "pm", "pm1", "pmj", "±j", "+-j", "±1", "binary"),
    "ferro": ("ferro", "ferromagnet", "ferromagnetic"),
}


def _gaussian_matrix(n: int, rng: np.random.Generator) -> Array:
    n = count(n, "n", least=0)
    require_size(n, n * (n - 1) // 2, f"an SK model of {n:,} spins")
    upper = np.triu(rng.standard_normal((n, n)), 1) / math.sqrt(max(n, 1))
    return upper + upper.T


def sk(n: int, *, h: Fields = None, rng: Seed = None) -> Ising:
    """The Sherrington–Kirkpatrick model: every coupling is normal with variance 1/n.

    Parameters
    ----------
    n : int
        The number of spins.
    h : number or vector, optional
        One field for all spins, or one for each.
    rng : int, Generator or None
        Fixes the couplings.

    Returns
    -------
    Ising

    Examples
    --------
    >>> ig.models.sk(10, h=0.1, rng=0)
    Ising(spins=10, couplings=45, fields=10)
    """
    J = _gaussian_matrix(n, generator(rng)[0])
    return Ising(Couplings(frozen(J)), h)


class PlantedIsing(Ising):
    """A model built around a hidden state, ``truth``."""

    truth: Array


def planted_sk(n: int, beta: float, *, rng: Seed = None) -> PlantedIsing:
    """SK couplings plus ``beta * outer(truth, truth) / n``, for a random state ``truth``.

    Parameters
    ----------
    n : int
        The number of spins.
    beta : float
        The inverse temperature at which ``truth`` is an exact sample of the model's Gibbs law.
    rng : int, Generator or None
        Fixes the couplings and the state.

    Returns
    -------
    PlantedIsing
        An `Ising` model that also has ``truth``.

    Examples
    --------
    >>> ig.models.planted_sk(10, 1.5, rng=0).truth.shape
    (10,)
    """
    random, beta = generator(rng)[0], real(beta, "beta", least=0)
    J = _gaussian_matrix(n, random)
    truth = random.choice(np.array([-1, 1], np.int8), len(J))
    J += beta / max(n, 1) * np.outer(truth, truth)
    np.fill_diagonal(J, 0)
    model = PlantedIsing(Couplings(frozen(J)))
    vars(model)["truth"] = frozen(truth)
    return model


def lattice(
    shape: int | Sequence[int],
    *,
    couplings: str | float = "gaussian",
    periodic: bool = False,
    h: Fields = None,
    rng: Seed = None,
) -> Ising:
    """Nearest neighbours on a grid of any dimension, with its sites in C order.

    Parameters
    ----------
    shape : int or sequence of ints
        The grid's sides.
    couplings : str or float
        "gaussian" (standard normal), "bimodal" (±1 by a fair coin), "ferro" (+1), or one number
        for all edges.
    periodic : bool
        Whether every side of three or more sites wraps round.
    h : number or array, optional
        One field for all sites, or one for each, as a vector or in the grid's shape.
    rng : int, Generator or None
        Fixes the couplings.

    Returns
    -------
    Ising

    Examples
    --------
    >>> ig.models.lattice((4, 4), couplings="bimodal", periodic=True, rng=0)
    Ising(spins=16, couplings=32, fields=0)
    """
    shape = grid_shape(shape)
    i, j = grid_edges(shape, periodic)
    weights = _lattice_couplings(couplings, len(i), generator(rng)[0])
    if h is not None and not is_series(h) and not isinstance(h, dict):
        h = _along_sites(real_array(h, "h"), shape)  # type: ignore[arg-type]
    return Ising.from_edges(i, j, weights, per_spin(h, range(math.prod(shape)), "h"))


def _lattice_couplings(couplings: str | float, edges: int, rng: np.random.Generator) -> ArrayLike:
    if not isinstance(couplings, str):
        return real(couplings, "couplings")
    kind = couplings.lower()
    if kind in _KINDS["gaussian"]:
        return rng.standard_normal(edges)
    if kind in _KINDS["bimodal"]:
        return rng.choice([-1.0, 1.0], edges)
    if kind in _KINDS["ferro"]:
        return 1.0
    raise InputError(f"couplings is {couplings!r}; give a number or one of {', '.join(_KINDS)}")


def _along_sites(field: Array, shape: tuple[int, ...]) -> Array:
    """A picture of another shape, such as a transposed one, would be scrambled by flattening."""
    sides = field.squeeze().shape
    if len(sides) > 1 and sides != tuple(side for side in shape if side > 1):
        raise InputError(f"h has shape {field.shape}, but the lattice has shape {shape}")
    return field.ravel() if field.ndim else field


def rbm(weights: ArrayLike, visible_bias: Fields, hidden_bias: Fields, *, units: Units) -> Ising:
    """A restricted Boltzmann machine, ``E = -v·Wh - visible_bias·v - hidden_bias·h``.

    Parameters
    ----------
    weights : array or DataFrame
        W, with a row for each visible unit and a column for each hidden one.
    visible_bias, hidden_bias : vector or Series
        A bias for each unit. pandas objects are matched by label.
    units : {"binary", "spin"}
        Whether v and h are 0 or 1, or ±1, as in `Ising`.

    Returns
    -------
    Ising
        The visible spins come first. They all keep pandas' names, if no two are the same.

    Examples
    --------
    >>> ig.models.rbm([[2.0]], [0.5], [0.0], units="binary").energy([1, 1])
    -2.5
    """
    W = real_array(weights, "weights")
    if W.ndim != 2:
        raise InputError(f"weights has shape {W.shape}; it must be (visible, hidden)")
    if is_frame(weights):
        visible = axis_labels(weights.index, "weights")
        hidden = axis_labels(weights.columns, "weights")
    else:
        visible = names_in(visible_bias) or range(W.shape[0])
        hidden = names_in(hidden_bias) or range(W.shape[1])
    biases = (
        _biases(visible_bias, visible, "visible_bias"),
        _biases(hidden_bias, hidden, "hidden_bias"),
    )
    if W.shape != (sizes := tuple(map(len, biases))):
        raise InputError(
            f"weights has shape {W.shape}; with these biases it must be (visible, hidden) = {sizes}"
        )
    numbered = isinstance(visible, range) and isinstance(hidden, range)
    labels = None if numbered or set(visible) & set(hidden) else [*visible, *hidden]
    h = np.concatenate(biases)
    if checked_units(units) == "spin":
        return Ising(LayeredCouplings(W), h, labels=labels)
    W *= 1 / 4  # in place, since a user's training loop may build a machine at every step
    couplings = LayeredCouplings(W)
    h, offset = spin_parameters(couplings, h, 0.0)
    return Ising(couplings, h, offset=offset, labels=labels).replace(units=units)


def _biases(values: Fields, labels: Labels, name: str) -> Array:
    if is_series(values) or isinstance(values, dict):
        return per_spin(values, labels, name)
    return real_array(values, name).ravel()  # type: ignore[arg-type]
