"""The axes that pictures are drawn on, and the files that they go to."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..core.errors import InputError
from ..formats.files import Location, require_writable, writing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED = 40  # spins whose labels fit along an axis

_FORMATS = ".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps"
_HEIGHT, _PANEL_WIDTH, _MARGINS = 4.0, 3.2, 2.8  # in inches, so that one panel makes 6 × 4
_COLOUR_BAR = 1.03, 0, 0.04, 1  # its left, bottom, width and height, in units of the picture's


def given_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def add_colour_bar(ax: Axes, label: str = "") -> None:
    """Put a scale beside the last image, and make it exactly as tall."""
    ax.figure.colorbar(ax.images[-1], cax=ax.inset_axes(_COLOUR_BAR), label=label)


def literal(text: object) -> str:
    """A dollar sign in a user's label is not the start of a formula."""
    return str(text).replace("$", r"\$")


def require_picture(path: Location) -> None:
    if require_writable(path).suffix.lower() not in _FORMATS:
        raise InputError(f"cannot draw to {path}; end its name in one of {' '.join(_FORMATS)}")


def save(path: Location, *panels: Callable[[Axes], object]) -> None:
    """Draw pictures side by side into a file, without needing a screen.

    Parameters
    ----------
    path : str or Path
        The file; its name ends in .png, .pdf, .svg, .jpg or .eps.
    *panels : callables
        Each is given a Matplotlib axis, and draws on it.

    Examples
    --------
    >>> drawn = ig.sample(ig.models.sk(8, rng=0), rng=0)
    >>> ig.plots.save("overlaps.png", lambda ax: ig.plots.overlaps(drawn, ax))
    """
    from matplotlib.figure import Figure

    require_picture(path)
    figure = Figure(figsize=(_MARGINS + _PANEL_WIDTH * len(panels), _HEIGHT), layout="constrained")
    for panel, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        panel(ax)
    with writing(path, "wb") as file:
        figure.savefig(file, format=str(path).rpartition(".")[2].lower(), dpi=110)
