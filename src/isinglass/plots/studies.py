"""Pictures of studies: means over many instances, with their errors."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import InputError
from ..core.results import with_error
from .canvas import given_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..study import Curves, Study
    from ..study.records import Row

_QUANTITIES = {
    "wall": "free energy of a domain wall",
    "binder": "Binder ratio",
    "xi_over_size": "correlation length ξ / L",
}
_SYMBOLS = {"p": "p", "beta": "β", "temperature": "T"}


def _errorbars(
    ax: Axes | None,
    rows: list[Row],
    x: str,
    y: str,
    curve: Callable[[Row], str],
    style: str = ".-",
) -> Axes:
    """Draw y against x. Neighbouring rows for which ``curve`` gives one label form one curve."""
    ax = given_or_new(ax)
    for label, group in groupby(rows, curve):
        points = list(group)
        places = [row[x] for row in points]
        values = np.array([row.get(y) for row in points], float)
        errors = np.array([row.get(f"{y}_stderr") for row in points], float)
        ax.errorbar(places, values, errors, fmt=style, label=literal(label))
    ax.set(xlabel=literal(x), ylabel=literal(y))
    if ax.get_legend_handles_labels()[1]:
        ax.legend()
    return ax


def _size(row: Row) -> str:
    return f"size {row['size']}"


def curves(found: Curves, ax: Axes | None = None) -> Axes:
    """Draw a ready-made study's curve for each size, and their crossing.

    Parameters
    ----------
    found
        What `study.spin_glass`, `study.threshold` or `study.curves` gave.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> found = ig.study.threshold(2, [4], [0.1], instances=5, store="t.db", seed=1, workers=1)
    >>> curves(found).get_ylabel()
    'free energy of a domain wall'
    """
    ax = _errorbars(ax, found.rows, found.axis, found.quantity, _size)
    ax.set_ylabel(_QUANTITIES[found.quantity])
    if found.crossing:
        value, error, *_ = found.crossing
        ax.axvspan(value - error, value + error, color="0.85")
        ax.set_title(f"transition at {_SYMBOLS[found.axis]} = {with_error(value, error)}")
    return ax


def collapse(found: Curves, ax: Axes | None = None) -> Axes:
    """Draw the points of `curves` against the scaling variable, in which they form one curve.

    Parameters
    ----------
    found, ax
        As for `curves`.

    Returns
    -------
    Axes

    Raises
    ------
    InputError
        If the curves do not cross.

    Examples
    --------
    >>> options = {"instances": 30, "store": "c.db", "seed": 1, "workers": 1}
    >>> found = ig.study.spin_glass(2, [4, 8], [0.3, 0.4, 0.5], couplings="ferro", **options)
    >>> collapse(found).get_ylabel()
    'correlation length ξ / L'
    """
    if not found.crossing:
        raise InputError("the curves show no crossing, so there is no collapse to draw")
    ax = _errorbars(ax, found.collapsed, "scaled", found.quantity, _size, ".")
    symbol = _SYMBOLS["p" if found.axis == "p" else "beta"]
    ax.set_xlabel(rf"$({symbol} - {symbol}_c) L^{{1/\nu}}$")
    ax.set(ylabel=_QUANTITIES[found.quantity], title=rf"collapse with $\nu$ = {found.nu:.2f}")
    return ax


def study(found: Study, ax: Axes | None = None) -> Axes:
    """Draw any study's first single number against its last parameter.

    There is a curve for each combination of the other parameters.

    Parameters
    ----------
    found
        What `study.run` or `study.load` gave.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Raises
    ------
    InputError
        If the study has no parameter, or no mean of a single number.

    Examples
    --------
    >>> options = {"instances": 5, "store": "s.db", "seed": 1, "workers": 1}
    >>> study(ig.study.run(lambda n, rng: n * rng.random(), {"n": [1, 2]}, **options)).get_xlabel()
    'n'
    """
    rows, names = found.rows(), list(found.points[0])
    numbers = (
        name
        for row in rows
        for name, value in row.items()
        if isinstance(value, float) and f"{name}_stderr" in row
    )
    if not names or (y := next(numbers, None)) is None:
        raise InputError(f"{found.path} has no mean of a single number to draw against a parameter")

    *others, x = names

    def curve(row: Row) -> str:
        return ", ".join(f"{name} = {row[name]}" for name in others)

    rows.sort(key=lambda row: (curve(row), row[x]))
    return _errorbars(ax, rows, x, y, curve)
