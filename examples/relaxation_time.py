"""How the relaxation of Glauber dynamics on the SK model grows with n."""

import numpy as np
from _figure import SMALL, curve, figure

import isinglass as ig

few, many, seeds = (
    ([4, 6], [16, 32], range(1)) if SMALL else ([6, 8, 11, 14], [32, 128, 512, 2048], range(6))
)

with figure(2) as (left, right):
    for beta in 0.5, 0.9, 1.0:
        exact = [
            np.mean([1 / ig.mixing.spectral_gap(ig.models.sk(n, rng=k), beta) / n for k in seeds])
            for n in few
        ]
        curve(left, few, exact, f"beta = {beta}")
        times = [
            np.mean(
                [
                    ig.mixing.autocorrelation_time(ig.models.sk(n, rng=k), beta, rng=k).spins
                    for k in seeds
                ]
            )
            for n in many
        ]
        curve(right, many, times, f"beta = {beta}")
    left.set(xlabel="n", ylabel="1 / gap, in sweeps")
    right.set(xscale="log", yscale="log", xlabel="n", ylabel="spins' integrated time, in sweeps")
