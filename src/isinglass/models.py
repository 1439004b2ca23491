"""Standard models. Random ones take ``rng``: a seed, a NumPy Generator or None."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .core.arguments import (
    Array,
    Seed,
    count,
    frozen,
    generator,
    real,
    real_array,
    require_size,
)
from .core.couplings import Couplings, LayeredCouplings
from .core.errors import InputError
from .core.grids import grid_edges, grid_shape
from .core.model import Ising, Units


def _gaussian_matrix(n: int, rng: np.random.Generator) -> Array:
    require_size(count(n, "n", least=0), n * (n - 1) // 2, f"an SK model of {n:,} spins")
    upper = np.triu(rng.standard_normal((n, n)), 1) / math.sqrt(max(n, 1))
    return upper + upper.T


def sk(n: int, *, h: ArrayLike | None = None, rng: Seed = None) -> Ising:
    """The Sherrington–Kirkpatrick model: every coupling is normal with variance 1/n."""
    return Ising(Couplings(frozen(_gaussian_matrix(n, generator(rng)[0]))), h)


class PlantedIsing(Ising):
    """A model built around a hidden state, ``truth``."""

    truth: Array


def planted_sk(n: int, beta: float, *, rng: Seed = None) -> PlantedIsing:
    """SK couplings plus ``beta * outer(truth, truth) / n``.

    The model's ``truth`` is then an exact sample of its Gibbs law at ``beta``.
    """
    random, beta = generator(rng)[0], real(beta, "beta", least=0)
    J = _gaussian_matrix(n, random)
    truth = random.choice(np.array([-1, 1], np.int8), n)
    J += beta / max(n, 1) * np.outer(truth, truth)
    np.fill_diagonal(J, 0)
    model = PlantedIsing(Couplings(frozen(J)))
    vars(model)["truth"] = frozen(truth)
    return model


_KINDS = {
    "gaussian": ("gaussian", "normal"),
    "bimodal": ("bimodal", "pm", "pm1", "pmj", "±j", "+-j", "±1", "binary"),
    "ferro": ("ferro", "ferromagnet", "ferromagnetic"),
}


def lattice(
    shape: int | Sequence[int],
    *,
    couplings: str | float = "gaussian",
    periodic: bool = False,
    h: ArrayLike | None = None,
    rng: Seed = None,
) -> Ising:
    """Nearest neighbours on a grid of any dimension, with its sites in C order.

    ``couplings`` is "gaussian" (standard normal), "bimodal" (±1 by a fair coin), "ferro" (+1) or
    one number for all edges. ``h`` is one number, or one for each site. With ``periodic``, every
    side of three or more sites wraps round.
    """
    shape = grid_shape(shape)
    n, (i, j), random = math.prod(shape), grid_edges(shape, periodic), generator(rng)[0]
    kind = couplings.lower() if isinstance(couplings, str) else None
    weights: ArrayLike
    if kind is None:
        weights = real(couplings, "couplings")
    elif kind in _KINDS["gaussian"]:
        weights = random.standard_normal(len(i))
    elif kind in _KINDS["bimodal"]:
        weights = random.choice([-1.0, 1.0], len(i))
    elif kind in _KINDS["ferro"]:
        weights = 1.0
    else:
        raise InputError(f"couplings is {couplings!r}; give a number or one of {', '.join(_KINDS)}")
    field = real_array(0.0 if h is None else h, "h")
    if field.ndim and field.size != n:
        raise InputError(
            f"h has {field.size} entries; give one number, or one for each of {n} sites"
        )
    return Ising.from_edges(i, j, weights, np.broadcast_to(field.ravel(), n))


def rbm(
    weights: ArrayLike, visible_bias: ArrayLike, hidden_bias: ArrayLike, *, units: Units
) -> Ising:
    """A restricted Boltzmann machine, ``E = -v·Wh - visible_bias·v - hidden_bias·h``.

    ``weights`` has a row for each visible unit, and the visible spins come first. With ``units``
    "binary", v and h are 0 or 1, and spin +1 stands for 1; with "spin" they are ±1.
    """
    W = real_array(weights, "weights")
    biases = (
        real_array(visible_bias, "visible_bias").ravel(),
        real_array(hidden_bias, "hidden_bias").ravel(),
    )
    if W.shape != tuple(map(len, biases)):
        raise InputError(
            f"weights has shape {W.shape}; with these biases it must be (visible, hidden) = "
            f"{tuple(map(len, biases))}"
        )
    h = np.concatenate(biases)
    if units != "binary":
        return Ising(LayeredCouplings(W), h, units=units)
    W *= 0.25
    couplings = LayeredCouplings(W)
    sums = couplings.times(np.ones(len(h)))
    return Ising(couplings, h / 2 + sums, offset=-(h.sum() + sums.sum()) / 2, units=units)
