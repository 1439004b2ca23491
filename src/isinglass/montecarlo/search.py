"""The search for low states: rounds of cooling, each longer than the last, until told to stop."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..chains import Chains, layout, rows, sweep_cost
from ..core.arguments import Array
from ..core.execution import OutOfTime, checkpoint, current_job, current_workers, parallel, running
from ..core.model import Ising, per_model
from . import tempering, weights
from .mixer import Mixer
from .runs import Need
from .schedule import Profile

_QUICK = 1.5e7  # work up to which a round has no cluster moves, and runs alone
_GROWTH = 1.5
_SETTLE = 3  # sweeps, far colder than the schedule's end, that finish a round


class Found(NamedTuple):
    energy: float
    spins: Array


@per_model
def temperature_range(model: Ising) -> tuple[float, float]:
    """A beta at which the spins begin to feel each other, and one that freezes nearly all."""
    strengths = np.sort(model.strengths[model.strengths > 0]) * model.scale
    if not len(strengths):
        return 1.0, 1.0
    return 1.1 / strengths[len(strengths) * 9 // 10], 10 / strengths[len(strengths) // 10]


def cooling(model: Ising, sweeps: int) -> Array:
    """Betas for that many sweeps: most go where spins freeze, and the last few are a quench."""
    hot, cold = temperature_range(model)
    settle = min(_SETTLE, -(-sweeps // 2))
    progress = np.linspace(0, 1, sweeps - settle + 1)[1:]
    return np.append(hot * (cold / hot) ** progress**1.5, cold * 3.0 ** np.arange(1, settle + 1))


def _best(chains: Chains, energies: Array) -> Found:
    spins = rows.unpack(chains.rows()[[np.argmin(energies)]], chains.model.n)
    return Found(float(chains.model.interaction(spins)[0]), spins[0])


def _restarts(model: Ising, sweeps: int, size: int, rng: np.random.Generator) -> Found:
    chains = Chains(model, size, rng=rng, metropolis=True)
    betas = cooling(model, sweeps)
    chains.follow(betas[:-1])
    return _best(chains, chains.anneal(betas[-1:])[0])


def _population(model: Ising, sweeps: int, size: int, rng: np.random.Generator) -> Found:
    """Resampling, with weights tempered so that a small population keeps some variety."""
    chains = Chains(model, size, rng=rng, metropolis=True)
    betas = cooling(model, sweeps)
    quick = size * sweeps * sweep_cost(model, size) < _QUICK  # too short to pay for finding blocks
    advance, before = chains.follow if quick else Mixer(chains).run, betas[0]
    for stage in np.array_split(betas, int(np.clip(sweeps // 8, 2, 128))):
        energies = advance(stage, record=1)[-1, 0]
        step = min(stage[-1] - before, 0.6 / model.scale / ((energies / model.scale).std() or 1))
        parents = np.arange(size).repeat(
            weights.offspring(weights.normalised(-step * energies), size, rng)
        )
        if stage[-1] < betas[-1]:
            chains.resample(parents)
        before = stage[-1]
    return _best(chains, energies)


def _tempering(model: Ising, sweeps: int, size: int, rng: np.random.Generator) -> Found:
    cold = temperature_range(model)[1]
    plan = tempering.design(model, Need(np.array([cold])), Profile.guess(model, cold), 1, 64)
    ladders = tempering.Ladders(model, plan, max(size // plan.width, 1), rng)
    for _ in range(sweeps // plan.between):
        ladders.step()
    return _best(ladders.chains, ladders.chains.anneal(cooling(model, 2 * _SETTLE)[_SETTLE:])[-1])


_STRATEGIES = {"annealing": _restarts, "population": _population, "tempering": _tempering}


class _Round(NamedTuple):
    strategy: str
    sweeps: int
    size: int
    work: float
    seed: int


def _rounds(
    model: Ising, method: str, longest: float, rng: np.random.Generator
) -> Iterator[_Round]:
    """Rounds without end, each with more work than the last until they reach ``longest``."""
    narrow = 64 * sweep_cost(model, 64)
    work = narrow * min(max(model.n / 7, 24), max(_QUICK / narrow, 6))
    while True:
        strategy = method if method in _STRATEGIES else "population"
        size = 64
        if strategy != "annealing":  # as many chains as sweeps, roughly, while the sweeps are many
            size = int(np.clip(np.sqrt(work / sweep_cost(model)) / (model.n + 256) * 4, 1, 64)) * 64
            size = (
                layout.round_up(size, 512)
                if layout.is_packable(model) and model.n < 2**20
                else size
            )
        sweeps = max(int(work / (size * sweep_cost(model, size))), 6)
        yield _Round(strategy, sweeps, size, work, int(rng.integers(2**63)))
        work = max(min(work * _GROWTH, longest), work)


def _play(model: Ising, finished: dict[int, Found], numbered: tuple[int, _Round]) -> None:
    turn, (strategy, sweeps, size, _, seed) = numbered
    finished[turn] = _STRATEGIES[strategy](model, sweeps, size, np.random.default_rng(seed))


def search(
    model: Ising, method: str, target: float, budget: float, rng: np.random.Generator
) -> Found:
    """The first state at or below ``target``, or the lowest when the time or ``budget`` is spent.

    Rounds are judged in their order, so a search that meets its target ignores ``workers``.
    """
    job, finished = current_job(), dict[int, Found]()
    upcoming = enumerate(_rounds(model, method, min(job.time_limit, 1e4) * 1e8, rng))
    play, wave = partial(_play, model, finished), [next(upcoming)]
    with running(device=job.device):  # there must be a state to return, however short the time
        play(wave[0])
    best, spent, timed_out = finished[0], 0.0, False
    while True:
        for turn in sorted(finished):
            best = min(best, finished.pop(turn), key=lambda found: found.energy)
            if best.energy <= target:
                return best
        spent += sum(round.work for _, round in wave)
        if timed_out or spent > budget:
            return best
        wave = list(islice(upcoming, 1 if wave[-1][1].work < _QUICK else current_workers()))
        job.begin(f"lowest energy {best.energy + model.offset:.10g}", sum(r.work for _, r in wave))
        try:
            checkpoint()
            parallel(play, wave)
        except OutOfTime:
            timed_out = True
