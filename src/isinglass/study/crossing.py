"""Where the curves of different sizes cross, by a finite-size scaling fit.

Near a transition at x_c, a dimensionless quantity depends on the size L and on x only through
(x - x_c) L^(1/nu) (Binder, Z. Phys. B 43, 119, 1981). For each x_c and nu on a grid, one polynomial
in that variable is fitted to all points by weighted least squares, and the best fit gives x_c.
Such a fit finds a best x_c whether or not there is one, so the curves are first seen to cross.

Small sizes add a correction to scaling, a L^(-omega) (Wegner, Phys. Rev. B 5, 4529, 1972). Fitting
it as well triples the statistical error, so that is done only where it clearly moves the result.
"""

from typing import NamedTuple

import numpy as np

from ..core.arguments import Array

_EXPONENTS = np.linspace(0.3, 1.7, 29)  # 1 / nu: from the 3D spin glass to the 3D ferromagnet
_CANDIDATES = 241  # for x_c; a parabola through the best three then refines it
_DEGREE = 3  # of the scaling function: the lowest that can follow an S-shaped curve
_SEARCH_MARGIN = 0.5  # of the range of x, on either side, in which x_c is sought
_REACH = 0.8  # of the range of x, from its middle, within which a corrected x_c is believed
_SIGMAS = 2.0  # standard errors, from which a change of order, or a correction, counts as real
_FEWEST_PLACES = 4  # that the fit keeps, for its polynomial to be of full degree
_MOST_MISFIT = 2.0  # chi² for each point, past which the range is too wide for one polynomial
_ERROR_FLOOR = 1e-3  # of the range of the values, so that no exact point takes all the weight
_OMEGAS = 1.0, 2.0  # about that of a 3D glass or magnet, and that of any lattice's own spacing
_LEFT_OF_DRIFT = 0.5  # its share that stays in the error, since a fitted correction may be wrong
_UNSEEN_DRIFT = 0.1  # times x_c / L: a cautious correction to scaling, where none can be measured
_TINY = 1e-300  # keeps a flat curve from dividing by zero


class Crossing(NamedTuple):
    """Where the curves of different sizes cross, in the unit of their axis.

    Attributes
    ----------
    value, stderr
        The place, and its error, which is ``statistical`` and ``drift`` added in quadrature.
    statistical
        The spread of the value over bootstrap copies of the instances.
    drift
        How far the value moves from the smaller sizes to the larger ones. Where a correction to
        scaling has been fitted, it is half of that or, if more, the effect of that
        correction's unknown exponent.

    Examples
    --------
    >>> options = {"instances": 30, "store": "crossed.db", "seed": 1, "workers": 1}
    >>> found = ig.study.spin_glass(2, [4, 8], [0.3, 0.4, 0.5], couplings="ferro", **options)
    >>> abs(found.crossing.value - 0.4407) < 2 * found.crossing.stderr  # Onsager's critical beta
    True
    """

    value: float
    stderr: float
    statistical: float
    drift: float


class Scaling(NamedTuple):
    """A crossing, the exponent with which its curves collapse best, and each size's correction."""

    crossing: Crossing
    nu: float
    corrections: dict[float, float]


class _Fit(NamedTuple):
    crossings: Array  # for the data and each bootstrap copy; the other fields are for the data
    nu: float
    chi_square: float
    corrections: Array  # for each size


def _fit(sizes: Array, x: Array, values: Array, omega: float | None = None) -> _Fit:
    """The best collapse; with ``omega``, after a correction to scaling with that exponent."""
    span, errors = np.ptp(x), _errors(values) + _TINY
    weighted = values / errors
    margin = _SEARCH_MARGIN * span
    candidates = np.linspace(x.min() - margin, x.max() + margin, _CANDIDATES)
    powers = np.arange(min(len(np.unique(x)) - 1, _DEGREE) + 1)

    def design(critical: Array, exponent: float) -> Array:
        """The weighted design matrix for each x_c, as ``[x_c, point, term]``."""
        scaled = (x - critical[:, None]) / span * (sizes / sizes.max()) ** exponent
        terms = scaled[..., None] ** powers
        if omega:
            correction = terms[..., :1] * sizes[:, None] ** -omega
            terms = np.concatenate([terms, correction], axis=-1)
        return terms / errors[:, None]

    chi_square = np.full((len(candidates), len(values)), np.inf)  # at the best exponent so far
    by_exponent = []  # the least chi² of the data
    for exponent in _EXPONENTS:
        basis = np.linalg.qr(design(candidates, exponent)).Q
        explained = ((weighted @ basis) ** 2).sum(axis=-1)
        misfit = (weighted**2).sum(axis=1) - explained
        chi_square = np.minimum(chi_square, misfit)
        by_exponent.append(misfit[:, 0].min())
    crossings = _refined_minimum(candidates, chi_square)
    exponent = _EXPONENTS[np.argmin(by_exponent)]
    corrections = np.zeros(len(np.unique(sizes)))
    if omega:
        coefficients, *_ = np.linalg.lstsq(design(crossings[:1], exponent)[0], weighted[0])
        corrections = coefficients[-1] * np.unique(sizes) ** -omega
    return _Fit(crossings, float(1 / exponent), min(by_exponent), corrections)


