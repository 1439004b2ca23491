"""The exact distance of Algorithm 1 from the Gibbs law, beside the bound of Lemma 6.7."""

from _figure import SMALL, curve, figure

import isinglass as ig

model = ig.models.sk(8 if SMALL else 14, rng=0)
updates = [1, 10, 100] if SMALL else [1, 3, 10, 30, 100, 300, 1000]

with figure() as ax:
    for beta in 0.5, 0.9:
        distances = [ig.mixing.annealing_distance(model, beta, k) for k in updates]
        line = curve(ax, updates, distances, f"distance, beta = {beta}")
        bound = ig.mixing.annealing_bound(model, beta, updates)
        curve(ax, updates, bound, f"bound, beta = {beta}", "--", color=line.get_color())
    ax.set(
        xscale="log",
        yscale="log",
        ylim=(1e-10, 20),
        xlabel="updates in a stage",
        ylabel="total variation",
    )
