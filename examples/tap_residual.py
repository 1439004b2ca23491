"""The TAP residual at the true posterior mean (Theorem 2.2), and its overlap against q(t)."""

import numpy as np
from _figure import SMALL, curve, figure

import isinglass as ig
from isinglass.meanfield import overlap_fixed_point, tap_residual

BETA, rng = 0.6, np.random.default_rng(0)
sizes, instances, tol = ([12, 24], 2, 0.02) if SMALL else ([25, 50, 100, 200, 400, 800], 24, 0.006)


def instance(n, t):
    """Two independent estimates of the mean, whose products are free of Monte Carlo's bias."""
    planted = ig.models.planted_sk(n, BETA, rng=rng)
    y = t * planted.truth + np.sqrt(t) * rng.normal(size=n)
    model = ig.Ising(planted.J, y / BETA)
    means = np.array([ig.marginals(model, BETA, tol=tol, rng=rng).mean for _ in range(2)])
    residuals = tap_residual(model, BETA, means, q=overlap_fixed_point(BETA, t))
    return residuals[0] @ residuals[1], means[0] @ means[1] / n


with figure(2) as (left, right):
    for t in 0.2, 1.0:
        curve(
            left,
            sizes,
            [np.mean([instance(n, t)[0] for _ in range(instances)]) for n in sizes],
            f"t = {t}",
        )
    left.set(xscale="log", xlabel="n", ylabel="squared TAP residual", ylim=(0, None))
    times, n = [0.05, 0.2, 0.5, 1, 2], sizes[-1] // 2
    curve(
        right,
        times,
        [np.mean([instance(n, t)[1] for _ in range(instances)]) for t in times],
        f"n = {n}",
        "o",
    )
    curve(right, times, [overlap_fixed_point(BETA, t) for t in times], "q(t)", "-")
    right.set(xlabel="t", ylabel="|m|² / n")
