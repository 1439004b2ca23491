"""Train a small Boltzmann machine on 4×4 bars and stripes, with persistent chains."""

import itertools

import numpy as np
from _figure import SMALL, curve, figure

import isinglass as ig

VISIBLE, HIDDEN, RATE, DECAY = 16, 16, 0.02, 0.01
rng = np.random.default_rng(0)
bars = np.array(list(itertools.product([-1, 1], repeat=4)))[:, None, :].repeat(4, axis=1)
data = np.unique(np.vstack([bars, bars.swapaxes(1, 2)]).reshape(-1, VISIBLE), axis=0)
W, a, b = rng.normal(0, 0.1, (VISIBLE, HIDDEN)), np.zeros(VISIBLE), np.zeros(HIDDEN)
chains = ig.Chains(ig.models.rbm(W, a, b, units="spin"), 256, rng=rng)
steps, likelihoods = range(0, 601 if SMALL else 3001, 100), []

for step in range(steps[-1] + 1):
    model = ig.models.rbm(W, a, b, units="spin")
    chains.set_model(model)
    chains.sweep(1.0, 20)
    if step in steps:
        likelihoods.append(ig.log_probability(model, data, labels=range(VISIBLE)).values.mean())
    phases = [
        (sign, v, np.tanh(v @ W + b)) for sign, v in ((1, data), (-1, chains.spins[:, :VISIBLE]))
    ]
    # Large weights stop the chains from mixing, and training then diverges. So they decay.
    W = W * (1 - DECAY * RATE)
    for sign, visible, hidden in phases:
        W = W + sign * RATE * visible.T @ hidden / len(visible)
        a, b = a + sign * RATE * visible.mean(axis=0), b + sign * RATE * hidden.mean(axis=0)

assert likelihoods[-1] > likelihoods[0]
with figure() as ax:
    curve(ax, steps, likelihoods, "training data")
    ax.axhline(-np.log(len(data)), color="0.7", label="the best possible")
    ax.set(xlabel="updates", ylabel="mean log probability")
