"""A picture of a model's couplings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..core.model import Ising, checked_model
from .canvas import MOST_NAMED, add_colour_bar, given_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..learning import Fit

_MOST_CELLS = 256  # along a side, so that each has at least a pixel


def couplings(result: Fit | Ising, ax: Axes | None = None) -> Axes:
    """Draw the matrix J: red where two spins tend to agree, and blue where they tend to differ.

    Parameters
    ----------
    result : Fit or Ising
        Beyond 256 spins, a cell covers several pairs and shows the strongest of them.
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = couplings(ig.models.sk(10, rng=0))
    """
    model = checked_model(getattr(result, "model", result))
    (i, j, w), n = model.edges, max(model.n, 1)
    cells = min(n, _MOST_CELLS)
    order = np.argsort(np.abs(w))  # so that the strongest in a cell is written last
    rows, columns = (ends[order].astype(np.int64) * cells // n for ends in (i, j))
    image = np.zeros((cells, cells))
    image[rows, columns] = image[columns, rows] = w[order]

    ax, limit = given_or_new(ax), np.abs(w).max(initial=0) or 1.0
    extent = -0.5, n - 0.5, n - 0.5, -0.5
    ax.imshow(image, "RdBu_r", vmin=-limit, vmax=limit, extent=extent, interpolation="nearest")
    add_colour_bar(ax, "coupling")
    if model.n <= MOST_NAMED:
        names = [literal(label) for label in model.labels]
        ax.set_xticks(range(model.n), names, rotation=90, fontsize="x-small")
        ax.set_yticks(range(model.n), names, fontsize="x-small")
    return ax
