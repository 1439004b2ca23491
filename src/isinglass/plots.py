"""Pictures of results. Each takes an optional Matplotlib axis, and returns the one it drew on."""

from collections.abc import Callable
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from .core.errors import InputError
from .core.results import LogPartition, Marginals, Samples
from .formats.files import Location, require_writable, writing

if TYPE_CHECKING:
    from .study import Curves, Study
    from .sync import Comparisons, Synchronization

_FORMATS = ".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps"


def _axis(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _literal(text: Any) -> str:
    """A dollar sign in a user's label is not the start of a formula."""
    return str(text).replace("$", r"\$")


def schedule(result: LogPartition, ax: Any = None) -> Any:
    """log Z and the mean energy from beta = 0 to the target."""
    if (curve := result.curve) is None:
        raise InputError(
            f"the method {result.method!r} follows no schedule, so there is nothing to draw"
        )
    ax = _axis(ax)
    for axis, values, name, colour in (
        (ax, curve.log_z, "log Z", "C0"),
        (ax.twinx(), curve.energy, "mean energy", "C1"),
    ):
        axis.plot(curve.betas, values, ".-", color=colour)
        axis.set_ylabel(name, color=colour)
    ax.set_xlabel("beta")
    return ax


def overlaps(result: Samples, ax: Any = None) -> Any:
    """The histogram of the overlap between independent samples."""
    ax, q, step = _axis(ax), result.overlaps(), 2 / max(result.spins.shape[1], 1)
    width = step * np.ceil((np.ptp(q) / step + 1) / 40)  # a whole number of the overlap's values
    ax.hist(q, np.arange(q.min() - step / 2, q.max() + width, width), density=True)
    ax.set(xlabel="overlap", ylabel="density")
    return ax


def marginals(result: Marginals, ax: Any = None) -> Any:
    """Each spin's mean, with two standard errors."""
    ax, places = _axis(ax), np.arange(len(result.mean))
    ax.errorbar(places, result.mean, None if result.stderr is None else 2 * result.stderr, fmt=".")
    if len(places) <= 40:
        ax.set_xticks(places, map(_literal, result.labels), rotation=90)
    ax.set(xlabel="spin", ylabel="mean", ylim=(-1.05, 1.05))
    return ax


def _image(ax: Any, values: np.ndarray, title: str, **options: Any) -> Any:
    """A 2D lattice, or the middle slice of a higher one."""
    if values.ndim < 2:
        raise InputError("only a lattice of two or more dimensions can be drawn")
    ax, middle = _axis(ax), tuple(side // 2 for side in values.shape[2:])
    ax.imshow(values[:, :, *middle], interpolation="nearest", **options)
    ax.set(title=title, xticks=[], yticks=[])
    return ax


def comparisons(data: "Comparisons", ax: Any = None) -> Any:
    """A lattice's data: the more of a site's comparisons say "different", the darker it is."""
    different = sum(np.bincount(end, data.y < 0, data.n) for end in (data.i, data.j))
    return _image(
        ax, np.reshape(different, data.shape or -1), "comparisons", cmap="Greys", vmin=0, vmax=3
    )


def signs(result: "Synchronization", ax: Any = None) -> Any:
    """A lattice's recovered signs."""
    return _image(ax, result.signs, "signs", cmap="gray", vmin=-1, vmax=1)


def confidence(result: "Synchronization", ax: Any = None) -> Any:
    """The chance that each of a lattice's signs is right."""
    if result.confidence is None:
        raise InputError(f"the method {result.method!r} gives no confidence")
    ax = _image(ax, result.confidence, "confidence", vmin=0.5, vmax=1)
    ax.figure.colorbar(ax.images[-1], cax=ax.inset_axes([1.03, 0, 0.04, 1]))
    return ax


def _errorbars(
    ax: Any, rows: list[dict[str, Any]], x: str, y: str, curve: Callable[[dict[str, Any]], str]
) -> Any:
    ax = _axis(ax)
    for label, group in groupby(rows, curve):
        places, values, errors = zip(
            *((row[x], row.get(y), row.get(f"{y}_stderr")) for row in group), strict=True
        )
        ax.errorbar(
            places,
            np.array(values, float),
            np.array(errors, float),
            fmt=".-",
            label=_literal(label),
        )
    ax.set(xlabel=_literal(x), ylabel=_literal(y))
    if ax.get_legend_handles_labels()[1]:
        ax.legend()
    return ax


def curves(found: "Curves", ax: Any = None) -> Any:
    """A ready-made study's curve for each size, and their crossing."""
    ax = _errorbars(ax, found.rows, found.axis, found.quantity, lambda row: f"size {row['size']}")
    ax.set_ylabel(
        {"wall": "free energy of a domain wall", "binder": "Binder ratio"}[found.quantity]
    )
    if found.crossing:
        value, error, *_ = found.crossing
        ax.axvspan(value - error, value + error, color="0.85")
        ax.set_title(f"crossing at {value:.4f} ± {error:.4f}")
    return ax


def study(found: "Study", ax: Any = None) -> Any:
    """Any study's first single number against its last parameter, a curve for each of the rest."""
    rows, names = found.rows(), list(found.points[0])
    numbers = (
        name
        for row in rows
        for name, value in row.items()
        if isinstance(value, float) and f"{name}_stderr" in row
    )
    if not names or (y := next(numbers, None)) is None:
        raise InputError(f"{found.path} has no mean of a single number to draw against a parameter")

    def curve(row: dict[str, Any]) -> str:
        return ", ".join(f"{name} = {row[name]}" for name in names[:-1])

    return _errorbars(
        ax, sorted(rows, key=lambda row: (curve(row), row[names[-1]])), names[-1], y, curve
    )


def require_picture(path: Location) -> None:
    if require_writable(path).suffix.lower() not in _FORMATS:
        raise InputError(f"cannot draw to {path}; end its name in one of {' '.join(_FORMATS)}")


def save(path: Location, *panels: Callable[[Any], Any]) -> None:
    """Draw panels, each a function of its axis, side by side into a file, without a screen."""
    from matplotlib.figure import Figure

    require_picture(path)
    figure = Figure(figsize=(2.8 + 3.2 * len(panels), 4), layout="constrained")
    for panel, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        panel(ax)
    with writing(path, "wb") as file:
        figure.savefig(file, format=str(path).rpartition(".")[2].lower(), dpi=110)
