"""States from which to look for other modes. None of them comes from slow cooling."""

import numpy as np

from ...chains import Chains, least_chains, rows
from ...chains.dynamics import dynamics_for
from ...chains.layout import LANES, round_up
from ...core.arguments import Array
from ...core.execution import checkpoint
from ...core.model import Ising
from ...kernels import regions
from ...search import low_states
from .cores import is_hot
from .region import Region, new_stream, spins_of, words_of

FROZEN = 0.97  # the size of a mean from which a spin may get a probe of its own
RARE = 0.7  # and from which its other value is rare; commoner stuck ones fail other checks
_MIRRORED = 4
_LEAST_QUENCHED = 24
_QUENCH_SWEEPS = 16
_FREEZING = 4.5  # beta times a typical local field, at which a spin flips once in 8000 sweeps
_QUENCH_FACTORS = 1.0, 0.5, 0.25, 0.125  # different modes form at different temperatures
_HOLDING_SWEEPS = 4  # for a held spin's neighbours to give way, and theirs to follow
_JOINT_PROBES, _LEAST_JOINT_SHARE = 48, 0.1  # with the controls, they fit in one word of chains
_LEAST_PROBES, _MOST_PROBES = 16, 64  # that are made whatever the budget


def varied_starts(
    model: Ising,
    beta: float,
    sampled: Array,
    means: Array,
    count: int,
    budget: float,
    rng: np.random.Generator,
) -> Array:
    """About ``count`` states. ``sampled`` holds some Boltzmann draws, whose law has ``means``.

    The search for ground states spends ``budget``.
    """
    uniform = np.ones((1, model.n), np.int8)
    along_fields = np.where(model.h < 0, -uniform, uniform)
    fixed = [-sampled[:_MIRRORED], uniform, -uniform, along_fields, -along_fields]
    fixed.append(low_states(model, budget, rng, hops=not is_hot(model, beta)))
    left = max(count - sum(map(len, fixed)), _LEAST_QUENCHED)
    frozen = np.flatnonzero(np.abs(means) > FROZEN)
    if len(frozen):
        n_probes = max(left // 2, int(np.clip(len(frozen), _LEAST_PROBES, _MOST_PROBES)))
        fixed.append(probes(model, beta, sampled[0], frozen, n_probes, rng))
        left = max(left - n_probes, _LEAST_QUENCHED)
    # A mode that a few runs have strayed into leaves its spins short of frozen.
    nearly_frozen = np.flatnonzero((np.abs(means) > RARE) & (np.abs(means) <= FROZEN))
    if len(nearly_frozen):
        usual = np.where(np.abs(means) > RARE, np.sign(means), sampled[0]).astype(np.int8)
        fixed.append(probes(model, beta, usual, nearly_frozen, _LEAST_PROBES, rng))
        left = max(left - _LEAST_PROBES, _LEAST_QUENCHED)
    return np.vstack([*fixed, _quenched(model, beta, left, rng)])


def chains_from(model: Ising, starts: Array, rng: np.random.Generator) -> Chains:
    """Enough chains to fill the device. Chain k starts from ``starts[k % len(starts)]``."""
    count = max(round_up(len(starts), LANES), least_chains(model))
    initial = starts.take(range(count), axis=0, mode="wrap")
    return Chains(model, count, initial=initial, rng=rng)


def _quenched(model: Ising, beta: float, count: int, rng: np.random.Generator) -> Array:
    """Sudden cooling lands in a mode by the size of its basin, and not by its weight when hot."""
    cold = beta
    if len(strengths := model.strengths[model.strengths > 0]):
        cold = max(beta, _FREEZING / (model.scale * float(np.median(strengths))))
    chains = Chains(model, max(count, least_chains(model)), rng=rng, metropolis=True)
    dynamics = chains if is_hot(model, beta) else dynamics_for(chains, np.array([beta]))
    half = _QUENCH_SWEEPS // 2
    dynamics.follow(np.full(half, cold / 2), np.resize(_QUENCH_FACTORS, chains.n_chains))
    dynamics.follow(np.linspace(cold / 2, 2 * cold, half))
    return rows.unpack(chains.by_chain()[:count], model.n)


def probes(
    model: Ising, beta: float, origin: Array, frozen: Array, count: int, rng: np.random.Generator
) -> Array:
    """States in which frozen spins were held reversed, while the others adapted to them.

    Every frozen spin is in some probe. Spins that are held together may exclude each other, so if
    there are too few probes to go round, half of them hold just one.
    """
    held = np.zeros((count, model.n), bool)
    singles = count // 2 if len(frozen) > count else 0
    held[np.arange(singles), rng.choice(frozen, singles, replace=False)] = True
    turns = np.arange(max(len(frozen), count - singles))
    held[singles + turns % (count - singles), np.resize(rng.permutation(frozen), len(turns))] = True
    return completed(model, beta, np.where(held, -origin, 0), origin, rng)


def joint_probes(
    model: Ising, beta: float, origin: Array, means: Array, found: Array, rng: np.random.Generator
) -> Array:
    """Probes that hold many frozen spins reversed, of those that no ``found`` state has reversed.

    One mode can capture every probe of a single spin, and so hide a rival. Half of these probes
    also hold the found states' own spins at their usual values.
    """
    is_frozen, usual = np.abs(means) > FROZEN, np.sign(means).astype(np.int8)
    is_taken = is_frozen & (found != usual).any(axis=0)
    is_left = is_frozen & ~is_taken
    if not (is_taken.any() and is_left.any()):
        return found[:0]
    shares = np.geomspace(1, _LEAST_JOINT_SHARE, _JOINT_PROBES)[:, None]
    is_held = is_left & (rng.random((_JOINT_PROBES, model.n), np.float32) < shares)
    partial = np.where(is_held, -usual, 0)
    partial[::2, is_taken] = usual[is_taken]
    return completed(model, beta, partial, origin, rng)


def completed(
    model: Ising, beta: float, partial: Array, origin: Array, rng: np.random.Generator
) -> Array:
    """Whole states for rows that have 0 at some sites. Those start as in ``origin``, and adapt."""
    spins = np.where(partial, partial, origin)
    if partial.all():
        return spins
    whole = Region(model, np.arange(model.n))
    couplings, all_down = whole.kernel_rows(beta)
    all_down, stream = all_down + beta * model.h, new_stream(rng)
    words = words_of(spins)
    for own, held in zip(words, words_of(np.abs(partial)), strict=True):
        for _ in range(_HOLDING_SWEEPS):
            regions.sweep_held(own, held, couplings, all_down, stream)
            checkpoint(LANES * whole.sweep_cost)
    return spins_of(words)[: len(partial)]