def _refined_minimum(grid: Array, heights: Array) -> Array:
    """For each column, the vertex of the parabola through its lowest point and both neighbours."""
    best = heights.argmin(axis=0).clip(1, len(grid) - 2)
    columns = np.arange(heights.shape[1])
    left, middle, right = (heights[best + offset, columns] for offset in (-1, 0, 1))
    curvature = np.maximum(left - 2 * middle + right, _TINY)
    shift = np.clip((left - right) / (2 * curvature), -1, 1)
    return grid[best] + shift * (grid[1] - grid[0])


def _change_of_order(sizes: Array, x: Array, values: Array) -> float | None:
    """Roughly where the values go from clearly rising with the size to clearly falling."""
    places, all_weights = np.unique(x), 1 / _errors(values) ** 2
    scores = np.zeros(len(places))  # the slope against the log of the size, in standard errors
    for k, place in enumerate(places):
        logs, weights = np.log(sizes[x == place]), all_weights[x == place]
        centred = logs - np.average(logs, weights=weights)
        trend = values[:, x == place] @ (weights * centred)
        if len(logs) > 1:
            scores[k] = trend[0] / (trend[1:].std() + _TINY)
    if not scores.min() < -_SIGMAS < _SIGMAS < scores.max():
        return None
    first, last = sorted([scores.argmin(), scores.argmax()])
    # The cut that leaves most of the one sign before it, and of the other after it.
    cut = first + np.argmax(np.cumsum(scores[first:last]) * np.sign(scores[first]))
    return float(np.average(places[cut : cut + 2], weights=np.abs(scores[[cut + 1, cut]])))


def _errors(values: Array) -> Array:
    return np.maximum(values[1:].std(axis=0), _ERROR_FLOOR * np.ptp(values[0]))


def find(sizes: Array, x: Array, values: Array) -> Scaling | None:
    """``values[0]`` holds the measured points, and the other rows bootstrap copies of them.

    None unless the curves cross within the range of ``x``.
    """
    n_sizes = len(np.unique(sizes))
    if n_sizes < 2 or not np.isfinite(values).all() or not np.ptp(values[0]):
        return None
    if (rough := _change_of_order(sizes, x, values)) is None:
        return None
    omega = _OMEGAS[0] if n_sizes > 2 else None
    while len(np.unique(x)) > _FEWEST_PLACES:  # scaling holds only near the crossing
        if _fit(sizes, x, values, omega).chi_square <= _MOST_MISFIT * len(x):
            break
        kept = x != x[np.argmax(np.abs(x - rough))]
        sizes, x, values = sizes[kept], x[kept], values[:, kept]
    plain = _fit(sizes, x, values)
    if not x.min() < plain.crossings[0] < x.max():
        return None
    if n_sizes == 2:
        return _scaling(sizes, [plain], _UNSEEN_DRIFT * abs(plain.crossings[0]) / sizes.min())
    return _with_drift(sizes, x, values, plain)


def _with_drift(sizes: Array, x: Array, values: Array, plain: _Fit) -> Scaling:
    """The ``plain`` fit of three or more sizes, or corrected fits if they clearly differ."""
    subsets = sizes > sizes.min(), sizes < sizes.max()
    large, small = (_fit(sizes[kept], x[kept], values[:, kept]).crossings[0] for kept in subsets)
    drift = abs(large - small)
    slow, fast = corrected = [_fit(sizes, x, values, omega) for omega in _OMEGAS]
    shifts = fast.crossings - plain.crossings
    is_significant = abs(shifts[0]) > _SIGMAS * shifts[1:].std()
    middle = (x.min() + x.max()) / 2
    is_within_reach = abs(slow.crossings[0] - middle) < _REACH * np.ptp(x)
    if is_significant and is_within_reach:
        spread = abs(slow.crossings[0] - fast.crossings[0])
        return _scaling(sizes, corrected, max(spread, _LEFT_OF_DRIFT * drift))
    return _scaling(sizes, [plain], drift)


def _scaling(sizes: Array, fits: list[_Fit], drift: float) -> Scaling:
    """The mean of these fits."""
    crossings, nu, _, corrections = (np.mean(field, axis=0) for field in zip(*fits, strict=True))
    statistical = crossings[1:].std(ddof=1)
    numbers = crossings[0], np.hypot(statistical, drift), statistical, drift
    by_size = dict(zip(np.unique(sizes).tolist(), corrections.tolist(), strict=True))
    return Scaling(Crossing(*map(float, numbers)), float(nu), by_size)
