"""Schedules that cool a model until it freezes, and the low states that they lead to."""

from typing import NamedTuple, TypeVar

import numpy as np

from ..chains import Chains, rows
from ..core.arguments import Array
from ..core.model import Ising, per_model
from .landscape import gaps, has_penalties

Place = TypeVar("Place", float, Array)

# Beta times a spin's root-mean-square local field:
_ONSET = 1.1  # at which it begins to follow its neighbours
_FROZEN = 7.0  # at which it has all but stopped
_FEW_NEIGHBOURS, _MOST_DELAY = 4.0, 1.8  # with d neighbours, the onset is 1 + 4 / d times as cold
# With penalties, the measured gaps set the range instead:
_MOBILE = 0.04  # the share of the flips from a local minimum that the hot end accepts
_FROZEN_GAP = 7.0  # beta times a small gap, at which one flip in a thousand is accepted
_SMALL_GAP_RANK = 0.25  # times the root of their number; the very smallest is a matter of chance
_BETAS_TRIED, _GAPS_TRIED = 48, 256  # in the search for the hot end, which need only be rough
_OUTLIERS = 0.1  # the share of the strongest and of the weakest spins that set no temperature
_LINGERING = 1.5  # the power that keeps the schedule near its hot end, where the spins settle
_QUENCH_SWEEPS, _QUENCH_RATIO = 3, 3.0  # the last sweeps, each this much colder than the one before


class LowState(NamedTuple):
    """``energy`` leaves out the model's offset."""

    energy: float
    spins: Array


@per_model
def temperature_range(model: Ising) -> tuple[float, float]:
    """A beta at which the spins begin to feel each other, and one that freezes nearly all."""
    if has_penalties(model):
        return _range_from_gaps(gaps(model).flips)
    strengths = np.sort(model.strengths[model.strengths > 0]) * model.scale
    if not len(strengths):
        return 1.0, 1.0
    weak = strengths[int(_OUTLIERS * len(strengths))]
    strong = strengths[int((1 - _OUTLIERS) * len(strengths))]
    degree = max(2 * model.couplings.n_edges / len(strengths), 1)
    delay = min(1 + _FEW_NEIGHBOURS / degree, _MOST_DELAY)
    return delay * _ONSET / strong, _FROZEN / weak


def beta_at(model: Ising, place: Place) -> Place:
    """The beta at a place in the `temperature_range`, from 0 at its hot end to 1 at its cold."""
    hot, cold = temperature_range(model)
    return hot * (cold / hot) ** place


def _range_from_gaps(flips: Array) -> tuple[float, float]:
    """From the rising energies of the single flips at a local minimum."""
    cold = _FROZEN_GAP / flips[int(_SMALL_GAP_RANK * np.sqrt(len(flips)))]
    betas = np.geomspace(1 / flips[-1], cold / 2, _BETAS_TRIED)
    some = flips[:: len(flips) // _GAPS_TRIED + 1]
    accepted = np.exp(-np.outer(betas, some)).mean(axis=1)
    return float(betas[accepted >= _MOBILE][-1]), float(cold)


def cooling(model: Ising, sweeps: int, start: float = 0.0) -> Array:
    """Betas for that many sweeps: most go where spins freeze, and the last few are a quench.

    ``start`` is a place, as for `beta_at`.
    """
    hot = beta_at(model, start)
    _, cold = temperature_range(model)
    quench = min(_QUENCH_SWEEPS, -(-sweeps // 2))
    progress = np.linspace(0, 1, sweeps - quench + 1)[1:]
    gradual = hot * (cold / hot) ** progress**_LINGERING
    return np.append(gradual, cold * _QUENCH_RATIO ** np.arange(1, quench + 1))


def lowest_chain(chains: Chains, energies: Array) -> LowState:
    """The state of the chain that is lowest by the kernels' energies, with its exact energy."""
    spins = rows.unpack(chains.by_chain()[[np.argmin(energies)]], chains.model.n)
    return lowest_state(chains.model, spins)


def lowest_state(model: Ising, states: Array) -> LowState:
    energies = model.interaction(states)
    lowest = np.argmin(energies)
    return LowState(float(energies[lowest]), states[lowest])


def quenched(model: Ising, packed: Array, rng: np.random.Generator) -> LowState:
    """The lowest of these cold states, once their last thermal excitations are gone."""
    chains = Chains(model, len(packed), rng=rng)
    chains.set_by_chain(packed)
    quench = cooling(model, 2 * _QUENCH_SWEEPS)[-_QUENCH_SWEEPS:]
    return lowest_chain(chains, chains.anneal(quench)[-1])
