"""A search for modes that slow cooling passes by: quench, then warm the best state found.

A first-order transition can leave every run in the wrong mode, all in agreement. The warmed chains
start in the lowest mode known instead, and their importance weights bound Z from below.
"""

from typing import NamedTuple

import numpy as np

from ..chains import Chains, rows
from ..core.arguments import Array
from ..core.model import Ising
from . import weights
from .mixer import Mixer, mixer_for, path_cost
from .runs import Runs

_QUENCH, _WARMING = 16, 48  # sweeps
_BUDGET = 4e6
_SLACK = (
    1.5  # the warmed chains' mean weight has expectation at most Z, so it may exceed Z a little
)


class Scouts(NamedTuple):
    """Chains at the target beta that set out from ``start``, and a lower bound on log Z."""

    mixer: Mixer
    start: Array
    bound: float


def send(model: Ising, betas: Array, known: Array, rng: np.random.Generator) -> Scouts:
    """Scouts for the last of ``betas``; ``known`` holds low states that runs have met, as bits."""
    strengths, beta = model.strengths[model.strengths > 0], float(betas[-1])
    cold = max(beta, 4.5 / (model.scale * float(np.median(strengths)))) if len(strengths) else beta
    groups = int(np.clip(_BUDGET / (64 * _QUENCH * path_cost(model, betas)), 1, 64))
    quench = mixer_for(Chains(model, 64 * groups, rng=rng), betas)
    factors = np.resize([1.0, 0.5, 0.25, 0.125], 64 * groups)
    quench.run(np.full(_QUENCH // 2, cold / 2), factors)
    energies = quench.run(np.linspace(cold / 2, 2 * cold, _QUENCH // 2), record=1)[0, 0]
    candidates = np.vstack([quench.chains.rows()[[np.argmin(energies)]], known])
    states = rows.unpack(candidates, model.n)
    energies = quench.energies(states)
    best = int(np.argmin(energies))
    mixer = mixer_for(Chains(model, 64, initial=states[best], rng=rng), betas)
    warming = np.geomspace(cold, beta, _WARMING + 1)[1:] if beta else np.zeros(1)
    work = mixer.work(cold, warming, np.full(64, energies[best])).log_weights
    warmed = float(weights.log_mean_exp(work)) - cold * energies[best] - _SLACK
    return Scouts(mixer, candidates[best], mixer.entropy + max(warmed, -beta * energies[best]))


def missed_weight(scouts: Scouts, runs: Runs) -> str | None:
    """The flaw, if log Z lies below the scouts' bound."""
    value, error = runs.log_partition()
    excess = scouts.bound - value
    if excess <= 4 * error + runs.rounding:
        return None
    return f"the runs miss a mode: a lower bound on log Z lies {excess:.3g} above their estimate"


def stay_apart(scouts: Scouts, beta: float, gap: int, states: Array) -> bool:
    """Whether the scouts keep closer to their start than ``states`` are, for several gaps."""
    chains = scouts.mixer.chains
    usual = np.abs(rows.overlap(states, scouts.start, chains.model.n))
    for _ in range(8):
        own = np.abs(rows.overlap(chains.rows(), scouts.start, chains.model.n))
        if own.mean() - usual.mean() <= max(own.std(), usual.std()) + 1e-12:
            return False
        scouts.mixer.hold(beta, gap)
    return True
