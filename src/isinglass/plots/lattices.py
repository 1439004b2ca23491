"""Pictures of a lattice's comparisons, and of the signs that are recovered from them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from .canvas import add_colour_bar, given_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..sync import Comparisons, Synchronization


def _image(
    ax: Axes | None, values: Array, title: str, *, vmin: float, vmax: float, cmap: str | None = None
) -> Axes:
    """A 2D lattice, or the middle slice of a higher one."""
    if values.ndim < 2:
        raise InputError("only a lattice of two or more dimensions can be drawn")
    ax, middle = given_or_new(ax), tuple(side // 2 for side in values.shape[2:])
    ax.imshow(values[:, :, *middle], cmap, vmin=vmin, vmax=vmax, interpolation="nearest")
    ax.set(title=title, xticks=[], yticks=[])
    return ax


def comparisons(data: Comparisons, ax: Axes | None = None) -> Axes:
    """Draw a lattice's comparisons: the more of a site's say "different", the darker it is.

    Parameters
    ----------
    data : Comparisons
        Comparisons on a lattice. In more than two dimensions, the middle slice is drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If the data are not on a lattice of two or more dimensions.

    Examples
    --------
    >>> data, truth = ig.sync.planted((6, 6), p=0.05, rng=0)
    >>> ig.plots.comparisons(data).get_title()
    'comparisons'
    """
    different = sum(np.bincount(end, data.y < 0, data.n) for end in (data.i, data.j))
    by_site = np.reshape(different, data.shape or -1)
    return _image(ax, by_site, "comparisons", cmap="Greys", vmin=0, vmax=3)


def signs(result: Synchronization, ax: Axes | None = None) -> Axes:
    """Draw a lattice's recovered signs, with +1 in white.

    Parameters
    ----------
    result : Synchronization
        What `synchronize` returned for a lattice of two or more dimensions.
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> data, truth = ig.sync.planted((6, 6), p=0.05, rng=0)
    >>> ig.plots.signs(ig.synchronize(data, p=0.05, rng=0)).get_title()
    'signs'
    """
    return _image(ax, result.signs, "signs", cmap="gray", vmin=-1, vmax=1)


def confidence(result: Synchronization, ax: Axes | None = None) -> Axes:
    """Draw the probability that each of a lattice's recovered signs is right.

    Parameters
    ----------
    result : Synchronization
        What `synchronize` returned for a lattice of two or more dimensions.
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If the result's method gives no confidence.

    Examples
    --------
    >>> data, truth = ig.sync.planted((6, 6), p=0.05, rng=0)
    >>> ig.plots.confidence(ig.synchronize(data, p=0.05, rng=0)).get_title()
    'confidence'
    """
    if result.confidence is None:
        raise InputError(f"the method {result.method!r} gives no confidence")
    ax = _image(ax, result.confidence, "confidence", vmin=0.5, vmax=1)
    add_colour_bar(ax)
    return ax
