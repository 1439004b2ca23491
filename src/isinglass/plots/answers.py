"""Pictures of log Z, samples and marginals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import InputError
from ..core.results import LogPartition, Marginals, Samples
from .canvas import MOST_NAMED, given_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BINS = 40  # of a histogram; a thousand samples fill about so many


def schedule(result: LogPartition, ax: Axes | None = None) -> Axes:
    """Draw log Z and the mean energy against beta, from 0 to the target.

    Parameters
    ----------
    result : LogPartition
        What `log_partition` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If the result has no ``curve``.

    Examples
    --------
    >>> ig.plots.schedule(ig.log_partition(ig.models.sk(8, rng=0))).get_xlabel()
    'beta'
    """
    if (curve := result.curve) is None:
        raise InputError(
            f"the method {result.method!r} follows no schedule, so there is nothing to draw"
        )
    ax = given_or_new(ax)
    for axis, values, name, colour in (
        (ax, curve.log_z, "log Z", "C0"),
        (ax.twinx(), curve.energy, "mean energy", "C1"),
    ):
        axis.plot(curve.betas, values, ".-", color=colour)
        axis.set_ylabel(name, color=colour)
    ax.set_xlabel("beta")
    return ax


def overlaps(result: Samples, ax: Axes | None = None) -> Axes:
    """Draw P(q), the histogram of the overlap between independent samples.

    Parameters
    ----------
    result : Samples
        What `sample` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ig.plots.overlaps(ig.sample(ig.models.sk(8, rng=0), rng=0)).get_xlabel()
    'overlap'
    """
    q = result.overlaps()
    step = 2 / max(result.spins.shape[1], 1)  # between two values that an overlap can take
    n_values = np.ptp(q) / step + 1
    width = step * np.ceil(n_values / _MOST_BINS)  # so that every bin holds equally many values
    edges = np.arange(q.min() - step / 2, q.max() + width, width)
    ax = given_or_new(ax)
    ax.hist(q, edges.tolist(), density=True)
    ax.set(xlabel="overlap", ylabel="density")
    return ax


def marginals(result: Marginals, ax: Axes | None = None) -> Axes:
    """Draw each spin's mean, with a bar of two standard errors.

    Parameters
    ----------
    result : Marginals
        What `isinglass.marginals` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ig.plots.marginals(ig.marginals(ig.models.sk(8, h=0.5, rng=0))).get_ylabel()
    'mean'
    """
    ax, places = given_or_new(ax), np.arange(len(result.mean))
    ax.errorbar(places, result.mean, None if result.stderr is None else 2 * result.stderr, fmt=".")
    if len(places) <= MOST_NAMED:
        ax.set_xticks(places, map(literal, result.labels), rotation=90)
    ax.set(xlabel="spin", ylabel="mean", ylim=(-1.05, 1.05))
    return ax
