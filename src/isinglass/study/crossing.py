"""Where the curves of different sizes cross, by a finite-size scaling fit."""

from typing import NamedTuple

import numpy as np

from ..core.arguments import Array

_EXPONENTS = np.linspace(0.4, 1.4, 11)  # 1 / nu
_PLACES = 241


class Crossing(NamedTuple):
    """``stderr`` combines the ``statistical`` error and the ``drift`` with size."""

    value: float
    stderr: float
    statistical: float
    drift: float


def _fit(sizes: Array, x: Array, values: Array) -> Array:
    """The crossing for each row of ``values``, which lie on one curve in (x - x_c) L^(1/nu)."""
    span = np.ptp(x)
    weights = 1 / np.maximum(values[1:].std(axis=0), 1e-3 * np.ptp(values[0]) + 1e-300)
    places = np.linspace(x.min() - span / 2, x.max() + span / 2, _PLACES)
    degree = min(len(np.unique(x)) - 1, 3)
    misfit = np.full((len(places), len(values)), np.inf)
    for exponent in _EXPONENTS:
        scaled = (x - places[:, None]) / span * (sizes / sizes.max()) ** exponent
        basis = np.linalg.qr(scaled[..., None] ** np.arange(degree + 1) * weights[:, None])[0]
        explained = (((values * weights) @ basis) ** 2).sum(axis=-1)
        misfit = np.minimum(misfit, ((values * weights) ** 2).sum(axis=1) - explained)
    best, copies = misfit.argmin(axis=0).clip(1, _PLACES - 2), np.arange(len(values))
    left, middle, right = (misfit[best + k, copies] for k in (-1, 0, 1))
    shift = ((left - right) / np.maximum(2 * (left - 2 * middle + right), 1e-300)).clip(-1, 1)
    return places[best] + shift * (places[1] - places[0])


def find(sizes: Array, x: Array, values: Array) -> Crossing | None:
    """``values[0]`` holds the measured points, and the other rows bootstrap copies of them.

    The drift is how far the crossing moves from the smaller sizes to the larger ones; with only
    two sizes it cannot be seen, and a tenth of the crossing over the smaller size stands for it.
    None if the curves do not cross within the range of ``x``, or just outside it.
    """
    if len(np.unique(sizes)) < 2 or len(np.unique(x)) < 2 or not np.isfinite(values).all():
        return None
    found = _fit(sizes, x, values)
    if not x.min() - np.ptp(x) / 4 < found[0] < x.max() + np.ptp(x) / 4:
        return None
    drift = 0.1 * abs(found[0]) / sizes.min()
    if len(np.unique(sizes)) > 2:
        large, small = (
            _fit(sizes[k], x[k], values[:, k])[0]
            for k in (sizes > sizes.min(), sizes < sizes.max())
        )
        drift = abs(large - small)
    statistical = float(found[1:].std(ddof=1))
    return Crossing(float(found[0]), float(np.hypot(statistical, drift)), statistical, float(drift))
