"""The picture of a search for the lowest state."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..core.results import Minimum
from .canvas import given_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def trace(result: Minimum, ax: Axes | None = None) -> Axes:
    """Draw the lowest energy so far against the time.

    A long flat end suggests that more time will not help.

    Parameters
    ----------
    result : Minimum
        From `isinglass.minimize`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ig.plots.trace(ig.minimize(ig.models.sk(10, rng=0))).get_ylabel()
    'lowest energy'
    """
    ax = given_or_new(ax)
    seconds, energy = result.trace
    end = result.diagnostics.get("seconds", seconds.max(initial=0))
    ax.step(np.append(seconds, end), np.append(energy, result.energy), where="post", color="C0")
    ax.plot(seconds, energy, ".", color="C0")
    ax.set(xscale="log", xlabel="seconds", ylabel="lowest energy")
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax
