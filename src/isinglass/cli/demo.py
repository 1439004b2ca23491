"""``isinglass demo``."""

import sys
from functools import partial
from typing import Any

from ..core.errors import NotConverged
from . import options as o

_SPINS, _BETA = 1000, 0.8
_SIDE, _NOISE = 192, 0.07


def _picture(side: int) -> Any:
    """A smiling face."""
    import numpy as np

    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    eyes, radius = np.hypot(np.abs(x) - 0.32, (y + 0.28) / 1.5) < 0.12, np.hypot(x, y)
    return np.where((radius < 0.9) & ~eyes & ~((np.abs(radius - 0.52) < 0.08) & (y > 0.2)), -1, 1)


def demo(
    seed: o.Seed = None, workers: o.Workers = None, plot: o.Plot = None, as_json: o.Json = False
) -> None:
    """Sample and count a 1000-spin SK model against theory, and recover a picture from noise."""
    given = dict(locals())
    import numpy as np

    from .. import models, plots, sync
    from ..inference.verbs import log_partition, sample
    from .output import Destination

    destination, seed = Destination.of(given), o.chosen_seed(seed)
    options: dict[str, Any] = {"rng": seed, "workers": workers, "progress": sys.stderr.isatty()}
    model = models.sk(_SPINS, rng=seed)
    drawn = sample(model, _BETA, **options)
    counted = log_partition(model, _BETA, **options)
    data, truth = sync.planted((_SIDE, _SIDE), _NOISE, truth=_picture(_SIDE), rng=seed)
    found = sync.synchronize(data, **options)
    # Each has the value, the theory for many spins, and how far one instance may stray from that.
    checks = {
        "log Z per spin": (counted.value / _SPINS, np.log(2) + _BETA**2 / 4, 0.003),
        "energy per spin": (drawn.energies.mean() / _SPINS, -_BETA / 2, 0.012),
        "spins × overlap²": (_SPINS * np.mean(drawn.overlaps() ** 2), 1 / (1 - _BETA**2), 1.1),
        "noise": (found.p, _NOISE, 0.005),
        "share of signs right": (
            (1 + sync.score(found.signs, truth) ** 0.5) / 2,
            np.asarray(found.confidence).mean(),
            0.04,
        ),
    }
    rows = [
        f"  {name:22}{value:9.4f}   expected {theory:7.4f}   "
        f"{'ok' if abs(value - theory) <= slack else 'OFF'}"
        for name, (value, theory, slack) in checks.items()
    ]
    lines = [
        f"SK model, seed {seed}",
        f"  log Z = {counted.summary()}",
        f"  {drawn.summary()}",
        *rows[:3],
    ]
    lines += [
        f"A {_SIDE}×{_SIDE} picture, from comparisons of neighbours of which {_NOISE:.0%} are wrong"
    ]
    step = _SIDE // 48
    coarse = found.signs.reshape(24, 2 * step, 48, step).mean(axis=(1, 3)) * np.sign(
        found.signs[[0, -1]].sum() + 0.5
    )
    lines += ["  " + "".join(np.where(row < 0, "#", ".")) for row in coarse] + rows[3:]
    fields = {
        name: {"value": value, "expected": theory} for name, (value, theory, _) in checks.items()
    }
    destination.show(fields | {"seed": seed}, "\n".join(lines))
    if plot:
        plots.save(
            plot,
            partial(plots.comparisons, data),
            partial(plots.signs, found),
            partial(plots.confidence, found),
        )
    if any(row.endswith("OFF") for row in rows):
        raise NotConverged("a result is further from theory than an instance should stray")
