"""How many sweeps heat-bath chains take to decorrelate, for a model of any size."""

from dataclasses import dataclass

import numpy as np

from ..chains import Chains, rows
from ..core.arguments import Array
from ..core.errors import NotConverged
from ..core.execution import OutOfTime, current_job
from ..core.model import Ising
from ..core.results import Result, with_error
from . import weights

_CHAINS, _POINTS, _BUNDLES = 256, 128, 32
_WINDOW = 6.0  # correlation times over which the correlation is summed


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Autocorrelation(Result):
    """Integrated times in sweeps, ``1/2 + Σ correlation(t)``, with ``stderr[name]``.

    ``spins`` is for the overlap of a chain with its own past, and ``energy`` for the energy.
    """

    spins: float
    energy: float
    stderr: dict[str, float]

    def summary(self) -> str:
        return ", ".join(
            f"{name}={with_error(getattr(self, name), error)}"
            for name, error in self.stderr.items()
        )


def _time(lags: Array, alike: Array, apart: float) -> tuple[float, float, bool]:
    """From ``alike[lag, chain]``, which decays from its first value to ``apart``."""
    scale = alike[0].mean() - apart
    if scale <= 1e-12 * abs(apart):
        return 0.5, 0.0, True
    correlation = (alike - apart) / scale
    times = np.cumsum((correlation[1:] + correlation[:-1]) / 2 * np.diff(lags)[:, None], axis=0)
    mean = times.mean(axis=1)
    # The spins' correlation has a long, low tail, so the window waits for that to reach the noise.
    noise = correlation[1:].std(axis=1) / np.sqrt(alike.shape[1])
    ended = (lags[1:] >= _WINDOW * mean) & (correlation[1:].mean(axis=1) <= noise)
    bundles = times[np.argmax(ended) if ended.any() else -1].reshape(_BUNDLES, -1).mean(axis=1)
    value, error = weights.weighted_mean(bundles, np.full(_BUNDLES, 1 / _BUNDLES))
    return (
        float(value),
        float(error),
        bool(ended.any() and lags[1:][np.argmax(ended)] <= lags[-1] / 2),
    )


def measure(model: Ising, beta: float, rng: np.random.Generator) -> Autocorrelation:
    """Follow the chains for twice as long each time, until the correlation dies half way."""
    chains, length, result = Chains(model, _CHAINS, rng=rng), 32, None
    try:
        chains.follow(np.linspace(0, beta, length))
        while True:
            current_job().begin(f"correlation over {length} sweeps", 0)
            lags = np.unique(np.append(0, np.geomspace(1, length, _POINTS).round().astype(int)))
            energy = chains.anneal(np.full(4 * length, beta)) / model.scale
            start, overlaps = chains.rows(), [np.ones(_CHAINS)]
            for gap in np.diff(lags):
                chains.sweep(beta, gap)
                overlaps.append(rows.overlap(start, chains.rows(), model.n))
            apart = np.mean(
                [
                    rows.overlap(np.roll(start, k, axis=0), chains.rows(), model.n)
                    for k in range(1, 65)
                ]
            )
            energy = energy[2 * length :] - energy[2 * length :].mean()
            products = np.array(
                [(energy[lag:] * energy[: len(energy) - lag]).mean(axis=0) for lag in lags]
            )
            found = {
                "spins": _time(lags, np.array(overlaps), float(apart)),
                "energy": _time(lags, products, 0.0),
            }
            errors, notes = {name: time[1] for name, time in found.items()}, {"sweeps": length}
            result = Autocorrelation(
                spins=found["spins"][0],
                energy=found["energy"][0],
                stderr=errors,
                method="heat-bath",
                diagnostics=notes,
            )
            if all(time[2] for time in found.values()):
                return result
            length *= 2
    except OutOfTime:
        raise NotConverged(
            f"the chains are still correlated after {length // 2} sweeps; raise time_limit", result
        ) from None
