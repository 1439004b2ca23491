"""The error in log Z against time, for the paper's product estimator and for the default."""

import numpy as np
from _figure import SMALL, curve, figure

import isinglass as ig

model, beta, seeds = ig.models.sk(12 if SMALL else 28, rng=0), 0.9, range(3 if SMALL else 40)
exact = ig.log_partition(model, beta, method="exact").value


def seconds_and_error(**options):
    runs = [ig.log_partition(model, beta, rng=seed, workers=1, **options) for seed in seeds]
    error = np.sqrt(np.mean([(run.value - exact) ** 2 for run in runs]))
    return np.median([run.diagnostics["seconds"] for run in runs]), error


with figure() as ax:
    for sweeps in 1, 10:
        methods = [
            ig.GlauberAnnealing(sweeps * model.n, samples)
            for samples in ([8, 64] if SMALL else [8, 64, 512, 4096])
        ]
        points = [seconds_and_error(method=method) for method in methods]
        curve(ax, *np.transpose(points), f"product estimator, {sweeps} n updates a stage")
    points = [
        seconds_and_error(method="monte-carlo", tol=tol)
        for tol in ([0.05] if SMALL else [0.05, 0.004, 0.001])
    ]
    curve(ax, *np.transpose(points), "default Monte Carlo")
    ax.set(xscale="log", yscale="log", xlabel="seconds", ylabel="rms error of log Z")
